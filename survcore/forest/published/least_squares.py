"""Weighted least squares: by plain sums for a few features, and in tiles from `tiled_zeros` for many.

A split of tied or collinear patients can turn on rounding. The order of these sums is kept, so that a seed gives the
trees that it always has.
"""

from typing import NamedTuple

import numpy as np

from survcore.runtime.compile import dot, inlined, lean_subkernel
from survcore.runtime.lanes import LANES, TILE_HEIGHT, lane_zeros, load, store, tile

NARROW_CHUNK = 512  # patients whose features stay in the processor's cache
WIDE = 32  # features, beyond which tiles and a change of axes pay for themselves
CHUNK = 128  # patients whose features stay in the processor's cache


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
    _add_plain_products(design, weight, pull, gram, solution, weighted)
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
def _add_plain_products(
    design: np.ndarray,
    weight: np.ndarray,
    pull: np.ndarray,
    gram: np.ndarray,
    solution: np.ndarray,
    weighted: np.ndarray,
) -> None:
    """Add the rows' weighted products to the lower triangle of `gram`, and their products with `pull` to `solution`."""
    size = len(weight)
    for start in range(0, size, NARROW_CHUNK):
        end = start + NARROW_CHUNK if start + NARROW_CHUNK < size else size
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


class WideBuffers(NamedTuple):
    """A forest with few features has None in its place, and then none of this file's solving is compiled."""

    chunk: np.ndarray
    smaller: np.ndarray  # the design of a node with fewer patients than features

    @classmethod
    def of(cls, width: int) -> "WideBuffers | None":
        if width < WIDE:
            return None
        smaller = tiled_zeros(width + 1, width)
        smaller[0] = 1
        return cls(tiled_zeros(CHUNK, width + 2), smaller)


def tiled_zeros(height: int, width: int) -> np.ndarray:
    """With room for whole tiles, and spare columns. Rows are an odd number of cache lines apart, to spread out."""
    return lane_zeros(height + TILE_HEIGHT, -(-width // (2 * LANES)) * 2 * LANES + LANES)


@lean_subkernel
def _fill(values: np.ndarray, value: float) -> None:
    for i in range(len(values)):
        values[i] = value


@lean_subkernel
def _add_products(total: np.ndarray, values: np.ndarray, first: int, end: int, width: int, sign: float) -> None:
    """Add ±valuesᵀ·values to `total[first:end, :width]`, on and above the diagonal. Cells around those are spoilt."""
    for row in range(first, end, TILE_HEIGHT):
        for column in range(row - row % LANES, width, LANES):
            products = tile(values.T, values, row, column)
            for down in range(TILE_HEIGHT):
                store(load(total, row + down, column) + sign * products[down], total, row + down, column)


@inlined
def solve_wide(
    design: np.ndarray,
    weight: np.ndarray,
    pull: np.ndarray,
    ridge: float,
    solution: np.ndarray,
    gram: np.ndarray,
    chunk: np.ndarray,
) -> None:
    """Minimise Σ weight·s² − 2·pull·s for s = solution @ design, with a ridge on all but the first unknown.

    It spoils `weight`.
    """
    count = len(solution)
    for row in range(count):
        _fill(gram[row][: count + 1], 0.0)
        gram[row, row] = ridge if row else 0.0
    for start in range(0, len(pull), CHUNK):
        roots = weight[start : start + CHUNK]
        for i in range(len(roots)):
            roots[i] = np.sqrt(roots[i])
            chunk[i, count] = pull[start + i] / roots[i] if roots[i] else 0.0
        for row in range(count):
            values = design[row][start:]
            for i in range(len(roots)):
                chunk[i, row] = values[i] * roots[i]
        _add_products(gram, chunk[: len(roots)], 0, count, count + 1, 1.0)
    factorise(gram, count, count + 1)
    for row in range(count):
        solution[row] = gram[row, count]
    solve_upper(gram, solution)


@lean_subkernel
def factorise(upper: np.ndarray, height: int, width: int) -> None:
    """Cholesky's method, in place. A row that others determine becomes zero.

    Columns beyond `height` are right-hand sides, which are left needing only `solve_upper`.
    """
    for row in range(height):
        upper[row, -1] = 1e-13 * upper[row, row]  # the least pivot that is more than rounding error
    for row in range(height):
        done, own = row - row % TILE_HEIGHT, upper[row][row:width]
        if done == row:
            _add_products(upper, upper[:row], row, row + 1, width, -1.0)
        for earlier in range(done, row):
            other = upper[earlier][row:]
            share = other[0]
            for i in range(len(own)):
                own[i] -= share * other[i]
        scale = 1 / np.sqrt(own[0]) if own[0] > upper[row, -1] else 0.0
        for i in range(len(own)):
            own[i] *= scale


@lean_subkernel
def solve_upper(upper: np.ndarray, vector: np.ndarray) -> None:
    for row in range(len(vector) - 1, -1, -1):
        rest = vector[row] - dot(vector[row + 1 :], upper[row][row + 1 :])
        vector[row] = rest / upper[row, row] if upper[row, row] else 0.0


@inlined
def into_span(features: np.ndarray, size: int, places: np.ndarray) -> None:
    """With fewer patients than features, the best plane lies in their span. Find their `places` on its axes."""
    for axis in range(size):
        _fill(places[axis][:size], 0.0)
    _add_products(places, features, 0, size, size, 1.0)
    factorise(places, size, size)
    for axis in range(size):
        _fill(places[axis][:axis], 0.0)


@inlined
def out_of_span(features: np.ndarray, places: np.ndarray, normal: np.ndarray, scratch: np.ndarray) -> None:
    """Turn a normal on those axes, of which there are as many as `scratch` is long, into one on the features."""
    for i in range(len(scratch)):
        scratch[i] = normal[i]
    solve_upper(places, scratch)
    for feature in range(len(normal)):
        normal[feature] = dot(scratch, features[feature])
