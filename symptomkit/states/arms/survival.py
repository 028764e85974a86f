"""The Kaplan-Meier risk of death in each arm: what the state model's is set beside."""

import numpy as np
import pandas as pd

from symptomkit.states.arms.trial import Trial, crossed, t_table
from symptomkit.states.engine.arrays import Array
from symptomkit.states.inference.uncertainty import Z
from symptomkit.states.model.sequences import DIED, UNKNOWN
from symptomkit.states.results.between_arms import FEWEST_PATIENTS
from symptomkit.states.results.record import FitRecord


def kaplan_meier(fit: FitRecord, trial: Trial) -> pd.DataFrame:
    """By arm and visit, with Greenwood's error and the interval on the log-log scale."""
    risk, variance, at_risk = np.hstack([_curve(fit, members) for members in trial.members])
    with np.errstate(divide="ignore", invalid="ignore"):
        stretch = np.exp(Z * np.sqrt(variance) / -np.log1p(-risk))
        limits = {"lower": 1 - (1 - risk) ** (1 / stretch), "upper": 1 - (1 - risk) ** stretch}
    columns = {
        "estimate": risk,
        "se": (1 - risk) * np.sqrt(variance),
        **limits,
        "at_risk": at_risk.astype(int),
    }
    return pd.DataFrame(columns, crossed(trial.arms, trial.visits))


def kaplan_meier_difference(curves: pd.DataFrame, trial: Trial) -> pd.DataFrame:
    """By contrast, at the last visit."""
    risk, se = curves.xs(trial.visits[-1], level="visit")[["estimate", "se"]].to_numpy().T
    n = trial.members.sum(axis=1)
    df = np.where(np.minimum(n[1:], n[0]) >= FEWEST_PATIENTS, n[1:] + n[0] - 2, np.nan)
    return t_table(risk[1:] - risk[0], np.hypot(se[1:], se[0]), df, trial.contrasts, most=1)


def _curve(fit: FitRecord, members: Array) -> Array:
    """(3, T) the risk by each visit, the variance of log survival, and the number still followed.

    Without times of death and censoring, the steps are the intervals between visits, as the model reads them.
    """
    panel, survival = fit.panel, fit.problem.data.survival[members, :-1]
    if panel.followed_until is None or panel.visit_times is None or panel.died_after is None:
        deaths, at_risk = (survival == DIED).sum(axis=0), (survival != UNKNOWN).sum(axis=0)
        steps, followed = np.arange(len(panel.visits)), np.append(members.sum(), at_risk - deaths)
    else:
        ends, visit_times = panel.followed_until[members], np.nan_to_num(panel.visit_times)
        times, deaths = np.unique(ends[ends.index.isin(panel.died_after.index)], return_counts=True)
        at_risk, followed = (len(ends) - np.sort(ends).searchsorted(each) for each in (times, visit_times))
        steps = times.searchsorted(visit_times, "right")
    hazard = deaths / np.maximum(at_risk, 1)
    risk = 1 - np.append(1, np.cumprod(1 - hazard))[steps]
    variance = np.append(0, np.cumsum(hazard / np.maximum(at_risk - deaths, 1)))[steps]
    return np.array([np.where((followed > 0) | (risk == 1), risk, np.nan), variance, followed])
