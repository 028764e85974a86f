"""A study's notebooks, the kit's or the user's own, run by papermill."""

import json
import logging
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import nbformat
import papermill
from nbclient.exceptions import DeadKernelError
from papermill.iorw import load_notebook_node
from papermill.parameterize import parameterize_notebook

from symptomkit._util.parallel import progress
from symptomkit._util.resources import NOTEBOOKS
from symptomkit.errors import InputError, NotebookFailed, did_you_mean
from symptomkit.study import ANALYSES, Study

_OPENS_PAGE = re.compile(rf"open_page\(\s*\w+\s*,\s*({'|'.join(ANALYSES)})\b")
_PROGRESS_LINE = re.compile(r'^\[".*", \d+, \d+\]$\n?', re.MULTILINE)


def run_notebooks(
    kernel: Any, study: Study, folder: Path, own: Sequence[Path], parameters: Mapping[str, Any]
) -> dict[Path, Any]:
    """Each executed notebook, by where it came from. They are also written to `folder`."""
    chosen, executed = _choose(study, own), {}
    declared = {name: _declared_parameters(notebook) for name, (_, notebook) in chosen.items()}
    _refuse_unknown(parameters, [key for keys in declared.values() for key in keys if key != "study"])
    for name, (path, notebook) in chosen.items():
        given = {key: value for key, value in parameters.items() if key in declared[name]}
        notebook = _execute(notebook, path, {"study": str(study.path)} | given, kernel)
        executed[path] = _to_forward(notebook, {"study": study.path.name} | given)
        nbformat.write(executed[path], folder / f"{name}.ipynb")
    return executed


def _choose(study: Study, own: Sequence[Path]) -> dict[str, tuple[Path, Any]]:
    """A user's notebook stands in for the kit's of the analysis that it opens. Any other comes after."""
    chosen: dict[str, tuple[Path, Any]] = {}
    for path, notebook in map(_read, own):
        code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
        name = opened[1] if (opened := _OPENS_PAGE.search(code)) else path.stem
        if name in chosen:
            raise InputError(f"{chosen[name][0]} and {path} are both the {name} notebook. Name one of them.")
        chosen[name] = path, notebook
    return {name: _read(NOTEBOOKS / f"{name}.ipynb") for name in study.analyses} | chosen


def _read(path: Path) -> tuple[Path, Any]:
    try:
        return path, nbformat.read(path, as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError):
        raise InputError(f"{path} is not a Jupyter notebook.") from None


def _declared_parameters(notebook: Any) -> list[str]:
    cells = [cell.source for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ())]
    return re.findall(r"^(\w+)\s*[:=]", "\n".join(cells), re.MULTILINE)


def _refuse_unknown(parameters: Mapping[str, Any], known: list[str]) -> None:
    """papermill only warns, and runs on the default."""
    for key in parameters:
        if key not in known:
            hint = did_you_mean(key, known) or f" They have {', '.join(dict.fromkeys(known)) or 'none'}."
            raise InputError(f"The notebooks have no parameter {key!r}.{hint}")


def _execute(notebook: Any, path: Path, parameters: dict[str, Any], kernel: Any) -> Any:
    logging.getLogger("papermill").setLevel(logging.ERROR)
    try:
        return papermill.execute_notebook(
            parameterize_notebook(
                load_notebook_node(notebook), parameters, kernel_name="python3", language="python"
            ),
            None,
            kernel_name="python3",
            km=kernel,
            progress_bar=False,
            stdout_file=_Progress(),
            stderr_file=sys.stderr,
        )
    except papermill.PapermillExecutionError as error:
        if error.traceback == [f"{InputError.__name__}: {error.evalue}"]:
            raise InputError(error.evalue) from None
        trace = re.sub(r"\x1b\[[0-9;]*m", "", "\n".join(error.traceback))
        whose = "This is a fault in symptomkit, in" if path.parent == NOTEBOOKS else "A cell failed in"
        raise NotebookFailed(f"{trace}\n\n{whose} {path.name}.") from None
    except DeadKernelError:
        raise NotebookFailed("The computation was killed, perhaps for lack of memory.") from None


class _Progress:
    """Takes the kernel's output, and passes its lines of progress to whoever watches this thread."""

    def write(self, text: str) -> None:
        for line in _PROGRESS_LINE.findall(text):
            progress(*json.loads(line))

    def flush(self) -> None:
        pass


def _to_forward(notebook: Any, parameters: Mapping[str, Any]) -> Any:
    """Keep only what the report shows: warnings, controls and papermill's records name the user's folders."""
    for key in ("papermill", "widgets"):
        notebook.metadata.pop(key, None)
    for cell in notebook.cells:
        for key in ("papermill", "execution"):
            cell.metadata.pop(key, None)
        if "injected-parameters" in cell.metadata.tags:
            cell.source = "\n".join(f"{key} = {value!r}" for key, value in parameters.items())
        if cell.cell_type == "code":
            for output in cell.outputs:
                if output.output_type == "stream":
                    output.text = _PROGRESS_LINE.sub("", output.text) if output.name == "stdout" else ""
            shown = [
                output for output in cell.outputs if output.get("data") or output.get("text", "").strip()
            ]
            cell.outputs = [] if "workbench" in cell.metadata.tags else shown
    return notebook
