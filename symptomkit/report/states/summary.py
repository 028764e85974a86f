"""The first page: at most five sentences and one figure, and whatever would change a reader's decision."""

from collections.abc import Iterator

import numpy as np

from symptomkit._util.text import count, listed, p_value, percent
from symptomkit.data.options import TOTAL
from symptomkit.figures.states.names import score_name, visit_name
from symptomkit.report import robustness
from symptomkit.report.blocks import Findings, Section
from symptomkit.report.states import answer, arms, course, phrases, terms
from symptomkit.report.states.analysis import StatesAnalysis
from symptomkit.report.states.phrases import CI, quoted, sentence, share
from symptomkit.states.arms.survival import risk_of_death
from symptomkit.states.model.options import MOST_STATES
from symptomkit.states.results.estimates import DEAD
from symptomkit.states.results.facade import StatesFit
from symptomkit.states.results.observed import attendance_counts, score_means

MOST_SENTENCES = 5
_MANY_LOST = 0.25
_MOST_COVARIATES = 4


def findings(analysis: StatesAnalysis) -> Section:
    fit = analysis.fit
    if compared := analysis.arms:
        sentences, figure = answer.sentences(compared), arms.score_figure(compared)
    else:
        sentences, figure = [_scores(fit), _states(analysis)], course.opening_figure(analysis)
        if not fit.fault:
            sentences = [_deaths(fit), *sentences, _shares(fit), _covariates(fit), _moves(fit)]
    box = Findings([*filter(None, sentences)][:MOST_SENTENCES], [*filter(None, _cautions(analysis))])
    return Section([box, figure])


def _deaths(fit: StatesFit) -> str:
    if not fit.has_deaths:
        return ""
    dead = fit.intervals("prevalence").loc[fit.coding.visits[-1], DEAD]
    plain = risk_of_death(fit, np.ones(fit.n_patients, bool)).iloc[-1]
    risks = {"Kaplan-Meier": plain, "the state model": dead}
    said = [f"{share(risk, CI)} by {method}" for method, risk in risks.items() if risk["estimate"] >= 0]
    return f"The risk of having died by {phrases.last_visit(fit)} was {', and '.join(said)}."


def _scores(fit: StatesFit) -> str:
    means, ends = score_means(fit.panel).loc[TOTAL, ""].dropna(), list[str]()
    for visit in means.index[:1].union(means.index[-1:], sort=False):
        mean = phrases.with_ci(means.loc[visit], phrases.score_digits(fit), name="" if ends else CI)
        is_baseline = visit == fit.panel.baseline and len(means) > 1
        when = phrases.baseline_visit(fit) if is_baseline else visit_name(fit.coding, visit)
        ends.append(
            f"{mean} among the {count(means.loc[visit, 'patients'], 'patient')} who answered at {when}"
        )
    return f"The mean {score_name(fit.coding)} was {', and '.join(ends)}." if ends else ""


def _states(analysis: StatesAnalysis) -> str:
    fit, chosen = analysis.fit, len(analysis.options.n_states) > 1
    answers = f"The answers of {count(fit.n_patients, 'patient')}"
    if fit.fault:
        return f"Rely on none of the estimates of the model of {count(fit.n_states, 'state')} ({fit.fault})."
    how = "are best described by" if chosen else "were modelled with"
    if fit.n_states == 1:
        return f"{answers} {how} a single state, so no patterns of symptoms are told apart."
    return f"{answers} {how} {fit.n_states} states: {listed(map(quoted, fit.names), MOST_STATES)}."


def _shares(fit: StatesFit) -> str:
    """They are of everyone, so that losing the sickest does not read as recovery."""
    if fit.n_states == 1:
        return ""
    mildest, visits = fit.intervals("prevalence").xs(fit.names[0], level="state"), fit.coding.visits
    ends = [
        f"{share(mildest.loc[visit], '' if k else CI)} at {visit_name(fit.coding, visit)}"
        for k, visit in enumerate(dict.fromkeys([visits[0], visits[-1]]))
    ]
    alive = "alive and " * fit.has_deaths
    return f"Of all patients, the share {alive}in the mildest state was {listed(ends)}."


def _moves(fit: StatesFit) -> str:
    if fit.n_states == 1 or len(fit.coding.visits) == 1:
        return ""
    moves, mildest, worst = fit.intervals("transition"), fit.names[0], fit.names[-1]
    return sentence(
        f"{phrases.step(fit)}, {share(moves.loc[mildest, mildest])} of those in the mildest state stayed in "
        f"it, as did {share(moves.loc[worst, worst])} of those in the most severe"
    )


def _covariates(fit: StatesFit) -> str:
    clauses = []
    if ratios := [f"{terms.odds_ratio(fit, row)} for {term}" for term, row in fit.effects.iterrows()]:
        clauses.append(f"the odds ratio for symptoms within a state was {listed(ratios, _MOST_COVARIATES)}")
    tests = fit.tests["wald_p"].drop("items", level="part", errors="ignore").dropna()
    for verdict, which in {
        "evidence": tests[tests < 0.05],
        "no clear evidence": tests[tests >= 0.05],
    }.items():
        found = [
            f"{term} on {terms.PARTS[part]} ({p_value(p, named=True)})" for (part, term), p in which.items()
        ]
        if found:
            clauses.append(f"there was {verdict} of an effect of {listed(found, _MOST_COVARIATES)}")
    return sentence("; ".join(clauses)) if clauses else ""


def _cautions(analysis: StatesAnalysis) -> Iterator[str]:
    """Each one says what to do. What holds of most studies stands in its own section instead."""
    fit = analysis.fit
    yield from (note.text for note in analysis.panel.log if note.warning)
    yield from (notice.text for notice in fit.notices if notice.serious)
    if fit.n_left_out:
        yield (
            f"{count(fit.n_left_out, 'patient was', 'patients were')} left out for lack of a covariate. "
            "Check that the findings hold without that covariate."
        )
    if fit.coding.arms and fit.options.treatment_model == "paper" and fit.coding.first_treated:
        yield (
            "Under the paper's equation 6, a change that all arms share passes for an effect of treatment in "
            'the state model. Unless you are reproducing the paper, set treatment_model = "randomised".'
        )
    if not fit.coding.arms:
        yield _unrecorded_losses(fit)
    yield from robustness.cautions(analysis)
    yield analysis.why_not_renamed


def _unrecorded_losses(fit: StatesFit) -> str:
    """A trial has its tipping point instead."""
    lost = attendance_counts(fit.panel)["withdrew"].iloc[-1] / fit.n_patients
    if lost <= _MANY_LOST or fit.panel.died_after is not None:
        return ""
    return (
        f"By {phrases.last_visit(fit)}, {percent(lost)} of patients had left. If any died, losing them can "
        "look like recovery: record the deaths with `died_if`."
    )
