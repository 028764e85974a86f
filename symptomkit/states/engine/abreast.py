"""Without an intercept the lanes would idle, so patients who take the same steps fill them, eight abreast."""

import numpy as np

from symptomkit.compiled import ordered_kernel
from symptomkit.states.engine.arrays import Array, Block, Tables
from symptomkit.states.engine.lanes import WIDTH


@ordered_kernel
def gather(block: Block, tables: Tables, tilt: Array) -> Tables:
    """Tables for `block.teams`, where each visit of a team is a pattern, and each patient a node."""
    by_answer, by_pattern, by_fate = tables.answer, tables.pattern, tables.fate
    length, answer_at, _, fate_at, _, pattern_of, tilt_of = block.patients
    row_at, members, n_states = block.teams.answer, block.members, by_pattern.shape[1]
    for a in range(len(by_answer)):
        for s in range(n_states):
            by_answer[a, s] *= by_pattern[pattern_of[a], s, 0] * tilt[tilt_of[a], 0]
    emission = np.ones((len(block.teams.pattern), n_states, WIDTH))
    for team in range(len(members)):
        for lane in range(WIDTH):
            i = members[team, lane]
            for t in range(length[i] if i >= 0 else 0):
                row, answer, fate = row_at[team, t], answer_at[i, t], fate_at[i, t]
                for s in range(n_states):
                    emission[row, s, lane] = by_answer[answer, s] * (by_fate[fate, s, 0] if fate else 1.0)
    return Tables(
        np.ones((len(emission), n_states)), emission, by_fate, tables.initial, tables.step, tables.node
    )


@ordered_kernel
def scatter(block: Block, posterior: Array, lane_loglik: Array, counts: Tables, loglik: Array) -> None:
    """Hand the teams' results back to their patients' answers, patterns and fates."""
    answer_count, pattern_count, fate_count = counts.answer, counts.pattern, counts.fate
    length, answer_at, _, fate_at, _, pattern_of, _ = block.patients
    row_at, members, n_states = block.teams.answer, block.members, posterior.shape[1]
    for team in range(len(members)):
        for lane in range(WIDTH):
            i = members[team, lane]
            if i >= 0:
                loglik[i] = lane_loglik[team * WIDTH + lane]
                for t in range(length[i]):
                    row, answer, fate = row_at[team, t], answer_at[i, t], fate_at[i, t]
                    for s in range(n_states):
                        answer_count[answer, s] += posterior[row, s, lane]
                        if fate:
                            fate_count[fate, s, 0] += posterior[row, s, lane]
    for a in range(len(answer_count)):
        for s in range(n_states):
            pattern_count[pattern_of[a], s, 0] += answer_count[a, s]
