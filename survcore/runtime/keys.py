"""A key for all that a function carries with it, so that nobody has to list what a result depends on."""

from collections.abc import Hashable
from dataclasses import is_dataclass
from functools import partial
from numbers import Number
from types import FunctionType, MethodType
from typing import Any

import numpy as np


def key_of(value: Any) -> Hashable:
    """Plain values, containers and arrays count by value, and frames, cohorts, results and the rest by identity.

    A function counts as its code, its defaults and what it closes over. Its globals are taken to be constants.
    """
    match value:
        case None | str() | bytes() | Number() | np.generic():
            return value
        case FunctionType():
            closed_over = [cell.cell_contents for cell in value.__closure__ or ()]
            return value.__code__, key_of((closed_over, value.__defaults__, value.__kwdefaults__))
        case partial():
            return key_of((value.func, value.args, value.keywords))
        case MethodType():
            return key_of((value.__func__, value.__self__))
        case tuple() | list():
            return type(value), *map(key_of, value)
        case dict():
            return dict, *map(key_of, value.items())
        case set() | frozenset():
            return frozenset(value)
        case np.ndarray():
            return value.dtype.str, value.shape, key_of(value.tolist()) if value.dtype.hasobject else value.tobytes()
    if is_dataclass(type(value)) and not value.__dataclass_params__.frozen:
        raise TypeError(f"A result cannot read this {type(value).__name__}, which may change. Take out what it needs.")
    return _Identity(value)


class _Identity:
    """It holds on to the object, so that no other can take its address."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)
