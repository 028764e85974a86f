"""The sections that compare the arms: in deaths and scores, in states, within subgroups and in withdrawal."""

from collections.abc import Callable, Mapping
from functools import partial, wraps

import pandas as pd

from symptomkit._util.text import MISSING, intervals, listed, number, p_value, percent
from symptomkit.figures import layout
from symptomkit.figures.states import arms as figures
from symptomkit.figures.states.names import arm_names, score_name, score_range
from symptomkit.report.blocks import Absent, Block, Figure, Prose, Section, Table
from symptomkit.report.states import answer, phrases
from symptomkit.report.states.analysis import StatesAnalysis
from symptomkit.report.states.phrases import LIMITS, arm_sizes, difference_digits, last_visit, signed
from symptomkit.states.arms import ArmComparison

_NOT_ESTIMABLE = "not estimable"


def _of_arms(section: Callable[[ArmComparison], Block]) -> Callable[[StatesAnalysis], Block]:
    """A section that only a study with a treatment has."""

    @wraps(section, assigned=("__name__", "__qualname__", "__doc__"))
    def show(analysis: StatesAnalysis) -> Block:
        return section(analysis.arms) if analysis.arms else Absent("The study names no treatment.")

    return show


def score_figure(arms: ArmComparison) -> Figure:
    fit = arms.fit
    caption = (
        f"The mean {score_name(fit.coding)} in each arm ({arm_sizes(fit)}). Markers are the observed means "
        "of those who answered. Lines are the mixed model's means, with 95% intervals"
    )
    if fit.has_deaths or arms.withdrawal["withdrew"].any():
        caption += f", had no one withdrawn{' or died' * fit.has_deaths}"
    fitted, seen = (table.xs(fit.coding.visits[-1], level="visit") for table in (arms.mixed, arms.observed))
    if (seen["estimate"] < fitted["lower"]).any():
        caption += "; they rise above the markers because those who were lost had been the worse off"
    caption += "."
    if arms.baseline is not None:
        starts = arms.observed["estimate"].xs(arms.baseline, level="visit")
        starts = listed((number(mean, phrases.score_digits(fit)) for mean in starts), len(starts))
        caption += f" The arms began at {starts}, which the differences above allow for."
    return Figure(figures.score_plot(arms), caption)


@_of_arms
def arms_preview(arms: ArmComparison) -> Block:
    return Section([score_figure(arms), _score_table(arms)])


@_of_arms
def arms_compared(arms: ArmComparison) -> Block:
    """Deaths first, since they decide what a difference in score can mean."""
    return Section([_deaths(arms), _score_table(arms), _visit_table(arms)])


def _deaths(arms: ArmComparison) -> Section | None:
    if arms.deaths is None or arms.kaplan_meier is None:
        return None
    fit = arms.fit
    outcomes = {
        "Kaplan-Meier": (_at_last(arms, arms.kaplan_meier), _in_percent(arms.kaplan_meier_difference)),
        "State model": (_at_last(arms, arms.deaths), _in_percent(arms.death_difference)),
    }
    if not fit.options.on_states:  # the model then gives every arm the same risk
        del outcomes["State model"]
    caption = (
        f"The share who had died by each visit ({arm_sizes(fit)}). Markers are Kaplan-Meier estimates, and "
        "lines are the state model's, with 95% intervals."
    )
    meaning = (
        "The dead have no score, so each comparison of scores needs reading beside the deaths. The mixed "
        "model lets those who died go on like survivors with the same earlier scores. The state model "
        f"compares those alive at each visit. {phrases.SURVIVORS}"
    )
    table = _outcome_table(arms, outcomes, f"Percent who had died by {last_visit(fit)}")
    return Section([Figure(figures.death_plot(arms), caption), table, Prose(meaning)])


