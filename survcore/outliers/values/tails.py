"""How far the most extreme values of each column lie beyond the tail that the others trace.

In an exponential tail the k-th gap from the top, times k, has one scale throughout (Rényi). That scale is read from the
gaps just inside each value, so a long tail excuses its own extremes, and only a value cut off from the rest stands out.
"""

from typing import NamedTuple

import numpy as np

MIN_VALUES = 20
MOST_WRONG = 0.05  # of a column, on one side: anything commoner is a feature of the cohort
NEAR = 20  # the gaps that give the scale
SET_ASIDE = 4  # this many extremes are judged together, whatever the gaps between them
CUT = 6.0  # scales: a gap this wide sets aside all the values beyond it, so that they cannot mask one another


def most_wrong(known: np.ndarray) -> np.ndarray:
    return np.maximum(np.minimum(5, known // 10), (MOST_WRONG * known).astype(int))


class Overshoot(NamedTuple):
    """Columns by places, from the most extreme inwards. A place that is not judged has a size of 0."""

    size: np.ndarray  # how far past the last trusted value, in scales
    beyond: np.ndarray  # how many values lie past that one, which is also its own place
    scale: np.ndarray

    def expected(self, bonus: np.ndarray | float = 0.0) -> np.ndarray:
        """How many sound values would lie as far out, allowing for the uncertainty of the scale."""
        return self.beyond * (1 + (self.size + bonus) / NEAR) ** -NEAR


class Tail:
    """`values` fall along each row, with NaN last. `nearest` is each of them, less one step of rounding."""

    def __init__(self, values: np.ndarray, nearest: np.ndarray, known: np.ndarray, least_scale: float = 1e-12) -> None:
        places = self.places = np.arange(1, most_wrong(known.max()).clip(1) + 1)
        gaps = np.nan_to_num(values[:, :-1] - values[:, 1:]) * np.arange(1, values.shape[1])
        totals, known = gaps.cumsum(axis=1), known[:, None]

        def mean_gap(width: np.ndarray) -> np.ndarray:
            """Of those inside each place: first as the values stand, then as if the outer ones were not there."""
            ends = np.minimum(places + width, totals.shape[1])
            total = np.take_along_axis(totals, ends - 1, 1) - totals[:, places - 1]
            reach = values[:, places] - np.take_along_axis(values, ends, 1)
            return np.array([total, total - places * reach]) / width.clip(1)

        near, wide = mean_gap(np.maximum(np.minimum(NEAR, known // 3), places)), mean_gap(known // 4)
        self._values, self._nearest, self._most = values, nearest[:, places - 1], most_wrong(known)
        rounding = np.fmax(*((values - nearest)[:, at] for at in (places, [0])))
        self._scale, self._own_scale = np.fmax(np.fmax(near, wide / 2), rounding / 4).clip(least_scale)
        self._judged = (places <= self._most) & (known >= MIN_VALUES)
        self._gaps = (self._nearest - values[:, places]) * self._judged
        cuts = self._judged & (self._gaps * places.clip(max=4) > CUT * self._scale)
        self.cut = (cuts * places).max(axis=1, keepdims=True)  # how many values lie past the innermost wide gap

    def excess(self, aside: int = 0) -> Overshoot:
        """Each value against those inside it, leaving out any past a wide gap and at least `aside` in all."""
        beyond = np.maximum(np.maximum(self.cut, np.minimum(aside, self._most)), self.places)
        cut_off = (beyond == self.cut) & (beyond > 1)
        scale = np.where(cut_off, *(np.take_along_axis(each, beyond - 1, 1) for each in (self._own_scale, self._scale)))
        size = (self._nearest - np.take_along_axis(self._values, beyond, 1)) / scale
        return Overshoot(np.nan_to_num(size).clip(0) * self._judged, beyond, scale)

    def cut_off(self) -> np.ndarray:
        """For each value, the chance of as wide a gap as the clearest that parts it and others from their column.

        A gap is evidence in proportion to the number of values beyond it, which `excess` does not take it to be.
        """
        size = np.nan_to_num(self._gaps * self.places / self._own_scale).clip(0)
        chance = np.where(self.places > 1, self.places * (1 + size / NEAR) ** -NEAR, np.inf)
        return np.minimum.accumulate(chance[:, ::-1], axis=1)[:, ::-1]
