"""Levels that are ranges of a number, such as "<=20", "20-50" and ">50"."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

_RANGE = re.compile(
    r"(?:(?P<above>>=|≥|>|over)? ?(?P<low>\d+(?:\.\d+)?) ?(?P<onwards>\+|or more|[-–]|to)?)?"
    r" ?(?:(?P<below><=|≤|up to|<|under)? ?(?P<high>\d+(?:\.\d+)?))?(?: ?[a-z%]+)?"
)
_OPEN = ("<", "under", ">", "over")


class Range(NamedTuple):
    low: float
    high: float
    low_open: bool
    high_open: bool


def _range_of(level: str) -> Range | None:
    found = _RANGE.fullmatch(level.strip().lower())
    if not found or not (found["low"] or found["below"]):
        return None
    high = found["high"] or ("inf" if found["above"] or found["onwards"] else found["low"])
    return Range(float(found["low"] or "-inf"), float(high), found["above"] in _OPEN, found["below"] in _OPEN)


def cuts_between(levels: Sequence[str]) -> tuple[list[str], list[str]] | None:
    """The cuts that give these levels, and the levels in their order; None unless they are ranges that fit together."""
    ranges = {level: found for level in levels if (found := _range_of(level))}
    if len(ranges) < max(2, len(levels)) or all(each.low == each.high for each in ranges.values()):
        return None
    order, cuts = sorted(ranges, key=ranges.__getitem__), []
    for below, above in pairwise(map(ranges.__getitem__, order)):
        if not 0 <= above.low - below.high <= 1:
            return None
        # Where "20-50" meets "50-80", 50 goes as the first level's limit does.
        shared = above.low == below.high and not above.low_open and ranges[order[0]].high_open
        starts_above = below.high_open or (above.high == math.inf and not above.low_open) or shared
        cuts.append(f"<{above.low:.12g}" if starts_above else f"{below.high:.12g}")
    return cuts, order
