"""An analysis's notebook in JupyterLab: its model's controls, beside a preview of the results."""

from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import Any

import ipywidgets as w

from symptomkit._util.options import as_list
from symptomkit.errors import InputError
from symptomkit.report.analysis import Analysis
from symptomkit.report.blocks import Caution, Output
from symptomkit.report.page import SectionFunction
from symptomkit.widgets.controls import Choice, Names, Typed, observed
from symptomkit.widgets.draft import Draft
from symptomkit.widgets.editor import Editor
from symptomkit.widgets.fields import INTERACTIONS
from symptomkit.widgets.form import Form
from symptomkit.widgets.view import View

_ONE_PATIENT = "One patient"
_MOST_LISTED = 2000


class Bench(Editor):
    """After each change the preview is drawn first, and then each section in turn."""

    def __init__(self, section: str, sections: ModuleType) -> None:
        super().__init__(section)
        self._sections = sections
        self._shown_version: object = None  # of the study that the preview is of
        self._last_fit: Any = None
        self._fitted: set[str] = set()  # what needs no first look, since its fit is at hand
        self._patient: str | None = None
        self.names, self.picker = self._form(section), Form(self._pick)
        self.tabs = observed(
            w.ToggleButtons(options=[*sections.PREVIEW, _ONE_PATIENT]), lambda _: self.refresh()
        )
        self.preview = View().add_class("sk-preview")
        choices = w.VBox([self.form[section], self.names]).add_class("sk-choices")
        controls = w.VBox([choices, self.saving]).add_class("sk-controls")
        results = w.VBox([self.tabs.add_class("sk-tabs"), self.runner, self.picker, self.preview])
        self._lower_half.children = [w.Box([controls, results.add_class("sk-results")]).add_class("sk-bench")]

    @property
    def fit(self) -> Any:
        return self.analysis.fit

    def _analysis_of(self, draft: Draft) -> Any:
        return self._sections.ANALYSIS(draft.study(), private=True)

    def _edit(self, form: Form, key: str, value: Any) -> None:
        super()._edit(form, key, value)
        if key in ("covariates", INTERACTIONS) and key.capitalize() in self.tabs.options:
            self.tabs.value = key.capitalize()  # the only tab that shows what such a tick does

    def _mark_out_of_date(self) -> None:
        super()._mark_out_of_date()
        self.preview.dim()
        if self._shown_version != self._version():
            self._dim()

    def _show_results(self, draft: Draft, data: Analysis) -> None:
        analysis, tab = self._analysis_of(draft), self.tabs.value
        with self.runner.showing():
            self._current, version = analysis, self._version()
            if tab != _ONE_PATIENT:
                self.picker.show([])
        key = repr((analysis.data_key, analysis.fit_key))
        if key not in self._fitted and (hasty := analysis.first_look(self._last_fit)):
            with suppress(InputError):  # the whole analysis may still succeed, or else says why not
                outputs = self._preview_of(hasty, tab)
                with self.runner.showing():
                    self.preview.show(outputs, "A first look, from a brief run of one model")
        outputs = self._preview_of(analysis, tab)
        with self.runner.showing():
            self._shown_version = version
            self.preview.show(outputs)
        self._last_fit = analysis.fit
        self._fitted.add(key)
        if self.section == "states":
            self._show_names(draft, analysis)

    def _preview_of(self, analysis: Any, tab: str) -> list[Output]:
        if tab == _ONE_PATIENT:
            return self._one_patient(analysis)
        return self._outputs(self._sections.PREVIEW[tab], analysis)

    def _outputs(self, section: SectionFunction, analysis: Any) -> list[Output]:
        draw = partial(super()._outputs, section, analysis)
        # The function is kept with its outputs, since the key has only its address, which could be reused.
        return analysis.cached((section, analysis.study, analysis.hasty), lambda: (draw(), section))[0]

    def _show_names(self, draft: Draft, analysis: Any) -> None:
        automatic, given = list(analysis.comparison.best.names), as_list(draft.section("states").get("names"))
        fault, earlier = analysis.why_not_renamed, draft.names_aside
        with self.runner.showing():
            names = given if len(given) == len(automatic) else automatic
            self.names.show([Names("names", names, automatic, label="Names of the states")])
            self.form["states"].leave_out("names")  # a line of text, until there were states to name
            if fault:
                self.names.say("names", fault)
            elif earlier and len(earlier) == len(automatic):
                text = "Your names were for other states, and will come back with that model."
                again = partial(self.change, self.names, "names", earlier)
                self.names.say("names", text, {"Use them for these too": again}, error=False)

    def _one_patient(self, analysis: Any) -> list[Output]:
        patients = {str(patient): patient for patient in analysis.panel.patients.tolist()}
        few = len(patients) <= _MOST_LISTED
        chosen = self._patient or next(iter(patients))
        menu = Choice("patient_shown", chosen, [(name, name) for name in patients], label="Patient")
        with self.runner.showing():
            self.picker.show([menu if few else Typed(menu.key, chosen, label=menu.label)])
        if chosen not in patients:
            return Caution(f"There is no patient {chosen} in these data.").outputs()
        try:
            return self._sections.patient(analysis, patients[chosen]).outputs()
        except InputError as error:
            return Caution(str(error)).outputs()

    def _pick(self, form: Form, key: str, patient: str | None) -> None:
        self._patient = patient
        self.refresh()
