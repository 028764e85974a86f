"""Fitting one state model, or several that lend each other their optima."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from symptomkit.data import Panel
from symptomkit.errors import InputError
from symptomkit.states import starts
from symptomkit.states.coding import Coding, learn
from symptomkit.states.covariates import complete_patients
from symptomkit.states.model import Model
from symptomkit.states.options import ModelOptions
from symptomkit.states.problem import Problem
from symptomkit.states.result import StatesFit
from symptomkit.states.search import SAME_OPTIMUM, Optimum, Search, finish
from symptomkit.work import run_jobs


def fit_states(panel: Panel, n_states: int, *, seed: int = 0, **keys: Any) -> StatesFit:
    """Fit one model by maximum likelihood. The keywords are those of a study file's [states] section."""
    options = ModelOptions.of({"n_states": n_states, **keys})
    fit = fit_models(panel, [options], seed)[0]
    if isinstance(fit, Exception):
        raise InputError(str(fit))
    return fit.rename(options.names)


def fit_models(panel: Panel, models: list[ModelOptions], seed: int) -> list[StatesFit | Exception]:
    """Each model's fit to the same patients, or why it failed."""
    n_all = len(panel.patients)
    for options in {(options.treatment, options.transitions): options for options in models}.values():
        panel = complete_patients(panel, options)
    prepared = _prepare(panel, models)
    problems = {k: ready[1] for k, ready in enumerate(prepared) if not isinstance(ready, Exception)}
    optima = _search_together(problems, models[0].starts, seed)
    fits: list[StatesFit | Exception] = []
    for k, (options, ready) in enumerate(zip(models, prepared, strict=True)):
        optimum = ready if isinstance(ready, Exception) else optima[k]
        if isinstance(optimum, Exception):
            fits.append(optimum)
        else:
            (coding, problem), n_patients = ready, len(panel.patients)  # type: ignore[misc]
            source = panel, problem
            fits.append(
                StatesFit(
                    options.but(names=()), coding, optimum, n_patients, n_all - n_patients, seed, source
                )
            )
    return fits


def _prepare(panel: Panel, models: list[ModelOptions]) -> list[tuple[Coding, Problem] | Exception]:
    """Models that differ only in their states, family or intercept share their packed data."""
    shared: dict[Any, tuple[Coding, Problem]] = {}
    prepared: list[tuple[Coding, Problem] | Exception] = []
    for options in models:
        try:
            if (key := (options.treatment, options.transitions)) not in shared:
                coding, data = learn(panel, options)
                shared[key] = coding, Problem.of(coding.model(options), data)
            coding, problem = shared[key]
            prepared.append((coding, problem.with_model(coding.model(options))))
        except InputError as error:
            # Only the kind of transitions can suit the data or not; any other fault is in the study itself.
            if options.transitions == "constant":
                raise
            prepared.append(error)
    return prepared


def _search_together(
    problems: dict[int, Problem], n_starts: int | None, seed: int
) -> dict[int, Optimum | Exception]:
    slowest_first = sorted(problems, key=lambda k: -problems[k].model.n_states)
    explored = run_jobs(
        partial(_explore, n_starts, seed), [problems[k] for k in slowest_first], "Searching models"
    )
    outcomes: dict[int, Any] = dict(zip(slowest_first, explored, strict=True))
    searches = {k: search for k, search in outcomes.items() if isinstance(search, Search)}

    if len(problems) == 1 and not n_starts:
        searches = {k: search.seeded_from_simpler() for k, search in searches.items()}
    news = set(searches)
    while news:
        offers = {
            k: [searches[n] for n in sorted(news) if n != k and _seeds(problems[n].model, problems[k].model)]
            for k in searches
        }
        takers = [k for k in searches if offers[k]]
        seeded = run_jobs(_take_offers, [(searches[k], offers[k]) for k in takers], "Sharing optima")
        news = {
            k
            for k, search in zip(takers, seeded, strict=True)
            if search.best > searches[k].best + SAME_OPTIMUM
        }
        searches.update(zip(takers, seeded, strict=True))

    optima = dict(
        zip(searches, run_jobs(Search.finished, searches.values(), "Finishing models"), strict=True)
    )
    for k in sorted(optima, key=lambda k: optima[k].model.n_params):
        for simpler in list(optima.values()):
            if simpler.loglik > optima[k].loglik + 1e-6 and nests(optima[k].model, simpler.model):
                optima[k] = _from_nested(problems[k], optima[k], simpler)
    return outcomes | optima


def _explore(n_starts: int | None, seed: int, problem: Problem) -> Search | Exception:
    try:
        return Search.begin(problem, seed).completed(n_starts)
    except FloatingPointError as error:
        return error


def _take_offers(job: tuple[Search, list[Search]]) -> Search:
    return job[0].seeded(job[1])


def _seeds(source: Model, target: Model) -> bool:
    one_fewer = (
        source.n_states == target.n_states - 1
        and replace(source, n_states=target.n_states).size == target.size
    )
    return one_fewer or source.n_states == target.n_states > 1


def nests(richer: Model, simpler: Model) -> bool:
    """Whether `simpler` is a special case of `richer`, within one comparison."""
    return (
        richer.n_states >= simpler.n_states
        and (richer.attributes is None or simpler.attributes is not None or simpler.n_states == 1)
        and simpler.random_effect in ("none", richer.random_effect)
        and set(simpler.item_terms) <= set(richer.item_terms)
        and set(simpler.transition_terms) <= set(richer.transition_terms)
        and richer.continuous == simpler.continuous
    )


def _from_nested(problem: Problem, optimum: Optimum, simpler: Optimum) -> Optimum:
    states = np.minimum(np.arange(optimum.model.n_states), simpler.model.n_states - 1)
    model = optimum.model.with_nodes(max(optimum.model.n_nodes, simpler.model.n_nodes))
    climbed = finish(
        problem.with_model(model), starts.convert(simpler.model, simpler.point, model, states)[None]
    )
    same = climbed.loglik < optimum.loglik + SAME_OPTIMUM
    return replace(climbed, n_starts=optimum.n_starts, n_reached=optimum.n_reached * same)
