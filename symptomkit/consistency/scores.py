"""Diaries' scores under one model, as labelled tables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from symptomkit._util.text import count, listing, plural
from symptomkit.consistency.counts import tick_counts
from symptomkit.consistency.sampler.diagnostics import converged, diagnose
from symptomkit.consistency.sampler.posterior import Known, posteriors
from symptomkit.consistency.sampler.start import ScoreModel, Signs

# Why a patient is not ranked: the note in the table, and the reason in a sentence.
REASONS = {
    "no tick": "the diary has no tick, so its score reflects only the priors",
    "every tick": "every symptom is ticked every time, so the score reflects only the priors",
    "two modes": "the score has two modes, one near 0, and the sampler did not settle their weights",
    "not converged": "the sampler did not converge",
}


def score(log_precision: np.ndarray) -> np.ndarray:
    """The consistency, 100 / (1 + sigma^2)."""
    return 100 * expit(log_precision)


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    model: ScoreModel
    table: pd.DataFrame  # by diary: the score, its interval and diagnostics, and a note if it is unusable
    draws: np.ndarray  # (diary, step, walker): the log precision
    group_draws: np.ndarray  # (group, step, walker): log u, and then log theta if it has a prior
    deviances: pd.DataFrame  # by diary: mean_deviance, p_dic, dic, p_waic, waic
    predictive_check: pd.DataFrame  # by diary: agreement between consecutive episodes, against replicates
    efforts: np.ndarray  # (diary,): how many times the usual sweeps it took

    @staticmethod
    def of(
        model: ScoreModel,
        signs: Signs,
        seed: int,
        index: pd.Index | None = None,
        brief: bool = False,
        known: Known | None = None,
    ) -> "Scores":
        found = posteriors(model, signs, seed, brief, {} if known is None else known)
        draws = np.array([each.draws for each in found])
        flat, (episodes, ticks, answers) = draws.reshape(len(draws), -1), tick_counts(signs)
        table = summarise(score(flat), index).rename(columns={"estimate": "consistency"})
        table.insert(0, "episodes", episodes)
        table["precision"] = np.exp(flat).mean(axis=1)
        for name in ("ess", "rhat", "converged"):
            table[name] = np.array([getattr(each, name) for each in found]).tolist()
        lowest, highest = score(np.quantile(flat, [0.005, 0.995], axis=1))
        unsettled = ~table["converged"]
        faults = [ticks == 0, ticks == answers, unsettled & (lowest < 0.5) & (highest > 20), unsettled]
        table = table.assign(
            mcse=table["sd"] / np.sqrt(table["ess"]),
            tick_rate=ticks / answers,
            note=np.select(faults, list(REASONS), ""),
        )
        deviances = pd.DataFrame(
            [each.deviances for each in found], index, ["mean_deviance", "p_dic", "waic", "p_waic"]
        )
        deviances.insert(2, "dic", deviances["mean_deviance"] + deviances["p_dic"])
        check = pd.DataFrame(
            [each.runs for each in found], index, ["observed", "replicated", "lower", "upper", "p"]
        )
        return Scores(
            model, table, draws, found[0].shared, deviances, check, np.array([each.effort for each in found])
        )

    @property
    def usable(self) -> np.ndarray:
        return (self.table["note"] == "").to_numpy()

    def with_ranks(self, seed: int) -> pd.DataFrame:
        """The table, with each usable score's rank (1 is the most consistent) and its interval."""
        draws = np.random.default_rng(seed).permuted(
            self.draws.reshape(len(self.draws), -1)[self.usable], axis=1
        )
        lower, upper = np.quantile(1 + (-draws).argsort(0).argsort(0), [0.025, 0.975], 1, method="nearest")
        rank = self.table["consistency"][self.usable].rank(ascending=False, method="min")
        ranks = pd.DataFrame({"rank": rank, "rank_lower": lower, "rank_upper": upper})
        return self.table.join(ranks.astype("Int64"))

    def groups(self, names: Sequence[str]) -> pd.DataFrame:
        """u by group, and then theta if it has a prior. Empty when ungrouped."""
        n, n_steps, n_walkers = self.group_draws.shape
        index = pd.Index([*names, "theta"][:n], name="group")
        rhat, ess = diagnose(self.group_draws) if n else ([], [])
        table = summarise(np.exp(self.group_draws).reshape(n, n_steps * n_walkers), index)
        return table.assign(ess=ess, rhat=rhat).astype(float)


def summarise(draws: np.ndarray, index: pd.Index | None) -> pd.DataFrame:
    """The mean, SD and 95% interval of each row of draws."""
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=1)
    return pd.DataFrame(
        {"estimate": draws.mean(axis=1), "sd": draws.std(axis=1), "lower": lower, "upper": upper}, index
    )


def notices(main: Scores, paper: Scores, groups: pd.DataFrame) -> list[str]:
    """What did not converge or is not ranked. Notices get forwarded, so they count patients and name none."""
    texts = [
        f"{count(n, 'patient')} {plural(n, 'is', 'are')} neither ranked nor regressed: {reason}."
        for note, reason in REASONS.items()
        if (n := (main.table["note"] == note).sum())
    ]
    if n := (main.usable & ~paper.usable).sum():
        texts.append(f"The paper's score did not converge for {count(n, 'patient')}.")
    if len(names := groups.index[~converged(groups["rhat"], groups["ess"])]):
        texts.append(f"The sampler did not converge for these parameters of the groups: {listing(names)}.")
    return texts
