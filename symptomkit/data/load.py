"""The path from files to a Panel."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from symptomkit.data.build import build_panel
from symptomkit.data.options import DataOptions
from symptomkit.data.panel import Panel
from symptomkit.data.table import Table
from symptomkit.errors import InputError


def _read(path: Path) -> Table:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    return Table(pd.read_csv(path, dtype="str", na_filter=False), path.name, typed=False)


def load_panel(options: DataOptions, folder: Path | str = ".") -> Panel:
    if options.file is None:
        raise InputError("The key 'file' is missing from [data].")
    path = Path(folder, options.file)
    panel = read_panel(_read(path), options, Path(folder))
    return replace(panel, files=(path, *panel.files))


def read_panel(table: Table, options: DataOptions, folder: Path) -> Panel:
    table.require([options.patient], "patient")
    table.frame[options.patient] = table.identifiers(options.patient)
    for name in options.patients:
        other = _read(folder / name)
        other.frame[options.patient] = other.identifiers(options.patient)
        table.frame = table.frame.merge(other.frame, how="left", on=options.patient)
    return replace(build_panel(table, options), files=tuple(folder / name for name in options.patients))
