"""The planning notebook's page: controls that its sections follow or, under papermill, the sections alone."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import ipywidgets as w
import yaml

from symptomkit.errors import InputError
from symptomkit.report.page import Page
from symptomkit.report.planning import TYPED, Planning
from symptomkit.states.planning.plan import PlanOptions
from symptomkit.widgets.controls import Choice, Field, Lines, Typed, button
from symptomkit.widgets.draft import Keys, file_name
from symptomkit.widgets.fields import key_fields
from symptomkit.widgets.form import Form, Message, labelled
from symptomkit.widgets.live import LivePage
from symptomkit.widgets.notebook import is_live, refuse_unknown_parameters
from symptomkit.widgets.runner import in_words

_LABELS = {
    "source": "Start from",
    "initial": "Share in each state at the first visit",
    "variance": "Variance of the patient intercept",
    "transition": "Transitions (a line for each state left)",
    "profiles": "Items (their probability in each state)",
    "sizes": "Patients in both arms together",
    "n_visits": "Visits",
    "dropout": "Share who withdraw at each visit",
    "n_trials": "Simulated trials at each size",
    "n_state_trials": "Of those, with the state model",
    "acts_on": "The treatment acts on",
    "odds_ratio": "Odds ratio (under 1 is a benefit)",
    "treatment_model": "Baseline in the analysis",
    "family": "Model family",
    "seed": "Seed",
}
_FEW_TRIALS = {"n_trials": 20, "n_state_trials": 1}
_KEY = re.compile(r"`(\w+)`|(?:[Tt]he key )'(\w+)'|^(?:In )?([a-z_]+)\b")


def open_plan(**parameters: Any) -> "Page | Planner":
    """A plan's page, with `show(section)`. `parameters` are those of planning.ipynb's first cell."""
    if not is_live():
        refuse_unknown_parameters(parameters)
        return Page(Planning(parameters))
    page = Planner.of_this_notebook()
    page.begin(parameters)
    page.appear()
    return page


class Planner(LivePage):
    """A plan is kept as the file of parameters that `papermill -f` takes."""

    def __init__(self) -> None:
        super().__init__()
        self.parameters: Keys = {}  # as typed
        self._request: Keys | None = None  # of the notebook's cell
        self._path: Path | None = None  # the file that was last opened or saved
        self.truth, self.design, self._kept = (
            self._form(),
            self._form(),
            Form(lambda _, __, name: self.open(name)),
        )
        self.name, self.saved = w.Text("plan.yaml"), Message()
        saving = [labelled("Keep it as", self.name).add_class("sk-key-name"), button("Save plan", self.save)]
        self.widget.children += (
            w.Box([self._kept, *saving, self.runner]).add_class("sk-form").add_class("sk-save"),
            self.saved,
            self.message,
            labelled("The control arm", self.truth).add_class("sk-section"),
            labelled("The trial", self.design).add_class("sk-section"),
        )

    @property
    def analysis(self) -> Planning:
        self.runner.wait()
        return Planning(self.parameters)

    def begin(self, parameters: Keys) -> None:
        """What the notebook's cell does. Run again as it was, it keeps what has been typed since."""
        if self._request != parameters:
            self._request = parameters
            self._take(parameters)

    def open(self, name: str) -> None:
        """What the file lacks is as the notebook's cell has it, just as under papermill."""
        try:
            parameters = yaml.safe_load(Path(name).read_bytes())
        except (OSError, yaml.YAMLError):
            parameters = None
        if not isinstance(parameters, dict) or not parameters.keys() & _LABELS:
            self.saved.say(f"{name} is not a plan.")
            self._list_plans()
            return
        self._path, self.name.value = Path(name), name
        self._take((self._request or {}) | parameters)

    def save(self) -> None:
        """As it was typed, so that a plan can be kept while it is unfinished or still running."""
        try:
            path = Path(file_name(self.name.value, ".yaml"))
            if path.exists() and path != self._path:
                raise InputError(f"{path} exists already. Choose another name.")
            path.write_text(yaml.safe_dump(self.parameters, sort_keys=False, allow_unicode=True), "utf-8")
        except (InputError, OSError) as error:
            self.saved.say(in_words(error))
        else:
            self._path = path
            self.saved.say(f"Saved {path}.", error=False)
            self._list_plans()

    def _take(self, parameters: Keys) -> None:
        self.parameters, self._cause = {key: _as_text(value) for key, value in parameters.items()}, None
        self.saved.say()
        self._list_plans()
        self.refresh()

    def _list_plans(self) -> None:
        plans = [("Choose…", None), *((path.name, path.name) for path in sorted(Path().glob("*.yaml")))]
        self._kept.show([Choice("plan", None, plans, label="Open a kept plan")])

    def _edit(self, form: Form, key: str, value: Any) -> None:
        self.parameters = self.parameters | {"source" if key == "path" else key: value}
        self.saved.say()

    def _follow(self) -> None:
        with self.runner.showing():
            parameters = self.parameters
            self._dim()
            self.truth.show(_truth_fields(parameters))
            self.design.show(_design_fields(parameters), every=True)
        planning = Planning(parameters)
        if not planning.is_simulated and int(planning.parameters["n_trials"]) > _FEW_TRIALS["n_trials"]:
            self._simulate(Planning(parameters | _FEW_TRIALS))
            for section in list(self._views):
                self._draw(section, "A first look, from a few trials")
        self._simulate(planning)

    def _simulate(self, planning: Planning) -> None:
        _ = planning.plan
        with self.runner.showing():
            self._current = planning

    def _worded(self, error: Exception) -> str:
        """With the controls' labels for the parameters' names."""

        def label(match: re.Match[str]) -> str:
            key = match[1] or match[2] or match[3]
            return f"“{_LABELS[key].partition(' (')[0]}”" if key in _LABELS else match[0]

        return _KEY.sub(label, in_words(error))


def _truth_fields(values: Keys) -> list[Field]:
    found = (
        path for pattern in ("*.toml", "examples/*.toml", "*.json") for path in sorted(Path().glob(pattern))
    )
    files = [(str(path), str(path)) for path in found if path.stem != "pyproject"]
    source = values.get("source")
    fields = [
        Choice("source", source, [("Typed-in probabilities", None), *files], label=_LABELS["source"]),
        Typed("path", source, hint="study.toml or fit.json, then Enter", label="or give a path"),
    ]
    kinds = {"initial": Typed, "variance": Typed, "transition": Lines, "profiles": Lines}
    return fields + [
        kind(key, values.get(key), label=_LABELS[key]) for key, kind in kinds.items() if not source
    ]


def _design_fields(values: Keys) -> list[Field]:
    """Numbers stay text, since `Planning` reads them as people type them."""
    keys = {key: value for key, value in values.items() if key not in ("source", *TYPED)}
    fields = key_fields(PlanOptions, keys, _LABELS, [])
    return [replace(field, typed=None) if isinstance(field, Typed) else field for field in fields]


def _as_text(value: Any) -> str | None:
    """A parameter as someone would type it."""
    if isinstance(value, dict):
        return "\n".join(f"{name}: {_as_text(row)}" for name, row in value.items())
    if isinstance(value, list | tuple):
        between = "\n" if any(isinstance(part, list | tuple) for part in value) else ", "
        return between.join(str(_as_text(part)) for part in value)
    return None if value in (None, "") else str(value)
