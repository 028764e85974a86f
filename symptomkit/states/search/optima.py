"""Finding the best optimum: many pruned climbs on a cheaper stand-in, then the best few to full precision."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from symptomkit._util.parallel import run_jobs
from symptomkit.states.engine.arrays import Array
from symptomkit.states.engine.em import Stop
from symptomkit.states.engine.problem import Problem
from symptomkit.states.model.parameters import Model
from symptomkit.states.search import starts
from symptomkit.states.search.subsample import SAMPLE_ROWS, SEARCH, SEARCH_RIDGE, on_coarse_grid, simplified

SAME_OPTIMUM = 0.05  # in log-likelihood
GRID_TOLERANCE = 0.003
_GROWTH = 6  # from one sample to the next
_SHORT = Stop(1e-3, 7)
_EFFORT = 2  # splitting starts for each ordered pair of states
_ROWS_PER_BATCH = 10_000
_FINISH = Stop(1e-9, 3000)
_REPEATS, _CAP = 3, 3  # starts go on, up to _CAP times the fewest, until _REPEATS have found the best
_CLOSE, _RIVAL, _SAMPLE_RIVAL = 0.5, 2.0, 10.0  # in log-likelihood
_MOST_FINALISTS = 4


@dataclass(frozen=True, eq=False)
class Optimum:
    model: Model  # on the confirmed grid
    point: Array
    loglik: float
    converged: bool
    grid_error: float = 0.0
    n_starts: int = 0
    n_reached: int = 0  # independent random starts that found it


@dataclass(frozen=True, eq=False)
class Search:
    """What the climbs on one model have found so far."""

    problem: Problem
    stand_in: Problem
    seed: int
    points: Array  # the best distinct optima of `stand_in`, best first
    logliks: Array
    random_logliks: Array
    n_starts: int = 0
    n_rounds: int = 0
    share: float = 1.0  # of the usual starts about its optima

    @classmethod
    def begin(cls, problem: Problem, seed: int) -> "Search":
        return cls.empty(problem, on_coarse_grid(simplified(problem, seed)), seed)

    @classmethod
    def empty(cls, problem: Problem, stand_in: Problem, seed: int) -> "Search":
        return cls(problem, stand_in, seed, np.zeros((0, stand_in.model.size)), np.zeros(0), np.zeros(0))

    @property
    def best(self) -> float:
        return self.logliks.max(initial=-np.inf)

    @property
    def n_reached(self) -> int:
        return int((self.random_logliks > self.best - SAME_OPTIMUM).sum())

    def within(self, margin: float) -> Array:
        return self.points[self.logliks > self.best - margin]

    def rng(self) -> np.random.Generator:
        return np.random.default_rng([self.seed, self.n_rounds, self.problem.model.size])

    def _climbed(self, points: Array, stop: Stop) -> tuple[Array, Array]:
        # Threads cost more than a few climbs on a small study do.
        n_rows = int(self.stand_in.data.length.sum()) * self.stand_in.model.n_nodes
        n_batches = min(len(points) // 3, len(points) * n_rows // _ROWS_PER_BATCH, 8)
        batches = np.array_split(points, max(n_batches // 2 * 2, 1))
        climbed = run_jobs(partial(_climb_batch, self.stand_in, stop), batches, "Searching models")
        return np.vstack([points for points, _ in climbed]), np.concatenate(
            [logliks for _, logliks in climbed]
        )

    def tried(self, points: Array, independent: bool = False) -> "Search":
        """After climbing from each of `points`."""
        climbed, logliks = self._climbed(points, SEARCH._replace(best=self.best))
        random_logliks = np.append(self.random_logliks, logliks if independent else [])
        climbed, logliks = np.vstack([self.points, climbed]), np.append(self.logliks, logliks)
        order = np.argsort(-logliks, kind="stable")
        order = order[np.isfinite(logliks[order])]
        kept = order[np.diff(logliks[order], prepend=np.inf) < -SAME_OPTIMUM / 10][:_MOST_FINALISTS]
        return replace(
            self,
            points=climbed[kept],
            logliks=logliks[kept],
            random_logliks=random_logliks,
            n_rounds=self.n_rounds + 1,
        )

    def explored(self, n_starts: int, n_continued: int = 8) -> "Search":
        """After short climbs from random starts, of which the best go on."""
        points = starts.random_starts(self.stand_in.model, self.stand_in.data, n_starts, self.rng())
        if n_continued < n_starts:
            points, logliks = self._climbed(points, _SHORT)
            points = points[np.argsort(-logliks, kind="stable")[:n_continued]]
        search = replace(self.tried(points, independent=True), n_starts=self.n_starts + n_starts)
        if not len(search.points):
            raise FloatingPointError("no start gave a finite likelihood")
        return search

    def rearranged(self, n_splits: int | None = None) -> "Search":
        """After starts about the best optima, for as long as they help.

        Some split a state and drop one that is little needed. If that gains nothing, others jitter every
        parameter, and more of them where several optima are nearly as high.
        """
        search, model, before = self, self.stand_in.model, -np.inf
        n_jitters = 0.75 * (n_splits or 0)
        if n_splits is None:
            n_splits = math.ceil(self.share * _EFFORT * model.n_states * (model.n_states - 1))
            # The plain model has the most optima, and the cheapest climbs.
            n_jitters = n_splits * (2.25 if model.attributes is None and not model.sizes.locations else 0.75)
        while model.n_states > 2 and search.best > before + SAME_OPTIMUM:
            before, rng, best = search.best, search.rng(), search.points[0]
            plans = zip(
                (n_splits - n_splits // 4, n_splits // 4), _least_needed(self.stand_in, best), strict=False
            )
            search = search.tried(
                np.vstack([starts.split(model, best, model, n, rng, s) for n, s in plans if n])
            )
            if search.best <= before + SAME_OPTIMUM:
                close = search.within(_CLOSE)
                search = search.tried(
                    starts.jittered(model, close, round(n_jitters * min(len(close), 2)), rng)
                )
        return search

    def completed(self, n_starts: int | None) -> "Search":
        """After `n_starts` random starts or, for None, as many as it takes to repeat the best value."""
        if n_starts:
            return self.explored(n_starts, max(n_starts // 10, 8)).rearranged(-(-n_starts // 16))
        return self.surveyed().repeated()

    def surveyed(self) -> "Search":
        """After the fewest random starts, and the rearrangements of what they find."""
        fewest = self._fewest_starts
        return self.explored(fewest, max(fewest // 2, 2)).rearranged()

    def repeated(self) -> "Search":
        """After more random starts, up to a cap, until several have found the best value."""
        search, fewest = self, self._fewest_starts
        while fewest > 2 and search.n_reached < _REPEATS and search.n_starts < _CAP * fewest:
            search = search.explored(fewest, fewest // 3).rearranged_if_past(search.best)
        return search

    @property
    def _fewest_starts(self) -> int:
        model = self.problem.model
        n_classes = model.n_states + max(model.sizes.masses - 1, 0)
        return 6 * n_classes if n_classes > 1 else 2

    def rearranged_if_past(self, loglik: float) -> "Search":
        return self.rearranged() if self.best > loglik + SAME_OPTIMUM else self

    def seeded(self, others: list["Search"]) -> "Search":
        """After starting from the optima of other models with as many states, or one fewer."""
        model, points = self.stand_in.model, []
        for other in others:
            source, point = other.stand_in.model, other.points[0]
            if source.n_states < model.n_states:
                points += [*starts.split(source, point, model, 3 * source.n_states, self.rng())]
            else:
                points += [
                    starts.soften(model, starts.convert(source, each, model)) for each in other.within(_RIVAL)
                ]
        return self.tried(np.array(points)).rearranged_if_past(self.best) if points else self

    def seeded_from_simpler(self) -> "Search":
        """For a model fitted alone: after brief searches with a state fewer, and without the intercept."""
        model = self.stand_in.model
        simpler = [replace(model, n_states=model.n_states - 1)] if model.n_states > 2 else []
        if model.n_states > 1 and model.random_effect != "none":
            simpler.append(replace(model, random_effect="none", n_nodes=1))
        problems = [self.stand_in.with_model(each) for each in simpler]
        return self.seeded(
            [Search.empty(each, each, self.seed).explored(8, 4).rearranged() for each in problems]
        )

    def finished(self) -> Optimum:
        search, n_rows, all_rows = self, SAMPLE_ROWS, self.problem.data.length.sum()
        # Optima that a sample tells apart often merge in a larger one, which is cheaper to find out there.
        while 2 * (n_rows := _GROWTH * n_rows) < all_rows:
            larger = simplified(self.problem.with_model(search._real_model), self.seed, n_rows)
            larger = on_coarse_grid(larger, search.points[0])
            search = Search.empty(self.problem, larger, self.seed).tried(search.within(_SAMPLE_RIVAL))
        # A coarse grid or rounding can misorder close optima a little, and a sample by more.
        data, source, model = self.stand_in.data, search.stand_in.model, search._real_model
        exact = data is self.problem.data and model.random_effect != "normal"
        margin = _SAMPLE_RIVAL if data.length.sum() < all_rows else SAME_OPTIMUM if exact else _RIVAL
        points = np.array([starts.convert(source, point, model) for point in search.within(margin)])
        optimum = finish(self.problem.with_model(model), points)
        return replace(optimum, n_starts=self.n_starts, n_reached=self.n_reached)

    @property
    def _real_model(self) -> Model:
        """The problem's own, on the stand-in's grid."""
        coarse = self.stand_in.model
        return replace(self.problem.model, n_nodes=coarse.n_nodes, narrow_grid=coarse.narrow_grid)


def finish(problem: Problem, points: Array) -> Optimum:
    """The best of the climbs from `points`, to full precision on a confirmed grid, its states in order."""
    problem = problem.with_model(replace(problem.model, narrow_grid=False))
    problem, _ = problem.on_grid_for(points[0], GRID_TOLERANCE)
    points = points.copy()
    if len(points) > 1:
        points = points[[problem.climb(points, SEARCH, SEARCH_RIDGE).loglik.argmax()]]
    while True:
        (loglik,), _, (converged,) = problem.climb(points, _FINISH)
        confirmed, error = problem.on_grid_for(points[0], GRID_TOLERANCE)
        if confirmed.model.n_nodes == problem.model.n_nodes:
            return Optimum(
                problem.model, in_order(problem.model, points[0]), float(loglik), bool(converged), error
            )
        problem = confirmed


def in_order(model: Model, point: Array) -> Array:
    """The same distribution, with the intercept centred and the states by rising burden."""
    point = point.copy()
    parts = model.parts(point)
    if model.random_effect == "discrete":
        values, weights = model.intercepts(point)
        mean, order = weights @ values, np.argsort(values)
        parts.levels[:] += mean * model.cell_score
        parts.death[:] += mean * parts.loading.sum()
        parts.locations[:], parts.masses[:] = values[order] - mean, parts.masses[order]
    else:
        parts.locations[:] = abs(parts.locations)
    burden = model.profiles(point) @ model.cell_value
    return starts.convert(model, point, model, np.argsort(burden, kind="stable"))


def _climb_batch(problem: Problem, stop: Stop, points: Array) -> tuple[Array, Array]:
    points = points.copy()
    return points, problem.climb(points, stop, SEARCH_RIDGE).loglik


def _least_needed(problem: Problem, point: Array) -> Array:
    """The states, by the likelihood that is lost without each."""
    model, states = problem.model, np.arange(problem.model.n_states)
    fewer = problem.with_model(replace(model, n_states=model.n_states - 1))
    without = (starts.convert(model, point, fewer.model, np.delete(states, s)) for s in states)
    return np.argsort([-fewer.evaluate(starts.soften(fewer.model, each))[0].sum() for each in without])
