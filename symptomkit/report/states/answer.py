"""A trial's first page. Each function gives one sentence, or "" where it has nothing to say."""

import numpy as np
import pandas as pd

from symptomkit._util.text import count, listed, number, p_value, percent
from symptomkit.data.options import TOTAL
from symptomkit.figures.states.names import arm_names, score_name
from symptomkit.report.states import phrases
from symptomkit.report.states.phrases import CI, difference_digits, last_visit, quoted, sentence
from symptomkit.states.arms import ArmComparison

_ALL = 100  # no arm's result is cut from a sentence


def sentences(arms: ArmComparison) -> list[str]:
    """In order of importance."""
    return [part(arms) for part in (deaths, score, state_model, time_low, withdrawal, interaction)]


def _estimated(arms: ArmComparison, table: pd.DataFrame) -> pd.DataFrame:
    """The contrasts that the data give, by the name of their arm."""
    return table.set_axis(arm_names(arms.fit)[1:]).dropna(subset=["estimate", "lower"])


def _differences(table: pd.DataFrame, digits: int, unit: str) -> str:
    """The first one names the unit and the interval."""
    texts = (
        f"{phrases.difference(row, digits, '' if k else unit)} on {arm}"
        for k, (arm, row) in enumerate(table.iterrows())
    )
    return listed(texts, _ALL)


def _verdicts(table: pd.DataFrame, words: tuple[str, str], unit: str) -> str:
    """What each arm did, with the clear results first."""
    verdicts = np.select([table["upper"] < 0, table["lower"] > 0], [0, 1], 2)
    digits, clauses = difference_digits(table), []
    for verdict, word in enumerate([*words, "not clearly different"]):
        sizes = []
        for arm, row in table[verdicts == verdict].iterrows():
            sizes.append(f"{arm} ({phrases.tested(row, digits, unit)})")
            unit = ""  # named once
        if sizes:
            clauses.append(f"{word} on {listed(sizes, _ALL)}")
    return listed(clauses)


def deaths(arms: ArmComparison) -> str:
    if arms.kaplan_meier is None or arms.kaplan_meier_difference is None:
        return ""
    fit, table = arms.fit, _estimated(arms, arms.kaplan_meier_difference)
    if table.empty:
        return f"The arms' deaths ({fit.summary.n_deaths:,} in all) could not be compared."
    table[phrases.LIMITS] *= 100
    risk = arms.kaplan_meier.loc[arms.arms[0], fit.coding.visits[-1]]
    others = [arm for arm in arm_names(fit)[1:] if arm not in table.index]
    return (
        f"By {last_visit(fit)}, {phrases.share(risk, CI)} of patients on {arm_names(fit)[0]} had died, and "
        f"that risk was {_verdicts(table, ('lower', 'higher'), 'percentage points')}, by Kaplan-Meier"
        + (f"; too few on {listed(others, _ALL)} were followed that long for an estimate." if others else ".")
    )


def _visits_used(arms: ArmComparison) -> tuple[list[int], int]:
    """How many the contrasts average over, and how many there are after baseline."""
    used = arms.mixed_difference["visits"].drop(list(arms.not_estimable))
    return sorted({*used}), len(arms.fit.coding.visits) - arms.fit.coding.first_treated


def outcome(arms: ArmComparison) -> str:
    """What the mixed model compares."""
    fit, name, (used, n_visits) = arms.fit, score_name(arms.fit.coding), _visits_used(arms)
    some = "" if used in ([], [n_visits]) else f"{' or '.join(map(str, used))} of "
    when = f"over {some}the {n_visits:,} {'later ' * (arms.adjustment == 'change')}visits"
    when += " after baseline" * (arms.adjustment == "baseline")
    when = when if n_visits > 1 else f"at {last_visit(fit)}"
    if arms.adjustment == "change":
        return f"the mean change from {phrases.baseline_visit(fit)} in the {name}, {when},"
    return f"the mean {name} {when}"


def score(arms: ArmComparison) -> str:
    fit, control = arms.fit, arm_names(arms.fit)[0]
    clauses = []
    if len(table := _estimated(arms, arms.mixed_difference)):
        words = ("better", "worse") if arms.adjustment == "change" else ("lower", "higher")
        model = "a mixed model"
        if arms.adjustment == "baseline":
            model += f" adjusted for {phrases.baseline_visit(fit)}"
        if fit.has_deaths:
            model += " that lets those who died go on like similar survivors"
        if arms.adjustment == "none":
            model += ", with no baseline since every visit came after treatment began"
        verdicts = _verdicts(table, words, phrases.score_unit(fit))
        clauses.append(f"Compared with {control}, {outcome(arms)} was {verdicts}, in {model}")
    for contrast, why in arms.not_estimable.items():
        clauses.append(
            f"{phrases.contrast_names(fit)[contrast]} could not be compared with {control}, as {why}"
        )
    return "; ".join(clauses) + "."


