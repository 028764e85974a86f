"""What the state model expects of all the patients, had they been given each arm in turn."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from symptomkit.data.read.table import find_column
from symptomkit.states.arms.trial import Trial, crossed, t_table
from symptomkit.states.engine.arrays import Array
from symptomkit.states.inference.projection import Population
from symptomkit.states.inference.uncertainty import Quantity, Z
from symptomkit.states.model.sequences import Sequences
from symptomkit.states.results.between_arms import errors
from symptomkit.states.results.estimates import DEAD
from symptomkit.states.results.faults import fault
from symptomkit.states.results.record import FitRecord

_NODES = 24  # of the intercept: a mean is far smoother in it than a patient's likelihood is


class StateDifferences(NamedTuple):
    burden: pd.DataFrame
    time_low: pd.DataFrame


def state_differences(fit: FitRecord) -> StateDifferences:
    """`ArmComparison.burden_difference` and `time_low_difference`, without its other tables."""
    projection = Projection(fit, Trial.of(fit.panel, fit.options))
    return StateDifferences(projection.burden_difference(), projection.time_low_difference())


class Projection:
    """Each patient keeps their own baseline, so that an imbalance there is not credited to the treatment."""

    def __init__(self, fit: FitRecord, trial: Trial) -> None:
        self.fit, self.trial = fit, trial
        self.model = fit.model.with_nodes(_NODES) if fit.model.random_effect == "normal" else fit.model
        given = [_given_arm(fit, trial, arm) for arm in range(len(trial.arms))]
        self.populations = [Population.of(data, fit.population.gap) for data in given]
        self.item_designs, self.spread = _item_designs(fit, given, trial.first_treated)
        self.start = max(trial.first_treated - 1, 0)
        self.duration = float(fit.coding.times[-1] - fit.coding.times[self.start])
        self.states = pd.Index([*fit.names, *[DEAD] * fit.has_deaths], name="state")
        # Every table is differenced at the same points.
        self._shares, self._scores = _remembered(self._shares_at), _remembered(self._scores_at)

    def _shares_at(self, point: Array) -> Array:
        """(A, T, states) of everyone; the dead come last."""
        shares = [population.project(self.model, point)[0] for population in self.populations]
        return np.array(shares)[..., : len(self.states)]

    def _scores_at(self, point: Array) -> Array:
        """(A, T) the expected score among the living."""
        shifts = np.add.outer(self.item_designs @ self.model.parts(point).effects, self.spread)
        answers = zip(self.populations, shifts, strict=True)
        return np.array([each.mean_answers(self.model, point, shift).sum(axis=1) for each, shift in answers])

    def _time_low(self, point: Array) -> Array:
        return np.trapezoid(self._shares(point)[:, self.start :, 0], self.fit.coding.times[self.start :])

    def prevalence(self) -> pd.DataFrame:
        return self._probabilities(self._shares, self.trial.visits, self.states)

    def transition(self) -> pd.DataFrame:
        def matrices(point: Array) -> Array:
            moves = [population.transition_matrix(self.model, point) for population in self.populations]
            return np.array(moves)[..., : len(self.states)]

        origins = pd.Index(self.fit.names, name="from")
        return self._probabilities(matrices, origins, self.states.rename("to"))

    def burden(self) -> pd.DataFrame:
        return self._means(self._scores, self.trial.visits)

    def time_low(self) -> pd.DataFrame:
        return self._means(self._time_low).clip(0, self.duration)

    def burden_difference(self) -> pd.DataFrame:
        """Over the visits that the mixed model averages."""
        weights = self.trial.visit_weights
        return self._differences(lambda x: (_from_control(self._scores(x)) * weights).sum(axis=1))

    def time_low_difference(self) -> pd.DataFrame:
        return self._of_states(
            self._differences(lambda x: _from_control(self._time_low(x)), most=self.duration)
        )

    def low_difference(self) -> pd.DataFrame:
        first = self.trial.first_treated
        table = self._differences(
            lambda x: _from_control(self._shares(x)[:, first:, 0]), self.trial.visits[first:], most=1
        )
        return self._of_states(table)

    def death_difference(self) -> pd.DataFrame:
        return self._differences(lambda x: _from_control(self._shares(x)[:, -1, -1]), most=1)

    def _of_states(self, differences: pd.DataFrame) -> pd.DataFrame:
        """Unlike the expected score and deaths, these need states that can be told apart."""
        return differences * np.nan if fault(self.fit) or self.fit.n_states == 1 else differences

    def _probabilities(self, quantity: Quantity, *axes: pd.Index) -> pd.DataFrame:
        index = crossed(self.trial.arms, *axes)
        return self._of_followed_arms(self.fit.uncertainty.table(quantity, index, "probability"))

    def _means(self, quantity: Quantity, *axes: pd.Index) -> pd.DataFrame:
        estimate, se = errors(self.fit, quantity, between_arms=False)
        columns = {"estimate": estimate, "se": se, "lower": estimate - Z * se, "upper": estimate + Z * se}
        return self._of_followed_arms(pd.DataFrame(columns, crossed(self.trial.arms, *axes)))

    def _of_followed_arms(self, table: pd.DataFrame) -> pd.DataFrame:
        followed = np.append(True, self.trial.visit_weights.any(axis=1))
        table.loc[~table.index.isin(self.trial.arms[followed], "arm")] = np.nan
        return table

    def _differences(self, quantity: Quantity, *axes: pd.Index, most: float = np.inf) -> pd.DataFrame:
        estimate, se = errors(self.fit, quantity)
        df = np.repeat(self.trial.welch_df, len(se) // len(self.trial.contrasts))
        return t_table(estimate, se, df, crossed(self.trial.contrasts, *axes), most)


def _given_arm(fit: FitRecord, trial: Trial, arm: int) -> Sequences:
    """Everyone in this arm, with their own terms for the chain up to the start of treatment."""
    panel, own, before = fit.panel, fit.problem.data, trial.first_treated
    column = str(find_column(panel.covariates.columns, str(fit.options.treatment)))
    value = panel.by_patient(column)[column].iloc[trial.members[arm].argmax()]
    given = fit.coding.encode(
        replace(panel, covariates=panel.covariates.assign(**{column: value})), fit.options
    )
    if before:
        given.initial[:], given.transition[:, :before] = own.initial, own.transition[:, :before]
    return given


def _item_designs(fit: FitRecord, given: list[Sequences], first_treated: int) -> tuple[Array, Array]:
    """(A, T, item terms) the mean patient's, and shifts to either side that have the spread of all patients'.

    A row is the mean at the start plus the mean change since, so it does not follow who stayed.
    """
    own = fit.problem.data
    answered = own.answered
    first = answered.argmax(axis=1)
    kept = np.flatnonzero(first < first_treated if (first < first_treated).any() else first >= 0)
    n_answered, designs = answered[kept].sum(axis=0), []
    for data in given:
        at_first = data.shift[kept, first[kept]]
        change = np.einsum("itk,it->tk", data.shift[kept] - at_first[:, None], answered[kept])
        change = pd.DataFrame(change / np.where(n_answered, n_answered, np.nan)[:, None]).bfill().ffill()
        start = own.shift[kept, first[kept]] if first_treated else at_first
        designs.append(start.mean(axis=0) + change.to_numpy().round(10))
    spread = (start @ fit.model.parts(fit.point).effects).std()
    return np.array(designs), np.unique([-spread, spread]) if spread > 0.01 else np.zeros(1)


def _from_control(by_arm: Array) -> Array:
    return by_arm[1:] - by_arm[0]


def _remembered(quantity: Quantity) -> Callable[[Array], Array]:
    values: dict[bytes, Array] = {}

    def remembered(point: Array) -> Array:
        if (key := point.tobytes()) not in values:
            values[key] = quantity(point)
        return values[key]

    return remembered
