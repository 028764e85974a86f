"""Sequences as the engine's blocks, with whatever repeats stored once."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from symptomkit.states.engine.arrays import Answers, Array, Block, Chains, Fates, Steps
from symptomkit.states.engine.lanes import WIDTH
from symptomkit.states.sequences import UNKNOWN, Sequences

BLOCK_ROWS = 12_000  # bounds the engine's tables when every row has its own covariates
_INDEX = np.uint32  # unsigned, so that numba makes no test for negative indices


def pack(
    sequences: Sequences, item_codes: Sequence[Sequence[int]], rows: int = BLOCK_ROWS
) -> tuple[Block, ...]:
    n_patients = len(sequences)
    n_blocks = min(-(-int(sequences.length.sum()) // rows), n_patients)
    return tuple(
        _block(sequences.take(patients), item_codes, len(patients) / n_patients)
        for patients in np.array_split(np.arange(n_patients), n_blocks)
    )


def distinct(*tables: Array) -> tuple[Array, Array]:
    """For the rows of tables side by side: where each distinct one first stands, and which each row is."""
    label = np.zeros(len(tables[0]), np.int64)
    for table in tables:
        # Reading a row's bytes eight at a time hashes many narrow columns in one pass.
        rows = np.ascontiguousarray(table if table.ndim == 2 else table[:, None]).view(np.uint8)
        for word in np.pad(rows, [(0, 0), (0, -rows.shape[1] % 8)]).view(np.int64).T:
            codes, values = pd.factorize(word)
            label = pd.factorize(label * len(values) + codes)[0]
    return np.flatnonzero(np.diff(np.maximum.accumulate(label), prepend=-1)), label


def _block(data: Sequences, item_codes: Sequence[Sequence[int]], share: float) -> Block:
    in_chain = data.in_chain

    def on_grid(where: Array, labels: Array) -> Array:
        grid = np.zeros(in_chain.shape, _INDEX)
        grid[where] = labels
        return grid

    answers, answer = _answers(data.codes[in_chain], data.shift[in_chain], item_codes)
    answer_at = on_grid(in_chain, answer)
    score = (answers.tilts[answers.tilt[answer_at], 1] * in_chain).sum(axis=1).astype(float)

    entered = in_chain & (np.arange(in_chain.shape[1]) > 0)
    steps, step = distinct_steps(data.transition[entered], data.gap[entered])

    known = data.fate != UNKNOWN
    intervals = data.death[known], data.death_offset[known], data.fate[known].astype(float)
    first_fate, fate = distinct(*intervals)
    first_origin, origin = distinct(data.initial)
    patients = Chains(
        data.length.astype(np.int64),
        answer_at,
        on_grid(entered, step),
        on_grid(known, 1 + fate),
        origin.astype(_INDEX),
        answers.pattern,
        answers.tilt,
    )
    fates = Fates(*(np.ascontiguousarray(column[first_fate]) for column in intervals))
    initial_design = np.ascontiguousarray(data.initial[first_origin])
    return Block(patients, *_teams(patients), score, answers, steps, fates, initial_design, share)


def _teams(patients: Chains) -> tuple[Chains, Array]:
    _, route = distinct(patients.length, patients.origin, patients.step)
    order = np.argsort(route, kind="stable")
    lane = (np.arange(len(route)) - np.searchsorted(route[order], route[order])) % WIDTH
    members = np.full(((lane == 0).sum(), WIDTH), -1)
    members[np.cumsum(lane == 0) - 1, lane] = order
    members = members[: len(members) * (2 * len(members) <= len(route))]
    leader = members[:, 0]
    length, step = patients.length[leader], patients.step[leader]
    row = ((np.cumsum(length) - length)[:, None] + np.arange(step.shape[1])).astype(_INDEX)
    rows = np.arange(length.sum(), dtype=_INDEX)
    return Chains(length, row, step, np.zeros_like(step), patients.origin[leader], rows, 0 * rows), members


def distinct_steps(design: Array, gap: Array) -> tuple[Steps, Array]:
    first_row, row = distinct(design)
    first_step, step = distinct(row, gap)
    order = np.argsort(row[first_step], kind="stable")
    bounds = np.searchsorted(row[first_step][order], np.arange(len(first_row) + 1))
    steps = Steps(np.ascontiguousarray(design[first_row]), bounds, gap[first_step][order])
    return steps, np.argsort(order)[step]


def _answers(codes: Array, shift: Array, item_codes: Sequence[Sequence[int]]) -> tuple[Answers, Array]:
    first_answer, answer = distinct(codes, shift)
    codes, shift = codes[first_answer], shift[first_answer]
    answered = codes >= 0
    n_items = len(item_codes)

    first_cell = np.cumsum([0, *map(len, item_codes)])
    cell_of = np.full((n_items, max(map(max, item_codes)) + 2), first_cell[-1], _INDEX)  # code -1 is the last
    for j, levels in enumerate(item_codes):
        cell_of[j, list(levels)] = np.arange(first_cell[j], first_cell[j + 1])
    above = ((codes - [levels[0] for levels in item_codes]) * answered).sum(axis=1)
    below = (([levels[-1] for levels in item_codes] - codes) * answered).sum(axis=1)

    # A row with a few items missing corrects the complete row's normaliser, where there is one.
    first_pattern, pattern = distinct(answered, shift)
    masks, (_, covariate_row) = answered[first_pattern], distinct(shift[first_pattern])
    itself = np.arange(len(masks))
    complete = np.full(len(masks), -1)
    complete[covariate_row[masks.all(axis=1)]] = itself[masks.all(axis=1)]
    corrects = (complete[covariate_row] >= 0) & (2 * masks.sum(axis=1) > n_items)
    parent = np.where(corrects, complete[covariate_row], itself)
    order = np.argsort(parent != itself, kind="stable")
    place = np.argsort(order)
    listed = (masks ^ (parent != itself)[:, None])[order]
    pattern = place[pattern]

    first_tilt, tilt = distinct(pattern, above)
    return Answers(
        np.ascontiguousarray(cell_of[np.arange(n_items), codes]),
        pattern.astype(_INDEX),
        tilt.astype(_INDEX),
        np.column_stack([pattern, above, below])[first_tilt],
        np.ascontiguousarray(shift[first_pattern][order]),
        place[parent[order]].astype(_INDEX),
        np.cumsum([0, *listed.sum(axis=1)]).astype(_INDEX),
        np.nonzero(listed)[1].astype(_INDEX),
    ), answer
