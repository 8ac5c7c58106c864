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


def dipoles(time, event, patient, eta, zeta):
    """Pure pairs, and mixed pairs as (shorter, longer)."""
    pairs = [(i, j) for i in range(len(time)) for j in range(len(time)) if patient[i] != patient[j]]
    pure = [(i, j) for i, j in pairs if i < j and event[i] and event[j] and abs(time[i] - time[j]) < eta]
    return pure, [(i, j) for i, j in pairs if event[i] and time[j] - time[i] > zeta]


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


def leaf(trees, tree, values, min_events):
    node = trees.root[tree]
    while trees.child[node] and trees.events[node] >= min_events:
        score = trees.weights[node].astype(float) @ values[trees.features[node]].astype(float)
        node += trees.child[node] + (score > trees.threshold[node])
    return node


def pool(forest, values, skip_row=None):
    """Training rows and their weights, found by sending every drawn row down every tree again."""
    model, rows, weights = forest.model_, [], []
    for tree, copies in enumerate(model.trees.in_bag):
        if skip_row is not None and copies[skip_row]:
            continue
        reached = leaf(model.trees, tree, values, model.min_events)
        drawn = np.repeat(np.arange(len(copies)), copies)
        together = [row for row in drawn if leaf(model.trees, tree, model.values[row], model.min_events) == reached]
        rows += together
        weights += [1 if forest.recipe == "published" else 1 / len(together)] * len(together)
    return np.array(rows), np.array(weights, float)
