"""The ordinary mixed model of the score after baseline, with errors that hold whatever its variances are.

    score[i, t] = mean[arm of i, t] + x[i] @ slopes + u[i] + e[i, t]

x holds the baseline score and the covariates. The variances of u and e are by REML. Real scores are skewed
and spread out over time, so the model's own errors are too small. They come from patients' contributions.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar

from symptomkit.data import Panel
from symptomkit.data.terms import aliased
from symptomkit.states.arms.trial import Trial, crossed, t_table
from symptomkit.states.engine.arrays import Array
from symptomkit.states.model.options import ModelOptions, StatesOptions
from symptomkit.states.results.between_arms import FEWEST_PATIENTS
from symptomkit.states.results.observed import score_grid


class Estimate(NamedTuple):
    value: float
    contributions: Array  # (N,) each patient's to its error; their sum of squares is its variance
    df: float
    model_se: float  # as other software gives it, taking the model's variances as true

    @property
    def se(self) -> float:
        return float(np.linalg.norm(self.contributions))


_UNKNOWN = Estimate(np.nan, np.array([np.nan]), np.nan, np.nan)


@dataclass(frozen=True, eq=False)
class MixedModel:
    """Its K coefficients are the A * T means, and then the slopes."""

    trial: Trial
    x: Array  # (N, slopes)
    own: Array  # (N,) what a patient's baseline and covariates add to the mean; NaN if they lack any
    coefficients: Array  # (K,)
    inverse: Array  # (K, K) their covariance, over the variance of e
    ratio: float  # of the variance of u to that of e
    variance: float  # of e
    residuals: Array  # (N, T)

    @classmethod
    def fit(cls, trial: Trial) -> "MixedModel":
        x, offset = _adjusted_for(trial), trial.baseline * (trial.adjustment == "change")
        y = np.where(trial.analysed, trial.scores - offset[:, None], 0.0)
        coefficients, inverse, ratio, variance = _reml(trial, np.nan_to_num(x), y)
        means, slopes = np.split(coefficients, [len(trial.arms) * len(trial.visits)])
        own = offset + x @ slopes
        fitted = means.reshape(len(trial.arms), -1)[trial.arm] + own[:, None]
        residuals = np.where(trial.analysed, trial.scores - fitted, 0.0)
        return cls(trial, np.nan_to_num(x), own, coefficients, inverse, ratio, variance, residuals)

    @property
    def predicted(self) -> Array:
        """(N, T) the scores after baseline, by each patient's own intercept and baseline, if known."""
        trial, own = self.trial, pd.Series(self.own)
        means = self.coefficients[: len(trial.arms) * len(trial.visits)].reshape(len(trial.arms), -1)
        intercept = self.residuals.sum(axis=1) * self.ratio / (1 + trial.analysed.sum(axis=1) * self.ratio)
        return means[trial.arm] + (own.fillna(own.mean()).to_numpy() + intercept)[:, None]

    def estimate(self, on_means: Array, on_slopes: Array | float = 0.0) -> Estimate:
        """A weighted sum of the means (A, T) and the slopes.

        It is a weighted sum of the scores too, which gives each patient's contribution. Residuals are smaller
        than errors, by the patient's leverage; scaling them back makes the variance unbiased where the model
        is true. The degrees of freedom are Satterthwaite's.
        """
        if not on_means.any():
            return _UNKNOWN
        trial, x, seen = self.trial, self.x, self.trial.analysed
        weights = np.concatenate([on_means.ravel(), np.broadcast_to(on_slopes, x.shape[1])])
        means, slopes = np.split(self.inverse @ weights, [on_means.size])
        on_scores = (means.reshape(on_means.shape)[trial.arm] + (x @ slopes)[:, None]) * seen
        on_scores -= (
            seen * (on_scores.sum(axis=1) * self.ratio / (1 + seen.sum(axis=1) * self.ratio))[:, None]
        )

        expected = (on_scores**2).sum(axis=1) + self.ratio * on_scores.sum(axis=1) ** 2
        absorbed, design = np.zeros(len(x)), np.hstack([on_scores, x * on_scores.sum(axis=1, keepdims=True)])
        for arm, members in enumerate(trial.members):
            used = np.r_[arm * seen.shape[1] : (arm + 1) * seen.shape[1], on_means.size : len(weights)]
            absorbed[members] = (design[members] @ self.inverse[np.ix_(used, used)] * design[members]).sum(1)
        left = np.maximum(1 - absorbed / np.maximum(expected, 1e-300), 1e-6)
        return Estimate(
            weights @ self.coefficients,
            (on_scores * self.residuals).sum(axis=1) / np.sqrt(left),
            expected.sum() ** 2 / (expected**2 / left).sum(),
            np.sqrt(self.variance * expected.sum()),
        )

    def contrast(self, arm: int, visit_weights: Array) -> Estimate:
        """An arm's difference from the control, over some visits."""
        arms = np.arange(len(self.trial.arms))
        return self.estimate(np.outer((arms == arm) * 1.0 - (arms == 0), visit_weights))

    def overall(self) -> list[Estimate]:
        return [self.contrast(arm, weights) for arm, weights in enumerate(self.trial.visit_weights, 1)]

    def differences(self) -> pd.DataFrame:
        """By contrast, averaged equally over the visits after baseline."""
        trial, estimates = self.trial, self.overall()
        return _table(estimates, trial.contrasts).assign(
            df=[each.df for each in estimates],
            model_se=[each.model_se for each in estimates],
            patients=trial.followed[1:] + trial.followed[0],
            visits=(trial.visit_weights > 0).sum(axis=1),
        )

    def differences_by_visit(self) -> pd.DataFrame:
        trial = self.trial
        alone = np.eye(len(trial.visits))[trial.first_treated :]
        estimates = [
            self.contrast(arm, visit * (weights > 0))
            for arm, weights in enumerate(trial.visit_weights, 1)
            for visit in alone
        ]
        return _table(estimates, crossed(trial.contrasts, trial.visits[trial.first_treated :]))

    def means(self) -> pd.DataFrame:
        """By arm and visit after baseline: the mean of the arm's own patients, had none been lost."""
        trial, estimates = self.trial, []
        for arm, members in enumerate(trial.members & ~np.isnan(self.own)):
            for visit in range(trial.first_treated, len(trial.visits)):
                if trial.analysed[members, visit].sum() < FEWEST_PATIENTS:
                    estimates.append(_UNKNOWN)
                    continue
                on_means, own = np.zeros((len(trial.arms), len(trial.visits))), self.own[members]
                on_means[arm, visit] = 1
                mean = self.estimate(on_means, self.x[members].mean(axis=0))
                mean.contributions[members] += (own - own.mean()) / len(own)  # these are a sample as well
                value = self.coefficients[arm * len(trial.visits) + visit] + own.mean()
                estimates.append(mean._replace(value=value))
        return _table(estimates, crossed(trial.arms, trial.visits[trial.first_treated :])).drop(columns="p")


