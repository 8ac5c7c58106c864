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
        from scipy.interpolate import CubicSpline

        curves = CubicSpline(self.knots, np.eye(len(self.knots))[:, 1:], bc_type="natural")
        inside = values.clip(self.knots[0], self.knots[-1])
        return curves(inside) + curves(inside, 1) * (values - inside)[:, None]

    @property
    def bends(self) -> np.ndarray:
        """Combinations of the coefficients that are all zero for a straight line."""
        slopes = np.diff(self.basis(self.knots), axis=0) / np.diff(self.knots)[:, None]
        return np.diff(slopes, axis=0) * np.ptp(self.knots)
