"""A study's results, computed when a section first asks for them and then remembered."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable
from threading import Lock
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow

from symptomkit.data import Panel
from symptomkit.study import Study

Result = TypeVar("Result")

_MOST_REMEMBERED = 400
_remembered: OrderedDict[str, Any] = OrderedDict()
_lock = Lock()


class Analysis:
    """Each model's sections subclass this. Making one is free: the workbench makes one for each choice."""

    def __init__(self, study: Study) -> None:
        self.study = study
        stamps = [
            (path, path.stat().st_mtime_ns, path.stat().st_size) for path in study.files if path.is_file()
        ]
        self._data_key = (study.data, stamps)

    def cached(self, key: object, compute: Callable[[], Result]) -> Result:
        """`compute()`, unless it was computed for these data and a key with the same repr.

        The key must hold all that the result depends on besides the data: a name, the options and the seed.
        """
        text = repr((self._data_key, key))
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
        return self.cached("panel", self._load_panel)

    def _load_panel(self) -> Panel:
        panel = self.study.load_panel()
        pyarrow.default_memory_pool().release_unused()  # the file's text, whose room the fits cannot reuse
        return panel

    @property
    def aliases(self) -> pd.Series:
        """What the report calls each patient: "Case 17", unless the study file asks for identifiers."""
        if self.study.report.identifiers:
            return self.panel.patients.to_series().astype(str)
        return self.cached("pseudonyms", self._pseudonyms)

    def _pseudonyms(self) -> pd.Series:
        # Shuffled by a secret that only the data give: the seed and the files' hashes are in the report.
        secret = hashlib.sha256(b"pseudonyms")
        for path in self.study.files:
            secret.update(path.read_bytes())
        patients = self.panel.patients
        numbers = np.random.default_rng(int.from_bytes(secret.digest())).permutation(len(patients)) + 1
        return pd.Series([f"Case {number}" for number in numbers], patients)
