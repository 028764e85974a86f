"""The methods, ready for a manuscript, with every prior."""

from collections.abc import Iterator

from symptomkit._util.text import count, listed
from symptomkit._version import __version__
from symptomkit.consistency.options import Gamma
from symptomkit.consistency.regression.models import FREEDOM
from symptomkit.consistency.regression.result import Regression
from symptomkit.consistency.regression.selection import LEAST_GAIN
from symptomkit.consistency.sampler.chains import N_WALKERS
from symptomkit.consistency.sampler.posterior import N_STEPS
from symptomkit.figures.consistency.model import term_name
from symptomkit.report.blocks import Prose, Section
from symptomkit.report.consistency.analysis import ConsistencyAnalysis

_THRESHOLDS = {"product": "αβ", "sum": "α + β", "sum_product": "α + β + αβ"}
_STUDENT = (
    f"with Student-t errors on {FREEDOM} degrees of freedom, whose squared scale was a common spread², with "
    "spread ~ Gamma(2, 1), plus the excess of that score's posterior variance over the smallest"
)
_REFERENCE = (
    "Zulkafli HS, Streftaris G, Gibson GJ, Zammitt NN (2016). Bayesian modelling of the consistency of "
    "symptoms reported during hypoglycaemia for individual patients. Malaysian Journal of Mathematical "
    "Sciences 10(S)."
)


def methods(analysis: ConsistencyAnalysis) -> Section:
    paragraphs = [*(part(analysis) for part in (_score, _paper, _regression, _sampling)), [_REFERENCE]]
    return Section(Prose(text) for text in map(" ".join, paragraphs) if text)


def _score(analysis: ConsistencyAnalysis) -> Iterator[str]:
    diaries, priors = analysis.diaries, analysis.options.priors
    if diaries.gap_hours:
        yield f"Episodes less than {diaries.gap_hours:g} hours after the one recorded before were excluded."
    yield (
        f"We analysed the {count(len(diaries.patients), 'patient')} with at least "
        f"{analysis.options.min_episodes} episodes ({len(diaries.responses):,} in all)."
    )
    if analysis.options.score == "agreement":
        yield (
            "Consistency was measured by an agreement score, which modifies the threshold model of Zulkafli "
            "et al. (2016). The probability that a patient reports a symptom in an episode is Φ(a + b), "
            "where their propensities a ~ Normal(m, τ²) and intensities b ~ Normal(0, s²). The score, "
            "100 τ² / (1 + τ²), is the latent correlation between two episodes of equal intensity. The "
            f"priors were score / 100 ~ {priors.score}, m ~ Normal(0, {priors.mean_propensity_sd:g}²) "
            f"and s ~ half-Normal({priors.intensity_sd_scale:g})."
        )
    yield (
        "Reliability was the correlation between scores from odd and even episodes, stepped up by the "
        "Spearman-Brown formula. Each symptom's frequency was counted among a patient's episodes with any "
        "symptom, with an exact binomial interval."
    )


def _paper(analysis: ConsistencyAnalysis) -> Iterator[str]:
    fit, options, priors = analysis.fit, analysis.options, analysis.options.priors
    yield (
        "In the model of Zulkafli et al. (2016), the probability of a report is Φ(log h / σ), where h = "
        f"{_THRESHOLDS[fit.threshold]}, α is the patient's propensity for the symptom and β the intensity of "
        f"the episode. Their score is 100 / (1 + σ²). The priors were β ~ {priors.intensity} and, for the "
        f"precision, 1/σ² ~ {priors.precision}."
    )
    if not all(grouped for _, grouped in options.models):
        yield f"With ungrouped symptoms, α ~ {priors.propensity}."
    if any(grouped for _, grouped in options.models):
        theta = f"θ ~ {priors.theta}" if isinstance(priors.theta, Gamma) else f"θ = {priors.theta:g}"
        yield (
            f"With the symptoms in {count(len(analysis.panel.domains), 'group')}, α ~ Gamma(shape θ, rate "
            f"θ/u), where {theta} and each group's u ~ {priors.group_propensity} is shared by all patients."
        )
    if analysis.table is not None:
        yield (
            f"We compared {len(options.models)} such models by DIC, at the posterior means of α, β and the "
            f"precision, and report the {fit.paper.name}."
        )


def _regression(analysis: ConsistencyAnalysis) -> Iterator[str]:
    options, priors = analysis.options, analysis.options.priors
    regression = (
        analysis.regression(analysis.main_terms or options.covariates) if options.covariates else None
    )
    if not isinstance(regression, Regression):  # too many terms at once, but some of them may be selected
        regression = getattr(analysis.selection, "regression", None)
    if not isinstance(regression, Regression):
        return
    terms, shape = listed(map(term_name, options.covariates), 100), priors.inverse_lambda
    gamma = (
        "each ranked patient's posterior mean precision was Gamma(shape λ), with a log-linear mean and λ ~ "
        f"InverseGamma({shape.shape:g}, {shape.rate:g})"
    )
    if options.score == "paper":
        yield f"In the regression on {terms}, {gamma}."
    else:
        yield f"Each ranked patient's posterior mean of log τ² was regressed on {terms}, {_STUDENT}."
    if regression.within:
        errors = _STUDENT if options.score == "paper" else "in the same way"
        yield (
            f"For terms in {listed(regression.within)}, each diary was split and its parts were scored, and "
            f"orthonormal contrasts within patients were regressed {errors}."
        )
    if regression.adjusted:
        counted = " among episodes with any symptom" if options.score == "agreement" else ""
        yield f"We adjusted for the probit of the tick rate and the log number of episodes{counted}."
    if analysis.main_terms and analysis.has_interactions:
        yield "The model was fitted without and with the interactions."
    if options.score == "agreement" and analysis.as_published(regression, analysis.fit):
        yield f"In the published analysis, shown beside it, {gamma}."
    yield (
        f"Coefficients had Normal priors with variance {priors.coefficient_variance:,g}. Numeric "
        "covariates with more than two values were standardised before interactions were formed, and "
        "patients who lacked a covariate were left out."
    )
    if analysis.selection is not None:
        yield (
            "Terms were selected stepwise by DIC from none. Unlike the published method, main effects stayed "
            f"under their interactions, and we took the best model on the path when each term was "
            f"charged {LEAST_GAIN:g}."
        )


def _sampling(analysis: ConsistencyAnalysis) -> Iterator[str]:
    yield (
        f"Posteriors were sampled with emcee and the Hamiltonian move of symptomkit {__version__} (seed "
        f"{analysis.study.seed}), keeping {N_STEPS} draws from each of {N_WALKERS} independent chains. Runs "
        "were lengthened, up to a limit, until each score's R-hat was under 1.01, with 400 effective draws. "
        "Posterior intervals are equal-tailed."
    )
    if analysis.options.sensitivity:
        yield "The diaries were scored again with each of three priors changed in both directions."
