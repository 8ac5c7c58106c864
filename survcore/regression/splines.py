"""A number's effect as a natural cubic spline: smooth between four knots, and straight beyond them."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from survcore.runtime import InputError

KNOT_QUANTILES = (0.05, 0.35, 0.65, 0.95)  # Harrell's
FEWEST_OTHERS = 10  # patients who differ from the commonest value


class Spline(NamedTuple):
    knots: np.ndarray

    @classmethod
    def of(cls, column: pd.Series) -> "Spline":
        if column.dtype.kind not in "iuf":
            raise InputError(f"{column.name!r} is not a number, so it cannot have a curve. Take it off that list.")
        known = column.dropna().to_numpy(float)
        values, counts = np.unique(known, return_counts=True)
        if len(values) < 3:
            raise InputError(f"{column.name!r} has too few different values for a curve. Take it off that list.")
        # Of a few values, each knot must be one, or the terms could outnumber them.
        method: Literal["linear", "nearest"] = "linear" if len(values) > 4 else "nearest"
        knots = np.unique(np.quantile(known, KNOT_QUANTILES, method=method))
        if len(knots) < 3:  # most patients share one value, such as zero: that is a knot, and the others' give the rest
            commonest = values[counts.argmax()]
            others = known[known != commonest]
            if len(others) < FEWEST_OTHERS:
                raise InputError(f"Too few patients differ in {column.name!r} for a curve. Take it off that list.")
            knots = np.union1d(commonest, np.quantile(others, [0.35, 0.65, 0.95], method=method))
        if len(knots) < 3:
            knots = values[[0, len(values) // 2, -1]]
        return cls(knots)

    def basis(self, values: np.ndarray) -> np.ndarray:
        """Values by knots but the first. A column's coefficient is the curve's height at its knot, above the first."""
        piece = np.searchsorted(self.knots, values, "right")
        past = (values - self.knots[(piece - 1).clip(0)])[:, None]
        cube, square, slope, height = self._pieces()[:, :, 1:].take(piece, axis=1)
        return ((cube * past + square) * past + slope) * past + height

    @property
    def bends(self) -> np.ndarray:
        """Combinations of the coefficients that are all zero for a straight line."""
        slopes = np.diff(self.basis(self.knots), axis=0) / np.diff(self.knots)[:, None]
        return np.diff(slopes, axis=0) * np.ptp(self.knots)

    def _pieces(self) -> np.ndarray:
        """Falling powers by pieces by knots: each knot's curve before the first knot, and after each.

        Truncated powers would be shorter, but lose half their digits when a skewed number's knots crowd together.
        """
        heights, gaps = np.eye(len(self.knots)), np.diff(self.knots)[:, None]
        chords, squares, flat = np.diff(heights, axis=0) / gaps, np.zeros_like(heights), np.zeros(len(heights))
        smoothness = (gaps[:-1] * (heights[:-2] + 2 * heights[1:-1]) + gaps[1:] * (2 * heights[1:-1] + heights[2:])) / 3
        squares[1:-1] = np.linalg.solve(smoothness[:, 1:-1], np.diff(chords, axis=0))
        cubes, slopes = np.diff(squares, axis=0) / (3 * gaps), chords - gaps * (2 * squares[:-1] + squares[1:]) / 3
        last_slope = chords[-1] + gaps[-1] * squares[-2] / 3
        return np.array(
            [[flat, *cubes, flat], [flat, *squares], [slopes[0], *slopes, last_slope], [heights[0], *heights]]
        )
