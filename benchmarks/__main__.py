"""Every speed benchmark, each in a process of its own: python -m benchmarks"""

import os
import subprocess
import sys

BENCHMARKS = (
    "states_peer",
    "states_speed",
    "consistency_speed",
    "reading",
    "workbench",
    "planning times",
    "features",
    "large_reports",
)

for benchmark in BENCHMARKS:
    print(f"\n== {benchmark}", flush=True)
    one_blas_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    subprocess.run(
        [sys.executable, "-m", *f"benchmarks.{benchmark}".split()], env=one_blas_thread, check=True
    )
