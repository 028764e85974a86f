"""What a reader should know before trusting a fit."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from symptomkit._util.text import listed
from symptomkit.states.model.covariates import COMMON_CHANGE, arm_contrasts, baseline_terms
from symptomkit.states.model.parameters import INTERCEPT
from symptomkit.states.results.checks import boundary
from symptomkit.states.results.effects import WILD, chain_effects, item_effects
from symptomkit.states.results.estimates import intercept_variance
from symptomkit.states.results.faults import FEW_VISITS, TWIN_DISTANCE, cancels, empty_states, twin_states
from symptomkit.states.results.record import FitRecord, kept
from symptomkit.states.search.optima import GRID_TOLERANCE

_EXTREME_SHARE = 0.95
_PART_NAMES = {
    "items": "the items",
    "initial": "the initial state",
    "transition": "the transitions",
    "death": "death",
}


class Notice(NamedTuple):
    kind: str
    text: str
    serious: bool = False  # the findings may be wrong

    def __str__(self) -> str:
        return f"{'Warning' if self.serious else 'Note'}: {self.text}"


@kept
def notices(fit: FitRecord) -> tuple[Notice, ...]:
    found = (
        notice for check in (_estimation, _states, _covariates, _items, _patients) for notice in check(fit)
    )
    return tuple(sorted(found, key=lambda notice: not notice.serious))


def _estimation(fit: FitRecord) -> Iterator[Notice]:
    optimum = fit.optimum
    if not fit.identified:
        text = (
            "The model is not identified: other parameter values fit these data equally well, so it has no "
            "standard errors or p-values. Use fewer states, or more items or visits."
        )
        yield Notice("not identified", text, True)
    if not optimum.converged:
        yield Notice("not converged", "EM ran out of iterations before it converged.", True)
    if optimum.grid_error > 3 * GRID_TOLERANCE:
        text = (
            f"The integral over the intercept is only accurate to {optimum.grid_error:.2g} in log-likelihood."
        )
        yield Notice("integration", text, True)
    if optimum.n_starts > 1 and optimum.n_reached < 2:
        text = (
            f"{optimum.n_reached} of {optimum.n_starts} random starts reached the best optimum, so a "
            "better one may exist. Raise `starts` to look further."
        )
        yield Notice("not repeated", text)


def _states(fit: FitRecord) -> Iterator[Notice]:
    names, summary, empty = fit.names, fit.summary, empty_states(fit)
    for r, s in twin_states(fit):
        text = (
            f'"{names[r]}" and "{names[s]}" are twins: no probability of an answer differs by '
            f"{TWIN_DISTANCE}. Use fewer states."
        )
        yield Notice("twin states", text, True)
    for s, (n_visits, n_departures) in enumerate(zip(summary.state_visits, summary.departures, strict=True)):
        if s in empty:
            text = f'"{names[s]}" is all but empty, with {n_visits:.1f} expected visits. Use fewer states.'
            yield Notice("empty state", text, True)
        elif n_departures < FEW_VISITS and fit.model.transition_terms and len(names) > 1:
            text = (
                f'Hardly anyone is seen again after being in "{names[s]}" ({n_departures:.1f} expected '
                "visits), so its row of the transition matrix is a guess."
            )
            yield Notice("unvisited row", text, True)
    if cancels(fit):
        text = (
            "Patients move to other states after baseline, and the shift that all arms share undoes most of "
            "that, so the shares of the states say nothing of their symptoms. Check `baseline`, or use "
            "fewer states."
        )
        yield Notice("cancelling", text, True)
    if n_extreme := len(boundary(fit)):
        text = (
            f"{n_extreme} estimated {'probability is' if n_extreme == 1 else 'probabilities are'} "
            "0 or 1. The intervals allow for that; the standard errors do not."
        )
        yield Notice("boundary", text)
    if fit.options.random_effect != "none" and intercept_variance(fit, fit.point)[0] < 1e-4:
        yield Notice(
            "no variance", "The patient intercept has no variance: the states explain the differences."
        )


def _covariates(fit: FitRecord) -> Iterator[Notice]:
    designs = fit.coding.designs
    contrasts = arm_contrasts(fit.options, fit.coding.arms)
    if lacking := [name for name in contrasts if any(name in design.aliased for design in designs.values())]:
        yield Notice("no follow-up", f"The data cannot give every effect of {listed(lacking)}.")
    of_arms = {COMMON_CHANGE, *contrasts, *baseline_terms(fit.options, fit.coding.arms)}
    for part, design in designs.items():
        if aliased := [column for column in design.aliased if column not in of_arms]:
            text = (
                f"Left out of the model for {_PART_NAMES[part]} as aliased (constant, or explained by "
                f"the other terms): {', '.join(aliased)}."
            )
            yield Notice("aliased", text, True)
    design = fit.coding.designs["items"]
    effects = item_effects(fit).loc[list(design.columns)]
    if len(separated := effects.index[effects["se"] * np.array(design.scale) > WILD]):
        text = (
            f"Separation in {', '.join(separated)}: the effect has no finite estimate, as when a group or "
            "a state has only the lowest or only the highest answers."
        )
        yield Notice("separation", text, True)
    if any(design.columns for part, design in fit.coding.designs.items() if part != "items"):
        slopes = chain_effects(fit).query(
            "sparse and term != @INTERCEPT", local_dict={"INTERCEPT": INTERCEPT}
        )
        if len(slopes):
            text = (
                f"Separation in {len(slopes)} of the effects of {', '.join(slopes.index.unique('term'))} "
                "on the states: too few patients made the move for a finite estimate. Those are marked "
                "sparse, and estimated with half a count added to each cell."
            )
            yield Notice("sparse", text)


def _items(fit: FitRecord) -> Iterator[Notice]:
    model, shares = fit.model, np.array(fit.summary.level_shares)
    found: dict[str, list[str]] = {"constant": [], "floor": [], "ceiling": []}
    for j, (item, labels) in enumerate(fit.coding.levels.items()):
        share = dict(zip(model.item_codes[j], shares[model.cell_item == j], strict=True))
        if len(share) == 1:
            found["constant"].append(item)
        elif share.get(0, 0) >= _EXTREME_SHARE:
            found["floor"].append(item)
        elif share.get(len(labels) - 1, 0) >= _EXTREME_SHARE:
            found["ceiling"].append(item)
    descriptions = {
        "constant": "Constant, and so of no help in telling states apart",
        "floor": f"Floor effect, with {_EXTREME_SHARE:.0%} or more of answers at the lowest level",
        "ceiling": f"Ceiling effect, with {_EXTREME_SHARE:.0%} or more of answers at the highest level",
    }
    yield from (
        Notice(kind, f"{descriptions[kind]}: {', '.join(items)}.") for kind, items in found.items() if items
    )


def _patients(fit: FitRecord) -> Iterator[Notice]:
    if fit.n_left_out:
        yield Notice("left out", f"Patients left out for lack of a covariate: {fit.n_left_out}.")
