"""The investigator's question: does treatment keep patients alive and in the low-symptom state?"""

import pandas as pd

from symptomkit.figures.states_chain import transition_heatmap
from symptomkit.figures.states_panels import arm_name, visit_name
from symptomkit.figures.states_study import low_state_plot
from symptomkit.report.blocks import Block, Caution, Figure, Prose, Section, Table
from symptomkit.report.states import phrases
from symptomkit.report.states.analysis import StatesAnalysis
from symptomkit.report.states.participants import arm_sizes
from symptomkit.report.states.phrases import share, with_ci, with_intervals
from symptomkit.report.states.selection import expected_sums
from symptomkit.report.states.terms import move_forests
from symptomkit.report.wording import count, intervals, listed, number, p_value
from symptomkit.states.arms import ArmComparison


def _in_low(arms: ArmComparison) -> str:
    return f"{'alive and ' * arms.fit.has_deaths}in the low-symptom state"


def _digits(arms: ArmComparison) -> int:
    return max(phrases.digits_for(arms.duration) - 1, 0)


def _arms(arms: ArmComparison) -> list[str]:
    return [arm_name(arms.fit, arm) for arm in arms.time_low.index]


def answer(arms: ArmComparison) -> list[str]:
    """For the findings."""
    fit, (control, *others), differences = arms.fit, _arms(arms), arms.time_low_difference
    if not fit.identified:
        return [f"These data cannot say whether the arms differ in the time spent {_in_low(arms)}."]

    def by_arm(table: pd.DataFrame, digits: int) -> str:
        rows = zip(others, table.iterrows(), strict=True)
        return listed((f"{with_ci(row, digits, phrases.signed)} for {arm}" for arm, (_, row) in rows), 12)

    clear = {"more": differences["lower"] > 0, "less": differences["upper"] < 0}
    verdicts = [
        f"{word} time {_in_low(arms)} with {listed(pd.Index(others)[which])} than with {control}"
        for word, which in clear.items()
        if which.any()
    ]
    verdict = (
        f"Patients spent {', and '.join(verdicts)}."
        if verdicts
        else f"The time spent {_in_low(arms)} did not differ clearly between {control} and "
        f"{others[0] if len(others) == 1 else 'any other arm'}."
    )
    last = arms.low.xs(fit.coding.visits[-1], level="visit").iterrows()
    at_last = listed(
        (f"{share(row)} with {arm}" for arm, (_, row) in zip(_arms(arms), last, strict=True)), 12
    )
    return [
        f"{verdict} Of {phrases.duration(fit, arms.duration)}, the expected time with {control} was "
        f"{with_ci(arms.time_low.iloc[0], _digits(arms), name='95% CI')}, and the difference from it was "
        f"{by_arm(differences, _digits(arms))}.",
        f"At {visit_name(fit, fit.coding.visits[-1])}, the chance of being {_in_low(arms)} was {at_last}. "
        f"After baseline, the expected {phrases.sum_score(fit)}{' among the living' * fit.has_deaths} differed "
        f"from {control} by {by_arm(arms.burden_difference, 1)}. These comparisons rest on a model of their "
        f"own, with {fit.n_states} states that are not those below.",
    ]


def arm_cautions(analysis: StatesAnalysis) -> list[str]:
    if analysis.why_no_arms:
        return [f"The arms' time in the low-symptom state could not be compared. {analysis.why_no_arms}"]
    notices = analysis.arms.fit.notices if analysis.arms else ()
    return [
        f"In the model that compares the arms: {notice.text}"
        for notice in notices
        if notice.serious and notice not in analysis.fit.notices
    ]


def arms_compared(analysis: StatesAnalysis) -> Block:
    cautions = [Caution(text) for text in arm_cautions(analysis)]
    if (arms := analysis.arms) is None:
        return Section(cautions or [Prose("The study file names no treatment, so no arms are compared.")])
    fit, sums = arms.fit, expected_sums(arms.fit)
    patients = f"{count(fit.n_patients, 'patient')}: {arm_sizes(analysis.fit)}"
    start = (
        "The arms were randomised, so they share one starting point."
        if analysis.options.treatment_model == "randomised"
        else "The arms are taken to share one starting point."
        if arms.shared_start
        else "Each arm's own starting point is estimated, and all are then followed from their average, so that "
        "an imbalance at baseline is not credited to treatment."
    )
    about = (
        f"This question has a model of its own, in which treatment moves patients between {fit.n_states} states "
        "and changes nothing else, so that “low-symptom” means the same for everyone. The expected "
        f"{phrases.sum_score(fit)} is {number(sums.iloc[0], 1)} in the low-symptom state, against "
        f"{listed((number(x, 1) for x in sums.iloc[1:]), 10)} in the other{'s' * (fit.n_states > 2)}. {start}"
    )
    return Section(
        [
            Prose(about),
            *cautions,
            Figure(
                low_state_plot(arms),
                f"The probability of being {_in_low(arms)}{with_intervals(fit)}, had no one withdrawn ({patients}).",
            ),
            _differences(arms, patients),
            Figure(
                transition_heatmap(arms),
                f"Each arm's probability of each move {phrases.step(fit)}, in this model ({patients}). Each row "
                "adds up to 100%. Columns are numbered like the rows.",
            ),
            *move_forests(fit),
        ]
    )


def _differences(arms: ArmComparison, patients: str) -> Table:
    fit, last = arms.fit, arms.fit.coding.visits[-1]
    at_last = visit_name(fit, last)
    outcomes = {
        f"Time {_in_low(arms)}, of {phrases.duration(fit, arms.duration)}": (
            arms.time_low,
            arms.time_low_difference,
            _digits(arms),
        ),
        f"Percent {_in_low(arms)} at {at_last}": (
            arms.low.xs(last, level="visit") * 100,
            arms.low_difference.xs(last, level="visit").apply(lambda x: x if x.name == "p" else 100 * x),
            0,
        ),
        f"Expected {phrases.sum_score(fit)}{' among the living' * fit.has_deaths}, after baseline": (
            arms.burden.drop(fit.coding.visits[0], level="visit")
            .groupby(level="arm", sort=False)[["estimate"]]
            .mean(),
            arms.burden_difference,
            1,
        ),
    }
    names, raw, shown = _arms(arms), {}, {}
    for outcome, (own, difference, digits) in outcomes.items():
        own, difference = (
            own.reindex(columns=arms.time_low.columns).set_axis(names),
            difference.set_axis(names[1:]),
        )
        raw[outcome] = pd.concat({"arm": own, "difference": difference}, axis=1)
        columns = {
            "Estimate": intervals(own, digits),
            "Difference": intervals(difference, digits, style=phrases.signed),
        }
        shown[outcome] = pd.DataFrame(columns | {"p": difference["p"].map(p_value)}, names).fillna("")
    note = "The intervals are not widened for comparing several arms." * (len(names) > 2)
    note += " The living differ between arms if the risk of death does." * fit.has_deaths
    return Table(
        pd.concat(raw, names=["outcome", "arm"]),
        f"Each arm, and its difference from {names[0]}{with_intervals(fit)} ({patients}).",
        phrases.if_identified(fit, pd.concat(shown, names=["Outcome", "Arm"])),
        note,
    )
