"""Symptom states and reporting consistency, from a study's data to its report."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that the command starts without numba or pandas.
_HOMES = {
    "InputError": "errors",
    "Panel": "data",
    "Study": "study",
    "load_study": "study",
    "compare_states": "states",
    "fit_states": "states",
    "load_states": "states",
    "compare_consistency": "consistency",
    "fit_consistency": "consistency",
    "regress_precision": "consistency",
}
_PACKAGES = ("consistency", "data", "figures", "states")
__all__ = [*_HOMES, *_PACKAGES]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"symptomkit.{name}")
    if name in _HOMES:
        return getattr(import_module(f"symptomkit.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'symptomkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
