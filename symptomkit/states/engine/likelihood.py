"""The E-step: one block's log-likelihood, exact score (Fisher's identity) and complete-data information."""

import numpy as np

from symptomkit.compiled import ordered_kernel
from symptomkit.states.engine import abreast, emissions, item_scores
from symptomkit.states.engine.arrays import Array, Block, Structure, Sums, Tables, part_bounds, split
from symptomkit.states.engine.choices import add_choices, choice_probabilities
from symptomkit.states.engine.continuous import continuous_steps
from symptomkit.states.engine.death import add_deaths, death_risks, fate_table
from symptomkit.states.engine.recursions import forward_backward


@ordered_kernel
def add_block(block: Block, model: Structure, point: Array, sums: Sums, record: Array) -> tuple[Array, float]:
    """Add to `sums`; return each patient's log-likelihood, and the log probability of the pseudo-counts."""
    n, answers, steps, fates = model.sizes, block.answers, block.steps, block.fates
    parts, end = split(point, n), part_bounds(n)
    pseudo = model.pseudo_count * block.share
    n_nodes, n_steps = len(model.node_weight), len(steps.gap)
    constant = np.ones((1, 1))

    intercept, node_weight = np.zeros(n_nodes), np.zeros(n_nodes)
    masses = choice_probabilities(constant, parts.masses, max(n.masses, 1))
    for q in range(n_nodes):
        node_weight[q] = masses[0, q] if q < n.masses else model.node_weight[q]
        for k in range(n.locations):
            intercept[q] += model.basis[q, k] * parts.locations[k]
    probability = emissions.level_probabilities(model, parts.levels, parts.contrasts)
    by_answer, by_pattern, tilt, cell_tilt = emissions.emission_tables(
        answers, model, parts.effects, intercept, probability
    )
    risk = death_risks(fates, parts, intercept)
    initial = choice_probabilities(block.initial_design, parts.initial, n.states)
    if model.continuous:
        no_slopes = np.zeros((0, 0, 0))
        transition, _ = continuous_steps(steps, parts.transition, n.states, no_slopes, 0.0, end[5], sums)
    else:
        flat = choice_probabilities(steps.design, parts.transition, n.states)
        transition = flat.reshape((n_steps, n.states, n.states))

    tables = Tables(by_answer, by_pattern, fate_table(fates.died, risk), initial, transition, node_weight)
    counts = Tables(
        np.zeros(by_answer.shape),
        np.zeros(by_pattern.shape),
        np.zeros(tables.fate.shape),
        np.zeros(initial.shape),
        np.zeros(transition.shape),
        np.zeros(n_nodes),
    )
    node_score, loglik = np.zeros(n_nodes), np.zeros(len(block.score))
    if len(block.members) and not n.locations and not len(record):
        lanes = abreast.gather(block, tables, tilt)
        posterior, lane_loglik = np.zeros(lanes.pattern.shape), np.zeros(block.members.size)
        lane_counts = Tables(
            np.zeros(lanes.answer.shape), posterior, counts.fate, counts.initial, counts.step, counts.node
        )
        no_tilt = np.ones((1, n_nodes))
        forward_backward(
            block.teams,
            block.members,
            block.score,
            lanes,
            no_tilt,
            lane_counts,
            node_score,
            lane_loglik,
            record,
        )
        abreast.scatter(block, posterior, lane_loglik, counts, loglik)
    else:
        alone = block.members[:0]
        forward_backward(block.patients, alone, block.score, tables, tilt, counts, node_score, loglik, record)

    at_masses = counts.node[: n.masses].reshape((1, n.masses))
    log_prior = add_choices(constant, masses, at_masses, max(n.masses, 1), pseudo, end[3], sums)
    log_prior += add_choices(block.initial_design, initial, counts.initial, n.states, pseudo, end[4], sums)
    if model.continuous:
        log_prior += continuous_steps(steps, parts.transition, n.states, counts.step, pseudo, end[5], sums)[1]
    else:
        moves = counts.step.reshape(flat.shape)
        for step in range(n_steps):
            for pair in range(n.states**2):
                moves[step, pair] *= flat[step, pair]
        log_prior += add_choices(steps.design, flat, moves, n.states, pseudo, end[5], sums)
    log_prior += add_deaths(
        fates,
        parts.loading,
        intercept,
        model.node_weight,
        risk,
        counts.fate,
        pseudo,
        end[6],
        node_score,
        sums,
    )
    observed, expected, residual = emissions.count_cells(
        answers, model, probability, cell_tilt, counts.answer, counts.pattern, node_score
    )
    if pseudo:
        log_prior += item_scores.add_level_pseudo_counts(
            model.first_cell, n.states, probability, pseudo * n.level_rows / n.states, observed, expected
        )
    score = split(sums.score, n)
    item_scores.add_emission_score(answers.covariates, model, observed, expected, residual, node_score, score)
    item_scores.add_emission_information(answers, model, observed, expected, counts.pattern, sums)
    return loglik, log_prior
