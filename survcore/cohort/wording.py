"""Numbers and lists as they stand in a sentence."""

import math
import os
import shlex
import subprocess
from collections.abc import Iterable

FIRST_YEAR, LAST_YEAR = 1850, 2100


def short_number(value: float, is_time: bool = False) -> str:
    """Three or four significant digits, and never an exponent. What may be a calendar year has no comma."""
    if FIRST_YEAR <= value <= LAST_YEAR and not is_time:
        return f"{value:.0f}"
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    decimals = max(1, 2 - math.floor(math.log10(abs(value)))) if value else 1
    return f"{value:,.{decimals}f}".rstrip("0").rstrip(".")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float, decimals: int = 0) -> str:
    return "–" if math.isnan(share) else f"{share:z.{decimals}%}"


def with_limits(value: float, lower: float, upper: float, style: str = ".0%") -> str:
    if math.isnan(value):
        return "–"
    low, high = (f"{limit:z{style}}".removesuffix("%") for limit in (lower, upper))
    return f"{value:z{style}}" + (f" ({low} to {high})" if lower < upper and low != high else "")


def p_value(p: float) -> str:
    return "–" if math.isnan(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"


def p_clause(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p_value(p)}"


def listing(items: Iterable[object], shown: int = 8) -> str:
    """As in "a, b and c", cut short if it is long."""
    words = [str(item) for item in items]
    if len(words) > shown:
        words = [*words[:shown], f"{len(words) - shown:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def command_words(words: Iterable[str]) -> str:
    """The words of a command, quoted for this computer's shell."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
