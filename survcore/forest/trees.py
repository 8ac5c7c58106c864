"""Grown trees as flat arrays, and the leaf that a patient reaches in each."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from survcore.runtime import run_tasks
from survcore.runtime.compile import inlined, kernel_array, lean_kernel

MARGIN = 1e-9  # keeps patients with equal values on one side, however their scores are rounded
LEAVES_PER_TASK = 400_000
Value = TypeVar("Value")


class Patients(NamedTuple):
    """Patients to predict for. One with a `unit` is predicted only by the trees that did not draw that unit."""

    values: np.ndarray  # patients by features
    units: np.ndarray | None = None  # training rows in the published recipe, folds in the default

    def part(self, rows: slice | np.ndarray) -> "Patients":
        return Patients(self.values[rows], None if self.units is None else self.units[rows])


class Trees(NamedTuple):
    """A patient goes to the plus child if the weighted sum of their features is above the node's threshold."""

    root: np.ndarray  # by tree
    in_bag: np.ndarray  # trees by units: how often each was drawn
    rows: np.ndarray  # each tree's distinct patients in turn, in time order within a leaf
    copies: np.ndarray  # of those rows
    start: np.ndarray  # from here on, by node: its range of `rows`
    end: np.ndarray
    events: np.ndarray
    child: np.ndarray  # how far ahead the minus child is, with the plus child next; 0 in a leaf
    threshold: np.ndarray
    features: np.ndarray  # nodes by the features of one split
    weights: np.ndarray  # the unused ones come last, and are zero

    @classmethod
    def empty(cls, in_bag: np.ndarray, n_patients: int, n_nodes: int, width: int) -> "Trees":
        """The sizes are those of one tree, at most. The system lends only the pages that get written."""
        rows, nodes = len(in_bag) * n_patients, len(in_bag) * n_nodes
        start, end, events, child = np.empty((4, nodes), np.int64)
        return cls(
            *(np.empty(len(in_bag), np.int64), in_bag, np.empty(rows, np.uint32), np.ones(rows, np.uint8)),
            *(start, end, events, child, np.empty(nodes)),
            *(np.empty((nodes, width), np.uint32), np.empty((nodes, width), np.float32)),
        )

    def trimmed(self, n_nodes: int) -> "Trees":
        n_rows = self.end[self.root[-1]] if n_nodes else 0
        by_row = (self.rows[:n_rows].copy(), self.copies[:n_rows].copy())
        return Trees(self.root, self.in_bag, *by_row, *(part[:n_nodes].copy() for part in self[4:]))

    @classmethod
    def join(cls, groves: list["Trees"]) -> "Trees":
        nodes = rows = 0
        for place, grove in enumerate(groves):
            groves[place] = grove._replace(root=grove.root + nodes, start=grove.start + rows, end=grove.end + rows)
            nodes, rows = nodes + len(grove.start), rows + len(grove.rows)
        return groves[0] if len(groves) == 1 else cls(*map(np.concatenate, zip(*groves, strict=True)))

    def leaves(self, patients: Patients) -> np.ndarray:
        """Trees by patients; −1 where a tree drew the patient. Values must have no gaps."""
        values = kernel_array(patients.values, np.float32)
        units = kernel_array(() if patients.units is None else patients.units, np.int64)
        leaves = np.full((len(self.root), len(values)), -1, np.int32)
        _descend(self, values, units, leaves, np.empty((2, len(values) + 1), np.uint32))
        return leaves

    def pooled_rows(self, leaves: np.ndarray, order: np.ndarray, equal_trees: bool) -> np.ndarray:
        """Each training patient's share of the pool of one patient's leaves. Row i is patient `order[i]`."""
        leaves = leaves[leaves >= 0] if leaves.max() >= 0 else self.root
        lengths = self.end[leaves] - self.start[leaves]
        places = np.arange(lengths.sum()) + np.repeat(self.end[leaves] - lengths.cumsum(), lengths)
        weights = self.copies[places].astype(float)
        if equal_trees:
            weights /= np.repeat(np.add.reduceat(weights, lengths.cumsum() - lengths), lengths)
        return np.bincount(order[self.rows[places]], weights, len(order)) / weights.sum()

    def over_leaves(self, reduction: np.ufunc, by_row: np.ndarray) -> np.ndarray:
        """By node: a leaf's sum or maximum of `by_row`, which is in the order of `rows`. Other nodes get zero."""
        leaves, found = np.flatnonzero(self.child == 0), np.zeros(len(self.child))
        leaves = leaves[np.argsort(self.start[leaves])]
        found[leaves] = reduction.reduceat(by_row, self.start[leaves])
        return found

    def use(self, n_features: int) -> np.ndarray:
        """How much each feature weighs in the splits."""
        splits = self.child > 0
        weights = self.weights[splits] ** 2 * self.events[splits, None]
        return np.bincount(self.features[splits].ravel(), weights.ravel(), n_features)


