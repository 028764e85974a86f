"""Whether the data can tell a model's parameters apart."""

import numpy as np

from symptomkit.states.engine.arrays import Array
from symptomkit.states.engine.problem import Problem
from symptomkit.states.inference.decode import records
from symptomkit.states.inference.redraw import redraw
from symptomkit.states.model.sequences import Sequences

_PLENTY = 1000  # possible answers at one visit: enough to tell 10 states apart (Allman et al. 2009)
_SINGULAR = 1e-7  # of the largest singular value; the differences below are good to about 1e-9


def could_be_identified(problem: Problem) -> bool:
    """By this design, whatever the answers: whether patients' scores at an arbitrary point have full rank."""
    model, rng = problem.model, np.random.default_rng(0)
    if np.log(np.diff(model.first_cell)).sum() > np.log(_PLENTY):
        return True
    if model.random_effect == "normal":
        model = model.with_nodes(16)
    # Well away from every boundary, so that each level is drawn however rare it is in the study.
    point = rng.normal(0, 0.7, model.size)
    parts = model.parts(point)
    parts.levels[:] *= 2 / np.sqrt(model.cell_score.max())
    parts.contrasts[:] *= 3
    for shifts in (parts.contrasts, parts.effects, parts.locations):
        shifts /= model.cell_score.max()
    for slopes in (parts.initial[:, 1:], parts.transition[:, 1:], parts.death_effects):
        slopes /= 1 + slopes.shape[-1]  # many together would put a visit's moves or deaths at 0 or 1
    parts.death[:] -= np.log(2 * problem.data.survival.shape[1])  # so that most live to the last visit
    # Full rank among a few patients settles it. Without that, some outcome may just not have been drawn.
    chances = _leverage(problem.data)
    samples = (problem.data.take(rng.choice(len(chances), k * model.n_params, p=chances)) for k in (4, 30))
    return any(_has_full_rank(Problem.of(model, redraw(model, point, data, rng)), point) for data in samples)


def _leverage(data: Sequences) -> Array:
    """Each patient's share of the design, so that a rare arm, level or item is drawn often."""
    by_visit = data.codes >= 0, data.shift, data.transition, data.move, data.death
    design = np.hstack(
        [data.initial, *(each.sum(axis=1, where=data.in_chain[..., None]) for each in by_visit)]
    )
    leverage = (design * np.linalg.pinv(design, 1e-9).T).sum(axis=1)
    return leverage / leverage.sum()


def _has_full_rank(problem: Problem, point: Array) -> bool:
    steps = 1e-4 * np.eye(len(point))[problem.model.free(point)]
    scores = [problem.evaluate(point + step)[0] - problem.evaluate(point - step)[0] for step in steps]
    singular = np.linalg.svd(scores, compute_uv=False)
    return bool(singular[-1] > _SINGULAR * singular[0])


def moves_the_states(problem: Problem, point: Array, flat_directions: Array) -> bool:
    """The likelihood is flat at a boundary too, but there a step changes nothing about the patients."""
    if not len(flat_directions):
        return False
    few = (
        problem if len(problem.data) <= 500 else Problem.of(problem.model, problem.data.take(np.arange(500)))
    )
    joint = next(records(few, point)).joint

    def moves(step: Array) -> bool:
        change = np.abs(next(records(few, point + step / 2)).joint - joint).sum()
        return bool(change > max(0.002 * joint.sum(), 1.0))

    # Graded items have dozens of boundaries, which one step along all of them usually settles.
    return moves(flat_directions.sum(axis=0)) and any(map(moves, flat_directions))
