"""Scores from many short fits: to subsets of a common length, and to diaries ticked at random."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from symptomkit.consistency.chains import Chains, Model
from symptomkit.consistency.diagnostics import pooled_rhat
from symptomkit.consistency.estimate import HOPELESS_RHAT, Estimate, Signs, by_block, score
from symptomkit.work import run_jobs

MAX_SUBSET_RHAT, MAX_ERROR = 1.05, 0.5
_AIMED_ERROR = 0.3  # so that another seed seldom moves any score by a point
_ROUND = 8  # subsets; the error is judged between rounds, since each round balances its episodes
_BATCH, _MAX_BATCHES = 32, 24  # subsets that are sampled side by side
_N_DRAWS, _THINNING = 12, (3, 9)


def common_length(model: Model, signs: Signs, length: int, seed: int) -> list[Estimate]:
    """Each patient's posteriors on subsets of `length` episodes, pooled."""
    label = f"Scoring at {length} episodes"
    blocks = by_block(partial(_pool, length, label), model, signs, (seed, 1), label)
    return [estimate for estimates in blocks for estimate in estimates]


def chance_scores(model: Model, signs: Signs, length: int | None, seed: int) -> np.ndarray:
    """The scores when each episode keeps its number of ticks, but they fall on symptoms at random."""
    return np.concatenate(by_block(partial(_chance, length), model, signs, (seed, 2), "Scoring random ticks"))


def _pool(length: int, label: str, model: Model, signs: Signs, rng: np.random.Generator) -> list[Estimate]:
    uses = [np.zeros(len(sign)) for sign in signs]
    batches: list[np.ndarray] = []
    while True:
        # Grouped patients leave no other work to share between cores, so they take two batches at a time.
        jobs = [
            ([_deal(sign, length, _BATCH, used, rng) for sign, used in zip(signs, uses, strict=True)], stream)
            for stream in rng.spawn(2 if model.groups or not batches else 1)
        ]
        sample = partial(_sample, model, _THINNING)
        batches += run_jobs(sample, jobs, label) if model.groups else map(sample, jobs)
        draws = np.concatenate(batches, axis=1)  # (diary, subset, draw, chain)
        n_subsets, scores = draws.shape[1], score(draws)
        by_round = scores.reshape(len(signs), n_subsets // _ROUND, -1).mean(axis=2)
        error, rhat = by_round.std(axis=1, ddof=1) / np.sqrt(by_round.shape[1]), pooled_rhat(scores)
        if len(batches) >= _MAX_BATCHES or np.all((error < _AIMED_ERROR) | (rhat > HOPELESS_RHAT)):
            break
    ess, passed = scores.var(axis=(1, 2, 3)) / error**2, (error < MAX_ERROR) & (rhat < MAX_SUBSET_RHAT)
    return [
        Estimate(draws[i].reshape(-1, 2), rhat[i], ess[i], passed[i], n_subsets) for i in range(len(signs))
    ]


def _chance(length: int | None, model: Model, signs: Signs, rng: np.random.Generator) -> np.ndarray:
    shuffled = []
    for sign in signs:
        subsets = _deal(sign, length or len(sign), 16, np.zeros(len(sign)), rng)
        shuffled.append(rng.permuted(subsets, axis=1))
    return score(_sample(model, (3,), (shuffled, rng))).mean(axis=(1, 2, 3))


def _deal(
    sign: np.ndarray, length: int, n_subsets: int, used: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """(episode, symptom, subset): each subset takes the episodes used least so far, with ties at random."""
    chosen = np.empty((n_subsets, length), int)
    for subset, noise in zip(chosen, rng.random((n_subsets, len(sign))), strict=True):
        subset[:] = (used + noise).argpartition(length - 1)[:length]
        used[subset] += 1
    return sign[chosen].transpose(1, 2, 0)


def _sample(model: Model, thinning: Sequence[int], job: tuple[Signs, np.random.Generator]) -> np.ndarray:
    """(diary, subset, draw, chain): the log precision, from two chains on each subset."""
    subsets, rng = job
    chains = Chains(model, subsets, 2, min(12 + max(map(len, subsets)) // 8, 40), rng)
    for thin in thinning:
        chains.tune(5 * thin)
        draws = chains.draw(_N_DRAWS, thin, chains.block.first_row[1:] - 1)
        draws = draws.reshape(len(subsets), _N_DRAWS, -1, 2).swapaxes(1, 2)
        rhat = pooled_rhat(score(draws))
        if np.all((rhat < MAX_SUBSET_RHAT) | (rhat > HOPELESS_RHAT)):
            break
    return draws
