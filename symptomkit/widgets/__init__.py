"""Controls that edit a study, and notebook sections that follow them. Under papermill none is built."""

from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from IPython import get_ipython
from IPython.display import display

from symptomkit.errors import InputError
from symptomkit.report.page import Page
from symptomkit.study import load_study

if TYPE_CHECKING:
    from symptomkit.widgets.live import LivePage


def is_live() -> bool:
    """Whether someone is at this notebook: JupyterLab offers a keyboard, and papermill does not."""
    kernel = getattr(get_ipython(), "kernel", None)
    return bool(kernel and kernel.get_parent()["content"].get("allow_stdin"))


def open_page(study: str | Path, sections: ModuleType) -> "Page | LivePage":
    """The page of `symptomkit.report.states` or `.consistency`. In JupyterLab this shows its controls."""
    name = sections.__name__.rpartition(".")[2]
    if is_live():
        from symptomkit.widgets.live import LivePage

        page = LivePage(study, name, sections)
        display(page.widget)
        return page
    if not study:
        raise InputError("Name the study file, as in: papermill states.ipynb out.ipynb -p study study.toml")
    loaded = load_study(study)
    if name not in loaded.analyses:
        raise InputError(f"{loaded.path.name} has no [{name}] section.")
    return Page(sections.ANALYSIS(loaded))


def open_study(study: str | Path = "") -> None:
    """Show the controls that set up a study, without fitting anything."""
    if is_live():
        from symptomkit.widgets.editor import Editor

        editor = Editor()
        editor.begin(study)
        display(editor.widget)
