"""How many patients a trial needs, judged on many simulated trials of each size."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator
from scipy.special import bdtr, betaincinv, ndtri

from symptomkit._util.options import Options, Several, keywords_of
from symptomkit._util.parallel import run_jobs
from symptomkit._util.printing import Printed
from symptomkit.errors import InputError
from symptomkit.states.fit import fit_states
from symptomkit.states.model.coding import MOST_CELLS
from symptomkit.states.model.options import MOST_STATES, Family, ModelOptions
from symptomkit.states.planning.simulated_trials import (
    INTERVAL,
    OUTCOMES,
    analyse_batch,
    batch_size,
    simulated_panel,
)
from symptomkit.states.results.facade import StatesFit
from symptomkit.states.simulate import Scenario

_LARGE_TRIAL = 4000  # visits
_RANDOM_STARTS = 2


class PlanOptions(Options):
    sizes: Several[Annotated[int, Field(ge=10, le=100_000)]] = Field(
        (120, 240, 480), min_length=1, max_length=12, description="Patients in both arms together."
    )
    acts_on: Literal["states", "items", "both"] = Field(
        "states",
        description="Whether the treatment moves patients between states, shifts every item, or both.",
    )
    odds_ratio: float = Field(
        0.5,
        ge=0.01,
        le=100,
        description="Of not being in the low state at the next visit, of each item, or of both.",
    )
    dropout: float = Field(0.1, ge=0, le=0.9, description="The share who withdraw at each later visit.")
    n_visits: int | None = Field(
        None, ge=2, le=1000, description="Visits, with the baseline. Unset, as in the source."
    )
    treatment_model: Literal["change", "randomised"] = Field(
        "randomised", description="Whether the analysis adjusts for baseline, or is of the change from it."
    )
    family: Family | None = Field(
        None, description="The family of the state model. Unset, the fit's, or else plain."
    )
    n_trials: int = Field(
        100,
        ge=10,
        le=10_000,
        description="Trials simulated at each size with the effect, and as many without.",
    )
    n_state_trials: int = Field(
        50, ge=1, le=10_000, description="How many of those with the effect also get the slower state model."
    )

    @model_validator(mode="after")
    def _has_an_effect(self) -> Self:
        if self.odds_ratio == 1:
            raise InputError("An `odds_ratio` of 1 is no effect, and that case is always simulated as well.")
        return self


@dataclass(frozen=True, eq=False, repr=False)
class Plan(Printed):
    options: PlanOptions
    scenario: Scenario  # with the treatment's effect
    names: tuple[str, ...]  # of its states
    model: ModelOptions  # the state model of each trial
    trials: (
        pd.DataFrame
    )  # a row for each simulated trial; `fault` is missing where the state model was not fitted
    table: pd.DataFrame  # by measure and patients: estimate, and its 95% Monte Carlo interval

    @property
    def n_state_trials(self) -> int:
        return min(self.options.n_trials, self.options.n_state_trials)

    def patients_for(self, power: float = 0.8) -> pd.Series:
        """The size that gives this power, with its Monte Carlo interval. NaN outside the simulated sizes."""
        curve = self.table.loc["power"]
        # The probit of a test's power is nearly a straight line in the root of the size.
        probits = ndtri(curve.clip(0.001, 0.999).cummax())
        roots = [
            np.interp(ndtri(power), probits[column], np.sqrt(curve.index), np.nan, np.nan)
            for column in ("estimate", "upper", "lower")
        ]
        return pd.Series(np.ceil(np.square(roots).round(6)), INTERVAL, name="patients")

    _digits, _most_rows = 3, None

    def _summary(self) -> list[str | pd.DataFrame]:
        return [self.table["estimate"].unstack(sort=False)]


@keywords_of(PlanOptions)
def plan_trial(truth: StatesFit | Scenario, *, seed: int = 0, **keys: Any) -> Plan:
    """Simulate two-arm trials whose control arm follows `truth`, and analyse each as the report would.

    Parameters
    ----------
    truth
        A fit of an earlier study, or a `Scenario` of typed-in probabilities.
    seed
        The same seed gives the same trials.
    """
    if not isinstance(truth, StatesFit | Scenario):
        raise InputError(f"A plan starts from a fit or a Scenario, not from a {type(truth).__name__}.")
    options = PlanOptions.of(keys)
    null = _control_scenario(truth, options)
    treated = _with_effect(null, options)
    model = _model(truth, null, options)
    n_large = max(_LARGE_TRIAL // null.n_visits, 20)
    large = fit_states(simulated_panel(_anonymous(null), n_large, [seed]), seed=seed, **model.model_dump())
    large = replace(large, options=model.but(starts=_RANDOM_STARTS))
    jobs = [
        (n_patients, effect, first)
        for n_patients, effect in product(sorted(options.sizes, reverse=True), (True, False))
        for first in range(0, options.n_trials, batch_size(n_patients))
    ]
    run = partial(_run, _anonymous(null), _anonymous(treated), large, options)
    trials = pd.concat(run_jobs(run, jobs, "Simulating trials"), ignore_index=True)
    trials = trials.sort_values("patients", kind="stable", ignore_index=True)
    n_states = len(null.initial)
    names = truth.names if isinstance(truth, StatesFit) else tuple(f"state {s + 1}" for s in range(n_states))
    return Plan(options, treated, names, model, trials, _summary(trials, options, n_states))


def _control_scenario(truth: StatesFit | Scenario, options: PlanOptions) -> Scenario:
    if isinstance(truth, StatesFit):
        if len(truth.coding.visits) == 1:
            raise InputError("A fit of one visit says nothing of transitions. Type the probabilities in.")
        truth = Scenario.from_fit(truth)
    if not truth.profiles or not 1 <= len(truth.initial) <= MOST_STATES:
        raise InputError(f"A plan needs at least one item in `profiles`, and 1 to {MOST_STATES} states.")
    if len(truth.initial) == 1 and options.acts_on != "items":
        raise InputError('With one state a treatment cannot move patients: set `acts_on` to "items".')
    n_visits = options.n_visits or truth.n_visits
    if not 2 <= n_visits <= MOST_CELLS / max(options.sizes):
        raise InputError(
            f"`n_visits` must be 2 or more, and the limit of `sizes` times `n_visits` is {MOST_CELLS:,}."
        )
    changes = {
        "arm_effects": {"control": 0.0, "treated": 0.0},
        **{key: {} for key in ("arm_moves", "arm_deaths", "arm_baselines", "arm_transitions")},
        "dropout": options.dropout,
        "n_visits": n_visits,
    }
    return Scenario.of(truth.model_dump() | changes)


def _with_effect(null: Scenario, options: PlanOptions) -> Scenario:
    changes: dict[str, Any] = {}
    if options.acts_on != "states":
        changes["arm_effects"] = {"control": 0.0, "treated": np.log(options.odds_ratio)}
    if options.acts_on != "items":
        moves = np.array(null.transition)
        moves[:, null.burden.argmin()] /= options.odds_ratio
        changes["arm_transitions"] = {"treated": (moves / moves.sum(axis=1, keepdims=True)).tolist()}
    return Scenario.of(null.model_dump() | changes)


def _model(truth: StatesFit | Scenario, null: Scenario, options: PlanOptions) -> ModelOptions:
    """As in a report, treatment may act on the items and on the states, whichever it truly does."""
    fitted = truth.options if isinstance(truth, StatesFit) else ModelOptions.of({"n_states": 1})
    place = {item: f"item {j}" for j, item in enumerate(null.profiles)}
    attributes = {
        name: {place[item]: members[item] if isinstance(members, dict) else 1.0 for item in members}
        for name, members in (fitted.attributes or null.domains).items()
    }
    return ModelOptions.of(
        {
            "n_states": len(null.initial),
            "family": options.family or fitted.family,
            "attributes": attributes,
            "random_effect": "normal" if null.variance > 1e-4 else "none",
            "treatment": "arm",
            "control": "control",
            "treatment_model": options.treatment_model,
            "followed_to_end": False,
        }
    )


def _anonymous(scenario: Scenario) -> Scenario:
    """An item's own name, such as "arm", could be that of another column of the simulated table."""
    profiles = {f"item {j}": rows for j, rows in enumerate(scenario.profiles.values())}
    values = dict(zip(profiles, map(tuple, scenario.levels.values()), strict=True))
    return scenario.model_copy(update={"profiles": profiles, "values": values, "domains": {}})