def mixed_difference(panel: Panel, options: ModelOptions | StatesOptions) -> pd.DataFrame:
    """`ArmComparison.mixed_difference`, with no state model."""
    return MixedModel.fit(Trial.of(panel, options)).differences()


def domain_differences(panel: Panel, trial: Trial) -> pd.DataFrame:
    """By contrast and domain, each with its own model. A single domain is the total, and is left out."""
    domains = pd.Index(list(panel.domains) if len(panel.domains) > 1 else [], name="domain")
    models = [MixedModel.fit(replace(trial, scores=score_grid(panel, domain))) for domain in domains]
    by_contrast = zip(*(model.overall() for model in models), strict=True)
    return _table([each for row in by_contrast for each in row], crossed(trial.contrasts, domains))


def observed_means(trial: Trial) -> pd.DataFrame:
    """By arm and visit, among those who have a score there."""
    index = crossed(trial.arms, trial.visits)
    by_arm = pd.DataFrame(trial.scores).groupby(
        pd.Categorical(trial.arm, range(len(trial.arms))), observed=False
    )
    means, n = by_arm.mean().to_numpy().ravel(), by_arm.count().to_numpy().ravel()
    table = t_table(means, by_arm.sem().to_numpy().ravel(), np.maximum(n - 1, 1), index)
    return table.drop(columns="p").assign(estimate=means, patients=n)


def _table(estimates: list[Estimate], index: pd.Index) -> pd.DataFrame:
    value, se, df = np.array([(each.value, each.se, each.df) for each in estimates]).reshape(-1, 3).T
    return t_table(value, se, df, index)


def _adjusted_for(trial: Trial) -> Array:
    """(N, slopes) standardised, without the columns that the arms and the earlier columns explain."""
    followed = trial.analysed.any(axis=1)
    baseline = [trial.baseline] * (trial.adjustment == "baseline")
    columns = pd.DataFrame(np.column_stack([trial.members.T, *baseline, trial.covariates]), dtype=float)
    kept = columns.drop(columns={*range(len(trial.arms)), *aliased(columns[followed])})
    return ((kept - kept[followed].mean()) / kept[followed].std()).to_numpy()


def _reml(trial: Trial, x: Array, y: Array) -> tuple[Array, Array, float, float]:
    """The coefficients, their unscaled covariance, the ratio of the variances, and the variance of e.

    With z = (cells of arm and visit, x, y), z' V^-1 z is the scatter within patients plus that of their sums
    over m (1 + m ratio), for m scores. All else has a closed form, so the search is in the ratio alone.
    """
    seen, n_scores = trial.analysed, trial.analysed.sum(axis=1)
    cells = (trial.members.T[:, :, None] & seen[:, None]).reshape(len(y), -1).astype(float)
    m, n_cells = np.maximum(n_scores, 1), cells.shape[1]
    sums = np.column_stack([cells, x * n_scores[:, None], y.sum(axis=1)])
    centred = (y - (y.sum(axis=1) / m)[:, None]) * seen
    within = np.zeros((sums.shape[1],) * 2)
    within[:n_cells, :n_cells] = np.diag(cells.sum(axis=0)) - cells.T / m @ cells
    within[-1, :n_cells] = within[:n_cells, -1] = (trial.members @ centred).ravel()
    within[-1, -1] = (centred**2).sum()
    df = max(n_scores.sum() - sums[:, :-1].any(axis=0).sum(), 1)

    def scatter(ratio: float) -> Array:
        return within + sums.T / (m * (1 + m * ratio)) @ sums

    def deviance(correlation: float) -> float:
        total = scatter(ratio := correlation / (1 - correlation))
        total += np.diag(1e-10 * total.diagonal() + 1e-12)  # a cell may be empty, or a score constant
        logs = 2 * np.log(np.linalg.cholesky(total).diagonal())
        return df * logs[-1] + logs[:-1].sum() + np.log1p(n_scores * ratio).sum()

    correlation = minimize_scalar(deviance, bounds=(0, 1 - 1e-4)).x
    total = scatter(ratio := correlation / (1 - correlation))
    inverse = np.linalg.pinv(total[:-1, :-1], 1e-12, hermitian=True)
    coefficients = inverse @ total[:-1, -1]
    return coefficients, inverse, ratio, max(total[-1, -1] - coefficients @ total[:-1, -1], 0) / df
