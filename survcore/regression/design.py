"""The design matrix of a Cox model: predictors as straight lines, splines, levels and products, centred and scaled."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise, product
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.cohort.encoding import Encoder, as_frame
from survcore.cohort.levels import SMALLEST_SHARED, pool_name, range_names, split_rare
from survcore.cohort.wording import listing
from survcore.regression.features import recorded_name
from survcore.runtime import InputError, require_memory
from survcore.stats.arrays import chunks, gram

KNOT_QUANTILES = (0.05, 0.35, 0.65, 0.95)  # Harrell's
FEWEST_OTHERS = 10  # patients who differ from the commonest value
EVENTS_IN_REFERENCE = 5
MAX_LEVELS = 50
MAX_COMPONENTS = 200
PASSES = 4


class Spline(NamedTuple):
    """A natural (restricted) cubic spline, which is straight beyond its first and last knots."""

    knots: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, name: str = "") -> "Spline":
        known = values[~np.isnan(values)]
        distinct, counts = np.unique(known, return_counts=True)
        if len(distinct) < 3:
            raise InputError(f"{name!r} has too few different values for a curve. Take it off that list.")
        # Of a few values, each knot must be one, or the terms could outnumber them.
        method: Literal["linear", "nearest"] = "linear" if len(distinct) > 4 else "nearest"
        knots = np.unique(np.quantile(known, KNOT_QUANTILES, method=method))
        if len(knots) < 3:  # most patients share one value, such as zero: that is a knot, and the others' give the rest
            commonest = distinct[counts.argmax()]
            others = known[known != commonest]
            if len(others) < FEWEST_OTHERS:
                raise InputError(f"Too few patients differ in {name!r} for a curve. Take it off that list.")
            knots = np.union1d(commonest, np.quantile(others, KNOT_QUANTILES[1:], method=method))
        return cls(knots if len(knots) >= 3 else distinct[[0, len(distinct) // 2, -1]])

    def basis(self, values: np.ndarray) -> np.ndarray:
        """Values by knots but the first. A column's coefficient is the curve's height at its knot, above the first.

        It equals SciPy's natural `CubicSpline`, whose import would add 0.15 s to every report. Between knots that are h
        apart, the curve is the sum over both of t y + (t³ − t) y″ h² / 6, where t falls from 1 at that knot to 0.
        """
        h = np.diff(self.knots)
        y = np.eye(len(self.knots))[:, 1:]
        continuity = np.diag(h[:-1] + h[1:]) / 3 + (np.diag(h[1:-1], 1) + np.diag(h[1:-1], -1)) / 6
        curvature = np.zeros(y.shape)
        curvature[1:-1] = np.linalg.solve(continuity, np.diff(np.diff(y, axis=0) / h[:, None], axis=0))
        left = np.searchsorted(self.knots[1:-1], values)
        past = (values - self.knots[left]) / h[left]
        first, second = (
            t * y.T.take(knot, axis=1) + (t.clip(0, 1) ** 3 - t) * h[left] ** 2 / 6 * curvature.T.take(knot, axis=1)
            for t, knot in ((1 - past, left), (past, left + 1))
        )
        return (first + second).T

    @property
    def bends(self) -> np.ndarray:
        """Combinations of the coefficients that are all zero for a straight line."""
        slopes = np.diff(self.basis(self.knots), axis=0) / np.diff(self.knots)[:, None]
        return np.diff(slopes, axis=0) * np.ptp(self.knots)


class Levels(NamedTuple):
    """A term for each level but the reference. A level is a range of a number, or of a category's codes."""

    cuts: np.ndarray  # the upper end of each range but the last
    groups: np.ndarray  # each range's place in `names`; the rarest of many share one
    names: list[str]  # the reference first
    shares: np.ndarray  # of the patients with a value; a gap counts as each level by its share

    @classmethod
    def of(
        cls, values: np.ndarray, cuts: np.ndarray, names: Sequence[str], event: np.ndarray | None, least_events: int
    ) -> "Levels":
        """The first range is the reference, unless `event` shows that it is too small or has too few events."""
        known = ~np.isnan(values)
        ranges = np.searchsorted(cuts, values[known])
        patients = np.bincount(ranges, minlength=len(names))
        first = 0
        if event is not None:
            first = _usable_reference(patients, np.bincount(ranges, event[known], len(names)), least_events)
        others = np.delete(np.arange(len(names)), first)
        own, rare = split_rare(patients[others], MAX_LEVELS - 1)
        named = [first, *others[own]]
        groups = np.full(len(names), len(named))
        groups[named] = range(len(named))
        labels = [names[place] for place in named] + ([pool_name(len(rare))] if len(rare) else [])
        return cls(cuts, groups, labels, np.bincount(groups, patients) / max(len(ranges), 1))

    def level(self, values: np.ndarray) -> np.ndarray:
        """Each value's place in `names`; −1 for a gap."""
        return np.where(np.isnan(values), -1, self.groups[np.searchsorted(self.cuts, values)])

    def basis(self, values: np.ndarray) -> np.ndarray:
        return np.vstack([np.eye(len(self.names)), self.shares])[self.level(values), 1:]

    @property
    def examples(self) -> np.ndarray:
        """A value in each level."""
        return np.r_[self.cuts, np.inf][np.unique(self.groups, return_index=True)[1]]


