"""The rows of covariates that each part of a state model reads, with the terms for treatment and visits."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from symptomkit._util.text import count, label
from symptomkit.data import Panel, Terms
from symptomkit.data.read.cells import fold
from symptomkit.data.terms import guess_control
from symptomkit.errors import InputError, PatientError, did_you_mean
from symptomkit.states.engine.arrays import Array
from symptomkit.states.model import schedule
from symptomkit.states.model.options import ModelOptions
from symptomkit.states.model.sequences import UNKNOWN

COMMON_CHANGE = "change after baseline, all arms"


class Rows(NamedTuple):
    where: Array  # (N, T) the visits that have a row
    matrix: pd.DataFrame  # on the user's scale
    used: Array  # the rows that the likelihood reads


def arm_names(panel: Panel, options: ModelOptions) -> tuple[str, ...]:
    """The control, and then the other arms."""
    if options.treatment is None:
        return ()
    values = panel.by_patient([options.treatment])[options.treatment].dropna().drop_duplicates().sort_values()
    names = [label(value) for value in values]
    if not 2 <= len(names) <= 12:
        raise InputError(f"A treatment needs 2 to 12 arms, and {options.treatment!r} has {len(names)}.")
    by_folded = {name.casefold(): name for name in names}
    if options.control is None:
        control = guess_control(names) or names[0]
    elif (control := by_folded.get(label(options.control).strip().casefold(), "")) == "":
        hint = did_you_mean(options.control, names) or f" The arms are {', '.join(names)}."
        raise InputError(f"The control {options.control!r} is not an arm of {options.treatment!r}.{hint}")
    return (control, *(name for name in names if name != control))


def arm_contrasts(options: ModelOptions, arms: tuple[str, ...]) -> list[str]:
    """The terms of the arms' effects after baseline."""
    prefix = "" if any(letter.isalpha() for letter in "".join(arms)) else f"{options.treatment} "
    return [f"{prefix}{arm} vs {arms[0]}" for arm in arms[1:]]


def baseline_terms(options: ModelOptions, arms: tuple[str, ...]) -> list[str]:
    """The terms of the arms' own levels before treatment, which only "change" has."""
    return [f"{name}, at baseline" for name in arm_contrasts(options, arms)]


def treatment_terms(
    options: ModelOptions, arms: tuple[str, ...], arm: Array, after: Array, has_baseline: bool = True
) -> pd.DataFrame:
    """For the items. The arms' effects come last, so that aliasing never changes what one means."""
    terms = {}
    if arms and has_baseline and options.treatment_model != "paper":
        terms[COMMON_CHANGE] = after
    if has_baseline and options.treatment_model == "change":
        terms |= {name: arm == k for k, name in enumerate(baseline_terms(options, arms), 1)}
    if options.on_items:
        terms |= _arm_effects(options, arms, arm, after)
    return pd.DataFrame(terms, index=range(len(arm)), dtype=float)


def _arm_effects(options: ModelOptions, arms: tuple[str, ...], arm: Array, after: Array) -> dict[str, Array]:
    return {name: after & (arm == k) for k, name in enumerate(arm_contrasts(options, arms), 1)}


def _own_terms(
    part: str, panel: Panel, options: ModelOptions, arms: tuple[str, ...], arm: Array, visit: Array
) -> pd.DataFrame:
    """The terms of visits and of treatment, which precede the user's. A step's visit is the one entered."""
    first_treated = panel.first_treated() if arms else 0
    after, by_visit = visit >= first_treated, options.transitions == "by_visit"
    if part == "items":
        return treatment_terms(options, arms, arm, after, has_baseline=first_treated > 0)
    terms: dict[str, Array] = {}
    if by_visit and part in ("transition", "death"):
        terms |= {f"into visit {panel.visits[t]}": visit == t for t in range(2, len(panel.visits))}
    on_death = options.on_states and not _has_arm(options.transition_covariates, options)
    if part == "move" or (part == "death" and on_death):
        if first_treated > 1 and not by_visit:  # else the arms' effects would take up a change that all share
            terms[COMMON_CHANGE] = after
        terms |= _arm_effects(options, arms, arm, after)
    return pd.DataFrame(terms, index=range(len(visit)), dtype=float)


def _has_arm(terms: tuple[str, ...], options: ModelOptions) -> bool:
    return fold(options.treatment) in map(fold, terms)


def _acts_on_moves(panel: Panel, options: ModelOptions) -> bool:
    """Unless the user's covariates give the arms free effects wherever treatment reaches."""
    if not options.on_states:
        return False
    free_moves = _has_arm(options.transition_covariates, options) or len(panel.visits) == 1
    return not (free_moves and (panel.first_treated() > 0 or _has_arm(options.initial_covariates, options)))


