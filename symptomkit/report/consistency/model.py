"""The sections on the paper's choice of model, and on the checks."""

import pandas as pd

from symptomkit._util.text import MISSING, count, interval, listed, number
from symptomkit.consistency.compare import table_notices
from symptomkit.consistency.fit import ConsistencyFit
from symptomkit.figures.consistency.model import group_propensities, predictive_plot, trace_plot
from symptomkit.figures.consistency.patients import rank_plot, score_histograms
from symptomkit.report.blocks import Absent, Block, Caution, Figure, Section, Table
from symptomkit.report.consistency.analysis import ConsistencyAnalysis

_CRITERIA = {"mean_deviance": "Mean deviance", "p_dic": "pD", "dic": "DIC"}


def models(analysis: ConsistencyAnalysis) -> Block:
    table, diaries = analysis.table, analysis.diaries
    if table is None:
        return Absent("To compare the paper's models, list several values of `threshold` or `grouped`.")
    shown = table[list(_CRITERIA)].rename(columns=_CRITERIA).map(number, digits=0)
    shown["DIC above the best (SE)"] = [
        f"{number(gap, 0)} ({number(se, 0)})" if gap else MISSING
        for gap, se in table[["delta_dic", "delta_se"]].to_numpy()
    ]
    labels = [
        (threshold.replace("_", " + ").capitalize(), "Grouped" if grouped else "Ungrouped")
        for threshold, grouped in table[["threshold", "grouped"]].to_numpy()
    ]
    shown.index = pd.MultiIndex.from_tuples(labels, names=["Threshold", "Symptoms"])
    n_patients, n_episodes = diaries.flow.iloc[-1]
    caption = f"The paper's models, on {n_episodes:,} episodes of {count(n_patients, 'patient')}."
    note = (
        "Lower is better; the model in bold is reported. pD is the effective number of parameters. In "
        "simulations DIC favours the product whichever threshold is true, so its win is no evidence for it."
    )
    best = labels[table["dic"].argmin()]
    return Section([Table(table, caption, shown, note, best), *map(Caution, table_notices(table))])


def grouping(analysis: ConsistencyAnalysis) -> Block:
    fits, n = analysis.groupings, len(analysis.diaries.patients)
    if not fits[-1].grouped:
        return Absent("The symptoms are not `grouped`.")
    sizes = listed(dict.fromkeys(f"{len(fit.ranked):,}" for fit in fits))
    blocks: list[Block] = [
        Figure(score_histograms(*fits), f"The paper's scores of the {sizes} ranked patients.")
    ]
    if len(fits) > 1:
        rho = fits[0].ranked["consistency"].corr(fits[1].ranked["consistency"], "spearman")
        caption = (
            f"The ranks of {sizes} patients by the paper's score, with and without symptom groups; 1 is the "
            f"most consistent. The rank correlation is {number(rho)}."
        )
        blocks.append(Figure(rank_plot(fits[0], fits[1], analysis.aliases), caption))
    table = fits[-1].group_propensity.rename_axis("Group")
    rows = table[["estimate", "lower", "upper"]].to_numpy()
    shown = {"Mean (95% interval)": [interval(*row, style=lambda x: f"{x:#.3g}") for row in rows]}
    caption = f"The mean propensity of each group of symptoms, shared by {count(n, 'patient')}."
    blocks += [
        Figure(group_propensities(fits[-1]), f"{caption} A group further right is reported more readily."),
        Table(table, caption, pd.DataFrame(shown, table.index)),
    ]
    known = analysis.fit.notices
    notices = [f"Under the {fit.name}: {text}" for fit in fits for text in fit.notices if text not in known]
    return Section([*blocks, *map(Caution, notices)])


def convergence(analysis: ConsistencyAnalysis) -> Section:
    fit = analysis.fit
    quantities = {"Agreement scores": fit.patients} if fit.score == "agreement" else {}
    quantities |= {"The paper's scores": fit.published, "Group propensities": fit.group_propensity}
    rows = {
        name: (len(table), table["rhat"].max(), int(table["ess"].min()))
        for name, table in quantities.items()
        if len(table)
    }
    table = pd.DataFrame.from_dict(
        rows, "index", columns=["Number", "Highest R-hat", "Fewest effective draws"]
    )
    table = table.rename_axis("Quantities")
    shown = table.assign(**{"Highest R-hat": [number(rhat, 3) for rhat in table["Highest R-hat"]]})
    caption = f"Convergence of the sampler, for {count(len(fit.patients), 'patient')}."
    settled = fit.patients["converged"] & fit.published["converged"]
    doubtful = sorted(analysis.aliases[settled.index[~settled]])
    traces = "The eight chains of the score, where R-hat is highest. They should overlap, with no drift."
    return Section(
        [
            Table(table, caption, shown, "The aim is an R-hat under 1.01 and 400 effective draws."),
            Caution(f"Not everything converged for {listed(doubtful, 20)}.") if doubtful else None,
            Figure(trace_plot(fit, analysis.aliases), traces),
        ]
    )


def predictive(analysis: ConsistencyAnalysis) -> Figure:
    fit = analysis.fit
    above, below = misfits(fit)
    caption = (
        "Posterior predictive check. Of the symptoms ticked in either of two consecutive episodes, the "
        "share ticked in both: in each patient's diary, and in diaries simulated from their fit, with 95% "
        f"intervals. Of {count(len(fit.patients), 'patient')}, {above:,} agree more than the model expects "
        f"and {below:,} less; chance alone would put up to 1 in 40 on each side."
    )
    return Figure(predictive_plot(fit, analysis.aliases), caption)


def sensitivity(analysis: ConsistencyAnalysis) -> Block:
    table = analysis.sensitivity
    if table is None:
        return Absent("To see how far other priors move the scores and ranks, set `sensitivity`.")
    shown = {
        "Median score": table["median"].map(number, digits=0),
        "Largest change": table["largest_change"].map(number, digits=0),
        "Rank correlation": table["rank_correlation"],
    }
    caption = (
        f"The scores of {count(len(analysis.fit.ranked), 'ranked patient')} when one prior at a time is "
        "changed, against those reported."
    )
    return Table(table, caption, pd.DataFrame(shown).rename_axis("Prior"))


def misfits(fit: ConsistencyFit) -> tuple[int, int]:
    """How many patients' consecutive episodes agree more than the model expects, and how many less."""
    p = fit.predictive_check["p"]
    return (p < 0.025).sum(), (p > 0.975).sum()
