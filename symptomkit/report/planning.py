"""The sections of the planning notebook, and the reading of its parameters."""

import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt

from symptomkit._util.options import Options
from symptomkit._util.text import count, interval, intervals, listed, number, percent
from symptomkit.errors import InputError
from symptomkit.figures.states.planning import interval_widths, power_curve, states_found
from symptomkit.report.blocks import Block, Figure, Findings, Listing, Prose, Section, Table
from symptomkit.report.states.analysis import StatesAnalysis
from symptomkit.states.planning.plan import Plan, PlanOptions, plan_trial
from symptomkit.states.results.facade import StatesFit, load_states
from symptomkit.states.simulate import Scenario
from symptomkit.study import load_study

TYPED = ("initial", "transition", "profiles", "variance")  # what a source takes the place of
_SHARES = {
    "power": "Power, mixed model",
    "false_findings": "False findings, mixed model",
    "state_power": "Power, state model",
    "right_states": "BIC finds the states",
    "fewer_states": "BIC finds fewer",
    "more_states": "BIC finds more",
    "unusable": "The states have no intervals",
}
_MEDIANS = {
    "effect": "Difference in score",
    "effect_width": "Width, difference",
    "transition_width": "Width, transitions",
    "profile_width": "Width, answers",
}
_TARGETS = {"items": "every item", "states": "being outside the low state at the next visit"}
_TARGETS["both"] = " and for ".join(_TARGETS.values())
_DECIMAL_COMMA = re.compile(r"(?<![\d,.])(\d),(?=\d+(?:[\s;]|,\s|$))")
_THOUSANDS_COMMA = re.compile(r"(?<=\b\d),(?=\d{3}\b)|,(?=0\d\d\b)")  # where "50,100" is two sizes
_plans: dict[str, Plan] = {}  # so that going back to an earlier choice costs nothing


class _Origin(Options):
    source: str = ""
    seed: NonNegativeInt = 0


class Planning:
    """The plan that the notebook's parameters give. Numbers may come as they were typed, in text."""

    def __init__(self, parameters: Mapping[str, Any]) -> None:
        given = {key: value for key, value in parameters.items() if value not in (None, "")}
        origin = _Origin.of({key: given.pop(key) for key in _Origin.model_fields if key in given})
        typed = {key: given.pop(key) for key in TYPED if key in given}
        options = {key: _read(key, value) for key, value in given.items()}
        options = PlanOptions.of(options).model_dump(exclude_none=True) | {"seed": origin.seed}
        truth: StatesFit | Scenario
        if source := origin.source.strip().strip("\"'"):
            path = Path(source).expanduser()
            truth = _fit_in(path)
            self.parameters = {"source": source} | options
            self.origin = f"the model of {path.name}, fitted to {count(truth.n_patients, 'patient')}"
            self.doubts = [f"In {path.name}: {notice.text}" for notice in truth.notices if notice.serious]
            key = repr((truth.point.tolist(), truth.options, truth.coding, options))
        else:
            if missing := [key for key in TYPED[:3] if key not in typed]:
                raise InputError(f"Fill in `{missing[0]}`, or start from an earlier study as `source`.")
            truth = Scenario.of({key: _read(key, value) for key, value in typed.items()})
            self.parameters = truth.model_dump(include={*TYPED}) | options
            self.origin, self.doubts, key = "the typed-in probabilities", [], repr(self.parameters)
        self._key, self._truth, self._options = key, truth, options

    @property
    def is_simulated(self) -> bool:
        return self._key in _plans

    @property
    def plan(self) -> Plan:
        if not self.is_simulated:
            _plans[self._key] = plan_trial(self._truth, **self._options)
        return _plans[self._key]


def findings(planning: Planning) -> Block:
    plan = planning.plan
    options, table, fitted = plan.options, plan.table, plan.trials["fault"].dropna()
    enough = table.loc["power"].query("estimate >= 0.8").index
    size = enough[0] if len(enough) else max(options.sizes)
    effect = table.loc[("effect", size), "estimate"]

    def share(measure: str) -> str:
        return interval(*table.loc[measure, size], style=percent)

    sentences = [
        f"With an odds ratio of {options.odds_ratio:g} for {_TARGETS[options.acts_on]}, 80% power in the "
        f"mixed model needs {_size_needed(plan)}.",
        f"At {size:,} patients the mixed model found the effect in {share('power')} of {options.n_trials:,} "
        f"simulated trials, and in {share('false_findings')} of as many where the treatment did nothing. "
        f"The median difference in score was {number(effect)}, and the median width of its "
        f"interval {interval(*table.loc['effect_width', size])}.",
        f"The state model was fitted to {plan.n_state_trials:,} of the trials with the effect. It found the "
        f"effect in {share('state_power')}, and BIC found the {count(plan.model.n_states, 'state')} in "
        f"{share('right_states')}.",
    ]
    cautions = list(planning.doubts)
    if len(faults := fitted[fitted != ""].value_counts()):
        cautions.append(
            f"In {faults.sum():,} of {len(fitted):,} simulated trials the states had no intervals "
            f"({listed(f'{fault}: {n:,}' for fault, n in faults.items())}). Those trials stay in the "
            "denominator."
        )
    if len(liberal := table.loc["false_findings"].query("lower > 0.05").index):
        cautions.append(
            f"False findings were clearly above 5% with {listed(f'{n:,}' for n in liberal)} patients, which "
            "flatters the power there."
        )
    note = Prose("Brackets hold 95% Monte Carlo intervals, which narrow as more trials are simulated.")
    return Section([Findings(sentences, cautions), note])


