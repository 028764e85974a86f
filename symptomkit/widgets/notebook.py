"""What a kernel can tell of the notebook that it runs."""

import ast
from collections.abc import Collection
from functools import cache
from typing import Any

from IPython import get_ipython

from symptomkit.errors import InputError, did_you_mean

_INJECTED = "# Parameters\n"  # how papermill begins the cell that it adds after the notebook's own parameters


def is_live() -> bool:
    """Whether someone is at this notebook: JupyterLab offers a keyboard, and papermill does not."""
    kernel = getattr(get_ipython(), "kernel", None)
    return bool(kernel and kernel.get_parent()["content"].get("allow_stdin"))


@cache
def answer_controls_during_cells() -> None:
    """While a cell awaits, ipykernel 7.4 takes a control's change but never says that it has finished.

    The browser would hold back every later change of that control, for good.
    """
    shell = get_ipython()
    kernel, handle = shell.kernel, shell.kernel.shell_handlers["comm_msg"]

    def answer(*message: Any) -> None:
        handle(*message)
        for state in ("idle", "busy"):  # the cell is still running
            kernel.send_response(kernel.iopub_socket, "status", {"execution_state": state})

    kernel.shell_handlers["comm_msg"] = answer
    shell.events.register("pre_run_cell", lambda _: kernel.shell_handlers.update(comm_msg=answer))
    shell.events.register("post_run_cell", lambda _: kernel.shell_handlers.update(comm_msg=handle))


def refuse_unknown_parameters(expected: Collection[str]) -> None:
    """papermill only warns of a parameter that the notebook lacks, and would run on without it.

    The notebook's own cell of parameters is known by having one of those `expected`.
    """
    cells = getattr(get_ipython(), "user_ns", {}).get("In", [])
    injected = [number for number, cell in enumerate(cells) if cell.startswith(_INJECTED)]
    if injected and (declared := _assigned(cells[injected[-1] - 1])) & {*expected}:
        for name in sorted(_assigned(cells[injected[-1]]) - declared):
            hint = did_you_mean(name, declared) or f" It has {', '.join(sorted(declared))}."
            raise InputError(f"The notebook has no parameter {name!r}.{hint}")


def _assigned(cell: str) -> set[str]:
    names = (node for node in ast.walk(ast.parse(cell)) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}
