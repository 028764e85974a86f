"""Scoring a study's diaries, and what can be asked of the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, cast

import emcee
import numpy as np
import pandas as pd

from symptomkit._util.lazy import cached_property
from symptomkit._util.options import keywords_of
from symptomkit._util.printing import Printed
from symptomkit._util.text import count, listed
from symptomkit.consistency import counts, scores
from symptomkit.consistency.diaries import Diaries
from symptomkit.consistency.options import Beta, ConsistencyOptions, Gamma, Priors, Threshold
from symptomkit.consistency.regression.design import RegressionDesign
from symptomkit.consistency.regression.outcomes import design_of
from symptomkit.consistency.regression.result import Regression, Selection
from symptomkit.consistency.reliability import Reliability
from symptomkit.consistency.sampler.diagnostics import converged
from symptomkit.consistency.sampler.posterior import Known, sampler_of
from symptomkit.consistency.sampler.start import ScoreModel, Signs
from symptomkit.consistency.scores import Scores
from symptomkit.data import Panel
from symptomkit.errors import InputError

_PRINTED = "episodes consistency lower upper rank published overlap ess rhat note"


@dataclass(frozen=True, eq=False, repr=False)
class ConsistencyFit(Printed):
    """Each patient's main score, with the paper's beside it. Thresholds, groups and DIC are the paper's."""

    diaries: Diaries
    options: ConsistencyOptions
    seed: int
    _model: ScoreModel  # one of the paper's
    _known: Known = field(default_factory=dict)  # shared with the fits that are made from this one
    _brief: bool = False

    def sampled(self) -> Self:
        """With both scores sampled now. Otherwise each is on its first use."""
        _ = self._paper, self._main
        return self

    def _scores(self, model: ScoreModel, signs: Signs, index: pd.Index | None = None) -> Scores:
        return Scores.of(model, signs, self.seed, index, self._brief, self._known)

    @cached_property
    def _paper(self) -> Scores:
        return self._scores(self._model, self.diaries.signs, self.diaries.patients)

    @cached_property
    def _main(self) -> Scores:
        if self.score == "paper":
            return self._paper
        return self._scores(
            ScoreModel("agreement", self.options.priors), self.diaries.signs, self.diaries.patients
        )

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """The main score's columns of `patients`."""
        return self._main.with_ranks(self.seed)

    @cached_property
    def patients(self) -> pd.DataFrame:
        """The main score with its interval, rank and diagnostics, the paper's, and two that need no model."""
        return self.ranking.assign(
            published=self.published["consistency"],
            overlap=[counts.overlap(sign) for sign in self.diaries.signs],
            jaccard=[counts.jaccard(sign) for sign in self.diaries.signs],
        )

    @property
    def ranked(self) -> pd.DataFrame:
        """The rows of `patients` that have a rank, the most consistent first."""
        return self.patients.dropna(subset="rank").sort_values("rank")

    @property
    def published(self) -> pd.DataFrame:
        """The paper's score, with its own interval and diagnostics."""
        return self._paper.table

    @cached_property
    def paper(self) -> "ConsistencyFit":
        """This fit with the paper's score as the main one. Nothing is sampled again."""
        return replace(self, options=self.options.model_copy(update={"score": "paper"}))

    @cached_property
    def symptoms(self) -> pd.DataFrame:
        """By patient and symptom: its share of their episodes with any symptom, and if it is reliable."""
        return counts.symptom_shares(self.diaries)

    @cached_property
    def group_propensity(self) -> pd.DataFrame:
        return self._paper.groups(list(self.diaries.panel.domains))

    @property
    def deviances(self) -> pd.DataFrame:
        return self._paper.deviances

    @property
    def predictive_check(self) -> pd.DataFrame:
        return self._main.predictive_check

    @property
    def draws(self) -> Mapping[str, np.ndarray]:
        """The main score's "precision" (patient, draw, chain), and "group_propensity" likewise."""
        return {"precision": np.exp(self._main.draws), "group_propensity": np.exp(self._paper.group_draws)}

    @property
    def converged(self) -> bool:
        """Whether every score that rests on data did, the paper's too, and every group's propensity."""
        groups, notes = self.group_propensity, {*self._main.table["note"], *self.published["note"]}
        return not notes & {"two modes", "not converged"} and bool(
            converged(groups["rhat"], groups["ess"]).all()
        )

    @property
    def notices(self) -> tuple[str, ...]:
        return (*self.diaries.notices, *scores.notices(self._main, self._paper, self.group_propensity))

    @property
    def score(self) -> str:
        """Which is the main one: "agreement" or "paper"."""
        return self.options.score

    @property
    def threshold(self) -> Threshold:
        return cast(Threshold, self._model.form)

    @property
    def grouped(self) -> bool:
        return bool(self._model.groups)

    @property
    def name(self) -> str:
        """Of the main score."""
        return "agreement score" if self.score == "agreement" else model_name(self.threshold, self.grouped)

    @property
    def mean_deviance(self) -> float:
        return float(self.deviances["mean_deviance"].sum())

    @property
    def dic(self) -> float:
        """At the posterior means of the propensities, intensities and precisions, as in the paper."""
        return float(self.deviances["dic"].sum())

    @property
    def waic(self) -> float:
        """On the deviance scale, over the cells of the diaries."""
        return float(self.deviances["waic"].sum())

    def regress(
        self,
        covariates: str | Sequence[str] | None = None,
        *,
        adjust: bool | None = None,
        reference: Mapping[str, object] | None = None,
    ) -> Regression:
        """Regress the ranked patients' main scores. The parameters are keys, and default to this fit's.

        A categorical covariate that varies within patients splits each diary, and the parts are scored.
        `fit.paper.regress(adjust=False)` is the paper's regression.
        """
        design = self._design(covariates=covariates, adjust=adjust, reference=reference)
        return Regression.of(design, design.candidates)

    def stepwise(
        self,
        covariates: str | Sequence[str] | None = None,
        *,
        adjust: bool | None = None,
        reference: Mapping[str, object] | None = None,
    ) -> Selection:
        """Select among the terms of `regress` by DIC, on the patients who have all of them."""
        return Selection.of(self._design(covariates=covariates, adjust=adjust, reference=reference))

    def reliability(self) -> Reliability:
        """Of the main score, from each patient's odd episodes against their even ones. Two brief fits."""
        return Reliability.of(self._main.model, self.diaries.signs, self.diaries.patients, self.seed)

    def sensitivity(self) -> pd.DataFrame:
        """How the main score moves when one prior at a time is changed each way. Six more brief fits."""
        model, found = self._main.model, {"as fitted": self._main}
        for key, prior in _other_priors(model):
            other = replace(model, priors=model.priors.model_copy(update={key: prior}))
            name = f"{key.replace('_', ' ')} {'=' if isinstance(prior, float) else '~'} {prior}"
            found[name] = Scores.of(other, self.diaries.signs, self.seed, self.diaries.patients, brief=True)
        table = pd.DataFrame({name: each.table["consistency"] for name, each in found.items()})[
            self._main.usable
        ]
        summary = {
            "median": table.median(),
            "largest_change": table.sub(table["as fitted"], axis=0).abs().max(),
            "rank_correlation": table.corr("spearman")["as fitted"],
        }
        return pd.DataFrame(summary).rename_axis("prior")

    def sampler(self, patient: Any) -> emcee.EnsembleSampler:
        """The emcee sampler behind this patient's main score, run again, with its chain and log probability.

        Its parameters are the propensities, the intensities, in the agreement model m and log s^2, and last
        the log precision. The paper's are logs. A grouped model has one sampler for all patients, whose
        parameters follow one another and end in log u.
        """
        main, i = self._main, self.diaries.position(patient)
        own = slice(None) if main.model.groups else slice(i, i + 1)
        return sampler_of(main.model, self.diaries.signs[own], self.seed, main.efforts[own])[0]

    def to_arviz(self) -> Any:
        """The draws, as the DataTree that ArviZ reads. It needs xarray, as ArviZ does."""
        import xarray as xr

        draws, by_patient = self.draws, ("patient", "draw", "chain")
        _, n_draws, n_chains = draws["precision"].shape
        coords = {"patient": self.patients.index.to_numpy(), "draw": range(n_draws), "chain": range(n_chains)}
        variables = {
            "consistency": (by_patient, scores.score(self._main.draws)),
            "published": (by_patient, scores.score(self._paper.draws)),
            "precision": (by_patient, draws["precision"]),
        }
        if self.grouped:
            variables["group_propensity"] = (("group", "draw", "chain"), draws["group_propensity"])
            coords["group"] = self.group_propensity.index.to_numpy()
        return xr.DataTree.from_dict(
            {"posterior": xr.Dataset(variables, coords).transpose("chain", "draw", ...)}
        )

    def _design(self, **keys: Any) -> RegressionDesign:
        given = {key: value for key, value in keys.items() if value is not None}
        options = ConsistencyOptions.of(dict(self.options) | given)
        return design_of(self.diaries, self._main, options, self.seed, self._scores)

    def _summary(self) -> tuple[str, pd.DataFrame]:
        main = "the agreement score, beside " if self.score == "agreement" else ""
        heading = (
            f"Consistency of {count(len(self.patients), 'patient')}: {main}the paper's score "
            f"({model_name(self.threshold, self.grouped)}, DIC {self.dic:.1f})"
        )
        return heading, self.patients[_PRINTED.split()]


