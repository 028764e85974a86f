"""Reports on very large studies, through the command: seconds by the clock, peak memory and size.

python -m benchmarks.large_reports [states] [diaries]

It needs Linux. The memory is that of the largest process, which is the notebook's kernel.
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.consistency_speed import KEYS, simulated
from benchmarks.states_speed import MODEL, study
from symptomkit.study import save_keys


def states(n_patients=100_000, n_items=20, n_visits=10):
    panel = study(n_patients, n_items, n_visits=n_visits, dropout=0)
    items = {domain: list(members) for domain, members in panel.domains.items()}
    return panel.responses.join(panel.covariates["arm"]).reset_index(), {
        "title": f"{n_patients:,} patients, {n_visits} visits, {n_items} items",
        "data": {"patient": "patient", "visit": "visit", "items": items},
        "states": MODEL | {"treatment": "arm", "control": "placebo"},
    }


def diaries(n_patients=1000, n_episodes=100):
    panel, rng = simulated(n_patients, n_episodes), np.random.default_rng(5)
    covariates = {
        "sex": rng.choice(["Female", "Male"], n_patients),
        "age": rng.integers(18, 80, n_patients),
        "bmi": rng.normal(27, 4, n_patients).round(1),
    }
    frame = panel.responses.join(pd.DataFrame(covariates, panel.patients.rename("patient")))
    return frame.rename_axis(["patient", "episode"]).reset_index(), {
        "title": f"{n_patients:,} diaries of {n_episodes} episodes",
        "data": KEYS | {"items": {group: list(members) for group, members in panel.domains.items()}},
        "consistency": {"covariates": [*covariates, "sex:age"]},
    }


def write(path, frame, keys):
    frame.to_csv(path.with_suffix(".csv"), index=False)
    save_keys(keys | {"data": keys["data"] | {"file": f"{path.stem}.csv"}}, path)
    return path


def report(path):
    """Seconds, the peak memory in GB, and the page's size in MB."""
    # A process inherits its parent's peak, so a small one starts the command and asks for its children's.
    ask = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", ask, sys.executable, "-m", "symptomkit", "report", path.name]
    begun = time.perf_counter()
    peak = int(subprocess.check_output(command, cwd=path.parent).split()[-1])
    size = (path.parent / "reports" / path.stem / "report.html").stat().st_size
    return time.perf_counter() - begun, peak / 2**20, size / 1e6


def main(*names):
    small = {states: (100, 13, 5), diaries: (12, 20)}
    with TemporaryDirectory() as folder:
        for make in (make for make in small if not names or make.__name__ in names):
            report(write(Path(folder, "small.toml"), *make(*small[make])))  # compiles the kernels
            frame, keys = make()
            seconds, memory, size = report(write(Path(folder, "large.toml"), frame, keys))
            print(f"{keys['title']}: {seconds:.0f} s, {memory:.2f} GB, report.html {size:.1f} MB", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
