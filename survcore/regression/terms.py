"""The columns of a model of hazard ratios, and the comparison that each row of its table makes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from survcore.cohort.levels import SMALLEST_SHARED, level_counts
from survcore.regression.design import CoxDesign
from survcore.runtime import InputError, Progress

KNOT_QUANTILES = (0.05, 0.35, 0.65, 0.95)  # Harrell's
FEWEST_OTHERS = 10  # patients who differ from the commonest value
EVENTS_IN_REFERENCE = 5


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


class Row(NamedTuple):
    predictor: str
    level: str  # "" for a number
    reference: str
    columns: np.ndarray
    weights: np.ndarray  # the log hazard ratio is these times the coefficients of `columns`
    patients: int  # in the level; for a number, with a value
    events: int
    shareable: bool  # false if it tells of under five patients
    unit: float = 1.0  # of a number
    pair: str = ""  # such as "1 vs 0", for a number that has only two values, a unit apart

    @property
    def comparison(self) -> str:
        """Such as "III vs I" or "per 10"."""
        if self.level:
            return f"{self.level} vs {self.reference}"
        return self.pair or ("per unit" if self.unit == 1 else f"per {self.unit:,.10g}")

    @property
    def name(self) -> str:
        return f"{self.predictor}: {self.comparison}".removesuffix(": per unit")


@dataclass(frozen=True, eq=False)
class Comparisons:
    design: CoxDesign
    columns: dict[str, np.ndarray]  # of each predictor
    splines: dict[str, Spline]
    rows: list[Row]
    moved: list[str]  # the categories whose first level could not be the reference

    @classmethod
    def learn(
        cls,
        frame: pd.DataFrame,
        event: np.ndarray,
        splines: Collection[str],
        per: Mapping[str, float],
        progress: Progress,
    ) -> tuple["Comparisons", np.ndarray]:
        """These, and the matrix of `frame` with gaps at typical values."""
        curves, parts, owners, moved = {name: Spline.of(frame[name]) for name in splines}, [], [], []
        for name, column in frame.items():
            if name in curves:
                new = list(curves[name].basis(column.to_numpy(float, na_value=np.nan)).T)
            elif column.dtype.kind in "biufmM":
                new = [column.array]
            else:
                new = [with_usable_reference(column, event)]
                if column.dtype == "category" and len(used := column.cat.remove_unused_categories().cat.categories):
                    moved += [name] * (new[0].categories[0] != used[0])
            parts += new
            owners += [name] * len(new)
        names = [name if name not in curves else f"{name}\0{place}" for place, name in enumerate(owners)]
        expanded = pd.DataFrame(dict(zip(names, parts, strict=True)), index=range(len(frame)), copy=False)
        design, x = CoxDesign.learn(expanded, np.arange(len(frame)), progress)
        of_term = np.array([owners[term.predictor] for term in design.terms], object)
        found = cls(design, {name: np.flatnonzero(of_term == name) for name in frame}, curves, [], moved)
        for name in frame:
            if name in curves:
                found.rows.extend(found._spline_rows(frame[name], event))
            elif design.members[found.columns[name][0]]:
                found.rows.extend(found._level_rows(expanded[name], event))
            else:
                found.rows.append(found._number_row(frame[name], event, per.get(name, 1.0)))
        return found, x

    def along(self, name: str, values: np.ndarray, reference: float) -> np.ndarray:
        """The weights that compare each of a spline's `values` with the `reference`."""
        basis = self.splines[name].basis(np.r_[reference, values])
        return (basis[1:] - basis[0]) / self.design.scale[self.columns[name]]

    def _number_row(self, column: pd.Series, event: np.ndarray, unit: float) -> Row:
        columns, known = self.columns[column.name], column.notna().to_numpy()
        seen = self.design.encoder.predictors[self.design.terms[columns[0]].predictor]
        values = np.asarray(column.array[known])
        unusual = np.count_nonzero(values != seen.median)
        two = seen.high - seen.low == unit and ((values == seen.low) | (values == seen.high)).all()
        pair = f"{seen.high:.10g} vs {seen.low:.10g}" if two else ""
        weights, shareable = unit / self.design.scale[columns], not 0 < unusual < SMALLEST_SHARED
        return Row(
            column.name, "", "", columns, weights, int(known.sum()), int(event[known].sum()), shareable, unit, pair
        )

    def _level_rows(self, column: pd.Series, event: np.ndarray) -> list[Row]:
        columns, (patients, events) = self.columns[column.name], _level_counts(column.array, event)
        reference = self.design.encoder.predictors[self.design.terms[columns[0]].predictor].levels[0]
        rows = []
        for place in columns[:, None]:
            level, members = str(self.design.terms[place[0]].level), list(self.design.members[place[0]])
            size, weights = int(patients[members].sum()), 1 / self.design.scale[place]
            shareable = min(size, patients[0]) >= SMALLEST_SHARED
            rows.append(Row(column.name, level, reference, place, weights, size, events[members].sum(), shareable))
        return rows

    def _spline_rows(self, column: pd.Series, event: np.ndarray) -> list[Row]:
        """The quartiles against the median, to three digits."""
        name, known = column.name, column.notna().to_numpy()
        low, middle, high = (_rounded(value, column) for value in column.quantile([0.25, 0.5, 0.75]))
        values = [value for value in (low, high) if value != middle]
        if not values:  # most patients have the median, so take the middle of the rest
            values = [_rounded(column[column != column.median()].median(), column)]
        counts = int(known.sum()), int(event[known].sum())
        return [
            Row(name, f"{value:.10g}", f"{middle:.10g}", self.columns[name], weights, *counts, True)
            for value, weights in zip(values, self.along(name, np.array(values), middle), strict=True)
        ]


def with_usable_reference(column: pd.Series | pd.Categorical, event: np.ndarray) -> pd.Categorical:
    """The levels in use. The first is the reference unless it is too small or has no events; then the largest is.

    Plain text has no chosen order, so its first level must also have enough events to compare others with.
    """
    labels = pd.Categorical(column).remove_unused_categories()
    patients, events = _level_counts(labels, event)
    usable = (patients >= SMALLEST_SHARED) & (events >= (1 if column.dtype == "category" else EVENTS_IN_REFERENCE))
    if not usable.any():
        usable = (patients >= SMALLEST_SHARED) & (events > 0)
    if not usable.any() or usable[0] or (len(usable) == 2 and patients[0] >= SMALLEST_SHARED):
        return labels  # of two levels either is as good as the other
    first = int(np.argmax(patients * usable))
    return labels.reorder_categories([labels.categories[first], *labels.categories.delete(first)])


def _level_counts(labels: pd.Categorical, event: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    size = len(labels.categories)
    return level_counts(labels.codes, size), level_counts(labels.codes[event], size)


def _rounded(value: float, column: pd.Series) -> float:
    return round(value, 1 - int(np.floor(np.log10(column.std()))))
