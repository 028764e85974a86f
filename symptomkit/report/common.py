"""The sections that close every report."""

import platform
from collections.abc import Collection
from importlib.metadata import version
from pathlib import PureWindowsPath
from typing import Any

import pandas as pd
import tomlkit

from symptomkit._util.text import count, listed
from symptomkit._version import __version__
from symptomkit.data.paths import with_paths
from symptomkit.report.analysis import Analysis
from symptomkit.report.blocks import Bullets, Caution, Listing, Prose, Section, Table
from symptomkit.study import Study

_LIBRARIES = ("numpy", "scipy", "pandas", "numba", "emcee", "plotly", "papermill")


def data_log(analysis: Analysis) -> Section:
    """What was read, and every recode and exclusion."""
    panel = analysis.panel
    patients, occasions = count(len(panel.patients), "patient"), count(len(panel.responses), "occasion")
    notes = [note.text for note in panel.log if not note.warning]
    return Section(
        [
            Prose(f"The data hold answers from {patients}, on {occasions} in all."),
            *(Caution(note.text) for note in panel.log if note.warning),
            Bullets(notes) if notes else None,
        ]
    )


def provenance(analysis: Analysis) -> Section:
    """All that is needed to get the same numbers again."""
    study = analysis.study
    libraries = listed(f"{name} {version(name)}" for name in _LIBRARIES)
    return Section(
        [
            Prose(
                f"Made by symptomkit {__version__} with seed {study.seed}, on Python "
                f"{platform.python_version()} with {libraries}. "
                "This is the study file, without its comments and folders:"
            ),
            Listing(tomlkit.dumps(_keys_to_forward(study, analysis.panel.private_columns)).strip()),
            Table(
                pd.DataFrame(analysis.hashes, columns=["File", "SHA-256"]), "The data files and their hashes."
            ),
        ]
    )


def _keys_to_forward(study: Study, private_columns: Collection[str]) -> dict[str, Any]:
    """The keys as written, without the user's folders or the values that could single out a patient."""
    keys = study.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    # A Windows path splits at either kind of slash.
    keys["data"] = data = with_paths(keys["data"], lambda file: PureWindowsPath(file).name)
    if not study.report.identifiers:
        for key in ("keep_rows", "drop_rows", "died_if", "covariate_missing"):
            for column in data.get(key, {}).keys() & private_columns:
                data[key][column] = _withheld(data[key][column])
        for key in data.keys() & {"list_ignore", "missing"}:  # their text is what someone typed in a cell
            typed = [value for value in data[key] if isinstance(value, str)]
            data[key] = [value for value in data[key] if value not in typed] + _withheld(typed)
    return keys


def _withheld(values: list[Any]) -> list[str]:
    return [f"({count(len(values), 'value')} withheld)"] if values else []
