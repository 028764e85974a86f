"""A kernel for a study's notebooks, which never outlives the call."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import ensure_event_loop, run_sync

from symptomkit.report import FOLDER_VARIABLE

# The matrices are small, and OpenBLAS's waiting threads would spin on the cores that the fits need.
_ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1"}


class _ThisPython(AsyncKernelManager):
    """The kernel named python3 may be another of the user's Pythons."""

    clients: tuple[Any, ...] = ()

    @property
    def kernel_spec(self) -> KernelSpec:
        command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        return KernelSpec(argv=command, language="python", metadata={"supported_encryption": ["curve"]})

    def client(self, **options: Any) -> Any:
        # papermill leaves open the clients of a kernel that it did not start.
        self.clients += (super().client(**options),)
        return self.clients[-1]


@contextmanager
def running_kernel(study_file: Path, results: Path, cwd: Path | None) -> Iterator[AsyncKernelManager]:
    """In `cwd` or an empty folder, with none of the user's start-up scripts. Patients' go to `results`."""
    variables = {FOLDER_VARIABLE: str(results.absolute()), "PLOTLY_RENDERER": "plotly_mimetype"}
    first_code = (
        "import gc; gc.set_threshold(200_000); "  # or collections take a tenth of a small study's time
        "from symptomkit.report.publish.results import show_as_blocks; "
        f"show_as_blocks({str(study_file.absolute())!a})"
    )
    ensure_event_loop(prefer_selector_loop=True)  # zmq cannot use the default loop of Windows
    # On Windows a killed kernel can hold its folder for a moment longer.
    with TemporaryDirectory(ignore_cleanup_errors=True) as home:
        manager = _ThisPython(transport_encryption="auto", connection_file=str(Path(home, "kernel.json")))
        try:
            run_sync(manager.start_kernel)(
                cwd=str(cwd or home),
                env=_ONE_BLAS_THREAD | os.environ | variables | {"IPYTHONDIR": home},
                extra_arguments=["--HistoryManager.enabled=False", f"--IPKernelApp.code_to_run={first_code}"],
            )
            yield manager
        finally:
            if process := getattr(manager.provisioner, "process", None):
                process.kill()
                process.wait()  # the manager would look only every tenth of a second
                run_sync(manager.shutdown_kernel)(now=True)
            for client in manager.clients:
                client.stop_channels()
