"""The agreement score on two real diaries, beside plain counts and covariates that can have no effect.

    python -m benchmarks.consistency_real [N_TRIALS]

It needs fried.csv and pmdd.csv in ../shared (see docs/validation.md).
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import symptomkit as sk
from benchmarks.consistency_findings import agreement_fit, found
from symptomkit.consistency import ConsistencyFit

SHARED = Path(__file__).resolve().parents[2] / "shared"


def read(name: str) -> pd.DataFrame:
    """patient, episode, `phase` and the ticks. fried.csv has no phase."""
    if name == "fried":
        frame = pd.read_csv(SHARED / "data/fried.csv")
        frame.insert(2, "phase", "none")
        return frame
    frame = pd.read_csv(SHARED / "real/pmdd.csv").rename(columns={"subject": "patient", "entry": "episode"})
    answers = frame.loc[:, "depressed_blue":"joint_muscle_pain"]
    return frame[["patient", "episode", "phase"]].join((answers >= 4).where(answers.notna()).astype(float))


def panel_of(frame: pd.DataFrame) -> sk.Panel:
    items = list(frame.columns[3:])
    return sk.Panel.from_frame(frame, patient="patient", visit="episode", items=items, levels=[0, 1])


def doubled(frame: pd.DataFrame) -> pd.DataFrame:
    """Each episode is followed by one with no symptom."""
    empty = frame.assign(episode=2 * frame["episode"] + 1, **dict.fromkeys(frame.columns[3:], 0))
    return pd.concat([frame.assign(episode=2 * frame["episode"]), empty])


def with_phase(fit: ConsistencyFit, phase: np.ndarray) -> ConsistencyFit:
    panel = fit.diaries.panel
    panel = replace(panel, covariates=panel.covariates.assign(phase=phase))
    return replace(fit, diaries=replace(fit.diaries, panel=panel))


def false_finding(fit: ConsistencyFit, within: bool, rng: np.random.Generator) -> bool:
    """With the phase shuffled within each patient, or with patients split in two at random."""
    phase = fit.diaries.panel.covariates["phase"]
    patient = pd.factorize(phase.index.get_level_values("patient"))[0]
    if within:
        values = phase.to_numpy()[np.lexsort([rng.random(len(phase)), patient])]
    else:
        values = (rng.permutation(patient.max() + 1) % 2)[patient]
    return bool(found(with_phase(fit, values).regress("phase")).any())


def main(n_trials: int = 200) -> None:
    for name in ("pmdd", "fried"):
        frame, rng = read(name), np.random.default_rng(0)
        for least in (2, 19):
            fit = sk.fit_consistency(panel_of(frame), min_episodes=least)
            ranked = fit.ranked
            rho = ranked[["consistency", "published"]].corrwith(ranked["overlap"], method="spearman")
            after = sk.fit_consistency(panel_of(doubled(frame)), min_episodes=2 * least).patients
            moved = after.loc[ranked.index, rho.index] - ranked[rho.index]
            print(f"\n{name}: {len(ranked)} patients with {least} episodes or more. {fit.reliability()}")
            summary = {
                "with overlap": rho,
                "median move": moved.median(),
                "median |move|": moved.abs().median(),
            }
            print(pd.DataFrame(summary).round(3), flush=True)
        fit = agreement_fit(panel_of(frame))
        for within in (False, True) if name == "pmdd" else (False,):
            share = np.mean([false_finding(fit, within, rng) for _ in range(n_trials)])
            print(
                f"A {'shuffled within-patient' if within else 'random'} covariate is found in {share:.1%}",
                flush=True,
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
