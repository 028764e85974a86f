"""What an author needs: the methods as they were used, and the numbers behind the figures."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from symptomkit._util.text import count, listed
from symptomkit._version import __version__
from symptomkit.figures.states.names import arm_names, counts_symptoms, is_graded, patient_arms, score_name
from symptomkit.report.blocks import Prose, Section, Table
from symptomkit.report.states.analysis import StatesAnalysis
from symptomkit.report.states.course import has_moves, varies_by_visit
from symptomkit.report.states.phrases import analysed, baseline_visit, sample
from symptomkit.states.arms import ArmComparison
from symptomkit.states.normality import MASS_POINTS
from symptomkit.states.results.estimates import moving_groups
from symptomkit.states.results.facade import StatesFit
from symptomkit.states.results.observed import score_means
from symptomkit.states.results.ratios import move_effects
from symptomkit.states.search import subsample

_ALL = 1000  # a methods paragraph shortens no list
_SCORING = {
    "sum": "the sum of the answers' values",
    "mean": "the mean of the answers' values",
    "0-100": "the sum of the answers' values, rescaled",
}
_BESIDE_THE_ARMS = {
    "change": "All arms shared a further shift after baseline, and each arm had its own level at baseline.",
    "randomised": "All arms shared a further shift after baseline, and were taken to be alike at baseline.",
    "paper": "Neither a change that all arms share nor a difference at baseline was allowed for.",
}
_PLAIN_RISK = "The risk of death by the last visit was also estimated by the Kaplan-Meier method."
_CHAINS = {
    "constant": "Transition probabilities were the same between all visits",
    "by_visit": "Each step between visits had its own transition probabilities",
    "continuous": "The chain ran in continuous time, over each patient's own gaps, at constant rates",
}


def methods(analysis: StatesAnalysis) -> Section:
    fit, arms = analysis.fit, analysis.arms
    software = f"The analysis used symptomkit {__version__}, with seed {analysis.study.seed}."
    paragraphs = [
        [*_score(fit), *(_mixed_model(arms) if arms else [_PLAIN_RISK] * fit.has_deaths)],
        [*_items(fit), *_chain(fit), *(_treatment(arms) if arms else ())],
        [*_estimation(analysis), *_intervals(analysis), software],
    ]
    return Section(Prose(" ".join(sentences)) for sentences in paragraphs)


def _score(fit: StatesFit) -> Iterator[str]:
    made_of = "a count of those present" if counts_symptoms(fit.coding) else _SCORING[fit.coding.scoring]
    yield f"The {score_name(fit.coding)} was {made_of}, prorated when at least half were answered."


def _mixed_model(arms: ArmComparison) -> Iterator[str]:
    fit = arms.fit
    if arms.adjustment == "none":
        yield "There was no baseline: every visit came after treatment began."
    outcome = f"the change from {baseline_visit(fit)}" if arms.adjustment == "change" else "the score"
    covariates = list(arms.covariates)
    if arms.adjustment == "baseline":
        covariates.insert(0, f"the score at {baseline_visit(fit)}")
    yield (
        f"Each arm was compared with {arm_names(fit)[0]} by a linear mixed model of {outcome}, with a "
        "mean for each arm and visit and a random intercept for each patient, fitted by REML"
        + (f" and adjusted for {listed(covariates, _ALL)}." if covariates else ".")
    )
    if some := analysed(arms):
        yield some
    yield (
        "The difference was averaged equally over the visits under treatment at which both arms had two or "
        "more scores. Its interval and p-value use errors that are robust by patient (sandwich), with a "
        "small-sample correction."
    )
    if len(arms.interaction):
        yield "The model was fitted within each subgroup, and the differences were compared by Welch's test."
    if arms.withdrawal["withdrew"].any():
        yield (
            "The tipping point is the least constant that, added to one arm's scores after withdrawal, "
            "brings a limit of the interval to zero."
        )
    if fit.has_deaths:
        yield (
            "The risk of death by the last visit was estimated in each arm by the Kaplan-Meier method. For "
            "the interval and test of a difference, each arm was given one more death and one more survivor."
        )


def _items(fit: StatesFit) -> Iterator[str]:
    options, coding, n_visits = fit.options, fit.coding, len(fit.coding.visits)
    items = count(len(coding.items), "graded item" if is_graded(fit.coding) else "binary item")
    visits = (
        f"up to {n_visits:,} visits ({fit.summary.n_visits:,} completed)" if n_visits > 1 else "one visit"
    )
    yield (
        f"The answers of {count(fit.n_patients, 'patient')} to {items} at {visits} were analysed with a "
        f"{'hidden Markov' if n_visits > 1 else 'latent class'} model of {count(fit.n_states, 'state')}."
    )
    if fit.n_left_out:
        yield f"It left out {count(fit.n_left_out, 'more patient')} who lacked a covariate."
    intercept = {
        "none": "",
        "normal": " and a normally distributed patient intercept, common to all items and visits",
        "discrete": f" and a patient intercept on {options.n_points} estimated mass points",
    }
    yield f"Answers were independent given the state{intercept[options.random_effect]}."
    logits = "adjacent-category logits" if is_graded(fit.coding) else "logit"
    if options.family == "plain" or fit.n_states == 1:
        yield f"Each item had its own {logits}{' in each state' * (fit.n_states > 1)}."
    else:
        shared = (
            f"its attributes ({listed(options.attributes, _ALL)})" if options.attributes else "its domain"
        )
        yield f"Each state shifted an item's {logits} by an amount that depended only on {shared}."
    if options.covariates:
        yield f"Every item was also shifted by {listed(options.covariates, _ALL)}."


def _chain(fit: StatesFit) -> Iterator[str]:
    options, longitudinal = fit.options, len(fit.coding.visits) > 1
    if options.initial_covariates and fit.n_states > 1:
        yield (
            f"The first state depended on {listed(options.initial_covariates, _ALL)} by a multinomial logit."
        )
    if longitudinal and fit.n_states > 1:
        link = "log-linear rates" if fit.model.continuous else "multinomial logits against staying"
        covariates = f", apart from the effects of {listed(options.transition_covariates, _ALL)} ({link})"
        yield f"{_CHAINS[options.transitions]}{covariates * bool(options.transition_covariates)}."
    if fit.has_deaths:
        risks = {
            "the state": True,
            "the intercept": options.random_effect != "none",
            "the visit": options.transitions == "by_visit",
            "the length of the interval": fit.coding.deaths_by_gap and np.ptp(fit.coding.typical_gaps) > 0,
            "the arm": options.on_states,
        }
        terms = [*filter(risks.get, risks), *options.transition_covariates]
        yield (
            f"Death ({count(fit.summary.n_deaths, 'patient')}) was an observed, absorbing state, whose log "
            f"odds depended on {listed(terms, _ALL)}. Survivors counted {_follow_up(fit)}."
        )
    yield (
        f"Missing answers{', missed visits and withdrawals' * longitudinal} were taken as missing at random."
    )


def _follow_up(fit: StatesFit) -> str:
    if fit.panel.followed_until is not None:
        return "until the last time that they were known to be alive"
    return "to the last visit" if fit.options.followed_to_end else "for as long as they kept answering"


def _treatment(arms: ArmComparison) -> Iterator[str]:
    fit, options = arms.fit, arms.fit.options
    when = " after baseline" if fit.coding.first_treated else ""
    if options.on_items:
        yield f"One parameter an arm shifted every item{when}."
    if fit.model.move_terms and fit.n_states > 1:
        yield "One parameter an arm shifted each move, in proportion to the change in score that it brings."
    if fit.coding.first_treated:
        yield _BESIDE_THE_ARMS[options.treatment_model]
    yield (
        "All patients were projected under each arm in turn, to give the expected score"
        f"{' among the living' * fit.has_deaths} and the share in each state."
    )
    if arms.time_low_difference["estimate"].notna().any():
        yield "The time in the low-symptom state was the area under its share, by the trapezoid rule."


def _estimation(analysis: StatesAnalysis) -> Iterator[str]:
    fit, comparison = analysis.fit, analysis.comparison
    optimum, searched = fit.optimum, subsample.sample(fit.problem.data, fit.seed)
    related = ", and from the optima of related models" * (len(comparison.fits) > 1 and fit.n_states > 1)
    yield (
        "The likelihood was maximised by the EM algorithm with quasi-Newton acceleration, from "
        f"{count(optimum.n_starts, 'random start')} ({optimum.n_reached:,} reached the best value){related}."
    )
    if searched is not fit.problem.data:
        yield (
            f"The starts were tried on a random {searched.length.sum():,} visits of "
            f"{count(len(searched), 'patient')}, and the best were finished on all the data."
        )
    if fit.options.random_effect == "normal":
        yield f"The intercept was integrated out on an even grid of {fit.model.n_nodes:,} points."
    if len(comparison.outcomes) > 1:
        yield (
            f"In all, {len(comparison.outcomes)} models of up to "
            f"{count(max(analysis.options.n_states), 'state')} were compared by the Bayesian information "
            "criterion (BIC), with patients as the sample size."
        )
    yield comparison.rule


def _intervals(analysis: StatesAnalysis) -> Iterator[str]:
    fit = analysis.fit
    if not fit.identified:
        yield "The state model was not identified, so its parameters have no intervals or tests."
    elif resamples := fit.options.bootstrap:
        yield f"The state model's 95% percentile intervals come from {resamples:,} resamples of patients."
    else:
        yield (
            "The state model's 95% intervals are by the delta method, with the larger of the model-based and "
            "the sandwich standard error. Those of probabilities were formed on the arcsine scale, from a "
            "refit with half a count added to each outcome, so that they hold at 0 and 1."
        )
    if fit.identified and fit.coding.arms and fit.options.treatment_model != "paper":
        yield "Between arms, errors were widened where needed to agree with the score test of no difference."
    if analysis.normality:
        yield f"Normality of the intercept was checked against {listed(MASS_POINTS)} mass points."
    if fit.coding.arms or len(fit.tests):
        yield "No interval or p-value was adjusted for multiplicity."


def further_tables(analysis: StatesAnalysis) -> Section:
    fit, arms, moves = analysis.fit, analysis.arms, has_moves(analysis.fit)
    estimands = {
        "Profiles of the states": ("profiles", True),
        "Probabilities of each level": ("level_probabilities", is_graded(fit.coding)),
        "Profiles by arm": ("profiles_by_arm", fit.options.on_items),
        "Transitions by arm": ("transition_by_arm", moves and not arms and moving_groups(fit) is not None),
        "Transitions by visit": ("transition_by_visit", moves and varies_by_visit(fit)),
    }
    sheets = {
        "Observed mean scores by domain, arm and visit": score_means(fit.panel, patient_arms(fit)),
        **{title: fit.intervals(name) for title, (name, applies) in estimands.items() if applies},
        "Flows between states": fit.estimate("flows") if moves else pd.DataFrame(),
        "Ratios for the first state, the moves and death": move_effects(fit),
        "Observed and fitted means by domain and visit": fit.checks.by_visit,
        "Residual correlations between items": fit.checks.pairs,
        "Residual correlations with the visit before": fit.checks.lags,
        "Probabilities estimated at 0": fit.boundary,
    }
    if arms:
        own = {
            "each state's share at each visit": arms.prevalence,
            "differences in the share in the low-symptom state": arms.low_difference,
            "the state model's expected score at each visit": arms.burden,
            "transitions": arms.transition if moves else None,
            "deaths by each visit, by Kaplan-Meier": arms.kaplan_meier,
            "deaths by each visit, by the state model": arms.deaths,
        }
        sheets |= {f"The arms compared: {title}": table for title, table in own.items() if table is not None}
    about = f"Besides every table above, tables.xlsx holds the numbers behind the figures ({sample(fit)}):"
    tables = [Table(table, f"{title}.", on_page=False) for title, table in sheets.items() if len(table)]
    return Section([Prose(about), *tables])
