"""How inner loops are compiled. None reorders its sums, so that every process rounds alike."""

import gc
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import codegen, compiler, event
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, type_callable

from symptomkit._util.parallel import announce

Function = TypeVar("Function", bound=Callable[..., Any])

COMPILING = "Compiling, once after installing"


def kernel(function: Function) -> Function:
    """Called from Python: compiled on first use, free of the GIL, and kept wherever numba can write it."""
    options: Any = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(**options)(function)
    with suppress(RuntimeError):  # a read-only install and home folder: compile in each process
        compiled.enable_caching()
        # numba stamps a kernel with its own file alone, and would run stale code after a callee's changed.
        compiled._cache._cache_file._source_stamp = _stamp(Path(function.__code__.co_filename).parent)
    _COMPILATION.kernels.add(compiled)
    return cast(Function, compiled)


def routine(function: Function, allocates: bool = False, inline: bool = False) -> Function:
    """Called from kernels. Unless it `allocates`, it makes and returns no array, and counts no references."""

    @cache
    def compiled(*kinds: Any) -> Any:
        flags: Any = compiler.Flags()
        context = cpu_target.target_context
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.error_model, flags.nrt, flags.forceinline = "numpy", allocates, inline
        library = _Part(context.codegen(), function.__qualname__)
        return compiler.compile_extra(
            cpu_target.typing_context, context, function, kinds, None, flags, {}, library
        )

    def call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = compiled(*signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, args)

    type_callable(function)(lambda _: wraps(function)(lambda *kinds: compiled(*kinds).signature))
    lower_builtin(function, numba.types.VarArg(numba.types.Any))(call)
    return function


def allocating(function: Function) -> Function:
    """A routine that may make and return arrays."""
    return routine(function, allocates=True)


def inlined(function: Function) -> Function:
    """A routine that is merged into its callers, so that loops of a constant length unroll."""
    return routine(function, inline=True)


class _Part(codegen.JITCodeLibrary):
    """A routine's code, which is optimised and made executable only as part of a kernel.

    numba would do both for each routine, and again for each caller up to the kernel.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Compilation(event.Listener):
    """Tells whoever watches the work why it pauses, and holds off Python's garbage collector meanwhile.

    The compiler makes millions of small objects, and collections would take a fifth of its time.
    """

    def __init__(self) -> None:
        self.kernels: set[Any] = set()
        self.outermost: Any = None
        self.collecting = True

    def on_start(self, event: Any) -> None:
        if self.outermost is None and event.data["dispatcher"] in self.kernels:
            announce(COMPILING, 0, 1)
            self.outermost, self.collecting = event.data["dispatcher"], gc.isenabled()
            gc.disable()

    def on_end(self, event: Any) -> None:
        if event.data["dispatcher"] is self.outermost:
            self.outermost = None
            if self.collecting:
                gc.enable()


_COMPILATION = _Compilation()
event.register("numba:compile", _COMPILATION)


@cache
def _stamp(folder: Path) -> str:
    """A digest of all that a kernel can call: the source in its own folder, and in this one."""
    files = sorted([*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")])
    return sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
