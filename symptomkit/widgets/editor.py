"""The controls that set up a study: open it, say how its data are read, save it and render it."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from html import escape
from pathlib import Path
from threading import Thread
from typing import Any

import ipywidgets as w

from symptomkit.data import Panel
from symptomkit.data.draft.describe import describe
from symptomkit.data.draft.guess import with_candidate
from symptomkit.data.read.table import Unsettled
from symptomkit.errors import InputError
from symptomkit.lab import set_current_study
from symptomkit.report.analysis import Analysis, stamps
from symptomkit.report.blocks import Listing
from symptomkit.study import ANALYSES
from symptomkit.widgets.controls import button
from symptomkit.widgets.draft import SECTIONS, Draft
from symptomkit.widgets.fields import INTERACTIONS, main_terms
from symptomkit.widgets.form import Form, Message
from symptomkit.widgets.guessing import ask_if_open, guessed_afresh, guessed_again
from symptomkit.widgets.live import LivePage
from symptomkit.widgets.runner import Job, in_words
from symptomkit.widgets.saving import Saving
from symptomkit.widgets.sources import Opener, Sources, example, opened, usual_study
from symptomkit.widgets.study_controls import StudyControls
from symptomkit.widgets.values import Key


class Editor(LivePage):
    """Every control edits `draft`, and all that is shown is computed from `draft` alone."""

    def __init__(self, section: str | None = None) -> None:
        super().__init__()
        self.section = section  # the notebook's analysis
        self.draft = Draft(Path("study.toml"), {})
        self._earlier: list[Draft] = []  # for Undo
        self._request: tuple[str | Path, Mapping[str, Any]] | None = None  # of the notebook's cell
        self._usual: Path | None = None  # the folder's current study, as last seen
        self._stamps: object = None  # of the study's files, as last seen
        self._watcher = Thread(target=self._watch, daemon=True)
        # A key that two sections share is looked for in this notebook's own first.
        self.form = {name: self._form(name) for name in sorted(SECTIONS, key=lambda name: name != section)}
        self._controls = StudyControls(self.form, section, self.runner, self.refresh)
        if not section:
            self._controls.unfold()
        self._sources, self.saving = Sources(self.open), Saving(self._save, self._version)
        self.notice = Message()  # of a study other than the one that is open
        self._title, self._undo = w.HTML().add_class("sk-title"), button("Undo", self.undo)
        afresh = button("Guess afresh", partial(self.open, guessed_afresh))
        heading = w.HBox([self._title, self._undo, afresh, self._controls.detail.add_class("sk-key-detail")])
        self._lower_half = w.VBox([self.runner, self.saving])
        above = (self._sources, self.notice, self.message)
        self.widget.children += (*above, heading, self._controls, self._lower_half)

    @property
    def analysis(self) -> Any:
        """What the controls now give. This waits for the work under way, so that nothing is done twice."""
        self.runner.wait()
        return self._analysis_of(self.draft)

    @property
    def panel(self) -> Panel:
        return self.analysis.panel

    def begin(self, study: str | Path, overrides: Mapping[str, Any]) -> None:
        """What the notebook's cell does. Run again as it was, it keeps the choices made since."""
        if self._request != (study, overrides) or not self.draft.keys:
            self._request, self._usual = (study, overrides), usual_study(self.section)

            def first(now: Draft) -> Draft:
                path = Path(study) if study else self._usual or example(self.section or "states")
                draft = self._with_own_section(opened([path], now))
                return draft.overridden(self.section, overrides) if self.section else draft

            self.open(first, chosen=False)

    def appear(self) -> None:
        if not self._watcher.is_alive():
            self._watcher.start()
        super().appear()

    def open(self, opener: Opener, chosen: bool = True) -> None:
        """A study that the user has `chosen` becomes the folder's current one."""

        def job() -> None:
            try:
                draft = self._with_own_section(opener(self.draft))
            except (InputError, OSError) as error:
                if not self.draft.keys:
                    raise
                with self.runner.showing():  # the study that was open stays open
                    self.notice.say(in_words(error))
            else:
                with self.runner.showing():
                    self._take(draft)
                    if draft.saved is None:  # the user should go through the guesses
                        self._controls.unfold()
                    elif chosen:
                        self._make_current()
            self._follow()

        self._cause = None
        self.notice.say()
        self._start(job)

    def undo(self) -> None:
        with self.runner.lock:
            if self._earlier:
                earlier = self._earlier.pop()
                same_file = earlier.path == self.draft.path and self.draft.saved is not None
                self.draft = replace(self.draft, keys=earlier.keys) if same_file else earlier
                self.saving.name.value, self._cause = self.draft.path.name, None
                self.refresh()

    def notice_changes(self) -> None:
        """Take in what another notebook or program has written: this study, its data, or another study."""
        with self.runner.lock:
            pinned = self._request and self._request[0]
            if not pinned and (usual := usual_study(self.section)) != self._usual:
                self._usual = usual
                if usual and usual.resolve() != self.draft.path.resolve():
                    follow = partial(self.open, lambda _: Draft.read(usual), chosen=False)
                    if self.draft.keys == self.draft.saved:
                        follow()
                        return
                    text = f"Another notebook has moved on to {usual}, but this one has unsaved changes."
                    self.notice.say(text, {f"Open {usual.name}": follow}, error=False)
            if self._stamps is not None and self._stamps != self._file_stamps():
                self._stamps, self._cause = self._file_stamps(), None
                self.refresh()

    def _watch(self) -> None:
        while True:
            time.sleep(1)
            with suppress(OSError):  # such as a network drive that is away for a moment
                self.notice_changes()

    def _file_stamps(self) -> object:
        return stamps([self.draft.path, *self.draft.files])

    def _version(self) -> str:
        return repr((self.draft.path, self.draft.keys, stamps(self.draft.files)))

    def _with_own_section(self, draft: Draft) -> Draft:
        if not self.section or self.section in draft.keys:
            return draft
        kept = [] if draft.saved is None else [name for name in ANALYSES if name in draft.keys]
        return draft.with_analyses([*kept, self.section])

    def _take(self, draft: Draft) -> None:
        if self.draft.keys and draft != self.draft:
            self._earlier.append(self.draft)
        if draft.path != self.draft.path or not self.draft.keys:
            self.saving.name.value = draft.path.name
        self.draft = draft

    def _make_current(self) -> None:
        set_current_study(self.draft.path)
        self._usual = usual_study(self.section)

    def _save(self, name: str) -> Path:
        with self.runner.lock:
            ask_if_open(self.draft)
            self.draft = self.draft.save(name)
            self.saving.name.value = self.draft.path.name
            self._make_current()
            self.notice.say()
            self._sources.list_studies()
            self.refresh()
            return self.draft.path

    def _edit(self, form: Form, key: str, value: Any) -> None:
        draft, section = self.draft, form.name
        if key == "analyses":
            draft = draft.with_analyses(value or [])
        elif key == INTERACTIONS:
            terms = main_terms(draft.section(section).get("covariates")) + (value or [])
            draft = draft.edited(section, "covariates", terms or None)
        elif key == "covariates" and INTERACTIONS in form.fields:
            draft = draft.with_terms(section, key, value or [])
        else:
            draft = draft.edited(section, key, value)
        self._take(draft)

    def _follow(self) -> None:
        with self.runner.showing():
            self._stamps = self._file_stamps()
            self._mark_out_of_date()
        draft = self._with_own_section(guessed_again(self.draft.reread()))
        with self.runner.showing():
            self.draft = draft
            self._mark_out_of_date()
            state = "" if draft.keys == draft.saved else ", not saved"
            title = escape(str(draft.keys.get("title", "")))
            self._title.value = f"<b>{title}</b> ({escape(str(draft.path))}{state})"
            self._undo.disabled = not self._earlier
            self.saving.follow()
        try:
            ask_if_open(draft, within="data")
            data = Analysis(draft.data_alone())
            panel = data.panel
        except InputError:
            self._controls.show(draft, None)
            self._controls.unfold()
            raise
        self._controls.show(draft, panel)
        self._show_understood(data)
        ask_if_open(draft)
        self._show_results(draft, data)

    def _mark_out_of_date(self) -> None:
        self._controls.understood.dim()

    def _analysis_of(self, draft: Draft) -> Any:
        return Analysis(draft.study())

    def _show_results(self, draft: Draft, data: Analysis) -> None:
        """Once the data have been read. With no model to fit, go as far as `symptomkit check`."""
        self._show_understood(data, draft.study().check(data.panel))

    def _show_understood(self, data: Analysis, more: Sequence[str] = ()) -> None:
        text = "\n\n".join([data.cached("understood", lambda: describe(data.panel)), *more])
        with self.runner.showing():
            self._controls.understood.show(Listing(text).outputs())

    def _remedies(self, error: Exception) -> dict[str, Job]:
        """A button for each likely answer."""
        if not isinstance(error, Unsettled):
            return {}
        form = next((form for form in self.forms if error.key in form.fields), self.form["data"])
        key, old = Key(SECTIONS[form.name], error.key), self.draft.section(form.name).get(error.key)
        written = [f"{key.name} = {key.write(candidate)}" for candidate in error.candidates]
        return {
            name: partial(self.change, form, key.name, with_candidate(key.name, old, candidate), answer=True)
            for name, candidate in zip(getattr(error, "names", ()) or written, error.candidates, strict=False)
        }

    def _go_to(self, form: Form, key: str) -> None:
        if form.name != self.section:
            self._controls.unfold()
        super()._go_to(form, key)
