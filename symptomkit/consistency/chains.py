"""The one sampler of every consistency model: emcee, with a compiled move and independent walkers."""

from collections.abc import Sequence
from typing import Any

import emcee
import numpy as np
from numpy import float32 as f32

from symptomkit.compiled import kernel
from symptomkit.consistency.block import Block, Model, locate, start
from symptomkit.consistency.density import PRODUCT, log_likelihood, log_posterior
from symptomkit.consistency.groups import shift_groups, update_hyperparameters
from symptomkit.consistency.hamiltonian import trade, update_diary
from symptomkit.consistency.modes import REACH, Modes, find_modes, jump, no_modes

_MOST_WATCHED = 40  # draws of every parameter that are held during warm-up


@kernel
def sweep(
    block: Block,
    modes: Modes,
    x: np.ndarray,
    learning: np.ndarray,
    thin: int,
    kept: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Update `x` `thin` times for each learning rate, and return its rows `kept`: (row, draw, chain)."""
    draws = np.empty((len(kept), len(learning), x.shape[1]), f32)
    for t in range(len(learning)):
        for _ in range(thin):
            for diary in range(len(block.step)):
                if block.form == PRODUCT:
                    trade(block, diary, x, rng)
                update_diary(block, diary, x, learning[t], rng)
                if modes.in_reach[diary]:
                    jump(block, modes, diary, x, rng)
                    update_diary(modes.noise, diary, x, learning[t], rng)
            if len(block.group):
                shift_groups(block, x, rng)
                update_hyperparameters(block, x, rng)
        for i in range(len(kept)):
            for c in range(x.shape[1]):
                draws[i, t, c] = x[kept[i], c]
    return draws


class SweepMove(emcee.moves.Move):
    """Many compiled sweeps in one step of emcee. The draws on the way come back as the blobs."""

    schedule: tuple[np.ndarray, int, np.ndarray]  # the learning rates, the thinning and the rows kept

    def __init__(self, block: Block, rng: np.random.Generator) -> None:
        self.block, self.modes, self.rng = block, no_modes(block), rng

    def propose(self, model: Any, state: emcee.State) -> tuple[emcee.State, np.ndarray]:
        x = state.coords.T.copy()
        draws = sweep(self.block, self.modes, x, *self.schedule, self.rng)
        return emcee.State(x.T, model.log_prob_fn(x.T), blobs=draws), (state.coords != x.T).any(axis=1)


class Chains:
    """Warmed-up chains for diaries (episode, symptom, version), `n_chains` on each version, side by side.

    A version is a subset of the episodes, say. Diaries share their hyperparameters within a chain.
    """

    def __init__(
        self,
        model: Model,
        diaries: Sequence[np.ndarray],
        n_chains: int,
        warm_up: int,
        rng: np.random.Generator,
    ) -> None:
        self.block, x, information = start(model, [sign.repeat(n_chains, axis=2) for sign in diaries], rng)
        self.rows = [slice(*locate(self.block, diary)[1:]) for diary in range(len(diaries))]
        self._move, self._state = SweepMove(self.block, rng), emcee.State(x.T)
        self._sampler = emcee.EnsembleSampler(
            *x.T.shape, _log_prob, args=[self.block], moves=self._move, vectorize=True
        )

        self._couple(information)
        self._run(np.full(warm_up * (3 if model.groups else 1), 0.2))
        self._couple(information)
        learning = 1 / (5 + np.arange(warm_up))
        if warm_up > _MOST_WATCHED:
            self._run(learning[:-_MOST_WATCHED])
        draws = self._run(learning[-_MOST_WATCHED:], kept=range(self.rows[-1].stop))
        modes = self._move.modes = find_modes(self.block, self._state.coords.T, draws, n_chains, rng)
        if modes.in_reach.any():
            self._run(np.zeros(warm_up))
            modes.in_reach[:] = modes.best > REACH

    def draw(self, n_draws: int, thin: int, kept: Any) -> np.ndarray:
        """The next draws of the rows `kept`: (row, draw, chain)."""
        return self._run(np.zeros(n_draws), thin, kept)

    def _run(self, learning: np.ndarray, thin: int = 1, kept: Any = ()) -> np.ndarray:
        self._move.schedule = (learning.astype(f32), thin, np.array(kept, np.int64))
        state = self._sampler.run_mcmc(self._state, 1, store=False, skip_initial_state_check=True)
        self._state = emcee.State(state.coords, state.log_prob)
        return state.blobs

    def _couple(self, information: np.ndarray) -> None:
        """Let the parameters spread with sigma, as far as the data rather than the priors hold them."""
        block, x, n_symptoms = self.block, self._state.coords.T, self.block.sign.shape[1]
        for diary, rows in enumerate(self.rows):
            log_precision = x[rows][-1]
            held = information[diary] * np.exp(np.minimum(log_precision, 0))
            coupling = 0.6 * held / (held + 2 * block.shape[rows][n_symptoms])
            block.mass[rows][:-1] *= np.exp((block.coupling[diary] - coupling) * log_precision)
            block.coupling[diary] = coupling
            if block.form == PRODUCT:
                centre = x[rows][n_symptoms:-1].mean(axis=0)
                block.pivot[rows][:n_symptoms], block.pivot[rows][n_symptoms:] = -centre, centre


def _log_prob(coords: np.ndarray, block: Block) -> np.ndarray:
    """Summed over diaries, given the hyperparameters. It also fills in the block's likelihood."""
    x, total = coords.T.copy(), np.zeros(len(coords))
    for diary, likelihood in enumerate(block.likelihood):
        sign, top, end = locate(block, diary)
        log_likelihood(sign, x[top:end], block.form, likelihood)
        total += log_posterior(likelihood, x[top:end], block.shape[top:end], block.log_rate[top:end])
    return total
