"""Who withdrew from each arm, and how much worse they would have to be for the conclusion to change."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from symptomkit.data import Panel
from symptomkit.data.panel import DEAD, LEFT
from symptomkit.states.arms.mixed import Estimate, MixedModel
from symptomkit.states.arms.trial import Trial
from symptomkit.states.engine.arrays import Array


def withdrawal(trial: Trial, attendance: Array) -> pd.DataFrame:
    """By arm. A patient who withdrew and later died counts as withdrawn. `analysed` is by the mixed model."""
    withdrew = (attendance == LEFT).any(axis=1)
    died = (attendance[:, -1] == DEAD) & ~withdrew
    outcomes = {"patients": True, "completed": ~withdrew & ~died, "withdrew": withdrew, "died": died}
    table = pd.DataFrame(
        {name: (trial.members & who).sum(axis=1) for name, who in outcomes.items()}, trial.arms
    )
    return table.assign(share=table["withdrew"] / table["patients"], analysed=trial.followed)


def tipping_points(model: MixedModel, panel: Panel) -> pd.DataFrame:
    """By contrast and arm: the least addition to its patients' scores after they withdrew that moves a limit
    of the interval to zero. The model takes them to go on like similar patients who stayed."""
    trial, gone, rows = model.trial, panel.attendance() == LEFT, {}
    room = sum(max(points) for points in panel.points().values()) - model.predicted
    for k, (difference, weights) in enumerate(zip(model.overall(), trial.visit_weights, strict=True)):
        for arm, direction in ((k + 1, 1), (0, -1)):
            worse_by, becomes = _tipping_point(difference, gone @ weights, trial.members[arm], direction)
            lost = (gone * weights)[trial.members[arm]]
            possible = worse_by * lost.sum() <= (lost * room[trial.members[arm]]).sum()
            rows[trial.contrasts[k], trial.arms[arm]] = (worse_by, becomes, possible)
    index = pd.MultiIndex.from_tuples(rows, names=["contrast", "arm"])
    return pd.DataFrame(rows.values(), index, ["worse_by", "becomes", "possible"])


def _tipping_point(difference: Estimate, gone: Array, members: Array, direction: int) -> tuple[float, str]:
    """`gone` is each patient's share of the visits. Adding d moves the difference by d times the arm's mean
    share, which has an error too: so (value + d share)^2 = t^2 |contributions + d those of the share|^2."""
    value, contributions = direction * difference.value, direction * difference.contributions
    t, share = stdtrit(difference.df, 0.975), gone[members].mean()
    if not (share and value < t * difference.se):  # worse scores in this arm would only add to the evidence
        return np.nan, ""
    of_share = members * (gone - share) / members.sum()
    roots = np.roots(
        [
            share**2 - t**2 * of_share @ of_share,
            2 * (value * share - t**2 * contributions @ of_share),
            value**2 - t**2 * difference.se**2,
        ]
    )
    if not len(roots := roots[np.isreal(roots) & (roots.real > 0)].real):
        return np.nan, ""
    if value < -t * difference.se:
        return roots.min(), "unclear"
    return roots.min(), "harm" if direction > 0 else "benefit"
