"""A study's consistency models and regressions, each fitted when a section first needs it."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import pandas as pd

from symptomkit.consistency.compare import best_model, model_table
from symptomkit.consistency.diaries import Diaries
from symptomkit.consistency.fit import ConsistencyFit, check_study, paper_model
from symptomkit.consistency.options import ConsistencyOptions, Threshold
from symptomkit.consistency.regression.result import Regression, Selection
from symptomkit.consistency.reliability import Reliability
from symptomkit.consistency.sampler.posterior import Known
from symptomkit.data import Terms
from symptomkit.errors import InputError, anonymous
from symptomkit.report.analysis import Analysis

Result = TypeVar("Result")


class ConsistencyAnalysis(Analysis):
    @property
    def options(self) -> ConsistencyOptions:
        return self.study.consistency or ConsistencyOptions()

    @property
    def _sampled(self) -> tuple[object, ...]:
        """All that the scores of a model depend on."""
        return self.options.min_episodes, self.options.min_gap_hours, self.options.priors, self.study.seed

    @property
    def fit_key(self) -> object:
        """All that the sampling depends on. A covariate may split the diaries."""
        return self._sampled, self.options.models, self.options.score, self.options.covariates

    def first_look(self, last: ConsistencyFit | None) -> "ConsistencyAnalysis":
        """Brief runs, under the first of the paper's models, and without its regression."""
        return ConsistencyAnalysis(self.study, self.private, hasty=True)

    def _cached(self, key: object, compute: Callable[[], Result]) -> Result:
        return self.cached(("consistency", self._sampled, key), compute)

    @property
    def diaries(self) -> Diaries:
        """Any mistake in the study is raised here, before the wait for the sampler."""
        self.cached(("check", self.options), lambda: check_study(self.panel, self.options))
        return self._cached("diaries", lambda: Diaries.of(self.panel, self.options))

    @property
    def table(self) -> pd.DataFrame | None:
        """The paper's models compared, unless only one is asked for."""
        models, diaries = self.options.models, self.diaries
        if len(models) == 1:
            return None
        models = models[:1] if self.hasty else models
        return self._cached(
            models, lambda: model_table(diaries, models, self.options.priors, self.study.seed)
        )

    @property
    def fit(self) -> ConsistencyFit:
        if self.hasty:
            return self._fit(*self.options.models[0])
        table = self.table
        return self._fit(*(self.options.models[0] if table is None else best_model(table))).sampled()

    @property
    def groupings(self) -> list[ConsistencyFit]:
        """The paper's score at the reported threshold, under each grouping asked for, the ungrouped first."""
        threshold = self.fit.threshold
        return [self._fit(*model).paper for model in sorted(self.options.models) if model[0] == threshold]

    @property
    def main(self) -> ConsistencyFit:
        """For the main score alone. The agreement score need not wait for the paper's models."""
        return self.fit if self.options.score == "paper" else self._fit(*self.options.models[0])

    def _fit(self, threshold: Threshold, grouped: bool) -> ConsistencyFit:
        """All fits share their diaries' draws, so a new covariate or `min_episodes` repeats no sampling."""
        diaries, options, seed = self.diaries, self.options, self.study.seed
        model = paper_model(diaries, options.priors, threshold, grouped)
        known = self.cached(("posteriors", options.priors, seed), Known)
        fit = ConsistencyFit(diaries, options, seed, model, known, self.hasty)
        return self._cached((model, options, self.hasty), lambda: fit)

    @property
    def reliability(self) -> Reliability:
        fit = self.fit
        return self._cached(("reliability", fit.name), fit.reliability)

    @property
    def sensitivity(self) -> pd.DataFrame | None:
        fit = self.fit
        return self._cached(("sensitivity", fit.name), fit.sensitivity) if self.options.sensitivity else None

    @property
    def main_terms(self) -> tuple[str, ...]:
        return tuple(term for term in self.options.covariates if ":" not in term)

    @property
    def has_interactions(self) -> bool:
        return self.main_terms != self.options.covariates

    def regression(
        self, terms: Sequence[str], fit: ConsistencyFit | None = None, adjust: bool | None = None
    ) -> Regression | str:
        """Or why it cannot be fitted, such as too few patients. The scores still stand then."""
        return self._on_covariates(ConsistencyFit.regress, terms, fit or self.fit, adjust)

    def as_published(self, regression: Regression, fit: ConsistencyFit) -> Regression | None:
        """The paper's regression on those of these terms that it can take: the ones constant in a patient."""
        terms = tuple(
            term for term in regression.terms if not {*regression.within} & {*Terms.variables([term])}
        )
        published = self.regression(terms, fit.paper, False) if terms and not self.hasty else None
        return published if isinstance(published, Regression) else None

    @property
    def selection(self) -> Selection | str | None:
        """None unless it is asked for, and there are terms to choose between."""
        if not self.options.stepwise or len(self.options.covariates) < 2:
            return None
        return self._on_covariates(ConsistencyFit.stepwise, self.options.covariates, self.fit, None)

    def _on_covariates(
        self, method: Callable[..., Result], terms: Sequence[str], fit: ConsistencyFit, adjust: bool | None
    ) -> Result | str:
        keys = {
            "adjust": self.options.adjust if adjust is None else adjust,
            "reference": self.options.reference,
        }

        def attempt() -> Result | str:
            try:
                return method(fit, terms, **keys)
            except InputError as error:
                return anonymous(error)

        return self._cached((method.__name__, fit.name, terms, keys, self.hasty), attempt)
