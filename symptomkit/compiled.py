"""How inner loops are compiled."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise; infinities and NaN keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


@cache
def _kernel_sources(folder: Path) -> str:
    sources = (file.read_bytes() for file in sorted(folder.glob("*.py")))
    return sha256(
        b"".join(s for s in sources if b"symptomkit.compiled" in s or b"from numba" in s)
    ).hexdigest()


def kernel(function: Function, fast_math: set[str] = _FAST_MATH) -> Function:
    """Compile on first call, release the GIL, and keep the machine code wherever numba can write it."""
    compiled: Any = numba.njit(nogil=True, fastmath=fast_math, error_model="numpy")(function)
    with suppress(RuntimeError):  # a read-only install and home folder: compile in each process
        compiled.enable_caching()
        # numba stamps a kernel with its own file alone, and would run stale code after a callee's changed.
        compiled._cache._cache_file._source_stamp = _kernel_sources(
            Path(function.__code__.co_filename).parent
        )
    return cast(Function, compiled)


def ordered_kernel(function: Function) -> Function:
    """A kernel that adds in the order written.

    One that is both called from Python and nested in others is optimised more than once, and numba runs
    whichever copy it loaded first. Reordered sums would then round differently from process to process.
    """
    return kernel(function, set())


def inlined(function: Function) -> Function:
    """A scalar helper that is merged into the kernels that call it, so that their loops still vectorise."""
    options = {"forceinline": True, "fastmath": _FAST_MATH, "error_model": "numpy"}
    return cast(Function, register_jitable(**options)(function))
