"""How well a fit describes the answers.

Each visit is compared with what the model expected from the patient's earlier visits. Under the model those
residuals have mean zero and no serial correlation, even where the sickest drop out.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from symptomkit.states.engine.arrays import Array
from symptomkit.states.engine.problem import Problem
from symptomkit.states.inference.decode import Record, records
from symptomkit.states.results.estimates import estimate
from symptomkit.states.results.record import FitRecord, kept

_MOST_ROWS = 20_000  # a larger study is checked on a random sample of its patients
_AT_BOUNDARY = 1e-4


@dataclass(frozen=True, eq=False)
class Checks:
    n_patients: int
    by_visit: pd.DataFrame  # by domain and visit: answers, observed and fitted mean (0 to 1), z
    by_item: pd.DataFrame  # the same by item
    pairs: pd.DataFrame  # by two items: the correlation within a visit that the model leaves, z
    lags: pd.DataFrame  # by item: the correlation with the visit before that the model leaves, z
    classification: pd.DataFrame  # visits by likeliest state: their number, and each state's mean probability


@kept
def check(fit: FitRecord) -> Checks:
    problem, items, names = fit.problem, fit.coding.items, fit.names
    if (n_rows := problem.data.length.sum()) > _MOST_ROWS:
        n_kept = max(len(problem.data) * _MOST_ROWS // n_rows, 1)
        kept = np.random.default_rng(fit.seed).permutation(len(problem.data))[:n_kept]
        problem = Problem.of(fit.model, problem.data.take(kept))
    data = problem.data
    answered = data.codes >= 0
    shift = data.shift @ fit.model.parts(fit.point).effects
    moments = [
        _expectations(fit, record, shift[record.patients], answered[record.patients])
        for record in records(problem, fit.point)
    ]
    means, variances, covariances, posteriors = zip(*moments, strict=True)
    mean, variance, posterior = map(np.concatenate, (means, variances, posteriors))
    severity = np.zeros((len(items), fit.model.cell_code.max() + 1))
    severity[fit.model.cell_item, fit.model.cell_code] = fit.cell_severity
    residual = np.where(answered, severity[np.arange(len(items)), data.codes] - mean, 0.0)

    scaled = answered, residual + mean, mean, variance
    by_visit = {
        domain: _observed_and_fitted(*(x[..., np.isin(items, members)].sum(axis=2) for x in scaled))
        for domain, members in fit.coding.domains.items()
    }
    visits = pd.Index(fit.coding.visits)
    by_item = _observed_and_fitted(*(x.sum(axis=1) for x in scaled))

    rows, spread = residual.reshape(-1, len(items)), variance.reshape(-1, len(items))
    first, second = np.triu_indices(len(items), 1)
    pairs = _correlations(
        (rows.T @ rows - sum(covariances))[first, second],
        np.maximum((rows**2).T @ rows**2, spread.T @ spread)[first, second],
        (np.sqrt(spread).T @ np.sqrt(spread))[first, second],
    )
    lagged, lag_spread = residual[:, 1:] * residual[:, :-1], variance[:, 1:] * variance[:, :-1]
    lags = _correlations(
        lagged.sum(axis=(0, 1)),
        np.maximum((lagged**2).sum(axis=(0, 1)), lag_spread.sum(axis=(0, 1))),
        np.sqrt(lag_spread).sum(axis=(0, 1)),
    )

    seen = pd.DataFrame(posterior[data.answered], columns=pd.Index(names, name="state"))
    assigned = seen.groupby(pd.Categorical.from_codes(seen.to_numpy().argmax(axis=1), names), observed=False)
    classification = assigned.mean().set_axis(pd.Index(names, name="likeliest state"))
    classification.insert(0, "visits", assigned.size().to_numpy(), allow_duplicates=True)
    item_index = pd.Index(items, name="item")
    return Checks(
        len(data),
        pd.concat(
            {domain: table.set_axis(visits) for domain, table in by_visit.items()}, names=["domain", "visit"]
        ).dropna(),
        by_item.set_axis(item_index),
        pairs.set_axis(
            pd.MultiIndex.from_arrays([item_index[first], item_index[second]], names=["item", "other"])
        ).dropna(),
        lags.set_axis(item_index).dropna(),
        classification,
    )


def _expectations(
    fit: FitRecord, record: Record, shift: Array, answered: Array
) -> tuple[Array, Array, Array, Array]:
    """Given earlier visits: each answer's mean and variance (N, T, J), and their summed covariance (J, J).

    Answers run from 0 to 1. The last array is the posterior of the states.
    """
    model, point = fit.model, fit.point
    values, weights = model.intercepts(point)
    with np.errstate(divide="ignore"):
        evidence = np.log((record.emission * record.predicted).sum(axis=2) + 1e-300)
        log_weight = np.log(weights) + evidence.cumsum(axis=1) - evidence
    node_weight = np.exp(log_weight - log_weight.max(axis=2, keepdims=True))
    predicted = record.predicted * (node_weight / node_weight.sum(axis=2, keepdims=True))[:, :, None]

    mean, variance = np.zeros((2, *answered.shape))
    covariance = np.zeros((answered.shape[2],) * 2)
    for value in np.unique(shift[answered.any(axis=2)]):
        rows = (shift == value) & answered.any(axis=2)
        levels = (
            model.level_probabilities(point, value + values).swapaxes(0, 1).reshape(-1, len(model.cell_code))
        )
        first, second = (
            model.by_item(levels * fit.cell_severity**power) for power in (1, 2)
        )  # (S * nodes, J)
        weight, mask = predicted[rows].reshape(rows.sum(), -1), answered[rows]
        mean[rows] = weight @ first * mask
        variance[rows] = np.maximum(weight @ second * mask - mean[rows] ** 2, 0)
        complete = mask.all(axis=1)
        covariance += first.T * weight[complete].sum(axis=0) @ first - mean[rows].T @ mean[rows]
        for row_weight, row_mask in zip(weight[~complete], mask[~complete], strict=True):
            covariance += (first * row_mask).T * row_weight @ (first * row_mask)
    return mean, variance, covariance, record.joint.sum(axis=3)


def _observed_and_fitted(answers: Array, observed: Array, fitted: Array, variance: Array) -> pd.DataFrame:
    """From sums by patient (patients, columns). The z takes patients as the independent units."""
    n = answers.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        spread = np.maximum(((observed - fitted) ** 2).sum(axis=0), variance.sum(axis=0))
        z = np.where(spread > 1e-9, (observed - fitted).sum(axis=0) / np.sqrt(spread), 0.0)
        return pd.DataFrame(
            {"answers": n, "observed": observed.sum(axis=0) / n, "fitted": fitted.sum(axis=0) / n, "z": z}
        )


def _correlations(excess: Array, excess_variance: Array, scale: Array) -> pd.DataFrame:
    scale = np.where(scale > 1e-3, scale, np.nan)
    return pd.DataFrame({"correlation": excess / scale, "z": excess / np.sqrt(excess_variance + 0 * scale)})


@kept
def boundary(fit: FitRecord) -> pd.DataFrame:
    rows = [("initial", "", state, p) for state, p in estimate(fit, "initial").items()]
    rows += [("transition", origin, to, p) for (origin, to), p in estimate(fit, "transition").stack().items()]
    levels = estimate(fit, "level_probabilities").stack()
    varies = dict(zip(fit.coding.items, np.diff(fit.model.first_cell) > 1, strict=True))
    answers = [
        ("answer", state, f"{item} = {level}", p)
        for (item, level, state), p in levels.items()
        if varies[item]
    ]
    table = pd.DataFrame(rows + answers, columns=["part", "state", "outcome", "estimate"])
    # A probability of 1 leaves the other outcomes at 0, so those are the ones listed.
    return table[table["estimate"] < _AT_BOUNDARY].set_index(["part", "state", "outcome"])
