"""What an author needs: the methods as they were used, and the numbers behind the figures."""

from collections.abc import Iterator

import pandas as pd

from symptomkit import __version__
from symptomkit.figures.states_chain import move_effects
from symptomkit.figures.states_items import domain_means, is_graded
from symptomkit.figures.states_panels import arm_name
from symptomkit.report.blocks import Prose, Section
from symptomkit.report.states.analysis import MASS_POINTS, StatesAnalysis
from symptomkit.report.states.course import has_moves, varies_by_visit
from symptomkit.report.states.phrases import Sheet, sample
from symptomkit.report.states.terms import ADJUSTED_FOR
from symptomkit.report.wording import count, listed, number
from symptomkit.states.estimates import moving_groups
from symptomkit.states.result import StatesFit
from symptomkit.states.search import Search


def methods(analysis: StatesAnalysis) -> Section:
    fit = analysis.fit
    paragraphs = [_model(fit), [*_estimation(analysis), *_inference(analysis)], _arms(analysis)]
    texts = (" ".join(filter(None, sentences)) for sentences in paragraphs)
    return Section(Prose(text) for text in texts if text)


def _model(fit: StatesFit) -> Iterator[str]:
    options, coding = fit.options, fit.coding
    longitudinal = len(coding.visits) > 1
    yield (
        f"The answers of {count(fit.n_patients, 'patient')} to "
        f"{count(len(coding.items), 'graded item' if is_graded(fit) else 'binary item')} at "
        + (
            f"up to {len(coding.visits):,} visits ({fit.summary.n_visits:,} completed)"
            if longitudinal
            else "one visit"
        )
        + f" were analysed with a {'hidden Markov' if longitudinal else 'latent class'} model of "
        f"{count(fit.n_states, 'state')}."
    )
    shared = "symptom attribute" if options.attributes else "domain"
    logits = "adjacent-category logits" if is_graded(fit) else "logit"
    yield (
        f"Items were independent given the state{' and a patient intercept' * (options.random_effect != 'none')}, and "
        + (
            f"each had its own {logits} in each state."
            if options.family == "plain"
            else f"the state shifted the {logits} of each item by an amount for its {shared}."
        )
    )
    shapes = {
        "normal": "was normally distributed",
        "discrete": f"had {options.n_points} estimated mass points",
    }
    if options.random_effect in shapes:
        yield f"The intercept was common to all items and visits, and {shapes[options.random_effect]}."
    if coding.arms:
        yield (
            f"Each arm shifted every item after baseline, relative to {arm_name(fit, coding.arms[0])}; these effects "
            f"were {ADJUSTED_FOR[options.treatment_model]}."
        )
    if options.covariates:
        yield f"The items also depended on {listed(options.covariates, 60)}."
    if options.initial_covariates and fit.n_states > 1:
        yield f"The first state depended on {listed(options.initial_covariates, 60)}, by a multinomial logit."
    if longitudinal and fit.n_states > 1:
        chain = {
            "constant": "Transition probabilities were the same between all visits",
            "by_visit": "Each step between visits had its own transition probabilities",
            "continuous": "The chain ran in continuous time, over each patient's own gaps between visits",
        }[options.transitions]
        link = "log-linear rates" if fit.model.continuous else "multinomial logits against staying"
        covariates = listed(options.transition_covariates, 60)
        yield chain + (f", apart from the effects of {covariates} ({link})." if covariates else ".")
    if fit.has_deaths:
        risks = [
            "the state",
            *["the intercept"] * (options.random_effect != "none"),
            *options.transition_covariates,
        ]
        risks += ["the visit"] * (options.transitions == "by_visit") + [
            "the scheduled gap"
        ] * fit.model.continuous
        yield (
            f"Death ({count(fit.summary.n_deaths, 'patient')}) was an observed, absorbing state, whose log odds "
            f"depended on {listed(risks, 60)}. Survivors were followed to "
            f"{'the last visit' if options.followed_to_end else 'their last answer'}."
        )
    yield f"Missing answers{', missed visits and withdrawals' * longitudinal} were taken to be missing at random."
    if fit.n_left_out:
        yield f"The analysis left out {count(fit.n_left_out, 'patient')} who lacked a covariate."


