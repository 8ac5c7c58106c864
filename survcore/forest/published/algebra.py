"""Least squares for small systems, inside kernels that allocate nothing."""

import numpy as np

from survcore.runtime.compile import lean_subkernel
from survcore.runtime.loops import dot

CHUNK = 512  # patients whose features stay in the processor's cache
WIDE = 32  # features, beyond which larger blocks, or a change of axes, pay for themselves


@lean_subkernel
def add_products(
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
                _add_four(gram[row][column:], with_a, with_b, with_c, with_d)


@lean_subkernel
def add_wide_products(
    design: np.ndarray, weight: np.ndarray, pull: np.ndarray, gram: np.ndarray, solution: np.ndarray
) -> None:
    """As `add_products`, with three rows meeting four at once."""
    count = len(solution)
    for start in range(0, len(weight), CHUNK):
        end = start + CHUNK if start + CHUNK < len(weight) else len(weight)
        weights = weight[start:end]
        for row in range(count):
            solution[row] += dot(pull[start:end], design[row][start:end])
        for row in range(0, count, 3):
            x, y, z = design[row][start:end], design[row + 1][start:end], design[row + 2][start:end]
            for column in range(0, row + 3 if row + 3 < count else count, 4):
                a, b = design[column][start:end], design[column + 1][start:end]
                c, d = design[column + 2][start:end], design[column + 3][start:end]
                xa = xb = xc = xd = ya = yb = yc = yd = za = zb = zc = zd = 0.0
                for i in range(len(weights)):
                    u, v, w = x[i] * weights[i], y[i] * weights[i], z[i] * weights[i]
                    xa, xb, xc, xd = xa + u * a[i], xb + u * b[i], xc + u * c[i], xd + u * d[i]
                    ya, yb, yc, yd = ya + v * a[i], yb + v * b[i], yc + v * c[i], yd + v * d[i]
                    za, zb, zc, zd = za + w * a[i], zb + w * b[i], zc + w * c[i], zd + w * d[i]
                _add_four(gram[row][column:], xa, xb, xc, xd)
                _add_four(gram[row + 1][column:], ya, yb, yc, yd)
                _add_four(gram[row + 2][column:], za, zb, zc, zd)


@lean_subkernel
def _add_four(sums: np.ndarray, a: float, b: float, c: float, d: float) -> None:
    sums[0] += a
    sums[1] += b
    sums[2] += c
    sums[3] += d


@lean_subkernel
def factorise(lower: np.ndarray, size: int) -> None:
    """Cholesky's method, in place. The diagonal is kept as its inverse, which is 0 for a row that others determine."""
    for column in range(size):
        known = lower[column][:column]
        pivot = lower[column, column] - dot(known, known)
        inverse = lower[column, column] = 1 / np.sqrt(pivot) if pivot > 1e-13 * lower[column, column] else 0.0
        for row in range(column + 1, size):
            lower[row, column] = (lower[row, column] - dot(lower[row][:column], known)) * inverse


@lean_subkernel
def solve_lower(lower: np.ndarray, vector: np.ndarray) -> None:
    for row in range(len(vector)):
        vector[row] = (vector[row] - dot(lower[row][:row], vector)) * lower[row, row]


@lean_subkernel
def solve_upper(lower: np.ndarray, vector: np.ndarray) -> None:
    for back in range(len(vector)):
        row = len(vector) - 1 - back
        vector[row] *= lower[row, row]
        for column in range(row):
            vector[column] -= lower[row, column] * vector[row]


@lean_subkernel
def into_span(design: np.ndarray, n_features: int, size: int, factor: np.ndarray, smaller: np.ndarray) -> None:
    """With fewer patients than features, the best plane lies in their span. Give `smaller` their places on its axes."""
    for i in range(size):
        for j in range(i + 1):
            factor[i, j] = 0.0
        for feature in range(1, n_features + 1):
            values, products = design[feature], factor[i]
            for j in range(i + 1):
                products[j] += values[i] * values[j]
    factorise(factor, size)
    for axis in range(size):
        for i in range(size):
            smaller[axis + 1, i] = factor[i, axis] if i > axis else 0.0
        smaller[axis + 1, axis] = 1 / factor[axis, axis] if factor[axis, axis] else 0.0


@lean_subkernel
def out_of_span(design: np.ndarray, factor: np.ndarray, plane: np.ndarray, scratch: np.ndarray) -> None:
    """Turn a plane on those axes, of which there are as many as `scratch` is long, into one on the features."""
    for i in range(len(scratch)):
        scratch[i] = plane[i + 1]
    solve_upper(factor, scratch)
    for feature in range(1, len(plane)):
        plane[feature] = dot(scratch, design[feature])
