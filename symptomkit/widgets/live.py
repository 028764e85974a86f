"""A notebook in JupyterLab: controls, and sections that follow them."""

import asyncio
import re
from functools import cache, partial
from typing import Any, Self

import ipywidgets as w
from IPython.display import display

from symptomkit._util.parallel import Cancelled
from symptomkit.report.blocks import Caution, Output
from symptomkit.report.page import SectionFunction, as_block
from symptomkit.widgets.form import Form, Message
from symptomkit.widgets.notebook import answer_controls_during_cells
from symptomkit.widgets.runner import Job, Runner, in_words
from symptomkit.widgets.view import View, scripts

# `levels`, the key 'items', states.family, or any word with an underscore
_NAMED_KEY = re.compile(r"`(\w+)|key '(\w+)|\b(?:data|states|consistency|report)\.(\w+)|\b([a-z]+_[a-z_]+)")


class LivePage:
    """A change of any control drops the work under way, runs `_follow`, and draws each section again."""

    def __init__(self) -> None:
        self.runner = Runner(self.refresh, self._explain).add_class("sk-main")
        self.message = Message()  # for what no one control caused
        self.forms: list[Form] = []
        self.widget = w.VBox([scripts()]).add_class("sk-workbench")
        self._views: dict[SectionFunction, View] = {}
        self._current: Any = None  # what the sections are given
        self._cause: tuple[Form, str] | None = None  # the control that was changed last

    @classmethod
    @cache
    def of_this_notebook(cls, *arguments: Any) -> Self:
        """One page a kernel, so that running its cell again leaves no section behind, and loses no choice."""
        return cls(*arguments)

    def appear(self) -> None:
        answer_controls_during_cells()
        display(self.widget)

    def show(self, section: SectionFunction) -> View:
        """A view of the section that stays up to date."""
        with self.runner.lock:
            if section not in self._views:
                self._views[section] = View()
                self._views[section].dim("Not computed yet")
                self.runner.then(partial(self._draw, section))
            return self._views[section]

    async def ready(self) -> None:
        """Wait for the results. A kernel hears the controls, and Cancel, only while a cell awaits."""
        while self.runner.busy:
            await asyncio.sleep(0.1)

    def refresh(self) -> None:
        self._start(self._follow)

    def _follow(self) -> None:
        """Bring the controls and `_current` into line with the choices."""
        raise NotImplementedError

    def _edit(self, form: Form, key: str, value: Any) -> None:
        raise NotImplementedError

    def _form(self, name: str = "") -> Form:
        self.forms.append(Form(self.change, name))
        return self.forms[-1]

    def change(self, form: Form, key: str, value: Any, answer: bool = False) -> None:
        """What a control does. After the `answer` to a message, the next message takes the same place."""
        with self.runner.lock:
            self._cause = self._cause if answer else (form, key)
            self._edit(form, key, value)
            self.refresh()

    def _start(self, job: Job) -> None:
        with self.runner.lock:
            self.message.say()
            for form in self.forms:
                form.clear_message()
            self.runner.start(job)
            for section in self._views:
                self.runner.then(partial(self._draw, section))

    def _dim(self) -> None:
        for view in self._views.values():
            view.dim()

    def _outputs(self, section: SectionFunction, analysis: Any) -> list[Output]:
        return as_block(section(analysis)).outputs()

    def _draw(self, section: SectionFunction, provisional: str = "") -> None:
        try:
            outputs = self._outputs(section, self._current)
        except Cancelled:
            raise
        except Exception as error:  # one section's fault does not hide the others
            outputs = Caution(in_words(error)).outputs()
        with self.runner.showing():
            self._views[section].show(outputs, provisional)

    def _explain(self, error: Exception) -> None:
        """Beside the control that was changed, with a way to each other control that the message names."""
        text, actions = self._worded(error), dict(self._remedies(error))
        for key in dict.fromkeys("".join(groups) for groups in _NAMED_KEY.findall(in_words(error))):
            if form := next((form for form in self.forms if key in form.fields), None):
                form.reveal(key)
                if (form, key) != self._cause:
                    name = form.fields[key].label.partition(" (")[0] or key
                    actions[f"Go to: {name}"] = partial(self._go_to, form, key)
        if self._cause:
            self._cause[0].say(self._cause[1], text, actions)
        else:
            self.message.say(text, actions)

    def _worded(self, error: Exception) -> str:
        return in_words(error)

    def _remedies(self, error: Exception) -> dict[str, Job]:
        return {}

    def _go_to(self, form: Form, key: str) -> None:
        form.go_to(key)
