"""Each diary's posterior under a model: sampled until it has converged, and then summarised."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import emcee
import numpy as np

from symptomkit._util.parallel import run_jobs
from symptomkit.consistency.sampler.arrays import FORMS
from symptomkit.consistency.sampler.chains import N_WALKERS, run_sampler
from symptomkit.consistency.sampler.diagnostics import converged, diagnose
from symptomkit.consistency.sampler.kernels import summarise_cells
from symptomkit.consistency.sampler.start import ScoreModel, Signs

N_STEPS, _BRIEF_STEPS = 200, 50
_BRIEF_RHAT = 1.05
_SWEEPS = {"agreement": 3, "product": 3, "sum": 4, "sum_product": 4}  # in a step
_EFFORTS = (1, 3, 9)  # a diary that has not converged starts afresh, with this many times the sweeps
_BATCH_ROWS = 800  # parameters that share an emcee sampler, whose step costs as much as a short diary's


@dataclass(frozen=True, eq=False)
class Posterior:
    draws: np.ndarray  # (step, walker): the log precision
    rhat: float
    ess: float
    converged: bool
    effort: int
    deviances: tuple[float, ...]  # mean deviance, p_DIC, WAIC and p_WAIC
    runs: tuple[float, ...]  # agreement of consecutive episodes: observed, replicates' mean and interval, p
    shared: np.ndarray  # (parameter, step, walker): log u and log theta


Known = dict[tuple[Any, ...], Posterior]


def posteriors(model: ScoreModel, signs: Signs, seed: int, brief: bool, known: Known) -> list[Posterior]:
    """Each diary's posterior. Only those that are not `known` are sampled, and they are added to it.

    A `brief` run is long enough for means, such as DIC, and too short for intervals, so it is not kept.
    """
    ticks = tuple(sign.tobytes() for sign in signs)
    # An ungrouped diary's draws depend on its own ticks alone.
    everyone = b"|".join(ticks) if model.groups else b""
    keys = [(model, seed, everyone, i if model.groups else own) for i, own in enumerate(ticks)]
    if brief and not known.keys() >= {*keys}:
        known = {}
    new = {key: sign for key, sign in zip(keys, signs, strict=True) if key not in known}
    waiting = list(new.values())
    numbers = np.cumsum([sum(sign.shape) for sign in waiting]) // _BATCH_ROWS * (not model.groups)
    batches = [[waiting[i] for i in np.flatnonzero(numbers == n).tolist()] for n in np.unique(numbers)]
    done = run_jobs(partial(_sample, model, seed, brief), batches, "Scoring the diaries")
    known.update(zip(new, chain.from_iterable(done), strict=True))
    return [known[key] for key in keys]


def sampler_of(
    model: ScoreModel, signs: Signs, seed: int, effort: np.ndarray, n_steps: int = N_STEPS
) -> tuple[emcee.EnsembleSampler, np.ndarray]:
    """The run that gives these diaries' draws, with each one's `effort`."""
    # A long diary's posterior is narrow, so its chains start further from it.
    warm_up = effort * np.minimum([1 + len(sign) // 200 for sign in signs], 3)
    return run_sampler(model, signs, (seed, effort.max()), n_steps, effort * _SWEEPS[model.form], warm_up)


def _sample(model: ScoreModel, seed: int, brief: bool, signs: Signs) -> list[Posterior]:
    """Grouped diaries that have converged keep their results, and run again only because u needs them."""
    found, wanted = dict[int, Posterior](), np.ones(len(signs), bool)
    for effort in _EFFORTS:
        running = np.flatnonzero(wanted | bool(model.groups)).tolist()
        efforts, own = np.where(wanted[running], effort, 1), [signs[i] for i in running]
        sampler, ends = sampler_of(model, own, seed, efforts, _BRIEF_STEPS if brief else N_STEPS)
        *parts, shared = np.split(sampler.get_chain(), ends, axis=2)
        rhats, sizes = diagnose(np.array([part[..., -1] for part in parts]))
        for i, part, rhat, ess in zip(running, parts, rhats, sizes, strict=True):
            if wanted[i]:
                settled = rhat < _BRIEF_RHAT if brief else converged(rhat, ess)
                summaries = _summarise(model, signs[i], part, seed)
                found[i] = Posterior(
                    part[..., -1].astype(float), rhat, ess, bool(settled), effort, *summaries, shared
                )
        if wanted.all():
            hyperparameters = shared.transpose(2, 0, 1).astype(float)
            if model.groups and not brief and not converged(*diagnose(hyperparameters)).all():
                continue
        wanted = np.array([not posterior.converged for posterior in found.values()])
        if not wanted.any():
            break
    return [replace(posterior, shared=hyperparameters) for posterior in found.values()]


def _summarise(
    model: ScoreModel, sign: np.ndarray, part: np.ndarray, seed: int
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    draws, answered = part.transpose(0, 2, 1).copy(), sign != 0
    stream = np.random.SeedSequence(seed).generate_state(N_WALKERS, np.uint64)

    def summarise(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        moments, runs = summarise_cells(sign.astype(np.float32, order="C"), points, FORMS[model.form], stream)
        return moments[:, answered].mean(axis=-1, dtype=float) / len(points), runs

    (likelihood, logs, squares), runs = summarise(draws)
    # The paper's DIC plugs in the means of alpha, beta and the precision, and not those of their logs.
    means = np.log(np.exp(draws.clip(-60, 60)).mean(axis=(0, 2), keepdims=True))
    at_means = summarise(means.repeat(N_WALKERS, axis=2))[0][1]
    mean_deviance, p_waic = -2 * logs.sum(), (squares - logs**2).sum()
    waic, p_dic = -2 * (np.log(likelihood).sum() - p_waic), mean_deviance + 2 * at_means.sum()
    if p_dic < 0:  # the means lie between two modes, and this one diary would decide among the models
        p_dic = p_waic

    ticked, counted = sign > 0, answered[:-1] & answered[1:]
    both, either = (np.sum(pairs & counted) for pairs in (ticked[:-1] & ticked[1:], ticked[:-1] | ticked[1:]))
    observed, replicated = both / max(either, 1), runs[:, 0].astype(float) / runs[:, 1].clip(min=1)
    p = np.mean(replicated > observed) + np.mean(replicated == observed) / 2
    return (
        (mean_deviance, p_dic, waic, p_waic),
        (observed, replicated.mean(), *np.quantile(replicated, [0.025, 0.975]), p),
    )