def _score_table(arms: ArmComparison) -> Table:
    coding, by_domain = arms.fit.coding, arms.domain_difference
    total = score_name(coding).capitalize()
    outcomes = {
        total: (None, arms.mixed_difference),
        "The same, by the state model": (None, arms.burden_difference),
    }
    for domain in by_domain.index.unique("domain"):
        outcomes[f"{domain} {score_range(coding, domain)}"] = (None, by_domain.xs(domain, level="domain"))
    adjusted = [phrases.baseline_visit(arms.fit)] * (arms.adjustment == "baseline") + list(arms.covariates)
    note = (
        "A negative difference means fewer or milder symptoms. Unless a row says otherwise, it is by the "
        f"mixed model{f', adjusted for {listed(adjusted)}' if adjusted else ''}."
    )
    if len(by_domain) or len(arms.arms) > 2:
        note += " No interval is widened for the number of arms or domains."
    note = f"{note} {phrases.analysed(arms)}".rstrip()
    return _outcome_table(arms, outcomes, phrases.sentence(answer.outcome(arms)).rstrip(",."), note)


def _outcome_table(
    arms: ArmComparison,
    outcomes: Mapping[str, tuple[pd.DataFrame | None, pd.DataFrame]],
    title: str,
    note: str = "",
) -> Table:
    """Each outcome has its estimates by arm, or None, and its differences by contrast."""
    names, raw, shown = pd.Index(arm_names(arms.fit)), {}, {}
    for outcome, (own, differences) in outcomes.items():
        differences = differences[[*LIMITS, "se", "p"]].set_axis(names[1:])
        digits = difference_digits(differences)
        parts = {"difference": differences}
        cells = {
            "Difference": intervals(differences, digits, style=signed).replace(MISSING, _NOT_ESTIMABLE),
            "p": differences["p"].map(p_value),
        }
        if own is not None:
            parts = {"arm": own[LIMITS].set_axis(names)} | parts
            cells = {"Estimate": intervals(parts["arm"], digits)} | cells
        raw[outcome] = pd.concat(parts, axis=1)
        shown[outcome] = pd.concat(cells, axis=1).fillna("")
    return Table(
        pd.concat(raw, names=["outcome", "arm"]),
        f"{title}: differences from {names[0]}, with 95% intervals ({arm_sizes(arms.fit)}).",
        pd.concat(shown, names=["", "Arm"]),
        note,
    )


def _at_last(arms: ArmComparison, table: pd.DataFrame) -> pd.DataFrame:
    return _in_percent(table.xs(arms.fit.coding.visits[-1], level="visit"))


def _in_percent(table: pd.DataFrame | None) -> pd.DataFrame:
    assert table is not None
    return table.assign(**(100 * table[[*LIMITS, "se"]]))


def _visit_table(arms: ArmComparison) -> Table:
    fit, names, digits = arms.fit, arm_names(arms.fit), difference_digits(arms.visit_difference)
    raw, shown = {}, {}
    for k, (arm, name) in enumerate(zip(arms.arms, names, strict=True)):
        observed = arms.observed.xs(arm)
        raw[name, "observed"] = observed[["patients", "estimate"]]
        raw[name, "fitted"] = arms.mixed.xs(arm)[LIMITS]
        means = observed["estimate"].apply(number, digits=max(digits, phrases.score_digits(fit)))
        shown[name, "Mean (n)"] = means + observed["patients"].map(" ({:,})".format)
        if k:
            own = raw[name, "difference"] = arms.visit_difference.xs(arms.mixed_difference.index[k - 1])
            shown[name, "Difference"] = intervals(own, digits, style=signed)
    allowed = "who is missing" if arms.adjustment == "none" else "the score at baseline, and who is missing"
    return Table(
        pd.concat(raw, axis=1),
        f"The observed mean {score_name(fit.coding)} at each visit, and the mixed model's difference from "
        f"{names[0]} with its 95% interval.",
        phrases.at_some_visits(fit, pd.concat(shown, axis=1).fillna("")),
        f"{phrases.visits_left_out(fit)}Unlike the means, the differences allow for {allowed}.",
    )


