import numpy as np
import pandas as pd
import pytest

from symptomkit.data import DataOptions, Panel, load_panel


@pytest.fixture
def frame():
    """12 patients at weeks 0, 4 and 8, with three items that each use all of 0 to 4."""
    row = np.arange(36)
    return pd.DataFrame(
        {
            "id": [f"P{i:02d}" for i in row // 3],
            "week": row % 3 * 4,
            "arm": np.where(row // 3 % 2, "drug", "placebo"),
            "age": 40 + row // 3 * 3,
            "pain": row % 5,
            "worry": (2 * row + 1) % 5,
            "nausea": (3 * row + 2) % 5,
        }
    )


KEYS = {"patient": "id", "visit": "week", "items": ["pain", "worry", "nausea"]}


@pytest.fixture
def panel_of():
    return lambda frame, **keys: Panel.from_frame(frame, **KEYS | keys)


@pytest.fixture
def read(tmp_path):
    """The panel of a CSV file, given as text or as a DataFrame."""

    def load(content, **keys):
        text = content if isinstance(content, str) else content.to_csv(index=False)
        (tmp_path / "study.csv").write_bytes(text.encode(keys.get("encoding", "utf-8")))
        return load_panel(DataOptions.of({"file": "study.csv"} | KEYS | keys), tmp_path)

    return load
