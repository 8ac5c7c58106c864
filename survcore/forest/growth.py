"""Grow trees on bootstrap samples."""

from typing import NamedTuple

import numpy as np

from survcore.forest.dipoles import Node
from survcore.forest.hyperplane import Problem, dipole_unit, fit_published, fit_ridged, project
from survcore.forest.trees import Trees
from survcore.runtime.compile import kernel_array, lean_kernel, lean_subkernel

STAND_OUT = 4.0  # times log(features): the squared z at which a feature joins every split of its tree
LEAST_SIDE = 3  # patients that a random threshold must leave on each side
MARGIN = 1e-9  # keeps patients with equal values on one side, however their scores are rounded


class Training(NamedTuple):
    """Patients in time order."""

    values: np.ndarray  # features by patients
    time: np.ndarray
    event: np.ndarray


class GrowthRules(NamedTuple):
    published: bool
    width: int  # features in one split
    min_events: int


class _Space(NamedTuple):
    """Room for the largest node."""

    by_patient: np.ndarray  # time, copies, events, score, plus, minus
    scratch: np.ndarray
    design: np.ndarray
    gram: np.ndarray
    plane: np.ndarray
    order: np.ndarray  # of features: those that stand out, then the others
    evidence: np.ndarray
    abandoned: np.ndarray


def grow(training: Training, recipe: GrowthRules, seeds: np.ndarray, abandoned: np.ndarray | None = None) -> Trees:
    """One tree for each seed. Setting the one flag in `abandoned` ends the work, and leaves the trees unfinished."""
    (n_features, n), width = training.values.shape, recipe.width
    trees = Trees.empty(len(seeds), n, 2 * n, width)  # the system lends only the pages that get written
    space = _Space(
        np.empty((6, n)),
        np.empty((4, n + 1)),
        np.zeros((width + 4, n)),
        np.zeros((width + 4, width + 4)),
        np.empty(width + 1),
        np.empty(n_features, np.uint32),
        np.empty(n_features),
        np.zeros(1, bool) if abandoned is None else kernel_array(abandoned, bool),
    )
    space.design[0] = 1
    return trees.trimmed(_grow(training, recipe, seeds, trees, space))


@lean_kernel
def _grow(training: Training, recipe: GrowthRules, seeds: np.ndarray, trees: Trees, space: _Space) -> int:
    """Fill `trees` breadth first, and return the number of nodes."""
    n_nodes = n_rows = 0
    for tree in range(len(seeds)):
        np.random.seed(seeds[tree])
        node = trees.root[tree] = n_nodes
        trees.start[node] = n_rows
        n_rows += _draw_sample(trees.in_bag[tree], trees.rows[n_rows:], trees.copies[n_rows:])
        trees.end[node] = n_rows
        n_nodes += 1
        pinned = 0
        while node < n_nodes:
            start, end = trees.start[node], trees.end[node]
            rows, copies = trees.rows[start:end], trees.copies[start:end]
            patients, trees.size[node], trees.events[node] = _gather(training, rows, copies, space.by_patient)
            if node == trees.root[tree]:
                pinned = _pin_features(training.values, rows, patients, recipe.width, space)
            features, weights = trees.features[node], trees.weights[node]
            for place in range(recipe.width):
                features[place] = weights[place] = 0
            trees.threshold[node] = trees.child[node] = n_minus = 0
            if trees.events[node] >= recipe.min_events and not space.abandoned[0]:
                width = _draw_features(training.values, rows, pinned, space, features)
                trees.threshold[node] = _fit_split(patients, recipe.published, space, weights[:width])
                n_minus = _partition(rows, copies, space.by_patient[3], trees.threshold[node], space.scratch)
            if 0 < n_minus < len(rows):
                trees.child[node] = n_nodes - node
                trees.start[n_nodes], trees.end[n_nodes] = start, start + n_minus
                trees.start[n_nodes + 1], trees.end[n_nodes + 1] = start + n_minus, end
                n_nodes += 2
            node += 1
    return n_nodes


@lean_subkernel
def _below(limit: int) -> int:
    return np.int64(np.random.random() * limit)  # type: ignore[return-value]


