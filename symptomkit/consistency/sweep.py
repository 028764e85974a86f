"""The compiled sweep: a Hamiltonian update of each diary (Neal 2011), then the groups' hyperparameters."""

from math import lgamma
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from symptomkit.compiled import inlined, kernel
from symptomkit.consistency.density import PRODUCT, gradient, log_likelihood, log_posterior
from symptomkit.consistency.special import HALF, ONE, exp

_ACCEPTANCE = 0.88
_PATH_LENGTH = 2.6  # in conditional standard deviations
_PRECISION_REACH = 1.5  # the precision mixes slowest, so it takes longer steps
_MAX_LEAPS = 24
_DIVERGED = 100.0  # an error in the energy, of either sign, beyond which the arithmetic is not trusted


class Block(NamedTuple):
    """Diaries that are sampled together. Their parameters are stacked, and then come log u and log theta."""

    form: int
    sign: np.ndarray  # (episode of any diary, symptom, chain)
    first_episode: np.ndarray  # (diary + 1,)
    first_row: np.ndarray  # (diary + 1,)
    group: np.ndarray  # (symptom,), or empty when ungrouped
    shape: np.ndarray  # (parameter, chain); 0 for a fixed theta
    log_rate: np.ndarray  # (parameter, chain)
    pivot: np.ndarray  # (parameter, chain): the point about which it spreads as sigma grows
    coupling: np.ndarray  # (diary, chain): the power of sigma by which it does
    mass: np.ndarray  # (parameter, chain): the mean squared gradient
    step: np.ndarray  # (diary, chain)
    likelihood: np.ndarray  # (diary, symptom, chain): at the current point


