"""The effects of the treatment and the covariates, on the user's own scale, and the joint test of each."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtr

from symptomkit.states.engine.arrays import Array
from symptomkit.states.inference.uncertainty import Quantity, Z
from symptomkit.states.model.covariates import arm_contrasts
from symptomkit.states.model.parameters import INTERCEPT
from symptomkit.states.results import between_arms
from symptomkit.states.results.estimates import DEAD
from symptomkit.states.results.record import FitRecord, kept

PATIENT_INTERCEPT = "patient intercept"
WILD = 3.0  # a standard error, in logits for one SD of a covariate
_PARTS = ("items", "initial", "move", "transition", "death")


@kept
def item_effects(fit: FitRecord) -> pd.DataFrame:
    """The arms' effects come first. An aliased term keeps its row, empty."""
    design = fit.coding.designs["items"]
    index = pd.Index(design.columns, name="term", dtype="str")
    if not len(index) and not design.aliased:
        return pd.DataFrame(columns=["estimate", "se", "lower", "upper", "p"], index=index, dtype=float)
    table = _table(fit, _item_coefficients(fit), index)
    table["p"] = table["p"].mask(table["se"] * np.array(design.scale) > WILD)
    contrasts = arm_contrasts(fit.options, fit.coding.arms) if fit.options.on_items else []
    terms = dict.fromkeys([*contrasts, *design.columns, *design.aliased])
    return table.reindex(pd.Index(list(terms), name="term"))


@kept
def chain_effects(fit: FitRecord) -> pd.DataFrame:
    """A coefficient that rests on next to no moves is `sparse`: it is the smoothed fit's, with no p-value."""
    labels, scales, quantity = _chain_coefficients(fit)
    index = pd.MultiIndex.from_frame(pd.DataFrame(labels, columns=["part", "from", "to", "term"]))
    uncertainty = fit.uncertainty
    table = _table(fit, quantity, index)
    sparse = (table["se"] * scales > WILD) | (table["estimate"].abs() * scales > 2 * WILD) & (scales != 1)
    if sparse.any():
        smoothed = replace(
            uncertainty,
            point=uncertainty.smoothed_point,
            covariance=uncertainty.smoothed_covariance,
            replicates=uncertainty.replicates[:0],
        )
        table = table.mask(sparse, smoothed.table(quantity, index, "effect"), axis=0)
    return table.assign(p=table["p"].mask(sparse), sparse=sparse)


@kept
def term_tests(fit: FitRecord) -> pd.DataFrame:
    """By part and term: the Wald test of all its coefficients. For a single one it is its interval's."""
    contrasts, rows = arm_contrasts(fit.options, fit.coding.arms), {}
    treatment = {str(fit.options.treatment): tuple(contrasts)} if contrasts else {}
    chain = chain_effects(fit)
    for part in sorted(fit.coding.designs, key=_PARTS.index):
        design = fit.coding.designs[part]
        if part == "items":
            table, quantity = item_effects(fit).loc[list(design.columns)], _item_coefficients(fit)
        else:
            table, quantity = chain, _chain_coefficients(fit)[2]
        in_part = table["estimate"].notna().to_numpy() & (part == "items" or table.index.isin([part], "part"))
        for term, columns in [*treatment.items(), *design.terms.columns.items()]:
            if (chosen := in_part & table.index.isin(columns, "term")).any():
                of_arms = {*columns} <= between_arms.arm_columns(fit)
                rows[part, term] = chosen.sum(), _wald(fit, table[chosen], _some(quantity, chosen), of_arms)
    index = pd.MultiIndex.from_tuples(rows, names=["part", "term"])
    table = pd.DataFrame(rows.values(), index, ["df", "wald"]).astype({"df": int, "wald": float})
    return table.assign(wald_p=chdtrc(table["df"], table["wald"]))


