"""The sections that close every report."""

import hashlib
import platform
from importlib.metadata import version
from pathlib import PureWindowsPath
from typing import Any

import pandas as pd
import tomlkit

from symptomkit import __version__
from symptomkit.report.analysis import Analysis
from symptomkit.report.blocks import Bullets, Listing, Prose, Section, Table
from symptomkit.report.wording import count, listed

_LIBRARIES = ("numpy", "scipy", "pandas", "numba", "emcee", "plotly", "papermill")


def data_log(analysis: Analysis) -> Section:
    """What was read, and every recode and exclusion."""
    panel = analysis.panel
    size = f"{count(len(panel.patients), 'patient')} answered on {count(len(panel.responses), 'occasion')} in all."
    return Section([Prose(size), Bullets([note.text for note in panel.log]) if panel.log else None])


def provenance(analysis: Analysis) -> Section:
    """All that is needed to get the same numbers again."""
    study = analysis.study
    names = {file: PureWindowsPath(file).name for file in study.data.files}  # splits at either kind of slash
    hashes = [hashlib.sha256(path.read_bytes()).hexdigest() for path in study.files]
    keys = study.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    libraries = listed(f"{name} {version(name)}" for name in _LIBRARIES)
    return Section(
        [
            Prose(
                f"Made by symptomkit {__version__} with seed {study.seed}, on Python {platform.python_version()} "
                f"with {libraries}. This is the study file, without its comments and folders:"
            ),
            Listing(tomlkit.dumps(_renamed(keys, names)).strip()),
            Table(
                pd.DataFrame({"File": [names[file] for file in study.data.files], "SHA-256": hashes}),
                "Data files.",
            ),
        ]
    )


def _renamed(value: Any, names: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _renamed(inner, names) for key, inner in value.items()}
    if isinstance(value, list):
        return [_renamed(inner, names) for inner in value]
    return names.get(value, value)
