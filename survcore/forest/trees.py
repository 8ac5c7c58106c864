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
    weights: np.ndarray

    @classmethod
    def empty(cls, n_trees: int, n_patients: int, n_nodes: int, width: int) -> "Trees":
        rows, nodes = n_trees * n_patients, n_trees * n_nodes
        return cls(
            np.empty(n_trees, np.int64),
            np.zeros((n_trees, n_patients), np.uint8),
            np.empty(rows, np.uint32),
            np.empty(rows, np.uint8),
            *np.empty((5, nodes), np.int64),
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
def descend(trees: Trees, node: int, values: np.ndarray, min_events: int) -> int:
    """From `node`, the first node on this patient's way that is a leaf or has fewer than `min_events`."""
    while trees.child[node] and trees.events[node] >= min_events:
        features, weights, score = trees.features[node], trees.weights[node], 0.0
        for place in range(len(features)):
            score += np.float64(weights[place]) * values[features[place]]
        node += trees.child[node] + (score > trees.threshold[node])
    return node


@lean_kernel
def find_leaves(trees: Trees, values: np.ndarray, skipped: np.ndarray, min_events: int, leaves: np.ndarray) -> None:
    """Fill `leaves`, patients by trees, with −1 where `skipped`, trees by patients, is set."""
    for tree in range(len(trees.root)):
        for patient in range(len(values)):
            leaf = -1 if skipped[tree, patient] else descend(trees, trees.root[tree], values[patient], min_events)
            leaves[patient, tree] = leaf
