"""The one Cox model that all seven methods use, its refits to samples, and the pool of bootstrap fits."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.outliers.comparing import require_comparable
from survcore.regression.cox_model import CoxModel
from survcore.runtime import InputError, Progress, require_memory, run_tasks, span
from survcore.runtime.compile import lean_kernel
from survcore.runtime.lanes import LANES
from survcore.stats.concordance import Pairs, concordances
from survcore.stats.cox import CoxFit
from survcore.stats.cox_refit import TOLERANCE, Refitter
from survcore.stats.outcome import Outcome, OutcomeLike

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


def fit_for_outliers(X: pd.DataFrame | ArrayLike, y: OutcomeLike, progress: Progress) -> CoxModel:
    """The model of the event's own hazard, in which a competing event ends follow-up."""
    outcome = Outcome.of(y)
    require_comparable(outcome)
    model = CoxModel(ordinary=True).fit(X, outcome.counting(outcome.event), progress)
    if not len(model.fit_.beta):
        raise InputError("Outliers are judged against a model, and no predictor varies. Choose at least one that does.")
    return model


class Pool(NamedTuple):
    counts: np.ndarray  # samples by patients in time order
    concordance: np.ndarray  # NaN where a sample has no comparable pair
    beta: np.ndarray
    converged: np.ndarray


def draw_pool(fit: CoxFit, n_bootstrap: int, seed: int | None, n_jobs: int | None, progress: Progress) -> Pool:
    """Enough ordinary bootstrap samples that about `n_bootstrap` of them leave out any one patient."""
    (n, p), size = fit.x.shape, math.ceil(math.e * n_bootstrap)
    require_memory(size * (n + 40 * p), "The outlier search", "Use fewer bootstrap samples.")
    per_seed = int(np.clip(100_000 // (n + p * p // 4), 8, 340))  # changing this would change what a seed gives
    counts, starts = np.empty((size, n), np.uint8), range(0, size, per_seed)
    seeds = np.random.SeedSequence(seed).spawn(len(starts))
    tasks = [(min(per_seed, size - start), own) for start, own in zip(starts, seeds, strict=True)]
    for start, drawn in zip(starts, run_tasks(partial(_draw, n), tasks, n_jobs, span(progress, 0, 0.15)), strict=True):
        counts[start : start + per_seed] = drawn
    fits = SampleFitter(fit).resample(counts, n_jobs, span(progress, 0.15, 1))
    return Pool(counts, fits.concordance, fits.beta, fits.converged)


def _draw(n: int, task: tuple[int, np.random.SeedSequence]) -> np.ndarray:
    size, seed = task
    counts = np.zeros((size, n), np.uint8)
    _count_draws(np.random.default_rng(seed).integers(n, size=(size, n), dtype=np.uint32), counts)
    return counts


@lean_kernel
def _count_draws(draws: np.ndarray, counts: np.ndarray) -> None:
    for sample in range(len(draws)):
        for row in draws[sample]:
            counts[sample, row] += 1