@lean_subkernel
def _draw_sample(in_bag: np.ndarray, rows: np.ndarray, copies: np.ndarray) -> int:
    for _ in range(len(in_bag)):
        in_bag[_below(len(in_bag))] += 1
    size = 0
    for row in range(len(in_bag)):
        rows[size], copies[size] = row, in_bag[row]
        size += in_bag[row] > 0
    return size


@lean_subkernel
def _gather(training: Training, rows: np.ndarray, copies: np.ndarray, room: np.ndarray) -> tuple[Node, float, float]:
    """The node's patients, and how many there are and how many events, with copies."""
    node = Node(room[0][: len(rows)], room[1][: len(rows)], room[2][: len(rows)])
    size = events = 0.0
    for i in range(len(rows)):
        node.time[i], node.copies[i] = training.time[rows[i]], copies[i]
        node.events[i] = node.copies[i] * training.event[rows[i]]
        size += node.copies[i]
        events += node.events[i]
    return node, size, events


@lean_subkernel
def _pin_features(values: np.ndarray, rows: np.ndarray, node: Node, width: int, space: _Space) -> int:
    """Put first in `space.order` the features whose dipoles stand out from chance, and return their number."""
    order, evidence = space.order, space.evidence
    for feature in range(len(order)):
        order[feature] = feature
    if width >= len(order):
        return width
    plus, minus = space.by_patient[4][: len(rows)], space.by_patient[5][: len(rows)]
    unit = dipole_unit(node, plus, minus)
    for feature in range(len(order)):
        column, total, first, second, pull = values[feature], 0.0, 0.0, 0.0, 0.0
        for i in range(len(rows)):
            value, weight = np.float64(column[rows[i]]), plus[i] + minus[i]
            total += weight
            first += weight * value
            second += weight * value * value
            pull += (plus[i] - minus[i]) * value
        spread = second - first * first / total
        evidence[feature] = pull * pull / (unit * spread) if spread > 1e-9 * second else 0.0
    for pinned in range(width // 2):
        best = pinned
        for place in range(pinned, len(order)):
            if evidence[order[place]] > evidence[order[best]]:
                best = place
        if not evidence[order[best]] > STAND_OUT * np.log(len(order)):
            return pinned
        order[pinned], order[best] = order[best], order[pinned]
    return width // 2


@lean_subkernel
def _draw_features(values: np.ndarray, rows: np.ndarray, pinned: int, space: _Space, features: np.ndarray) -> int:
    """Copy the pinned features and random others to the design, but none that is constant. Return their number."""
    order, width = space.order, 0
    for place in range(len(order)):
        if width == len(features):
            break
        drawn = place if place < pinned else place + _below(len(order) - place)
        order[place], order[drawn] = order[drawn], order[place]
        column, copy = values[order[place]], space.design[width + 1]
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


@lean_subkernel
def _fit_split(node: Node, published: bool, space: _Space, weights: np.ndarray) -> float:
    """Fill `weights` and the patients' scores, and return the threshold; infinite if there is nothing to split."""
    size, room, plane = len(node.time), space.by_patient, space.plane[: len(weights) + 1]
    score, plus, minus = room[3][:size], room[4][:size], room[5][:size]
    problem = Problem(space.design, plane, score, plus, minus, space.gram, space.scratch, space.abandoned)
    if not len(weights) or not (fit_published(node, problem) if published else fit_ridged(node, problem)):
        return np.inf
    norm = 1e-100
    for place in range(len(weights)):
        norm += abs(plane[place + 1])
    threshold, plane[0] = -plane[0] / norm, 0.0
    for place in range(len(weights)):  # score with the weights as they are stored
        weights[place] = plane[place + 1] / norm
        if weights[place] == 0:
            weights[place] = 1e-30  # zero would end the list
        plane[place + 1] = weights[place]
    project(space.design, plane, score)
    if published:
        return threshold + MARGIN
    # A random threshold makes the trees differ, and so smooths the forest.
    drawn, n_minus = (score[_below(size)] + score[_below(size)]) / 2 + MARGIN, 0
    for i in range(size):
        n_minus += score[i] <= drawn
    return drawn if LEAST_SIDE <= n_minus <= size - LEAST_SIDE else threshold + MARGIN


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
