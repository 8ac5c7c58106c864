"""How kernels are compiled."""

import zlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

Function = TypeVar("Function", bound=Callable[..., Any])

# numba's type hints leave out options that it takes.
njit: Any = numba.njit
config: Any = numba.config

_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    # Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
    "fastmath": {"reassoc", "contract", "nsz"},
    # A function that stays a call is compiled twice, alone and with its caller, and the two may order a sum
    # differently. The run that compiles would use the first, and every run from the cache the second.
    "forceinline": True,
}


def kernel(function: Function, **options: bool) -> Function:
    """Compile a serial kernel that Python calls, and that threads can run side by side."""
    if config.DISABLE_JIT:  # NUMBA_DISABLE_JIT=1, for debugging
        return function
    try:
        compiled = njit(cache=True, no_cfunc_wrapper=True, **_OPTIONS, **options)(function)
    except RuntimeError:  # no writable folder for the cache
        return cast(Function, njit(no_cfunc_wrapper=True, **_OPTIONS, **options)(function))
    # numba watches only the kernel's own file, and would go on running an old subkernel after an upgrade.
    index = compiled._cache._cache_file
    folders = (Path(source).parent for source in (function.__code__.co_filename, __file__))
    index._source_stamp = index._source_stamp, *map(_subkernel_stamp, folders)
    index._load_index = partial(_unless_outdated, index._load_index)
    return cast(Function, compiled)


def _unless_outdated(load_index: Callable[[], dict[Any, str]]) -> dict[Any, str]:
    """numba unpickles an index before it checks its age, and an old one can name a class that is gone."""
    try:
        return load_index()
    except (AttributeError, ImportError):
        return {}


def subkernel(function: Function, **options: bool) -> Function:
    """Compile a function that only kernels call. Without a Python entry point it compiles faster."""
    return cast(Function, njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS, **options)(function))


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates nothing. It skips reference counting, which threads would contend for."""
    return kernel(function, _nrt=False)


def lean_subkernel(function: Function) -> Function:
    return subkernel(function, _nrt=False)


def inlined(function: Function) -> Function:
    """A subkernel that is pasted into its caller. Otherwise each layer of calls optimises all below it once more."""
    return cast(Function, njit(inline="always")(function))


@cache
def _subkernel_stamp(folder: Path) -> int:
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    return zlib.crc32(b"".join(source for source in sources if b"subkernel" in source or b"inlined" in source))


def kernel_array(values: ArrayLike, dtype: DTypeLike = np.float64) -> np.ndarray:
    """A writable, contiguous array: any other kind would compile each kernel a second time."""
    return np.require(values, dtype, ["C_CONTIGUOUS", "ALIGNED", "WRITEABLE", "ENSUREARRAY"])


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
