"""The main findings again, under the other choices that an analyst could have made."""

from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from symptomkit._util.parallel import run_jobs
from symptomkit._util.printing import Printed
from symptomkit.data import Panel
from symptomkit.data.panel import ANSWERED, DEAD
from symptomkit.errors import InputError, anonymous
from symptomkit.states.arms import ArmComparison, state_differences
from symptomkit.states.arms.mixed import MixedModel
from symptomkit.states.arms.trial import Trial
from symptomkit.states.compare import Comparison
from symptomkit.states.engine.arrays import Array
from symptomkit.states.fit import fit_nearby
from symptomkit.states.model.options import MOST_STATES, ModelOptions
from symptomkit.states.results.facade import StatesFit
from symptomkit.states.results.faults import degeneracy

VARIANTS = (
    "as reported",
    "cut one level lower",
    "cut one level higher",
    "one state fewer",
    "one state more",
    "with the intercept",
    "without the intercept",
    "completers only",
)
REPORTED, CUT_LOWER, CUT_HIGHER, FEWER, MORE, WITH_INTERCEPT, WITHOUT_INTERCEPT, COMPLETERS = VARIANTS
FINDINGS = ("score, mixed model", "score, state model", "time low", "change in share low", "effect on items")
MIXED_SCORE, STATE_SCORE, TIME_LOW, LOW_SHARE, ITEM_EFFECT = FINDINGS
HOLDS, BORDERLINE, CHANGES = "holds", "borderline", "changes"
NO_CUT = "the study sets no cut"

_INTERVAL = ["estimate", "lower", "upper"]
_FEWEST_COMPLETERS = 10
_SAMPLE = 10_000  # patients on whom the state models are repeated, in a study of over twice as many

Found = dict[str, pd.DataFrame | str]  # by finding: a row for each term, or why there is none


@dataclass(frozen=True, eq=False, repr=False)
class Robustness(Printed):
    """A conclusion is whether an interval lies above zero, below it or across it.

    It `holds` where a variant's is the reported one. Otherwise it is `borderline` if the estimate stays
    inside the reported interval, and it `changes` if not.
    """

    table: pd.DataFrame  # by finding, term and variant: estimate, lower, upper, patients, n_states, verdict
    left_out: pd.DataFrame  # finding, variant and reason
    time_unit: str
    n_sampled: int | None  # the patients of the state models, if a study was too large to repeat whole

    @property
    def with_odds_ratios(self) -> pd.DataFrame:
        """The table, with the effects on the items as the report gives them."""
        table, rows = self.table.copy(), self.table.index.isin([ITEM_EFFECT], "finding")
        table.loc[rows, _INTERVAL] = np.exp(table.loc[rows, _INTERVAL])
        return table

    _digits, _most_rows = 3, None

    def _summary(self) -> list[str | pd.DataFrame]:
        return [self.table, *[self.left_out] * bool(len(self.left_out))]


def check_robustness(comparison: Comparison, arms: ArmComparison | None = None) -> Robustness:
    """Repeat the findings of `comparison.best`, changing one choice at a time.

    Parameters
    ----------
    comparison
        From `compare_states`. With a treatment, the findings are the differences between the arms.
    arms
        From `compare_arms`, if that has been called: it spares working them out again.
    """
    if not isinstance(comparison, Comparison):
        raise InputError(
            f"The check starts from compare_states(...), not from a {type(comparison).__name__}."
        )
    fit = reported = comparison.best
    if arms and arms.fit.optimum is not fit.optimum:
        raise InputError("`arms` is of another fit. Use compare_arms(panel, comparison=comparison).")
    if sampled := fit.n_patients > 2 * _SAMPLE:
        patients = np.random.default_rng(fit.seed).choice(fit.n_patients, _SAMPLE, replace=False)
        reported = fit_nearby(fit, _options(fit, REPORTED), fit.panel.select(fit.panel.patients[patients]))
    unneeded = WITHOUT_INTERCEPT if fit.options.random_effect == "none" else WITH_INTERCEPT
    variants = [variant for variant in VARIANTS if variant != unneeded]
    repeat = partial(_repeat, fit.panel, reported, comparison.fits, None if sampled else arms)
    found = dict(zip(variants, run_jobs(repeat, variants, "Checking robustness"), strict=True))
    return Robustness(*_tables(found), fit.coding.time_unit, _SAMPLE if sampled else None)


def completers(panel: Panel) -> pd.Index:
    """Those who answered at the last visit or, if they died, at the last that they were alive for.

    Leaving out the dead would compare the survivors, whom the treatment itself may have selected.
    """
    attendance = panel.attendance()
    last_alive = (attendance != DEAD).sum(axis=1) - 1
    return panel.patients[attendance[np.arange(len(attendance)), last_alive] == ANSWERED]


def _repeat(
    whole: Panel, reported: StatesFit, known: list[StatesFit], arms: ArmComparison | None, variant: str
) -> Found:
    """The findings under one variant. The mixed model is quick, so it always has the `whole` study."""
    if variant == REPORTED and arms:
        return {
            MIXED_SCORE: _rows(arms.mixed_difference, arms.withdrawal["analysed"].sum()),
            **_of_arms(reported, arms.burden_difference, arms.time_low_difference),
        }
    found: Found = {}
    try:
        panel, options = _panel(reported.panel, variant), _options(reported, variant)
        if options.treatment and variant in (REPORTED, CUT_LOWER, CUT_HIGHER, COMPLETERS):
            trial = Trial.of(panel if whole is reported.panel else _panel(whole, variant), options)
            found[MIXED_SCORE] = _rows(MixedModel.fit(trial).differences(), trial.followed.sum())
        fit = reported if variant == REPORTED else _fit(reported, panel, options, known)
        return found | (_of_arms(fit, *state_differences(fit)) if options.treatment else _of_cohort(fit))
    except (InputError, FloatingPointError, np.linalg.LinAlgError) as error:
        of_model = variant in (FEWER, MORE, WITH_INTERCEPT, WITHOUT_INTERCEPT)
        return {name: anonymous(error) for name in FINDINGS if not of_model or name != MIXED_SCORE} | found


