"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, DTypeLike

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def kernel(function: Function) -> Function:
    """Compile a serial kernel that Python calls, and that threads can run side by side."""
    try:
        return cast(Function, njit(cache=True, no_cfunc_wrapper=True, **_OPTIONS)(function))
    except RuntimeError:  # no writable folder for the cache
        return cast(Function, njit(no_cfunc_wrapper=True, **_OPTIONS)(function))


def subkernel(function: Function) -> Function:
    """Compile a function that only kernels call. Without a Python entry point it compiles faster."""
    return cast(Function, njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function))


def kernel_array(values: ArrayLike, dtype: DTypeLike = np.float64) -> np.ndarray:
    """A writable, contiguous array: any other kind would compile each kernel a second time."""
    return np.require(values, dtype, ["C_CONTIGUOUS", "ALIGNED", "WRITEABLE", "ENSUREARRAY"])
