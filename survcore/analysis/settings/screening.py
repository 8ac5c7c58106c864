"""Settings for the search for outliers."""

import math
from dataclasses import dataclass

from survcore.analysis.settings.kinds import Kind, setting, several, whole

MAX_BOOTSTRAP = 100_000


def read_range(text: str) -> tuple[str, tuple[float | None, float | None]]:
    """As in "Age=18:100", or "Age=18:" for no upper limit. Anything else is a ValueError."""
    name, _, ends = text.rpartition("=")
    low, high = (float(end) if end.strip() else None for end in ends.split(":"))
    given = [end for end in (low, high) if end is not None]
    if not (name and given and all(map(math.isfinite, given)) and given[0] <= given[-1]):
        raise ValueError(text)
    return name, (low, high)


def write_range(name: str, low: float | None, high: float | None) -> str:
    return f"{name}=" + ":".join("" if end is None else f"{end:.15g}" for end in (low, high))


def _is_range(value: object) -> bool:
    try:
        return isinstance(value, str) and bool(read_range(value))
    except ValueError:
        return False


RANGE = Kind(_is_range, "a range", {"metavar": "COLUMN=LOW:HIGH"})


@dataclass(frozen=True, kw_only=True)
class ScreeningSettings:
    n_bootstrap: int = setting(1000, whole(20, MAX_BOOTSTRAP), "DBHT's samples a side; default 1000")
    allowed_ranges: tuple[str, ...] = setting(
        (),
        several(RANGE, "a list of ranges such as Age=18:100 or Weight=30:, with the lower limit first"),
        "values outside these look wrong, and those inside do not; either limit may be left out",
    )