def _panel(panel: Panel, variant: str) -> Panel:
    if variant in (CUT_LOWER, CUT_HIGHER):
        if not (recut := panel.recut(1 if variant == CUT_HIGHER else -1)):
            uncut = panel.options.cut is None
            raise InputError(NO_CUT if uncut else "the scale has no room for it")
        return recut
    if variant == COMPLETERS:
        if len(stayed := completers(panel)) == len(panel.patients):
            raise InputError("every patient completed")
        if len(stayed) < _FEWEST_COMPLETERS:
            raise InputError(f"fewer than {_FEWEST_COMPLETERS} patients completed")
        return panel.select(stayed)
    return panel


def _options(fit: StatesFit, variant: str) -> ModelOptions:
    n_states = fit.n_states + (variant == MORE) - (variant == FEWER)
    if not 1 <= n_states <= MOST_STATES:
        raise InputError(f"a model has 1 to {MOST_STATES} states")
    intercept = {WITH_INTERCEPT: "normal", WITHOUT_INTERCEPT: "none"}.get(variant, fit.options.random_effect)
    return fit.options.but(n_states=n_states, random_effect=intercept, bootstrap=0, names=())


def _fit(reported: StatesFit, panel: Panel, options: ModelOptions, known: list[StatesFit]) -> StatesFit:
    same = (fit for fit in known if fit.panel is panel and dict(fit.options) == dict(options))
    return next(same, None) or fit_nearby(reported, options, panel, known)


def _of_arms(fit: StatesFit, score: pd.DataFrame, time_low: pd.DataFrame) -> Found:
    found: Found = {STATE_SCORE: _rows(score, fit.n_patients, fit.n_states)}
    if fit.options.on_states or fit.options.transition_covariates:
        found[TIME_LOW] = _why_no_low_state(fit) or _rows(time_low, fit.n_patients, fit.n_states)
    return found


def _of_cohort(fit: StatesFit) -> Found:
    def change(point: Array) -> Array:
        low = fit.population.project(fit.model, point)[0][:, 0]
        return low[-1] - low[0]

    def low_share() -> pd.DataFrame | str:
        term = pd.Index(["first to last visit"])
        table = fit.uncertainty.table(change, term, "difference", fit.model.chain_part)
        return _rows(table, fit.n_patients, fit.n_states)

    found: Found = {}
    if len(fit.coding.visits) > 1:
        found[LOW_SHARE] = _why_no_low_state(fit) or low_share()
    if fit.options.covariates:
        finite = fit.effects.dropna(subset="p")  # a separated effect has none
        found[ITEM_EFFECT] = _why_unusable(fit) or _rows(finite, fit.n_patients, fit.n_states)
    return found


def _why_unusable(fit: StatesFit) -> str:
    return fit.fault and f"the model is {fit.fault}"


def _why_no_low_state(fit: StatesFit) -> str:
    if fit.n_states == 1:
        return "one state alone has no low-symptom state"
    return _why_unusable(fit) or (degeneracy(fit) and f"the model has {degeneracy(fit)}")


def _rows(table: pd.DataFrame, n_patients: int, n_states: float = np.nan) -> pd.DataFrame | str:
    rows = table[_INTERVAL].dropna()
    return rows.assign(patients=n_patients, n_states=n_states) if len(rows) else "no finite estimate"


def _tables(found: dict[str, Found]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The estimates with their verdicts, and the reasons for those that are missing."""
    rows, reasons = {}, []
    for finding, reported in found[REPORTED].items():
        if isinstance(reported, str):
            reasons.append((finding, REPORTED, reported))
            continue
        outcomes = {variant: each[finding] for variant, each in found.items() if finding in each}
        reasons += [(finding, variant, why) for variant, why in outcomes.items() if isinstance(why, str)]
        tables = {variant: table for variant, table in outcomes.items() if not isinstance(table, str)}
        for term, (variant, table) in product(reported.index, tables.items()):
            if term in table.index:
                rows[finding, term, variant] = [
                    *table.loc[term],
                    _verdict(table.loc[term], reported.loc[term]),
                ]
            else:
                reasons.append((finding, variant, f"{term} has no finite estimate"))
    index = pd.MultiIndex.from_tuples(list(rows), names=["finding", "term", "variant"])
    table = pd.DataFrame(list(rows.values()), index, [*_INTERVAL, "patients", "n_states", "verdict"])
    left_out = pd.DataFrame(reasons, columns=["finding", "variant", "reason"])
    return table.astype({"patients": int, "n_states": "Int64"}), left_out


def _verdict(found: pd.Series, reported: pd.Series) -> str:
    side, reported_side = (int(row["lower"] > 0) - int(row["upper"] < 0) for row in (found, reported))
    if side == reported_side:
        return HOLDS
    return BORDERLINE if reported["lower"] <= found["estimate"] <= reported["upper"] else CHANGES
