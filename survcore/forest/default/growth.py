"""Grow the default recipe's trees.

A mixed dipole joins a patient who had the event to one who was at risk in the same interval of follow-up. Each event's
dipoles share a price of one, in proportion to the events expected of their other ends. So a patient's dipoles sum to
their observed events on the minus side and their expected events on the plus side, and are never listed.
"""

from typing import Any, NamedTuple

import numpy as np

from survcore.forest.trees import MARGIN, Trees
from survcore.runtime.compile import lean_kernel, lean_subkernel, random_below

MAX_INTERVALS = 8  # at most; fixed, so that loops over them unroll
GRAIN = 64  # weights and thresholds are multiples of one over this, so that none gives a patient's value away
ZERO: Any = np.float32(0)  # keeps sums in single precision


class CountedSample(NamedTuple):
    """Patients in time order. Numbers are in single precision."""

    values: np.ndarray  # features by patients
    folds: np.ndarray
    observed: np.ndarray  # patients by MAX_INTERVALS
    expected: np.ndarray  # the same, at a hazard ratio of one
    prices: np.ndarray  # rows of a price for each interval's dipoles; a node draws one

    @classmethod
    def of(cls, values: np.ndarray, folds: np.ndarray, observed: np.ndarray, expected: np.ndarray) -> "CountedSample":
        """Half of the nodes look only at early or at late events, and so see an effect that changes with time."""
        count = observed.shape[1]
        late = np.linspace(-1, 2, count).clip(0, 1) if count > 1 else np.array([0.5])
        prices = np.array([np.ones(count), np.ones(count), 1 - late, late])
        return cls(values, folds.astype(np.uint8), *map(_padded, (observed, expected, prices)))


class Rules(NamedTuple):
    candidates: int  # features tried in a node
    min_events: int
    min_patients: int  # in a leaf
    width: int  # features kept
    ridge: float  # in events
    cuts: int  # thresholds tried


class Draws(NamedTuple):
    """By tree."""

    seeds: np.ndarray
    in_bag: np.ndarray  # by fold
    ratios: np.ndarray  # by patient: the hazard ratio that is already explained


class _Scratch(NamedTuple):
    pull: np.ndarray  # by patient of the node: minus ends less plus ends
    weight: np.ndarray  # both ends
    score: np.ndarray
    spare: np.ndarray
    expected: np.ndarray  # by training row, with this tree's ratios
    interval: np.ndarray  # two rows of MAX_INTERVALS
    order: np.ndarray  # of features
    evidence: np.ndarray  # of the split's features


