"""The items given the state: their probabilities, and their expected counts.

Covariates and the intercept shift every adjacent-category logit by the same amount, so the probability of a
row of answers is a product of three tables: the row's probability at no shift, a tilt that depends on its sum
score alone, and a normaliser. Tilts are taken from whichever end of the scale the shift favours, so that none
exceeds 1.
"""

import math
from typing import Any

import numpy as np

from symptomkit.compiled import ordered_kernel
from symptomkit.states.engine.arrays import Answers, Array, Structure
from symptomkit.states.engine.lanes import WIDTH, add_to, at_most_one, load, padded, spread, store, total

TINY = 1e-300


@ordered_kernel
def level_probabilities(model: Structure, levels: Array, contrasts: Array) -> Array:
    """(C + 1, padded S) at no shift. The last row, of ones, is a missing answer's."""
    n = model.sizes
    first_cell, cell_score, attributes = model.first_cell, model.cell_score, model.attributes
    probability = np.zeros((n.cells + 1, padded(n.states)))
    for s in range(n.states):
        probability[n.cells, s] = 1.0
        for j in range(len(attributes)):
            shift, highest, mass = 0.0, -math.inf, 0.0
            for a in range(n.attributes):
                shift += attributes[j, a] * contrasts[s, a]
            for c in range(first_cell[j], first_cell[j + 1]):
                probability[c, s] = levels[min(s, n.level_rows - 1), c] + cell_score[c] * shift
                highest = max(highest, probability[c, s])
            for c in range(first_cell[j], first_cell[j + 1]):
                probability[c, s] = math.exp(max(probability[c, s] - highest, -200.0))
                mass += probability[c, s]
            for c in range(first_cell[j], first_cell[j + 1]):
                probability[c, s] /= mass
    return probability


@ordered_kernel
def emission_tables(
    answers: Answers, model: Structure, effects: Array, intercept: Array, probability: Array
) -> tuple[Array, Array, Array, Array]:
    """The three factors of an emission, and each pattern's tilts of single cells (patterns, kinds, Q)."""
    cells, _, _, tilts, covariates, parent, first_item, items = answers
    first_cell, cell_kind, kinds = model.first_cell, model.cell_kind, model.kinds
    n_states, n_nodes, n_patterns = model.sizes.states, len(intercept), len(parent)

    by_answer = np.empty((len(cells), probability.shape[1]))
    for s in range(0, n_states, WIDTH):
        for a in range(len(cells)):
            product = spread(1.0)
            for j in range(cells.shape[1]):
                product *= load(probability, (cells[a, j], s))
            store(by_answer, (a, s), product)

    node_odds = np.empty(n_nodes)
    for q in range(n_nodes):
        node_odds[q] = math.exp(intercept[q])
    lean = np.empty((n_patterns, 2, n_nodes))  # what a step up costs, and a step down
    cell_tilt = np.empty((n_patterns, len(kinds), n_nodes))
    by_pattern = np.empty((n_patterns, n_states, n_nodes))
    for p in range(n_patterns):
        shift = 0.0
        for k in range(len(effects)):
            shift += covariates[p, k] * effects[k]
        pattern_odds = math.exp(shift)
        for q in range(0, n_nodes, WIDTH):
            odds = load(node_odds, (q,)) * pattern_odds
            store(lean, (p, 0, q), at_most_one(odds))
            store(lean, (p, 1, q), at_most_one(1.0 / odds))
            for k in range(len(kinds)):
                store(cell_tilt, (p, k, q), _tilt(lean, p, q, kinds[k, 0], kinds[k, 1]))
            for s in range(n_states):
                product = spread(1.0)
                for place in range(first_item[p], first_item[p + 1]):
                    mass = spread(0.0)
                    for c in range(first_cell[items[place]], first_cell[items[place] + 1]):
                        mass += load(cell_tilt, (p, cell_kind[c], q)) * probability[c, s]
                    product *= mass
                if parent[p] == p:
                    store(by_pattern, (p, s, q), 1.0 / (product + TINY))
                else:
                    store(by_pattern, (p, s, q), load(by_pattern, (parent[p], s, q)) * product)

    tilt = np.empty((len(tilts), n_nodes))
    for k in range(len(tilts)):
        for q in range(0, n_nodes, WIDTH):
            store(tilt, (k, q), _tilt(lean, np.int64(tilts[k, 0]), q, tilts[k, 1], tilts[k, 2]))
    return by_answer, by_pattern, tilt, cell_tilt


@ordered_kernel
def _tilt(lean: Array, pattern: Any, node: int, above: int, below: int) -> Any:
    """lean[0] ** above * lean[1] ** below, by squaring."""
    up, down, product = load(lean, (pattern, 0, node)), load(lean, (pattern, 1, node)), spread(1.0)
    while above or below:
        if above & 1:
            product *= up
        if below & 1:
            product *= down
        up, down, above, below = up * up, down * down, above >> 1, below >> 1
    return product


@ordered_kernel
def count_cells(
    answers: Answers,
    model: Structure,
    probability: Array,
    cell_tilt: Array,
    answer_count: Array,
    pattern_count: Array,
    node_score: Array,
) -> tuple[Array, Array, Array]:
    """Observed and expected counts (C, S), and each pattern's observed less expected score.

    The expected score comes off `node_score` too. A parent's `pattern_count` takes in its children's.
    """
    cells, pattern_of, tilt_of, tilts, _, parent, first_item, items = answers
    first_cell, cell_kind, cell_score = model.first_cell, model.cell_kind, model.cell_score
    n_patterns, n_states, n_nodes = pattern_count.shape
    observed = np.zeros(probability.shape)
    residual = np.zeros(n_patterns)
    for s in range(0, n_states, WIDTH):
        for a in range(len(cells)):
            count = load(answer_count, (a, s))
            residual[pattern_of[a]] += total(count) * tilts[tilt_of[a], 1]
            for j in range(cells.shape[1]):
                add_to(observed, (cells[a, j], s), count)

    in_lanes = np.zeros((n_states, len(cell_score), WIDTH))
    for p in range(n_patterns - 1, -1, -1):
        for q in range(0, n_nodes, WIDTH):
            score = spread(0.0)
            for s in range(n_states):
                count = load(pattern_count, (p, s, q))
                if parent[p] != p:  # the parent counts every item, so the missing ones come off here
                    add_to(pattern_count, (parent[p], s, q), count)
                    count *= -1.0
                for place in range(first_item[p], first_item[p + 1]):
                    first, last = first_cell[items[place]], first_cell[items[place] + 1]
                    mass = spread(TINY)
                    for c in range(first, last):
                        mass += load(cell_tilt, (p, cell_kind[c], q)) * probability[c, s]
                    scaled = count / mass
                    for c in range(first, last):
                        in_cell = load(cell_tilt, (p, cell_kind[c], q)) * probability[c, s] * scaled
                        add_to(in_lanes, (s, c, 0), in_cell)
                        score += in_cell * cell_score[c]
            residual[p] -= total(score)
            add_to(node_score, (q,), score * -1.0)
    expected = np.zeros(probability.shape)
    for s in range(n_states):
        for c in range(len(cell_score)):
            expected[c, s] = max(total(load(in_lanes, (s, c, 0))), 0.0)
    return observed, expected, residual
