"""Each patient's results, labelled."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from symptomkit._util.printing import Printed
from symptomkit._util.text import count, listing
from symptomkit.data import Panel, Terms, require_panel
from symptomkit.errors import PatientError
from symptomkit.states.engine.problem import Problem
from symptomkit.states.inference.decode import decode
from symptomkit.states.model.sequences import DIED
from symptomkit.states.results.estimates import DEAD
from symptomkit.states.results.record import FitRecord
from symptomkit.states.search.optima import GRID_TOLERANCE


@dataclass(frozen=True, eq=False, repr=False)
class Prediction(Printed):
    posterior: pd.DataFrame  # by patient and visit, a column a state
    path: pd.Series  # by patient and visit: the likeliest sequence of states
    intercepts: pd.DataFrame  # by patient: posterior mean and SD
    next_visit: pd.DataFrame  # by living patient: each state's probability at the visit after their last

    def _summary(self) -> list[str | pd.DataFrame]:
        return [part for name, table in vars(self).items() for part in (name, pd.DataFrame(table))]


def predict_new(fit: FitRecord, panel: Panel) -> Prediction:
    require_panel(panel)
    problem = Problem.of(fit.model, fit.coding.encode(panel, fit.options))
    problem, _ = problem.on_grid_for(fit.point, GRID_TOLERANCE)  # their series may be longer
    return predict(fit, panel, problem)


def predict(fit: FitRecord, panel: Panel, problem: Problem) -> Prediction:
    decoding, in_chain = decode(problem, fit.point), problem.data.in_chain
    if len(impossible := np.flatnonzero((~(decoding.posterior.sum(axis=2) > 0.5) & in_chain).any(axis=1))):
        options = fit.options
        columns = Terms.variables(
            [*options.covariates, *options.initial_covariates, *options.transition_covariates]
        )
        raise PatientError(
            f"The fit gives no probability to the answers of {count(len(impossible), 'patient')}",
            f"patient {panel.patients[impossible[0]]}",
            f"Check {listing(columns) if columns else 'them'} for values far outside the fitted study's.",
        )
    patients, states = panel.patients.rename("patient"), pd.Index(fit.names, name="state")
    rows = pd.MultiIndex(
        [patients, pd.Index(fit.coding.visits)], np.nonzero(in_chain), names=["patient", "visit"]
    )
    alive = ~(problem.data.survival == DIED).any(axis=1) & (len(fit.coding.visits) > 1)
    if panel.died_after is not None:
        alive &= ~patients.isin(panel.died_after.index)
    outcomes = pd.Index([*states, *[DEAD] * fit.has_deaths], name="state")
    return Prediction(
        pd.DataFrame(decoding.posterior[in_chain], rows, states),
        pd.Series(pd.Categorical.from_codes(decoding.path[in_chain], states), rows, name="state"),
        pd.DataFrame(decoding.intercept, patients, ["intercept", "sd"]),
        pd.DataFrame(decoding.following[alive, : len(outcomes)], patients[alive], outcomes),
    )
