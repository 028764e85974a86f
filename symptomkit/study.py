"""The study file: the whole analysis, which the command, the notebooks and the widgets all read."""

import os
import re
import shutil
import tomllib
from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import Any, Literal, Self

import tomlkit
from pydantic import Field, NonNegativeInt, PrivateAttr
from tomlkit.container import Container
from tomlkit.items import Table

from symptomkit import consistency, states
from symptomkit._util.options import Options
from symptomkit.consistency.options import ConsistencyOptions
from symptomkit.data import DataOptions, Panel, Terms, load_panel
from symptomkit.data.draft.open_keys import refuse_open
from symptomkit.data.paths import file_names
from symptomkit.data.read.table import require_columns
from symptomkit.errors import InputError
from symptomkit.migration import migrate
from symptomkit.states.model.options import StatesOptions

FORMAT = 1
ANALYSES = ("states", "consistency")
_MOST_BYTES = 1_000_000


class ReportOptions(Options):
    """The [report] section."""

    note: str = Field("", description="A line under the title.")
    identifiers: bool = Field(False, description="Name patients as the data file does, and not by pseudonym.")
    paper: Literal["A4", "Letter"] = Field("A4", description="The size of a printed page.")


class Study(Options):
    """A checked study file. The report covers the analyses whose sections are present."""

    format: Literal[1] = 1
    title: str = Field("Untitled study", description="Heads the report.")
    seed: NonNegativeInt = Field(0, description="The same seed gives the same numbers.")
    data: DataOptions
    states: StatesOptions | None = None
    consistency: ConsistencyOptions | None = None
    report: ReportOptions = ReportOptions.of({})
    _path: Path = PrivateAttr(default_factory=lambda: Path("study.toml").absolute())

    @classmethod
    def from_keys(cls, keys: Mapping[str, Any], path: str | Path = "study.toml") -> Self:
        """The study that a file at `path` with these keys would give."""
        if isinstance(keys.get("format"), int) and keys["format"] > FORMAT:
            raise InputError("This study file is from a later symptomkit. Upgrade symptomkit to open it.")
        refuse_open(keys)

        study = cls.of(migrate(keys))
        study._path = Path(path).absolute()
        if escaped := [file for file in file_names(dict(study.data)) if re.search(r"[\x00-\x1f]", file)]:
            raise InputError(
                f"A backslash in the path {escaped[0]!r} was read as a control character. "
                "A path needs forward slashes."
            )
        return study

    @property
    def path(self) -> Path:
        return self._path

    @property
    def files(self) -> list[Path]:
        """The data files."""
        return [self.path.parent / name for name in file_names(dict(self.data))]

    @property
    def analyses(self) -> list[str]:
        return [name for name in ANALYSES if getattr(self, name) is not None]

    def load_panel(self) -> Panel:
        """The data. A column that a model names and they lack is reported now, before any fitting."""
        panel = load_panel(self.data, self.path.parent)
        columns = panel.covariates.columns.union(
            [self.data.patient_column, *panel.responses.columns], sort=False
        )
        if model := self.states:
            terms = [*model.covariates, *model.initial_covariates, *model.transition_covariates]
            require_columns(columns, filter(None, [model.treatment, *Terms.variables(terms)]), "[states]")
        if self.consistency:
            require_columns(columns, Terms.variables(self.consistency.covariates), "[consistency]")
        return panel

    def check(self, panel: Panel) -> list[str]:
        """Do all short of fitting: raise the InputError that a report would, or say who will be left out."""
        lines = []
        for name, package in {"states": states, "consistency": consistency}.items():
            if name in self.analyses:
                lines += package.check_study(panel, getattr(self, name))
        return lines


def load_study(path: str | Path) -> Study:
    """Read and check the study file at `path`. The data are read later, by `Study.load_panel`."""
    keys = read_keys(path)
    try:
        return Study.from_keys(keys, path)
    except InputError as error:
        raise InputError(f"{Path(path).name}: {error}") from None


def read_keys(path: str | Path) -> dict[str, Any]:
    """A study file's keys, unchecked. Those of an earlier release are given as today's."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"There is no study file {path}.")
    if path.suffix.lower() not in (".toml", ".txt") or path.stat().st_size > _MOST_BYTES:
        raise InputError(
            f"{path.name} is not a study file (.toml). `symptomkit init` drafts one from a data file."
        )
    try:
        return migrate(tomllib.loads(path.read_text("utf-8-sig")))
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it again with the encoding UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f'{path.name} is not valid TOML: {error}. Text needs straight quotes, "like this", '
            "and a path needs forward slashes."
        ) from None


def save_keys(keys: Mapping[str, Any], path: Path, like: str = "") -> None:
    """Write a study file that keeps the comments and the layout of the TOML text `like`."""
    document = tomlkit.parse(like)
    _expand_dotted_keys(document)
    _update(document, keys)
    path = path.resolve()  # a link stays a link
    unfinished = path.with_name(f".{path.name}.{os.getpid()}")
    unfinished.write_text(tomlkit.dumps(document), "utf-8")
    if path.exists():
        shutil.copymode(path, unfinished)
    unfinished.replace(path)


def _expand_dotted_keys(container: Container) -> None:
    """`data.file = ...` goes under [data], since tomlkit misplaces what is added to a dotted table."""
    for key in {key.key: None for key, _ in container.body if key and key.is_dotted()}:
        table = _with_header(container[key])
        container.remove(key)
        container[key] = table
    for _, item in container.body:
        if isinstance(item, Table):
            _expand_dotted_keys(item.value)


def _with_header(dotted: Mapping[str, Any]) -> Table:
    table = tomlkit.table()
    for key, value in dotted.items():
        table[key] = _with_header(value) if isinstance(value, Mapping) else value
    return table


def _update(table: MutableMapping[str, Any], keys: Mapping[str, Any]) -> None:
    for key in set(table) - set(keys):
        del table[key]
    for key, value in keys.items():
        old = table.get(key)
        # Rebuild a table whose order changed, since the order of the domains is the order of the items.
        if (
            isinstance(old, MutableMapping)
            and isinstance(value, Mapping)
            and (key != "items" or [*old] == [*value])
        ):
            _update(old, value)
        elif old != value or isinstance(value, Mapping):
            table[key] = value
