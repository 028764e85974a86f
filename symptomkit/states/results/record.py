"""The plain record of a fit, of which every result is a function."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from symptomkit._util.lazy import cached_property
from symptomkit.data import Panel
from symptomkit.data.options import TOTAL
from symptomkit.errors import InputError
from symptomkit.states.engine.arrays import Array
from symptomkit.states.engine.problem import Problem
from symptomkit.states.inference.projection import Population
from symptomkit.states.inference.uncertainty import Uncertainty, measure
from symptomkit.states.model.coding import Coding
from symptomkit.states.model.options import ModelOptions
from symptomkit.states.model.parameters import Model
from symptomkit.states.results.naming import name_states
from symptomkit.states.results.summary import Summary
from symptomkit.states.search.optima import Optimum

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False, repr=False)
class FitRecord:
    """A model at its optimum, with its states from the lowest burden up."""

    options: ModelOptions
    coding: Coding
    optimum: Optimum
    n_patients: int
    n_left_out: int
    seed: int
    source: tuple[Panel, Problem] | None  # None once loaded from a file without its panel
    computed: dict[Any, Any] = field(default_factory=dict)  # shared with renamed copies

    def once(self, key: Any, compute: Callable[[], Value], named: bool = True) -> Value:
        """A result, computed on first use. One that is `named` holds the names of the states."""
        key = (key, self.options.names) if named else key
        if key not in self.computed:
            self.computed[key] = compute()
        value = self.computed[key]
        return value.copy() if isinstance(value, pd.DataFrame) else value

    @property
    def model(self) -> Model:
        return self.optimum.model

    @property
    def point(self) -> Array:
        return self.optimum.point

    @property
    def n_states(self) -> int:
        return self.model.n_states

    @property
    def n_params(self) -> int:
        return self.model.n_params

    @property
    def has_deaths(self) -> bool:
        return self.model.death_terms is not None

    @property
    def loglik(self) -> float:
        return float(self.optimum.loglik)

    @property
    def aic(self) -> float:
        return -2 * self.loglik + 2 * self.n_params

    @property
    def bic(self) -> float:
        """With the number of patients as n."""
        return float(-2 * self.loglik + self.n_params * np.log(self.n_patients))

    @property
    def converged(self) -> bool:
        return self.optimum.converged

    @property
    def identified(self) -> bool:
        return self.uncertainty.identified

    @property
    def names(self) -> tuple[str, ...]:
        def from_profiles() -> tuple[str, ...]:
            profiles = pd.DataFrame(self.severity(self.point), self.coding.items)
            return tuple(name_states(profiles, self.coding.domains))

        return self.options.names or self.once("names", from_profiles)

    def cell_points(self, score: str = TOTAL) -> Array:
        """(C,) what each level of each item adds to the total, or to a domain's score."""
        points, items = self.coding.points(score), zip(self.coding.items, self.model.item_codes, strict=True)
        return np.array(
            [points[item][code] if item in points else 0.0 for item, codes in items for code in codes]
        )

    @cached_property
    def cell_severity(self) -> Array:
        """(C,) each level's value, from 0 at the lowest of its item's scale to 1 at the highest."""
        lowest, span = np.array([(each.min(), np.ptp(each) or 1) for each in self.coding.points().values()]).T
        return (self.cell_points() - lowest[self.model.cell_item]) / span[self.model.cell_item]

    def severity(self, point: Array, shift: float = 0.0) -> Array:
        """(J, S) the expected answer from 0 to 1: for a binary item, its probability."""
        return self.model.by_item(self.model.profiles(point, shift) * self.cell_severity).T

    @property
    def panel(self) -> Panel:
        return self._source()[0]

    @property
    def problem(self) -> Problem:
        return self._source()[1].with_model(self.model)

    def _source(self) -> tuple[Panel, Problem]:
        if self.source is None:
            raise InputError(
                "A saved fit holds no patient's answers. Load it with them: load_states(path, panel)."
            )
        return self.source

    @property
    def uncertainty(self) -> Uncertainty:
        return self.once("uncertainty", lambda: measure(self.problem, self.point), named=False)

    @property
    def summary(self) -> Summary:
        return self.once("summary", lambda: Summary.of(self.problem, self.point), named=False)

    @property
    def population(self) -> Population:
        gaps = self.coding.relative_gaps(self.options)
        return self.once("population", lambda: Population.of(self.problem.data, gaps), named=False)


def kept(result: Callable[[FitRecord], Value]) -> Callable[[FitRecord], Value]:
    """A function of a fit, computed on first use."""
    return wraps(result)(lambda fit: fit.once(result.__name__, lambda: result(fit)))
