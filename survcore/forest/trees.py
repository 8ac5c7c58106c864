"""Grown trees as flat arrays, and the leaf that a patient reaches in each."""

from typing import NamedTuple

import numpy as np

from survcore.runtime.compile import lean_kernel, lean_subkernel


class Trees(NamedTuple):
    """Each node owns a range of its tree's sample, so a tree can be read as if it had stopped at any larger size."""

    root: np.ndarray  # by tree
    in_bag: np.ndarray  # trees by patients: bootstrap copies
    rows: np.ndarray  # each tree's distinct patients in turn
    copies: np.ndarray  # of those rows
    start: np.ndarray  # from here on, by node: its range of `rows`
    end: np.ndarray
    size: np.ndarray  # patients, with copies
    events: np.ndarray
    child: np.ndarray  # how far ahead the minus child is, with the plus child next; 0 in a leaf
    threshold: np.ndarray
    features: np.ndarray  # nodes by the features of one split
    weights: np.ndarray  # only the unused ones, at the end, are zero

    @classmethod
    def empty(cls, n_trees: int, n_patients: int, n_nodes: int, width: int) -> "Trees":
        rows, nodes = n_trees * n_patients, n_trees * n_nodes
        start, end, size, events, child = np.empty((5, nodes), np.int64)
        return cls(
            np.empty(n_trees, np.int64),
            np.zeros((n_trees, n_patients), np.uint8),
            np.empty(rows, np.uint32),
            np.empty(rows, np.uint8),
            *(start, end, size, events, child),
            np.empty(nodes),
            np.empty((nodes, width), np.uint32),
            np.empty((nodes, width), np.float32),
        )

    def trimmed(self, n_nodes: int) -> "Trees":
        n_rows = self.end[self.root[-1]]
        by_row = (self.rows[:n_rows].copy(), self.copies[:n_rows].copy())
        return Trees(self.root, self.in_bag, *by_row, *(part[:n_nodes].copy() for part in self[4:]))

    @classmethod
    def join(cls, groves: list["Trees"]) -> "Trees":
        nodes = rows = 0
        for place, grove in enumerate(groves):
            groves[place] = grove._replace(root=grove.root + nodes, start=grove.start + rows, end=grove.end + rows)
            nodes, rows = nodes + len(grove.start), rows + len(grove.rows)
        return cls(*map(np.concatenate, zip(*groves, strict=True)))


@lean_subkernel
def descend(
    trees: Trees, values: np.ndarray, patients: np.ndarray, nodes: np.ndarray, min_events: int, moving: np.ndarray
) -> None:
    """Move each patient's node down until it is a leaf or has fewer than `min_events`. `moving` is scratch.

    Everyone takes one step before anyone takes the next, so the processor need not wait for a step's result.
    """
    n_moving, width = len(patients), trees.features.shape[1]
    for place in range(n_moving):
        moving[place] = place
    while n_moving:
        kept = np.uint64(0)
        for place in moving[:n_moving]:
            node = nodes[place]
            moving[kept] = place
            kept += np.uint64((trees.child[node] > 0) & (trees.events[node] >= min_events))
        n_moving = int(np.int64(kept))
        for place in moving[:n_moving]:
            node, patient, score, term = nodes[place], patients[place], 0.0, np.uint64(0)
            while term < np.uint64(width) and trees.weights[node, term]:
                score += np.float64(trees.weights[node, term]) * values[patient, trees.features[node, term]]
                term += np.uint64(1)
            nodes[place] = node + trees.child[node] + (score > trees.threshold[node])


@lean_subkernel
def start_at_root(trees: Trees, tree: int, n_patients: int, rows: np.ndarray, scratch: np.ndarray) -> int:
    """List the patients whom this tree may predict in scratch[0], with its root in scratch[1], and count them.

    `rows` are their training rows, and empty for new patients.
    """
    count, in_bag = np.uint64(0), trees.in_bag[tree]
    for patient in range(n_patients):
        scratch[0, count], scratch[1, count] = patient, trees.root[tree]
        count += np.uint64(len(rows) == 0 or in_bag[np.uint64(rows[patient])] == 0)
    return np.int64(count)  # type: ignore[return-value]


@lean_kernel
def find_leaves(
    trees: Trees, values: np.ndarray, rows: np.ndarray, min_events: int, leaves: np.ndarray, scratch: np.ndarray
) -> None:
    """Fill `leaves`, patients by trees, except where a tree drew the patient. `scratch` has three rows of patients."""
    for tree in range(len(trees.root)):
        count = start_at_root(trees, tree, len(values), rows, scratch)
        patients, nodes = scratch[0][:count], scratch[1][:count]
        descend(trees, values, patients, nodes, min_events, scratch[2])
        for place in range(count):
            leaves[patients[place], tree] = nodes[place]
