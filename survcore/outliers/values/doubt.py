"""What every check of the values reports."""

import math
from typing import NamedTuple

import numpy as np

WRONG = 0.02  # a value looks wrong if a sound cohort would hold one like it with no more than this chance
UNUSUAL = 0.2  # added to the chance of a value that is to be ranked, but not called wrong
WORTH_A_LOOK = 10.0  # a value is not worth reporting if a sound cohort would hold more than this many


class Doubt(NamedTuple):
    row: int
    column: str
    value: str
    chance: float  # about how many such values a sound cohort of this size and width would hold
    reason: str
    suggestion: str = ""


def swapped_values(row: int, chance: float, one: tuple[str, str], other: tuple[str, str]) -> Doubt:
    """Each pair is a column and its value. That two oddities mend each other makes chance a poorer explanation."""
    reason = f"{' is '.join(one)} and {' is '.join(other)}. They may be swapped."
    return Doubt(row, *one, chance / 10, reason, other[1])


def typed(number: float) -> str:
    """A number as the file is likely to show it."""
    digits = max(5, math.floor(math.log10(abs(number))) + 1) if number else 1
    return (
        f"{number:g}" if digits > 15 else np.format_float_positional(number + 0.0, digits, fractional=False, trim="-")
    )
