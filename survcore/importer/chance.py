"""Small statistics for screening columns. They are here because importing SciPy takes longer than reading a file."""

from math import lgamma

import numpy as np


def ranks(values: np.ndarray, coded: bool = False) -> np.ndarray:
    """From 1, with ties averaged. `coded` values are already positions among the distinct ones."""
    codes = values if coded else np.unique(values, return_inverse=True)[1]
    sizes = np.bincount(codes)
    return (np.cumsum(sizes) - (sizes - 1) / 2)[codes]


def correlation(x: np.ndarray, y: np.ndarray) -> float:
    x, y = x - x.mean(), y - y.mean()
    spread = np.sqrt(x @ x) * np.sqrt(y @ y)
    return float(x @ y / spread) if spread > 0 else 0.0


def auc(places: np.ndarray, group: np.ndarray) -> float:
    """The chance that a member of the group has the higher rank."""
    size = group.sum()
    return float((places[group].mean() - (size + 1) / 2) / (len(group) - size))


def expected_exits(time: np.ndarray, exits: np.ndarray) -> np.ndarray:
    """Each patient's expected number of these exits, if everyone still followed were as likely to make one."""
    _, place, tied = np.unique(time, return_inverse=True, return_counts=True)
    at_risk = np.cumsum(tied[::-1])[::-1]
    return np.cumsum(np.bincount(place, exits) / at_risk)[place]


def log_overlap(rows: np.ndarray, group: np.ndarray) -> float:
    """The log chance of just this overlap between two sets of rows, were they unrelated; 0 if it is not large."""
    n, size, drawn, inside = len(rows), int(group.sum()), int(rows.sum()), int((rows & group).sum())
    if inside * n <= size * drawn:
        return 0.0
    return log_choose(size, inside) + log_choose(n - size, drawn - inside) - log_choose(n, drawn)


def log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
