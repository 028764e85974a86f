"""The effects of the treatment and the covariates, and the patient intercept."""

import numpy as np
import pandas as pd
from scipy.special import expit

from symptomkit.figures.states_chain import move_effects, transition_forest
from symptomkit.figures.states_items import is_graded
from symptomkit.report.blocks import Block, Figure, Prose, Section, Table
from symptomkit.report.states import phrases
from symptomkit.report.states.analysis import MASS_POINT_STARTS, StatesAnalysis
from symptomkit.report.states.participants import arm_sizes
from symptomkit.report.states.phrases import sample, share, with_ci, with_intervals
from symptomkit.report.states.selection import profile_figures
from symptomkit.report.wording import interval, intervals, listed, number, p_value, percent
from symptomkit.states.effects import PATIENT_INTERCEPT
from symptomkit.states.estimates import one_sd_up
from symptomkit.states.result import StatesFit

ADJUSTED_FOR = {
    "change": "adjusted for the change after baseline that all arms share and for each arm's level at baseline",
    "randomised": "adjusted for the change after baseline that all arms share, with the arms alike at baseline",
    "paper": "adjusted neither for a change that all arms share nor for differences at baseline",
}
PARTS = {"items": "answers", "initial": "first state", "transition": "moves", "death": "death"}
_MOST_SERIES, _MOST_FORESTS, _FOREST_ROOM = 3, 4, 740


def odds_ratio(row: pd.Series, fit: StatesFit, name: str = "") -> str:
    """With decimals enough to tell the ends apart, as an effect per day of age needs."""
    if fit.identified and pd.notna(row["estimate"]) and pd.isna(row["p"]):
        return "no finite estimate"
    return with_ci(
        np.exp(row[["estimate", "lower", "upper"]].astype(float).clip(-20, 20)), _digits(row), name=name
    )


def _digits(row: pd.Series) -> int:
    return max(phrases.digits_for(row["se"]) - 2, 2) if pd.notna(row["se"]) else 2


def effects(analysis: StatesAnalysis) -> Block:
    fit = analysis.fit
    blocks: list[Block] = []
    if fit.coding.arms:
        blocks.append(
            Prose(
                f"Here an arm's effect is on {phrases.answer_odds(fit)} after baseline, between patients in the "
                f"same state. It is {ADJUSTED_FOR[fit.options.treatment_model]}"
                + (f", as well as for {listed(fit.options.covariates)}." if fit.options.covariates else ".")
            )
        )
    if len(fit.effects):
        blocks.append(_item_effects(fit))
    if len(fit.tests) and fit.identified:
        blocks.append(_tests(fit))
    if fit.coding.arms and len(fit.coding.visits) > 1:
        shown = (
            "mean answer, as a percentage of the highest,"
            if is_graded(fit)
            else "probability of each symptom"
        )
        caption = f"The {shown} after baseline, by state and arm (patients: {arm_sizes(fit)})."
        blocks += profile_figures(fit, caption, by_arm=True)
    blocks += move_forests(fit)
    return Section(blocks or [Prose("The model has no treatment and no covariates.")])


def _references(fit: StatesFit, *parts: str) -> str:
    designs = [design for part, design in fit.coding.designs.items() if part in parts]
    levels = {column: level for design in designs for column, level in design.terms.reference.items()}
    return (
        f"Reference levels: {'; '.join(f'{column} = {level}' for column, level in levels.items())}. "
        * bool(levels)
    )


def _item_effects(fit: StatesFit) -> Table:
    raw = fit.effects
    raw = raw.assign(z=(raw["estimate"] / raw["se"]).where(raw["p"].notna()))
    rows = [
        {
            "Odds ratio": odds_ratio(row, fit),
            "Log odds ratio": number(row["estimate"], _digits(row)),
            "SE": number(row["se"], _digits(row)),
            "z": number(row["z"]),
            "p": p_value(row["p"]),
        }
        for _, row in raw.iterrows()
    ]
    return Table(
        raw,
        f"Effects on {phrases.answer_odds(fit)}{with_intervals(fit)}{' and Wald tests' * fit.identified} "
        f"({sample(fit)}). A ratio above 1 means more symptoms.",
        phrases.if_identified(fit, pd.DataFrame(rows, raw.index.rename("Term"))),
        _references(fit, "items")
        + "A numeric covariate's ratio is for one unit of it." * bool(fit.options.covariates),
    )


def _tests(fit: StatesFit) -> Table:
    raw = fit.tests
    columns = {("", "df"): raw["df"]}
    for test, name in {"wald": "Joint Wald test", "lr": "Likelihood-ratio test"}.items():
        columns |= {
            (name, "χ²"): raw[test].map(lambda x: number(x, 1)),
            (name, "p"): raw[f"{test}_p"].map(p_value),
        }
    shown = pd.DataFrame(columns).rename(PARTS, level="part").rename_axis(["Effect on", "Term"])
    note = "With several arms, trust these over any one arm's p-value." * (len(fit.coding.arms) > 2)
    return Table(raw, f"Tests of each term as a whole ({sample(fit)}).", shown, note)


