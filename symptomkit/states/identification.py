"""Whether the data can tell a model's parameters apart."""

import numpy as np

from symptomkit.states import starts
from symptomkit.states.decode import records
from symptomkit.states.engine.arrays import Array
from symptomkit.states.problem import Problem
from symptomkit.states.simulate import redraw

_PLENTY = 1000  # possible answers at one visit: enough to tell 10 states apart (Allman et al. 2009)
_SINGULAR = 1e-7  # of the largest singular value; the differences below are good to about 1e-9


def could_be_identified(problem: Problem) -> bool:
    """By this design, whatever the answers: whether patients' scores at an arbitrary point have full rank."""
    model, rng = problem.model, np.random.default_rng(0)
    if np.log(np.diff(model.first_cell)).sum() > np.log(_PLENTY):
        return True
    if model.random_effect == "normal":
        model = model.with_nodes(16)
    point = 1.5 * starts.random_starts(model, problem.data, 1, rng)[0] + rng.normal(0, 0.3, model.size)
    patients = np.arange(max(len(problem.data), 30 * model.n_params)) % len(problem.data)
    simulated = Problem.of(model, redraw(model, point, problem.data.take(patients), rng))
    steps = 1e-4 * np.eye(model.size)[model.free(point)]
    scores = np.array(
        [simulated.evaluate(point + step)[0] - simulated.evaluate(point - step)[0] for step in steps]
    )
    singular = np.linalg.svd(scores, compute_uv=False)
    return bool(singular[-1] > _SINGULAR * singular[0])


def moves_the_states(problem: Problem, point: Array, flat_directions: Array) -> bool:
    """The likelihood is flat at a boundary too, but there a step changes nothing about the patients."""
    if not len(flat_directions):
        return False
    few = Problem.of(problem.model, problem.data.take(np.arange(min(len(problem.data), 500))))
    joint = next(records(few, point)).joint
    moved = (np.abs(next(records(few, point + step / 2)).joint - joint).sum() for step in flat_directions)
    return any(change > max(0.002 * joint.sum(), 1.0) for change in moved)
