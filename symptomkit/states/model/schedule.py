"""A Panel's timeline as arrays: the gaps between visits, and who is known to have survived each."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from symptomkit._util.text import count
from symptomkit.data import Panel
from symptomkit.data.panel import ANSWERED
from symptomkit.data.shape.unscheduled import MOST_PLANNED, is_rare
from symptomkit.errors import InputError, PatientError
from symptomkit.states.engine.arrays import Array
from symptomkit.states.model.sequences import DIED, SURVIVED, UNKNOWN

_UNEVEN = 0.2  # the gaps' coefficient of variation


class FollowUp(NamedTuple):
    length: Array  # (N,) visits in each patient's chain
    survival: Array  # (N, T) of the interval after each visit
    share_seen: Array  # (N, T) of that interval; under 1 where a survivor's follow-up ends within it


def on_grid(panel: Panel, table: pd.DataFrame, empty: float) -> Array:
    """A table indexed by patient and visit, as an array (N, T, columns)."""
    dtype = np.float64 if isinstance(empty, float) else np.int8
    grid = np.full((len(panel.patients), len(panel.visits), table.shape[1]), empty, dtype)
    grid[*panel.positions(table)] = table.to_numpy(dtype, na_value=empty)
    return grid


def answered(panel: Panel) -> Array:
    """(N, T) whether each visit has an answer."""
    return panel.attendance() == ANSWERED


def first_of(panel: Panel, where: Array) -> str:
    """The first visit that is marked in `where` (N, T), for an error."""
    i, t = np.argwhere(where)[0]
    return f"patient {panel.patients[i]} at visit {panel.visits[t]}"


def typical_gaps(panel: Panel) -> Array:
    """(T - 1,) between the scheduled visits. A screening visit with no time gets the shortest."""
    if panel.visit_times is None:
        return np.ones(len(panel.visits) - 1)
    gaps = np.diff(panel.visit_times)
    return np.nan_to_num(gaps, nan=np.nanmin(gaps) if np.isfinite(gaps).any() else 1.0)


def time_unit(panel: Panel) -> str:
    if panel.visit_times is None or (panel.time_unit is None and (typical_gaps(panel) == 1).all()):
        return "visit intervals"
    return panel.time_unit or "time units"


def unevenly_spaced(panel: Panel) -> bool:
    if panel.visit_times is None:
        return False
    times = panel.visit_times.to_numpy() if panel.time is None else _actual_times(panel)
    gaps = np.diff(np.where(answered(panel), times, np.nan), axis=1)
    gaps = gaps[np.isfinite(gaps)]
    return len(gaps) > 1 and bool(gaps.std() > _UNEVEN * gaps.mean())


def _actual_times(panel: Panel) -> Array:
    return on_grid(panel, pd.DataFrame(panel.time), np.nan)[..., 0]


def patient_gaps(panel: Panel, answered: Array, typical: Array) -> Array:
    """(N, T) the time into each visit. Missed visits share out the time between the answered ones.

    The chain starts at a patient's first answer, and follows the schedule after their last.
    """
    scheduled = np.cumsum([0, *typical])
    times = np.broadcast_to(scheduled, answered.shape) if panel.time is None else _actual_times(panel)
    faults = {
        "is empty at an answered visit": answered & np.isnan(times),
        "runs backwards": answered & (times < np.fmax.accumulate(np.where(answered, times, np.nan), axis=1)),
    }
    for fault, where in faults.items():
        if where.any():
            raise PatientError(
                f"The time column {panel.options.time!r} {fault} in {count(where.sum(), 'row')}",
                first_of(panel, where),
                'Correct them, or set transitions = "constant".',
            )
    n_visits = answered.shape[1]
    position = np.arange(n_visits)
    before = np.maximum.accumulate(np.where(answered, position, -1), axis=1)[:, :-1]
    after = np.minimum.accumulate(np.where(answered, position, n_visits)[:, ::-1], axis=1)[:, -2::-1]
    between = (before >= 0) & (after < n_visits)
    start, end = np.where(between, before, 0), np.where(between, after, n_visits - 1)
    elapsed = np.take_along_axis(times, end, 1) - np.take_along_axis(times, start, 1)
    shares = typical / (scheduled[end] - scheduled[start])
    gaps = np.where(between, elapsed * shares, typical * (before >= 0))
    return np.pad(gaps, [(0, 0), (1, 0)])


def refuse_extra_rows(panel: Panel) -> None:
    """Where rows are numbered by their times, one too many for a patient would be a visit for everyone."""
    if panel.options.visit_column or panel.options.visit_times is not None:
        return
    n_rows = answered(panel).sum(axis=1)
    usual = int(np.bincount(n_rows).argmax())
    n_usual, extra = (n_rows == usual).sum(), n_rows > usual
    if extra.any() and usual <= MOST_PLANNED and 2 * n_usual > len(n_rows) and is_rare(extra.sum(), n_usual):
        raise PatientError(
            f"Most patients have {count(usual, 'row')}, and the study would gain a visit by the "
            f"{count(extra.sum(), 'patient')} with more",
            f"patient {panel.patients[extra.argmax()]}",
            "Set `visit_times` to the planned times, to put each row at the nearest, or correct the file.",
        )


def require_follow_up(panel: Panel, followed_to_end: bool | None) -> None:
    """Deaths after withdrawal can be counted only beside the survivors among those who withdrew."""
    if followed_to_end is not None or panel.followed_until is not None or panel.died_after is None:
        return
    if n_traced := (_last_alive(panel) > _last_answer(answered(panel))).sum():
        raise InputError(
            f"{count(n_traced, 'patient')} died after they had stopped answering, so the risk of death "
            "depends on how the others who left were followed. In [data], set `followed_until` to a "
            "column with the time of death or the last time known alive. Or, in [states], set "
            "`followed_to_end = true` if whoever is not recorded as dead was alive at the last visit, or "
            "`followed_to_end = false` if survival is known only up to the visit after each answer."
        )


def follow_up(panel: Panel, answered: Array, followed_to_end: bool | None) -> FollowUp:
    """An interval counts only where a death in it and its survival would both have been known."""
    visit, last_answer, last_alive = np.arange(answered.shape[1]), _last_answer(answered), _last_alive(panel)
    share, last = np.ones(answered.shape), last_answer
    if panel.followed_until is not None and panel.visit_times is not None:
        times = panel.visit_times.to_numpy()
        seen = (panel.followed_until.to_numpy()[:, None] - times) / np.diff(times, append=np.inf)
        seen = np.round(20 * seen.clip(0, 1)) / 20  # so that patients share rows in the likelihood
        seen[(visit < last_answer[:, None]) | (last_alive >= 0)[:, None]] = 1
        known, share = seen > 0, np.where(seen > 0, seen, 1)
        last = np.where(last_alive >= 0, last_alive, np.maximum(last, (seen == 1).sum(axis=1)))
    elif followed_to_end:
        known, last = np.ones(answered.shape, bool), np.where(last_alive >= 0, last_alive, visit[-1])
    elif (last_alive > last_answer).any():
        # Deaths were learnt of even after withdrawal, so none was missed in the interval after an answer.
        known = answered
    else:
        known = (visit < last_answer[:, None]) | (visit == last_alive[:, None])
    # No one is seen to survive past the last visit, so deaths then say nothing of the risk.
    known = known & (visit <= last[:, None]) & (visit < visit[-1])
    survival = np.where(known, np.where(visit == last_alive[:, None], DIED, SURVIVED), UNKNOWN)
    return FollowUp(last + 1, survival.astype(np.int8), share)


def no_deaths(answered: Array) -> FollowUp:
    """`follow_up` for a model without death."""
    unknown = np.full(answered.shape, UNKNOWN, np.int8)
    return FollowUp(_last_answer(answered) + 1, unknown, np.ones(answered.shape))


def _last_answer(answered: Array) -> Array:
    return answered.shape[1] - 1 - answered[:, ::-1].argmax(axis=1)


def _last_alive(panel: Panel) -> Array:
    """(N,) the position of the last visit before death, or -1."""
    last = np.full(len(panel.patients), -1)
    if panel.died_after is not None:
        last[panel.patients.get_indexer(panel.died_after.index)] = panel.visits.get_indexer(panel.died_after)
    return last
