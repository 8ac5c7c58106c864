"""Sums of products of columns, which are most of the work of a split.

BLAS may be built for an older processor than it runs on, and numba's loops cannot keep a block of sums in registers.
So one tile is spelt out in LLVM's vectors, which it fits to any processor.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from survcore.runtime.compile import lean_subkernel

# A tile's sums must fit in the registers. Each is added up in the same order whatever the tile's shape.
TILE_HEIGHT, TILE_WIDTH = 4, 16 if binding.get_host_cpu_features().get("avx512f") else 8


def tiled_zeros(height: int, width: int) -> np.ndarray:
    """With room for whole tiles and then spare columns. Rows start on cache lines, an odd number of them apart."""
    height, width = height + TILE_HEIGHT, -(-width // 16) * 16 + 8
    cells = np.zeros(height * width + 8)
    return cells[-cells.ctypes.data // 8 % 8 :][: height * width].reshape(height, width)


@lean_subkernel
def add_products(total: np.ndarray, values: np.ndarray, height: int, width: int) -> None:
    """Add valuesᵀ·values to `total[:height, :width]`, on and above the diagonal. Cells around those are spoilt."""
    for column in range(0, width, TILE_WIDTH):
        for row in range(0, height if height < column + TILE_WIDTH else column + TILE_WIDTH, TILE_HEIGHT):
            add_tile(total, values, row, column, 1.0)


def add_tile(total: np.ndarray, values: np.ndarray, row: int, column: int, sign: float) -> None:
    """Both arrays come from `tiled_zeros`. Kernels run `_compile_tile`'s code in place of this."""
    rows, columns = slice(row, row + TILE_HEIGHT), slice(column, column + TILE_WIDTH)
    total[rows, columns] += sign * values[:, rows].T @ values[:, columns]


@type_callable(add_tile)
def _type_tile(context: Any) -> Any:
    return lambda total, values, row, column, sign: types.none


@lower_builtin(add_tile, types.Array, types.Array, types.Integer, types.Integer, types.Float)
def _compile_tile(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    total, values = (context.make_array(signature.args[k])(context, builder, arguments[k]) for k in (0, 1))
    row, column, sign = arguments[2:]
    vector = ir.VectorType(ir.DoubleType(), TILE_WIDTH)

    def cell(array: Any, i: Any, j: Any) -> Any:
        return builder.gep(array.data, [builder.add(builder.mul(i, builder.extract_value(array.shape, 1)), j)])

    def cells(array: Any, i: Any) -> Any:
        return builder.bitcast(cell(array, i, column), vector.as_pointer())

    def add_multiple(sums: Any, number: Any, numbers: Any) -> None:
        first = builder.insert_element(vector(None), number, ir.IntType(32)(0))
        repeated = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), TILE_WIDTH)(None))
        product = builder.fmul(repeated, numbers, flags=["contract"])
        builder.store(builder.fadd(builder.load(sums, align=8), product, flags=["contract"]), sums, align=8)

    rows = [builder.add(row, row.type(down)) for down in range(TILE_HEIGHT)]
    tile = [cgutils.alloca_once_value(builder, vector(None)) for _ in rows]
    with cgutils.for_range(builder, builder.extract_value(values.shape, 0)) as loop:
        across = builder.load(cells(values, loop.index), align=8)
        for i, sums in zip(rows, tile, strict=True):
            add_multiple(sums, builder.load(cell(values, loop.index, i)), across)
    for i, sums in zip(rows, tile, strict=True):
        add_multiple(cells(total, i), sign, builder.load(sums))
    return context.get_dummy_value()
