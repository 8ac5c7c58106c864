"""Least squares for a few features, by plain sums over the patients.

A split of tied or collinear patients can turn on rounding. The order of these sums is kept, so that a seed gives the
trees that it always has.
"""

import numpy as np

from survcore.runtime.compile import inlined, lean_subkernel
from survcore.runtime.loops import dot

CHUNK = 512  # patients whose features stay in the processor's cache


@inlined
def solve_narrow(
    design: np.ndarray,
    weight: np.ndarray,
    pull: np.ndarray,
    ridge: float,
    solution: np.ndarray,
    gram: np.ndarray,
    weighted: np.ndarray,
) -> None:
    """As `solve_wide`. `design` has three spare rows, and `weighted` is scratch as long as `weight`."""
    size = len(solution)
    for row in range(size):
        solution[row] = 0.0
        for column in range(row + 1):
            gram[row, column] = ridge if 0 < row == column else 0.0
    _add_products(design, weight, pull, gram, solution, weighted)
    for column in range(size):  # Cholesky's method. The diagonal is kept as its inverse, or 0 if others determine it
        known = gram[column][:column]
        pivot = gram[column, column] - dot(known, known)
        inverse = gram[column, column] = 1 / np.sqrt(pivot) if pivot > 1e-13 * gram[column, column] else 0.0
        for row in range(column + 1, size):
            gram[row, column] = (gram[row, column] - dot(gram[row][:column], known)) * inverse
    for row in range(size):
        solution[row] = (solution[row] - dot(gram[row][:row], solution)) * gram[row, row]
    for row in range(size - 1, -1, -1):
        solution[row] *= gram[row, row]
        for column in range(row):
            solution[column] -= gram[row, column] * solution[row]


@lean_subkernel
def _add_products(
    design: np.ndarray,
    weight: np.ndarray,
    pull: np.ndarray,
    gram: np.ndarray,
    solution: np.ndarray,
    weighted: np.ndarray,
) -> None:
    """Add the rows' weighted products to the lower triangle of `gram`, and their products with `pull` to `solution`."""
    size = len(weight)
    for start in range(0, size, CHUNK):
        end = start + CHUNK if start + CHUNK < size else size
        weights, products = weight[start:end], weighted[: end - start]
        for row in range(len(solution)):
            values = design[row][start:end]
            pulls, pulled = pull[start:end], 0.0
            for i in range(len(values)):
                products[i] = values[i] * weights[i]
                pulled += values[i] * pulls[i]
            solution[row] += pulled
            for column in range(0, row + 1, 4):  # four at once share their loads; any past the diagonal are ignored
                a, b = design[column][start:end], design[column + 1][start:end]
                c, d = design[column + 2][start:end], design[column + 3][start:end]
                with_a = with_b = with_c = with_d = 0.0
                for i in range(len(products)):
                    with_a += products[i] * a[i]
                    with_b += products[i] * b[i]
                    with_c += products[i] * c[i]
                    with_d += products[i] * d[i]
                sums = gram[row][column:]
                sums[0], sums[1] = sums[0] + with_a, sums[1] + with_b
                sums[2], sums[3] = sums[2] + with_c, sums[3] + with_d