@keywords_of(ConsistencyOptions)
def fit_consistency(panel: Panel, *, seed: int = 0, **keys: Any) -> ConsistencyFit:
    """Score how consistently each patient reports their symptoms (after Zulkafli et al. 2016).

    Parameters
    ----------
    panel
        The diaries: a row an episode, and symptoms that are ticked or not.
    seed
        The same seed gives the same numbers.
    """
    options = ConsistencyOptions.of(keys)
    if len(options.models) > 1:
        raise InputError(
            "fit_consistency fits one threshold and one grouping. For lists, use compare_consistency."
        )
    diaries = Diaries.of(panel, options)
    diaries.covariates(options.covariates, options.reference)  # so that a mistake shows before the wait
    model = paper_model(diaries, options.priors, *options.models[0])
    return ConsistencyFit(diaries, options, seed, model).sampled()


def check_study(panel: Panel, options: ConsistencyOptions) -> list[str]:
    """Raise what a fit or its report would, without sampling. Returns lines on who is left out."""
    diaries = Diaries.of(panel, options)
    for threshold, grouped in options.models:
        paper_model(diaries, options.priors, threshold, grouped)
    constant, varying = diaries.covariates(options.covariates, options.reference)
    lines = []
    for step, (patients, episodes) in diaries.flow[1:].iterrows():
        if episodes:
            whose = f"{count(patients, 'patient')} and " if patients else ""
            lines.append(f"{step}: {whose}{count(episodes, 'episode')}.")
    _, ticks, answers = counts.tick_counts(diaries.signs)
    if n := np.sum((ticks == 0) | (ticks == answers)):
        lines.append(f"Not ranked, having no tick or nothing but ticks: {count(n, 'patient')}.")
    if n := constant.isna().any(axis=1).sum():
        lines.append(f"Not regressed, for a missing covariate: {count(n, 'patient')}.")
    if len(varying.columns):
        lines.append(f"Compared within patients: {listed(varying.columns)}.")
    return [*lines, *diaries.notices]


def paper_model(diaries: Diaries, priors: Priors, threshold: Threshold, grouped: bool) -> ScoreModel:
    return ScoreModel(threshold, priors, diaries.groups() if grouped else ())


def model_name(threshold: str, grouped: bool) -> str:
    return f"{'grouped' if grouped else 'ungrouped'} {threshold.replace('_', ' + ')} threshold"


def _other_priors(model: ScoreModel) -> list[tuple[str, Beta | Gamma | float]]:
    """The agreement model's half and twice as strong or wide; the paper's at 1/10 and 10 times the mean."""
    priors = model.priors
    if model.form == "agreement":
        betas = [("score", Beta(a=priors.score.a * by, b=priors.score.b * by)) for by in (0.5, 2)]
        widths = ("mean_propensity_sd", "intensity_sd_scale")
        return [*betas, *((key, getattr(priors, key) * by) for key in widths for by in (0.5, 2.0))]
    keys = ("group_propensity" if model.groups else "propensity", "intensity", "precision")
    gammas = [(key, getattr(priors, key)) for key in keys]
    return [(key, Gamma(shape=old.shape, rate=old.rate * by)) for key, old in gammas for by in (10, 0.1)]