def state_model(arms: ArmComparison) -> str:
    fit, table = arms.fit, _estimated(arms, arms.burden_difference)
    model = f"model of {count(fit.n_states, 'symptom state')}"
    if arms.why_no_states:
        return f"The {model} is not to be relied on ({arms.why_no_states})."
    if table.empty:
        return ""
    agreement = arms.agreement.set_axis(arm_names(fit)[1:]).loc[table.index]
    far = agreement.index[agreement["in_se"].abs() > 1]
    borderline = agreement.index[agreement["material"]].difference(far, sort=False)
    sizes = _differences(table, difference_digits(arms.mixed_difference), phrases.score_unit(fit))
    text = f"{'among those alive at each visit, ' * fit.has_deaths}a {model}"

    def for_arms(which: pd.Index) -> str:
        return f" for {listed(which, _ALL)}" if len(table) > 1 else ""

    if len(far):
        return sentence(
            f"{text} puts the difference at {sizes}, which{for_arms(far)} disagrees materially with the "
            "mixed model: rely on the mixed model, which assumes less"
        )
    if len(borderline):
        return sentence(
            f"{text} gives a similar difference, {sizes}, but only one of the two models' intervals"
            f"{for_arms(borderline)} excludes zero, so that result is borderline"
        )
    return sentence(f"{text} agrees, with a difference of {sizes}")


def in_low(arms: ArmComparison) -> str:
    return f"{'alive and ' * arms.fit.has_deaths}in the low-symptom state"


def time_low(arms: ArmComparison) -> str:
    fit, table = arms.fit, _estimated(arms, arms.time_low_difference)
    if table.empty or not arms.duration:
        return ""
    digits, unit = max(difference_digits(table), phrases.time_digits(arms.duration)), fit.coding.time_unit
    mean = number(fit.estimate("scores").loc[TOTAL].iloc[0], phrases.score_digits(fit))
    text = (
        f"In that model, patients on {arm_names(fit)[0]} spent "
        f"{phrases.with_ci(arms.time_low.iloc[0], digits)} of {phrases.duration(fit, arms.duration)} "
        f"{in_low(arms)} ({quoted(fit.names[0])}, mean score {mean}), and that time differed by "
        f"{_differences(table, digits, unit)}"
    )
    # Without this, a clear difference in score beside an unclear one in time reads as a contradiction.
    on_items = _estimated(arms, fit.effects.reindex(arms.mixed_difference.index))
    scores = _estimated(arms, arms.mixed_difference)
    within = table.index[table["p"] >= 0.05].intersection(scores.index[scores["p"] < 0.05])
    if len(within := within.intersection(on_items.index[on_items["p"] < 0.05])):
        text += f"; {listed(within, _ALL)} changed the symptoms within each state, which this does not count"
    return f"{text}."


def withdrawal(arms: ArmComparison) -> str:
    table, names = arms.withdrawal, arm_names(arms.fit)
    if not table["withdrew"].any():
        return ""
    shares = (f"{percent(share)} on {arm}" for arm, share in zip(names, table["share"], strict=True))
    text = f"By {last_visit(arms.fit)}, {listed(shares, _ALL)} had {phrases.withdrawn(arms.fit)}"
    return f"{text}; {tipping}." if (tipping := tipping_point(arms)) else f"{text}."


def tipping_point(arms: ArmComparison) -> str:
    """The nearest one: of a clear result, if there is any."""
    fit, names = arms.fit, dict(zip(arms.arms, arm_names(arms.fit), strict=True))
    if _estimated(arms, arms.mixed_difference).empty:
        return ""
    clear = arms.mixed_difference.index[arms.mixed_difference["p"] < 0.05]
    points = arms.tipping_point.query("possible")
    points = points[points.index.isin(clear, "contrast")] if len(clear) else points
    if points.empty:
        result = "a clear result" if len(clear) else "the result"
        used, n_visits = _visits_used(arms)
        gap = ", but it leaves out the visits that too few reached" * (used[0] < n_visits)
        return f"no worsening of their scores, within the scale, would change {result}{gap}"
    contrast, arm = points["worse_by"].idxmin()
    worse_by, becomes = points.loc[(contrast, arm), ["worse_by", "becomes"]]
    compared = phrases.contrast_names(fit)[contrast]
    becomes = becomes if becomes == "unclear" else f"a clear {becomes}"
    return (
        f"the result for {compared} would become {becomes} "
        f"if those who left {'it' if names[arm] == compared else names[arm]} had gone on to score "
        f"{number(worse_by, max(phrases.digits_for(worse_by) - 1, 0))} {phrases.score_unit(fit)} worse than "
        "similar patients who stayed"
    )


def interaction(arms: ArmComparison) -> str:
    tests = arms.interaction["p"].dropna()
    if tests.empty:
        return ""
    names = phrases.contrast_names(arms.fit)
    clear = [
        f"of {names[contrast]} differed by {column} ({p_value(p, named=True)})"
        for (column, contrast), p in tests[tests < 0.05].items()
    ]
    if clear:
        return f"Of {count(len(tests), 'test')} of interaction, the effect {listed(clear, _ALL)}."
    smallest = f"{'smallest ' * (len(tests) > 1)}{p_value(tests.min(), named=True)}"
    columns = listed(tests.index.unique("subgroup"))
    return f"There was no clear evidence that the effect differs by {columns} ({smallest})."
