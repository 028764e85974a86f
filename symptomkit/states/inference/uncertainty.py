"""Standard errors and intervals for any function of the parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import ndtr

from symptomkit._util.parallel import run_jobs
from symptomkit.states.engine.arrays import Array
from symptomkit.states.engine.em import Stop
from symptomkit.states.engine.problem import Problem
from symptomkit.states.inference.identification import could_be_identified, moves_the_states
from symptomkit.states.model.parameters import Model
from symptomkit.states.search import starts

Z, _ONE_SIDED_Z = 1.959964, 1.644854
Scale = Literal["effect", "difference", "probability", "positive", "variance"]
Quantity = Callable[[Array], Array]

_SIDES = np.array([[-1], [1]])
STEP = 2e-7  # of the forward differences of the exact score
_FLAT = 1e-4  # information; a standard error of 100 logits
_PSEUDO_COUNT = 0.5


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """The observed information alone gives intervals that are too narrow at 100 patients, and of no width at
    a probability of 0 or 1. So intervals also draw on a second, smoothed fit, with half a count added to
    every outcome as in Jeffreys' interval. They take its sandwich estimate where that is larger, as it is
    when a patient's visits are more alike than the model allows, and are widened for the parameters spent."""

    point: Array
    covariance: Array  # the inverse observed information; zero for parameters held as references
    smoothed_point: Array
    smoothed_covariance: Array
    sandwich: Array  # of the smoothed fit, with patients as the clusters
    widening: float
    identified: bool
    replicates: Array  # (resamples, parameters)

    def table(
        self, quantity: Quantity, index: pd.Index, scale: Scale, over: slice = slice(None)
    ) -> pd.DataFrame:
        """estimate, se, lower, upper and, for an effect, p. The quantity depends on the parameters `over`."""
        estimate, se = _delta(quantity, self.point, over, self.covariance)
        smoothed, spread = _delta(
            quantity, self.smoothed_point, over, self.smoothed_covariance, self.sandwich
        )
        if scale == "difference":  # of probabilities: a cell that happens to be empty still adds uncertainty
            se = spread = np.maximum(se, spread)
        spread = self.widening * (np.maximum(se, spread) if scale in ("effect", "variance") else spread)
        lower, upper = _interval(scale, estimate, se, smoothed, spread)
        if len(self.replicates):
            draws = np.array([np.ravel(quantity(replicate)) for replicate in self.replicates])
            se = spread = draws.std(axis=0, ddof=1)
            # An estimate on the boundary stays there in most resamples.
            stuck = (scale == "probability") & (np.minimum(estimate, 1 - estimate) < 1e-3)
            lower, upper = np.where(stuck, [lower, upper], np.quantile(draws, [0.025, 0.975], axis=0))
            if scale in ("effect", "difference"):  # so that the interval and the p-value agree
                lower, upper = estimate + _SIDES * Z * spread
        if scale == "difference":
            lower, upper = np.clip([lower, upper], -1, 1)
        columns = {"se": se, "lower": np.minimum(lower, estimate), "upper": np.maximum(upper, estimate)}
        if scale in ("effect", "difference"):
            columns["p"] = 2 * ndtr(-np.abs(estimate) / np.maximum(spread, 1e-300))
        table = pd.DataFrame({"estimate": estimate, **columns}, index)
        if not self.identified:
            table[list(columns)] = np.nan
        return table


def measure(problem: Problem, point: Array) -> Uncertainty:
    free = problem.model.free(point)
    rows, scores = information(problem, point, free)
    observed = rows[:, free]
    values, vectors = np.linalg.eigh(observed)
    directions = np.zeros((len(point), len(values)))
    directions[free] = vectors
    # The shifts' information grows with the square of the items' scale, and the others' does not.
    flat = directions[:, values < max(_FLAT, 1e-7 * values.max() / problem.model.cell_score.max() ** 2)]
    identified = could_be_identified(problem) and not moves_the_states(problem, point, flat.T)

    smoothed = smooth(problem, point, _PSEUDO_COUNT)
    covariance = smoothed_covariance = _inverse(values, vectors, free)
    moved = free & (np.abs(smoothed - point) > 0.02)
    if len(problem.blocks) == 1 or moved.sum() > free.sum() / 4:
        moved = free  # only in a large study does half a count move no more than a few rare outcomes
    if moved.any():
        rows, scores[moved[free]] = information(problem, smoothed, moved, _PSEUDO_COUNT)
        observed[moved[free]], observed[:, moved[free]] = rows[:, free], rows[:, free].T
        smoothed_covariance = _inverse(*np.linalg.eigh(observed), free)
    scatter = scores @ scores.T * scores.shape[1] / max(scores.shape[1] - 1, 1)
    sandwich = smoothed_covariance[:, free] @ scatter @ smoothed_covariance[free]
    n_structural = free[problem.model.parts(point).levels.size :].sum()
    widening = float(1 + n_structural / problem.data.answered.sum())
    return Uncertainty(
        point,
        covariance,
        smoothed,
        smoothed_covariance,
        sandwich,
        widening,
        identified,
        np.zeros((0, len(point))),
    )


