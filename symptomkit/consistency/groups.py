"""The grouped model's updates of what all patients share: each group's mean propensity u, and theta."""

from math import lgamma

import numpy as np
from numpy import float32 as f32

from symptomkit.compiled import kernel
from symptomkit.consistency.block import Block, locate
from symptomkit.consistency.density import log_likelihood
from symptomkit.consistency.special import exp


@kernel
def shift_groups(block: Block, x: np.ndarray, rng: np.random.Generator) -> None:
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
        sign, top, end = locate(block, diary)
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
def update_hyperparameters(block: Block, x: np.ndarray, rng: np.random.Generator) -> None:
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
                block.shape[row, c] = exp(x[-1, c])
                block.log_rate[row, c] = x[-1, c] - x[first + block.group[j], c]
