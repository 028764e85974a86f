"""One diary's updates, for all its chains in step: Hamiltonian (Neal 2011), and along the product's ridge."""

import numpy as np
from numpy import float32 as f32

from symptomkit.compiled import kernel
from symptomkit.consistency.block import Block, locate
from symptomkit.consistency.density import gradient, log_likelihood, log_posterior
from symptomkit.consistency.special import HALF, ONE, exp

_ACCEPTANCE = 0.88
_PATH_LENGTH = 2.6  # in conditional standard deviations
_PRECISION_REACH = 1.5  # the precision mixes slowest, so it takes longer steps
_MAX_LEAPS = 24
_DIVERGED = 100.0  # an error in the energy, of either sign, beyond which the arithmetic is not trusted


@kernel
def update_diary(
    block: Block, diary: int, state: np.ndarray, learning: f32, rng: np.random.Generator
) -> None:
    """Leapfrog in the coordinates (x - pivot) / sigma^coupling, which straighten the ridge along sigma.

    While `learning` is above 0, the step and the masses adapt.
    """
    sign, top, end = locate(block, diary)
    start, shape, log_rate = state[top:end], block.shape[top:end], block.log_rate[top:end]
    pivot, mass, likelihood = block.pivot[top:end], block.mass[top:end], block.likelihood[diary]
    last, n_chains = len(start) - 1, start.shape[1]
    work, lanes = np.zeros((5, last + 1, n_chains), f32), np.zeros((5, n_chains), f32)
    x, momentum, reach, slope, squares = work[0], work[1], work[2], work[3], work[4]
    step, power, stretch, spread, kinetic = lanes[0], lanes[1], lanes[2], lanes[3], lanes[4]
    mean_step = 0.0
    for c in range(n_chains):
        mean_step += block.step[diary, c] / n_chains
        step[c] = block.step[diary, c] * (0.6 + 0.8 * rng.random())
        power[c] = -HALF * block.coupling[diary, c]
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
        if rng.random() < chance:
            for j in range(len(likelihood)):
                likelihood[j, c] = proposed[j, c]
            for i in range(last + 1):
                start[i, c] = x[i, c]
                mass[i, c] += learning * (squares[i, c] / f32(n_leaps) - mass[i, c])


@kernel
def trade(block: Block, diary: int, x: np.ndarray, rng: np.random.Generator) -> None:
    """Scale the propensities against the intensities. Their product stays, so only the priors object."""
    _, top, end = locate(block, diary)
    middle, n_chains = top + block.sign.shape[1], x.shape[1]
    shapes, scaled = np.zeros((2, n_chains), f32), np.zeros((2, n_chains), f32)
    shift = np.zeros(n_chains, f32)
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
