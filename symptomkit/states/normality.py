"""Whether the patient intercept is normal: the same model with a few freely placed mass points."""

from dataclasses import dataclass

import pandas as pd

from symptomkit.states.fit import fit_nearby
from symptomkit.states.results.facade import StatesFit

MASS_POINTS = (3, 4, 5)
_STARTS = 12  # mass points have many optima
_MOST_ANSWERS = 500_000
_CLEAR_BIC = 2


@dataclass(frozen=True, eq=False)
class Normality:
    table: pd.DataFrame  # by intercept, "normal" first: n_params, deviance, bic, variance, converged
    bic_gain: float  # of the best mass points over the normal intercept
    better_points: int | None  # their number, if that gain is clear


def check_normality(fit: StatesFit) -> Normality | None:
    """None unless the intercept is normal, and in a study so large that three more fits would be slow."""
    if fit.options.random_effect != "normal" or fit.summary.n_visits * len(fit.coding.items) > _MOST_ANSWERS:
        return None

    others: list[StatesFit] = []
    for n_points in MASS_POINTS:  # each starts also from the one before, which it nests
        options = fit.options.but(random_effect="discrete", n_points=n_points, starts=_STARTS, bootstrap=0)
        others.append(fit_nearby(fit, options, known=others[-1:]))
    fits = {"normal": fit} | {f"{other.options.n_points} mass points": other for other in others}
    table = pd.DataFrame(
        [
            (each.n_params, -2 * each.loglik, each.bic, each.variance, each.converged)
            for each in fits.values()
        ],
        pd.Index(fits, name="intercept"),
        ["n_params", "deviance", "bic", "variance", "converged"],
    )
    best = min(others, key=lambda other: other.bic)
    gain = fit.bic - best.bic
    return Normality(table, gain, best.options.n_points if gain >= _CLEAR_BIC else None)
