"""The ranges that the user allows."""

import math
from collections.abc import Mapping

from survcore.outliers.values.doubt import typed
from survcore.runtime import InputError

Ranges = Mapping[str, tuple[float | None, float | None]]


def limits(name: str, allowed: tuple[float | None, float | None]) -> tuple[float, float]:
    """The lowest and highest value, infinite where none is set."""
    try:
        low, high = (
            default if end is None else float(end) for end, default in zip(allowed, (-math.inf, math.inf), strict=True)
        )
    except (TypeError, ValueError):
        raise InputError(f"The allowed range of {name} must be two numbers, either of which may be None.") from None
    if not low <= high:
        raise InputError(f"The lowest allowed value of {name} must not be above the highest.")
    return low, high


def in_words(low: float, high: float) -> str:
    if math.isinf(low) or math.isinf(high):
        return f"at most {typed(high)}" if math.isinf(low) else f"at least {typed(low)}"
    return f"{typed(low)} to {typed(high)}"
