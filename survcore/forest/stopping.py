"""Choose the stopping size by the out-of-bag Brier score, from one grown forest."""

from typing import NamedTuple

import numpy as np

from survcore.forest.pooling import Steps
from survcore.forest.trees import Trees, descend, start_at_root
from survcore.runtime.compile import lean_kernel
from survcore.stats.censoring_weights import LEAST_FOLLOWED, CensoringWeights

SMALLEST, LARGEST = 10, 320  # events, with bootstrap copies
MAX_LEAVES = 512  # roughly; it bounds the time and memory of a large cohort
MAX_SCORED = 3000
N_TIMES = 15
SLOTS = 2 * N_TIMES + 2


class QuickBrier(NamedTuple):
    """A quick Brier score: on a coarse grid of times and, in a large cohort, on a sample of the training rows."""

    steps: Steps
    rows: np.ndarray
    alive: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, time: np.ndarray, event: np.ndarray) -> "QuickBrier":
        """`time` is in order, so evenly spaced rows are a stratified sample."""
        censoring, event_times = CensoringWeights(time, event), time[event]
        end = event_times[int(0.9 * (len(event_times) - 1))]
        end = max(event_times[0], np.fmin(end, censoring.limit))
        times = np.linspace(0, end, N_TIMES + 1)[1:]
        rows = np.linspace(0, len(time) - 1, min(len(time), MAX_SCORED)).round().astype(np.int64)
        alive, weights = censoring.at(times, rows)
        return cls(Steps.coarse(times, time, event), rows, alive, weights.clip(max=1 / LEAST_FOLLOWED))

    def errors(self, survival: np.ndarray) -> np.ndarray:
        """Each row's Brier score. The last two axes of `survival` are rows by times."""
        return np.einsum("...ij,ij->...i", (self.alive - survival) ** 2, self.weights) / N_TIMES


def candidate_sizes(n_events: int) -> np.ndarray:
    """Doubling sizes, all small enough for a tree to split."""
    smallest = max(min(SMALLEST, max(2, n_events // 2)), n_events // MAX_LEAVES)
    sizes = smallest * 2 ** np.arange(6, dtype=np.int64)
    return sizes[sizes <= max(smallest, min(0.75 * n_events, max(LARGEST, 2 * smallest)))]


def tally(trees: Trees, values: np.ndarray, brier: QuickBrier, sizes: np.ndarray) -> np.ndarray:
    """The out-of-bag pools by size, row and slot. Tallies of different trees add up.

    `values` are the features of the brier's rows.
    """
    pools = np.zeros((len(sizes), len(values), SLOTS), np.float32)
    by_node = np.zeros((len(trees.start), SLOTS), np.float32)
    _count_by_node(trees, brier.steps.slots, by_node)
    _tally(trees, values, brier.rows, sizes, by_node, pools, np.empty((3, len(values)), np.uint32))
    return pools


def best_size(pools: np.ndarray, brier: QuickBrier, sizes: np.ndarray) -> int:
    pools = np.ascontiguousarray(pools.transpose(2, 0, 1))
    survival, at_risk = np.empty((N_TIMES, *pools.shape[1:]), np.float32), np.float32(1e-30)
    for step in range(N_TIMES, 0, -1):
        at_risk = at_risk + pools[2 * step] + pools[2 * step + 1]
        survival[step - 1] = 1 - pools[2 * step + 1] / at_risk
    for step in range(1, N_TIMES):
        survival[step] *= survival[step - 1]
    return int(sizes[brier.errors(survival.transpose(1, 2, 0)).sum(axis=1).argmin()])


@lean_kernel
def _count_by_node(trees: Trees, slots: np.ndarray, by_node: np.ndarray) -> None:
    """Each node's share of patients in each slot, summed up from the leaves."""
    for back in range(len(by_node)):
        node = len(by_node) - 1 - back
        shares, child, size = by_node[node], node + trees.child[node], trees.size[node]
        if child == node:
            rows, copies = trees.rows[trees.start[node] : trees.end[node]], trees.copies[trees.start[node] :]
            for i in range(len(rows)):
                shares[slots[rows[i]]] += np.float32(1 / size) * np.float32(copies[i])
        else:
            minus, plus, part = by_node[child], by_node[child + 1], np.float32(trees.size[child] / size)
            for slot in range(len(shares)):
                shares[slot] = part * minus[slot] + (np.float32(1) - part) * plus[slot]


@lean_kernel
def _tally(
    trees: Trees,
    values: np.ndarray,
    rows: np.ndarray,
    sizes: np.ndarray,
    by_node: np.ndarray,
    pools: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Hand each row the shares of the node where each size would stop it, from the largest size down."""
    for tree in range(len(trees.root)):
        count = start_at_root(trees, tree, len(values), rows, scratch)
        patients, nodes = scratch[0][:count], scratch[1][:count]
        for back in range(len(sizes)):
            descend(trees, values, patients, nodes, sizes[len(sizes) - 1 - back], scratch[2])
            of_size = pools[len(sizes) - 1 - back]
            for place in range(count):
                pool, shares = of_size[patients[place]], by_node[nodes[place]]
                for slot in range(len(pool)):
                    pool[slot] += shares[slot]
