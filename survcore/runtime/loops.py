"""Subkernels that any kernel may call."""

import numpy as np

from survcore.runtime.compile import lean_subkernel


@lean_subkernel
def dot(first: np.ndarray, second: np.ndarray) -> float:
    """Over the length of `first`. For short vectors this beats a call to BLAS."""
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@lean_subkernel
def random_below(limit: int) -> int:
    """Unsigned, so that indexing with it needs no check for a negative."""
    return np.uint32(np.random.random() * limit)  # type: ignore[return-value]
