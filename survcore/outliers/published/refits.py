"""The one Cox model that all seven methods use, its refits to samples, and the pool of bootstrap fits."""

import math
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.outliers.comparing import require_comparable
from survcore.regression.cox_model import CoxModel
from survcore.runtime import InputError, require_memory, run_tasks
from survcore.runtime.lanes import LANES
from survcore.stats.arrays import chunks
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
    """Refits a Cox model to samples of its patients, a batch at a time, and scores each fit on its own sample."""

    def __init__(self, fit: CoxFit) -> None:
        self._refitter = Refitter(fit)
        self._by_risk = np.argsort(fit.likelihood.risk)
        self._columns = fit.x.T.take(self._by_risk, axis=1)
        self._pairs = Pairs.of(fit.sets.outcome[self._by_risk])
        n, p = fit.x.shape
        self._batch = LANES * int(np.clip(CELLS_PER_TASK // (LANES * (n + p * p)), 1, 10))

    def resample(self, counts: np.ndarray, n_jobs: int | None, start: np.ndarray | None = None) -> ScoredFits:
        """`counts` is samples by patients. Fits that have a row of `start` each are taken to a closer tolerance."""
        batches = chunks(len(counts), 1, cells=self._batch)
        tasks = [(counts[batch], None if start is None else start[batch]) for batch in batches]
        return ScoredFits(*map(np.concatenate, zip(*run_tasks(self._score, tasks, n_jobs, 0.8), strict=True)))

    def leave_each_out(
        self, present: np.ndarray, rows: np.ndarray, start: np.ndarray, n_jobs: int | None
    ) -> ScoredFits:
        """Refit the `present` patients without each of `rows` in turn, from that row of `start`."""
        return self.resample(present & (rows[:, None] != np.arange(len(present))), n_jobs, start)

    def _score(self, task: tuple[np.ndarray, np.ndarray | None]) -> tuple[np.ndarray, ...]:
        counts, start = task
        fits = self._refitter.refit(counts, start, TOLERANCE if start is None else DELETION_TOLERANCE)
        return *fits, concordances(self._pairs, fits.beta @ self._columns, counts.take(self._by_risk, axis=1))


def fit_for_outliers(X: pd.DataFrame | ArrayLike, y: OutcomeLike) -> CoxModel:
    """The model of the event's own hazard, in which a competing event ends follow-up."""
    outcome = Outcome.of(y)
    require_comparable(outcome)
    model = CoxModel(ordinary=True).fit(X, outcome.counting(outcome.event))
    if not len(model.fit_.beta):
        raise InputError("Outliers are judged against a model, and no predictor varies. Choose at least one that does.")
    return model


def draw_counts(fit: CoxFit, n_bootstrap: int, seed: int | None, n_jobs: int | None) -> np.ndarray:
    """Samples by patients: enough ordinary bootstrap samples that about `n_bootstrap` leave out any one patient."""
    (n, p), size = fit.x.shape, math.ceil(math.e * n_bootstrap)
    require_memory(size * (n + 40 * p), "The outlier search", "Use fewer bootstrap samples.")
    per_seed = int(np.clip(100_000 // (n + p * p // 4), 8, 340))  # changing this would change what a seed gives
    sizes = np.diff(np.r_[0:size:per_seed, size])
    tasks = list(zip(sizes, np.random.default_rng(seed).spawn(len(sizes)), strict=True))
    samples = chain.from_iterable(run_tasks(partial(_draw, n), tasks, n_jobs, 0.15))
    return np.fromiter(samples, np.dtype((np.uint8, n)), size)


def _draw(n: int, task: tuple[int, np.random.Generator]) -> np.ndarray:
    size, rng = task
    return np.array(
        [np.bincount(rows, minlength=n) for rows in rng.integers(n, size=(size, n), dtype=np.uint32)], np.uint8
    )
