"""How far the most extreme values of each column lie beyond the tail that the others trace.

In an exponential tail the k-th gap from the top, times k, has one scale throughout (Rényi). That scale is read from the
gaps just inside each value, so a long tail excuses its own extremes, and only a value cut off from the rest stands out.
"""

from typing import NamedTuple

import numpy as np

MIN_VALUES = 20
MOST_WRONG = 0.05  # of a column, on one side: anything commoner is a feature of the cohort
NEAR = 20  # the gaps that give the scale
CUT = 6.0  # scales: a gap this wide sets aside all the values beyond it, so that they cannot mask one another


def most_wrong(known: np.ndarray) -> np.ndarray:
    return np.maximum(np.minimum(5, known // 10), (MOST_WRONG * known).astype(int))


class Tail(NamedTuple):
    """Columns by places, from the most extreme inwards. A place that is not judged has an excess of 0."""

    excess: np.ndarray  # beyond `edge`, in scales
    beyond: np.ndarray  # how many values lie past `edge`, which is also the edge's own place
    scale: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, nearest: np.ndarray, known: np.ndarray) -> "Tail":
        """`values` fall along each row, with NaN last. `nearest` is each of them, less one step of rounding."""
        places = np.arange(1, most_wrong(known.max(initial=MIN_VALUES)) + 1)
        gaps = np.nan_to_num(values[:, :-1] - values[:, 1:]) * np.arange(1, values.shape[1])
        totals, known = gaps.cumsum(axis=1), known[:, None]

        def mean_gap(width: np.ndarray) -> np.ndarray:
            ends = np.minimum(places + width, totals.shape[1]) - 1
            return (np.take_along_axis(totals, ends, 1) - totals[:, places - 1]) / width.clip(1)

        near, wide = mean_gap(np.maximum(np.minimum(NEAR, known // 3), places)), mean_gap(known // 4 + 0 * places)
        scale = np.fmax(np.fmax(near, wide / 2), (values - nearest)[:, places] / 4).clip(1e-12)
        judged = (places <= most_wrong(known)) & (known >= MIN_VALUES)
        cuts = judged & ((nearest[:, places - 1] - values[:, places]) * places.clip(max=4) > CUT * scale)
        beyond = np.maximum((cuts * places).max(axis=1, keepdims=True), places)
        scale = np.take_along_axis(scale, beyond - 1, 1)
        excess = (nearest[:, places - 1] - np.take_along_axis(values, beyond, 1)) / scale
        return cls(np.nan_to_num(excess).clip(0) * judged, beyond, scale)

    def expected(self, bonus: np.ndarray | float = 0.0) -> np.ndarray:
        """How many sound values would lie as far out, allowing for the uncertainty of the scale."""
        return self.beyond * (1 + (self.excess + bonus) / NEAR) ** -NEAR