def _wald(fit: FitRecord, table: pd.DataFrame, quantity: Quantity, of_arms: bool) -> float:
    """From the errors of the coefficients' own intervals, and the least favourable of their correlations."""
    z = (2 * Z * table["estimate"] / (table["upper"] - table["lower"])).to_numpy()
    if np.isnan(z).any():
        return np.nan
    slopes = between_arms.slopes_of(fit, quantity)
    statistics = [between_arms.score_statistic(fit, slopes) if of_arms else np.inf]
    for covariance in between_arms.covariances(fit, quantity, slopes):
        scaled = z * np.sqrt(covariance.diagonal())
        statistics.append(scaled @ np.linalg.pinv(covariance, hermitian=True) @ scaled)
    return min(statistics)


def _table(fit: FitRecord, quantity: Quantity, index: pd.Index) -> pd.DataFrame:
    """`se` is the model's own, as other software gives it. The limits and p share a robust error."""
    table = fit.uncertainty.table(quantity, index, "effect")
    of_arms = index.isin(between_arms.arm_columns(fit), "term")
    if of_arms.any() and fit.identified and between_arms.null_scores(fit):
        estimate, se = between_arms.errors(fit, _some(quantity, of_arms))
        columns = estimate - Z * se, estimate + Z * se, 2 * ndtr(-abs(estimate) / se)
        table.loc[of_arms, ["lower", "upper", "p"]] = np.column_stack(columns)
    table.loc[index.isin(between_arms.unfollowed(fit), "term")] = np.nan
    return table


def _some(quantity: Quantity, chosen: Array) -> Quantity:
    return lambda point: quantity(point)[chosen]


def _item_coefficients(fit: FitRecord) -> Quantity:
    return lambda point: fit.model.parts(point).effects / fit.coding.designs["items"].scale


def _chain_coefficients(fit: FitRecord) -> tuple[list[tuple[str, ...]], Array, Quantity]:
    """Labels, the SD of each one's covariate, and the coefficients: against the first state, or staying."""
    model, designs, names = fit.model, fit.coding.designs, fit.names
    moves = [
        (r, s)
        for r in range(model.n_states)
        for s in range(model.n_states)
        if r != s and model.transition_terms
    ]
    labels: list[tuple[str, ...]] = []
    scales: list[float] = []
    choices = [("initial", "", name) for name in names[1:]] + [
        ("transition", names[r], names[s]) for r, s in moves
    ]
    for choice in choices:
        labels += [(*choice, term) for term in (INTERCEPT, *designs[choice[0]].columns)]
        scales += [1.0, *designs[choice[0]].scale]
    if model.sizes.move_terms:  # into the state of most burden, against that of least
        labels += [("move", "", "", term) for term in model.move_terms]
        scales += [0.5] * len(model.move_terms)
    if fit.has_deaths:
        terms = [*designs["death"].columns, *[PATIENT_INTERCEPT] * model.sizes.loadings]
        labels += [("death", name, DEAD, INTERCEPT) for name in names] + [
            ("death", "", DEAD, term) for term in terms
        ]
        scales += [1.0] * len(names) + [*designs["death"].scale] + [1.0] * model.sizes.loadings

    def coefficients(point: Array) -> Array:
        parts = model.parts(point)
        pieces = [designs["initial"].on_user_scale(parts.initial[1:] - parts.initial[0])]
        for r, s in moves:
            logits = parts.transition[r * model.n_states + s].copy()
            if model.continuous:
                logits[0] -= np.log(fit.coding.typical_gap)
            else:
                logits -= parts.transition[r * model.n_states + r]
            pieces.append(designs["transition"].on_user_scale(logits))
        pieces.append(model.move_effects(point))
        if fit.has_deaths:
            death = designs["death"].on_user_scale(
                np.array([[logit, *parts.death_effects] for logit in parts.death])
            )
            pieces += [death[:, 0], death[0, 1:], parts.loading]
        return np.concatenate([piece.ravel() for piece in pieces])

    return labels, np.array(scales), coefficients
