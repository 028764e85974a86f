"""The arrays that the kernels share.

S states, J items, C cells (a cell is one level of one item), Q nodes of the patient intercept, padded to
whole lanes. Every choice keeps a logit for each of its outcomes, with no reference: relabelling the states
is then a plain permutation, and the M-step of each logit stands alone.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

Array = np.ndarray


class Sizes(NamedTuple):
    states: int
    level_rows: int  # S where each state has free level logits, else 1
    cells: int
    attributes: int
    effects: int
    locations: int
    masses: int
    initial_terms: int
    transition_terms: int
    death_states: int
    death_effects: int
    loadings: int


class Parameters(NamedTuple):
    """Views of one parameter vector, in its order."""

    levels: Array  # (level_rows, C) logits
    contrasts: Array  # (S, attributes) shifts of the items that have each attribute
    effects: Array  # (effects,) shifts of all items by covariates
    locations: Array  # (locations,) the intercept's SD, or its mass points
    masses: Array  # (masses, 1) logits of the mass points
    initial: Array  # (S, initial_terms)
    transition: Array  # (S * S, transition_terms) logits, or log rates in continuous time
    death: Array  # (death_states,) logits of dying before the next visit
    death_effects: Array  # (death_effects,)
    loading: Array  # (loadings,) effect of the intercept on the logit of dying


@register_jitable
def part_bounds(n: Sizes) -> tuple[int, ...]:
    """Where each part of the vector ends."""
    levels = n.level_rows * n.cells
    contrasts = levels + n.states * n.attributes
    effects = contrasts + n.effects
    locations = effects + n.locations
    masses = locations + n.masses
    initial = masses + n.states * n.initial_terms
    transition = initial + n.states * n.states * n.transition_terms
    death = transition + n.death_states
    death_effects = death + n.death_effects
    loading = death_effects + n.loadings
    return levels, contrasts, effects, locations, masses, initial, transition, death, death_effects, loading


@register_jitable
def split(vector: Array, n: Sizes) -> Parameters:
    end = part_bounds(n)
    return Parameters(
        vector[: end[0]].reshape((n.level_rows, n.cells)),
        vector[end[0] : end[1]].reshape((n.states, n.attributes)),
        vector[end[1] : end[2]],
        vector[end[2] : end[3]],
        vector[end[3] : end[4]].reshape((n.masses, 1)),
        vector[end[4] : end[5]].reshape((n.states, n.initial_terms)),
        vector[end[5] : end[6]].reshape((n.states * n.states, n.transition_terms)),
        vector[end[6] : end[7]],
        vector[end[7] : end[8]],
        vector[end[8] : end[9]],
    )


class Structure(NamedTuple):
    """A model, as the kernels see it."""

    sizes: Sizes
    first_cell: Array  # (J + 1,)
    cell_score: Array  # (C,) steps above the item's lowest level
    cell_kind: Array  # (C,) row of `kinds`
    kinds: Array  # (kinds, 2) steps above the lowest level and below the highest
    attributes: Array  # (J, attributes)
    basis: Array  # (Q, locations): the intercept at each node is basis @ locations
    node_weight: Array  # (Q,) unless the masses are estimated
    n_nodes: int  # padded; any later ones are probes, of no weight
    groups: Array  # bounds of the runs of parameters that share an M-step, after the level logits
    continuous: bool
    ridge: float  # a faint penalty that keeps logits finite where a probability is 0
    pseudo_count: float  # added to each outcome of each choice


class Answers(NamedTuple):
    """The distinct answer rows of a block.

    A row is a few parts. The first C parts are the cells, the next is a missing answer, and each later one
    joins two earlier ones, so that what many rows share is multiplied once.
    """

    parts: Array  # (answers, parts in a row)
    joins: Array  # (joined parts, 2)
    pattern: Array  # (answers,)
    tilt: Array  # (answers,) row of `tilts`
    tilts: Array  # (tilts, 3) pattern, steps above the lowest levels, steps below the highest


class Patterns(NamedTuple):
    """The covariates and the items answered, which answer rows share."""

    covariates: Array  # (patterns, effects)
    parent: Array  # (patterns,) the complete pattern that this one corrects, or itself; parents come first
    first_item: Array  # (patterns + 1,) into `items`
    items: Array  # the items answered or, under a parent, missing
    n_complete: int  # the first patterns, which have every item and list none


class Steps(NamedTuple):
    """The distinct steps of the chain, ordered by their row of the design."""

    design: Array  # (rows, transition_terms)
    first: Array  # (rows + 1,) each row's steps
    gap: Array  # (steps,) in continuous time; otherwise a row has one step


class Fates(NamedTuple):
    """The distinct intervals that a patient is known to have survived or died in."""

    covariates: Array  # (fates, death_effects)
    offset: Array  # (fates,) added to the logit of dying
    died: Array  # (fates,)


class Chains(NamedTuple):
    """What the recursions look up at each visit."""

    length: Array  # (chains,) visits
    answer: Array  # (chains, visits) row of the answers
    step: Array  # (chains, visits) the step into the visit
    fate: Array  # (chains, visits) 1 + the row of the fates after the visit, or 0 if unknown
    origin: Array  # (chains,) row of the initial design
    pattern: Array  # (answers,)
    tilt: Array  # (answers,)


class Teams(NamedTuple):
    """Up to eight patients who take the same steps; no teams if too few do."""

    chains: Chains
    members: Array  # (teams, 8) each lane's patient, or -1
    answer: Array  # (the teams' visits, 8)
    fate: Array  # (the teams' visits, 8)


class Block(NamedTuple):
    """Some patients' data, with whatever repeats stored once."""

    patients: Chains
    teams: Teams
    score: Array  # (patients,) sum of all answers' scores
    answers: Answers
    patterns: Patterns
    steps: Steps
    fates: Fates
    initial_design: Array  # (rows, initial_terms)
    share: float  # of all patients, and so of the pseudo-counts


class Tables(NamedTuple):
    """Probabilities going into the recursions, or expected counts coming out."""

    answer: Array  # (answers, padded S)
    pattern: Array  # (patterns, S, Q)
    fate: Array  # (1 + fates, S, Q)
    initial: Array  # (rows, S)
    step: Array  # (steps, S, S); coming out, the counts over the probabilities
    node: Array  # (Q,)


class Sums(NamedTuple):
    """The score, and the complete-data information that makes an M-step of it."""

    score: Array  # (parameters,)
    diagonal: Array  # (level logits,)
    # (parameters, widest group): each row's entries within its group; for a level logit, within the first
    information: Array
