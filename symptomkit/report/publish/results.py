"""In a report's kernel, what a user's own cells show becomes blocks: numbered, and under pseudonyms."""

from dataclasses import replace
from typing import Any

import pandas as pd
import plotly.graph_objects as go
from IPython import get_ipython
from IPython.display import HTML, display

from symptomkit._util.options import as_list
from symptomkit._util.printing import Printed
from symptomkit.data.read.cells import fold
from symptomkit.report.analysis import Analysis
from symptomkit.report.blocks import Block, KitSection, Prose, Section, Table
from symptomkit.report.page import as_block
from symptomkit.study import load_study

_WITHHELD = "(withheld)"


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
    """The table with an alias for each patient, in any axis, column or row that is named as they are."""
    if analysis.study.report.identifiers:
        return table
    data, aliases = analysis.study.data, analysis.aliases
    columns = ["patient", data.patient_column, *data.patient_columns]
    names = {fold(name) for column in columns for name in (column, data.in_file(column))}
    known = {name: name for name in aliases} | aliases.to_dict()

    def named(label: object) -> str:
        return fold(" ".join(map(str, as_list(label))).strip())

    def alias(patient: object) -> str:
        return known.get(patient, _WITHHELD)

    def in_cells(table: pd.DataFrame) -> pd.DataFrame:
        table = table.copy()
        for place, (label, cells) in enumerate(table.items()):
            if named(label) in names:  # numbers under the file's own name may be counts of patients
                sure = named(label) == "patient"
                table.isetitem(place, [alias(x) if sure or isinstance(x, str) else _WITHHELD for x in cells])
        return table

    for axis, labels in enumerate(table.axes):
        for level, name in enumerate(labels.names):
            if named(name) in names:
                table = table.rename(alias, axis=axis, level=level)
    has_such_a_row = any(named(label) in names for label in table.index.unique(0))
    return in_cells(in_cells(table.T).T if has_such_a_row else table)
