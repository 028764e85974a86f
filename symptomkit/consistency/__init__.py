"""How consistently each patient reports their symptoms: the threshold model of Zulkafli et al. (2016)."""

from importlib import import_module
from typing import Any

# Names load on first use, so that reading the options loads no numba.
_HOMES = {
    "Comparison": "compare",
    "ConsistencyFit": "fit",
    "ConsistencyOptions": "options",
    "Regression": "regression",
    "Selection": "selection",
    "compare_consistency": "compare",
    "example_diary": "simulate",
    "fit_consistency": "fit",
    "regress_precision": "regression",
    "simulate_diary": "simulate",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
