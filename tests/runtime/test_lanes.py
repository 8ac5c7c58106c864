import numpy as np
import pytest
from numba import njit

from survcore.runtime.lanes import frexp, highest, lane_zeros, larger, load, smaller, spread, store, tile


def use_everything(numbers, counts, out):
    a, b = load(numbers, 1, 3), load(counts, 2)
    fraction, power = frexp(a * a * 1e200)
    store((a + b) * 2 - 1 / a + (3 - b) / a, out, 0)
    store(larger(a, 0.0) + smaller(a, b) + spread(highest(a)), out, 1)
    store(fraction, out, 2)
    store(power, out, 2, 8)


def test_compiled_lanes_do_what_their_python_forms_do():
    rng, compiled, plain = np.random.default_rng(0), lane_zeros(3, 16), lane_zeros(3, 16)
    given = rng.normal(size=(2, 11)), rng.integers(256, size=(3, 8), dtype=np.uint8)
    njit(use_everything)(*given, compiled)
    use_everything(*given, plain)
    assert np.count_nonzero(plain) == 32
    np.testing.assert_allclose(compiled, plain, rtol=1e-14)


@njit
def store_tile(left, right, row, column, out):
    for down, lanes in enumerate(tile(left, right, row, column)):
        store(lanes, out, down)


@pytest.mark.parametrize(("row", "rows"), [(1, [1, 2, 3, 4, 5, 6]), (6, [6, 7, 8, 8, 8, 8])])
def test_a_tile_is_part_of_the_matrix_product(row, rows):
    rng, out = np.random.default_rng(0), lane_zeros(6)
    left, right = rng.normal(size=(9, 5)), rng.normal(size=(5, 12))
    store_tile(left, right, row, 2, out)
    np.testing.assert_allclose(out, (left @ right)[rows, 2:10])
