"""Jumps between a diary's two modes.

Beside the mode that explains the ticks there can be one that calls them noise: sigma is very large, and
the propensities and intensities keep their priors. Either can hold the mass, and small steps seldom cross.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from symptomkit.compiled import kernel
from symptomkit.consistency.block import Block, locate
from symptomkit.consistency.density import PRODUCT, SUM_PRODUCT, log_likelihood, log_posterior

SIGNAL, NOISE = 0, 1
REACH = -10.0  # jumps are given up if no log acceptance ratio of the warm-up is above this


class Modes(NamedTuple):
    centre: np.ndarray  # (mode, parameter, chain)
    scale: np.ndarray  # (mode, parameter, chain)
    in_reach: np.ndarray  # (diary,): whether jumps are worth trying
    best: np.ndarray  # (diary,): the highest log acceptance ratio so far
    noise: Block  # with the masses and the steps that suit the noise mode


def no_modes(block: Block) -> Modes:
    empty = np.empty((2, 0, 0), f32)
    return Modes(empty, empty, np.zeros(len(block.step), bool), np.full(len(block.step), -np.inf), block)


def find_modes(
    block: Block, x: np.ndarray, draws: np.ndarray, n_chains: int, rng: np.random.Generator
) -> Modes:
    """Place the signal mode by the `draws` (parameter, draw, chain), and the noise mode by the priors."""
    by_version = draws.reshape(*draws.shape[:2], -1, n_chains)
    signal = np.repeat([by_version.mean(axis=(1, 3)), by_version.std(axis=(1, 3)) + 1e-3], n_chains, axis=2)
    # Any map between the modes is valid, so the very wide tails of a vague prior can be ignored.
    shape, log_rate = block.shape[: len(draws)].clip(min=0.1), block.log_rate[: len(draws)]
    centre, scale = np.log(shape) - log_rate - 0.5 / shape, shape**-0.5
    for diary in range(len(block.step)):
        sign, top, end = locate(block, diary)
        alpha, beta = np.exp(centre[top : top + sign.shape[1]]).mean(axis=0), np.exp(centre[end - 2])
        added = (block.form != PRODUCT) * (alpha + beta)
        log_threshold = np.log(added + (block.form in (PRODUCT, SUM_PRODUCT)) * alpha * beta)
        # Near r = 1 / sigma = 0 the log posterior of log r is about power log r + slope r - bend r^2 / 2.
        power, slope = 2 * shape[end - 1], np.sqrt(2 / np.pi) * sign.sum(axis=(0, 1)) * log_threshold
        bend = 2 / np.pi * np.count_nonzero(sign, axis=(0, 1)) * (log_threshold**2 + 1) + 1
        r = (slope + np.sqrt(slope**2 + 4 * power * bend)) / (2 * bend)
        centre[end - 1], scale[end - 1] = 2 * np.log(r), 2 / np.sqrt(power + bend * r**2)
    noise = block._replace(mass=scale**-2, coupling=0 * block.coupling, step=np.full_like(block.step, 0.35))
    modes = no_modes(block)._replace(
        centre=np.array([signal[0], centre]), scale=np.array([signal[1], scale]), noise=noise
    )
    for diary in range(len(block.step)):
        jump(block, modes, diary, x, rng)
    # One try says little, and less with more parameters.
    modes.in_reach[:] = modes.best > REACH - 0.3 * np.diff(block.first_row)
    return modes


@kernel
def jump(block: Block, modes: Modes, diary: int, x: np.ndarray, rng: np.random.Generator) -> None:
    """Propose the point that lies alike in the other mode."""
    sign, top, end = locate(block, diary)
    centre, scale, last, n_chains = modes.centre, modes.scale, end - 1, x.shape[1]
    moved, log_jacobian = np.empty((end - top, n_chains), f32), np.zeros(n_chains)
    for c in range(n_chains):
        # The border is equally many standard deviations from each mode.
        weight = scale[SIGNAL, last, c] / (scale[SIGNAL, last, c] + scale[NOISE, last, c])
        border = weight * centre[NOISE, last, c] + (1 - weight) * centre[SIGNAL, last, c]
        here = int(x[last, c] < border)
        for i in range(top, end):
            stretch = scale[1 - here, i, c] / scale[here, i, c]
            moved[i - top, c] = centre[1 - here, i, c] + stretch * (x[i, c] - centre[here, i, c])
            log_jacobian[c] += np.log(stretch)
        if int(moved[-1, c] < border) == here:  # there would be no way back
            log_jacobian[c] = -np.inf
    likelihood, shape, log_rate = block.likelihood[diary], block.shape[top:end], block.log_rate[top:end]
    proposed = np.empty(likelihood.shape, f32)
    log_likelihood(sign, moved, block.form, proposed)
    before = log_posterior(likelihood, x[top:end], shape, log_rate)
    after = log_posterior(proposed, moved, shape, log_rate)
    for c in range(n_chains):
        log_ratio = after[c] - before[c] + log_jacobian[c]
        modes.best[diary] = max(modes.best[diary], log_ratio)
        if np.log(rng.random()) < log_ratio:
            for j in range(len(likelihood)):
                likelihood[j, c] = proposed[j, c]
            for i in range(top, end):
                x[i, c] = moved[i - top, c]