def covariate_rows(
    panel: Panel,
    options: ModelOptions,
    arms: tuple[str, ...],
    answered: Array,
    survival: Array,
    terms: dict[str, Terms] | None,
) -> tuple[dict[str, Terms], dict[str, Rows], Array]:
    """Each part's terms (learnt here unless given) and rows, and each patient's arm."""
    for column, lacking in _lacking(panel, options, answered).items():
        if n := lacking.any(axis=1).sum():
            raise PatientError(
                f"The model needs {column!r}, which is empty for {count(n, 'patient')}",
                schedule.first_of(panel, lacking),
                "Fill it in, or set drop_incomplete = true to leave them out.",
            )
    n_patients, n_visits = answered.shape
    visit = np.broadcast_to(np.arange(n_visits), answered.shape)
    arm = arm_codes(panel, options, arms)

    chain = _columns(panel, options.transition_covariates)
    entered = visit
    if options.transitions == "continuous":  # a missed visit lies within the step into the next answered one
        following = np.minimum.accumulate(np.where(answered, visit, n_visits)[:, ::-1], axis=1)[:, ::-1]
        entered = np.where(following < n_visits, following, visit)
    chain = chain.groupby(np.repeat(np.arange(n_patients), n_visits)).ffill() if chain.shape[1] else chain
    sources = {
        "items": (options.covariates, _columns(panel, options.covariates), answered, visit),
        "initial": (
            options.initial_covariates,
            _columns(panel, options.initial_covariates),
            visit == 0,
            visit,
        ),
        "transition": (options.transition_covariates, chain, visit > 0, entered),
    }
    if "death" in terms if terms else (survival == 1).any():
        # The dead enter no visit, so the risk reads the covariates of the visit that the interval starts at.
        sources["death"] = (options.transition_covariates, chain, visit < n_visits - 1, np.maximum(visit, 1))
    used = {"transition": _steps_taken(answered), "death": survival != UNKNOWN}
    if "move" in terms if terms else _acts_on_moves(panel, options):
        sources["move"] = ((), _columns(panel, ()), visit >= 0, visit)
        used["move"] = used["transition"] | (visit == 0) & (panel.first_treated() == 0)

    learnt, rows = {}, {}
    for part, (names, table, where, read_at) in sources.items():
        frame = table.iloc[(np.arange(n_patients)[:, None] * n_visits + read_at)[where]].reset_index(
            drop=True
        )
        learnt[part] = terms[part] if terms else _learn_terms(frame, names, options, arms)
        arm_of_row, into = np.broadcast_to(arm[:, None], where.shape)[where], visit[where] + (part == "death")
        own = _own_terms(part, panel, options, arms, arm_of_row, into)
        matrix = pd.concat([own, learnt[part].matrix(frame)], axis=1) if names else own
        complete = ~np.isnan(matrix.to_numpy(float)).any(axis=1)
        rows[part] = Rows(where, matrix, used.get(part, where)[where] & complete)
    return learnt, rows, arm


def complete_patients(panel: Panel, options: ModelOptions) -> Panel:
    """Without the patients who lack a value that the model needs, if the options allow that."""
    if not options.drop_incomplete:
        return panel
    lacking = _lacking(panel, options, schedule.answered(panel))
    complete = ~np.any(
        [np.zeros(len(panel.patients), bool), *(x.any(axis=1) for x in lacking.values())], axis=0
    )
    if not complete.any():
        raise InputError(f"Every patient lacks a value of {', '.join(map(repr, lacking))}.")
    return panel if complete.all() else panel.select(panel.patients[complete])


def _learn_terms(
    frame: pd.DataFrame, names: tuple[str, ...], options: ModelOptions, arms: tuple[str, ...]
) -> Terms:
    reference = options.reference | ({options.treatment: arms[0]} if options.treatment else {})
    return Terms.learn(frame, names if len(frame) else (), reference=reference if len(frame) else None)


def _columns(panel: Panel, terms: tuple[str, ...]) -> pd.DataFrame:
    if not terms:
        return pd.DataFrame(index=range(len(panel.patients) * len(panel.visits)))
    return panel.at_visits(Terms.variables(terms))


def _steps_taken(answered: Array) -> Array:
    """The visits after the first, up to each patient's last answer."""
    taken = np.logical_or.accumulate(answered[:, ::-1], axis=1)[:, ::-1].copy()
    taken[:, 0] = False
    return taken


def _lacking(panel: Panel, options: ModelOptions, answered: Array) -> dict[str, Array]:
    """For each column, the visits (N, T) at which it is needed and empty."""
    first = np.arange(answered.shape[1]) == 0
    steps = _steps_taken(answered) & (answered | (options.transitions != "continuous"))
    needs = [
        ((options.treatment,) if options.treatment else (), answered),
        (options.covariates, answered),
        (options.initial_covariates, first),
        (options.transition_covariates, steps),
    ]
    lacking: dict[str, Array] = {}
    for terms, needed in needs:
        for column, values in _columns(panel, terms).items() if terms else ():
            lacking[column] = (
                lacking.get(column, False) | values.isna().to_numpy().reshape(answered.shape) & needed
            )
    return lacking


def arm_codes(panel: Panel, options: ModelOptions, arms: tuple[str, ...]) -> Array:
    if not arms:
        return np.zeros(len(panel.patients), int)
    codes, values = pd.factorize(panel.by_patient([str(options.treatment)]).iloc[:, 0])
    names = [label(value) for value in values]
    if unknown := set(names) - set(arms):
        raise InputError(f"The arm {unknown.pop()!r} is not one of the fitted arms, {', '.join(arms)}.")
    return np.array([arms.index(name) for name in names])[codes]
