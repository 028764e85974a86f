"""Quick routes against the slow ones that they stand for."""

from dataclasses import replace

import numpy as np
import pytest
from state_studies import TWO_STATES, panel_of, path_log_probabilities, random_problem, varied

import symptomkit as sk
from symptomkit.states.engine.problem import Problem
from symptomkit.states.inference import identification
from symptomkit.states.inference.projection import Population
from symptomkit.states.inference.uncertainty import STEP, value_and_slopes
from symptomkit.states.model.coding import learn
from symptomkit.states.model.options import ModelOptions


@pytest.mark.parametrize("seed", range(20))
def test_a_projection_is_the_sum_over_paths(seed):
    problem, point = random_problem(seed)
    model, data = problem.model, problem.data
    population = Population.of(data, np.ones(2))
    prevalence, flows = population.project(model, point)
    survives = np.tile([0, 0, -1] if model.death_terms is not None else [-1] * 3, (len(data), 1))
    unseen = replace(
        data,
        codes=np.full_like(data.codes, -1),
        length=np.full(len(data), 3),
        survival=survives,
        gap=np.ones_like(data.gap),
        death_offset=np.zeros_like(data.gap),
    )
    last_step = np.zeros((model.n_states, model.n_states))
    shift, answers = np.array([[0, 0], [0.5, 0.5], [0.5, -1]]), 0.0
    levels = model.level_probabilities(point, np.add.outer(shift[-1], model.intercepts(point)[0])).mean(
        axis=0
    )
    for patient in range(len(data)):
        paths, logs = path_log_probabilities(model, point, unseen, patient)
        np.add.at(last_step, (paths[:, 1], paths[:, 2]), np.exp(logs).sum(axis=1) / len(data))
        answers += np.einsum("pq,qpc->c", np.exp(logs), levels[:, paths[:, 2]]) / len(data)
    expected = model.by_item(answers * model.cell_value) / last_step.sum()
    np.testing.assert_allclose(population.mean_answers(model, point, shift)[-1], expected, atol=1e-10)
    np.testing.assert_allclose(flows[-1, :, :-1], last_step, atol=1e-10)
    np.testing.assert_allclose(prevalence[-1], [*last_step.sum(axis=0), 1 - last_step.sum()], atol=1e-10)


@pytest.mark.parametrize("transitions", ["constant", "continuous"])
def test_a_mean_stay_ends_in_a_move_or_in_death(transitions):
    scenario = varied(TWO_STATES, transition=((0.9, 0.1), (0, 1)), death=(0.02, 0.25), dropout=0)
    panel = panel_of(scenario, 3000, edit=lambda frame: frame.assign(day=frame["visit"]), time="day")
    fit = sk.fit_states(panel, 2, transitions=transitions)
    staying = np.array([0.9 * 0.98, 0.75])
    expected = -1 / np.log(staying) if transitions == "continuous" else 1 / (1 - staying)
    np.testing.assert_allclose(fit.population.mean_stay(fit.model, fit.point), expected, rtol=0.12)


@pytest.mark.parametrize("seed", range(4))
def test_patients_scores_add_up_to_the_score(seed):
    problem, point = random_problem(seed)
    _, scores = value_and_slopes(lambda x: problem.evaluate(x)[0], point, np.arange(len(point)), STEP)
    assert scores.shape == (len(point), len(problem.data))
    np.testing.assert_allclose(scores.sum(axis=1), problem.evaluate(point)[2], atol=1e-3)


@pytest.mark.parametrize("n_states, n_items", [(2, 3), (3, 5), (4, 5)])
def test_what_allmans_theorem_identifies_has_scores_of_full_rank(n_states, n_items):
    profiles = dict(list(TWO_STATES.profiles.items())[:n_items])
    panel = panel_of(varied(TWO_STATES, profiles=profiles, domains={}, n_visits=2, dropout=0.1), 60)
    options = ModelOptions(n_states=n_states, initial_covariates=["arm"], transition_covariates=["arm"])
    coding, data = learn(panel, options)
    problem = Problem.of(coding.model(options), data)
    assert identification.could_be_identified(problem)
