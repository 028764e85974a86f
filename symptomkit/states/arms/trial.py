"""A panel as the comparison of arms reads it: N patients in A arms, with scores at T visits."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from symptomkit._util.lazy import cached_property
from symptomkit.data import Panel, Terms
from symptomkit.data.scores import TOTAL
from symptomkit.errors import InputError
from symptomkit.states.engine.arrays import Array
from symptomkit.states.model.covariates import arm_codes, arm_contrasts, arm_names
from symptomkit.states.model.options import ModelOptions, StatesOptions
from symptomkit.states.results.between_arms import FEWEST_PATIENTS
from symptomkit.states.results.observed import score_grid


@dataclass(frozen=True, eq=False)
class Trial:
    arms: pd.Index  # the control first
    contrasts: pd.Index
    visits: pd.Index
    first_treated: int  # the position of the first visit after baseline
    adjustment: str  # for the score at baseline: "baseline" as a covariate, "change" from it, or "none"
    arm: Array  # (N,)
    scores: Array  # (N, T), NaN where there is none
    covariates: pd.DataFrame  # (N, terms) that are constant within patients

    @classmethod
    def of(cls, panel: Panel, options: ModelOptions | StatesOptions) -> "Trial":
        options = options.model(n_states=1) if isinstance(options, StatesOptions) else options
        if not options.treatment:
            raise InputError("Comparing arms needs a `treatment`: the column of arms.")
        arms, first_treated = arm_names(panel, options), panel.first_treated()
        scores = score_grid(panel, TOTAL)
        if np.isnan(scores[:, first_treated:]).all():
            raise InputError(
                "No one has a score after baseline, so the arms cannot be compared. If the answers were "
                "given after treatment, set `baseline = false` in [data]."
            )
        adjustment = "change" if options.treatment_model == "change" else "baseline"
        return cls(
            pd.Index(arms, name="arm"),
            pd.Index(arm_contrasts(options, arms), name="contrast"),
            panel.visits.rename("visit"),
            first_treated,
            adjustment if first_treated else "none",
            arm_codes(panel, options, arms),
            scores,
            _constant_covariates(panel, options),
        )

    def take(self, patients: Array) -> "Trial":
        return replace(
            self, arm=self.arm[patients], scores=self.scores[patients], covariates=self.covariates[patients]
        )

    @cached_property
    def members(self) -> Array:
        """(A, N) whether each patient is in each arm."""
        return np.arange(len(self.arms))[:, None] == self.arm

    @cached_property
    def baseline(self) -> Array:
        """(N,) each patient's last score before treatment; 0 in a study with no baseline."""
        if not self.first_treated:
            return np.zeros(len(self.arm))
        return pd.DataFrame(self.scores[:, : self.first_treated]).ffill(axis=1).to_numpy()[:, -1]

    @cached_property
    def analysed(self) -> Array:
        """(N, T) the scores after baseline, of patients who have a baseline and their covariates."""
        known = ~np.isnan(self.baseline + self.covariates.to_numpy().sum(axis=1))
        return ~np.isnan(self.scores) & known[:, None] & (np.arange(len(self.visits)) >= self.first_treated)

    @cached_property
    def followed(self) -> Array:
        """(A,) the patients who have such a score."""
        return self.members[:, self.analysed.any(axis=1)].sum(axis=1)

    @cached_property
    def visit_weights(self) -> Array:
        """(A - 1, T) equal weights on the visits at which an arm can be compared; all 0 if there is none."""
        enough = self.members.astype(float) @ self.analysed >= FEWEST_PATIENTS
        shared = enough[1:] & enough[0]
        return shared / np.maximum(shared.sum(axis=1, keepdims=True), 1)

    @cached_property
    def welch_df(self) -> Array:
        """(A - 1,) the degrees of freedom of each arm's difference from the control, by their sizes.

        They are NaN where the two cannot be compared.
        """
        n = np.maximum(self.followed, FEWEST_PATIENTS)
        spent = 1 / (n**2 * (n - 1.0))
        df = (1 / n[1:] + 1 / n[0]) ** 2 / (spent[1:] + spent[0])
        return np.where(self.visit_weights.any(axis=1), df, np.nan)

    def why_not_estimable(self, arm: int) -> str:
        """For an arm whose difference from the control has no error."""
        smaller = min(arm, 0, key=lambda k: self.followed[k])
        if (n := self.followed[smaller]) < FEWEST_PATIENTS:
            when = " at and after baseline" if self.first_treated else ""
            return f"arm {self.arms[smaller]} has {'one' if n else 'no'} patient with a score{when}"
        if not self.visit_weights[arm - 1].any():
            return f"at no visit do both arms have {FEWEST_PATIENTS} patients with a score"
        return "the scores do not vary within the arms"


def _constant_covariates(panel: Panel, options: ModelOptions) -> pd.DataFrame:
    """What varies over the visits may be an effect of the treatment, so it is not adjusted for."""
    if not options.covariates:
        return pd.DataFrame(index=panel.patients)
    by_patient = panel.at_visits(Terms.variables(options.covariates)).groupby(level=0, sort=False)
    constant = {name for name, n_values in by_patient.nunique().max().items() if n_values == 1}
    terms = [t for t in options.covariates if {*Terms.variables([t])} <= constant - {options.treatment}]
    frame = by_patient.first()
    return Terms.learn(frame, terms).matrix(frame)


def t_table(estimate: Array, se: Array, df: Array, index: pd.Index, most: float = np.inf) -> pd.DataFrame:
    """The 95% interval, within ±`most`, and the p-value. Without an error there is no estimate."""
    se = np.where((se > 1e-9) & ~np.isnan(df), se, np.nan)
    estimate = np.where(np.isnan(se), np.nan, estimate)
    reach = stdtrit(df, 0.975) * se
    limits = {"lower": np.maximum(estimate - reach, -most), "upper": np.minimum(estimate + reach, most)}
    return pd.DataFrame(
        {"estimate": estimate, "se": se, **limits, "p": 2 * stdtr(df, -abs(estimate) / se)}, index
    )


def crossed(*axes: pd.Index) -> pd.Index:
    return pd.MultiIndex.from_product(axes) if len(axes) > 1 else axes[0]
