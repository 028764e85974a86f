"""A notebook that no one is watching: each section is computed in its turn and shown once."""

import json
import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from symptomkit._util.parallel import watch
from symptomkit.data import Panel
from symptomkit.report import FOLDER_VARIABLE
from symptomkit.report.blocks import Block, Figure, KitSection, PatientTable, Section, Table

SectionFunction = Callable[[Any], Any]


class Page:
    def __init__(self, analysis: Any) -> None:
        self.analysis = analysis  # what each section is given: an `Analysis` or, for a plan, a `Planning`
        self._label, self._last_told = "", 0.0

    @property
    def panel(self) -> Panel:
        return self.analysis.panel

    @property
    def fit(self) -> Any:
        with self._watched():
            return self.analysis.fit

    async def ready(self) -> None:
        """There is nothing to wait for, unlike in JupyterLab."""

    def show(self, section: SectionFunction) -> Block:
        with self._watched():
            block = as_block(section(self.analysis))
        if folder := os.environ.get(FOLDER_VARIABLE):
            self._write_patients(block, Path(folder))
        return KitSection([block]) if getattr(section, "__module__", "").startswith("symptomkit.") else block

    def _watched(self) -> AbstractContextManager[None]:
        return watch(self._tell) if FOLDER_VARIABLE in os.environ else nullcontext()

    def _tell(self, label: str, done: int, total: int) -> None:
        """Progress reaches the command as lines of the kernel's output."""
        if label != self._label or time.monotonic() - self._last_told > 0.2:
            self._label, self._last_told = label, time.monotonic()
            # In one write, or the kernel may send the newline alone, and a report would show that.
            print(json.dumps([label, done, total]) + "\n", end="", flush=True)

    def _write_patients(self, block: Block, folder: Path) -> None:
        if isinstance(block, Section):
            for inner in block.blocks:
                self._write_patients(inner, folder)
        elif isinstance(block, PatientTable):
            table = block.frame.reset_index(allow_duplicates=True)
            aliases = self.analysis.aliases.reindex(block.frame.index.get_level_values(0))
            table.insert(1, "in_report", aliases.to_numpy(), allow_duplicates=True)
            write_csv(table, folder / f"{block.name}.csv")


def as_block(result: Block | pd.DataFrame | go.Figure | None) -> Block:
    """A user's own section may give a bare table or figure."""
    if isinstance(result, pd.DataFrame):
        return Table(result, "")
    return Figure(result, "") if isinstance(result, go.Figure) else result or Section([])


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """A CSV that Excel opens with its accents right, and in which no text is taken for a formula."""
    safe = table.copy()
    for i, (_, column) in enumerate(table.items()):
        if pd.api.types.is_float_dtype(column):  # several times as fast as to_csv's float_format
            safe.isetitem(i, column.map("%.10g".__mod__, na_action="ignore"))
        elif not pd.api.types.is_numeric_dtype(column):
            safe.isetitem(i, _no_formulas(column))
    header = _no_formulas(table.columns.to_series()).tolist()
    safe.to_csv(path, index=False, header=header, encoding="utf-8-sig")


def _no_formulas(values: pd.Series) -> pd.Series:
    text = values.astype("str")
    formula = text.str.match(r"\s*[=+\-@]") & ~text.str.fullmatch(r"[+-]?\d+(\.\d+)?")
    return text.mask(formula, "'" + text)
