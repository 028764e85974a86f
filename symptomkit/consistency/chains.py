"""The one sampler of every consistency model: emcee, with a compiled move and independent walkers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import emcee
import numpy as np
from numpy import float32 as f32
from scipy.special import digamma, ndtri

from symptomkit.consistency.density import FORMS, log_likelihood, log_posterior
from symptomkit.consistency.options import Gamma, Priors, Threshold
from symptomkit.consistency.sweep import Block, sweep


@dataclass(frozen=True)
class Model:
    threshold: Threshold
    groups: tuple[int, ...]  # each symptom's group, or empty when ungrouped
    priors: Priors


@dataclass
class SweepMove(emcee.moves.Move):
    """Many compiled sweeps in one step of emcee. The draws on the way come back as the blobs."""

    block: Block
    learning: np.ndarray = field(init=False)
    thin: int = field(init=False)
    kept: np.ndarray = field(init=False)

    def propose(self, model: Any, state: emcee.State) -> tuple[emcee.State, np.ndarray]:
        x = state.coords.T.copy()
        rng = np.random.default_rng(model.random.randint(2**31, size=4))
        draws, density = sweep(self.block, x, self.learning, self.thin, self.kept, rng)
        moved = (state.coords != x.T).any(axis=1)
        return emcee.State(x.T, log_prob=density[:, -1].sum(axis=0), blobs=(draws, density)), moved

    def log_prob(self, coords: np.ndarray) -> np.ndarray:
        """Summed over diaries, given the hyperparameters. It also renews the block's likelihood."""
        block, x, total = self.block, coords.T.copy(), np.zeros(len(coords))
        for diary, likelihood in enumerate(block.likelihood):
            episodes, rows = (
                slice(*first[diary : diary + 2]) for first in (block.first_episode, block.first_row)
            )
            log_likelihood(block.sign[episodes], x[rows], block.form, likelihood)
            total += log_posterior(likelihood, x[rows], block.shape[rows], block.log_rate[rows])
        return total


