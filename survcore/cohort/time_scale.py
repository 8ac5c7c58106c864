"""Times as people read them. Computations stay in the file's unit."""

import math
from typing import NamedTuple, TypeVar

import numpy as np

from survcore.cohort.wording import short_number

DAYS_IN = {"minutes": 1 / 1440, "hours": 1 / 24, "days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}

Times = TypeVar("Times", float, np.ndarray)


class TimeScale(NamedTuple):
    """The unit to show, how many of it make one of the file's, and where the axis ends (in the file's unit)."""

    unit: str | None = None
    factor: float = 1.0
    end: float | None = None
    file_unit: str | None = None
    since_landmark: bool = False

    @classmethod
    def between(cls, file_unit: str | None, shown_unit: str | None, end: float | None = None) -> "TimeScale":
        if file_unit in DAYS_IN and shown_unit in DAYS_IN:
            return cls(shown_unit, DAYS_IN[file_unit] / DAYS_IN[shown_unit], end, file_unit)
        return cls(file_unit, 1.0, end, file_unit)

    @property
    def as_recorded(self) -> "TimeScale":
        """In the file's own unit, for a time that someone may look up in the file."""
        return self._replace(unit=self.file_unit or self.unit, factor=1.0)

    @property
    def name(self) -> str:
        return self.unit or "time units"

    @property
    def label(self) -> str:
        return f"Time{' since the landmark' * self.since_landmark} ({self.unit or 'unit not stated'})"

    def show(self, times: Times) -> Times:
        return times * self.factor

    def number(self, time: float) -> str:
        """The same as `format`, without the unit."""
        return short_number(self.show(time), is_time=True) if math.isfinite(time) else "not reached"

    def format(self, time: float) -> str:
        """Such as "310 days", or "not reached" for an infinite time."""
        number = self.number(time)
        unit = self.name.removesuffix("s") if number == "1" else self.name
        return f"{number} {unit}" if math.isfinite(time) else number

    def condition(self, start: float) -> str:
        """What follows the name of an estimate that is for those still free of any event at `start`."""
        return f", if event-free at {self.format(start)}" if start else ""

    def format_both(self, time: float) -> str:
        """Such as "2.09 years (764 days)", where the file has another unit than that shown."""
        shown, recorded = self.format(time), self.as_recorded.format(time)
        return shown if shown == recorded else f"{shown} ({recorded})"


def usual_unit(file_unit: str | None, longest: float) -> str | None:
    """Years or months for a long follow-up that was recorded in a short unit, since results are quoted in those."""
    if file_unit not in DAYS_IN or DAYS_IN[file_unit] >= DAYS_IN["months"]:
        return file_unit
    years = longest * DAYS_IN[file_unit] / DAYS_IN["years"]
    return "years" if years >= 3 else "months" if years >= 0.5 else file_unit


def round_times(end: float, most: int = 6, steps: tuple[float, ...] = (1, 2, 5)) -> np.ndarray:
    """At most `most` evenly spaced round numbers after zero, up to `end`."""
    if end <= 0:
        return np.empty(0)
    magnitude = 10.0 ** math.floor(math.log10(end / most))
    step = next(magnitude * size for size in (*steps, 10, 20) if end // (magnitude * size) <= most)
    return step * np.arange(1, end // step + 1)


def usual_horizons(unit: str | None, limit: float) -> list[float]:
    """1, 3 and 5 years where follow-up allows; otherwise round times. In the file's unit, up to `limit`."""
    if unit in DAYS_IN:
        year = DAYS_IN["years"] / DAYS_IN[unit]
        for years in (1, 3, 5), (1, 2), (0.25, 0.5, 1):
            horizons = [count * year for count in years if count * year <= limit]
            if len(horizons) >= 2:
                return horizons
    return round_times(limit, 4).tolist()
