"""The planning notebook's page: controls that its sections follow or, under papermill, the sections alone."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import ipywidgets as w
from IPython.display import display

from symptomkit.report.blocks import Block, Prose
from symptomkit.report.planning import Planning
from symptomkit.widgets import is_live
from symptomkit.widgets.form import Choice, Field, Form, Setter, Typed
from symptomkit.widgets.runner import Runner
from symptomkit.widgets.view import View, style

Section = Callable[[Planning], Block]


def open_plan(**parameters: Any) -> "StillPlan | LivePlan":
    if not is_live():
        return StillPlan(Planning(parameters))
    page = LivePlan(parameters)
    display(page.widget)
    return page


@dataclass(frozen=True)
class StillPlan:
    planning: Planning

    def show(self, section: Section) -> Block:
        return section(self.planning)


class LivePlan:
    """A change of any control drops the simulation under way, and starts another."""

    _planning: Planning

    def __init__(self, parameters: dict[str, Any]) -> None:
        self._parameters = {key: _as_text(value) for key, value in parameters.items()}
        self._views: dict[Section, View] = {}
        self._truth, self._design, self._runner = Form(self._edit), Form(self._edit), Runner()
        titles = [w.HTML(f"<b>{text}</b>").add_class("sk-title") for text in ("The control arm", "The trial")]
        parts = [style(), titles[0], self._truth, titles[1], self._design, self._runner]
        self.widget = w.VBox(parts).add_class("sk-workbench")
        self._refresh()

    def show(self, section: Section) -> View:
        """A view of the section that stays up to date."""
        if section not in self._views:
            self._views[section] = view = View()
            view.show(Prose("Not simulated yet. The line under the controls says why.").outputs())
            view.dim()
            self._runner.then(partial(self._draw, section))
        return self._views[section]

    def _edit(self, key: str, value: Any) -> None:
        self._parameters["source" if key == "path" else key] = value
        self._refresh()

    def _refresh(self) -> None:
        self._truth.show(_truth_fields(self._parameters))
        self._design.show(_design_fields(self._parameters))
        self._runner.start(partial(self._simulate, dict(self._parameters)))
        for section in self._views:
            self._runner.then(partial(self._draw, section))

    def _simulate(self, parameters: dict[str, Any]) -> None:
        with self._runner.showing():
            for view in list(self._views.values()):
                view.dim()
        planning = Planning(parameters)
        with self._runner.showing():
            self._planning = planning

    def _draw(self, section: Section) -> None:
        outputs = section(self._planning).outputs()
        with self._runner.showing():
            self._views[section].show(outputs)


@dataclass(frozen=True)
class _Lines(Field):
    def build(self, tell: Setter) -> w.Widget:
        box = w.Textarea(self.value or "", rows=6, continuous_update=False, layout={"width": "auto"})
        box.observe(lambda change: tell(change["new"]), "value")
        return box


def _truth_fields(values: dict[str, Any]) -> list[Field]:
    found = (
        path for pattern in ("*.toml", "examples/*.toml", "*.json") for path in sorted(Path().glob(pattern))
    )
    files = [(str(path), str(path)) for path in found if path.stem != "pyproject"]
    fields = [
        Choice("source", "Start from", values.get("source"), [("Typed-in probabilities", None), *files]),
        Typed("path", "or give a path", values.get("source"), hint="study.toml or fit.json, then Enter"),
    ]
    if values.get("source"):
        return fields
    return fields + [
        Typed("initial", "Share in each state at the first visit", values.get("initial")),
        Typed("variance", "Variance of the patient intercept", values.get("variance"), hint="0"),
        _Lines("transition", "Transitions: a line for each state left", values.get("transition")),
        _Lines("profiles", "Items: their probability in each state", values.get("profiles")),
    ]


def _design_fields(values: dict[str, Any]) -> list[Field]:
    effects = [("Moves between states", "states"), ("Every item, in any state", "items")]
    baselines = [("Each arm has its own", "change"), ("Shared, as randomised", "randomised")]
    return [
        Typed("sizes", "Patients in both arms together", values.get("sizes")),
        Typed("n_visits", "Visits", values.get("n_visits"), hint="as in the source, or 5"),
        Typed("dropout", "Share who withdraw at each visit", values.get("dropout")),
        Typed("n_trials", "Simulated trials at each size", values.get("n_trials")),
        Choice("acts_on", "The treatment acts on", values.get("acts_on"), effects),
        Typed("odds_ratio", "Odds ratio (under 1 is a benefit)", values.get("odds_ratio")),
        Choice("treatment_model", "Baseline in the analysis", values.get("treatment_model"), baselines),
        Typed("seed", "Seed", values.get("seed")),
    ]


def _as_text(value: Any) -> str | None:
    """A parameter as someone would type it."""
    if isinstance(value, dict):
        return "\n".join(f"{name}: {_as_text(row)}" for name, row in value.items())
    if isinstance(value, list | tuple):
        between = "\n" if any(isinstance(part, list | tuple) for part in value) else ", "
        return between.join(str(_as_text(part)) for part in value)
    return None if value in (None, "") else str(value)
