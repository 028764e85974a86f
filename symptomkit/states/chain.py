"""Where the chain takes a population: the flows between states and into death, visit by visit."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from symptomkit.lazy import cached_property
from symptomkit.states.engine.arrays import Array, Steps
from symptomkit.states.engine.choices import choice_probabilities
from symptomkit.states.engine.continuous import continuous_steps
from symptomkit.states.engine.likelihood import new_sums
from symptomkit.states.model import Model
from symptomkit.states.packing import distinct, distinct_steps
from symptomkit.states.sequences import Sequences


def initial_probabilities(model: Model, point: Array, design: Array) -> Array:
    """(rows, S)."""
    return choice_probabilities(np.ascontiguousarray(design), model.parts(point).initial, model.n_states)


def step_matrices(model: Model, point: Array, steps: Steps) -> Array:
    """(steps, S, S) among those who survive the step."""
    logits, n_states = model.parts(point).transition, model.n_states
    if model.continuous:
        return continuous_steps(
            steps, logits, n_states, np.zeros((0, 0, 0)), 0.0, 0, new_sums(model.structure())
        )[0]
    return choice_probabilities(steps.design, logits, n_states).reshape(-1, n_states, n_states)


def death_risks(model: Model, point: Array, design: Array, offset: Array, intercept: Array) -> Array:
    """(rows, S, nodes) of dying before the next visit."""
    parts = model.parts(point)
    if model.death_terms is None:
        return np.zeros((len(design), model.n_states, 1))
    by_row = design @ parts.death_effects + offset
    return expit(by_row[:, None, None] + parts.death[:, None] + parts.loading.sum() * intercept[..., None, :])


@dataclass(frozen=True, eq=False)
class Population:
    """The H distinct histories of the chain's covariates, on the schedule's typical times."""

    weight: Array  # (H,)
    initial: Array  # (H, initial terms)
    transition: Array  # (H, T - 1, transition terms)
    death: Array  # (H, T - 1, death terms)
    gap: Array  # (T - 1,) in typical gaps; 1 unless time is continuous

    @classmethod
    def of(cls, data: Sequences, gap: Array) -> "Population":
        designs = data.initial, data.transition[:, 1:], data.death[:, :-1]
        first, history = distinct(*(design.reshape(len(data), -1) for design in designs))
        initial, transition, death = (design[first] for design in designs)
        return cls(np.bincount(history) / len(data), initial, transition, death, gap)

    @cached_property
    def evenly_spaced(self) -> "Population":
        return replace(self, gap=np.ones(len(self.gap)))

    @cached_property
    def _steps(self) -> tuple[Steps, Array]:
        n_histories, n_steps, n_terms = self.transition.shape
        design = self.transition.reshape(n_histories * n_steps, n_terms)
        steps, step = distinct_steps(design, np.tile(self.gap, n_histories))
        return steps, step.reshape(n_histories, n_steps)

    def project(self, model: Model, point: Array) -> tuple[Array, Array]:
        """Prevalence (T, S + 1), and flows (T - 1, S, S + 1) as shares of everyone. Death comes last."""
        n_states, (steps, step) = model.n_states, self._steps
        values, weights = model.intercepts(point) if model.sizes.loadings else (np.zeros(1), np.ones(1))
        matrices = step_matrices(model, point, steps)
        living = (self.weight[:, None] * initial_probabilities(model, point, self.initial))[
            ..., None
        ] * weights
        start = np.append(living.sum(axis=(0, 2)), 0.0)
        flows = np.zeros((len(self.gap), n_states, n_states + 1))
        for t, gap in enumerate(self.gap):
            dying = living * death_risks(model, point, self.death[:, t], np.log(gap), values)
            living, matrix = living - dying, matrices[step[:, t]]
            flows[t, :, :-1] = np.einsum("hr,hrs->rs", living.sum(axis=2), matrix)
            flows[t, :, -1] = dying.sum(axis=(0, 2))
            living = matrix.transpose(0, 2, 1) @ living
        prevalence = np.vstack([start, flows.sum(axis=1)])
        prevalence[:, -1] = prevalence[:, -1].cumsum()
        return prevalence, flows

    def transition_matrix(self, model: Model, point: Array) -> Array:
        """(S, S + 1) over one typical gap, averaged over the patients and visits that start in each state."""
        flows = self.evenly_spaced.project(model, point)[1].sum(axis=0)
        return flows / flows.sum(axis=1, keepdims=True) if len(self.gap) else flows + np.nan

    def generator(self, model: Model, point: Array) -> Array:
        """(S, S) rates per typical gap in continuous time, averaged over the patients."""
        rates = np.exp(self.transition @ model.parts(point).transition.T).mean(axis=1)
        moves = (self.weight @ rates).reshape(model.n_states, -1) * (1 - np.eye(model.n_states))
        return moves - np.diag(moves.sum(axis=1))


def equilibrium(matrix: Array) -> Array:
    """The long-run shares among the living, from the leading left eigenvector."""
    values, vectors = np.linalg.eig(matrix[:, : len(matrix)].T)
    leading = np.abs(vectors[:, values.real.argmax()])
    return leading / leading.sum()
