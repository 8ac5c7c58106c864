"""Small statistics for judging columns. They are here because importing SciPy takes longer than reading a file."""

from math import comb

import numpy as np


def ranks(values: np.ndarray) -> np.ndarray:
    """Ranks from 1, with ties averaged."""
    _, place, tied = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(tied) - (tied - 1) / 2)[place]


def correlation(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Pearson's, along the last axis, over the patients who have both. It is 0 if either does not vary."""
    known = ~np.isnan(x + y)
    size = np.maximum(known.sum(-1, keepdims=True), 1)
    x, y = (np.where(known, each - np.where(known, each, 0).sum(-1, keepdims=True) / size, 0) for each in (x, y))
    return (x * y).sum(-1) / np.maximum(np.sqrt((x * x).sum(-1) * (y * y).sum(-1)), 1e-300)


def overlap_chance(rows: np.ndarray, group: np.ndarray) -> float:
    """The hypergeometric chance that two unrelated sets of rows overlap by just as much as these."""
    n, size, drawn, inside = len(rows), group.sum(), rows.sum(), (rows & group).sum()
    return comb(size, inside) * comb(n - size, drawn - inside) / comb(n, drawn)
