"""Kaplan-Meier curves, or Aalen and Johansen's, of the training rows pooled from a patient's leaves."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from survcore.forest.trees import Curves, Trees
from survcore.runtime.compile import lean_kernel
from survcore.stats.kaplan_meier import MEDIAN_LEVEL, cumulative_incidence
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import Exposure

MAX_STEPS = 2048
FEW_SO_FAR = 5  # while a pool is still filling, one step takes at most this fraction of it


class Steps(NamedTuple):
    """The times at which curves step, and each training row's slots: 3 × the steps before it leaves, plus its cause."""

    times: np.ndarray
    exits: np.ndarray
    entries: np.ndarray  # the slots from which late entrants are taken back; empty if there are none

    @classmethod
    def of(cls, outcome: Outcome) -> "Steps":
        """A step at every event time or, if there are more than MAX_STEPS, at that many of their quantiles."""
        ended = outcome.ended
        times = np.unique(outcome.time[ended])
        if len(times) > MAX_STEPS:
            times = np.unique(np.quantile(outcome.time[ended], np.linspace(0, 1, MAX_STEPS), method="nearest"))
        _, entered, seen = Exposure.of(outcome, times)
        exits = np.where(ended, 3 * np.searchsorted(times, outcome.time) + 5 - outcome.event, 3 * seen)
        return cls(times, exits.astype(np.uint16), np.array([] if entered is None else 3 * entered, np.uint16))


class Pools(NamedTuple):
    """What each leaf adds to a pool: a range of distinct slots and their weights. Other nodes add nothing."""

    times: np.ndarray
    first: np.ndarray  # by node, and one more for the end
    slots: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, trees: Trees, steps: Steps, equal_trees: bool) -> "Pools":
        room = len(trees.rows) * (2 if len(steps.entries) else 1) + 1
        pools = cls(steps.times, np.empty(len(trees.child) + 1, np.int64), np.empty(room, np.uint16), np.empty(room))
        _merge_slots(trees, steps, pools, np.zeros(3 * len(steps.times) + 3))
        slots, weights = pools.slots[: pools.first[-1]], pools.weights[: pools.first[-1]]
        if equal_trees:
            weights /= np.repeat(trees.over_leaves(np.add, trees.copies * 1.0), np.diff(pools.first))
        return pools._replace(slots=slots, weights=weights)

    def curves(self, leaves: np.ndarray, times: np.ndarray, competing: bool) -> Curves:
        """`leaves` is trees by patients, with −1 for a tree to skip."""
        n = leaves.shape[1]
        curves = Curves(np.empty((n, len(times))), np.empty(n), np.empty(n))
        wanted, scratch = np.searchsorted(self.times, times, "right"), np.zeros((2, 3 * len(self.times) + 3))
        _pool(self, np.ascontiguousarray(leaves.T), wanted, 1 + competing, curves, scratch)
        return curves


@lean_kernel
def _merge_slots(trees: Trees, steps: Steps, pools: Pools, totals: np.ndarray) -> None:
    """With few events, a large leaf's rows fall in few slots."""
    end = np.uint64(0)
    for node in range(len(trees.child)):
        pools.first[node] = end
        if trees.child[node] == 0:
            rows, copies = trees.rows[trees.start[node] : trees.end[node]], trees.copies[trees.start[node] :]
            for late in range(2 if len(steps.entries) else 1):
                slots = steps.entries if late else steps.exits
                for i in range(len(rows)):
                    slot = pools.slots[end] = slots[rows[i]]
                    end += np.uint64(totals[slot] == 0)
                    totals[slot] += (1.0 - 2 * late) * copies[i]
            for place in range(np.uint64(pools.first[node]), end):
                pools.weights[place] = totals[pools.slots[place]]
                totals[pools.slots[place]] = 0.0
    pools.first[len(trees.child)] = end


@lean_kernel
def _pool(
    pools: Pools, leaves: np.ndarray, wanted: np.ndarray, cause: int, curves: Curves, scratch: np.ndarray
) -> None:
    """`leaves` is patients by trees. `wanted` counts the steps up to each time."""
    pool, curve, n_steps = scratch[0], scratch[1], len(pools.times)
    for patient in range(len(leaves)):
        for slot in range(len(pool)):
            pool[slot] = 0.0
        for leaf in leaves[patient]:
            if leaf >= 0:
                for place in range(np.uint64(pools.first[leaf]), np.uint64(pools.first[leaf + 1])):
                    pool[pools.slots[place]] += pools.weights[place]
        at_risk, fullest = 0.0, 1e-300
        for back in range(n_steps):  # `curve` takes the hazard of either event, and the pool's spare slot the cause's
            step = np.uint32(n_steps - back)
            here = pool[np.uint32(3 * step) :]
            ended = here[1] + here[2]
            at_risk += here[0] + ended
            fullest = at_risk if at_risk > fullest else fullest
            least = FEW_SO_FAR * ended + 1e-300 if FEW_SO_FAR * ended < fullest else fullest
            share = 1 / (at_risk if at_risk > least else least)
            curve[step], here[0] = ended * share, here[cause] * share
        free, survival, lost, reached, passed = 1.0, 1.0, 0.0, 0, 0
        curve[0] = 1.0
        for step_after in range(1, n_steps + 1):
            survival -= free * pool[3 * step_after]
            free *= 1 - curve[step_after]
            curve[step_after] = survival if survival > 1e-12 else 0.0
            lost += 1 - survival
            reached += survival > MEDIAN_LEVEL
            passed += survival >= 1 - MEDIAN_LEVEL
        for place in range(len(wanted)):
            curves.survival[patient, place] = curve[wanted[place]]
        curves.risk[patient] = lost / n_steps
        passed = passed if passed < n_steps else reached  # the rule of Curve.median
        curves.median[patient] = (pools.times[reached] + pools.times[passed]) / 2 if reached < n_steps else np.inf


def pool_limits(outcome: Outcome, pool: np.ndarray, times: np.ndarray, survival: np.ndarray) -> np.ndarray:
    """Lower and upper, by times: Clopper and Pearson's, for as many patients as would give the pool's variance."""
    with np.errstate(all="ignore"):
        worth, most = survival * (1 - survival) / pool_variance(outcome, pool, times), 1 / (pool @ pool)
    worth = np.where((worth > 0) & (worth < most), worth, most)
    alive, dead = worth * survival, worth * (1 - survival)
    lower = np.where(alive > 0.5, betaincinv(alive, dead + 1, 0.025), 0)
    return np.array([lower, np.where(dead > 0.5, betaincinv(alive + 1, dead, 0.975), 1)])


def pool_variance(outcome: Outcome, pool: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The variance of a pool's absolute risk, with each patient's share of the pool as their weight.

    Greenwood's formula would count a patient anew in every tree.
    """
    curve, error, _ = cumulative_incidence(outcome[pool > 0].sampled(weights=pool[pool > 0]))
    return np.r_[0, error**2][np.searchsorted(curve.times, times, "right")]
