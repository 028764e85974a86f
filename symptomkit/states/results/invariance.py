"""Whether the states mean the same at each visit, and in each arm: a score test, with no refit."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from symptomkit.states.engine.arrays import Array
from symptomkit.states.inference.decode import records
from symptomkit.states.results.record import FitRecord, kept

_MOST_GROUPS = 6  # a longer schedule is tested in runs of visits
_MOST_SHIFTS = 64  # beyond which the covariates' shift is rounded to a grid


@kept
def invariance(fit: FitRecord) -> pd.DataFrame:
    """The test that no item is shifted in any group, given the states; and the item that departs most."""
    data, visits = fit.problem.data, fit.coding.visits
    groupings = {}
    if len(visits) > 1:
        run = np.arange(len(visits)) * min(len(visits), _MOST_GROUPS) // len(visits)
        ends = [dict.fromkeys(np.array(visits, object)[run == k][[0, -1]]) for k in range(run[-1] + 1)]
        groupings["visit"] = run[None], [" to ".join(map(str, each)) for each in ends]
    if fit.coding.arms:
        groupings["arm"] = data.arm[:, None], list(fit.coding.arms)
    residuals, rows = _residuals(fit), {}
    for across, (group, names) in groupings.items():
        members = np.broadcast_to(group, data.answered.shape)[:, None] == np.arange(len(names))[:, None]
        sums, n_answers = members @ residuals, (members.astype(float) @ (data.codes >= 0)).sum(axis=0)
        # Each group's residuals less its share of the patient's, which takes out a misfit common to all.
        sums -= sums.sum(axis=1, keepdims=True) * n_answers / np.maximum(n_answers.sum(axis=0), 1)
        spread = np.linalg.norm(sums, axis=0)
        scaled = sums / np.where(spread > 1e-6, spread, np.inf)
        k, item = np.unravel_index(np.abs(scaled.sum(axis=0)).argmax(), spread.shape)
        n_steps = max(len(fit.coding.levels[fit.coding.items[item]]) - 1, 1)
        difference = sums[:, k, item].sum() / max(n_answers[k, item], 1) / n_steps
        statistic, df = _sum_of_squares(scaled.reshape(len(data), -1))
        p = chdtrc(df, statistic) if fit.identified else np.nan
        rows[across] = (statistic, df, p, fit.coding.items[item], names[k], difference)
    columns = ["statistic", "df", "p", "item", "group", "difference"]
    return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("across")


def _residuals(fit: FitRecord) -> Array:
    """(N, T, J) each answer less its mean given the patient's states and intercept: its shift's score."""
    model, data = fit.model, fit.problem.data
    shift = data.shift @ model.parts(fit.point).effects
    grid = np.unique(shift)
    if len(grid) > _MOST_SHIFTS:
        grid = np.linspace(grid[0], grid[-1], _MOST_SHIFTS)
    nearest = np.searchsorted((grid[1:] + grid[:-1]) / 2, shift)
    intercepts, _ = model.intercepts(fit.point)
    means = [
        model.by_item(model.level_probabilities(fit.point, x + intercepts) * model.cell_code) for x in grid
    ]
    expected = np.zeros(data.codes.shape)
    for record in records(fit.problem, fit.point):
        for k, by_node in enumerate(means):
            rows = nearest[record.patients] == k
            expected[record.patients][rows] = np.tensordot(record.joint[rows], by_node, ([2, 1], [0, 1]))
    return np.where(data.codes >= 0, data.codes - expected, 0.0)


def _sum_of_squares(contributions: Array) -> tuple[float, float]:
    """The squared length of the patients' sum, scaled to the chi-square that has its mean and variance.

    Those are exact if each patient's contributions are as likely to have had the other sign. No covariance is
    inverted, so there may be more columns than patients.
    """
    lengths = (contributions**2).sum(axis=1)
    variance = 2 * (((contributions.T @ contributions) ** 2).sum() - (lengths**2).sum())
    if variance < 1e-9:
        return np.nan, 0.0
    scale = 2 * lengths.sum() / variance
    return scale * (contributions.sum(axis=0) ** 2).sum(), scale * lengths.sum()
