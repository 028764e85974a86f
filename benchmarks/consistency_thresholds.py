"""How often DIC, and WAIC, choose the threshold that a study was simulated under.

    python -m benchmarks.consistency_thresholds [N_STUDIES]

A study has 20 diaries of 26 symptoms and typical lengths. Log propensities and log intensities are normal,
with SDs of 1.2 and 0.5, and both are scaled until about 14% of the answers are ticks.
"""

import sys

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import ndtr

import symptomkit as sk
from benchmarks.consistency_calibration import THRESHOLDS
from symptomkit.consistency import ConsistencyOptions
from symptomkit.consistency.compare import model_table
from symptomkit.consistency.diaries import Diaries
from symptomkit.consistency.simulate import ITEMS, typical_lengths


def simulate(threshold: str, length: int, rng: np.random.Generator) -> pd.DataFrame:
    alpha, beta = rng.lognormal(0, 1.2, len(ITEMS)), rng.lognormal(0, 0.5, (length, 1))
    sigma, rate = rng.lognormal(-0.2, 0.25), rng.beta(12, 72)

    def chance(log_scale: float) -> np.ndarray:
        scale = np.exp(log_scale)
        return ndtr(np.log(THRESHOLDS[threshold](scale * alpha, scale * beta)) / sigma)

    found = chance(brentq(lambda log_scale: chance(log_scale).mean() - rate, -20, 20))
    return pd.DataFrame(rng.random(found.shape) < found, columns=ITEMS, dtype=int)


def chosen(threshold: str, seed: int, n_patients: int = 20) -> pd.Series:
    """The threshold that each criterion chooses."""
    rng = np.random.default_rng(seed)
    diaries = [simulate(threshold, length, rng) for length in typical_lengths(n_patients, rng)]
    frame = pd.concat(diaries, keys=range(n_patients), names=["patient", "episode"]).reset_index()
    panel = sk.Panel.from_frame(frame, patient="patient", visit="episode", items=ITEMS, levels=[0, 1])
    options = ConsistencyOptions.of({"threshold": list(THRESHOLDS)})
    return (
        model_table(Diaries.of(panel, options), options.models, options.priors, seed)
        .set_index("threshold")[["dic", "waic"]]
        .idxmin()
    )


def main(n_studies: int = 20) -> None:
    for truth in THRESHOLDS:
        choices = pd.DataFrame([chosen(truth, seed) for seed in range(n_studies)])
        counts = choices.apply(pd.Series.value_counts).reindex(list(THRESHOLDS)).fillna(0).astype(int)
        print(f"\nChosen in {n_studies} studies simulated under the {truth}\n{counts.T}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
