"""The report's section on whether its findings survive other choices."""

from typing import TYPE_CHECKING

import pandas as pd

from symptomkit.figures.robustness import MOST_TERMS, robustness_plot
from symptomkit.report.blocks import Block, Bullets, Caution, Figure, Prose, Section, Table
from symptomkit.report.wording import count, intervals, listed
from symptomkit.states.robustness import (
    BORDERLINE,
    CHANGES,
    ITEM_EFFECT,
    LOW_SHARE,
    REPORTED,
    TIME_LOW,
    Robustness,
    check_robustness,
)

if TYPE_CHECKING:
    from symptomkit.report.states.analysis import StatesAnalysis

_FINDINGS = {
    TIME_LOW: "the difference in time in the low-symptom state",
    LOW_SHARE: "the change in the low-symptom share",
    ITEM_EFFECT: "the effect on the items",
}


def robustness(analysis: "StatesAnalysis") -> Block:
    if not (result := _result(analysis)):
        return Prose("The study file turns this check off, with robustness = false.")
    reasons = _left_out(result)
    not_tried = [Prose("Not repeated:"), Bullets(reasons)] if reasons else []
    table = result.table
    if not _n_variants(result):
        return Section([Prose("No finding of this study could be repeated under other choices."), *not_tried])
    shown = pd.DataFrame(
        {
            "Estimate (95% CI)": intervals(table),
            "Patients": table["patients"],
            "States": table["n_states"],
            "Conclusion": table["verdict"].mask(table.index.get_level_values("variant") == REPORTED, ""),
        }
    ).rename_axis(["Finding", "Term", "Choice"])
    caption = (
        f"The main findings of {count(table['patients'].max(), 'patient')}, with one choice changed at a "
        "time, and 95% confidence intervals. The grey band is the reported interval. A conclusion is "
        "whether an interval excludes zero, and on which side; it is borderline where that differs although "
        "the estimate stays in the band."
    )
    if (table.reset_index().groupby("finding")["term"].nunique() > MOST_TERMS).any():
        caption += f" The first {MOST_TERMS} terms are drawn; the table below has them all."
    note = "Completers answered at the last visit or, if they died, at the last that they were alive for."
    return Section(
        [
            (Caution if cautions(analysis) else Prose)(conclusion(result)),
            Figure(robustness_plot(result), caption),
            *not_tried,
            Table(table, "The main findings under other choices.", shown, note),
        ]
    )


def cautions(analysis: "StatesAnalysis") -> list[str]:
    """For the report's findings: a sentence, if another choice gives a different conclusion."""
    result = _result(analysis)
    return [conclusion(result)] if result and (result.table["verdict"] == CHANGES).any() else []


def conclusion(result: Robustness) -> str:
    tried = count(_n_variants(result), "other choice")
    changes, borderline = (_cases(result, verdict) for verdict in (CHANGES, BORDERLINE))
    if changes:
        return f"Not every conclusion holds: of {tried} tried, a different one is reached for {changes}."
    if borderline:
        return (
            f"The conclusions largely hold under the {tried} tried, but whether the interval excludes "
            f"zero is borderline for {borderline}."
        )
    return f"The conclusions hold under the {tried} tried: the same intervals exclude zero each time."


def _result(analysis: "StatesAnalysis") -> Robustness | None:
    if not analysis.options.robustness:
        return None
    key = ("robustness", analysis.options.model_dump(exclude={"names"}), analysis.study.seed)
    return analysis.cached(key, lambda: check_robustness(analysis.comparison, analysis.arms))


def _n_variants(result: Robustness) -> int:
    return len(set(result.table.index.unique("variant")) - {REPORTED})


def _cases(result: Robustness, verdict: str) -> str:
    rows = result.table[result.table["verdict"] == verdict].reset_index()
    cases = [
        _FINDINGS[finding]
        + ("" if finding == LOW_SHARE else f", {term}")
        + f" ({', '.join(part['variant'])})"
        for (finding, term), part in rows.groupby(["finding", "term"], sort=False)
    ]
    return "; ".join(cases[:3]) + (f"; and {len(cases) - 3} more" if len(cases) > 3 else "")


def _left_out(result: Robustness) -> list[str]:
    """A line for each reason. It names the findings only where the others were repeated."""
    rows = result.left_out
    n_findings = len({*rows["finding"], *result.table.index.unique("finding")})
    lines: dict[tuple[str, str], list[str]] = {}
    for (variant, reason), part in rows.groupby(["variant", "reason"], sort=False):
        which = "" if len(part) == n_findings else f", for {listed(part['finding'].map(_FINDINGS))}"
        # A message about the data may go on to name a patient.
        lines.setdefault((which, reason.partition(", such as")[0].rstrip(".")), []).append(variant)
    return [
        f"{listed(variants).capitalize()}{which}: {reason}." for (which, reason), variants in lines.items()
    ]
