import json

import numpy as np
import pandas as pd

from symptomkit.data import DataOptions, Panel, load_panel


def test_the_reference_studies_are_read_as_they_stand(shared_data):
    states = json.loads((shared_data / "state_references.json").read_text())
    diaries = json.loads((shared_data / "consistency_references.json").read_text())
    cases = {
        case["file"]: case["data"] for case in [*states["cases"], *states["trial100"], *diaries["cases"]]
    }
    for file, keys in cases.items():
        frame = pd.read_csv(shared_data / file)
        panel = Panel.from_frame(frame, **keys)
        expected = frame.set_index([keys["patient"], keys["visit"]])[list(panel.levels)].dropna(how="all")
        assert list(panel.responses.index) == sorted(expected.index)
        np.testing.assert_array_equal(panel.responses.astype(float), expected.sort_index())
        from_file = load_panel(DataOptions(file=file, **keys), shared_data)
        pd.testing.assert_frame_equal(from_file.responses, panel.responses)
        pd.testing.assert_frame_equal(from_file.covariates, panel.covariates)
