"""The scaled forward-backward recursions, for every node of the intercept at once. They know no model."""

import math

import numpy as np

from symptomkit.compiled import ordered_kernel
from symptomkit.states.engine.arrays import Array, Chains, Tables
from symptomkit.states.engine.lanes import WIDTH, add_to, load, spread, store, total

# One visit may scale a node by up to 1 / _FLOOR, so logs are taken once the running product passes _CEILING.
_FLOOR, _CEILING = 1e-160, 1e145
_RULED_OUT = 1e-14


@ordered_kernel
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
    by_answer, by_pattern, by_fate, initial, transition, node_weight = tables
    answer_count, pattern_count, fate_count, initial_count, step_count, node_count = counts
    lengths, answer_at, step_at, fate_at, origins, pattern_of, tilt_of = chains
    n_chains, n_visits = answer_at.shape
    _, n_states, n_nodes = by_pattern.shape
    emission = np.empty((n_visits, n_states, n_nodes))
    forward = np.empty((n_visits, n_states, n_nodes))
    rescale = np.empty((n_visits, n_nodes))  # 1 / the sum of forward over states
    backward = np.empty((n_states, n_nodes))
    ahead = np.empty((n_states, n_nodes))
    carried = np.empty((3, n_nodes))  # product of rescales; log of earlier products; weight times their exp
    pairs = np.zeros((n_states, n_states, WIDTH))  # counts of the step in hand, still in lanes
    in_hand = 0

    for i in range(n_chains):
        length, origin = lengths[i], origins[i]
        log_scale = 0.0
        for q in range(0, n_nodes, WIDTH):
            store(carried, (0, q), spread(1.0))
            store(carried, (1, q), spread(0.0))
            store(carried, (2, q), load(node_weight, (q,)))

        for t in range(length):
            answer, step, fate = answer_at[i, t], step_at[i, t], fate_at[i, t]
            pattern, tilt_row = pattern_of[answer], tilt_of[answer]
            growth = spread(0.0)
            for q in range(0, n_nodes, WIDTH):
                mass = spread(_FLOOR)
                for s in range(n_states):
                    emitted = load(by_pattern, (pattern, s, q)) * by_answer[answer, s]
                    emitted *= load(tilt, (tilt_row, q))
                    if fate:
                        emitted *= load(by_fate, (fate, s, q))
                    store(emission, (t, s, q), emitted)
                    if t == 0:
                        reached = spread(initial[origin, s])
                    else:
                        reached = spread(0.0)
                        for r in range(n_states):
                            reached += load(forward, (t - 1, r, q)) * transition[step, r, s]
                        reached *= load(rescale, (t - 1, q))
                    if len(record):
                        store(record, (0, i, t, s, q), emitted)
                        store(record, (1, i, t, s, q), reached)
                    reached *= emitted
                    store(forward, (t, s, q), reached)
                    mass += reached
                inverse = 1.0 / mass
                store(rescale, (t, q), inverse)
                product = load(carried, (0, q)) * inverse
                store(carried, (0, q), product)
                growth += product
            if total(growth) > _CEILING:
                log_scale = -math.inf
                for q in range(n_nodes):
                    carried[1, q] -= math.log(carried[0, q])
                    carried[0, q] = 1.0
                    if node_weight[q] > 0.0:
                        log_scale = max(log_scale, carried[1, q])
                for q in range(n_nodes):
                    carried[2, q] = node_weight[q] * math.exp(min(carried[1, q] - log_scale, 0.0))

        if len(members):
            for q in range(WIDTH):
                loglik[i * WIDTH + q] = carried[1, q] - math.log(carried[0, q])
                carried[2, q] = members[i, q] >= 0
            likelihood = 1.0
        else:
            joint = spread(0.0)
            for q in range(0, n_nodes, WIDTH):
                weighted = load(carried, (2, q)) / load(carried, (0, q))
                store(carried, (2, q), weighted)
                joint += weighted
            likelihood = total(joint)
            loglik[i] = log_scale + math.log(likelihood)
        first_node, last_node = n_nodes, 0  # the backward pass skips nodes that this patient rules out
        for q in range(0, n_nodes, WIDTH):
            node_posterior = load(carried, (2, q)) * (1.0 / likelihood)
            if total(node_posterior) > _RULED_OUT:
                first_node, last_node = min(first_node, q), q + WIDTH
            add_to(node_count, (q,), node_posterior)
            add_to(node_score, (q,), node_posterior * score[i])
            for s in range(n_states):
                store(backward, (s, q), node_posterior * load(rescale, (length - 1, q)))

        for t in range(length - 1, -1, -1):
            answer, step, fate = answer_at[i, t], step_at[i, t], fate_at[i, t]
            pattern = pattern_of[answer]
            for s in range(n_states):
                in_state = spread(0.0)
                for q in range(first_node, last_node, WIDTH):
                    later = load(backward, (s, q))
                    posterior = load(forward, (t, s, q)) * later
                    in_state += posterior
                    add_to(pattern_count, (pattern, s, q), posterior)
                    if fate:
                        add_to(fate_count, (fate, s, q), posterior)
                    if t:
                        store(ahead, (s, q), later * load(emission, (t, s, q)) * load(rescale, (t - 1, q)))
                    if len(record):
                        store(record, (2, i, t, s, q), posterior)
                probability = total(in_state)
                answer_count[answer, s] += probability
                if t == 0:
                    initial_count[origin, s] += probability
            if t == 0:
                break
            if step != in_hand:
                _put_down(pairs, step_count, in_hand)
                in_hand = step
            for r in range(n_states):
                for q in range(first_node, last_node, WIDTH):
                    earlier = load(forward, (t - 1, r, q))
                    later = spread(0.0)
                    for s in range(n_states):
                        onward = load(ahead, (s, q))
                        later += onward * transition[step, r, s]
                        add_to(pairs, (r, s, 0), earlier * onward)
                    store(backward, (r, q), later)
    if len(step_count):
        _put_down(pairs, step_count, in_hand)


@ordered_kernel
def _put_down(pairs: Array, step_count: Array, step: int) -> None:
    for r in range(len(pairs)):
        for s in range(len(pairs)):
            step_count[step, r, s] += total(load(pairs, (r, s, 0)))
            store(pairs, (r, s, 0), spread(0.0))
