"""The layer that leans on numba's internals."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import numba
import numpy as np
import pytest
from packaging.requirements import Requirement
from state_studies import random_problem

from symptomkit._simd.jit import COMPILING
from symptomkit.states.engine.blocks import evaluate

SOURCES = {
    "__init__.py": "",
    "constants.py": "FACTOR = 2.0",
    "callee.py": """
from symptomkit._simd.jit import routine
from toy.constants import FACTOR

@routine
def scaled(x):
    return FACTOR * x
""",
    "caller.py": """
from symptomkit._simd.jit import kernel
from toy import callee

@kernel
def run(x):
    return callee.scaled(x)
""",
}
SCRIPT = """
from symptomkit._util.parallel import run_jobs, watch
from toy.caller import run
labels = set()
with watch(lambda label, *_: labels.add(label)):
    print(run_jobs(run, [1.0, 1.0], "")[0], *sorted(labels - {""}))
"""


def test_a_kernel_is_cached_until_anything_that_it_reaches_changes(tmp_path):
    for name, source in SOURCES.items():
        (tmp_path / "toy" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "toy" / name).write_text(source)

    def run():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-c", SCRIPT]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    (tmp_path / "toy" / "constants.py").write_text(f"FACTOR = 2.0  # {tmp_path}")
    assert run() == f"2.0 {COMPILING}"
    assert run() == "2.0"
    (tmp_path / "toy" / "constants.py").write_text(f"FACTOR = 3.0  # {tmp_path}")
    assert run() == f"3.0 {COMPILING}"


def test_no_later_numba_than_the_one_tested_can_be_installed():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    allowed = next(
        each.specifier for each in map(Requirement, project["dependencies"]) if each.name == "numba"
    )
    assert numba.__version__ in allowed
    assert "0.69.0" not in allowed, "Before raising the ceiling, run the whole suite on the new release."


@pytest.mark.parametrize("fault", ["point", "nodes", "states", "cells"])
def test_sizes_that_would_overrun_an_array_never_reach_a_kernel(fault):
    problem, point = random_problem(0)
    model = problem.model.structure()
    changes = {
        "point": {},
        "nodes": {"n_nodes": 0},
        "states": {"sizes": model.sizes._replace(states=17)},
        "cells": {"sizes": model.sizes._replace(cells=2)},
    }
    with pytest.raises(AssertionError):
        evaluate(
            problem.blocks,
            model._replace(**changes[fault]),
            np.resize(point, len(point) - (fault == "point")),
        )