def grow(training: CountedSample, rules: Rules, draws: Draws) -> tuple[Trees, np.ndarray]:
    """The trees, and nodes by (observed, expected) by intervals: the sums over each node's patients."""
    n_features, n = training.values.shape
    n_nodes = 2 * (n // rules.min_patients) + 1
    trees = Trees.empty(draws.in_bag, n + 1, n_nodes, rules.width)
    sums = np.empty((len(draws.seeds) * n_nodes, 2, MAX_INTERVALS), np.float32)
    scratch = _Scratch(
        *(np.empty(n, np.float32), np.empty(n, np.float32), np.empty(n), np.empty(n + 1, np.uint32)),
        *(np.empty((n, MAX_INTERVALS), np.float32), np.empty((2, MAX_INTERVALS), np.float32)),
        *(np.arange(n_features, dtype=np.uint32), np.empty(rules.width)),
    )
    n_nodes = _grow(training, rules, draws, trees, sums, scratch)
    return trees.trimmed(n_nodes), sums[:n_nodes].copy()


def _padded(by_interval: np.ndarray) -> np.ndarray:
    padded = np.zeros((len(by_interval), MAX_INTERVALS), np.float32)
    padded[:, : by_interval.shape[1]] = by_interval
    return padded


@lean_kernel
def _grow(
    training: CountedSample, rules: Rules, draws: Draws, trees: Trees, sums: np.ndarray, scratch: _Scratch
) -> int:
    """Fill `trees` breadth first, and return the number of nodes."""
    n_nodes = n_rows = 0
    for tree in range(len(draws.seeds)):
        np.random.seed(draws.seeds[tree])
        node = trees.root[tree] = n_nodes
        trees.start[node] = n_rows
        n_rows += _take_sample(training, draws.in_bag[tree], draws.ratios[tree], trees.rows[n_rows:], scratch.expected)
        trees.end[node] = n_rows
        n_nodes += 1
        while node < n_nodes:
            start, end = trees.start[node], trees.end[node]
            rows, features, weights = trees.rows[start:end], trees.features[node], trees.weights[node]
            trees.events[node] = _sum_node(training.observed, scratch.expected, rows, sums[node])
            for place in range(len(weights)):
                features[place] = weights[place] = 0
            trees.threshold[node] = trees.child[node] = 0
            attempts = 2 * (trees.events[node] >= rules.min_events and len(rows) >= 2 * rules.min_patients)
            for _ in range(attempts):
                _count_dipoles(training, rows, sums[node], scratch)
                _fit_hyperplane(training.values, rows, rules, scratch, features, weights)
                _project(training.values, rows, features, weights, scratch.score)
                trees.threshold[node] = _choose_threshold(len(rows), rules, scratch)
                if trees.threshold[node] < np.inf:
                    middle = start + _partition(rows, scratch.score, trees.threshold[node], scratch.spare)
                    trees.child[node] = n_nodes - node
                    trees.start[n_nodes], trees.end[n_nodes] = start, middle
                    trees.start[n_nodes + 1], trees.end[n_nodes + 1] = middle, end
                    n_nodes += 2
                    break
            node += 1
    return n_nodes


@lean_subkernel
def _take_sample(
    training: CountedSample, in_bag: np.ndarray, ratios: np.ndarray, rows: np.ndarray, expected: np.ndarray
) -> int:
    size = np.uint64(0)
    for row in range(len(ratios)):
        rows[size] = row
        size += np.uint64(in_bag[training.folds[row]])
    for row in rows[:size]:
        for k in range(MAX_INTERVALS):
            expected[row, k] = training.expected[row, k] * ratios[row]
    return np.int64(size)  # type: ignore[return-value]


@lean_subkernel
def _sum_node(observed: np.ndarray, expected: np.ndarray, rows: np.ndarray, sums: np.ndarray) -> float:
    events = 0.0
    for k in range(0, MAX_INTERVALS, 4):  # four at once stay in registers
        o0 = o1 = o2 = o3 = e0 = e1 = e2 = e3 = ZERO
        for i in range(len(rows)):
            o, e = observed[rows[i]], expected[rows[i]]
            o0, o1, o2, o3 = o0 + o[k], o1 + o[k + 1], o2 + o[k + 2], o3 + o[k + 3]
            e0, e1, e2, e3 = e0 + e[k], e1 + e[k + 1], e2 + e[k + 2], e3 + e[k + 3]
        sums[0, k], sums[0, k + 1], sums[0, k + 2], sums[0, k + 3] = o0, o1, o2, o3
        sums[1, k], sums[1, k + 1], sums[1, k + 2], sums[1, k + 3] = e0, e1, e2, e3
        events += o0 + o1 + o2 + o3
    return events


@lean_subkernel
def _count_dipoles(training: CountedSample, rows: np.ndarray, sums: np.ndarray, scratch: _Scratch) -> None:
    price, share = training.prices[random_below(len(training.prices))], scratch.interval[0]
    for k in range(MAX_INTERVALS):
        share[k] = price[k] * sums[0, k] / (sums[1, k] + np.float32(1e-20))
    for i in range(len(rows)):
        row, minus, plus = rows[i], ZERO, ZERO
        for k in range(MAX_INTERVALS):
            minus += training.observed[row, k] * price[k]
            plus += scratch.expected[row, k] * share[k]
        scratch.pull[i], scratch.weight[i] = plus - minus, plus + minus


@lean_subkernel
def _fit_hyperplane(
    values: np.ndarray, rows: np.ndarray, rules: Rules, scratch: _Scratch, features: np.ndarray, weights: np.ndarray
) -> None:
    """One ridged step on the dipolar criterion from zero, feature by feature. The strongest few are kept."""
    order, evidence, pulls, ends, total = scratch.order, scratch.evidence, scratch.pull, scratch.weight, ZERO
    for i in range(len(rows)):
        total += ends[i]
    for place in range(len(features)):
        evidence[place] = weights[place] = 0.0
    for tried in range(rules.candidates):
        drawn = tried + random_below(len(order) - tried)
        order[tried], order[drawn] = order[drawn], order[tried]
        column, first, second, pull = values[order[tried]], ZERO, ZERO, ZERO
        origin = column[rows[0]]
        for i in range(len(rows)):
            value = column[rows[i]] - origin
            first += ends[i] * value
            second += ends[i] * value * value
            pull += pulls[i] * value
        slope = pull / (second - first * first / total + rules.ridge)
        place = len(features)
        while place > 0 and slope * pull > evidence[place - 1]:
            if place < len(features):
                evidence[place], features[place], weights[place] = (
                    evidence[place - 1], features[place - 1], weights[place - 1],
                )  # fmt: skip
            place -= 1
        if place < len(features):
            evidence[place], features[place], weights[place] = slope * pull, order[tried], slope


@lean_subkernel
def _project(
    values: np.ndarray, rows: np.ndarray, features: np.ndarray, weights: np.ndarray, score: np.ndarray
) -> None:
    """Scale the weights so that the first is ±1, and score the patients with them as they are stored."""
    for i in range(len(rows)):
        score[i] = 0.0
    norm = abs(weights[0])
    for place in range(len(weights)):
        if weights[place]:
            grains = np.floor(abs(weights[place]) / norm * GRAIN + 0.5)
            weights[place] = np.copysign(grains if grains > 1 else 1.0, weights[place]) / GRAIN
            column, weight = values[features[place]], np.float64(weights[place])
            for i in range(len(rows)):
                score[i] += weight * column[rows[i]]


@lean_subkernel
def _choose_threshold(size: int, rules: Rules, scratch: _Scratch) -> float:
    """The best of a few drawn between two random patients, which smooths the forest. Infinite if none will do."""
    score, best, most, tried = scratch.score, np.inf, -1.0, 0
    for _ in range(rules.cuts + 6):
        one, other = score[random_below(size)], score[random_below(size)]
        drawn = one + (other - one) * (0.25 + np.random.random() / 2)
        drawn = (np.floor(drawn * GRAIN) + 0.5) / GRAIN + MARGIN
        count, pull, below, total = 0, ZERO, ZERO, ZERO
        for i in range(size):
            is_below = score[i] <= drawn
            count += is_below
            pull += scratch.pull[i] * np.float32(is_below)
            below += scratch.weight[i] * np.float32(is_below)
            total += scratch.weight[i]
        if rules.min_patients <= count <= size - rules.min_patients:
            gain = pull * pull / (below * (total - below) + 1e-20)
            if gain > most:
                best, most = drawn, gain
            tried += 1
            if tried == rules.cuts:
                break
    return best


@lean_subkernel
def _partition(rows: np.ndarray, score: np.ndarray, threshold: float, spare: np.ndarray) -> int:
    """Move the minus side first, keeping time order on both sides, and return its size."""
    n_minus, n_plus = np.uint64(0), np.uint64(0)
    for i in range(len(rows)):
        row, is_plus = rows[i], score[i] > threshold
        rows[n_minus] = spare[n_plus] = row
        n_plus += np.uint64(is_plus)
        n_minus += np.uint64(not is_plus)
    for place in range(n_plus):
        rows[n_minus + place] = spare[place]
    return np.int64(n_minus)  # type: ignore[return-value]
