"""A fitted forest on arrays: growing it, and reading curves from it."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from survcore.forest import stopping
from survcore.forest.growth import GrowthRules, Training, grow
from survcore.forest.pooling import Curves, Pools, Steps, pooled_rows
from survcore.forest.trees import Trees, find_leaves
from survcore.runtime import Progress, require_memory, run_tasks
from survcore.runtime.compile import kernel_array
from survcore.stats.kaplan_meier import kaplan_meier
from survcore.stats.outcome import Outcome

WORK_PER_TASK = 6_000_000  # patients × features read, which makes a task of a few hundredths of a second
LEAVES_PER_TASK = 100_000


class Patients(NamedTuple):
    """Patients to predict for. A training patient is predicted only by the trees that left them out."""

    values: np.ndarray  # patients by features
    training_rows: np.ndarray | None = None

    def part(self, rows: slice) -> "Patients":
        return Patients(self.values[rows], None if self.training_rows is None else self.training_rows[rows])


class Model(NamedTuple):
    """Training rows are in time order here."""

    trees: Trees
    weights: np.ndarray  # by node, of one bootstrap copy
    min_events: int
    steps: Steps
    pools: Pools
    values: np.ndarray  # patients by features
    time: np.ndarray
    event: np.ndarray

    @classmethod
    def fit(
        cls,
        training: Training,
        recipe: GrowthRules,
        sizes: np.ndarray,
        seeds: np.ndarray,
        n_jobs: int | None,
        progress: Progress,
    ) -> "Model":
        """Grow a tree for each seed, and stop them at the best of `sizes`."""
        _check_memory(training, recipe, len(seeds))
        values = np.ascontiguousarray(training.values.T)
        brier = stopping.QuickBrier.of(training.time, training.event) if len(sizes) > 1 else None
        # The batches depend on the data alone, so the tallies add up in the same order for any n_jobs.
        work = len(values) * (values.shape[1] + recipe.width * (200 if recipe.published else 10))
        n_batches = min(len(seeds), _even_count(len(seeds) * work, WORK_PER_TASK))
        scored, abandoned = values[brier.rows] if brier else values[:0], np.zeros(1, bool)
        task = partial(_grow_and_tally, partial(grow, training, recipe, abandoned=abandoned), scored, brier, sizes)
        groves, tallies = [], np.zeros((), np.float32)
        try:
            for grove, tally in run_tasks(task, np.array_split(seeds, n_batches), n_jobs, progress):
                groves.append(grove)
                tallies = np.add(tally, tallies, out=tally)
        finally:
            abandoned[0] = True  # one published tree can take many seconds, which Cancel must not wait for
        trees = Trees.join(groves)
        size = int(sizes[0]) if brier is None else stopping.best_size(tallies, brier, sizes)
        steps = Steps.of_events(training.time, training.event)
        weights = np.ones(len(trees.size)) if recipe.published else 1 / trees.size
        pools = Pools.of(trees, weights, steps, size)
        return cls(trees, weights, size, steps, pools, values, training.time, training.event)

    def out_of_bag(self, rows: np.ndarray) -> Patients:
        return Patients(self.values[rows], rows)

    def on_steps(self, steps: Steps) -> "Model":
        return self._replace(steps=steps, pools=Pools.of(self.trees, self.weights, steps, self.min_events))

    def leaves(self, patients: Patients, min_events: int) -> np.ndarray:
        """Patients by trees; −1 where a tree does not count."""
        values = kernel_array(patients.values, np.float32)
        rows = kernel_array(() if patients.training_rows is None else patients.training_rows, np.int64)
        leaves = np.full((len(values), len(self.trees.root)), -1, np.int64)
        find_leaves(self.trees, values, rows, min_events, leaves, np.empty((3, len(values)), np.uint32))
        return leaves

    def curves(self, patients: Patients, times: np.ndarray, n_jobs: int | None, progress: Progress | None) -> Curves:
        n = len(patients.values)
        size = max(64, math.ceil(n / _even_count(n * len(self.trees.root), LEAVES_PER_TASK)))
        require_memory(8 * n * len(times), "Predicting", "Ask for fewer patients or times at once.")
        curves = Curves(np.empty((n, len(times))), np.empty(n), np.empty(n))
        blocks = [slice(start, start + size) for start in range(0, n, size)]
        found = run_tasks(partial(self.block_curves, times), list(map(patients.part, blocks)), n_jobs, progress)
        for block, part in zip(blocks, found, strict=True):
            curves.survival[block], curves.risk[block], curves.median[block] = part
        return curves

    def block_curves(self, times: np.ndarray, patients: Patients) -> Curves:
        leaves = self.leaves(patients, self.min_events)
        curves = self.pools.curves(leaves, times)
        if (unseen := leaves.max(axis=1) < 0).any():  # every tree drew them, so none may predict them
            cohort = kaplan_meier(Outcome(self.time, self.event))
            curves.survival[unseen], curves.median[unseen] = cohort.at(times), cohort.median
            curves.risk[unseen] = 1 - cohort.at(self.steps.times).mean()
        return curves

    def pool(self, patient: Patients, min_events: int) -> np.ndarray:
        """Each training row's share of one patient's pool."""
        leaves = self.leaves(patient, min_events)[0]
        return pooled_rows(self.trees, self.weights, leaves[leaves >= 0] if leaves.max() >= 0 else self.trees.root)


def _even_count(work: int, per_task: int) -> int:
    """How many tasks to make, so that two threads finish together."""
    return 2 * max(1, math.ceil(work / (2 * per_task)))


def _grow_and_tally(
    grow_trees: Callable[[np.ndarray], Trees],
    values: np.ndarray,
    brier: stopping.QuickBrier | None,
    sizes: np.ndarray,
    seeds: np.ndarray,
) -> tuple[Trees, np.ndarray]:
    trees = grow_trees(seeds)
    return trees, np.zeros((), np.float32) if brier is None else stopping.tally(trees, values, brier, sizes)


def _check_memory(training: Training, recipe: GrowthRules, n_trees: int) -> None:
    n = len(training.time)
    nodes = min(2 * n, 5 * training.event.sum() / recipe.min_events + 1)
    tree = 8 * n + nodes * (56 + 8 * recipe.width)
    require_memory(
        2 * n_trees * tree + training.values.nbytes + 32 * n * recipe.width,
        "This forest",
        "Use fewer trees or predictors, or the default recipe.",
    )
