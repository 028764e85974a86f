"""The scaled forward-backward recursions, for every node of the intercept at once. They know no model."""

import math
from typing import Any, NamedTuple

import numpy as np

from symptomkit.compiled import allocating, routine, specialised
from symptomkit.lanes import WIDTH, add_to, any_less, load, registers, spread, store, total
from symptomkit.states.engine.arrays import Array, Chains, Tables

# One visit may scale a node by up to 1 / _FLOOR, so logs are taken once the running product passes _CEILING.
_FLOOR, _CEILING = 1e-160, 1e145
_RULED_OUT = 1e-14


class _Trellis(NamedTuple):
    """One chain's working arrays. In the flat ones, a visit's place is (eight nodes, S, lane)."""

    emission: Array  # times the rescale of the visit before; on the way back, times backward too
    forward: Array
    backward: Array  # one visit's
    rescale: Array  # (Q,) 1 / the sum of the latest forward over states
    carried: Array  # (3, Q) product of rescales; log of earlier products; weight times their exp


@allocating
def forward_backward(
    chains: Chains,
    members: Array,
    score: Array,
    tables: Tables,
    tilt: Array,
    counts: Tables,
    node_score: Array,
    loglik: Array,
    record: Array,
) -> None:
    """Fill `loglik` by patient, and add the expected `counts` and each node's expected score.

    Given `members`, the lanes of a chain are separate patients instead of one patient's nodes.
    A `record` that is not empty, (3, patients, visits, S, Q), gets the emissions, each state's probability
    given the node and the earlier visits, and the joint posterior of state and node.
    """
    _, n_states, n_nodes = tables.pattern.shape
    size = chains.answer.shape[1] * n_states * n_nodes
    trellis = _Trellis(
        np.empty(size),
        np.empty(size),
        np.empty(n_states * n_nodes),
        np.empty(n_nodes),
        np.empty((3, n_nodes)),
    )
    given = chains, members, score, tables, tilt, counts, node_score, loglik, record, trellis
    if n_states == 3:
        _run(3, given)
    elif n_states == 4:
        _run(4, given)
    elif n_states == 5:
        _run(5, given)
    else:
        _run(n_states, given)


