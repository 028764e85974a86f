"""A study small enough to report on quickly, whose every label is awkward."""

import numpy as np
import pandas as pd
import tomlkit

TITLE = "</script><b>x {{x}} a$b$"
ITEMS = ["</script><b>x", "a$b$", "{{x}}", "pain <3 days", "=1+1", "Übelkeit"]
SECTIONS = {
    "states": {"n_states": 2, "family": "plain", "random_effect": "none", "robustness": False}
    | {"treatment": "arm", "control": "=1+1"},
    "consistency": {"min_episodes": 8, "covariates": ["arm"], "stepwise": False},
}


def write_study(path, *analyses, **keys):
    """The study file, and visits.csv beside it. Every patient's identifier starts with MRN."""
    rng, n_patients, n_visits = np.random.default_rng(3), 24, 8
    ill = np.cumsum(rng.random((n_patients, n_visits)) < 0.25, axis=1) + rng.integers(2, size=(n_patients, 1))
    frame = pd.DataFrame(
        rng.random((ill.size, len(ITEMS))) < 0.15 + 0.65 * (ill.reshape(-1, 1) % 2), columns=ITEMS
    )
    patients = {
        "id": [f"MRN{number:04}" for number in range(n_patients)],
        "arm": ["=1+1", "<i>a$b$"] * (n_patients // 2),
        "age $x$": rng.integers(20, 80, n_patients),
    }
    frame = frame.astype(int).assign(week=np.tile(range(n_visits), n_patients))
    frame = frame.assign(**{name: np.repeat(values, n_visits) for name, values in patients.items()})
    frame.to_csv(path.with_name("visits.csv"), index=False)
    data = {"file": str(path.with_name("visits.csv")), "patient": "id", "visit": "week"}
    data |= {"items": {"<u>one": ITEMS[:3], "$two$": ITEMS[3:]}, "drop_rows": {"id": ["MRN0023"]}}
    study = {"title": TITLE, "seed": 1, "data": data} | {name: SECTIONS[name] for name in analyses}
    path.write_text(tomlkit.dumps(study | keys), "utf-8")
    return path
