"""The sections on which patients are more consistent."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from symptomkit._util.text import count, intervals, listed, number
from symptomkit.consistency.diaries import FEWEST_IN_PART
from symptomkit.consistency.regression.result import Regression
from symptomkit.consistency.regression.selection import LEAST_GAIN
from symptomkit.figures.consistency.model import consistency_forest, term_name
from symptomkit.figures.layout import pages
from symptomkit.report.blocks import Absent, Block, Caution, Figure, Prose, Section, Table
from symptomkit.report.consistency.analysis import ConsistencyAnalysis

_FEW_ROWS = 6  # which leave room for the unadjusted effects too


def effects(analysis: ConsistencyAnalysis) -> Block:
    if not analysis.main_terms:
        return Absent("The study names no covariate" + (" on its own." if analysis.has_interactions else "."))
    regression = analysis.regression(analysis.main_terms)
    if isinstance(regression, str):
        return Caution(regression)
    rows = list(regression.coefficients.index)
    return Section(
        [
            *_forests(analysis, regression, rows, "covariate, the others held equal"),
            _within(regression),
            *map(Caution, regression.notices),
            _contrasts(regression, "The effects on the score"),
            _group_means(regression),
        ]
    )


def interactions(analysis: ConsistencyAnalysis) -> Block:
    if not analysis.has_interactions:
        return Absent("The study names no interaction.")
    regression = analysis.regression(analysis.options.covariates)
    if isinstance(regression, str):
        return Caution(regression)
    return Section(
        [
            *_forests(analysis, regression, interaction_rows(regression), "interaction, with every term in"),
            *map(Caution, regression.notices),
            _contrasts(regression, "Each covariate's overall effect, its interactions included"),
        ]
    )


def selection(analysis: ConsistencyAnalysis) -> Block:
    selected, n_terms = analysis.selection, len(analysis.options.covariates)
    if selected is None:
        return Absent("Selection needs `stepwise` and at least two terms.")
    if isinstance(selected, str):
        return Caution(selected)
    regression, taken = selected.regression, selected.path[selected.path["taken"]]
    if not regression.terms:
        return Prose(
            f"Stepwise selection kept none of the {n_terms} terms: none lowered DIC by {LEAST_GAIN:g}."
        )
    steps = [f"{step.action.capitalize()} {term_name(str(step.term))}" for step in taken.itertuples()]
    steps[0] = "Start with the adjustments alone" if regression.adjusted else "Start with no term"
    shown = pd.DataFrame({"Change": steps, "DIC": [number(dic, 1) for dic in taken["dic"]]}).rename_axis(
        "Step"
    )
    caption = f"Stepwise selection among {n_terms} terms, all in {count(regression.n_patients, 'patient')}."
    note = (
        f"Lower DIC is better. Further terms gained less than {LEAST_GAIN:g} on average, and were not taken."
    )
    return Section(
        [
            Table(selected.path, caption, shown, note),
            *map(Caution, selected.notices),
            _contrasts(regression, "The effects after selection"),
        ]
    )


def coefficients(analysis: ConsistencyAnalysis) -> Block:
    """Every parameter of each regression that the report shows."""
    regressions = {
        "on the covariates": analysis.regression(analysis.main_terms) if analysis.main_terms else None,
        "with interactions": analysis.regression(analysis.options.covariates)
        if analysis.has_interactions
        else None,
        "after selection": getattr(analysis.selection, "regression", None),
    }
    return Section(
        _coefficients(regression, f"The regression {name}")
        for name, regression in regressions.items()
        if isinstance(regression, Regression) and regression.terms
    )


def interaction_rows(regression: Regression) -> list[str]:
    columns = regression.design.terms.columns
    rows = [row for term in regression.terms if ":" in term for row in columns[term]]
    return [row for row in dict.fromkeys(rows) if row in regression.coefficients.index]


def _forests(
    analysis: ConsistencyAnalysis, regression: Regression, rows: list[str], what: str
) -> list[Figure]:
    """The reported analysis beside the published one; for the paper's score, a panel for each grouping."""
    fits, panels = analysis.groupings if analysis.fit.score == "paper" else [analysis.fit], {}
    for fit in fits:
        plain = analysis.regression(regression.terms, fit, False) if len(rows) <= _FEW_ROWS else None
        series = [analysis.regression(regression.terms, fit), plain, analysis.as_published(regression, fit)]
        title = "" if len(fits) == 1 else "Grouped" if fit.grouped else "Ungrouped"
        panels[title] = list({each.name: each for each in series if isinstance(each, Regression)}.values())
    caption = (
        f"The effect of each {what}, with its 95% interval ({_basis(regression)}). To the right is more "
        "consistent."
    )
    if any(each.name == "As published" for panel in panels.values() for each in panel):
        caption += " As published: the paper's score and its Gamma regression, with no adjustment."
    figures = pages(partial(consistency_forest, panels), rows) if rows else []
    return [
        Figure(each, "Continued." if i else " ".join([caption, *_units(regression)]))
        for i, each in enumerate(figures)
    ]


