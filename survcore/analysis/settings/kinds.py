"""The kinds of value that a setting can take. Each says how it is checked, and how the command line reads it."""

import argparse
import math
from collections.abc import Callable, Collection
from dataclasses import field
from typing import Any, Literal, NamedTuple


class Kind(NamedTuple):
    accepts: Callable[[Any], bool]
    wanted: str  # completes "The setting must be"
    flag: dict[str, Any]  # keywords of argparse's add_argument
    # What it describes, and loses its meaning without. See `survcore.analysis.subjects`.
    tied_to: Literal["predictors", "clock", "endpoint", "time axis", "grouping"] | None = None


def setting(default: Any, kind: Kind, help: str) -> Any:
    """A field of `Settings`, and so a flag of `survcore report`. One that defaults to None may be None."""
    return field(default=default, metadata={"kind": kind, "help": help})


def whole(low: int, high: int) -> Kind:
    wanted = f"a whole number from {low} to {high}"
    return Kind(lambda value: isinstance(value, int) and low <= value <= high, wanted, {"type": int})


def one_of(options: Collection[str]) -> Kind:
    return Kind(lambda value: value in tuple(options), "one of " + ", ".join(options), {"choices": tuple(options)})


def several(kind: Kind, wanted: str) -> Kind:
    flag = kind.flag | {"nargs": "+", "action": "extend"}
    return Kind(lambda values: isinstance(values, tuple) and all(map(kind.accepts, values)), wanted, flag, kind.tied_to)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


NUMBER = Kind(_is_number, "a number", {"type": float, "metavar": "VALUE"})
TIME = Kind(
    lambda value: _is_number(value) and value > 0, "a positive time", {"type": float, "metavar": "TIME"}, "clock"
)
SWITCH = Kind(lambda value: isinstance(value, bool), "true or false", {"action": argparse.BooleanOptionalAction})
COLUMN = Kind(lambda value: isinstance(value, str), "a column's name", {"metavar": "COLUMN"}, "predictors")