@specialised
def _run(n_states: int, given: tuple[Any, ...]) -> None:
    chains, members, score, tables, tilt, counts, node_score, loglik, record, trellis = given
    by_answer, by_pattern, by_fate, initial, transition, node_weight = tables
    answer_count, pattern_count, fate_count, initial_count, step_count, node_count = counts
    lengths, answer_at, step_at, fate_at, origins, pattern_of, tilt_of = chains
    emission, forward, backward, rescale, carried = trellis
    n_nodes, ahead, in_state = len(rescale), registers(), registers()
    visit_size = n_nodes * n_states

    for i in range(len(lengths)):
        length, origin, log_scale = lengths[i], origins[i], 0.0
        for q in range(0, n_nodes, WIDTH):
            store(rescale, q, 1.0)
            store(carried, (0, q), 1.0)
            store(carried, (1, q), 0.0)
            store(carried, (2, q), load(node_weight, q))

        for t in range(length):
            answer, step, fate = answer_at[i, t], step_at[i, t], fate_at[i, t]
            pattern, tilt_row = pattern_of[answer], tilt_of[answer]
            overflowing = False
            for q in range(0, n_nodes, WIDTH):
                at = t * visit_size + q * n_states
                if t:
                    for s in range(n_states):
                        reached = load(forward, at - visit_size) * transition[step, 0, s]
                        for r in range(1, n_states):
                            reached += load(forward, at - visit_size + r * WIDTH) * transition[step, r, s]
                        store(ahead, s, reached)
                else:
                    for s in range(n_states):
                        store(ahead, s, initial[origin, s])
                mass, scale, tilted = spread(_FLOOR), load(rescale, q), load(tilt, (tilt_row, q))
                for s in range(n_states):
                    emitted = load(by_pattern, (pattern, s, q)) * by_answer[answer, s] * tilted
                    if fate:
                        emitted *= load(by_fate, (fate, s, q))
                    if len(record):
                        store(record, (0, i, t, s, q), emitted)
                        store(record, (1, i, t, s, q), load(ahead, s) * scale)
                    emitted *= scale
                    reached = load(ahead, s) * emitted
                    store(emission, at + s * WIDTH, emitted)
                    store(forward, at + s * WIDTH, reached)
                    mass += reached
                inverse = 1.0 / mass
                product = load(carried, (0, q)) * inverse
                store(rescale, q, inverse)
                store(carried, (0, q), product)
                overflowing |= any_less(-product, -_CEILING)
            if overflowing:
                log_scale = _take_logs(carried, node_weight)

        first, last = _weigh_nodes(i, log_scale, members, score[i], carried, node_count, node_score, loglik)
        for q in range(first, last, WIDTH):
            for s in range(n_states):
                store(backward, q * n_states + s * WIDTH, load(carried, (2, q)) * load(rescale, q))

        uncounted = length
        for t in range(length - 1, -1, -1):
            answer, step, fate = answer_at[i, t], step_at[i, t], fate_at[i, t]
            pattern = pattern_of[answer]
            for s in range(n_states):
                store(in_state, s, 0.0)
            for q in range(first, last, WIDTH):
                for s in range(n_states):
                    at = q * n_states + s * WIDTH
                    posterior = load(forward, t * visit_size + at) * load(backward, at)
                    add_to(in_state, s, posterior)
                    add_to(pattern_count, (pattern, s, q), posterior)
                    if fate:
                        add_to(fate_count, (fate, s, q), posterior)
                    if len(record):
                        store(record, (2, i, t, s, q), posterior)
            for s in range(n_states):
                answer_count[answer, s] += total(load(in_state, s))
            if t == 0:
                for s in range(n_states):
                    initial_count[origin, s] += total(load(in_state, s))
                break
            for q in range(first, last, WIDTH):
                at, now = q * n_states, t * visit_size + q * n_states
                for s in range(n_states):
                    store(ahead, s, load(emission, now + s * WIDTH) * load(backward, at + s * WIDTH))
                    store(emission, now + s * WIDTH, load(ahead, s))
                for r in range(n_states):
                    later = load(ahead, 0) * transition[step, r, 0]
                    for s in range(1, n_states):
                        later += load(ahead, s) * transition[step, r, s]
                    store(backward, at + r * WIDTH, later)
            if t > 1 and step_at[i, t - 1] == step:
                continue
            for r in range(n_states):  # the moves of a whole run of like steps are counted at once
                for s in range(n_states):
                    store(in_state, s, 0.0)
                for visit in range(t, uncounted):
                    for q in range(first, last, WIDTH):
                        now = visit * visit_size + q * n_states
                        earlier = load(forward, now - visit_size + r * WIDTH)
                        for s in range(n_states):
                            add_to(in_state, s, earlier * load(emission, now + s * WIDTH))
                for s in range(n_states):
                    step_count[step, r, s] += total(load(in_state, s))
            uncounted = t


@routine
def _take_logs(carried: Array, node_weight: Array) -> float:
    log_scale = -math.inf
    for q in range(len(node_weight)):
        carried[1, q] -= math.log(carried[0, q])
        carried[0, q] = 1.0
        if node_weight[q] > 0.0:
            log_scale = max(log_scale, carried[1, q])
    for q in range(len(node_weight)):
        carried[2, q] = node_weight[q] * math.exp(min(carried[1, q] - log_scale, 0.0))
    return log_scale


@routine
def _weigh_nodes(
    i: int,
    log_scale: float,
    members: Array,
    score: float,
    carried: Array,
    node_count: Array,
    node_score: Array,
    loglik: Array,
) -> tuple[int, int]:
    """Put chain `i`'s posterior of the nodes in `carried[2]`; return the range that it does not rule out."""
    n_nodes = len(node_count)
    if len(members):
        for q in range(WIDTH):
            carried[2, q] = members[i, q] >= 0
            if members[i, q] >= 0:
                loglik[members[i, q]] = carried[1, q] - math.log(carried[0, q])
        return 0, n_nodes
    joint = spread(0.0)
    for q in range(0, n_nodes, WIDTH):
        store(carried, (2, q), load(carried, (2, q)) / load(carried, (0, q)))
        joint += load(carried, (2, q))
    loglik[i] = log_scale + math.log(total(joint))
    first, last = n_nodes, 0
    for q in range(0, n_nodes, WIDTH):
        posterior = load(carried, (2, q)) * (1.0 / total(joint))
        if any_less(-posterior, -_RULED_OUT):
            first, last = min(first, q), q + WIDTH
        store(carried, (2, q), posterior)
        add_to(node_count, q, posterior)
        add_to(node_score, q, posterior * score)
    return first, last
