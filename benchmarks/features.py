"""Visit windows, the mixed model, subgroups and the comparison within patients, through each interface.

python -m benchmarks.features

Seconds by the clock, on a small and a large study of each kind. A control is timed in the kernel, from the
change to the preview's first picture and to its last; `benchmarks.workbench` has the browser's share.
"""

import contextlib
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import symptomkit as sk
from benchmarks.large_reports import report, write
from symptomkit.consistency import simulate_diary
from symptomkit.consistency.simulate import ITEMS
from symptomkit.report import consistency, states
from symptomkit.states import simulate_trial
from symptomkit.states.arms import mixed_difference
from symptomkit.states.example import PAPER_TRIAL
from symptomkit.widgets.bench import Bench

DAYS = [0, 14, 28, 56, 84, 112, 168, 224, 280, 365]
SUBGROUPS = ["sex", "site"]


def trial(n_patients):
    """Rows have only their day, which falls within a week of the planned one."""
    rng = np.random.default_rng(8)
    frame = simulate_trial(PAPER_TRIAL.model_copy(update={"n_visits": 10, "dropout": 0.04}), n_patients, 8)
    patient, planned = frame["patient"] - 1, np.array(DAYS)[frame.pop("visit") - 1]
    frame["day"] = planned + rng.integers(-6, 7, len(frame)) * (planned > 0)
    frame["sex"] = rng.choice(["female", "male"], n_patients)[patient]
    frame["site"] = rng.choice([f"site {k}" for k in "ABCDEFGHIJKL"], n_patients)[patient]
    data = {"patient": "patient", "time": "day", "visit_times": DAYS, "items": PAPER_TRIAL.data_keys["items"]}
    data["items"] = {domain: list(items) for domain, items in data["items"].items()}
    model = {"n_states": 3, "family": "domain", "random_effect": "none", "transitions": "constant"}
    return frame, {"data": data, "states": model | {"treatment": "arm", "control": "placebo"}}


def diaries(n_patients):
    rng = np.random.default_rng(8)
    frame = simulate_diary(np.full(n_patients, 60), rng.lognormal(0, 0.3, n_patients), 0.15, 8)
    frame["when"] = rng.choice(["morning", "afternoon", "night"], len(frame))
    return frame, {"data": {"patient": "patient", "visit": "episode", "items": ITEMS}, "consistency": {}}


def timed(what, work):
    begun = time.perf_counter()
    result = work()
    print(f"{time.perf_counter() - begun:7.2f} s  {what}", flush=True)
    return result


def time_control(bench, what, section, key, value):
    while bench.runner.busy:
        time.sleep(0.01)
    pictures, begun = [], time.perf_counter()
    mark = bench.preview.children[0]
    mark.observe(lambda change: "sk-stale" in change["new"] or pictures.append(time.perf_counter()), "value")
    bench.change(bench.form[section], key, value)
    bench.runner.wait()
    assert pictures, bench.runner.status.value
    print(f"{pictures[0] - begun:7.2f} s  control: {what} (the last picture at {pictures[-1] - begun:.2f} s)")


def time_command(what, frame, keys):
    print(f"{report(write(Path('command.toml').absolute(), frame, keys))[0]:7.2f} s  command: {what}")


def open_bench(section, sections, tab, frame, keys):
    bench = Bench(section, sections)
    bench.begin(write(Path(f"{section}{len(frame)}.toml"), frame, keys), {})
    bench.runner.wait()
    bench.tabs.value = tab
    return bench


def time_trial(n_patients):
    frame, keys = trial(n_patients)
    print(f"A trial of {n_patients:,} patients, {len(frame):,} rows")
    panel = timed("library: the rows into windows", lambda: sk.Panel.from_frame(frame, **keys["data"]))
    comparison = timed("library: one state model", lambda: sk.compare_states(panel, **keys["states"]))
    timed("library: the mixed model", lambda: mixed_difference(panel, comparison.options))
    timed("library: the arms", lambda: sk.compare_arms(panel, comparison=comparison))
    timed(
        "library: again, in 14 subgroups",
        lambda: sk.compare_arms(panel, comparison=comparison, subgroups=SUBGROUPS),
    )
    time_command("the report", frame, keys)
    time_command("with the subgroups", frame, keys | {"states": keys["states"] | {"subgroups": SUBGROUPS}})
    bench = open_bench("states", states, "Arms", frame, keys)
    time_control(bench, "the subgroups", "states", "subgroups", SUBGROUPS)
    time_control(bench, "the mixed model's baseline", "states", "treatment_model", "randomised")
    time_control(bench, "other windows", "data", "visit_times", [0, 28, 84, 168, 280, 365])


def time_diaries(n_patients):
    frame, keys = diaries(n_patients)
    print(f"{n_patients:,} diaries of 60 episodes")
    fit = timed("library: the scores", lambda: sk.fit_consistency(sk.Panel.from_frame(frame, **keys["data"])))
    timed("library: within patients, at three levels", lambda: fit.regress("when"))
    time_command("the report", frame, keys)
    time_command("with that comparison", frame, keys | {"consistency": {"covariates": ["when"]}})
    bench = open_bench("consistency", consistency, "Covariates", frame, keys)
    time_control(bench, "that comparison", "consistency", "covariates", ["when"])


if __name__ == "__main__":
    with TemporaryDirectory() as folder, contextlib.chdir(folder):
        with contextlib.redirect_stdout(None):  # loads or compiles the kernels
            time_trial(60)
            time_diaries(10)
        for n_patients in (300, 30_000):
            time_trial(n_patients)
        for n_patients in (30, 500):
            time_diaries(n_patients)