def smooth(problem: Problem, point: Array, pseudo_count: float) -> Array:
    """The nearest optimum once each outcome has `pseudo_count` more."""
    smoothed = point[None].copy()
    # A boundary makes the start so poor that any step would gain, even to another optimum; so go by degrees.
    for share, tolerance in ((0.003, 1e-3), (0.05, 1e-3), (0.3, 1e-3), (1.0, 1e-6)):
        problem.climb(smoothed, Stop(tolerance, 500), ridge=1e-6, pseudo_count=share * pseudo_count)
    return matched(problem.model, smoothed[0], point)


def information(
    problem: Problem, point: Array, free: Array, pseudo_count: float = 0.0
) -> tuple[Array, Array]:
    """The observed information's rows for the parameters `free`, and the patients' own scores in them."""

    def score_and_logliks(point: Array) -> Array:
        logliks, _, score = problem.evaluate(point, pseudo_count)
        return np.append(score, logliks)

    batches = np.array_split(np.flatnonzero(free), min(2 * len(problem.blocks), free.sum()))
    found = run_jobs(
        partial(value_and_slopes, score_and_logliks, point, step=STEP), batches, "Standard errors"
    )
    slopes, scores = np.hsplit(np.vstack([slopes for _, slopes in found]), [len(point)])
    slopes[:, free] = (slopes[:, free] + slopes[:, free].T) / 2
    return -slopes, scores - scores.mean(axis=1, keepdims=True)


def value_and_slopes(
    quantity: Quantity, point: Array, places: Array, step: float = 1e-6
) -> tuple[Array, Array]:
    """A quantity, flattened, and its forward differences (places, values) in those parameters."""
    value, unit = np.ravel(quantity(point)), np.arange(len(point))
    nudged = np.array([np.ravel(quantity(point + step * (unit == k))) for k in places])
    return value, (nudged.reshape(len(places), len(value)) - value) / step


def _inverse(values: Array, vectors: Array, free: Array) -> Array:
    covariance = np.zeros((len(free), len(free)))
    covariance[np.ix_(free, free)] = vectors / np.maximum(np.abs(values), 1e-6) @ vectors.T
    return covariance


def _delta(quantity: Quantity, point: Array, over: slice, *covariances: Array) -> tuple[Array, Array]:
    """A quantity, and the largest of its standard errors."""
    places = np.arange(len(point))[over][covariances[0].diagonal()[over] > 0]
    estimate, slopes = value_and_slopes(quantity, point, places)
    variances = [
        (covariance[np.ix_(places, places)] @ slopes * slopes).sum(axis=0) for covariance in covariances
    ]
    return estimate, np.sqrt(np.max(variances, axis=0, initial=0))


def _interval(scale: Scale, estimate: Array, se: Array, smoothed: Array, spread: Array) -> Array:
    """(2, quantities), formed on the scale where the variance is nearest to constant.

    It reaches a boundary that the estimate is not significantly away from, by a one-sided test.
    """
    reach = _SIDES * Z * spread
    near_zero = estimate < _ONE_SIDED_Z * se + 1e-6 * smoothed
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        match scale:
            case "probability":
                near_one = 1 - estimate < _ONE_SIDED_Z * se + 1e-6 * (1 - smoothed)
                limits = _arcsine(smoothed, reach)
                # Where smoothing moves an estimate far, the interval keeps one standard error beyond it.
                own = np.where(near_zero | near_one, limits, _arcsine(estimate, _SIDES * se))
                lower, upper = np.minimum(limits[0], own[0]), np.maximum(limits[1], own[1])
                return np.array([np.where(near_zero, 0.0, lower), np.where(near_one, 1.0, upper)])
            case "positive":
                lower, upper = smoothed * np.exp(reach / smoothed)
                return np.array([np.where(near_zero & (estimate > 0), 0.0, lower), upper])
            case "variance":
                on_sd_scale = (np.sqrt(estimate) + reach / (2 * np.sqrt(estimate))) ** 2
                return np.where(near_zero, on_sd_scale * [[0], [1]], estimate * np.exp(reach / estimate))
    return estimate + reach


def _arcsine(share: Array, reach: Array) -> Array:
    share = np.clip(share, 1e-12, 1 - 1e-12)
    angles = np.arcsin(np.sqrt(share)) + reach / (2 * np.sqrt(share * (1 - share)))
    return np.sin(np.clip(angles, 0, np.pi / 2)) ** 2


def matched(model: Model, other: Array, point: Array) -> Array:
    """`other`, with its states in the order that best matches the profiles at `point`."""
    distance = ((model.profiles(point)[:, None] - model.profiles(other)) ** 2).sum(axis=2)
    return starts.convert(model, other, model, linear_sum_assignment(distance)[1])
