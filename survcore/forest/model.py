"""A fitted forest on arrays: growing it, and reading curves from it."""

from functools import partial
from typing import NamedTuple

import numpy as np

from survcore.forest import stopping
from survcore.forest.growth import Recipe, Training, grow
from survcore.forest.pooling import Curves, Steps, leaf_weights, pooled_curves, pooled_rows
from survcore.forest.trees import Trees, find_leaves
from survcore.runtime import Progress, require_memory, run_tasks
from survcore.runtime.compile import kernel_array

WORK_PER_TASK = 3_000_000  # patients × features read, which makes a task of a few hundredths of a second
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
    weights: np.ndarray
    min_events: int
    steps: Steps
    values: np.ndarray  # patients by features
    time: np.ndarray
    event: np.ndarray

    @classmethod
    def fit(
        cls,
        training: Training,
        recipe: Recipe,
        sizes: np.ndarray,
        seeds: np.ndarray,
        n_jobs: int | None,
        progress: Progress,
    ) -> "Model":
        """Grow a tree for each seed, and stop them at the best of `sizes`."""
        _check_memory(training, recipe, len(seeds))
        values = np.ascontiguousarray(training.values.T)
        yardstick = stopping.Yardstick.of(training.time, training.event) if len(sizes) > 1 else None
        # The batches depend on the data alone, so the tallies add up in the same order for any n_jobs.
        work = len(values) * (values.shape[1] + recipe.width * (200 if recipe.published else 10))
        n_batches = min(len(seeds), 2 * -(-len(seeds) * work // (2 * WORK_PER_TASK)))
        task = partial(_grow_and_tally, training, recipe, values, yardstick, sizes)
        groves, pools = [], np.zeros((), np.float32)
        for grove, tally in run_tasks(task, np.array_split(seeds, n_batches), n_jobs, progress):
            groves.append(grove)
            pools = pools + tally
        trees = Trees.join(groves)
        size = int(sizes[0]) if yardstick is None else stopping.best_size(pools, yardstick, sizes)
        steps = Steps.of_events(training.time, training.event)
        return cls(trees, leaf_weights(trees, not recipe.published), size, steps, values, training.time, training.event)

    def out_of_bag(self, rows: np.ndarray) -> Patients:
        return Patients(self.values[rows], rows)

    def leaves(self, patients: Patients) -> np.ndarray:
        """Patients by trees; −1 where a tree does not count."""
        n_trees, rows = len(self.trees.root), patients.training_rows
        skipped = np.zeros((n_trees, len(patients.values))) if rows is None else self.trees.in_bag[:, rows]
        leaves = np.empty((len(patients.values), n_trees), np.int64)
        values = kernel_array(patients.values, np.float32)
        find_leaves(self.trees, values, kernel_array(skipped, np.uint8), self.min_events, leaves)
        # A patient whom every tree drew can only be given the curve with no predictors.
        leaves[leaves.max(axis=1) < 0] = self.trees.root
        return leaves

    def curves(self, patients: Patients, times: np.ndarray, n_jobs: int | None, progress: Progress | None) -> Curves:
        n, size = len(patients.values), max(16, LEAVES_PER_TASK // len(self.trees.root))
        require_memory(8 * n * len(times), "Predicting", "Ask for fewer patients or times at once.")
        curves = Curves(np.empty((n, len(times))), np.empty(n), np.empty(n))
        blocks = [slice(start, start + size) for start in range(0, n, size)]
        found = run_tasks(partial(self.block_curves, times), list(map(patients.part, blocks)), n_jobs, progress)
        for block, part in zip(blocks, found, strict=True):
            curves.survival[block], curves.risk[block], curves.median[block] = part
        return curves

    def block_curves(self, times: np.ndarray, patients: Patients) -> Curves:
        return pooled_curves(self.trees, self.weights, self.steps, self.leaves(patients), times)

    def pool(self, patient: Patients) -> np.ndarray:
        """Each training row's share of one patient's pool."""
        return pooled_rows(self.trees, self.weights, self.leaves(patient)[0])


def _grow_and_tally(
    training: Training,
    recipe: Recipe,
    values: np.ndarray,
    yardstick: stopping.Yardstick | None,
    sizes: np.ndarray,
    seeds: np.ndarray,
) -> tuple[Trees, np.ndarray]:
    trees = grow(training, recipe, seeds)
    return trees, np.zeros(()) if yardstick is None else stopping.tally(trees, values, yardstick, sizes)


def _check_memory(training: Training, recipe: Recipe, n_trees: int) -> None:
    n = len(training.time)
    nodes = min(2 * n, 5 * training.event.sum() / recipe.min_events + 1)
    tree = 5 * n + nodes * (56 + 8 * recipe.width)
    require_memory(
        2 * n_trees * tree + training.values.nbytes + 32 * n * recipe.width,
        "This forest",
        "Use fewer trees or predictors, or the default recipe.",
    )
