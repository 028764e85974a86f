"""One diary's log posterior and its gradient, for many chains at once.

`sign` is (episode, symptom, chain): 1 for a tick, -1 for none and 0 for a missing cell.
`x` is (parameter, chain): the logs of the propensities, of the intensities and, last, of the precision.
Every prior is a Gamma, given by `shape` and `log_rate` in the layout of `x`.
Chains are the innermost axis, so that one vector instruction serves eight of them.
"""

import numpy as np
from numpy import float32 as f32

from symptomkit.compiled import inlined, kernel
from symptomkit.consistency.special import HALF, ONE, ZERO, exp, log, mills, normal_cdf

PRODUCT, SUM, SUM_PRODUCT = range(3)
FORMS = {"product": PRODUCT, "sum": SUM, "sum_product": SUM_PRODUCT}


@inlined
def _levels(x: np.ndarray, form: int) -> np.ndarray:
    """Like `x`: what the threshold combines (logs, for the product) and, last, 1 / sigma."""
    level = np.empty(x.shape, f32)
    source, target = x.ravel(), level.ravel()
    for i in range(x.size):
        target[i] = source[i] if form == PRODUCT else exp(source[i])
    for c in range(x.shape[1]):
        level[len(x) - 1, c] = exp(HALF * x[len(x) - 1, c])
    return level


@inlined
def _log_threshold(propensity: f32, intensity: f32, form: int) -> f32:
    total = propensity + intensity
    return total if form == PRODUCT else log(total + f32(form == SUM_PRODUCT) * propensity * intensity)


@kernel
def log_likelihood(sign: np.ndarray, x: np.ndarray, form: int, total: np.ndarray) -> None:
    """Fill `total` (symptom, chain) with the sums over episodes."""
    n_episodes, n_symptoms, n_chains = sign.shape
    level = _levels(x, form)
    intensity, sharpness = level[n_symptoms:], level[-1]
    total.fill(0)
    for k in range(n_episodes):
        for j in range(n_symptoms):
            for c in range(n_chains):
                side = f32(sign[k, j, c])
                z = side * sharpness[c] * _log_threshold(level[j, c], intensity[k, c], form)
                total[j, c] += abs(side) * normal_cdf(z)[1]


@kernel
def log_posterior(
    likelihood: np.ndarray, x: np.ndarray, shape: np.ndarray, log_rate: np.ndarray
) -> np.ndarray:
    """(chain,): the sum of the symptoms' log likelihoods and the log priors, but for log Gamma(shape)."""
    total = np.zeros(x.shape[1])
    for i in range(len(x)):
        for c in range(x.shape[1]):
            scaled = x[i, c] + log_rate[i, c]
            total[c] += shape[i, c] * scaled - exp(scaled)
    for j in range(len(likelihood)):
        for c in range(x.shape[1]):
            total[c] += likelihood[j, c]
    return total


@kernel
def gradient(
    sign: np.ndarray, x: np.ndarray, shape: np.ndarray, log_rate: np.ndarray, form: int, slope: np.ndarray
) -> None:
    """Fill `slope`, like `x`, with the gradient of the log posterior, to about three digits."""
    n_episodes, n_symptoms, n_chains = sign.shape
    level = _levels(x, form)
    intensity, sharpness = level[n_symptoms:], level[-1]
    by_intensity, by_precision = slope[n_symptoms:], slope[-1]
    cross = f32(form == SUM_PRODUCT)
    slope.fill(0)
    for k in range(n_episodes):
        for j in range(n_symptoms):
            if form == PRODUCT:
                for c in range(n_chains):
                    scale = f32(sign[k, j, c]) * sharpness[c]
                    pull = scale * mills(scale * (level[j, c] + intensity[k, c]))
                    slope[j, c] += pull
                    by_intensity[k, c] += pull
            else:
                for c in range(n_chains):
                    scale, alpha, beta = f32(sign[k, j, c]) * sharpness[c], level[j, c], intensity[k, c]
                    both = cross * alpha * beta
                    log_threshold = log(alpha + beta + both)
                    pull = scale * mills(scale * log_threshold)
                    share = pull / (alpha + beta + both)
                    slope[j, c] += share * (alpha + both)
                    by_intensity[k, c] += share * (beta + both)
                    by_precision[c] += HALF * pull * log_threshold
    for i in range(len(x) - 1 if form == PRODUCT else 0):
        for c in range(n_chains):
            by_precision[c] += HALF * slope[i, c] * x[i, c]
    for i in range(len(x)):
        for c in range(n_chains):
            slope[i, c] += shape[i, c] - exp(x[i, c] + log_rate[i, c])


@kernel
def cell_moments(sign: np.ndarray, x: np.ndarray, form: int, sums: np.ndarray, chance: np.ndarray) -> None:
    """Summarise draws, which stand in the place of chains in `x`, for one diary's `sign` (episode, symptom).

    Add to `sums` (3, episode, symptom) each cell's likelihood, log likelihood and its square;
    add to `chance` (symptom, draw) the probability of a tick in an average episode.
    """
    n_episodes, n_symptoms = sign.shape
    level = _levels(x, form)
    intensity, sharpness, weight = level[n_symptoms:], level[-1], f32(1 / n_episodes)
    for k in range(n_episodes):
        for j in range(n_symptoms):
            side = ONE if sign[k, j] > 0 else -ONE
            total, logs, squares = ZERO, ZERO, ZERO
            for d in range(x.shape[1]):
                p, log_p = normal_cdf(
                    side * sharpness[d] * _log_threshold(level[j, d], intensity[k, d], form)
                )
                total, logs, squares = total + p, logs + log_p, squares + log_p * log_p
                chance[j, d] += weight * (p if side > ZERO else ONE - p)
            if sign[k, j]:
                sums[0, k, j] += total
                sums[1, k, j] += logs
                sums[2, k, j] += squares


@kernel
def replicate(x: np.ndarray, n_symptoms: int, form: int, rng: np.random.Generator) -> np.ndarray:
    """(draw, episode, symptom): a new diary from each of the draws in `x`."""
    level = _levels(x, form)
    ticks = np.empty((x.shape[1], len(x) - n_symptoms - 1, n_symptoms), np.bool_)
    for d in range(len(ticks)):
        for k in range(ticks.shape[1]):
            for j in range(n_symptoms):
                z = level[-1, d] * _log_threshold(level[j, d], level[n_symptoms + k, d], form)
                ticks[d, k, j] = rng.standard_normal() < z
    return ticks
