"""Small statistics for judging columns. They are here because importing SciPy takes longer than reading a file."""

from math import lgamma

import numpy as np


def ranks(values: np.ndarray) -> np.ndarray:
    """From 1, with ties averaged."""
    _, place, tied = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(tied) - (tied - 1) / 2)[place]


def correlation(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Along the last axis, over the patients who have both. It is 0 if either does not vary."""
    known = ~np.isnan(x + y)
    size = np.maximum(known.sum(-1, keepdims=True), 1)
    x, y = (np.where(known, each - np.where(known, each, 0).sum(-1, keepdims=True) / size, 0) for each in (x, y))
    return (x * y).sum(-1) / np.maximum(np.sqrt((x * x).sum(-1) * (y * y).sum(-1)), 1e-300)


def log_overlap(rows: np.ndarray, group: np.ndarray) -> float:
    """The log chance of just this overlap between two sets of rows, were they unrelated; 0 if it is not large."""
    n, size, drawn, inside = len(rows), group.sum(), rows.sum(), (rows & group).sum()
    if inside * n <= size * drawn:
        return 0
    return log_choose(size, inside) + log_choose(n - size, drawn - inside) - log_choose(n, drawn)


def log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
