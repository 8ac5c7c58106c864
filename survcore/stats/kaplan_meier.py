"""Step curves and the Kaplan-Meier estimate."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

# Products of fractions land beside one half, not on it.
MEDIAN_LEVEL = 0.5 + 1e-9


class Curve(NamedTuple):
    """A right-continuous step curve that is 1 before its first time."""

    times: np.ndarray
    survival: np.ndarray

    def at(self, times: ArrayLike, side: Literal["left", "right"] = "right") -> np.ndarray:
        """The curve at `times`; with side="left", just before them."""
        return np.r_[1.0, self.survival][np.searchsorted(self.times, np.asarray(times), side)]

    @property
    def median(self) -> float:
        """The first time at which the curve is at or below one half; infinite if it is not reached."""
        reached = self.times[self.survival <= MEDIAN_LEVEL]
        return float(reached[0]) if len(reached) else np.inf


def kaplan_meier(time: np.ndarray, event: np.ndarray, weight: np.ndarray | None = None) -> Curve:
    """The Kaplan-Meier curve, with a step at each distinct event time. Weights must be positive."""
    times, position = np.unique(time, return_inverse=True)
    at_risk = np.bincount(position, weight)[::-1].cumsum()[::-1]
    events = np.bincount(position, event if weight is None else event * weight)
    steps = events > 0
    return Curve(times[steps], np.cumprod(1 - events[steps] / at_risk[steps]))
