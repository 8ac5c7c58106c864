"""One pool of bootstrap fits that serves every patient."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from survcore.runtime import Progress, require_memory, run_tasks
from survcore.runtime.compile import kernel
from survcore.stats.concordance import Pairs, concordances
from survcore.stats.cox import CoxFit
from survcore.stats.cox_refit import refit


class Pool(NamedTuple):
    counts: np.ndarray  # samples by patients in time order
    concordance: np.ndarray  # NaN where a sample has no comparable pair
    beta: np.ndarray
    converged: np.ndarray


def batch_size(fit: CoxFit) -> int:
    """How many refits make one task: enough to share each pass over the predictors, and few enough to end soon."""
    n, p = fit.x.shape
    return int(np.clip(100_000 // (n + p * p // 4), 8, 340))


def draw_pool(fit: CoxFit, n_bootstrap: int, seed: int | None, n_jobs: int | None, progress: Progress) -> Pool:
    """Enough ordinary bootstrap samples that about `n_bootstrap` of them leave out any one patient."""
    (n, p), size, batch = fit.x.shape, math.ceil(math.e * n_bootstrap), batch_size(fit)
    require_memory(size * (n + 40 * p), "The outlier search", "Use fewer bootstrap samples.")
    pool = Pool(np.empty((size, n), np.uint8), np.empty(size), np.empty((size, p)), np.empty(size, bool))
    starts = range(0, size, batch)
    seeds = np.random.SeedSequence(seed).spawn(len(starts))
    tasks = [(min(batch, size - start), own) for start, own in zip(starts, seeds, strict=True)]
    draw = partial(_draw_batch, fit, Pairs.of(fit.sets.outcome))
    for start, part in zip(starts, run_tasks(draw, tasks, n_jobs, progress), strict=True):
        for whole, values in zip(pool, part, strict=True):
            whole[start : start + batch] = values
    return pool


def _draw_batch(fit: CoxFit, pairs: Pairs, task: tuple[int, np.random.SeedSequence]) -> Pool:
    size, seed = task
    n = len(fit.x)
    counts = _tally(np.random.default_rng(seed).integers(n, size=(size, n), dtype=np.uint32))
    fits = refit(fit, counts)
    return Pool(counts.astype(np.uint8), concordances(pairs, fits.beta @ fit.x.T, counts), fits.beta, fits.converged)


@kernel
def _tally(draws: np.ndarray) -> np.ndarray:
    counts = np.zeros(draws.shape)
    for sample in range(len(draws)):
        for row in draws[sample]:
            counts[sample, row] += 1
    return counts
