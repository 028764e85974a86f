"""A study's results, computed when a section first asks for them and then remembered."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable, Iterable
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import pyarrow

from symptomkit.data import Panel
from symptomkit.errors import InputError
from symptomkit.study import Study

Result = TypeVar("Result")

_MOST_REMEMBERED = 400
_remembered: OrderedDict[str, Any] = OrderedDict()
_lock = Lock()


class _Reading(NamedTuple):
    panel: Panel
    hashes: list[tuple[str, str]]
    secret: int  # shuffles the pseudonyms; the seed and the hashes, which are printed, do not give it away


class Analysis:
    """Each model's sections subclass this. Making one is free: the workbench makes one for each choice."""

    def __init__(self, study: Study, private: bool = False, hasty: bool = False) -> None:
        """A `private` analysis is shown to its author alone, so it names patients as the data file does.

        A `hasty` one is a first look, which the workbench shows while the real one is computed.
        """
        self.study, self.private, self.hasty = study, private, hasty
        self.data_key = (study.data, stamps(study.files))

    def cached(self, key: object, compute: Callable[[], Result]) -> Result:
        """`compute()`, unless it was computed for these data and a key with the same repr.

        The key must hold all that the result depends on besides the data: a name, the options and the seed.
        """
        text = repr((self.data_key, key))
        with _lock:
            if text in _remembered:
                _remembered.move_to_end(text)
                return _remembered[text]
        result = compute()
        with _lock:
            _remembered[text] = result
            if len(_remembered) > _MOST_REMEMBERED:
                _remembered.popitem(last=False)
        return result

    @property
    def panel(self) -> Panel:
        return self._reading.panel

    @property
    def hashes(self) -> list[tuple[str, str]]:
        """Each data file's name, and the SHA-256 of the bytes that `panel` was read from."""
        return self._reading.hashes

    @property
    def aliases(self) -> pd.Series:
        """What the report calls each patient: "Case 17", unless the study file asks for identifiers."""
        if self.private or self.study.report.identifiers:
            return self.panel.patients.to_series().astype(str)
        return self.cached("pseudonyms", self._pseudonyms)

    @property
    def _reading(self) -> _Reading:
        return self.cached("reading", lambda: _read(self.study))

    def _pseudonyms(self) -> pd.Series:
        patients = self.panel.patients
        numbers = np.random.default_rng(self._reading.secret).permutation(len(patients)) + 1
        return pd.Series([f"Case {number}" for number in numbers], patients)


def _read(study: Study) -> _Reading:
    before = stamps(study.files)
    panel = study.load_panel()
    pyarrow.default_memory_pool().release_unused()  # the file's text, whose room the fits cannot reuse
    hashes, secret = [], hashlib.sha256(b"pseudonyms")
    for path in study.files:
        content = path.read_bytes()
        hashes.append((path.name, hashlib.sha256(content).hexdigest()))
        secret.update(content)
    if stamps(study.files) != before:
        raise InputError("A data file changed while it was being read. Try again once it is saved.")
    return _Reading(panel, hashes, int.from_bytes(secret.digest()))


def stamps(files: Iterable[Path]) -> list[tuple[Path, int, int]]:
    """They differ once a file has been written to."""
    return [(path, path.stat().st_mtime_ns, path.stat().st_size) for path in files if path.is_file()]
