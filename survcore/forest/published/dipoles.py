"""Count each patient's dipoles without listing them.

Every function takes patients in time order. The bootstrap copies of one patient form no dipoles with each other.
`plus[i]` and `minus[i]` receive the dipoles that want patient i on that side.
"""

from typing import NamedTuple

import numpy as np

from survcore.runtime.compile import inlined, lean_kernel, lean_subkernel

PURE_QUANTILE, MIXED_QUANTILE = 0.2, 0.6


class Node(NamedTuple):
    time: np.ndarray
    copies: np.ndarray
    events: np.ndarray  # the copies if the patient had the event, otherwise 0
    entry: np.ndarray  # a patient is at risk only after this; empty if everyone is there from the start


@lean_subkernel
def count_mixed(node: Node, zeta: float, plus: np.ndarray, minus: np.ndarray) -> float:
    """Pairs in which the earlier had the event, and the other was followed for more than `zeta` longer.

    The longer survivor must have been at risk at the event, so their dipoles are with a range of the patients.
    """
    time, size, total = node.time, len(node.time), 0.0
    for sweep in range(2):
        running = 0.0
        for i in range(size):  # `minus` holds first the events before each patient, then the ranges that start there
            minus[i] = 0.0 if sweep else running
            running += node.events[i]
        end = 0
        for j in range(size):
            while time[j] - time[end] > zeta:
                end += 1
            is_late = len(node.entry) > 0 and node.entry[j] > 0
            first = _rank(time[:end], np.nextafter(node.entry[j], np.inf)) if is_late else 0
            if sweep:
                minus[first] += node.copies[j]
                minus[end] -= node.copies[j]
            else:
                plus[j] = node.copies[j] * (minus[end] - minus[first])
                total += plus[j]
    running = 0.0
    for i in range(size):
        running += minus[i]
        minus[i] = node.events[i] * running
    return total


@lean_kernel
def gap_quantile(node: Node, share: float) -> float:
    """The smallest gap that at least `share` of the gaps between two events do not exceed; 0 if there are none."""
    total, high, _ = _gaps_within(node, np.inf)
    low = 0.0
    while low < high:  # both ends move to gaps that exist, so this is exact
        middle = (low + high) / 2
        within, below, above = _gaps_within(node, middle if middle < high else low)
        if within >= share * total - 1e-6:
            high = below
        else:
            low = above
    return high


@lean_subkernel
def _gaps_within(node: Node, limit: float) -> tuple[float, float, float]:
    """How many pairs of events lie at most `limit` apart; the widest such gap; and the narrowest wider one."""
    time, events = node.time, node.events
    first, window, pairs, below, above, dropped = 0, 0.0, 0.0, 0.0, np.inf, -np.inf
    for i in range(len(time)):
        if events[i] == 0:
            continue
        while events[first] == 0 or time[i] - time[first] > limit:
            if events[first] > 0:
                window -= events[first]
                dropped = time[first]
            first += 1
        pairs += window * events[i]
        window += events[i]
        if time[i] - time[first] > below:
            below = time[i] - time[first]
        if time[i] - dropped < above:
            above = time[i] - dropped
    return pairs, below, above


@lean_subkernel
def count_pure(
    node: Node, eta: float, score: np.ndarray, plus: np.ndarray, minus: np.ndarray, scratch: np.ndarray
) -> float:
    """Pairs of events less than `eta` apart, each on the side where the sum of its two scores lies.

    `scratch` has two rows, each longer than the node. A Fenwick tree holds the events in reach, by rank of score.
    """
    time, events, size = node.time, node.events, len(node.time)
    ranked, tree = scratch[0], scratch[1]
    n_events = 0
    for i in range(size):
        plus[i] = minus[i] = tree[i + 1] = 0.0
        ranked[n_events] = score[i]
        n_events += events[i] > 0
    ranked, tree = ranked[:n_events], tree[: n_events + 1]
    _sort(ranked)
    first, end, window, total = 0, 0, 0.0, 0.0
    for i in range(size if eta > 0 else 0):
        if events[i] == 0:
            continue
        while end < size and time[end] - time[i] < eta:
            window += _enter(tree, ranked, score[end], events[end])
            end += 1
        while time[i] - time[first] >= eta:
            window += _enter(tree, ranked, score[first], -events[first])
            first += 1
        lower, slot = -events[i] * (score[i] < 0), _rank(ranked, -score[i])
        while slot > 0:
            lower += tree[slot]
            slot &= slot - 1
        minus[i] = events[i] * lower
        plus[i] = events[i] * (window - events[i] - lower)
        total += plus[i] + minus[i]
    return total / 2


@lean_subkernel
def _enter(tree: np.ndarray, ranked: np.ndarray, score: float, weight: float) -> float:
    if weight != 0:
        slot = _rank(ranked, score) + 1
        while slot < len(tree):
            tree[slot] += weight
            slot += slot & -slot
    return weight


@lean_subkernel
def _rank(ranked: np.ndarray, value: float) -> int:
    """How many are lower."""
    low, high = 0, len(ranked)
    while low < high:
        middle = (low + high) >> 1
        lower = ranked[middle] < value
        low, high = middle + 1 if lower else low, high if lower else middle
    return low


@inlined
def _sort(values: np.ndarray) -> None:
    """Shell's sort: numba's own allocates, and takes seconds to compile."""
    gap = len(values)
    while gap > 1:
        gap = 1 if gap < 5 else (5 * gap - 1) // 11
        for start in range(gap, len(values)):
            value, place = values[start], start
            while place >= gap and values[place - gap] > value:
                values[place] = values[place - gap]
                place -= gap
            values[place] = value
