"""In a report's kernel, what a user's own cells show becomes blocks: numbered, and under pseudonyms."""

from dataclasses import replace
from typing import Any

import pandas as pd
import plotly.graph_objects as go
from IPython import get_ipython
from IPython.display import HTML, display

from symptomkit._util.printing import Printed
from symptomkit.data.read.cells import fold
from symptomkit.report.analysis import Analysis
from symptomkit.report.blocks import Block, KitSection, Prose, Section, Table
from symptomkit.report.page import as_block
from symptomkit.study import load_study


def show_as_blocks(study_file: str) -> None:
    def safe(table: pd.DataFrame) -> pd.DataFrame:
        return under_aliases(table, Analysis(load_study(study_file)))

    def block_of(result: Any) -> Block:
        match result:
            case KitSection():
                return result
            case Section():
                return Section(map(block_of, result.blocks))
            case Printed():
                return Section(map(block_of, result._printed()))
            case Table(shown=shown):
                return replace(result, raw=safe(result.raw), shown=shown if shown is None else safe(shown))
            case pd.DataFrame() | pd.Series():
                return as_block(safe(pd.DataFrame(result)))
        return Prose(result) if isinstance(result, str) else as_block(result)

    def show(result: Any) -> None:
        block_of(result)._ipython_display_()

    def show_styled(styled: Any) -> None:
        display(HTML(styled.to_html()) if safe(styled.data).equals(styled.data) else styled.data)

    formatter = get_ipython().display_formatter.ipython_display_formatter
    for kind in (Block, Printed, pd.DataFrame, pd.Series, go.Figure):
        formatter.for_type(kind, show)
    formatter.for_type_by_name("pandas.io.formats.style", "Styler", show_styled)


def under_aliases(table: pd.DataFrame, analysis: Analysis) -> pd.DataFrame:
    """The table with an alias for each patient, in any column or axis that is named as the patients are."""
    if analysis.study.report.identifiers:
        return table
    data, aliases = analysis.study.data, analysis.aliases
    present = {fold(str(name)) for name in (*table.columns, *table.columns.names, *table.index.names)}
    # Of ["site", "subject"], the site alone names no one.
    keys = ["patient"], [data.patient_column], data.patient_columns, map(data.in_file, data.patient_columns)
    names = {name for key in keys if (folded := {*map(fold, key)}) <= present for name in folded}
    known = {name: name for name in aliases} | aliases.to_dict()

    def alias(patient: object) -> str:
        return known.get(patient, "(withheld)")

    table = table.copy()
    for axis, labels in enumerate(table.axes):
        for level, name in enumerate(labels.names):
            if fold(str(name)) in names:
                table = table.rename(alias, axis=axis, level=level)
    for place, name in enumerate(table.columns):
        if fold(str(name)) in names:
            table.isetitem(place, table.iloc[:, place].map(alias))
    return table
