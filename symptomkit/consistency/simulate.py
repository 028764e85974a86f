"""Diaries drawn from the threshold model."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

# The checklist and groups of Zulkafli et al. (2016), Table 1, with invented mean probits.
SYMPTOMS = {
    "neuroglycopenic": (
        "confusion", "drowsiness", "weakness", "dizziness", "difficulty_speaking", "impaired_concentration",
        "unsteady", "double_vision", "blurred_vision", "tiredness",
    ),
    "autonomic": (
        "sweating", "pounding_heart", "shivering", "hunger", "thirst", "anxiety", "tingling", "trembling",
    ),
    "autonomic_neuroglycopenic": ("feeling_warm", "irritability"),
    "general_malaise": ("nausea", "headache", "malaise"),
    "other": ("nonspecific_awareness", "other"),
    "no_symptoms": ("none",),
}  # fmt: skip
ITEMS = [item for items in SYMPTOMS.values() for item in items]
_GROUP_LEVEL = np.repeat([0.0, 0.5, 0.1, -0.8, -0.4, -1.0], [len(items) for items in SYMPTOMS.values()])
_INTERACTIONS = [
    *(f"sex:{name}" for name in ("diabetes_type", "duration", "awareness", "bmi", "retinopathy")),
    *(f"c_peptide:{name}" for name in ("duration", "diabetes_type")),
    *(f"awareness:{name}" for name in ("age", "duration", "diabetes_type")),
    "duration:retinopathy",
]


def simulate_diary(
    episodes: ArrayLike, sigma: ArrayLike, tick_rate: ArrayLike, seed: int = 0
) -> pd.DataFrame:
    """A row an episode, under the product threshold, from each patient's length, sigma and tick rate."""
    rng = np.random.default_rng(seed)
    diaries = []
    for length, noise, rate in zip(*np.broadcast_arrays(episodes, sigma, tick_rate), strict=True):
        log_propensity = _GROUP_LEVEL + rng.normal(0, 1.2, len(ITEMS))
        log_intensity = rng.normal(0, 0.5, (length, 1))
        margin = log_propensity + log_intensity - noise * rng.standard_normal((length, len(ITEMS)))
        diaries.append(pd.DataFrame(margin > np.quantile(margin, 1 - rate), columns=ITEMS, dtype=int))
    labels = [f"P{number + 1:0{len(str(len(diaries)))}d}" for number in range(len(diaries))]
    diary = pd.concat(diaries, keys=labels, names=["patient", "episode"]).reset_index()
    return diary.assign(episode=diary["episode"] + 1)


def typical_lengths(n_patients: int, rng: np.random.Generator) -> np.ndarray:
    """Skewed numbers of episodes, from 19 to 200."""
    return np.minimum(18 + np.ceil(rng.lognormal(2.9, 1.0, n_patients)), 200).astype(int)


def example_diary(seed: int = 0) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    """The tables and the study keys of a simulated study shaped like the hypoglycaemia paper's.

    Women are less consistent than men, and consistency rises with the awareness score.
    """
    rng, n = np.random.default_rng(seed), 59
    type_2 = rng.random(n) < 0.3
    patients = pd.DataFrame(
        {
            "sex": rng.choice(["Male", "Female"], n),
            "age": np.clip(rng.normal(50 + 10 * type_2, 11), 18, 80).round().astype(int),
            "bmi": rng.normal(26 + 3 * type_2, 3.5).round(1),
            "diabetes_type": np.where(type_2, "Type 2", "Type 1"),
            "duration": np.ceil(rng.gamma(3, 6, n)).clip(max=45).astype(int),
            "retinopathy": rng.choice(
                ["No retinopathy", "Background", "Proliferative"], n, p=[0.4, 0.3, 0.3]
            ),
            "awareness": rng.integers(1, 8, n),
            "c_peptide": rng.lognormal(-1.5 + 0.8 * type_2, 0.5).round(2),
            "hba1c": rng.normal(7.6, 0.9, n).round(1),
            "ace": rng.lognormal(3.6, 0.35, n).round().astype(int),
        }
    )
    log_sigma = 0.45 * (patients["sex"] == "Female") - 0.08 * (patients["awareness"] - 4) - 0.2
    sigma = np.exp(log_sigma + rng.normal(0, 0.2, n))
    diary = simulate_diary(typical_lengths(n, rng), sigma, rng.beta(12, 72, n), int(rng.integers(2**32)))
    diary["none"] = (diary[ITEMS[:-1]].sum(axis=1) == 0).astype(int)
    covariates = [*patients.columns, *_INTERACTIONS]
    patients.insert(0, "patient", diary["patient"].unique())
    keys = {
        "title": "Hypoglycaemia diaries (simulated)",
        "seed": 1,
        "data": {
            "file": "diary.csv",
            "patient": "patient",
            "visit": "episode",
            "patients": "diary_patients.csv",
            "items": {group: list(items) for group, items in SYMPTOMS.items()},
        },
        "consistency": {
            "threshold": ["product", "sum", "sum_product"],
            "grouped": [False, True],
            "covariates": covariates,
            "reference": {"sex": "Male", "retinopathy": "No retinopathy"},
        },
    }
    return {"diary.csv": diary, "diary_patients.csv": patients}, keys
