"""Dataclasses and named tuples back from the plain values that JSON holds, with every type checked."""

from dataclasses import is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

_field_types = cache(get_type_hints)


def from_json(kind: Any, value: Any) -> Any:
    """A value from JSON as this type, or a TypeError."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin is UnionType or NoneType in parts:
        return None if value is None else from_json(parts[0], value)
    if isinstance(kind, type) and (is_dataclass(kind) or hasattr(kind, "_fields")):
        return kind(**{name: from_json(_field_types(kind)[name], item) for name, item in value.items()})
    if origin is dict:
        return {name: from_json(parts[1], item) for name, item in value.items()}
    if origin is tuple and isinstance(value, list | tuple):
        return tuple(from_json(parts[0], item) for item in value)
    if kind is Any or (not origin and isinstance(value, int | float if kind is float else kind)):
        return value
    raise TypeError(kind)
