"""Refit the Cox model to samples of its rows, and find each one's C. The bootstrap and deletion both do."""

from functools import partial
from typing import NamedTuple

import numpy as np

from survcore.runtime import Progress, run_tasks
from survcore.runtime.lanes import LANES
from survcore.stats.concordance import Pairs, concordances
from survcore.stats.cox import CoxFit
from survcore.stats.cox_refit import TOLERANCE, Refitter

DELETION_TOLERANCE = 1e-8  # C moves in steps, so comparing single deletions needs closer fits than a bootstrap mean
CELLS_PER_TASK = 400_000


class ScoredFits(NamedTuple):
    """A row for each sample."""

    beta: np.ndarray
    objective: np.ndarray
    converged: np.ndarray
    concordance: np.ndarray  # NaN where a sample has no comparable pair


class SampleFitter:
    def __init__(self, fit: CoxFit) -> None:
        self._refitter, self._by_risk = Refitter(fit), np.argsort(fit.likelihood.risk)
        self._columns, self._pairs = fit.x.T.take(self._by_risk, axis=1), Pairs.of(fit.sets.outcome[self._by_risk])
        n, p = fit.x.shape
        self._batch = LANES * int(np.clip(CELLS_PER_TASK // (LANES * (n + p * p)), 1, 10))

    def resample(self, counts: np.ndarray, n_jobs: int | None, progress: Progress | None) -> ScoredFits:
        """`counts` is samples by patients."""
        tasks = [counts[batch] for batch in self._batches(len(counts))]
        return ScoredFits(*map(np.concatenate, zip(*run_tasks(self._score, tasks, n_jobs, progress), strict=True)))

    def leave_each_out(
        self, present: np.ndarray, rows: np.ndarray, start: np.ndarray, n_jobs: int | None, progress: Progress
    ) -> ScoredFits:
        """Refit the `present` patients without each of `rows` in turn, from that row of `start`."""
        tasks = [(rows[batch], start[batch]) for batch in self._batches(len(rows))]
        parts = run_tasks(partial(self._score_without, present), tasks, n_jobs, progress)
        return ScoredFits(*map(np.concatenate, zip(*parts, strict=True)))

    def _batches(self, size: int) -> list[slice]:
        return [slice(start, start + self._batch) for start in range(0, size, self._batch)]

    def _score_without(self, present: np.ndarray, task: tuple[np.ndarray, np.ndarray]) -> ScoredFits:
        rows, start = task
        counts = np.tile(present, (len(rows), 1))
        counts[np.arange(len(rows)), rows] = False
        return self._score(counts, start, DELETION_TOLERANCE)

    def _score(self, counts: np.ndarray, start: np.ndarray | None = None, tolerance: float = TOLERANCE) -> ScoredFits:
        fits = self._refitter.refit(counts, start, tolerance)
        return ScoredFits(
            *fits, concordances(self._pairs, fits.beta @ self._columns, counts.take(self._by_risk, axis=1))
        )