def _usable_reference(patients: np.ndarray, events: np.ndarray, least_events: int) -> int:
    """The first level, or else the largest that can serve. Of two levels either is as good as the other."""
    large = patients >= SMALLEST_SHARED
    usable = large & (events >= least_events)
    if not usable.any():
        usable = large & (events > 0)
    return 0 if usable[0] or (len(usable) == 2 and large[0]) else int(np.argmax(patients * usable))


class Setting(NamedTuple):
    """One value of a predictor, at which ratios are compared."""

    predictor: str
    code: float
    label: str
    rows: np.ndarray  # those with this level; for a typical value of a number, all who have a value


def product_name(pair: Sequence[str]) -> str:
    return " × ".join(pair)


@dataclass(eq=False)
class CoxDesign:
    """How predictors become terms. A gap takes the training median, or each level's share.

    "Codes" are predictors as `Encoder.codes` gives them. A number enters an interaction as a straight line, even if its
    own effect is a spline, as Harrell (2015) advises.

    Attributes
    ----------
    bases : the predictors that are not straight lines.
    gaps : the predictors that also have a term for not having been recorded.
    centre, scale : of each term. A constant term has an infinite scale.
    """

    encoder: Encoder
    bases: dict[str, Spline | Levels]
    interactions: list[tuple[str, str]]
    gaps: list[str]
    centre: np.ndarray = field(init=False)
    scale: np.ndarray = field(init=False)

    @classmethod
    def learn(
        cls,
        X: pd.DataFrame | ArrayLike,
        order: np.ndarray | slice,
        *,
        event: np.ndarray | None = None,
        splines: Collection[str] = (),
        cuts: Mapping[str, Sequence[float]] = {},
        interactions: Collection[tuple[str, str]] = (),
        gaps: Collection[str] = (),
    ) -> tuple["CoxDesign", np.ndarray]:
        """The design, and the matrix of the rows of `X` in this `order`. A constant column becomes all zero."""
        frame = as_frame(X)
        encoder = Encoder.fit(frame)
        codes = encoder.codes(frame)
        bases: dict[str, Spline | Levels] = {}
        for (name, levels, *_), values in zip(encoder.predictors, codes.T, strict=True):
            if levels and (name in splines or name in cuts):
                raise InputError(
                    f"{name!r} is not a number, so it cannot have a curve or a cut. Take it off that list."
                )
            if name in splines:
                bases[name] = Spline.of(values, name)
            elif np.size(cuts.get(name, ())):
                ends = np.unique(cuts[name])
                bases[name] = Levels.of(values, ends, range_names(ends), event, 1)
            elif len(levels) > 1:
                # Plain text has no chosen order, so more is asked of its first level.
                least = 1 if frame[name].dtype == "category" else EVENTS_IN_REFERENCE
                bases[name] = Levels.of(values, np.arange(len(levels) - 1), levels, event, least)
        design = cls(encoder, bases, list(interactions), list(gaps))
        return design, design._learn_scale(design._unscaled(codes.T[:, order].T))

    def _learn_scale(self, x: np.ndarray) -> np.ndarray:
        # The centre is the median, as one enormous value would drag a mean away until everyone's hazard overflowed.
        self.centre = self._unscaled(self.reference[None])[0]
        self.scale = np.ones(x.shape[1])
        is_level = np.isin(self.owners, [self.places[n] for n in self.levels])
        for columns in chunks(x.shape[1], len(x)):
            part = x[:, columns]
            low, high = part.min(axis=0), part.max(axis=0)
            # A rare yes-or-no column divided by its small deviation would escape a ridge penalty.
            binary = ((part == low) | (part == high)).all(axis=0) | is_level[columns]
            constant = high - low <= 1e-13 * np.abs(high)
            self.centre[columns] = np.where(binary, part.mean(axis=0), self.centre[columns])
            self.scale[columns] = np.where(constant, np.inf, np.where(binary, (high - low) / 2, _spread(part)))
            part -= self.centre[columns]
            part /= self.scale[columns]
        return x

    @cached_property
    def labels(self) -> dict[str, Sequence[str | None]]:
        """Each term's level, or its product in words, by predictor, then by informative gap, then by interaction."""
        labels: dict[str, Sequence[str | None]] = dict.fromkeys(self.encoder.names, (None,))
        for name, basis in self.bases.items():
            labels[name] = basis.names[1:] if isinstance(basis, Levels) else [None] * (len(basis.knots) - 1)
        labels |= {recorded_name(name): [None] for name in self.gaps}
        for pair in self.interactions:
            labels[product_name(pair)] = list(map(product_name, product(*map(self._factor_words, pair))))
        return labels

    @cached_property
    def owners(self) -> np.ndarray:
        """For each term, the place of its name among those of `labels`. A predictor's is its column of the codes."""
        return np.arange(len(self.labels)).repeat(list(map(len, self.labels.values())))

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """The places of the terms, under the same names as `labels`."""
        ends = np.cumsum([0, *map(len, self.labels.values())])
        return {name: np.arange(*own) for name, own in zip(self.labels, pairwise(ends), strict=True)}

    @cached_property
    def reference(self) -> np.ndarray:
        """The codes of a patient at each number's median and in each reference level."""
        known = self.encoder.predictors
        return np.array([self.levels[p.name].examples[0] if p.name in self.levels else p.median for p in known])

    @cached_property
    def levels(self) -> dict[str, Levels]:
        return {name: basis for name, basis in self.bases.items() if isinstance(basis, Levels)}

    @property
    def splines(self) -> dict[str, Spline]:
        return {name: basis for name, basis in self.bases.items() if isinstance(basis, Spline)}

    @property
    def constant(self) -> np.ndarray:
        return np.isinf(self.scale)

    @cached_property
    def places(self) -> dict[str, int]:
        """Each predictor's column among the codes."""
        return {name: place for place, name in enumerate(self.encoder.names)}

    def pairs_with(self, name: str) -> list[tuple[str, str]]:
        return [pair for pair in self.interactions if name in pair]

    def partners(self, name: str) -> list[str]:
        """The predictors on which this one's effect may depend."""
        return [other for pair in self.pairs_with(name) for other in pair if other != name]

    def involving(self, name: str) -> np.ndarray:
        """The columns of a predictor and of its interactions."""
        return np.concatenate([self.columns[key] for key in (name, *map(product_name, self.pairs_with(name)))])

    def matrix(self, X: pd.DataFrame | ArrayLike) -> np.ndarray:
        """Patients by terms."""
        return self.expand(self.encoder.codes(X))

    def expand(self, codes: np.ndarray) -> np.ndarray:
        """The same, from codes."""
        x = self._unscaled(codes)
        x -= self.centre
        x /= self.scale
        return x

    def contrast(
        self, name: str, value: float, reference: float, within: Sequence[Setting]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Some columns, and the weights of their coefficients that give the log ratio of one code to another.

        `within` holds a value of each of the predictor's `partners`.
        """
        codes = {each.predictor: np.array([each.code]) for each in within} | {name: np.array([value, reference])}
        parts = [self._own_terms(name, codes[name]), *(self._products(pair, codes) for pair in self.pairs_with(name))]
        change = np.subtract(*np.hstack(parts))
        columns = self.involving(name)[change != 0]
        return columns, change[change != 0] / self.scale[columns]

    def name(self, chosen: np.ndarray) -> str:
        """The terms where `chosen` is true, for a sentence. It names no level, which may be one patient's own."""
        names = (name for name, columns in self.columns.items() if chosen[columns].any())
        return listing(f"a level of {name}" if name in self.levels else name for name in names)

    @property
    def notes(self) -> list[str]:
        return [
            f"{name} has {len(basis.groups):,} levels. The Cox model pools the rarest "
            f"{len(basis.groups) - MAX_LEVELS + 1:,} as one."
            for name, basis in self.levels.items()
            if len(basis.groups) > MAX_LEVELS
        ]

    def _unscaled(self, codes: np.ndarray) -> np.ndarray:
        require_memory(24 * len(codes) * len(self.owners), "The Cox model", "Use fewer predictors.")
        # Every term starts as a straight line, in one step, since thousands of genes are too slow one by one.
        owners = self.owners.clip(max=codes.shape[1] - 1)
        x = codes.T[owners].T
        np.copyto(x, self.reference[owners], where=np.isnan(x))
        by_name = dict(zip(self.encoder.names, codes.T, strict=True))
        for name in self.bases:
            x[:, self.columns[name]] = self._own_terms(name, by_name[name])
        for name in self.gaps:
            x[:, self.columns[recorded_name(name)][0]] = np.isnan(by_name[name])
        for pair in self.interactions:
            x[:, self.columns[product_name(pair)]] = self._products(pair, by_name)
        return x

    def _own_terms(self, name: str, codes: np.ndarray) -> np.ndarray:
        if name not in self.levels:
            codes = np.nan_to_num(codes, nan=self.reference[self.places[name]])
        return self.bases[name].basis(codes) if name in self.bases else codes[:, None]

    def _products(self, pair: tuple[str, str], codes: Mapping[str, np.ndarray]) -> np.ndarray:
        first, second = (self._factors(name, codes[name]) for name in pair)
        return np.hstack([column[:, None] * second for column in first.T])

    def _factors(self, name: str, codes: np.ndarray) -> np.ndarray:
        if name in self.levels:
            return self.levels[name].basis(codes)
        return np.nan_to_num(codes - self.reference[self.places[name]])[:, None]

    def _factor_words(self, name: str) -> list[str]:
        if name in self.levels:
            return [f"({name} is {level})" for level in self.levels[name].names[1:]]
        return [f"({name} − {self.reference[self.places[name]]:g})"]


def _spread(values: np.ndarray) -> np.ndarray:
    """Each column's standard deviation, or less where a few enormous values make it up."""
    deviation = values.std(axis=0)
    low, high = np.quantile(values[:: 1 + len(values) // 2000], [0.05, 0.95], axis=0)
    return np.where(high > low, np.clip(high - low, deviation / 1000, deviation), deviation)


def leading_axes(x: np.ndarray) -> np.ndarray:
    """The principal axes of many columns, by subspace iteration, which unlike an SVD can be cancelled part way."""
    if len(x) <= MAX_COMPONENTS:  # every axis is kept, and the products of the patients give them all
        values, vectors = np.linalg.eigh(gram(x.T.astype(float, copy=False)))
        kept = values > 1e-9 * values[-1]
        return x.T @ (vectors[:, kept] / np.sqrt(values[kept]))
    axes = np.random.default_rng(0).normal(size=(x.shape[1], MAX_COMPONENTS))
    for _ in range(PASSES):
        parts = chunks(len(x), x.shape[1])
        axes = np.linalg.qr(sum(x[rows].T @ (x[rows] @ axes) for rows in parts))[0]
    values, vectors = np.linalg.eigh(gram(x @ axes))
    return axes @ vectors[:, values > 1e-9 * values[-1]]
