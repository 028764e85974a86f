"""False findings and power of the default regression, on simulated diaries.

    python -m benchmarks.consistency_findings [N_STUDIES] [public]

Each study has 59 patients and four independent two-level covariates, which are regressed together. Three are
tied only to the length of the diary, the tick rate and the share of empty days; the fourth multiplies sigma
by 1.25. Propensities are normal on the log scale, or skewed as the paper's Gamma prior makes them.
The scores come from runs of 50 steps, not 200, whose Monte Carlo error is some 6% of their posterior SD.
With `public` the script calls only `fit_consistency`, so that it also runs on an earlier release.
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import symptomkit as sk

COVARIATES = ["long_diary", "ticks_more", "empty_days", "real_effect"]
ITEMS = [f"s{j}" for j in range(26)]


def simulate_study(seed: int, skewed: bool, n_patients: int = 59) -> sk.Panel:
    rng = np.random.default_rng([seed, skewed])
    truth = pd.DataFrame({name: rng.permutation(n_patients) % 2 for name in COVARIATES})
    diaries = []
    for long_diary, ticks_more, empty_days, real_effect in truth.to_numpy():
        length = min(18 + int(np.ceil(rng.lognormal(2.1 + 1.7 * long_diary, 0.7))), 200)
        rate = expit(rng.normal(logit(0.11) + 0.5 * ticks_more, 0.3))
        sigma = rng.lognormal(-0.1 + 0.22 * real_effect, 0.25)
        propensity = np.log(rng.exponential(size=len(ITEMS))) if skewed else rng.normal(0, 1.28, len(ITEMS))
        margin = propensity + rng.normal(0, 0.5, (length, 1)) + rng.normal(0, sigma, (length, len(ITEMS)))
        empty = np.zeros((empty_days * rng.integers(length // 2, length + 1), len(ITEMS)))
        ticks = rng.permutation(np.vstack([margin > np.quantile(margin, 1 - rate), empty]))
        diaries.append(pd.DataFrame(ticks, columns=ITEMS, dtype=int))
    frame = pd.concat(diaries, keys=truth.index, names=["patient", "episode"]).reset_index()
    frame = frame.join(truth, on="patient")
    return sk.Panel.from_frame(frame, patient="patient", visit="episode", items=ITEMS, levels=[0, 1])


def agreement_fit(
    panel: sk.Panel, seed: int = 0, brief: bool = False, **keys: object
) -> "sk.consistency.ConsistencyFit":
    """The default fit without the paper's score beside it, which would double the time."""
    from symptomkit.consistency import ConsistencyFit, ConsistencyOptions
    from symptomkit.consistency.diaries import Diaries
    from symptomkit.consistency.fit import paper_model

    options = ConsistencyOptions.of(keys)
    diaries = Diaries.of(panel, options)
    return ConsistencyFit(
        diaries, options, seed, paper_model(diaries, options.priors, "product", False), {}, brief
    )


def found(regression: "sk.consistency.Regression") -> pd.Series:
    """Whether each coefficient's 95% interval excludes zero."""
    return regression.coefficients.eval("lower * upper > 0")


def findings(seed: int, skewed: bool, public: bool = False, n_patients: int = 59) -> pd.DataFrame:
    panel = simulate_study(seed, skewed, n_patients)
    fit = sk.fit_consistency(panel, seed=seed) if public else agreement_fit(panel, seed, brief=True)
    return pd.DataFrame(
        {
            "adjusted": found(fit.regress(COVARIATES)),
            "not adjusted": found(fit.regress(COVARIATES, adjust=False)),
        }
    ).astype(float)


def main(n_studies: str = "200", public: str = "") -> None:
    results: dict[bool, list[pd.DataFrame]] = {False: [], True: []}
    for n in range(1, int(n_studies) + 1):
        for skewed, found_so_far in results.items():
            found_so_far.append(findings(n, skewed, bool(public)))
        if n % 25 == 0 or n == int(n_studies):
            shares = pd.concat(
                [sum(each) / n for each in results.values()], axis=1, keys=["normal", "skewed"]
            )
            print(f"\nShare of {n} studies that find each\n{shares.round(3)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
