"""From scored diaries to a regression's design: between patients and, for a covariate that varies, within."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.linalg import helmert
from scipy.special import ndtri

from symptomkit.consistency.counts import tick_counts, with_symptoms
from symptomkit.consistency.diaries import Diaries
from symptomkit.consistency.options import ConsistencyOptions
from symptomkit.consistency.regression.design import (
    ADJUSTERS,
    ADJUSTERS_WITHIN,
    INTERCEPT,
    SHAPE,
    SPREAD,
    SPREAD_WITHIN,
    RegressionDesign,
    Stratum,
    complete_rows,
)
from symptomkit.consistency.regression.models import GammaRegression, StudentRegression
from symptomkit.consistency.sampler.start import ScoreModel, Signs
from symptomkit.consistency.scores import Scores
from symptomkit.data import Terms
from symptomkit.errors import InputError

_PART = "part:"  # a column that no covariate can be, since a colon divides terms


def design_of(
    diaries: Diaries,
    scores: Scores,
    options: ConsistencyOptions,
    seed: int,
    score: Callable[[ScoreModel, Signs], Scores],
) -> RegressionDesign:
    """`score` is for the parts of the diaries, where a covariate splits them."""
    constant, varying = diaries.covariates(options.covariates, options.reference)
    kept, within = complete_rows(constant, options.covariates, scores.usable), tuple(varying)
    frame = constant.join(_adjusters(diaries.signs, scores, ADJUSTERS).set_axis(diaries.patients))[kept]
    patients = frame.index
    if within:
        parts, signs = diaries.parts(varying)
        scored = score(scores.model, signs)
        parts = parts.join(_adjusters(signs, scores, ADJUSTERS_WITHIN)).set_index("patient")
        usable = scored.usable & parts.index.isin(patients)
        # A patient with no part that can be scored keeps a row, for the comparison between patients.
        frame = frame.join(parts[usable].assign(**{_PART: np.flatnonzero(usable)}))
    adjusters = [name for name in frame if name in ADJUSTERS + ADJUSTERS_WITHIN and frame[name].nunique() > 1]
    terms = [*adjusters * options.adjust, *options.covariates]
    coding = Terms.learn(frame, terms, standardise=True, reference=options.reference)
    varies, matrix = {*within, *ADJUSTERS_WITHIN}, coding.matrix(frame)
    inner = [
        name
        for term, names in coding.columns.items()
        if varies & {*Terms.variables([term])}
        for name in names
    ]

    x = matrix.drop(columns=inner)[~matrix.index.duplicated()].loc[patients].assign(**{INTERCEPT: 1.0})
    if scores.model.form == "agreement":
        strata = [Stratum(x, *_outcome(scores.draws[kept]), StudentRegression, SPREAD, len(x))]
    else:
        log_mean = np.log(scores.table["precision"].to_numpy()[kept])
        strata = [Stratum(x, log_mean, np.zeros(len(x)), GammaRegression, SHAPE, len(x))]
    if within:
        part = frame.pop(_PART)
        known = part.notna().to_numpy()
        draws = scored.draws[part[known].to_numpy(int)]
        strata.append(_within_patients(matrix.loc[known, list(dict.fromkeys(inner))], draws))
        frame = frame[known]
    n_left_out = int(scores.usable.sum() - kept.sum())
    return RegressionDesign(frame, coding, tuple(strata), within, n_left_out, options.priors, seed)


def _adjusters(signs: Signs, scores: Scores, names: tuple[str, ...]) -> pd.DataFrame:
    """The tick rate and the length. Empty episodes count only for the paper's score, which they move."""
    counted = [with_symptoms(sign) for sign in signs] if scores.model.form == "agreement" else signs
    episodes, ticks, answers = tick_counts(counted)
    values = [ndtri((ticks + 0.5) / (answers + 1)), np.log(episodes.clip(min=1))]
    return pd.DataFrame(dict(zip(names, values, strict=True)))


def _outcome(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each log precision's posterior mean, and its variance less the smallest.

    Even an endless diary leaves a variance, because the checklist is short. Patients share that checklist,
    so this part does not scatter their scores; whatever does is left to the spread.
    """
    variance = draws.var(axis=(1, 2))
    return draws.mean(axis=(1, 2)), variance - variance.min()


def _within_patients(matrix: pd.DataFrame, draws: np.ndarray) -> Stratum:
    """Orthonormal contrasts among each patient's parts, from which the patient's own level cancels."""
    mean, variance = _outcome(draws)
    values = np.column_stack([matrix, mean])
    compared = [rows for rows in matrix.groupby(level=0).indices.values() if len(rows) > 1]
    if not compared:
        raise InputError("No patient who is regressed has a score at two levels of the covariates that vary.")
    # Rounded, so that a column which is constant within every patient is exactly 0.
    contrasts = np.vstack([helmert(len(rows)) @ values[rows] for rows in compared]).round(12)
    excess = np.concatenate([helmert(len(rows)) ** 2 @ variance[rows] for rows in compared])
    x = pd.DataFrame(contrasts[:, :-1], columns=matrix.columns)
    return Stratum(
        x, contrasts[:, -1], excess - excess.min(), StudentRegression, SPREAD_WITHIN, len(compared)
    )
