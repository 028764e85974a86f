"""What a user waits for, by the clock: start-up, whole reports, and a changed control in JupyterLab."""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from symptomkit.study import read_keys, save_keys
from tests.browsing import Notebook, chromium, jupyterlab

# A notebook's changes in turn: what it is, the handling, the control's key and its value.
CHANGES = {
    "states.ipynb": [
        ("Model family", "choose", "family", "Domain effects"),
        ("Patient intercept", "choose", "random_effect", "Mass points"),
        ("Number of states", "choose", "n_states", "4"),
        ("Transitions by visit", "choose", "transitions", "By visit"),
        ("A covariate on the transitions", "tick", "transition_covariates", "age"),
        ("Back to a result already computed", "tick", "transition_covariates", "age"),
        ("A covariate on the items", "tick", "covariates", "age"),
    ],
    "consistency.ipynb": [
        ("Threshold", "choose", "threshold", "Sum"),
        ("Symptom groups", "choose", "grouped", "Yes"),
        ("Fewest episodes", "type", "min_episodes", "25"),
        ("A covariate", "tick", "covariates", "ace"),
        ("An interaction", "tick", "interactions", "sex:age"),
        ("The paper's score", "choose", "score", "As in the paper"),
    ],
    "planning.ipynb": [
        ("The odds ratio", "type", "odds_ratio", "0.6"),
        ("What treatment acts on", "choose", "acts_on", "Items"),
    ],
}
# The preview fades when the kernel takes a change. Its figure need not differ afterwards.
NOTE_FADING = """preview => {
    window.faded = false;
    const watcher = new MutationObserver(() => { window.faded = true; });
    watcher.observe(document.querySelector(`${preview} > *`), {childList: true, subtree: true});
}"""


def time_command(what: str, folder: Path, *arguments: str, runs: int = 1) -> None:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    print(f"{median(times):7.2f} s  {what}", flush=True)


def time_commands(folder: Path) -> None:
    command = ["-m", "symptomkit"]
    time_command("symptomkit --help", folder, *command, "--help", runs=7)
    time_command("import symptomkit", folder, "-c", "import symptomkit", runs=7)
    time_command("The first demo, with compilation", folder, *command, "demo")
    time_command("symptomkit check", folder, *command, "check", "examples/trial.toml", runs=3)
    keys = read_keys(folder / "examples/diary.toml")
    del keys["consistency"]["threshold"], keys["consistency"]["grouped"]
    save_keys(keys, folder / "examples/default.toml")
    for what, arguments in {
        "Report on the trial": ["examples/trial.toml"],
        "The same with a PDF": ["examples/trial.toml", "--pdf"],
        "Report on the diaries, default model": ["examples/default.toml"],
        "Report on the diaries, every threshold and grouping": ["examples/diary.toml"],
    }.items():
        time_command(what, folder, *command, "report", *arguments)


def time_controls(folder: Path) -> None:
    """From the click to the first picture, and to the final one. Later sections are still being computed."""
    with chromium() as browser, jupyterlab(folder) as address:
        for name, changes in CHANGES.items():
            notebook = Notebook(browser, address, name)
            preview = ".sk-view:has(.sk-findings)" if name == "planning.ipynb" else ".sk-preview"
            notebook.wait_until_idle()
            for what, handling, key, value in changes:
                notebook.page.evaluate(NOTE_FADING, preview)
                getattr(notebook, handling)(key, value)
                start, times = time.perf_counter(), ""
                notebook.page.wait_for_function("window.faded")
                for marks in (".sk-stale", ".sk-stale, .sk-provisional"):
                    drawn = f"{preview}:not(:has({marks})) :is(.main-svg, table, li)"
                    notebook.page.wait_for_function("drawn => document.querySelector(drawn)", arg=drawn)
                    times += f"{time.perf_counter() - start:7.2f} s"
                print(f"{times}  {name}: {what}", flush=True)
            notebook.wait_until_idle()  # so that this kernel is idle during the next
            notebook.page.close()


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        os.environ["NUMBA_CACHE_DIR"] = str(Path(scratch, ".numba"))  # empty, as after installing
        time_commands(Path(scratch))
        time_controls(Path(scratch))
