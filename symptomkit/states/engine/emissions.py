"""The items given the state: their probabilities, and their part of the score.

Covariates and the intercept shift every adjacent-category logit by the same amount, so the probability of a
row of answers is a product of three tables: the row's probability at no shift, a tilt that depends on its sum
score alone, and a normaliser. Tilts are taken from whichever end of the scale the shift favours, so that none
exceeds 1.
"""

import math

import numpy as np

from symptomkit.compiled import kernel
from symptomkit.states.engine.arrays import Answers, Array, Parameters, Structure, Sums
from symptomkit.states.engine.lanes import WIDTH, add_to, at_most_one, load, padded, spread, store, total

_TINY = 1e-300


@kernel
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


@kernel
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
                    store(by_pattern, (p, s, q), 1.0 / (product + _TINY))
                else:
                    store(by_pattern, (p, s, q), load(by_pattern, (parent[p], s, q)) * product)

    tilt = np.empty((len(tilts), n_nodes))
    for k in range(len(tilts)):
        for q in range(0, n_nodes, WIDTH):
            store(tilt, (k, q), _tilt(lean, np.int64(tilts[k, 0]), q, tilts[k, 1], tilts[k, 2]))
    return by_answer, by_pattern, tilt, cell_tilt


@kernel
def _tilt(lean: Array, pattern: int, node: int, above: int, below: int) -> Array:
    """lean[0] ** above * lean[1] ** below, by squaring."""
    up, down, product = load(lean, (pattern, 0, node)), load(lean, (pattern, 1, node)), spread(1.0)
    while above or below:
        if above & 1:
            product *= up
        if below & 1:
            product *= down
        up, down, above, below = up * up, down * down, above >> 1, below >> 1
    return product


@kernel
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
                    mass = spread(_TINY)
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


@kernel
def add_level_pseudo_counts(
    first_cell: Array, n_states: int, probability: Array, pseudo: float, observed: Array, expected: Array
) -> float:
    """Add `pseudo` answers to each cell of each state, and return their log probability."""
    log_prior = 0.0
    for j in range(len(first_cell) - 1):
        for c in range(first_cell[j], first_cell[j + 1]):
            for s in range(n_states):
                observed[c, s] += pseudo
                expected[c, s] += pseudo * (first_cell[j + 1] - first_cell[j]) * probability[c, s]
                log_prior += pseudo * math.log(probability[c, s])
    return log_prior


@kernel
def add_emission_score(
    covariates: Array,
    model: Structure,
    observed: Array,
    expected: Array,
    residual: Array,
    node_score: Array,
    score: Parameters,
) -> None:
    n = model.sizes
    first_cell, cell_score, attributes = model.first_cell, model.cell_score, model.attributes
    levels, contrasts, effects, locations = score.levels, score.contrasts, score.effects, score.locations
    for s in range(n.states):
        for j in range(len(attributes)):
            excess = 0.0
            for c in range(first_cell[j], first_cell[j + 1]):
                levels[min(s, n.level_rows - 1), c] += observed[c, s] - expected[c, s]
                excess += (observed[c, s] - expected[c, s]) * cell_score[c]
            for a in range(n.attributes):
                contrasts[s, a] += excess * attributes[j, a]
    for p in range(len(residual)):
        for k in range(n.effects):
            effects[k] += residual[p] * covariates[p, k]
    for q in range(len(node_score)):
        for k in range(n.locations):
            locations[k] += node_score[q] * model.basis[q, k]


@kernel
def add_emission_information(
    answers: Answers, model: Structure, observed: Array, expected: Array, pattern_count: Array, sums: Sums
) -> None:
    """The information of a stand-in model, whose level probabilities within a state ignore the shift.

    It only steers the M-step, so it need not be exact. Weighting a cell by the mean of its observed and
    expected counts makes the step nearly the log of their ratio, which is the exact M-step of a free cell.
    """
    n = model.sizes
    first_cell, cell_score, attributes = model.first_cell, model.cell_score, model.attributes
    diagonal, information = sums.diagonal, sums.information
    n_contrasts, n_shifts, top = n.states * n.attributes, n.effects + n.locations, len(diagonal)
    for s in range(n.states):
        mean, covariance = _shift_moments(answers, model.basis, pattern_count, s)
        column = np.empty(n.attributes + n_shifts, np.int64)  # the first group's parameters that act here
        value = np.empty(len(column))
        for a in range(n.attributes):
            column[a] = s * n.attributes + a
        for k in range(n_shifts):
            column[n.attributes + k], value[n.attributes + k] = n_contrasts + k, mean[k]
        row = min(s, n.level_rows - 1) * n.cells
        state_variance = 0.0
        for j in range(len(attributes)):
            for a in range(n.attributes):
                value[a] = attributes[j, a]
            count, centre, variance = _TINY, 0.0, 0.0
            for c in range(first_cell[j], first_cell[j + 1]):
                count += observed[c, s] + expected[c, s]
                centre += (observed[c, s] + expected[c, s]) * cell_score[c]
            for c in range(first_cell[j], first_cell[j + 1]):
                weight, offset = (observed[c, s] + expected[c, s]) / 2, cell_score[c] - centre / count
                diagonal[row + c] += weight
                variance += weight * offset * offset
                for k in range(len(column)):
                    information[row + c, column[k]] += weight * offset * value[k]
            for k in range(len(column)):
                if value[k] != 0.0:
                    for m in range(k + 1):
                        information[top + column[k], column[m]] += variance * value[k] * value[m]
            state_variance += variance
        for k in range(n_shifts):
            for m in range(k + 1):
                information[top + n_contrasts + k, n_contrasts + m] += state_variance * covariance[k, m]


@kernel
def _shift_moments(answers: Answers, basis: Array, pattern_count: Array, state: int) -> tuple[Array, Array]:
    """Mean and covariance (lower half) of the covariates and the intercept's basis, over a state's answers."""
    covariates, parent, first_item = answers.covariates, answers.parent, answers.first_item
    n_effects, (n_nodes, n_locations) = covariates.shape[1], basis.shape
    mean = np.zeros(n_effects + n_locations)
    covariance = np.zeros((len(mean), len(mean)))
    at_node = np.zeros(n_nodes)
    count = _TINY
    for p in range(len(parent) if len(mean) else 0):
        if parent[p] == p:
            weight = 0.0
            for q in range(0, n_nodes, WIDTH):
                weights = load(pattern_count, (p, state, q)) * float(first_item[p + 1] - first_item[p])
                add_to(at_node, (q,), weights)
                weight += total(weights)
            count += weight
            for k in range(n_effects):
                mean[k] += weight * covariates[p, k]
                for m in range(k + 1):
                    covariance[k, m] += weight * covariates[p, k] * covariates[p, m]
    for q in range(n_nodes):
        for k in range(n_locations):
            mean[n_effects + k] += at_node[q] * basis[q, k]
            for m in range(k + 1):
                covariance[n_effects + k, n_effects + m] += at_node[q] * basis[q, k] * basis[q, m]
    for k in range(len(mean)):
        mean[k] /= count
        for m in range(n_effects if k >= n_effects else 0, k + 1):
            covariance[k, m] = covariance[k, m] / count - mean[k] * mean[m]
    return mean, covariance