@kernel
def sweep(
    block: Block, x: np.ndarray, learning: np.ndarray, thin: int, kept: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Move `x` `thin` times for each learning rate, which is 0 after warm-up.

    Returns the rows `kept` (row, draw, chain) and each diary's log posterior (diary, draw, chain).
    """
    n_diaries, n_chains = block.step.shape
    draws = np.empty((len(kept), len(learning), n_chains), f32)
    density = np.empty((n_diaries, len(learning), n_chains))
    for t in range(len(learning)):
        for _ in range(thin):
            for diary in range(n_diaries):
                if block.form == PRODUCT:
                    _trade(block, diary, x, rng)
                _update_diary(block, diary, x, learning[t], rng, density[diary, t])
            if len(block.group):
                _shift_groups(block, x, rng)
                _update_hyperparameters(block, x, rng)
        for i in range(len(kept)):
            for c in range(n_chains):
                draws[i, t, c] = x[kept[i], c]
    return draws, density


@inlined
def _diary(block: Block, diary: int) -> tuple[np.ndarray, int, int]:
    sign = block.sign[block.first_episode[diary] : block.first_episode[diary + 1]]
    return sign, block.first_row[diary], block.first_row[diary + 1]


@kernel
def _update_diary(
    block: Block, diary: int, state: np.ndarray, learning: f32, rng: np.random.Generator, density: np.ndarray
) -> None:
    """Leapfrog in the coordinates (x - pivot) / sigma^coupling, which straighten the ridge along sigma."""
    sign, top, end = _diary(block, diary)
    start, shape, log_rate = state[top:end], block.shape[top:end], block.log_rate[top:end]
    pivot, mass, likelihood = block.pivot[top:end], block.mass[top:end], block.likelihood[diary]
    last, n_chains = len(start) - 1, start.shape[1]
    work, lanes = np.zeros((5, last + 1, n_chains), f32), np.zeros((5, n_chains), f32)
    x, momentum, reach, slope, squares = work[0], work[1], work[2], work[3], work[4]
    step, power, stretch, spread, kinetic = lanes[0], lanes[1], lanes[2], lanes[3], lanes[4]
    mean_step = 0.0
    for c in range(n_chains):
        mean_step += block.step[diary, c] / n_chains
        step[c], power[c] = (
            block.step[diary, c] * (0.6 + 0.8 * rng.random()),
            -HALF * block.coupling[diary, c],
        )
    n_leaps = int(min(_PATH_LENGTH / mean_step + 1, _MAX_LEAPS))
    for i in range(last + 1):
        for c in range(n_chains):
            momentum[i, c] = rng.standard_normal()
        for c in range(n_chains):
            x[i, c], reach[i, c] = start[i, c], step[c] / np.sqrt(mass[i, c])
            kinetic[c] += HALF * momentum[i, c] * momentum[i, c]
    for c in range(n_chains):
        reach[last, c] *= _PRECISION_REACH

    for leap in range(n_leaps + 1):
        part = HALF if leap == 0 or leap == n_leaps else ONE
        for c in range(n_chains):
            change = part * reach[last, c] * momentum[last, c]
            x[last, c] += change
            stretch[c], spread[c] = exp(power[c] * change), exp(power[c] * x[last, c])
        for i in range(last):
            for c in range(n_chains):
                carried = pivot[i, c] + stretch[c] * (x[i, c] - pivot[i, c])
                x[i, c] = carried + part * spread[c] * reach[i, c] * momentum[i, c]
        if leap == n_leaps:
            break
        gradient(sign, x, shape, log_rate, block.form, slope)
        for i in range(last):
            for c in range(n_chains):
                slope[last, c] += power[c] * (slope[i, c] * (x[i, c] - pivot[i, c]) + ONE)
                slope[i, c] *= spread[c]
        for i in range(last + 1):
            for c in range(n_chains):
                momentum[i, c] += reach[i, c] * slope[i, c]
                squares[i, c] += slope[i, c] * slope[i, c]

    proposed = np.empty(likelihood.shape, f32)
    log_likelihood(sign, x, block.form, proposed)
    before = log_posterior(likelihood, start, shape, log_rate)
    after = log_posterior(proposed, x, shape, log_rate)
    for i in range(last + 1):
        for c in range(n_chains):
            kinetic[c] -= HALF * momentum[i, c] * momentum[i, c]
    for c in range(n_chains):
        log_jacobian = power[c] * last * (x[last, c] - start[last, c])
        log_ratio = after[c] - before[c] + kinetic[c] + log_jacobian
        chance = np.exp(min(log_ratio, 0.0)) if abs(log_ratio) < _DIVERGED else 0.0
        block.step[diary, c] *= np.exp(3 * learning * (chance - _ACCEPTANCE))
        density[c] = before[c]
        if rng.random() < chance:
            density[c] = after[c]
            for j in range(len(likelihood)):
                likelihood[j, c] = proposed[j, c]
            for i in range(last + 1):
                start[i, c] = x[i, c]
                mass[i, c] += learning * (squares[i, c] / f32(n_leaps) - mass[i, c])


@kernel
def _trade(block: Block, diary: int, x: np.ndarray, rng: np.random.Generator) -> None:
    """Scale the propensities against the intensities. Their product stays, so only the priors object."""
    _, top, end = _diary(block, diary)
    middle, n_chains = top + block.sign.shape[1], x.shape[1]
    shapes, scaled, shift = (
        np.zeros((2, n_chains), f32),
        np.zeros((2, n_chains), f32),
        np.zeros(n_chains, f32),
    )
    for i in range(top, end - 1):
        side = int(i >= middle)
        for c in range(n_chains):
            shapes[side, c] += block.shape[i, c]
            scaled[side, c] += exp(x[i, c] + block.log_rate[i, c])
    for c in range(n_chains):
        excess, up, down = shapes[0, c] - shapes[1, c], scaled[0, c], scaled[1, c]
        width = 3 / np.sqrt(np.sqrt(excess * excess + 4 * up * down) + 0.1)  # the same all along the ridge
        for _ in range(3):
            change = f32(width * (2 * rng.random() - 1))
            factor = exp(change)
            if rng.random() < exp(excess * change + up * (ONE - factor) + down * (ONE - ONE / factor)):
                shift[c], up, down = shift[c] + change, up * factor, down / factor
    for i in range(top, end - 1):
        for c in range(n_chains):
            x[i, c] += shift[c] if i < middle else -shift[c]


@kernel
def _shift_groups(block: Block, x: np.ndarray, rng: np.random.Generator) -> None:
    """Scale each u together with its propensities, which frees a group that the data say little about."""
    n_diaries, n_symptoms, n_chains = block.likelihood.shape
    first = block.first_row[n_diaries]
    shift, log_ratio = np.zeros((len(x) - first - 1, n_chains)), np.zeros((len(x) - first - 1, n_chains))
    for g in range(len(shift)):
        for c in range(n_chains):
            shift[g, c] = rng.standard_normal() * np.exp(-4 * rng.random())
            log_u, shape, log_rate = x[first + g, c], block.shape[first + g, c], block.log_rate[first + g, c]
            log_ratio[g, c] = shape * shift[g, c] - np.exp(log_u + log_rate) * np.expm1(shift[g, c])
    proposed = np.empty(block.likelihood.shape, f32)
    for diary in range(n_diaries):
        sign, top, end = _diary(block, diary)
        moved = x[top:end].copy()
        for j in range(n_symptoms):
            for c in range(n_chains):
                moved[j, c] += shift[block.group[j], c]
        log_likelihood(sign, moved, block.form, proposed[diary])
        for j in range(n_symptoms):
            for c in range(n_chains):
                log_ratio[block.group[j], c] += proposed[diary, j, c] - block.likelihood[diary, j, c]
    for g in range(len(shift)):
        for c in range(n_chains):
            if np.log(rng.random()) < log_ratio[g, c]:
                x[first + g, c] += shift[g, c]
                for j in range(n_symptoms):
                    for diary in range(n_diaries if block.group[j] == g else 0):
                        x[block.first_row[diary] + j, c] += shift[g, c]
                        block.likelihood[diary, j, c] = proposed[diary, j, c]


@kernel
def _update_hyperparameters(block: Block, x: np.ndarray, rng: np.random.Generator) -> None:
    """Metropolis steps for each u, and for theta, given the propensities; then renew their prior."""
    n_diaries, n_symptoms, n_chains = block.likelihood.shape
    first = block.first_row[n_diaries]
    n_groups = len(x) - first - 1
    for c in range(n_chains):
        count, total, logs = np.zeros(n_groups), np.zeros(n_groups), np.zeros(n_groups)
        for diary in range(n_diaries):
            for j in range(n_symptoms):
                log_alpha, g = x[block.first_row[diary] + j, c], block.group[j]
                count[g], total[g], logs[g] = count[g] + 1, total[g] + exp(log_alpha), logs[g] + log_alpha
        for row in range(first, len(x)):
            shape, log_rate = block.shape[row, c], block.log_rate[row, c]
            low, high = (0, n_groups) if row == len(x) - 1 else (row - first, row - first + 1)
            width = 2 / np.sqrt(shape + (n_diaries * n_symptoms if row == len(x) - 1 else count[low]))
            current, old = -np.inf, x[row, c]
            for attempt in range(8 if shape else 0):  # the first attempt only evaluates the current point
                if attempt:
                    x[row, c] = old + width * rng.standard_normal()
                density = np.float64(shape) * x[row, c] - np.exp(np.float64(x[row, c]) + log_rate)
                log_theta = np.float64(x[-1, c])
                theta = np.exp(log_theta)
                for g in range(low, high):
                    log_scale = log_theta - x[first + g, c]
                    density += count[g] * (theta * log_scale - lgamma(theta))
                    density += theta * logs[g] - np.exp(log_scale) * total[g]
                if np.log(rng.random()) < density - current:
                    current, old = density, x[row, c]
                x[row, c] = old
        for diary in range(n_diaries):
            for j in range(n_symptoms):
                row = block.first_row[diary] + j
                block.shape[row, c], block.log_rate[row, c] = (
                    exp(x[-1, c]),
                    x[-1, c] - x[first + block.group[j], c],
                )
