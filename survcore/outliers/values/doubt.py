"""What every check of the values reports, and the ranges that the user allows."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from survcore.runtime import InputError

WRONG = 0.02  # a value looks wrong if a sound cohort would hold one like it with no more than this chance
UNUSUAL = 0.2  # added to the chance of a value that is to be ranked, but not called wrong
WORTH_A_LOOK = 10.0  # a value is not worth reporting if a sound cohort would hold more than this many
NO_LIMITS = -math.inf, math.inf
Ranges = Mapping[str, tuple[float | None, float | None]]


class Doubt(NamedTuple):
    row: int | np.integer
    column: str
    value: str
    chance: float  # about how many such values a sound cohort of this size and width would hold
    reason: str
    suggestion: str = ""


def swapped_values(row: int | np.integer, chance: float, one: tuple[str, str], other: tuple[str, str]) -> Doubt:
    """Each pair is a column and its value. That two oddities mend each other makes chance a poorer explanation."""
    reason = f"{' is '.join(one)} and {' is '.join(other)}. They may be swapped."
    return Doubt(row, *one, chance / 10, reason, other[1])


def typed(number: float) -> str:
    """A number as the file is likely to show it: five digits, or all those before the point."""
    if abs(number) >= 1e15:
        return f"{number:g}"
    return np.format_float_positional(number + 0.0, max(5, len(str(int(abs(number))))), fractional=False, trim="-")


def limits(name: str, allowed: tuple[float | None, float | None]) -> tuple[float, float]:
    """The lowest and highest value, infinite where none is set."""
    try:
        low, high = (default if end is None else float(end) for end, default in zip(allowed, NO_LIMITS, strict=True))
    except (TypeError, ValueError):
        raise InputError(f"The allowed range of {name} must be two numbers, either of which may be None.") from None
    if not low <= high:
        raise InputError(f"The lowest allowed value of {name} must not be above the highest.")
    return low, high


def in_words(low: float, high: float) -> str:
    if math.isinf(low) or math.isinf(high):
        return f"at most {typed(high)}" if math.isinf(low) else f"at least {typed(low)}"
    return f"{typed(low)} to {typed(high)}"
