"""The keys of [data] that name files."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from symptomkit._util.options import as_list

FILE_KEYS = ("file", "patients", "dictionary")


def file_names(data: Mapping[str, Any]) -> list[str]:
    """The data file first."""
    return [str(name) for key in FILE_KEYS for name in as_list(data.get(key)) if name]


def with_paths(data: Mapping[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    paths = {key: data[key] for key in FILE_KEYS if key in data}
    return {**data} | {
        key: change(x) if isinstance(x, str) else [*map(change, x)] for key, x in paths.items()
    }


def relative(path: Path, folder: Path) -> str:
    """As a study file in `folder` names it."""
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    except ValueError:  # on another Windows drive
        return path.resolve().as_posix()
