"""A number's effect as a natural cubic spline: smooth between four knots, and straight beyond them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.runtime import InputError

KNOT_QUANTILES = (0.05, 0.35, 0.65, 0.95)  # Harrell's


class Spline(NamedTuple):
    knots: np.ndarray

    @classmethod
    def of(cls, column: pd.Series) -> "Spline":
        if column.dtype.kind not in "iuf":
            raise InputError(f"{column.name!r} is not a number, so it cannot have a curve. Take it off that list.")
        known = column.dropna().to_numpy(float)
        knots = np.unique(np.quantile(known, KNOT_QUANTILES)) if len(np.unique(known)) > 4 else known[:0]
        if len(knots) < 3:
            raise InputError(f"{column.name!r} has too few different values for a curve. Take it off that list.")
        return cls(knots)

    def basis(self, values: np.ndarray) -> np.ndarray:
        """Values by knots but the first. A column's coefficient is the curve's height at its knot, above the first."""
        return self._truncated_powers(values) @ np.linalg.inv(self._truncated_powers(self.knots))[:, 1:]

    @property
    def bends(self) -> np.ndarray:
        """Combinations of the coefficients that are all zero for a straight line."""
        slopes = np.diff(self.basis(self.knots), axis=0) / np.diff(self.knots)[:, None]
        return np.diff(slopes, axis=0) * np.ptp(self.knots)

    def _truncated_powers(self, values: np.ndarray) -> np.ndarray:
        """A constant, a line and a bend for each inner knot (Hastie and others 2009, section 5.2.1)."""
        x, knots = ((each - self.knots[0]) / np.ptp(self.knots) for each in (values[:, None], self.knots[:-1]))
        # Past the last knot the cubes cancel, and are left out so that a far value keeps its digits.
        cubes = (x.clip(max=1) - knots).clip(0) ** 3 / (1 - knots) + 3 * (1 - knots) * (x - 1).clip(0)
        return np.c_[np.ones(len(x)), x, cubes[:, :-1] - cubes[:, -1:]]
