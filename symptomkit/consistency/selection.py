"""Stepwise selection of the regression's terms by DIC."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from symptomkit.consistency.design import Design
from symptomkit.consistency.regression import Regression
from symptomkit.data import Terms
from symptomkit.printing import Printed
from symptomkit.work import progress


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Printed):
    path: pd.DataFrame  # a row a step: action, term, n_terms, dic
    regression: Regression  # of the terms selected
    notices: tuple[str, ...]

    def _summary(self) -> tuple[str, pd.DataFrame]:
        return f"Stepwise selection by DIC: {', '.join(self.regression.terms) or 'no term'}", self.path


def stepwise(design: Design) -> Selection:
    """From no term, add or drop whichever one lowers DIC most, until none does.

    A term stays while an interaction of it is in, and an interaction waits for its lower terms.
    """
    candidates = design.candidates
    factors = {term: set(Terms.variables([term])) for term in candidates}
    lower = {term: {other for other in candidates if factors[other] < factors[term]} for term in candidates}

    @cache
    def dic(terms: frozenset[str]) -> float:
        columns, _ = design.columns(terms)
        return design.model(columns).dic() if design.has_room(columns) else np.inf

    chosen: frozenset[str] = frozenset()
    steps = [("start", "", 0, dic(chosen))]
    while True:
        progress("Selecting terms", len(chosen), len(candidates))
        allowed = [
            term for term in candidates if all(lower[kept] <= chosen ^ {term} for kept in chosen ^ {term})
        ]
        best = min(allowed, key=lambda term: dic(chosen ^ {term}), default=None)
        if best is None or dic(chosen ^ {best}) >= dic(chosen):
            break
        chosen ^= {best}
        steps.append(("add" if best in chosen else "drop", best, len(chosen), dic(chosen)))
    regression = Regression.of(design, [term for term in candidates if term in chosen], selected=True)
    path = pd.DataFrame(steps, columns=["action", "term", "n_terms", "dic"]).rename_axis("step")
    return Selection(path, regression, regression.notices)
