"""Every figure is a function from a result to a plotly Figure."""

from importlib import import_module
from typing import Any

# Module -> the figures that it draws. They load on first use, so one model's figures do not load the other.
_MODULES = {
    "forest": ["forest_plot"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
