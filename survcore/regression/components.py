"""Principal components, for more terms than a Cox model can take."""

import numpy as np

from survcore.runtime import Progress, span
from survcore.stats.chunks import chunks, gram

MAX_COMPONENTS = 200


def leading_axes(x: np.ndarray, progress: Progress) -> np.ndarray:
    """Principal axes by subspace iteration, which unlike one call of an SVD can be cancelled part way."""
    if len(x) <= MAX_COMPONENTS:  # every axis is kept, and the products of the patients give them all
        values, vectors = np.linalg.eigh(gram(x.T.astype(float, copy=False), progress=progress))
        kept = values > 1e-9 * values[-1]
        return x.T @ (vectors[:, kept] / np.sqrt(values[kept]))
    axes = np.random.default_rng(0).normal(size=(x.shape[1], min(*x.shape, MAX_COMPONENTS)))
    passes = 1 if min(x.shape) <= MAX_COMPONENTS else 4  # one pass is exact if no axis is left out
    for count in range(passes):
        parts = chunks(len(x), x.shape[1], span(progress, count / passes, (count + 1) / passes))
        axes = np.linalg.qr(sum(x[rows].T @ (x[rows] @ axes) for rows in parts))[0]
    values, vectors = np.linalg.eigh(gram(x @ axes))
    return axes @ vectors[:, values > 1e-9 * values[-1]]