class Chains:
    """Burnt-in chains for diaries (episode, symptom, version), `n_chains` on each version, side by side.

    A version is a subset of the episodes, say. Diaries share their hyperparameters within a chain.
    """

    def __init__(
        self,
        model: Model,
        diaries: Sequence[np.ndarray],
        n_chains: int,
        burn_in: int,
        rng: np.random.Generator,
    ) -> None:
        self.model, self.n_chains = model, n_chains
        self.block, x, self._information = _start(
            model, [np.repeat(sign, n_chains, axis=2) for sign in diaries], rng
        )
        self.rows = [slice(*self.block.first_row[diary : diary + 2]) for diary in range(len(diaries))]
        self._move = SweepMove(self.block)
        self._sampler = emcee.EnsembleSampler(
            *x.T.shape, self._move.log_prob, moves=self._move, vectorize=True
        )
        self._state = emcee.State(x.T, random_state=np.random.RandomState(rng.integers(2**32)).get_state())

        self._couple()
        self._run(np.full(burn_in * (3 if model.groups else 1), 0.2))
        if model.threshold != "product":
            self._leave_negligible_modes()

    def tune(self, n_sweeps: int) -> None:
        """Settle the masses and the steps where the chains now are. They stay fixed while drawing."""
        self._couple()
        self._run(1 / (5 + np.arange(n_sweeps)))

    def draw(self, n_draws: int, thin: int, kept: np.ndarray) -> np.ndarray:
        """The next draws of the rows `kept`: (row, draw, chain)."""
        return self._run(np.zeros(n_draws), thin, kept)[0]

    def _run(self, learning: np.ndarray, thin: int = 1, kept: Any = ()) -> tuple[np.ndarray, np.ndarray]:
        self._move.learning, self._move.thin, self._move.kept = (
            learning.astype(f32),
            thin,
            np.array(kept, int),
        )
        self._state = self._sampler.run_mcmc(self._state, 1, store=False, skip_initial_state_check=True)
        draws, self._state.blobs = self._state.blobs, None
        return draws

    def _leave_negligible_modes(self) -> None:
        """Move the chains on one side of a diary's posterior to the other, if that has far more of the mass.

        A side's log mass is taken as its mean log density plus its log standard deviations. That is rough, so
        sides within the margin both keep their chains, and R-hat says that they disagree.
        """
        x, sides = self._state.coords.T, (-1, self.n_chains // 2, 2)
        draws, density = self._run(np.full(20, 0.1), kept=np.arange(len(x)))
        block, x, chain = self.block, self._state.coords.T, np.arange(x.shape[1])
        log_sd = np.log(draws.std(axis=1) + 1e-4)
        for diary, rows in enumerate(self.rows):
            log_mass = (density[diary].mean(axis=0) + log_sd[rows].sum(axis=0)).reshape(sides).mean(axis=1)
            behind = log_mass[:, ::-1] - log_mass > 5 + 0.1 * len(x[rows])
            leaving = np.tile(behind, self.n_chains // 2).ravel()
            source = np.where(leaving, chain ^ 1, chain)
            by_diary = (block.step[diary], block.coupling[diary], block.likelihood[diary])
            for array in (x[rows], block.mass[rows], *by_diary):
                array[:] = array[..., source]

    def _couple(self) -> None:
        """Let the parameters spread with sigma, as far as the data rather than the priors hold them."""
        block, x, n_symptoms = self.block, self._state.coords.T, self.block.sign.shape[1]
        for diary, rows in enumerate(self.rows):
            log_precision = x[rows][-1]
            held = self._information[diary] * np.exp(np.minimum(log_precision, 0))
            coupling = 0.6 * held / (held + 2 * self.model.priors.intensity.shape)
            block.mass[rows][:-1] *= np.exp((block.coupling[diary] - coupling) * log_precision)
            block.coupling[diary] = coupling
            if self.model.threshold == "product":
                centre = x[rows][n_symptoms:-1].mean(axis=0)
                block.pivot[rows][:n_symptoms], block.pivot[rows][n_symptoms:] = -centre, centre


def _start(
    model: Model, signs: list[np.ndarray], rng: np.random.Generator
) -> tuple[Block, np.ndarray, np.ndarray]:
    """The block, scattered starting points, and each diary's information on an intensity (diary, chain)."""
    priors, (_, n_symptoms, n_chains) = model.priors, signs[0].shape
    lengths = np.array([len(sign) for sign in signs])
    n_groups = max(model.groups, default=-1) + 1
    theta = priors.theta.shape / priors.theta.rate if isinstance(priors.theta, Gamma) else priors.theta
    sizes = [(n_symptoms, length, 1) for length in lengths]
    gammas = [(prior.shape, prior.rate) for prior in (priors.propensity, priors.intensity, priors.precision)]
    prior = [np.repeat(gammas, size, axis=0) for size in sizes]
    xs, masses, information = zip(
        *(
            _guess(model, sign, (np.arange(n_chains) + diary) % 2 == 1, rng)
            for diary, sign in enumerate(signs)
        ),
        strict=True,
    )
    x, mass = np.concatenate(xs), np.concatenate(masses)
    first_row = np.cumsum([0, *(lengths + n_symptoms + 1)])
    shape, rate = np.tile(np.concatenate(prior).T[:, :, None], n_chains)
    if n_groups:
        propensities = first_row[:-1, None] + np.arange(n_symptoms)  # (diary, symptom)
        members = np.equal.outer(range(n_groups), model.groups)
        u = members @ np.exp(x[propensities]).mean(axis=0) / members.sum(axis=1, keepdims=True)
        shape[propensities], rate[propensities] = theta, theta / u[list(model.groups)]
        free_theta = (priors.theta.shape, priors.theta.rate) if isinstance(priors.theta, Gamma) else (0, 1)
        hyperprior = [(priors.group_propensity.shape, priors.group_propensity.rate)] * n_groups + [free_theta]
        shape, rate = np.concatenate(
            [[shape, rate], np.tile(np.transpose(hyperprior)[:, :, None], n_chains)], 1
        )
        x = np.concatenate([x, np.log(u), np.full((1, n_chains), np.log(theta))])
    block = Block(
        form=FORMS[model.threshold],
        sign=np.concatenate(signs),
        first_episode=np.cumsum([0, *lengths]),
        first_row=first_row,
        group=np.array(model.groups, int),
        shape=shape.astype(f32, order="C"),
        log_rate=np.log(rate).astype(f32, order="C"),
        pivot=np.zeros(mass.shape, f32),
        coupling=np.zeros((len(signs), n_chains), f32),
        mass=(mass + shape[: len(mass)]).astype(f32, order="C"),
        step=np.full((len(signs), n_chains), 0.4, f32),
        likelihood=np.empty((len(signs), n_symptoms, n_chains), f32),
    )
    return block, x.astype(f32), np.array(information)


def _guess(
    model: Model, sign: np.ndarray, noisy: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One diary's starting point and the likelihood's curvature there, from how often each symptom is ticked.

    The additive thresholds can have a second mode in which all is noise: the `noisy` chains start there.
    """
    n_episodes, n_symptoms, n_chains = sign.shape
    ticks, answers = (sign > 0).sum(axis=0), (sign != 0).sum(axis=0)
    rate = (ticks + 0.5) / (answers + 1)
    probit = ndtri(rate)  # (symptom, chain)
    by_cell = np.exp(-(probit**2)) / (2 * np.pi * rate * (1 - rate))
    typical_intensity = digamma(model.priors.intensity.shape) - np.log(model.priors.intensity.rate)
    sigma = np.exp(rng.uniform(-0.4, 0.4, n_chains))
    if model.threshold == "product":
        log_alpha, log_beta, share = sigma * probit - typical_intensity, typical_intensity, 1.0
    else:
        sigma *= 0.35
        threshold = np.exp(sigma * probit)
        beta = 0.6 * threshold.min(axis=0)
        log_alpha = np.log((threshold - beta) / (1 + beta * (model.threshold == "sum_product")))
        lean = np.maximum(ndtri((ticks.sum(axis=0) + 0.5) / (answers.sum(axis=0) + 1)), 3 / sign[..., 0].size)
        sigma, share = np.where(noisy, sigma * 10 / lean, sigma), 0.4
        log_alpha = np.where(noisy & (not model.groups), typical_intensity, log_alpha)
        log_beta = np.where(noisy, typical_intensity, np.log(beta))
    x, curvature = np.empty((2, n_symptoms + n_episodes + 1, n_chains))
    x[:n_symptoms], x[n_symptoms:-1], x[-1] = log_alpha, log_beta, -2 * np.log(sigma)
    curvature[:n_symptoms] = share * by_cell * answers / sigma**2
    curvature[n_symptoms:-1] = share * by_cell.sum(axis=0) / sigma**2
    information = (by_cell * ((ticks > 0) & (ticks < answers))).sum(axis=0)
    curvature[-1] = (
        (by_cell * answers * probit**2).sum(axis=0) / (4 + 2 * information) / (1 + sigma / 10) ** 2
    )
    x += rng.standard_normal(x.shape) / np.sqrt(curvature + 1)
    return x, curvature, information
