"""Choose the stopping size by the out-of-bag Brier score, from one grown forest."""

from typing import NamedTuple

import numpy as np

from survcore.forest.pooling import Steps
from survcore.forest.trees import Trees, descend
from survcore.metrics.censoring_weights import LEAST_FOLLOWED, CensoringWeights
from survcore.runtime.compile import kernel_array, lean_kernel

SMALLEST, LARGEST = 10, 320  # events, with bootstrap copies
MAX_LEAVES = 512  # roughly; it bounds the time and memory of a large cohort
MAX_JUDGES = 3000
N_TIMES = 15
SLOTS = 2 * N_TIMES + 2


class Yardstick(NamedTuple):
    """A quick Brier score: on a coarse grid of times and, in a large cohort, on a sample of the training rows."""

    steps: Steps
    rows: np.ndarray
    alive: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, time: np.ndarray, event: np.ndarray) -> "Yardstick":
        """`time` is in order, so evenly spaced rows are a stratified sample."""
        censoring, event_times = CensoringWeights(time, event), time[event]
        end = event_times[int(0.9 * (len(event_times) - 1))]
        end = max(event_times[0], np.fmin(end, censoring.limit))
        times = np.linspace(0, end, N_TIMES + 1)[1:]
        rows = np.linspace(0, len(time) - 1, min(len(time), MAX_JUDGES)).round().astype(np.int64)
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


def tally(trees: Trees, values: np.ndarray, yardstick: Yardstick, sizes: np.ndarray) -> np.ndarray:
    """The out-of-bag pools of the yardstick's rows, by size and slot. Tallies of different trees add up."""
    pools = np.zeros((len(yardstick.rows), len(sizes), SLOTS), np.float32)
    by_node = np.zeros((len(trees.start), SLOTS), np.float32)
    _tally(trees, values, yardstick.rows, yardstick.steps.slots, kernel_array(sizes, np.int64), by_node, pools)
    return pools


def best_size(pools: np.ndarray, yardstick: Yardstick, sizes: np.ndarray) -> int:
    pools = np.ascontiguousarray(pools.T)
    survival, at_risk = np.empty((N_TIMES, *pools.shape[1:]), np.float32), np.float32(1e-30)
    for step in range(N_TIMES, 0, -1):
        at_risk = at_risk + pools[2 * step] + pools[2 * step + 1]
        survival[step - 1] = 1 - pools[2 * step + 1] / at_risk
    for step in range(1, N_TIMES):
        survival[step] *= survival[step - 1]
    return int(sizes[yardstick.errors(survival.transpose(1, 2, 0)).sum(axis=1).argmin()])


@lean_kernel
def _tally(
    trees: Trees,
    values: np.ndarray,
    rows: np.ndarray,
    slots: np.ndarray,
    sizes: np.ndarray,
    by_node: np.ndarray,
    pools: np.ndarray,
) -> None:
    """Sum binned counts up the trees, then hand each row those of the node where each size would stop it."""
    for back in range(len(by_node)):
        node = len(by_node) - 1 - back
        counts, child = by_node[node], node + trees.child[node]
        if child == node:
            for place in range(trees.start[node], trees.end[node]):
                counts[slots[trees.rows[place]]] += trees.copies[place]
        else:
            minus, plus = by_node[child], by_node[child + 1]
            for slot in range(SLOTS):
                counts[slot] = minus[slot] + plus[slot]
    for place in range(len(rows)):
        patient = values[rows[place]]
        for tree in range(len(trees.root)):
            if trees.in_bag[tree, rows[place]]:
                continue
            node = trees.root[tree]
            for back in range(len(sizes)):
                size = len(sizes) - 1 - back
                node = descend(trees, node, patient, sizes[size])
                pool, counts, weight = pools[place, size], by_node[node], np.float32(1 / trees.size[node])
                for slot in range(SLOTS):
                    pool[slot] += weight * counts[slot]