def _estimation(analysis: StatesAnalysis) -> Iterator[str]:
    fit, comparison = analysis.fit, analysis.comparison
    optimum, searched = fit.optimum, len(Search.begin(fit.problem, fit.seed).rough.data)
    yield (
        "The likelihood was maximised by the EM algorithm with quasi-Newton acceleration, from "
        f"{count(optimum.n_starts, 'random start')}, of which {optimum.n_reached:,} reached the best value"
        + ", and from the optima of related models" * (len(comparison.fits) > 1 and fit.n_states > 1)
        + "."
    )
    if searched < fit.n_patients:
        yield f"The starts were tried on a random {searched:,} patients, and the best were finished on all."
    if fit.options.random_effect == "normal":
        yield (
            f"The intercept was integrated out on an even grid of {fit.model.n_nodes} points within "
            f"±{number(fit.model.grid[0].max(), 1)} SD; a finer grid changed the log-likelihood by less than "
            f"{max(round(optimum.grid_error + 0.005, 2), 0.01):g}."
        )
    if len(comparison.outcomes) > 1:
        numbers = listed(sorted(comparison.options.n_states), 10)
        yield (
            f"We compared {len(comparison.outcomes)} models, with {numbers} state{'s' * (numbers != '1')}, by the "
            "Bayesian information criterion (BIC), with the number of patients as the sample size."
        )
    yield comparison.rule


def _inference(analysis: StatesAnalysis) -> Iterator[str]:
    fit = analysis.fit
    if not fit.identified:
        yield "The model was not identified, so no intervals or tests are given."
    elif resamples := fit.options.bootstrap:
        yield (
            f"Standard errors and 95% percentile intervals come from {resamples:,} bootstrap resamples of patients. "
            "For a probability estimated at 0 or 1, the interval comes from the observed information of a refit "
            "with half a count added to each outcome."
        )
    else:
        yield (
            "Standard errors and 95% intervals come from the observed information, by the delta method. Intervals "
            "for probabilities were formed on the logit scale, from a refit with half a count added to each "
            "outcome, so that they hold at 0 and 1."
        )
    if fit.identified and len(fit.tests):
        yield "Effects were tested by Wald and likelihood-ratio tests, with no adjustment for multiplicity."
    if fit.identified and len(table := fit.invariance):
        corrected = ", with a simulated Bartlett correction" * int((table["correction"] != 1).any())
        yield f"Invariance of the profiles across {listed(f'{x}s' for x in table.index)} was tested by likelihood ratio{corrected}."
    if analysis.mass_point_fits:
        yield f"Normality of the intercept was checked against {listed(MASS_POINTS)} mass points."
    yield f"The analysis used symptomkit {__version__}, with seed {analysis.study.seed}."


def _arms(analysis: StatesAnalysis) -> Iterator[str]:
    if (arms := analysis.arms) is None:
        return
    fit = arms.fit
    yield (
        f"The arms' time in the low-symptom state came from a second model, of {fit.options.description}, chosen "
        "without regard to the arms. It had no patient intercept and no covariate on the items, and the arm acted on "
        f"the transitions{' and on the risk of death' * fit.has_deaths}."
    )
    yield (
        "The arms shared their initial probabilities."
        if arms.shared_start
        else "Each arm had its own initial probabilities, and all were projected from their average."
    )
    yield (
        f"All patients were projected under each arm in turn. The expected time {'alive and ' * fit.has_deaths}in "
        "the state of lowest burden was the area under its probability, by the trapezoid rule over the median gaps "
        "between visits."
    )


def further_tables(analysis: StatesAnalysis) -> Section:
    fit, arms = analysis.fit, analysis.arms
    moves, checks = has_moves(fit), fit.checks
    wanted = {
        "Profiles of the states": ("profiles", True),
        "Probabilities of each level": ("level_probabilities", is_graded(fit)),
        "Profiles by arm": ("profiles_by_arm", fit.coding.arms),
        "Transitions by arm": ("transition_by_arm", moves and moving_groups(fit) is not None),
        "Transitions by visit": ("transition_by_visit", moves and varies_by_visit(fit)),
    }
    sheets = {"Observed means by domain, arm and visit": domain_means(fit)}
    sheets |= {title: fit.intervals(name) for title, (name, applies) in wanted.items() if applies}
    sheets |= {
        "Flows between states": fit.estimate("flows") if moves else pd.DataFrame(),
        "Ratios for the first state, the moves and death": move_effects(fit),
        "Observed and fitted means by domain and visit": checks.by_visit,
        "Residual correlations between items": checks.pairs,
        "Residual correlations with the visit before": checks.lags,
        "Probabilities estimated at 0": fit.boundary,
    }
    if arms:
        own = {
            "profiles": arms.fit.intervals("profiles"),
            "each state's share by arm and visit": arms.prevalence,
            "differences in the low-symptom state by visit": arms.low_difference,
            "expected sum score by arm and visit": arms.burden,
            "transitions": arms.transition,
            "ratios for the moves": move_effects(arms.fit),
        }
        sheets |= {f"The arms' model: {title}": table for title, table in own.items()}
    return Section(
        [
            Prose(
                f"Besides every table above, tables.xlsx holds the numbers behind the figures ({sample(fit)}):"
            ),
            *(Sheet(table, f"{title}.") for title, table in sheets.items() if len(table)),
        ]
    )
