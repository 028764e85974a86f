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
    curves = pd.concat(risk_of_death(fit, members) for members in trial.members)
    return curves.set_axis(crossed(trial.arms, trial.visits))


def risk_of_death(fit: FitRecord, members: Array) -> pd.DataFrame:
    """By visit, with Greenwood's error and the interval on the log-log scale, or the exact one at 0 and 1.

    `effective_size` is the number of patients who would give that error if none were censored.
    """
    risk, variance, at_risk, dead = _curve(fit, members)
    with np.errstate(divide="ignore", invalid="ignore"):
        size = np.where((risk > 0) & (risk < 1), risk / (1 - risk) / variance, at_risk + dead)
        stretch, all_alike = np.exp(Z * np.sqrt(variance) / -np.log1p(-risk)), 0.025 ** (1 / size)
        lower = np.where(risk == 1, all_alike, 1 - (1 - risk) ** (1 / stretch))
        upper = np.where((risk == 0) & (np.arange(len(risk)) > 0), 1 - all_alike, 1 - (1 - risk) ** stretch)
    columns = {"estimate": risk, "se": (1 - risk) * np.sqrt(variance), "lower": lower, "upper": upper}
    return pd.DataFrame(columns | {"at_risk": at_risk.astype(int), "effective_size": size})


def kaplan_meier_difference(curves: pd.DataFrame, trial: Trial) -> pd.DataFrame:
    """By contrast, at the last visit.

    For the limits and the test each arm gains a death and a survivor, or one with no deaths has no error.
    """
    risk, size = curves.xs(trial.visits[-1], level="visit")[["estimate", "effective_size"]].to_numpy().T
    padded = (risk * size + 1) / (size + 2)
    se, n = np.sqrt(padded * (1 - padded) / (size + 2)), trial.members.sum(axis=1)
    df = np.where(np.minimum(n[1:], n[0]) >= FEWEST_PATIENTS, n[1:] + n[0] - 2, np.nan)
    table = t_table(padded[1:] - padded[0], np.hypot(se[1:], se[0]), df, trial.contrasts, most=1)
    return table.assign(estimate=np.where(table["se"].notna(), risk[1:] - risk[0], np.nan))


def _curve(fit: FitRecord, members: Array) -> Array:
    """(4, T) the risk by each visit, the variance of log survival, those still followed, and the dead.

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
    dead = np.append(0, deaths.cumsum())[steps]
    return np.array([np.where((followed > 0) | (risk == 1), risk, np.nan), variance, followed, dead])
