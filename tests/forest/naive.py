"""Slow, literal twins of the forest's kernels."""

from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.optimize import linprog


def limits(time, event, patient):
    """η and ζ over a sample's rows. Copies of one patient form no pair."""
    rows = np.flatnonzero(event)
    gaps = [abs(time[i] - time[j]) for i, j in combinations(rows, 2) if patient[i] != patient[j]]
    return np.quantile(gaps, [0.2, 0.6], method="inverted_cdf") if gaps else (0, 0)


def dipoles(time, event, patient, eta, zeta, entry=None):
    """Pure pairs, and mixed pairs as (shorter, longer)."""
    pairs = [(i, j) for i in range(len(time)) for j in range(len(time)) if patient[i] != patient[j]]
    pure = [(i, j) for i, j in pairs if i < j and event[i] and event[j] and abs(time[i] - time[j]) < eta]
    mixed = [(i, j) for i, j in pairs if event[i] and time[j] - time[i] > zeta]
    return pure, [(i, j) for i, j in mixed if entry is None or entry[j] < time[i]]


def hinges(pure, mixed, score):
    """Every (row, side, price) of the criterion, with pure dipoles turned by `score`."""
    terms = [term for short, long in mixed for term in ((short, -1, 1 / len(mixed)), (long, 1, 1 / len(mixed)))]
    return terms + [(row, 1 if score[list(pair)].sum() >= 0 else -1, 0.25 / len(pure)) for pair in pure for row in pair]


def cost(terms, score):
    return sum(price * max(0, 1 - side * score[row]) for row, side, price in terms)


def least_cost(terms, x):
    rows, sides, prices = map(np.array, zip(*terms, strict=True))
    margins = sides[:, None] * np.c_[np.ones(len(x)), x][rows]
    free = [(None, None)] * margins.shape[1]
    constraints = sparse.hstack([-margins, -sparse.identity(len(terms))])
    bounds = free + [(0, None)] * len(terms)
    return linprog(np.r_[np.zeros(len(free)), prices], constraints, -np.ones(len(terms)), bounds=bounds).fun


def leaf(trees, tree, values):
    node = trees.root[tree]
    while trees.child[node]:
        score = trees.weights[node].astype(float) @ np.nan_to_num(values)[trees.features[node]].astype(float)
        node += trees.child[node] + (score > trees.threshold[node])
    return node


def leaf_mates(trees, training, values, unit=None):
    """For each tree that left `unit` out, the drawn patients who share the leaf, found by sending each down again."""
    for tree, copies in enumerate(trees.in_bag):
        if unit is None or not copies[unit]:
            reached, drawn = (
                leaf(trees, tree, values),
                np.repeat(np.arange(len(training.units)), copies[training.units]),
            )
            yield tree, np.array([row for row in drawn if leaf(trees, tree, training.values[row]) == reached])


def absolute_risk(outcome, weight, times):
    """Aalen and Johansen's estimate, one event time after another."""
    entry, free, steps = -1 if outcome.entry is None else np.where(outcome.entry > 0, outcome.entry, -1), 1.0, {}
    for time in np.unique(outcome.time[outcome.ended & (weight > 0)]):
        at_risk, now = weight[(entry < time) & (outcome.time >= time)].sum(), outcome.time == time
        steps[time] = free * weight[now & outcome.event].sum() / at_risk
        free *= 1 - weight[now & outcome.ended].sum() / at_risk
    return np.array([sum(step for time, step in steps.items() if time <= end) for end in times])
