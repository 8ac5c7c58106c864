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


def leaf_weights(trees: Trees, equal_leaves: bool) -> np.ndarray:
    """By node, the weight in the pool of one bootstrap copy."""
    return 1 / trees.size if equal_leaves else np.ones(len(trees.size))


def pooled_curves(trees: Trees, weights: np.ndarray, steps: Steps, leaves: np.ndarray, times: np.ndarray) -> Curves:
    curves = Curves(np.empty((len(leaves), len(times))), np.empty(len(leaves)), np.empty(len(leaves)))
    wanted = np.searchsorted(steps.times, times, "right")
    _pool(trees, weights, steps, leaves, wanted, curves, np.zeros((2, 2 * len(steps.times) + 2)))
    return curves


def pooled_rows(trees: Trees, weights: np.ndarray, leaves: np.ndarray) -> np.ndarray:
    """Each training row's share of the pool of one patient's leaves."""
    leaves = leaves[leaves >= 0]
    lengths = trees.end[leaves] - trees.start[leaves]
    places = np.arange(lengths.sum()) + np.repeat(trees.end[leaves] - lengths.cumsum(), lengths)
    pool = np.bincount(
        trees.rows[places], trees.copies[places] * np.repeat(weights[leaves], lengths), trees.in_bag.shape[1]
    )
    return pool / pool.sum()


@lean_kernel
def _pool(
    trees: Trees,
    weights: np.ndarray,
    steps: Steps,
    leaves: np.ndarray,
    wanted: np.ndarray,
    curves: Curves,
    scratch: np.ndarray,
) -> None:
    """`leaves` is patients by trees, with −1 for a tree to skip. `wanted` counts the steps up to each time."""
    pool, curve, n_steps = scratch[0], scratch[1], len(steps.times)
    for patient in range(len(leaves)):
        for slot in range(len(pool)):
            pool[slot] = 0.0
        for leaf in leaves[patient]:
            if leaf >= 0:
                start, end, weight = trees.start[leaf], trees.end[leaf], weights[leaf]
                rows, copies = trees.rows[start:end], trees.copies[start:end]
                for i in range(len(rows)):
                    pool[steps.slots[rows[i]]] += weight * copies[i]
        at_risk = 1e-300
        for back in range(n_steps):
            step = np.uint32(n_steps - back)
            events = pool[np.uint32(2 * step + 1)]
            at_risk += pool[np.uint32(2 * step)] + events
            curve[step] = 1 - events / at_risk
        survival, lost, above_half = 1.0, 0.0, 0
        curve[0] = 1.0
        for step_after in range(1, n_steps + 1):
            survival *= curve[step_after]
            curve[step_after] = survival
            lost += 1 - survival
            above_half += survival > MEDIAN_LEVEL
        for place in range(len(wanted)):
            curves.survival[patient, place] = curve[wanted[place]]
        curves.risk[patient] = lost / n_steps
        curves.median[patient] = steps.times[above_half] if above_half < n_steps else np.inf
