"""Grow trees on bootstrap samples."""

from typing import NamedTuple

import numpy as np

from survcore.forest.published.dipoles import Node
from survcore.forest.published.hyperplane import Problem, fit_hyperplane, project
from survcore.forest.published.least_squares import WIDE, WideBuffers, into_span, out_of_span, tiled_zeros
from survcore.forest.trees import MARGIN, Trees
from survcore.runtime.compile import inlined, lean_kernel, lean_subkernel, random_below
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import time_order


class Training(NamedTuple):
    """Patients in time order."""

    values: np.ndarray  # features by patients
    time: np.ndarray
    event: np.ndarray
    entry: np.ndarray  # empty if everyone is there from the start

    @classmethod
    def of(cls, values: np.ndarray, outcome: Outcome) -> tuple[np.ndarray, "Training"]:
        """The order, and the patients in it. Whoever had a competing event stays event-free to the end of follow-up."""
        time = np.where(outcome.ended & ~outcome.event, outcome.time.max(), outcome.time)
        order = time_order(Outcome(time, outcome.event))
        entry = np.empty(0) if outcome.entry is None else outcome.entry[order]
        return order, cls(values.take(order, axis=1), time[order], outcome.event[order], entry)


class GrowthRules(NamedTuple):
    width: int  # features in one split
    min_events: int


class _NodeBuffers(NamedTuple):
    """Room for the largest node."""

    node: Node
    score: np.ndarray
    plus: np.ndarray
    minus: np.ndarray
    scratch: np.ndarray
    design: np.ndarray
    gram: np.ndarray
    plane: np.ndarray
    step: np.ndarray
    order: np.ndarray  # of features
    abandoned: np.ndarray


def grow(training: Training, rules: GrowthRules, seeds: np.ndarray, abandoned: np.ndarray | None = None) -> Trees:
    """One tree for each seed. Setting the one flag in `abandoned` ends the work, and leaves the trees unfinished."""
    (n_features, n), width = training.values.shape, rules.width
    trees = Trees.empty(np.zeros((len(seeds), n), np.uint8), n, 2 * n, width)
    buffers = _NodeBuffers(
        node=Node(*np.empty((4, n))),
        score=np.empty(n),
        plus=np.empty(n),
        minus=np.empty(n),
        scratch=np.empty((4, n + 1)),
        design=tiled_zeros(width + 1, n),
        gram=tiled_zeros(width + 1, width + 2),
        plane=np.empty(width + 1),
        step=np.empty(width + 1),
        order=np.arange(n_features, dtype=np.uint32),
        abandoned=np.zeros(1, bool) if abandoned is None else abandoned,
    )
    buffers.design[0] = 1
    return trees.trimmed(_grow(training, rules, seeds, trees, buffers, WideBuffers.of(width)))


@lean_kernel
def _grow(
    training: Training,
    rules: GrowthRules,
    seeds: np.ndarray,
    trees: Trees,
    buffers: _NodeBuffers,
    wide: WideBuffers | None,
) -> int:
    """Fill `trees` breadth first, and return the number of nodes."""
    n_nodes = n_rows = 0
    for tree in range(len(seeds)):
        np.random.seed(seeds[tree])
        node = trees.root[tree] = n_nodes
        trees.start[node] = n_rows
        n_rows += _draw_sample(trees.in_bag[tree], trees.rows[n_rows:], trees.copies[n_rows:])
        trees.end[node] = n_rows
        n_nodes += 1
        while node < n_nodes:
            start, end = trees.start[node], trees.end[node]
            rows, copies = trees.rows[start:end], trees.copies[start:end]
            patients, trees.events[node] = _gather(training, rows, copies, buffers.node)
            features, weights = trees.features[node], trees.weights[node]
            for place in range(rules.width):
                features[place] = weights[place] = 0
            trees.threshold[node] = trees.child[node] = n_minus = 0
            if trees.events[node] >= rules.min_events and not buffers.abandoned[0]:
                width = _draw_features(training.values, rows, buffers, features)
                trees.threshold[node] = _fit_split(patients, buffers, wide, weights[:width])
                n_minus = _partition(rows, copies, buffers.score, trees.threshold[node], buffers.scratch)
            if 0 < n_minus < len(rows):
                trees.child[node] = n_nodes - node
                trees.start[n_nodes], trees.end[n_nodes] = start, start + n_minus
                trees.start[n_nodes + 1], trees.end[n_nodes + 1] = start + n_minus, end
                n_nodes += 2
            node += 1
    return n_nodes


