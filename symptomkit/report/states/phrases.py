"""The words and the table layout that the sections of the states report share."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from symptomkit._util.text import count, interval, intervals, listed, number, p_value, percent, plural
from symptomkit.figures.layout import spread
from symptomkit.figures.states.names import (
    arm_names,
    counts_symptoms,
    label,
    score_limits,
    visit_name,
    visit_word,
)
from symptomkit.states.arms import ArmComparison
from symptomkit.states.model.covariates import arm_contrasts
from symptomkit.states.results.facade import StatesFit

LIMITS = ["estimate", "lower", "upper"]
CI = "95% CI"
SURVIVORS = "When the sickest die, those who are left look better even if no one has improved."
_MOST_VISITS = 14  # in a table on the page


def quoted(name: object) -> str:
    return f"“{name}”"


def sentence(text: str) -> str:
    """With a capital and a full stop."""
    return f"{text[0].upper()}{text[1:]}."


def sample(fit: StatesFit) -> str:
    """The denominators of whatever a fit estimates."""
    return f"{count(fit.n_patients, 'patient')}, {count(fit.summary.n_visits, 'completed visit')}"


def arm_sizes(fit: StatesFit, sizes: pd.Series | None = None) -> str:
    named = zip(arm_names(fit), np.bincount(fit.problem.data.arm) if sizes is None else sizes, strict=True)
    return "patients: " + listed((f"{n:,} on {arm}" for arm, n in named), len(fit.coding.arms))


def analysed(arms: ArmComparison) -> str:
    """Whom the mixed model has, if not everyone."""
    sizes, when = arms.withdrawal["analysed"], " at and after baseline" * (arms.adjustment != "none")
    if sizes.sum() == arms.fit.n_patients:
        return ""
    return (
        f"The mixed model had the {sizes.sum():,} of {arms.fit.n_patients:,} patients with a score{when} "
        f"({arm_sizes(arms.fit, sizes).removeprefix('patients: ')})."
    )


def contrast_names(fit: StatesFit) -> dict[str, str]:
    """Each contrast with the control, by the name of its other arm."""
    return dict(zip(arm_contrasts(fit.options, fit.coding.arms), arm_names(fit)[1:], strict=True))


def score_unit(fit: StatesFit) -> str:
    return "symptoms" if counts_symptoms(fit.coding) else "points"


def score_digits(fit: StatesFit) -> int:
    """Decimals for a mean score."""
    return 1 + int(np.ptp(score_limits(fit.coding)) < 10)


# Estimates


def with_intervals(fit: StatesFit) -> str:
    return ", with 95% intervals" if fit.identified else ""


def with_ci(
    row: pd.Series, digits: int | None = None, style: Callable[..., str] = number, name: str = ""
) -> str:
    return interval(row["estimate"], row["lower"], row["upper"], digits, style=style, name=name)


def share(row: pd.Series, name: str = "") -> str:
    return with_ci(row, decimals(100 * row[LIMITS], 0), percent, name)


def decimals(table: pd.DataFrame | pd.Series, usual: int) -> int:
    """One more than usual where the intervals are so narrow that their ends would print alike."""
    return usual + int(0 < np.median(table["upper"] - table["lower"]) < 1.5 * 10.0**-usual)


def difference_digits(table: pd.DataFrame) -> int:
    """Decimals that suit the width of these intervals."""
    reach = ((table["upper"] - table["lower"]) / 2).median()
    digits = int(np.clip(np.ceil(-np.log10(reach / 5)), 0, 6)) if reach > 0 else 1
    # An interval that excludes zero must not print as ending there.
    return digits + int((table.loc[table["p"] < 0.05, ["lower", "upper"]].round(digits) == 0).any(axis=None))


def difference(row: pd.Series, digits: int, unit: str = "") -> str:
    """−0.71 points (95% CI −0.98 to −0.43). Without a unit, the interval is not named."""
    middle, lower, upper = (signed(row[column], digits) for column in LIMITS)
    return f"{middle} {unit} ({CI} {lower} to {upper})" if unit else f"{middle} ({lower} to {upper})"


def tested(row: pd.Series, digits: int, unit: str) -> str:
    """difference −0.71 points, 95% CI −0.98 to −0.43, p < 0.001."""
    middle, lower, upper = (signed(row[column], digits) for column in LIMITS)
    size = f"difference {middle} {unit}, {CI}" if unit else f"{middle},"
    return f"{size} {lower} to {upper}, {p_value(row['p'], named=True)}"


def ratio(logs: pd.Series, digits: int = 2) -> str:
    with np.errstate(over="ignore"):
        return with_ci(np.exp(logs[LIMITS].astype(float)), digits)


def signed(value: float, digits: int) -> str:
    return "+" * bool(round(value, digits) > 0) + number(value, digits)


def digits_for(size: float) -> int:
    """Decimals that give a number of this size three figures."""
    return int(np.clip(2 - np.floor(np.log10(max(size, 1e-6))), 0, 6))


# Time


def last_visit(fit: StatesFit) -> str:
    return visit_name(fit.coding, fit.coding.visits[-1])


def withdrawn(fit: StatesFit) -> str:
    """Where patients die, answers also stop in the last illness, and at the end of follow-up."""
    return "stopped answering while still alive" if fit.has_deaths else "withdrawn"


def baseline_visit(fit: StatesFit) -> str:
    """Baseline, and which visit that is: "baseline (week 0)"."""
    name = visit_name(fit.coding, fit.coding.visits[fit.coding.first_treated - 1])
    return "the baseline visit" if name.casefold() == "baseline" else f"baseline ({name})"


def time_digits(length: float) -> int:
    """Decimals for a part of this length of time."""
    return max(digits_for(length) - 1, int(length < 100))


def duration(fit: StatesFit, length: float) -> str:
    digits = 0 if np.isclose(length, round(length)) else time_digits(length)
    return f"{number(length, digits)} {plural(round(length, digits), fit.coding.time_unit.removesuffix('s'))}"


def step(fit: StatesFit) -> str:
    """What the transition probabilities span."""
    if fit.model.continuous:
        return f"over {duration(fit, fit.coding.typical_gap)}, the average gap between visits"
    return "from one visit to the next" + ", on average" * (fit.options.transitions == "by_visit")


# Tables


def across(cells: pd.Series) -> pd.DataFrame:
    """The last level of the index as columns. Unlike `unstack`, it keeps every level's order."""
    columns = cells.index.unique(-1)
    rows = cells.index.droplevel(-1)[:: len(columns)]
    return pd.DataFrame(
        cells.to_numpy().reshape(-1, len(columns)), rows.rename(rows.name.capitalize()), columns
    )


def percentages(table: pd.DataFrame) -> pd.Series:
    """Without their signs, for a table whose caption says that they are in percent."""
    table = 100 * table[LIMITS]
    return intervals(table, decimals(table, 0))


def some_visits(fit: StatesFit) -> np.ndarray:
    """The positions of as many visits as a page should show."""
    return spread(len(fit.coding.visits), _MOST_VISITS)


def at_some_visits(fit: StatesFit, table: pd.DataFrame) -> pd.DataFrame:
    """The rows of `some_visits`, with the visits as text."""
    shown = table[table.index.isin(pd.Index(fit.coding.visits)[some_visits(fit)], "visit")]
    return shown.rename(label, level="visit").rename_axis(
        index={"visit": visit_word(fit.coding).capitalize()}
    )


def visits_left_out(fit: StatesFit) -> str:
    n_visits = len(fit.coding.visits)
    text = f"{_MOST_VISITS} of the {n_visits:,} visits are shown; tables.xlsx has them all. "
    return text * (n_visits > _MOST_VISITS)
