"""Helpers on plain arrays: working a chunk at a time, finding equal rows, ranks and correlations."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from survcore.runtime import checkpoint

CHUNK = 1 << 20  # cells handled between two chances to cancel
CACHED = 1 << 16  # cells of which a few arrays stay in the processor's cache


def chunks(length: int, width: int, cells: int | None = None) -> Iterator[slice]:
    """Slices of `length` that hold about `cells` each, or CHUNK, with a chance to cancel before each."""
    size = max(1, (cells or CHUNK) // max(width, 1))
    for start in range(0, length, size):
        checkpoint()
        yield slice(start, start + size)


def gram(x: np.ndarray, weight: np.ndarray | None = None) -> np.ndarray:
    """x' diag(weight) x, for weights of 0 or more."""
    total = np.zeros((x.shape[1], x.shape[1]))
    for rows in chunks(len(x), min(x.shape[1], 64), CACHED):  # BLAS is slow on fewer rows
        part = x[rows] if weight is None else x[rows] * np.sqrt(weight[rows].clip(0))[:, None]
        total += part.T @ part
    return total


def covariance_root(covariance: np.ndarray) -> np.ndarray:
    """R such that R Rᵀ is `covariance`, even a singular one. Its columns are one standard deviation along each axis."""
    variances, axes = np.linalg.eigh(covariance)
    return axes * np.sqrt(variances.clip(0))


def evenly_spaced(values: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` of these rows, from the first to the last."""
    return values[np.linspace(0, len(values) - 1, min(len(values), most)).round().astype(int)]


def effective_number(parts: np.ndarray) -> np.ndarray:
    """Kish's (Σw)² / Σw² down each column: how many equal parts would be as concentrated as these."""
    return parts.sum(axis=0) ** 2 / np.maximum((parts**2).sum(axis=0), 1e-300)


def row_keys(columns: Iterable[np.ndarray]) -> np.ndarray:
    """Numbers from 0, equal for rows that are equal in every column. It stops reading once all rows differ."""
    keys = np.zeros(1, np.int64)
    for values in columns:
        keys = pd.factorize(keys * (len(values) + 1) + pd.factorize(values)[0])[0]
        if keys.max() + 1 == len(keys):
            break
    return keys


def ranks(values: np.ndarray) -> np.ndarray:
    """Ranks from 1, with ties averaged. Importing SciPy's would take longer than reading a file."""
    _, place, tied = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(tied) - (tied - 1) / 2)[place]


def correlation(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Pearson's, along the last axis, over the patients who have both. It is 0 if either does not vary."""
    known = ~np.isnan(x + y)
    size = np.maximum(known.sum(-1, keepdims=True), 1)
    x, y = (np.where(known, each - np.where(known, each, 0).sum(-1, keepdims=True) / size, 0) for each in (x, y))
    return (x * y).sum(-1) / np.maximum(np.sqrt((x * x).sum(-1) * (y * y).sum(-1)), 1e-300)


def roundest(low: float, high: float) -> float:
    """The number from `low` to `high` that has the fewest digits."""
    if low <= 0 <= high or low >= high:
        return 0.0 if low < high else float(low)
    digits = -math.floor(math.log10(max(abs(low), abs(high)))) - 1
    while not low <= (found := round(float(low + high) / 2, digits)) <= high:
        digits += 1
    return found