def _within(regression: Regression) -> Prose | None:
    if not regression.within:
        return None
    return Prose(
        f"Each diary was split by {listed(regression.within)}, and each part with at least {FEWEST_IN_PART} "
        f"episodes with a symptom was scored. The effect is in {count(regression.n_compared, 'patient')}, "
        "who have two or more such parts and are compared with themselves."
    )


def _units(regression: Regression) -> Sequence[str]:
    coding = regression.design.terms
    references = [f"{level} for {name}" for name, level in coding.reference.items()]
    scaled = set(coding.scaling) - set(regression.design.forced)
    return [
        *["Numbers with more than two values are per standard deviation."] * bool(scaled),
        *[f"The reference is {listed(references)}."] * bool(references),
    ]


def _basis(regression: Regression) -> str:
    adjusted = "adjusted" if regression.adjusted else "not adjusted"
    within = f", of whom {regression.n_compared:,} are compared with themselves" * bool(regression.within)
    return f"{count(regression.n_patients, 'patient')}{within}, {adjusted} for tick rate and length"


def _contrasts(regression: Regression, caption: str) -> Table:
    table = regression.contrasts.rename_axis(["Covariate", "Contrast"])
    shown = {
        "Points (95% interval)": intervals(table["points"], 1),
        "Ratio of precisions (95% interval)": intervals(table["ratio"]),
    }
    note = "Points are on the score's scale, from 0 to 100, for a patient who is otherwise average."
    if interactions := [term_name(term) for term in regression.terms if ":" in term]:
        note += (
            f" Effects are averaged over the interactions ({listed(interactions, len(interactions))}), so "
            "they can differ from those without them, above all where a combination has few patients."
        )
    return Table(table, f"{caption} ({_basis(regression)}).", pd.DataFrame(shown), note)


def _group_means(regression: Regression) -> Table | None:
    table = regression.group_means.rename_axis(["Covariate", "Group"])
    caption = f"The typical score by group, the other covariates held equal ({_basis(regression)})."
    return (
        None
        if table.empty
        else Table(table, caption, intervals(table["score"], 0).to_frame("Score (95% interval)"))
    )


def _coefficients(regression: Regression, caption: str) -> Table:
    table = regression.effects.rename(index=term_name).rename_axis("Term")
    shown = {
        "Estimate (95% interval)": intervals(table),
        "SD": table["sd"],
        "Effective draws": table["ess"].round().astype(int),
        "R-hat": [number(rhat, 3) for rhat in table["rhat"]],
    }
    note = (
        f"Effects are on the log precision, which is the logit of the score. DIC {number(regression.dic, 1)}."
    )
    return Table(table, f"{caption} ({_basis(regression)}).", pd.DataFrame(shown), note)