def power(planning: Planning) -> Block:
    caption = (
        "The share of trials whose 95% interval for the difference in score excludes zero: on the true side "
        "when there is an effect, and on either side when there is none. Dotted lines mark 80% and 5%."
    )
    return _figure(planning, power_curve, caption)


def states(planning: Planning) -> Block:
    caption = "What BIC chooses, among the true number of states, one fewer and one more."
    return _figure(planning, states_found, caption)


def widths(planning: Planning) -> Block:
    caption = (
        "The median width of the 95% intervals, over the usable fits. For the probabilities, each trial "
        "gives the mean of its intervals' widths."
    )
    return _figure(planning, interval_widths, caption)


def results(planning: Planning) -> Block:
    table, n_trials = planning.plan.table, planning.plan.options.n_trials
    rows = {name: intervals(table.loc[measure], style=percent) for measure, name in _SHARES.items()}
    rows |= {name: intervals(table.loc[measure]) for measure, name in _MEDIANS.items()}
    shown = pd.DataFrame(rows).T.rename(columns=lambda size: count(size, "patient")).rename_axis(columns=None)
    caption = (
        f"Shares, and then medians, with 95% Monte Carlo intervals. At each size the mixed model had "
        f"{n_trials:,} simulated trials, and the state model {planning.plan.n_state_trials:,}."
    )
    return Table(table, caption, shown)


def assumptions(planning: Planning) -> Block:
    plan = planning.plan
    scenario, names = plan.scenario, list(plan.names)
    text = (
        f"The control arm follows {planning.origin}. Two equal arms are seen at {scenario.n_visits} visits. "
        f"Between one visit and the next, {percent(scenario.dropout)} of the remaining patients withdraw at "
        f'random. The low state is "{names[scenario.burden.argmin()]}". The patient intercept has a '
        f"variance of {number(scenario.variance)}, and the analysis takes the {plan.model.family} family. "
        f'For the same analysis of the real trial, set treatment_model = "{plan.model.treatment_model}".'
    )
    rows = {("Both arms", "at the first visit"): scenario.initial}
    moves = {"control" if scenario.arm_transitions else "both arms": scenario.transition}
    for arm, matrix in (moves | scenario.arm_transitions).items():
        rows |= {(arm.capitalize(), f"after {name}"): row for name, row in zip(names, matrix, strict=True)}
    if scenario.death:
        rows["Both arms", "risk of dying before the next visit"] = scenario.death
    chain = pd.DataFrame(list(rows.values()), pd.MultiIndex.from_tuples(list(rows)), names)
    means = [table @ np.linspace(0, 1, table.shape[1]) for table in scenario.level_probabilities.values()]
    profiles = pd.DataFrame(means, pd.Index(list(scenario.profiles), name="Item"), names)
    return Section(
        [
            Prose(text),
            Table(chain, "The probability of each state."),
            Table(
                profiles,
                "The probability of each item in each state (for a graded item, its mean from 0 to 1), "
                "at the first visit and for a patient with an intercept of 0.",
            ),
        ]
    )


def parameters(planning: Planning) -> Block:
    lines = (f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in planning.parameters.items())
    return Listing("\n".join(lines))


def _figure(planning: Planning, draw: Callable[[Plan], Any], caption: str) -> Block:
    caption += " Bars are 95% Monte Carlo intervals."
    return Figure(draw(planning.plan), caption)


def _size_needed(plan: Plan) -> str:
    needed, sizes = plan.patients_for(0.8), sorted(plan.options.sizes)
    below, above = f"at most {sizes[0]:,}", f"more than {sizes[-1]:,}"
    if np.isnan(needed["estimate"]):
        reached = plan.table.loc[("power", sizes[0]), "estimate"] >= 0.8
        return f"{below if reached else above} patients; try {'smaller' if reached else 'larger'} sizes"
    lower = below if np.isnan(needed["lower"]) else number(needed["lower"], 0)
    upper = above if np.isnan(needed["upper"]) else number(needed["upper"], 0)
    return f"about {number(needed['estimate'], 0)} patients in all ({lower} to {upper})"


def _fit_in(path: Path) -> StatesFit:
    if path.suffix.lower() == ".json":
        return load_states(path)
    study = load_study(path)
    if study.states is None:
        raise InputError(f"{path.name} has no [states] section.")
    return StatesAnalysis(study).fit


def _read(key: str, value: Any) -> Any:
    """Text as the numbers that it stands for. A row takes a line, and an item's starts with "name:"."""
    if not isinstance(value, str) or key in ("acts_on", "treatment_model", "family"):
        return value
    lines = [line for line in value.splitlines() if line.strip()]
    if key == "transition":
        return [_numbers(key, line) for line in lines]
    if key != "profiles":
        numbers = _numbers(key, _THOUSANDS_COMMA.sub("", value) if key in ("sizes", "n_trials") else value)
        return numbers if key in ("initial", "sizes") or len(numbers) != 1 else numbers[0]
    profiles = {}
    for line in lines:
        name, _, row = (part.strip() for part in line.rpartition(":"))
        if not name or name in profiles:
            raise InputError(
                f'In `profiles` each item needs its own name, as in "pain: 0.1, 0.8": not {line!r}.'
            )
        profiles[name] = _numbers(key, row)
    return profiles


def _numbers(key: str, text: str) -> list[float]:
    words = re.findall(r"[^\s,;]+(?: ?%)?", _DECIMAL_COMMA.sub(r"\1.", text))
    try:
        return [float(word[:-1]) / 100 if word.endswith("%") else float(word) for word in words]
    except ValueError:
        raise InputError(f"`{key}` takes numbers, such as 0.25 or 25%: not {text.strip()!r}.") from None
