"""A grove of trees, and the hazard ratio of the training patients who share a patient's leaves."""

from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from survcore.forest.default.growth import MAX_INTERVALS, CountedSample, Draws, Rules, grow
from survcore.forest.trees import Patients, Trees, task_count
from survcore.runtime import run_tasks
from survcore.runtime.compile import lean_kernel

WORK_PER_TASK = 3_000_000  # patients × trees × features tried, which makes a task of about a hundredth of a second
SMOOTHING = 0.8  # intervals
PRIOR_SHARE = 0.01  # of a pool's events


class Explained(NamedTuple):
    """The log hazard ratios that a grove takes as given, and how far each fold's outcomes moved them."""

    risk: np.ndarray  # by patient
    by_fold: np.ndarray  # folds by patients

    def ratios(self, in_bag: np.ndarray) -> np.ndarray:
        """Trees by patients, as if refitted to each tree's own half of the folds."""
        risk = self.risk + (2 * in_bag.astype(np.float32) - 1) @ self.by_fold
        return np.exp(risk.clip(-15, 15, out=risk), out=risk)


class Grove(NamedTuple):
    trees: Trees
    rates: np.ndarray  # nodes by (observed, expected) by intervals: events a patient, in units of the cohort's

    @classmethod
    def fit(
        cls,
        training: CountedSample,
        rules: Rules,
        explained: Explained,
        n_trees: int,
        rng: np.random.Generator,
        n_jobs: int | None,
    ) -> "Grove":
        """Trees come in pairs, each grown on the half of the folds that the other left out."""
        n_folds, n = explained.by_fold.shape
        halves = rng.random(((n_trees + 1) // 2, n_folds)).argsort() < n_folds / 2
        in_bag = np.stack([halves, ~halves], axis=1).reshape(-1, n_folds)[:n_trees].astype(np.uint8)
        seeds = rng.integers(2**32, size=n_trees, dtype=np.uint32)
        count = max(1, min(n_trees, task_count(n_trees * n * (rules.candidates + 10), WORK_PER_TASK)))
        bounds = np.arange(count + 1) * n_trees // count
        batches = [(seeds[a:b], in_bag[a:b]) for a, b in pairwise(bounds)]
        grown = list(run_tasks(partial(_grow_batch, training, rules, explained), batches, n_jobs))
        return cls(Trees.join([trees for trees, _ in grown]), np.concatenate([rates for _, rates in grown]))

    def log_ratios(self, patients: Patients, n_intervals: int) -> tuple[np.ndarray, np.ndarray]:
        """The pool's observed over expected events: overall, and intervals by patients as a departure from that."""
        pools = np.zeros((len(patients.values), 2 * MAX_INTERVALS), np.float32)
        add_leaves(self.trees.leaves(patients), self.rates.reshape(-1, 2 * MAX_INTERVALS), pools)
        by_interval = np.ascontiguousarray(pools.T).reshape(2, MAX_INTERVALS, -1)[:, :n_intervals]
        observed, expected = by_interval.sum(axis=1)
        # A little of the wider average keeps a pool with no events, or with nobody left, from a hazard of 0 or 1/0.
        prior = PRIOR_SHARE * (observed + expected) + 1e-20
        ratio = (observed + prior) / (expected + prior)
        observed, expected = np.einsum("jk,cki->cji", smoother(n_intervals), by_interval)
        return np.log(ratio), np.log((observed / ratio + prior) / (expected + prior))


def _grow_batch(
    training: CountedSample, rules: Rules, explained: Explained, batch: tuple[np.ndarray, np.ndarray]
) -> tuple[Trees, np.ndarray]:
    seeds, in_bag = batch
    trees, sums = grow(training, rules, Draws(seeds, in_bag, explained.ratios(in_bag)))
    roots = sums[trees.root]
    # Each tree expects as many events as its own sample has, so that nothing of the patients left out remains.
    sums[:, 1] *= np.repeat(roots[:, 0] / roots[:, 1].clip(1e-20), np.diff(np.r_[trees.root, len(sums)]), axis=0)
    sums /= (trees.end - trees.start).clip(1).astype(np.float32)[:, None, None]
    return trees, sums


@cache
def smoother(n_intervals: int) -> np.ndarray:
    places = np.arange(n_intervals)
    return softmax(-(((places - places[:, None]) / SMOOTHING) ** 2) / 2, axis=1).astype(np.float32)


@lean_kernel
def add_leaves(leaves: np.ndarray, rates: np.ndarray, pools: np.ndarray) -> None:
    for tree in range(len(leaves)):
        for patient in range(leaves.shape[1]):
            if leaves[tree, patient] >= 0:
                leaf = np.uint32(leaves[tree, patient])
                for column in range(2 * MAX_INTERVALS):
                    pools[patient, column] += rates[leaf, column]