def _run(
    null: Scenario, treated: Scenario, large: StatesFit, options: PlanOptions, job: tuple[int, bool, int]
) -> pd.DataFrame:
    n_patients, effect, first = job
    n_trials = min(batch_size(n_patients), options.n_trials - first)
    n_state_trials = options.n_state_trials - first if effect else 0
    seed = [large.seed, n_patients, effect, first]
    rows = analyse_batch(treated if effect else null, large, n_patients, n_trials, n_state_trials, seed)
    trials = pd.DataFrame(rows, columns=["patients", "has_effect", *OUTCOMES])
    return trials.assign(
        patients=n_patients, has_effect=effect, effect_width=trials["upper"] - trials["lower"]
    )


def _summary(trials: pd.DataFrame, options: PlanOptions, n_states: int) -> pd.DataFrame:
    """A trial that gives no interval finds nothing, and stays in the denominator."""
    trials = trials.set_index("patients")
    treated, null = trials[trials["has_effect"]], trials[~trials["has_effect"]]
    fitted = treated[treated["fault"].notna()]  # with the state model

    def found(trials: pd.DataFrame, model: str = "") -> pd.Series:
        return trials[f"{model}lower"] > 0 if options.odds_ratio > 1 else trials[f"{model}upper"] < 0

    events = {
        "power": found(treated),
        "false_findings": (null["lower"] > 0) | (null["upper"] < 0),
        "state_power": found(fitted, "state_"),
        "right_states": fitted["states_chosen"] == n_states,
        "fewer_states": fitted["states_chosen"] < n_states,
        "more_states": fitted["states_chosen"] > n_states,
        "unusable": fitted["fault"] != "",
    }
    amounts = {"effect": treated["estimate"], **treated.filter(like="_width")}
    rows = {
        (name, size): (_share if name in events else _median)(group.to_numpy())
        for name, values in (events | amounts).items()
        for size, group in values.groupby("patients")
    }
    index = pd.MultiIndex.from_tuples(list(rows), names=["measure", "patients"])
    return pd.DataFrame(list(rows.values()), index, INTERVAL)


def _share(events: np.ndarray) -> tuple[float, float, float]:
    """With Clopper and Pearson's interval."""
    k, n = events.sum(), len(events)
    return (
        k / n,
        betaincinv(k, n - k + 1, 0.025) if k else 0.0,
        betaincinv(k + 1, n - k, 0.975) if k < n else 1.0,
    )


def _median(values: np.ndarray) -> tuple[float, float, float]:
    """With the distribution-free interval between two order statistics, which needs six values."""
    values = np.sort(values[np.isfinite(values)])
    outside = int((bdtr(np.arange(len(values)), len(values), 0.5) <= 0.025).sum())
    lower, upper = (values[outside - 1], values[-outside]) if outside else (np.nan, np.nan)
    return np.median(values) if len(values) else np.nan, lower, upper
