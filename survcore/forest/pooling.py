"""Kaplan-Meier curves of the training rows pooled from a patient's leaves."""

from typing import NamedTuple

import numpy as np

from survcore.forest.trees import Trees
from survcore.runtime.compile import lean_kernel
from survcore.stats.kaplan_meier import MEDIAN_LEVEL

MAX_STEPS = 2048


class Steps(NamedTuple):
    """The times at which curves step, and for each training row 2 × (steps at which it is at risk) + event."""

    times: np.ndarray
    slots: np.ndarray

    @classmethod
    def at(cls, times: np.ndarray, time: np.ndarray, event: np.ndarray) -> "Steps":
        """An event counts at the first of `times` that is not before it; after the last, it is censored."""
        counted = event & (time <= times[-1])
        at_risk = np.where(counted, np.searchsorted(times, time) + 1, np.searchsorted(times, time, "right"))
        return cls(times, (2 * at_risk + counted).astype(np.uint16))

    @classmethod
    def of_events(cls, time: np.ndarray, event: np.ndarray) -> "Steps":
        """A step at every event time or, if there are more than MAX_STEPS, at that many of their quantiles."""
        times = np.unique(time[event])
        if len(times) > MAX_STEPS:
            times = np.unique(np.quantile(time[event], np.linspace(0, 1, MAX_STEPS), method="nearest"))
        return cls.at(times, time, event)

    @classmethod
    def coarse(cls, times: np.ndarray, time: np.ndarray, event: np.ndarray) -> "Steps":
        """As `at`, for wide steps: a row censored in the later half of one counts as at risk in it."""
        middles = (times + np.r_[0, times[:-1]]) / 2
        return cls.at(times, np.where(event, time, np.r_[-1, times][np.searchsorted(middles, time, "right")]), event)


class Curves(NamedTuple):
    survival: np.ndarray  # patients by the times asked for
    risk: np.ndarray  # the mean of 1 − S over the steps
    median: np.ndarray


class Pools(NamedTuple):
    """What each leaf adds to a pool: a range of distinct slots and their weights. Other nodes add nothing."""

    times: np.ndarray
    first: np.ndarray  # by node, and one more for the end
    slots: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, trees: Trees, weights: np.ndarray, steps: Steps, min_events: int) -> "Pools":
        """`weights` is, by node, the weight of one bootstrap copy."""
        splits = np.flatnonzero((trees.child > 0) & (trees.events >= min_events))
        is_leaf = np.zeros(len(weights), bool)
        is_leaf[trees.root] = is_leaf[splits + trees.child[splits]] = is_leaf[splits + trees.child[splits] + 1] = True
        is_leaf[splits] = False
        room = len(trees.rows) + 1
        pools = cls(steps.times, np.empty(len(weights) + 1, np.int64), np.empty(room, np.uint16), np.empty(room))
        _merge_slots(trees, weights * is_leaf, steps.slots, pools, np.zeros(2 * len(steps.times) + 2))
        return pools._replace(slots=pools.slots[: pools.first[-1]], weights=pools.weights[: pools.first[-1]])

    def curves(self, leaves: np.ndarray, times: np.ndarray) -> Curves:
        """`leaves` is patients by trees, with −1 for a tree to skip."""
        curves = Curves(np.empty((len(leaves), len(times))), np.empty(len(leaves)), np.empty(len(leaves)))
        wanted = np.searchsorted(self.times, times, "right")
        _pool(self, leaves, wanted, curves, np.zeros((2, 2 * len(self.times) + 2)))
        return curves


def pooled_rows(trees: Trees, weights: np.ndarray, leaves: np.ndarray) -> np.ndarray:
    """Each training row's share of the pool of one patient's leaves."""
    lengths = trees.end[leaves] - trees.start[leaves]
    places = np.arange(lengths.sum()) + np.repeat(trees.end[leaves] - lengths.cumsum(), lengths)
    pool = np.bincount(
        trees.rows[places], trees.copies[places] * np.repeat(weights[leaves], lengths), trees.in_bag.shape[1]
    )
    return pool / pool.sum()


@lean_kernel
def _merge_slots(trees: Trees, weights: np.ndarray, slots: np.ndarray, pools: Pools, totals: np.ndarray) -> None:
    """With few events, a large leaf's rows fall in few slots."""
    end = np.uint64(0)
    for node in range(len(weights)):
        pools.first[node] = end
        if weights[node]:
            rows, copies = trees.rows[trees.start[node] : trees.end[node]], trees.copies[trees.start[node] :]
            for i in range(len(rows)):
                slot = pools.slots[end] = slots[rows[i]]
                end += np.uint64(totals[slot] == 0)
                totals[slot] += copies[i]
            for place in range(np.uint64(pools.first[node]), end):
                pools.weights[place] = weights[node] * totals[pools.slots[place]]
                totals[pools.slots[place]] = 0.0
    pools.first[len(weights)] = end


@lean_kernel
def _pool(pools: Pools, leaves: np.ndarray, wanted: np.ndarray, curves: Curves, scratch: np.ndarray) -> None:
    """`wanted` counts the steps up to each time."""
    pool, curve, n_steps = scratch[0], scratch[1], len(pools.times)
    for patient in range(len(leaves)):
        for slot in range(len(pool)):
            pool[slot] = 0.0
        for leaf in leaves[patient]:
            if leaf >= 0:
                for place in range(np.uint64(pools.first[leaf]), np.uint64(pools.first[leaf + 1])):
                    pool[pools.slots[place]] += pools.weights[place]
        at_risk = 1e-300
        for back in range(n_steps):
            step = np.uint32(n_steps - back)
            events = pool[np.uint32(2 * step + 1)]
            at_risk += pool[np.uint32(2 * step)] + events
            curve[step] = 1 - events / at_risk
        survival, lost, reached, passed = 1.0, 0.0, 0, 0
        curve[0] = 1.0
        for step_after in range(1, n_steps + 1):
            survival *= curve[step_after]
            curve[step_after] = survival
            lost += 1 - survival
            reached += survival > MEDIAN_LEVEL
            passed += survival >= 1 - MEDIAN_LEVEL
        for place in range(len(wanted)):
            curves.survival[patient, place] = curve[wanted[place]]
        curves.risk[patient] = lost / n_steps
        passed = passed if passed < n_steps else reached  # the rule of Curve.median
        curves.median[patient] = (pools.times[reached] + pools.times[passed]) / 2 if reached < n_steps else np.inf