@lean_subkernel
def _draw_sample(in_bag: np.ndarray, rows: np.ndarray, copies: np.ndarray) -> int:
    for _ in range(len(in_bag)):
        in_bag[random_below(len(in_bag))] += 1
    size = 0
    for row in range(len(in_bag)):
        rows[size], copies[size] = row, in_bag[row]
        size += in_bag[row] > 0
    return size


@lean_subkernel
def _gather(training: Training, rows: np.ndarray, copies: np.ndarray, room: Node) -> tuple[Node, float]:
    """The node's patients, and how many events they have, with copies."""
    late = len(rows) if len(training.entry) else 0
    node = Node(room.time[: len(rows)], room.copies[: len(rows)], room.events[: len(rows)], room.entry[:late])
    events = 0.0
    for i in range(len(rows)):
        node.time[i], node.copies[i] = training.time[rows[i]], copies[i]
        node.events[i] = node.copies[i] * training.event[rows[i]]
        events += node.events[i]
    for i in range(late):
        node.entry[i] = training.entry[rows[i]]
    return node, events


@lean_subkernel
def _draw_features(values: np.ndarray, rows: np.ndarray, buffers: _NodeBuffers, features: np.ndarray) -> int:
    """Copy all features, or some at random, to the design, but none that is constant. Return their number."""
    order, width = buffers.order, 0
    for place in range(len(order)):
        if width == len(features):
            break
        drawn = place if len(features) == len(order) else place + random_below(len(order) - place)
        order[place], order[drawn] = order[drawn], order[place]
        column, copy = values[order[place]], buffers.design[width + 1]
        first, differing = column[rows[0]], 0
        for i in range(len(rows)):
            copy[i] = column[rows[i]]
        for i in range(len(rows)):
            if copy[i] != first:
                differing = 1
                break
        features[width] = order[place]
        width += differing
    return width


@inlined
def _fit_split(node: Node, buffers: _NodeBuffers, wide: WideBuffers | None, weights: np.ndarray) -> float:
    """Fill `weights` and the patients' scores, and return the threshold; infinite if there is nothing to split."""
    size, plane = len(node.time), buffers.plane[: len(weights) + 1]
    score, plus, minus = buffers.score[:size], buffers.plus[:size], buffers.minus[:size]
    few = len(weights) > WIDE and 4 * size < 3 * len(weights)
    design, unknowns = buffers.design, plane
    if wide is not None and few:
        into_span(buffers.design[1 : len(plane)], size, wide.smaller[1:])
        design, unknowns = wide.smaller, plane[: size + 1]
    problem = Problem(
        design, unknowns, score, plus, minus, buffers.gram, buffers.step, buffers.scratch, buffers.abandoned
    )
    if not len(weights) or not fit_hyperplane(node, problem, wide):
        return np.inf
    if wide is not None and few:
        out_of_span(buffers.design[1:], wide.smaller[1:], plane[1:], score)
    norm = 1e-100
    for place in range(len(weights)):
        norm += abs(plane[place + 1])
    threshold, plane[0] = -plane[0] / norm, 0.0
    for place in range(len(weights)):  # score with the weights as they are stored
        weights[place] = plane[place + 1] / norm
        plane[place + 1] = weights[place]
    project(buffers.design, plane, score)
    return threshold + MARGIN


@lean_subkernel
def _partition(rows: np.ndarray, copies: np.ndarray, score: np.ndarray, threshold: float, scratch: np.ndarray) -> int:
    """Move the minus side first, keeping time order on both sides, and return its size."""
    plus_rows, plus_copies, n_minus, n_plus = scratch[0], scratch[1], np.uint64(0), np.uint64(0)
    for i in range(len(rows)):
        row, count, is_plus = rows[i], copies[i], score[i] > threshold
        rows[n_minus], copies[n_minus] = row, count
        plus_rows[n_plus], plus_copies[n_plus] = row, count
        n_plus += np.uint64(is_plus)
        n_minus += np.uint64(not is_plus)
    size = len(rows) - np.int64(n_plus)
    for i in range(np.int64(n_plus)):
        rows[size + i], copies[size + i] = plus_rows[i], plus_copies[i]
    return size  # type: ignore[return-value]
