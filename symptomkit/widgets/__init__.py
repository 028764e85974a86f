"""Controls that edit a study, and notebook sections that follow them."""

from pathlib import Path
from types import ModuleType

from symptomkit.report.page import Page
from symptomkit.study import load_study


def open_page(study: str | Path, sections: ModuleType) -> Page:
    """A notebook's page, for `symptomkit.report.states` or `.consistency`."""
    return Page(sections.ANALYSIS(load_study(study)))