def move_forests(fit: StatesFit) -> list[Block]:
    """The covariates' effects on the chain, in figures that each fit on a page."""
    table = move_effects(fit)
    if table.empty:
        return []
    terms, outcomes = table.index.unique("term"), table.index.unique("outcome")
    pages = []
    for group in np.array_split(terms.to_numpy(), -(-len(terms) // _MOST_SERIES)):
        rows = table.loc[group]
        height = transition_forest(fit, rows).layout.height
        for run in np.array_split(outcomes.to_numpy(), -(-height // _FOREST_ROOM)):
            pages += [page] if len(page := rows[rows.index.isin(run, "outcome")]) else []
    moves = "the rate of each move" if fit.model.continuous else "the odds of each move against staying"
    against = {"initial": f"the odds of starting in each state against {phrases.quoted(fit.names[0])}"}
    against |= {"transition": moves, "death": "the odds of dying"}
    parts = listed(against[part] for part in table["part"].unique())
    caption = f"Effects on {parts}{with_intervals(fit)} ({sample(fit)}). {_references(fit, *against)}"
    sparse = "† Sparse: too few patients for a finite estimate, so half a count was added to each cell. "
    more = f"tables.xlsx has all {len(table):,} effects." * (len(pages) > _MOST_FORESTS)
    return [
        Figure(transition_forest(fit, page), (caption + sparse * int(page["sparse"].any()) + more).strip())
        for page in pages[:_MOST_FORESTS]
    ]


def variance_sentence(fit: StatesFit) -> str:
    variance = fit.intervals("variance").iloc[0]
    outcome = "of the higher of two neighbouring answers" if is_graded(fit) else "of a symptom"
    return (
        f"Where an average patient has a 50% chance {outcome}, a patient in the same state who is one SD more "
        f"prone has a chance of {share(one_sd_up(variance[['estimate', 'lower', 'upper']]))}."
    )


def intercept(analysis: StatesAnalysis) -> Block:
    fit = analysis.fit
    if fit.options.random_effect == "none":
        return Prose(
            "The reported model has no patient intercept: patients in the same state are taken to be alike."
        )
    variance = with_ci(fit.intervals("variance").iloc[0], name="95% CI")
    text = (
        "Each patient has their own lasting proneness to symptoms, which the model calls an intercept. Its "
        f"variance is {variance} on the logit scale. {variance_sentence(fit)}"
    )
    if fit.has_deaths:
        loading = fit.chain_effects.xs(PATIENT_INTERCEPT, level="term").iloc[0][
            ["estimate", "lower", "upper"]
        ]
        ratio = interval(*np.exp((loading.to_numpy(float) * np.sqrt(fit.variance)).clip(-20, 20)))
        text += f" That patient's odds of dying before the next visit are multiplied by {ratio}."
    return Section(
        [Prose(text), _mass_points(fit) if fit.options.random_effect == "discrete" else _normality(analysis)]
    )


def _mass_points(fit: StatesFit) -> Table:
    raw = fit.intervals("mass_points")
    location, shares = (raw.xs(term, level="term") for term in ("location", "share"))
    shown = {
        "Location, in logits": intervals(location),
        "Takes a chance of 50% to": expit(location["estimate"]).map(percent),
        "Share of patients": shares["estimate"].map(percent),
    }
    caption = f"The intercept's mass points ({sample(fit)})."
    return Table(raw, caption, pd.DataFrame(shown).rename_axis("Point"))


def better_than_normal(analysis: StatesAnalysis) -> str:
    """A sentence, if mass points lower BIC by enough to matter."""
    fit, best = analysis.fit, min(analysis.mass_point_fits, key=lambda each: each.bic, default=None)
    if best is None or best.bic > fit.bic - 2:
        return ""
    return (
        f"The patient intercept may not be normal: {best.options.n_points} mass points lower BIC by "
        f'{number(fit.bic - best.bic, 1)}. Set random_effect = "discrete" to see whether the findings change.'
    )


def _normality(analysis: StatesAnalysis) -> Block:
    fit, others = analysis.fit, analysis.mass_point_fits
    if not others:
        return Prose(
            "The check that this intercept is normal refits the model three times, and is skipped in a study this "
            'large. For that check, set random_effect = ["normal", "discrete"].'
        )
    fits = {"normal": fit} | {f"{other.options.n_points} mass points": other for other in others}
    rows = [
        {
            "Parameters": each.n_params,
            "Deviance": -2 * each.loglik,
            "BIC": each.bic,
            "Variance": each.variance,
        }
        for each in fits.values()
    ]
    table = pd.DataFrame(rows, pd.Index(fits, name="Intercept"))
    note = f"Each fit with mass points is the best of {MASS_POINT_STARTS} random starts."
    if unfinished := [name for name, each in fits.items() if not each.converged]:
        note += f" Not converged: {listed(unfinished)}."
    verdict = "Letting the data place a few mass points does not clearly lower BIC, so a normal intercept is reasonable."
    return Section(
        [
            Prose(better_than_normal(analysis) or verdict),
            Table(
                table,
                f"The reported model with other shapes of intercept ({sample(fit)}).",
                None,
                note,
                "normal",
            ),
        ]
    )
