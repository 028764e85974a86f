"""Errors and tests for what compares the arms, which hold their level though the model is wrong.

Real answers depend on each other far more than a state model allows. The sandwich covariance mends that only
where the likelihood is smooth: on skewed graded items its slope at the fitted effect can understate the error
by half. Patients' scores in the model *without* the arms have no such fault, since they are exchangeable
between equal arms. So an error is the sandwich's, widened until its test is no bolder than that score test.
"""

from dataclasses import dataclass, replace

import numpy as np

from symptomkit.data import Terms
from symptomkit.states.engine.arrays import Array
from symptomkit.states.engine.em import Stop
from symptomkit.states.engine.problem import Problem
from symptomkit.states.inference.uncertainty import STEP, Quantity, value_and_slopes
from symptomkit.states.model.covariates import arm_contrasts, baseline_terms
from symptomkit.states.model.sequences import UNKNOWN
from symptomkit.states.results.record import FitRecord

FEWEST_PATIENTS = 2  # in an arm: one patient has no variance


@dataclass(frozen=True, eq=False)
class NullScores:
    """Of the patients, at the optimum of the model in which the arms do not differ."""

    total: Array  # (parameters,) zero but for those of the arms
    scatter: Array  # (parameters, parameters) its covariance
    followed: Array  # (arms,) patients with an answer after baseline


def arm_columns(fit: FitRecord) -> set[str]:
    """The columns, in any part of the model, that tell the arms apart."""
    options, arms = fit.options, fit.coding.arms
    if not arms:
        return set()
    return {*arm_contrasts(options, arms), *baseline_terms(options, arms)} | {
        column
        for design in fit.coding.designs.values()
        for term, columns in design.terms.columns.items()
        if options.treatment in Terms.variables([term])
        for column in columns
    }


def null_scores(fit: FitRecord) -> NullScores | None:
    """None without arms, and under "paper", whose effects are not differences between arms alone."""
    compares = fit.coding.arms and fit.options.treatment_model != "paper"
    return fit.once("null scores", lambda: _null_scores(fit) if compares else None, named=False)


def _null_scores(fit: FitRecord) -> NullScores:
    """The arms' columns are centred at each visit, which frees their scores from the other parameters'."""
    model, data, columns = fit.model, fit.problem.data, list(arm_columns(fit))
    of_arms, without, centred = np.zeros(model.size, bool), {}, {}
    for field, terms, places, read in (
        ("shift", model.item_terms, model.places.effects, data.answered),
        ("initial", model.initial_terms, model.places.initial, np.ones(len(data))),
        ("transition", model.transition_terms, model.places.transition, data.in_chain),
        ("death", model.death_terms, model.places.death_effects, data.survival != UNKNOWN),
        ("move", model.move_terms, model.places.move_effects, data.in_chain),
    ):
        if places.size:
            design, chosen, read = getattr(data, field), np.isin(terms or (), columns), read[..., None]
            means = (design * read).sum(axis=0) / np.maximum(read.sum(axis=0), 1)
            without[field], centred[field] = design * ~chosen, design - means * chosen * read
            of_arms[places[..., chosen]] = True
    point = fit.uncertainty.smoothed_point[None] * ~of_arms
    Problem.of(model, replace(data, **without)).climb(point, Stop(1e-5, 500), ridge=1e-6)

    places = np.flatnonzero(of_arms)
    problem = Problem.of(model, replace(data, **centred))
    _, scores = value_and_slopes(lambda x: problem.evaluate(x)[0], point[0], places, STEP)
    total, scatter = np.zeros(model.size), np.zeros((model.size, model.size))
    total[places], scatter[np.ix_(places, places)] = scores.sum(axis=1), len(data) * np.cov(scores)
    followed = data.arm[data.answered[:, fit.coding.first_treated :].any(axis=1)]
    return NullScores(total, scatter, np.bincount(followed, minlength=len(fit.coding.arms)))


def unfollowed(fit: FitRecord) -> list[str]:
    """The contrasts that the data cannot give, as one of their arms has too few patients after baseline."""
    if not (null := null_scores(fit)):
        return []
    contrasts = zip(arm_contrasts(fit.options, fit.coding.arms), null.followed[1:], strict=True)
    return [contrast for contrast, n in contrasts if min(n, null.followed[0]) < FEWEST_PATIENTS]


def errors(fit: FitRecord, quantity: Quantity, between_arms: bool = True) -> tuple[Array, Array]:
    """Estimates and their standard errors. Those `between_arms` are zero if the arms do not differ."""
    estimate = np.ravel(quantity(fit.point))
    slopes = slopes_of(fit, quantity)
    variance = np.max([each.diagonal() for each in covariances(fit, quantity, slopes)], axis=0)
    if between_arms and (null := _null_contrasts(fit, slopes)):
        # Below 1, neither test is near significance, and their ratio is noise.
        statistic = np.maximum(null.total**2 / np.maximum(null.scatter.diagonal(), 1e-300), 1)
        variance = np.maximum(variance, estimate**2 / statistic)
    return estimate, np.sqrt(variance)


def score_statistic(fit: FitRecord, slopes: Array) -> float:
    """The most that a joint Wald statistic between arms may be, for quantities with these slopes."""
    if not (null := _null_contrasts(fit, slopes)):
        return np.inf
    return max(null.total @ np.linalg.pinv(null.scatter, hermitian=True) @ null.total, len(slopes))


def slopes_of(fit: FitRecord, quantity: Quantity) -> Array:
    """(quantities, parameters) at the smoothed fit, where no probability is 0."""
    free = fit.model.free(fit.point)
    value, of_free = value_and_slopes(quantity, fit.uncertainty.smoothed_point, np.flatnonzero(free))
    slopes = np.zeros((len(value), len(free)))
    slopes[:, free] = of_free.T
    return slopes


def covariances(fit: FitRecord, quantity: Quantity, slopes: Array) -> list[Array]:
    """Of the quantities: the bootstrap's if there is one, or else the model's own and the sandwich."""
    uncertainty = fit.uncertainty
    if len(uncertainty.replicates):
        draws = np.array([np.ravel(quantity(replicate)) for replicate in uncertainty.replicates])
        return [np.atleast_2d(np.cov(draws.T))]
    return [slopes @ each @ slopes.T for each in (uncertainty.smoothed_covariance, uncertainty.sandwich)]


def _null_contrasts(fit: FitRecord, slopes: Array) -> NullScores | None:
    """The same scores, each patient's turned into their contribution to the quantities."""
    if not (null := null_scores(fit)):
        return None
    directions = slopes @ fit.uncertainty.smoothed_covariance
    return replace(null, total=directions @ null.total, scatter=directions @ null.scatter @ directions.T)
