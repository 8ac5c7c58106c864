"""Eight numbers that a kernel handles as one, for work that numba's loops cannot vectorise.

They take + − * / with each other and with plain numbers. In Python they are NumPy arrays, and each function's body says
what it means. In a kernel they are one of LLVM's vectors, which it fits to the registers of any processor.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_item_pointer, get_or_insert_function
from numba.extending import lower_builtin, models, register_model, type_callable

from survcore.runtime.compile import lean_subkernel

LANES = 8
TILE_HEIGHT = 6  # as many sums as fit in the registers of a processor without AVX-512
Lanes: TypeAlias = Any
Place: TypeAlias = int | np.integer


def lane_zeros(height: int, width: int = LANES) -> np.ndarray:
    """A matrix whose rows start on cache lines, if `width` is a multiple of LANES."""
    cells = np.zeros(height * width + LANES)
    return cells[-cells.ctypes.data // 8 % LANES :][: height * width].reshape(height, width)


def load(matrix: np.ndarray, row: Place, column: Place = 0) -> Lanes:
    """`matrix` is C-contiguous, and holds floats or unsigned whole numbers. Places cannot count from the end."""
    return matrix[row, column : column + LANES].astype(float)


def store(lanes: Lanes, matrix: np.ndarray, row: Place, column: Place = 0) -> None:
    matrix[row, column : column + LANES] = lanes


def spread(number: float) -> Lanes:
    return np.full(LANES, number, float)


def larger(lanes: Lanes, other: Lanes | float) -> Lanes:
    return np.where(lanes > other, lanes, other)


def smaller(lanes: Lanes, other: Lanes | float) -> Lanes:
    return np.where(lanes < other, lanes, other)


def highest(lanes: Lanes) -> float:
    return lanes.max()


def frexp(lanes: Lanes) -> tuple[Lanes, Lanes]:
    """Positive numbers as fractions and powers of two."""
    return np.frexp(lanes)


@lean_subkernel
def tile(left: np.ndarray, right: np.ndarray, row: int, column: int) -> tuple[Lanes, ...]:
    """TILE_HEIGHT rows of `left @ right`, from this row and column. Any past the end repeat the last."""
    last = len(left) - 1
    u, v, w, x, y = min(row + 1, last), min(row + 2, last), min(row + 3, last), min(row + 4, last), min(row + 5, last)
    a = b = c = d = e = f = spread(0.0)
    for i in range(len(right)):
        across = load(right, i, column)
        a, b, c = a + left[row, i] * across, b + left[u, i] * across, c + left[v, i] * across
        d, e, f = d + left[w, i] * across, e + left[x, i] * across, f + left[y, i] * across
    return a, b, c, d, e, f


class _LanesType(types.Type):
    """From here on, numba is told how to compile the functions above."""


_LANES, _VECTOR = _LanesType("Lanes"), ir.VectorType(ir.DoubleType(), LANES)
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    first = builder.insert_element(_VECTOR(None), context.cast(builder, value, kind, types.float64), ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _address(context: Any, builder: Any, values: Any, kinds: Any) -> Any:
    """Of the cells named by a matrix, a row and perhaps a column."""
    place = [context.cast(builder, value, kind, types.intp) for value, kind in zip(values[1:], kinds[1:], strict=True)]
    matrix = context.make_array(kinds[0])(context, builder, values[0])
    cell = get_item_pointer(context, builder, kinds[0], matrix, [*place, place[0].type(0)][:2])
    return builder.bitcast(cell, ir.VectorType(context.get_data_type(kinds[0].dtype), LANES).as_pointer())


def _compile_pairwise(function: Callable[..., Any], emit: Callable[[Any, Any, Any], Any]) -> None:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(_vector(context, builder, *each) for each in zip(values, signature.args, strict=True)))

    type_callable(function)(lambda _: lambda first, second: _LANES if _LANES in (first, second) else None)
    for kinds in (_LANES, _LANES), (_LANES, types.Number), (types.Number, _LANES):
        lower_builtin(function, *kinds)(lower)


_compile_pairwise(operator.add, lambda builder, a, b: builder.fadd(a, b))
_compile_pairwise(operator.sub, lambda builder, a, b: builder.fsub(a, b))
_compile_pairwise(operator.mul, lambda builder, a, b: builder.fmul(a, b))
_compile_pairwise(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_compile_pairwise(larger, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_compile_pairwise(smaller, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))

type_callable(load)(lambda _: lambda matrix, row, column=None: _LANES if matrix.layout == "C" else None)
type_callable(store)(lambda _: lambda lanes, matrix, row, column=None: types.none if matrix.layout == "C" else None)
type_callable(spread)(lambda _: lambda number: _LANES)
type_callable(highest)(lambda _: lambda lanes: types.float64)
type_callable(frexp)(lambda _: lambda lanes: types.UniTuple(_LANES, 2))


@lower_builtin(load, types.VarArg(types.Any))
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    cells = builder.load(_address(context, builder, values, signature.args), align=1)
    return cells if cells.type == _VECTOR else builder.uitofp(cells, _VECTOR)


@lower_builtin(store, types.VarArg(types.Any))
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.store(values[0], _address(context, builder, values[1:], signature.args[1:]), align=1)
    return context.get_dummy_value()


@lower_builtin(spread, types.Number)
def _spread(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _vector(context, builder, values[0], signature.args[0])


@lower_builtin(highest, _LANES)
def _highest(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = ir.FunctionType(ir.DoubleType(), [_VECTOR])
    reduction = get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fmax.v{LANES}f64")
    return builder.call(reduction, values, fastmath=["nnan"])


@lower_builtin(frexp, _LANES)
def _frexp(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    whole = ir.VectorType(ir.IntType(64), LANES)
    bits = builder.bitcast(values[0], whole)
    power = builder.sub(builder.lshr(bits, whole(52)), whole(1022))
    fraction = builder.bitcast(builder.sub(bits, builder.shl(power, whole(52))), _VECTOR)
    return context.make_tuple(builder, signature.return_type, [fraction, builder.sitofp(power, _VECTOR)])
