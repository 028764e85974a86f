"""A model with its data: what the engine climbs."""

from dataclasses import dataclass, replace

import numpy as np

from symptomkit.states.engine.arrays import Array, PatientBlock
from symptomkit.states.engine.blocks import climb, evaluate
from symptomkit.states.engine.em import Climbs, Stop
from symptomkit.states.engine.packing import pack
from symptomkit.states.model.parameters import FAINT_RIDGE, Model
from symptomkit.states.model.sequences import Sequences

_GRIDS = (16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048, 3072, 4096)

# Once glibc has freed an array this large it keeps as much, and stops paging in each E-step's tables afresh.
np.empty(30_000_000, np.uint8)


@dataclass(frozen=True, eq=False)
class Problem:
    model: Model
    data: Sequences
    blocks: tuple[PatientBlock, ...]

    @classmethod
    def of(cls, model: Model, data: Sequences) -> "Problem":
        return cls(model, data, pack(data, model.item_codes))

    def with_model(self, model: Model) -> "Problem":
        return replace(self, model=model)

    def evaluate(self, point: Array, pseudo_count: float = 0.0) -> tuple[Array, float, Array]:
        """Each patient's log-likelihood, the pseudo-counts' log probability, and the score of their sum."""
        logliks, log_prior, sums = evaluate(
            self.blocks, self.model.structure(pseudo_count=pseudo_count), point
        )
        return logliks, log_prior, sums.score

    def climb(
        self, points: Array, stop: Stop, ridge: float = FAINT_RIDGE, pseudo_count: float = 0.0
    ) -> Climbs:
        """Move each row of `points` uphill, in place."""
        return climb(self.blocks, self.model.structure(ridge, pseudo_count), points, stop)

    def on_grid_for(self, point: Array, tolerance: float) -> tuple["Problem", float]:
        """On the first grid, from this one up, that the next finer one confirms; and how far they differ.

        Patients' errors can cancel by luck at one point, so their root sum of squares counts as well.
        """
        if self.model.random_effect != "normal":
            return self, 0.0
        problem, loglik = self, self.evaluate(point)[0]
        for n_nodes in (n for n in _GRIDS if n > self.model.n_nodes):
            finer = self.with_model(self.model.with_nodes(n_nodes))
            finer_loglik = finer.evaluate(point)[0]
            error = max(abs((finer_loglik - loglik).sum()), float(np.linalg.norm(finer_loglik - loglik)))
            if error <= tolerance or n_nodes == _GRIDS[-1]:
                break
            problem, loglik = finer, finer_loglik
        return problem, error