def task_count(work: int, per_task: int) -> int:
    """Even unless one will do, so that two threads finish together. It depends on the data alone, not on n_jobs."""
    return 1 if work <= per_task else 2 * math.ceil(work / (2 * per_task))


@lean_kernel
def _descend(trees: Trees, values: np.ndarray, units: np.ndarray, leaves: np.ndarray, scratch: np.ndarray) -> None:
    """Everyone takes one step before anyone takes the next, so the processor need not wait for a step's result."""
    patients, nodes, width = scratch[0], scratch[1], trees.features.shape[1]
    for tree in range(len(trees.root)):
        moving, in_bag, found = np.uint64(0), trees.in_bag[tree], leaves[tree]
        for patient in range(len(values)):
            patients[moving], nodes[moving] = patient, trees.root[tree]
            moving += np.uint64(len(units) == 0 or in_bag[np.uint64(units[patient])] == 0)
        while moving:
            kept = np.uint64(0)
            for place in range(moving):
                node, patient = nodes[place], patients[place]
                found[patient], patients[kept], nodes[kept] = node, patient, node
                kept += np.uint64(trees.child[node] > 0)
            moving = kept
            if width == 1:  # the usual widths are spelt out, so that the compiler unrolls their sums
                _step(trees, values, patients, nodes, moving, 1)
            elif width == 8:
                _step(trees, values, patients, nodes, moving, 8)
            else:
                _step(trees, values, patients, nodes, moving, width)


@inlined
def _step(
    trees: Trees, values: np.ndarray, patients: np.ndarray, nodes: np.ndarray, moving: np.uint64, width: int
) -> None:
    for place in range(moving):
        node, patient, score = nodes[place], patients[place], 0.0
        for term in range(width):
            score += np.float64(trees.weights[node, term]) * values[patient, trees.features[node, term]]
        nodes[place] = node + trees.child[node] + (score > trees.threshold[node])


class Plan(NamedTuple):
    seeds: np.ndarray  # one for each tree
    min_events: int | None
    max_features: int | None
    n_jobs: int | None


class Curves(NamedTuple):
    survival: np.ndarray  # patients by the times asked for: one minus the absolute risk
    risk: np.ndarray  # the mean absolute risk over the training event times
    median: np.ndarray  # when the absolute risk reaches one half


def in_blocks(
    function: Callable[[Patients], Value],
    patients: Patients,
    n_trees: int,
    n_jobs: int | None,
) -> list[Value]:
    """`function` of a few hundredths of a second's worth of patients at a time."""
    n, n_features = patients.values.shape
    size = max(16, math.ceil(n / task_count(n * (max(n_trees, 50) + n_features // 10), LEAVES_PER_TASK)))
    blocks = [patients.part(slice(start, start + size)) for start in range(0, n, size)]
    return list(run_tasks(function, blocks, n_jobs))
