"""Imports run down only, and the models stay free of files, figures and Jupyter."""

import ast
import inspect
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import symptomkit as sk

PACKAGE = Path(sk.__file__).parent
LAYERS = [
    {"errors", "_version"},
    {"_util"},
    {"_simd"},
    {"data"},
    {"states", "consistency"},
    {"migration"},
    {"figures", "study", "examples"},
    {"report"},
    {"lab"},
    {"widgets"},
    {"cli"},
    {"__main__"},
]
HEIGHT = {part: height for height, layer in enumerate(LAYERS) for part in layer}
FILES = {}
for path in sorted([*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.pyi")]):
    parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
    FILES.setdefault(".".join(parts).removesuffix(".__init__"), []).append(path)


def imported(module):
    """Every name that the module or its stub imports, in functions and under TYPE_CHECKING too."""
    for path in FILES[module]:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level or path.suffix == ".pyi", f"{module} has a relative import"
                source = resolve_name("." * node.level + (node.module or ""), module)
                yield from (f"{source}.{alias.name}" for alias in node.names)


def imported_modules(module):
    names = {name if name in FILES else name.rpartition(".")[0] for name in imported(module)}
    return names & FILES.keys()


def test_no_file_imports_itself_by_way_of_others():
    order = TopologicalSorter({module: imported_modules(module) for module in FILES}).static_order()
    assert set(order) == set(FILES)


def test_imports_run_down():
    for module in FILES.keys() - {"symptomkit"}:
        own = module.split(".")[1]
        for name in imported_modules(module) - {"symptomkit"}:
            part = name.split(".")[1]
            assert part == own or HEIGHT[part] < HEIGHT[own], f"{module} imports {name}"


def test_only_the_simd_package_touches_numbas_internals():
    for module in FILES:
        internals = [
            name for name in imported(module) if name.startswith(("llvmlite", "numba.core", "numba.ext"))
        ]
        assert module.startswith("symptomkit._simd") or not internals, module


def test_compiled_code_stays_within_the_files_whose_changes_compile_it_again():
    for module in FILES:
        if "symptomkit._simd.jit" in imported_modules(module) and "._simd." not in module:
            own = module.rpartition(".")[0]
            assert {name.rpartition(".")[0] for name in imported_modules(module)} <= {
                own,
                "symptomkit._simd",
                "symptomkit._util",
            }, module


def test_the_models_load_no_figures_readers_or_jupyter():
    script = """
import sys, pandas as pd, symptomkit as sk
assert not {"numba", "pydantic"} & set(sys.modules)
sk.fit_states, sk.compare_arms, sk.fit_consistency, sk.regress_precision, sk.Panel
loaded = {name.partition(".")[0] for name in sys.modules}
print(sorted(loaded & {"plotly", "IPython", "papermill", "nbformat", "pyreadstat", "python_calamine"}))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@pytest.mark.parametrize("package", [sk, sk.states, sk.consistency, sk.figures], ids=lambda p: p.__name__)
def test_every_public_function_shows_and_documents_its_keywords(package):
    functions = [getattr(package, name) for name in dir(package)] + [sk.Panel.from_frame]
    for function in filter(inspect.isfunction, functions):
        assert function.__doc__ and "\n    None" not in function.__doc__, function
        for parameter in inspect.signature(function).parameters.values():
            assert parameter.kind is not parameter.VAR_KEYWORD, function
            assert parameter.kind is not parameter.KEYWORD_ONLY or parameter.name in function.__doc__, (
                function
            )
