"""A study file as it stands in the controls: perhaps unsaved, perhaps not yet valid."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any, Self

from symptomkit._util.options import Options, as_list
from symptomkit.consistency.options import ConsistencyOptions
from symptomkit.data import DataOptions, Terms
from symptomkit.data.draft.guess import Guess
from symptomkit.data.paths import file_names
from symptomkit.errors import InputError
from symptomkit.states.model.options import StatesOptions
from symptomkit.study import ANALYSES, ReportOptions, Study, read_keys, save_keys
from symptomkit.widgets.values import Key

Keys = dict[str, Any]
TOP = ""  # the keys above every section
SECTIONS: dict[str, type[Options]] = {
    TOP: Study,
    "data": DataOptions,
    "states": StatesOptions,
    "consistency": ConsistencyOptions,
    "report": ReportOptions,
}
_GO_WITH_TREATMENT = ("control", "subgroups")
_LEAVE_THE_STATES = ("names", "robustness", "bootstrap", "bootstrap_test", "subgroups", "reference")


@dataclass(frozen=True)
class Draft:
    path: Path
    keys: Keys
    saved: Keys | None = None  # the file's keys when it was read; None if there is no file yet
    text: str = ""  # whose comments a new file gets
    guess: Guess | None = None  # that the keys began as, until they are saved
    chosen: frozenset[str] = frozenset()  # the keys of [data] that the user set before that guess
    # Choices that a later one has made wrong, by what they went with. They come back when that does.
    aside: dict[tuple[str, ...], Any] = field(default_factory=dict, compare=False)

    @classmethod
    def read(cls, path: Path) -> Self:
        keys = read_keys(path)
        return cls(path, keys, keys, path.read_text("utf-8-sig"))

    def section(self, name: str) -> Keys:
        if name == TOP:
            return {key: value for key, value in self.keys.items() if key not in SECTIONS}
        keys = self.keys.get(name)
        return keys if isinstance(keys, dict) else {}

    def study(self) -> Study:
        return Study.from_keys(self.keys, self.path)

    def data_alone(self) -> Study:
        """So that a mistake in a model's keys does not hide the columns that would mend it."""
        return Study.from_keys({"data": self.section("data")}, self.path)

    @property
    def files(self) -> list[Path]:
        return [self.path.parent / name for name in file_names(self.section("data"))]

    def with_keys(self, section: str, changes: Mapping[str, Any]) -> Self:
        """Set these keys and no others. None unsets a key."""
        old = self.keys if section == TOP else self.section(section)
        new = {key: value for key, value in {**old, **changes}.items() if value is not None}
        return replace(self, keys=new if section == TOP else self.keys | {section: new})

    def edited(self, section: str, key: str, value: Any) -> Self:
        """Set one key. What went with its old value is set aside, and what went with the new one returns."""
        keys, changes = self.section(section), {key: value}
        if key == "treatment":
            self.aside[key, str(keys.get(key))] = {name: keys.get(name) for name in _GO_WITH_TREATMENT}
            changes |= self.aside.get((key, str(value)), dict.fromkeys(_GO_WITH_TREATMENT))
        elif key.endswith("covariates") and isinstance(references := keys.get("reference", {}), dict):
            levels = self.aside.get((section, "reference"), {})
            used = _columns_used(keys | changes)
            gone = {name: references[name] for name in references.keys() & (_columns_used(keys) - used)}
            self.aside[section, "reference"] = {n: v for n, v in levels.items() if n not in used} | gone
            kept = {name: level for name, level in references.items() if name not in gone}
            changes["reference"] = {n: v for n, v in levels.items() if n in used} | kept or None
        edited = self.with_keys(section, changes)
        return edited if key == "names" else edited._with_own_names(self)

    def with_terms(self, section: str, key: str, main: list[str]) -> Self:
        """Set the main effects of a list of terms. An interaction leaves and returns with its columns."""
        terms = as_list(self.section(section).get(key))
        absent = {*terms, *self.aside.get((section, key, "absent"), ())} - {*main}
        pairs = [term for term in [*terms, *self.aside.get((section, key), ())] if ":" in term]
        lacking = [term for term in pairs if absent & {*Terms.variables([term])}]
        self.aside[section, key], self.aside[section, key, "absent"] = lacking, absent
        kept = dict.fromkeys(term for term in pairs if term not in lacking)
        return self.edited(section, key, [*main, *kept] or None)

    def with_analyses(self, wanted: list[str]) -> Self:
        self.aside.update({(name,): self.keys[name] for name in ANALYSES if name in self.keys})
        return self.with_keys(TOP, {n: self.aside.get((n,), {}) if n in wanted else None for n in ANALYSES})

    def overridden(self, section: str, overrides: Mapping[str, Any]) -> Self:
        """With a notebook's parameters, which papermill gives as numbers or text. None changes nothing."""
        given = {key: value for key, value in overrides.items() if value is not None}
        draft = self
        for name, value in given.items():
            key = Key(SECTIONS[section], name)
            if isinstance(value, str) or (isinstance(value, int | float) and not key.takes(value)):
                value = key.read(str(value).strip()) if str(value).strip() else None
            given[name] = list(value) if isinstance(value, tuple | range) else value
            draft = draft.edited(section, name, given[name])
        return draft.with_keys(section, given)  # again, so that no override displaces another

    @property
    def names_aside(self) -> list[str] | None:
        """The names last given to the states, if that was under another model."""
        given = [names for what, names in self.aside.items() if what[0] == "names" and names]
        return given[-1] if given and "names" not in self.section("states") else None

    def _with_own_names(self, *earlier: "Draft") -> Self:
        """Names describe the states of one model of one set of data, and would mislead on any others."""
        if "states" not in self.keys:
            return self
        for draft in earlier:
            self.aside.pop(("names", draft.model), None)  # so that the latest comes last
            self.aside["names", draft.model] = draft.section("states").get("names")
        return self.with_keys("states", {"names": self.aside.get(("names", self.model))})

    @property
    def model(self) -> str:
        """Equal for drafts that have the same states."""
        states = {key: value for key, value in self.section("states").items() if key not in _LEAVE_THE_STATES}
        states |= {
            key: sorted(map(str, as_list(states[key]))) for key in states if key.endswith("covariates")
        }
        return repr([sorted(keys.items()) for keys in (self.section("data"), states)])

    def reread(self) -> Self:
        """With what another notebook, or an editor, has saved since. Where both changed a key, mine stays."""
        if self.saved is None or not self.path.exists():
            return self
        now = replace(self.read(self.path), aside=self.aside)
        both = replace(now, keys=merged(self.saved, self.keys, now.keys))
        renamed = self.section("states").get("names") != replace(self, keys=self.saved).section("states").get(
            "names"
        )
        return both._with_own_names(*((now, self) if renamed else (self, now)))

    def save(self, name: str) -> Self:
        """Write the study under this name, in its own folder, and read it back."""
        path = self.path.with_name(file_name(name, ".toml"))
        if path.exists() and (path != self.path or self.saved is None):
            raise InputError(f"{path} exists already. Choose another name.")
        draft = self.reread() if path == self.path else self
        draft.study()
        save_keys(draft.keys, path, draft.text)
        return replace(self.read(path), aside=self.aside)


def file_name(typed: str, suffix: str) -> str:
    if not typed.strip() or Path(typed).name != typed:
        raise InputError("Give the file a name, without a folder: the paths in it start from where it is.")
    return typed.strip().removesuffix(suffix) + suffix


def unused(path: Path) -> Path:
    """`path`, or the first of name-2, name-3 ... that is not taken."""
    names = (path if n == 1 else path.with_stem(f"{path.stem}-{n}") for n in count(1))
    return next(name for name in names if not name.exists())


def _columns_used(keys: Keys) -> set[str]:
    terms = (str(term) for key in keys if key.endswith("covariates") for term in as_list(keys[key]))
    return set(Terms.variables(terms))


def merged(before: Keys, mine: Keys, theirs: Keys, depth: int = 1) -> Keys:
    """Their keys, with those that I changed."""
    keys = {}
    for key in theirs | mine:
        old, new, other = before.get(key), mine.get(key), theirs.get(key)
        if depth and isinstance(new, dict) and isinstance(other, dict):
            keys[key] = merged(old or {}, new, other, depth - 1)
        elif (value := other if repr(new) == repr(old) else new) is not None:  # repr, since order counts
            keys[key] = value
    return keys
