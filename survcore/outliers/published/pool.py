"""One pool of bootstrap fits that serves every patient."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from survcore.outliers.published.refits import SampleFitter
from survcore.runtime import Progress, require_memory, run_tasks, span
from survcore.runtime.compile import lean_kernel
from survcore.stats.cox import CoxFit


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
