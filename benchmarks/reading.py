"""A million rows from CSV to Panel, against pandas.read_csv on the same file, in CPU seconds.

Run as `python -m benchmarks.reading`.
"""

import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from symptomkit.data import DataOptions, load_panel

PATIENTS, VISITS, ITEMS = 100_000, 10, 20
WORDS = ["None", "Mild", "Moderate", "Severe", "Very severe"]


def studies() -> dict[str, tuple[pd.DataFrame, dict]]:
    rng = np.random.default_rng(0)
    rows = PATIENTS * VISITS
    items = [f"item{j}" for j in range(ITEMS)]
    codes = pd.DataFrame(rng.integers(0, 5, (rows, ITEMS)), columns=items).astype("Int8")
    codes = codes.mask(rng.random(codes.shape) < 0.02)
    visit = np.tile(np.arange(VISITS), PATIENTS)
    who = pd.DataFrame(
        {
            "id": np.repeat([f"P{i:06d}" for i in range(PATIENTS)], VISITS),
            "week": 4 * visit,
            "arm": np.repeat(rng.choice(["placebo", "active"], PATIENTS), VISITS),
            "age": np.repeat(rng.integers(18, 90, PATIENTS), VISITS),
        }
    )
    keys = {"patient": "id", "visit": "week", "items": items}
    words = codes.apply(lambda column: column.map(dict(enumerate(WORDS))))
    export = who.assign(week=[f"Week {week}" for week in who["week"]], arm=who["arm"].where(visit == 0))
    onset = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 2_000_000, rows), "min")
    ticks = (codes > 3).astype("Int8")
    return {
        "numeric codes": (who.join(codes), keys),
        "the same, shuffled, with actual days": (
            who.assign(days=(28 * visit + rng.random(rows)).round(4))
            .join(codes)
            .sample(frac=1, random_state=0),
            keys | {"time": "days"},
        ),
        "text answers and visits, arm on the first row": (
            export.join(words),
            keys | {"levels": WORDS, "cut": "Severe"},
        ),
        "a diary ordered by timestamps": (
            who.drop(columns="week").assign(onset=onset).join(ticks),
            {"patient": "id", "time": "onset", "items": items},
        ),
        "a row an item": (
            who.join(codes)[: rows // ITEMS].melt(list(who), var_name="item", value_name="answer"),
            keys | {"item_column": "item", "answer_column": "answer"},
        ),
        "one item, integers alone": (
            pd.DataFrame(
                {"id": np.repeat(np.arange(PATIENTS), VISITS), "week": visit, "item0": codes["item0"]}
            ),
            keys | {"items": ["item0"]},
        ),
    }


def cpu_seconds(work: Callable[..., object], *arguments: object) -> float:
    times = []
    for _ in range(3):
        start = time.process_time()
        work(*arguments)
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    print(f"{'file':48}{'MB':>5}{'read_csv':>10}{'load_panel':>12}{'ratio':>7}")
    with TemporaryDirectory() as folder:
        path = Path(folder, "study.csv")
        for name, (frame, keys) in studies().items():
            frame.to_csv(path, index=False)
            theirs = cpu_seconds(pd.read_csv, path)
            ours = cpu_seconds(load_panel, DataOptions(file=str(path), **keys))
            print(f"{name:48}{path.stat().st_size / 1e6:5.0f}{theirs:10.2f}{ours:12.2f}{ours / theirs:7.1f}")


if __name__ == "__main__":
    main()
