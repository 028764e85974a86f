"""The words and the table layout that the sections of the states report share."""

from collections.abc import Callable
from dataclasses import dataclass
from html import escape

import numpy as np
import pandas as pd

from symptomkit.figures.states_items import is_graded
from symptomkit.figures.states_panels import spread, visit_label, visit_word
from symptomkit.report import tables
from symptomkit.report.blocks import NUMBER, Block, Output, html_output
from symptomkit.report.wording import count, interval, intervals, number, percent
from symptomkit.states.result import StatesFit

MOST_VISITS = 8  # in a table on the page
_CALENDAR = ("minute", "hour", "day", "week", "month", "year")


@dataclass(frozen=True)
class Sheet(Block):
    """A table for the workbook alone. The page gives its number and caption."""

    raw: pd.DataFrame
    caption: str

    def outputs(self) -> list[Output]:
        sheet = {"caption": self.caption, "note": ""} | tables.to_cells(self.raw)
        return [
            html_output(
                f'<p class="sk-caption">{NUMBER}{escape(self.caption)}</p>', self.caption, table=sheet
            )
        ]


def without_patients(message: str) -> str:
    """An error's message up to its example, which names a patient."""
    return message.partition(", such as")[0].rstrip(".") + "."


def quoted(name: object) -> str:
    return f"“{name}”"


def sample(fit: StatesFit) -> str:
    """The denominators of whatever a fit estimates."""
    return f"{count(fit.n_patients, 'patient')}, {count(fit.summary.n_visits, 'completed visit')}"


def with_intervals(fit: StatesFit) -> str:
    return ", with 95% intervals" if fit.identified else ""


def with_ci(
    row: pd.Series, digits: int | None = None, style: Callable[..., str] = number, name: str = ""
) -> str:
    return interval(row["estimate"], row["lower"], row["upper"], digits, style=style, name=name)


def share(row: pd.Series, name: str = "") -> str:
    return with_ci(row, style=percent, name=name)


def signed(value: float, digits: int = 2) -> str:
    return "+" * bool(round(value, digits) > 0) + number(value, digits)


def if_identified(fit: StatesFit, shown: pd.DataFrame) -> pd.DataFrame:
    """Without the columns that a model has only if it is identified."""
    return shown if fit.identified else shown.drop(columns=["SE", "z", "p"], errors="ignore")


def points(value: float) -> str:
    """A share in percent, for a table whose caption has the sign."""
    return number(100 * value, 0)


def digits_for(size: float) -> int:
    """Decimals that give a number of this size about three figures."""
    return int(np.clip(2 - np.floor(np.log10(max(size, 1e-6))), 0, 6))


def time_unit(fit: StatesFit) -> str:
    """In the plural."""
    unit = fit.coding.time_unit
    if (word := unit.casefold().removesuffix("s")) in _CALENDAR:
        return f"{word}s"
    one_apart = fit.panel.time is None and np.allclose(fit.coding.typical_gaps, 1)
    return "visit intervals" if one_apart else f"units of {quoted(unit)}"


def duration(fit: StatesFit, length: float) -> str:
    return f"{number(round(length, digits_for(length)), digits_for(length) * (length % 1 > 1e-9))} {time_unit(fit)}"


def step(fit: StatesFit) -> str:
    """What the transition probabilities span."""
    if fit.model.continuous:
        return f"over {duration(fit, fit.coding.typical_gap)}, the average gap between visits"
    return "from one visit to the next" + ", on average" * (fit.options.transitions == "by_visit")


def answer_odds(fit: StatesFit) -> str:
    return (
        "the odds of the next higher answer to any item" if is_graded(fit) else "the odds of any one symptom"
    )


def sum_score(fit: StatesFit) -> str:
    if is_graded(fit):
        return f"sum score (0 to {sum(len(levels) - 1 for levels in fit.coding.levels.values())})"
    return f"number of symptoms (of {len(fit.coding.items)})"


def across(cells: pd.Series) -> pd.DataFrame:
    """The last level of the index as columns. Unlike `unstack`, it keeps every level's order."""
    columns = cells.index.unique(-1)
    rows = cells.index.droplevel(-1)[:: len(columns)]
    rows = rows.set_names([str(name).capitalize() for name in rows.names])
    return pd.DataFrame(cells.to_numpy().reshape(-1, len(columns)), rows, columns)


def percentages(table: pd.DataFrame) -> pd.DataFrame:
    return across(intervals(table, style=points))


def at_some_visits(fit: StatesFit, table: pd.DataFrame) -> pd.DataFrame:
    """The rows of as many visits as a page should show, with the visits as text."""
    visits = pd.Index(fit.coding.visits)
    shown = table[table.index.get_level_values("visit").isin(visits[spread(len(visits), MOST_VISITS)])]
    shown = shown.rename(visit_label, level="visit")
    return shown.rename_axis([visit_word(fit) if name == "visit" else name for name in shown.index.names])


def visits_left_out(fit: StatesFit) -> str:
    n_visits = len(fit.coding.visits)
    return f" {MOST_VISITS} of the {n_visits:,} visits are shown; tables.xlsx has them all." * (
        n_visits > MOST_VISITS
    )
