"""The findings in a few sentences, and whatever makes them unsafe."""

from collections.abc import Iterator

from symptomkit.figures.states_chain import move_effects
from symptomkit.figures.states_panels import arm_name, visit_name
from symptomkit.report.blocks import Findings
from symptomkit.report.states import adequacy, phrases, question, terms
from symptomkit.report.states.analysis import StatesAnalysis
from symptomkit.report.states.course import SURVIVORS
from symptomkit.report.states.phrases import quoted, share
from symptomkit.report.wording import count, listed, number, p_value, percent
from symptomkit.states.covariates import arm_contrasts
from symptomkit.states.estimates import DEAD
from symptomkit.states.options import MOST_STATES
from symptomkit.states.result import StatesFit

_UNSURE_ENTROPY = 0.6
_MOST_COVARIATES = 4


def findings(analysis: StatesAnalysis) -> Findings:
    fit = analysis.fit
    sentences = [
        *(question.answer(analysis.arms) if analysis.arms else ()),
        _states(analysis),
        *_course(fit),
        *_effects(fit),
    ]
    if fit.options.random_effect != "none":
        sentences.append(
            f"Some patients are more prone to symptoms throughout. {terms.variance_sentence(fit)}"
        )
    return Findings(sentences, list(filter(None, _cautions(analysis))))


def _states(analysis: StatesAnalysis) -> str:
    fit = analysis.fit
    answers = f"The answers of {count(fit.n_patients, 'patient')} at {count(len(fit.coding.visits), 'visit')}"
    how = "are best described by" if len(analysis.options.n_states) > 1 else "were modelled with"
    if fit.n_states == 1:
        return f"{answers} {how} a single state, so no patterns of symptoms are told apart."
    return f"{answers} {how} {fit.n_states} states: {listed(map(quoted, fit.names), MOST_STATES)}."


def _course(fit: StatesFit) -> Iterator[str]:
    """Shares are of everyone, the dead included, so that losing the sickest never reads as recovery."""
    prevalence, visits = fit.intervals("prevalence"), fit.coding.visits
    lowest, highest = fit.names[0], fit.names[-1]
    first, last = visit_name(fit, visits[0]), visit_name(fit, visits[-1])

    def shares(state: str, name: str = "") -> str:
        start = share(prevalence.loc[visits[0], state], name)
        return (
            f"{start} at {first} and {share(prevalence.loc[visits[-1], state])} at {last}"
            if visits[1:]
            else start
        )

    sentences = []
    if fit.has_deaths:
        sentences.append(
            f"By {last}, an estimated {share(prevalence.loc[visits[-1], DEAD], '95% CI')} had died."
        )
    if fit.n_states > 1:
        sentences.append(
            f"Of all patients, the share {'alive and ' * fit.has_deaths}in {quoted(lowest)} was "
            f"{shares(lowest, '95% CI' * (not fit.has_deaths))}. The share in {quoted(highest)} was {shares(highest)}."
        )
    if sentences:
        yield " ".join(sentences)
    if fit.n_states == 1 or len(visits) == 1:
        return
    moves = fit.intervals("transition")
    outcomes = {"stayed": highest, f"moved to {quoted(lowest)}": lowest} | (
        {"died": DEAD} if fit.has_deaths else {}
    )
    span = phrases.step(fit)
    yield (
        f"{span[0].upper()}{span[1:]}, {share(moves.loc[lowest, lowest])} of those in {quoted(lowest)} stayed there"
        + (f" and {share(moves.loc[lowest, DEAD])} died" if fit.has_deaths else "")
        + f". Of those in {quoted(highest)}, "
        + listed(f"{share(moves.loc[highest, to])} {verb}" for verb, to in outcomes.items())
        + "."
    )


def _effects(fit: StatesFit) -> Iterator[str]:
    if not fit.identified:
        return
    effects, tests, arms = fit.effects.dropna(subset="estimate"), fit.tests, fit.coding.arms
    contrasts = dict(zip(arm_contrasts(fit.options, arms), arms[1:], strict=True))
    ratios = [
        f"{terms.odds_ratio(effects.loc[term], fit)} for {arm_name(fit, arm)}"
        for term, arm in contrasts.items()
        if term in effects.index
    ]
    if ratios:
        p = p_value(tests.loc[("items", fit.options.treatment), "lr_p"], named=True)
        yield (
            f"Between patients in the same state, the odds ratio for symptoms after baseline, against "
            f"{arm_name(fit, arms[0])}, was {listed(ratios, 12)}; {'for the arms together, ' * (len(ratios) > 1)}{p}."
        )
    columns = [column for term in fit.coding.designs["items"].terms.columns.values() for column in term]
    ratios = [
        f"{terms.odds_ratio(row, fit)} for {term}"
        for term, row in effects[effects.index.isin(columns)].iterrows()
    ]
    if ratios:
        yield f"Within a state, the covariates' odds ratios for symptoms were {listed(ratios, _MOST_COVARIATES + 1)}."
    if len(move_effects(fit)):
        chain = tests[tests.index.get_level_values("part") != "items"]["lr_p"].items()
        found = [f"{term} on {terms.PARTS[part]}, {p_value(p, named=True)}" for (part, term), p in chain]
        yield f"Tests of the effects on the course of the states: {'; '.join(found)}."


def _cautions(analysis: StatesAnalysis) -> Iterator[str]:
    fit, tried = analysis.fit, analysis.options.n_states
    yield from (
        notice.text for notice in fit.notices if notice.serious or notice.kind in ("left out", "not repeated")
    )
    yield from question.arm_cautions(analysis)
    yield from (note.text for note in analysis.panel.log if note.warning)
    if fit.has_deaths:
        yield f"Figures among the living are no evidence of recovery. {SURVIVORS}"
    seen_last = fit.problem.data.answered[:, -1].sum()
    if (lost := 1 - (seen_last + fit.summary.n_deaths) / fit.n_patients) > 0.25:
        yield (
            f"{percent(lost)} of patients {'neither died nor completed' if fit.has_deaths else 'did not complete'} the "
            "last visit. The model assumes that they went on like patients with the same earlier answers"
            + ("." if analysis.panel.died_after is not None else ", and knows of no deaths.")
        )
    if len(tried) > 1 and fit.n_states == max(tried):
        yield f"BIC was lowest at the most states tried, {fit.n_states}, so more may fit better."
    if (entropy := fit.summary.entropy) is not None and entropy < _UNSURE_ENTROPY:
        yield f"The states are hard to tell apart at a single visit (entropy {number(entropy)})."
    if fit.coding.arms and fit.options.treatment_model == "paper":
        yield f"The odds ratios of the arms are {terms.ADJUSTED_FOR['paper']}, so either can pass for an effect."
    if fit.identified:
        yield from adequacy.misfit(fit)
        yield from adequacy.changes_meaning(fit)
    yield terms.better_than_normal(analysis)
    yield analysis.why_not_renamed
