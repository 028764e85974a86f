"""What the data say without a model: who answered when, and their mean scores."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from symptomkit.data import Panel
from symptomkit.data.panel import ANSWERED, DEAD, LEFT, MISSED
from symptomkit.states.model.schedule import on_grid

_STATUSES = {"completed": ANSWERED, "missed": MISSED, "withdrew": LEFT, "died": DEAD}


def attendance_counts(panel: Panel, arms: pd.Categorical | None = None) -> pd.DataFrame:
    """By arm and visit, the patients who completed it, missed it, had withdrawn or had died."""
    status = pd.DataFrame(panel.attendance(), columns=panel.visits)
    counts = {name: _by_arm(status == code, arms).sum().stack() for name, code in _STATUSES.items()}
    return pd.DataFrame(counts).rename_axis(["arm", "visit"])


def score_means(panel: Panel, arms: pd.Categorical | None = None, run: int = 1) -> pd.DataFrame:
    """By score, arm and visit: the patients who have a score, its mean, and the mean's 95% interval.

    Each patient's scores are first averaged over each `run` visits, which go by the name of their first.
    """
    first = panel.visits[::run].repeat(run)[: len(panel.visits)]
    tables = {}
    for score in panel.scores:
        values = pd.DataFrame(score_grid(panel, score), columns=panel.visits)
        grouped = _by_arm(values.T.groupby(first, sort=False).mean().T if run > 1 else values, arms)
        n, mean = grouped.count().stack(), grouped.mean().stack()
        reach = stdtrit(n - 1, 0.975) * grouped.sem().stack()
        tables[score] = pd.DataFrame(
            {"patients": n, "estimate": mean, "lower": mean - reach, "upper": mean + reach}
        )
    return pd.concat(tables, names=["score", "arm", "visit"])


def score_grid(panel: Panel, score: str) -> np.ndarray:
    """Patients by visits, with NaN where there is no score."""
    return on_grid(panel, panel.scores[[score]], np.nan)[..., 0]


def _by_arm(table: pd.DataFrame, arms: pd.Categorical | None) -> "pd.api.typing.DataFrameGroupBy":
    return table.groupby(np.full(len(table), "") if arms is None else arms, observed=True)
