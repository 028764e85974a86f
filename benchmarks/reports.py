"""Whole reports by the clock, beside another installed version.

python -m benchmarks.reports OTHER_PYTHON [npi] [pbc] [cesd] [fried]

OTHER_PYTHON is the interpreter of an environment that holds the other version, such as 0.2.0. The real
studies are read from ../shared, with keys that every version reads. A report's time is the median of
three runs. Run it on idle cores.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory

import pandas as pd

import symptomkit as sk
from benchmarks.arms_real import ARMS, SHARED, STUDIES
from symptomkit.study import save_keys


def npi(folder):
    data = {key: value for key, value in STUDIES["npi"].items() if key != "time_unit"}
    data |= {key: str(SHARED / data[key]) for key in ("file", "patients")}
    return {"data": data, "states": ARMS["npi"]}


def pbc(folder):
    """With each row already at its planned visit, which 0.2.0 cannot do."""
    keys = dict(STUDIES["pbc"])
    panel = sk.Panel.from_frame(pd.read_csv(SHARED / keys.pop("file")), **keys)
    frame = panel.responses.join(panel.by_patient("trt")).rename_axis(["id", "day"]).reset_index()
    frame.assign(last=frame["id"].map(panel.died_after)).to_csv(folder / "pbc.csv", index=False)
    data = {"file": "pbc.csv", "patient": "id", "visit": "day", "died_after": "last", "items": keys["items"]}
    return {"data": data, "states": ARMS["pbc"] | {"followed_to_end": True}}


def cesd(folder):
    domains = {
        "somatic": (1, 2, 5, 7, 11, 13, 20),
        "depressed": (3, 6, 9, 10, 14, 17, 18),
        "positive": (4, 8, 12, 16),
        "interpersonal": (15, 19),
    }
    items = {domain: [f"cesd{k:02}" for k in numbers] for domain, numbers in domains.items()}
    data = STUDIES["cesd"] | {"file": str(SHARED / "data/cesd_ordinal.csv"), "time": "days", "items": items}
    return {"data": data, "states": ARMS["cesd"]}


def fried(folder):
    groups = pd.read_csv(SHARED / "data/fried_groups.csv").groupby("group", sort=False)["symptom"]
    data = {
        "file": str(SHARED / "data/fried.csv"),
        "patients": str(SHARED / "data/fried_covariates.csv"),
        "patient": "patient",
        "visit": "episode",
        "items": groups.agg(list).to_dict(),
    }
    return {"data": data, "consistency": {"covariates": ["age", "dass21", "loneliness"]}}


def seconds(python, folder, *arguments):
    """Each version compiles into a folder of its own, which is empty at first."""
    folder.mkdir(exist_ok=True)
    variables = os.environ | {"NUMBA_CACHE_DIR": str(folder / "kernels")}
    begun = time.perf_counter()
    command = [python, "-m", "symptomkit", *arguments]
    subprocess.run(command, cwd=folder, env=variables, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - begun


def main(other, *names):
    studies = [study for study in (npi, pbc, cesd, fried) if not names or study.__name__ in names]
    with TemporaryDirectory() as scratch:

        def compare(name, *arguments, runs=3):
            versions = (other, Path(scratch, "other")), (sys.executable, Path(scratch, "this"))
            times = [[seconds(*version, *arguments) for version in versions] for _ in range(runs)]
            theirs, ours = map(median, zip(*times, strict=True))
            print(
                f"{name}: {ours:.1f} s against {theirs:.1f} s, {theirs / ours:.1f} times as fast", flush=True
            )
            return theirs / ours

        compare("The first demo", "demo", runs=1)  # which also compiles for the rest
        ratios = []
        for study in studies:
            path = Path(scratch, f"{study.__name__}.toml")
            save_keys(study(Path(scratch)), path)
            ratios.append(compare(study.__name__, "report", str(path)))
        if ratios:
            print(f"Geometric mean: {geometric_mean(ratios):.1f} times as fast")


if __name__ == "__main__":
    main(*sys.argv[1:])