@_of_arms
def states_by_arm(arms: ArmComparison) -> Block:
    """What the states add: who is in which state under each arm, and the time in the lowest."""
    fit = arms.fit
    if arms.low_difference["estimate"].isna().all():
        return Absent("In this model, treatment does not move patients between states.")
    caption = (
        f"The share in each state, had all {fit.n_patients:,} patients been in that arm and none withdrawn. "
        "A state is a tendency, not a band of scores: a patient can answer above or below it."
    )
    outcomes = {
        f"Percent there at {last_visit(fit)}": (_at_last(arms, arms.low), _at_last(arms, arms.low_difference))
    }
    if arms.duration:
        time = f"Time there, of {phrases.duration(fit, arms.duration)}"
        outcomes = {time: (arms.time_low, arms.time_low_difference)} | outcomes
    title = f"Being {answer.in_low(arms)} ({phrases.quoted(fit.names[0])})"
    note = (
        "Treatment can also ease or worsen symptoms within a state, which this table does not count, so "
        "an arm can differ in score without differing here."
    )
    return Section(
        [
            Figure(figures.arm_states_plot(arms), caption),
            _outcome_table(arms, outcomes, title, note * fit.options.on_items),
        ]
    )


@_of_arms
def subgroups(arms: ArmComparison) -> Block:
    raw = arms.subgroup_difference
    if raw.empty:
        return Absent("The study names no subgroups.")
    control, names = arm_names(arms.fit)[0], phrases.contrast_names(arms.fit)
    raw = raw.assign(interaction_p=arms.interaction["p"].reindex(raw.index.droplevel("level")).to_numpy())
    first = ~raw.index.droplevel("level").duplicated()
    shown = {
        "Patients": raw["patients"].astype(int),
        "Difference": intervals(raw, difference_digits(raw), style=signed).replace(MISSING, _NOT_ESTIMABLE),
        "p for interaction": raw["interaction_p"].map(p_value).where(first, ""),
    }
    what = f"The mixed model's difference from {control} in the {score_name(arms.fit.coding)}"
    sizes = arm_sizes(arms.fit, arms.withdrawal["analysed"])
    caption = f"{what}, within each subgroup, with 95% intervals ({sizes})."
    table = Table(
        raw,
        f"{what}, and the test that it is the same in every level.",
        pd.DataFrame(shown).rename(names, level="contrast").rename_axis(["Subgroup", "Level", "Arm"]),
        "Patients: those analysed, in that arm and the control together. Judge a subgroup by the test of "
        "interaction, not by whether its own interval excludes zero.",
    )
    verdict = answer.interaction(arms)
    pages = layout.pages(partial(figures.subgroup_plot, arms), raw.index.unique("subgroup"))
    return Section([Prose(verdict) if verdict else None, *(Figure(page, caption) for page in pages), table])


@_of_arms
def withdrawal(arms: ArmComparison) -> Block:
    fit, counts, points = arms.fit, arms.withdrawal, arms.tipping_point
    if not counts["withdrew"].any():
        return Absent("No one withdrew.")
    names = dict(zip(arms.arms, arm_names(fit), strict=True))
    raw = points.join(counts, on="arm")
    worse_by = raw["worse_by"].apply(number, digits=max(difference_digits(arms.mixed_difference), 1))
    shown = {
        "Withdrew": [
            f"{n:,} of {total:,} ({percent(share)})"
            for n, total, share in raw[["withdrew", "patients", "share"]].itertuples(index=False)
        ],
        "Tipping point": worse_by.where(raw["possible"], MISSING),
        "Result becomes": raw["becomes"].where(raw["possible"], MISSING),
    }
    about = (
        "Both models take those who withdrew to have gone on like similar patients who stayed, which the "
        "data cannot confirm. The tipping point is how much worse than that they would have to be, at every "
        "visit after leaving, for the mixed model's conclusion to change. The smaller it is, the more the "
        "result rests on the assumption."
    )
    table = Table(
        raw,
        f"Those who had {phrases.withdrawn(fit)} by {last_visit(fit)}, and how much higher their "
        f"{score_name(fit.coding)} would have to be to change the result.",
        pd.DataFrame(shown)
        .rename(phrases.contrast_names(fit), level="contrast")
        .rename(names, level="arm")
        .rename_axis(["Result for", "Arm"]),
        "A dash: no worsening in that arm, within the scale, changes the result."
        + " Those who died later count here too." * fit.has_deaths,
    )
    return Section([Prose(about), table])
