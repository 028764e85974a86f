"""A study's state models, each fitted when a section first needs it."""

from dataclasses import replace
from typing import Any

from symptomkit.errors import InputError
from symptomkit.report.analysis import Analysis
from symptomkit.states.arms import ArmComparison, compare_arms
from symptomkit.states.compare import Comparison, compare_states
from symptomkit.states.model.options import StatesOptions
from symptomkit.states.normality import Normality, check_normality
from symptomkit.states.results.facade import StatesFit

_FEW_STARTS = 2


class StatesAnalysis(Analysis):
    @property
    def options(self) -> StatesOptions:
        return self.study.states or StatesOptions.of({})

    @property
    def fit_key(self) -> dict[str, Any]:
        """All that the fits depend on."""
        unused = {"names", "robustness", "subgroups"}
        return {"seed": self.study.seed, **self.options.model_dump(exclude=unused)}

    def first_look(self, last: StatesFit | None) -> "StatesAnalysis | None":
        """Of the models that are compared, the one nearest to the `last` choice, searched briefly."""
        if last is None:
            return None
        keys: dict[str, Any] = {"starts": _FEW_STARTS, "bootstrap": 0, "bootstrap_test": 0}
        for key in ("n_states", "family", "random_effect", "transitions"):
            allowed, chosen = getattr(self.options, key), getattr(last.options, key)
            keys[key] = (chosen if not allowed or chosen in allowed else allowed[-1],)
        study = self.study.model_copy(update={"states": self.options.model_copy(update=keys)})
        return StatesAnalysis(study, self.private, hasty=True)

    @property
    def comparison(self) -> Comparison:
        """Its states keep the names that their profiles gave them."""
        return self.cached(("states", self.fit_key), lambda: compare_states(self.panel, **self.fit_key))

    @property
    def fit(self) -> StatesFit:
        """The reported model, under the study's names for its states if they suit it."""
        best = self.comparison.best
        return best if self.why_not_renamed else best.rename(self.options.names)

    @property
    def why_not_renamed(self) -> str:
        try:
            self.comparison.best.rename(self.options.names)
        except InputError as error:
            return f"The states are named from their profiles, since {error}"
        return ""

    @property
    def arms(self) -> ArmComparison | None:
        """None unless the study names a treatment."""
        if not self.options.treatment:
            return None

        def compare() -> ArmComparison:
            named = replace(self.comparison, options=self.options, best=self.fit)
            return compare_arms(self.panel, comparison=named)

        return self.cached(("arms", self.fit_key, self.options.names, self.options.subgroups), compare)

    @property
    def normality(self) -> Normality | None:
        return self.cached(("normality", self.fit_key), lambda: check_normality(self.comparison.best))
