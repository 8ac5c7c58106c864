"""Predictors on one common scale, for the additive Cox model and the forest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from survcore.cohort import Encoder, Predictor
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.runtime import require_memory
from survcore.stats.arrays import chunks
from survcore.stats.cox import Likelihood
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import RiskSets, time_order

MAX_LEVELS, MAX_PLAIN_LEVELS = 100, 50  # of one category; rarer ones count as gaps, or in plain features as one
N_KNOTS = 21
QUANTILES = np.linspace(0, 1, 201)[1::2]  # the middle of each hundredth
FARTHEST = 4.0  # deviations from the mean
MOST_RANKED = 0.8  # the largest share that its normal score has in a number's feature
LEAST_GAP_EVIDENCE = 3.0  # chi-square; more among many predictors with gaps
MOST_ADJUSTED = 400  # features that the test of a gap allows for


class Features(NamedTuple):
    """Each feature is a number, one level of a category, or a predictor's gap, and the arrays have a row for each.

    Evened features are bounded, undo skew, and rest on no fewer than five patients. Plain ones are z-scores.
    """

    encoder: Encoder
    evened: bool
    owners: np.ndarray  # the predictor
    levels: np.ndarray  # the level's code, or −1 for a number; a gap is one more level, after any others
    centre: np.ndarray
    scale: np.ndarray
    graded: np.ndarray  # a number with more than two values
    knots: np.ndarray  # an evened number is interpolated from these to `heights`, and not centred or scaled
    heights: np.ndarray

    @classmethod
    @np.errstate(invalid="ignore")
    def learn(
        cls,
        X: pd.DataFrame | ArrayLike,
        evened: bool = True,
        outcome: Outcome | None = None,
    ) -> tuple["Features", np.ndarray]:
        """The features, and their values as `of_codes` gives them. With an `outcome`, informative gaps are features."""
        encoder = Encoder.fit(X)
        codes = encoder.codes(X)
        least = min(SMALLEST_SHARED, max(1, len(codes) // 4)) if evened else 0
        known = len(codes) - np.isnan(codes).sum(axis=0)
        places = [
            (index, level)
            for index, predictor in enumerate(encoder.predictors)
            for level in _levels(predictor, known[index], least)
        ]
        owners, levels = np.array(places, int).reshape(-1, 2).T
        centre, scale, graded = np.zeros(len(owners)), np.ones(len(owners)), np.zeros(len(owners), bool)
        knots, heights = np.zeros((2, len(owners), N_KNOTS * evened))
        for row in np.flatnonzero(levels >= 0):
            share = centre[row] = encoder.predictors[owners[row]].shares[levels[row]]
            scale[row] = 0.5 if evened else np.sqrt(share * (1 - share))
        if evened and (several := np.bincount(owners)[owners] > 1).any():
            centre[several] /= np.bincount(owners, centre)[owners[several]]
        numbers, kept = np.flatnonzero(levels < 0), np.ones(len(owners), bool)
        for part in chunks(len(numbers), max(len(codes), N_KNOTS**2)):
            rows = numbers[part]
            values = codes.T[owners[rows]]
            if evened:
                kept[rows], graded[rows], knots[rows], heights[rows] = _even(values, known[owners[rows]], least)
            else:
                medians = [[encoder.predictors[owner].median] for owner in owners[rows]]
                values = np.where(np.isnan(values), medians, values)
                centre[rows], scale[rows] = values.mean(axis=1), values.std(axis=1)
        learned = cls(encoder, evened, owners, levels, centre, scale, graded, knots, heights).select(kept)
        values = learned.of_codes(codes)
        gappy = np.unique(learned.owners[len(codes) - known[learned.owners] >= SMALLEST_SHARED])
        if outcome is None or not len(gappy):
            return learned, values
        gappy = gappy[_informative(np.isnan(codes.T[gappy]), values, outcome)]
        learned = learned.with_gaps(gappy, 1 - known[gappy] / len(codes))
        return learned, learned.of_codes(codes) if len(gappy) else values

    def with_gaps(self, owners: np.ndarray, shares: np.ndarray) -> "Features":
        """With a last feature for the gap in each of these predictors, which such shares of patients have."""
        knots, ones = np.zeros((len(owners), self.knots.shape[1])), np.ones(len(owners))
        more = owners, self._level_counts()[owners], shares, ones / 2, ones == 0, knots, knots
        return Features(self.encoder, self.evened, *map(np.concatenate, zip(self[2:], more, strict=True)))

    @property
    def gaps(self) -> np.ndarray:
        """Which features say that a predictor was not recorded."""
        return self.levels == self._level_counts()[self.owners]

    @property
    def gap_names(self) -> list[str]:
        """The predictors whose gaps are features."""
        return [self.encoder.predictors[owner].name for owner in self.owners[self.gaps]]

    def players(self, names: Sequence[str]) -> tuple[list[str], np.ndarray]:
        """What an explanation credits: these predictors, then each informative gap. Also each feature's place there."""
        places, gaps = pd.Index(names).get_indexer(self.encoder.names)[self.owners], self.gaps
        places[gaps] = len(names) + np.arange(gaps.sum())
        return [*names, *map(recorded_name, self.gap_names)], places

    def select(self, rows: np.ndarray) -> "Features":
        return Features(self.encoder, self.evened, *(part[rows] for part in self[2:]))

    def of(self, X: pd.DataFrame | ArrayLike) -> np.ndarray:
        return self.of_codes(self.encoder.codes(X))

    @np.errstate(invalid="ignore")  # R's NA is a signalling NaN, and arithmetic on it warns
    def of_codes(self, codes: np.ndarray) -> np.ndarray:
        """Features by patients. A gap takes each level's share, or the median; in an evened number it stays NaN."""
        require_memory(12 * len(self.owners) * len(codes), "This model", "Use fewer predictors.")
        matrix = np.empty((len(self.owners), len(codes)), np.float32)
        gaps = self.gaps
        numbers, levels = np.flatnonzero(self.levels < 0), np.flatnonzero((self.levels >= 0) & ~gaps)
        matrix[gaps] = ((np.isnan(codes[:, self.owners[gaps]]) - self.centre[gaps]) / self.scale[gaps]).T
        for row in numbers:
            values = codes[:, self.owners[row]]
            if self.evened:
                matrix[row] = np.interp(values, self.knots[row], self.heights[row])
            else:
                values = np.where(np.isnan(values), self.encoder.predictors[self.owners[row]].median, values)
                matrix[row] = np.clip((values - self.centre[row]) / self.scale[row], -1e30, 1e30)
        for rows in np.split(levels, np.unique(self.owners[levels], return_index=True)[1])[1:]:
            values = codes[:, self.owners[rows[0]]]
            known = np.isin(values, self.levels[rows]) if self.evened and len(rows) > 1 else ~np.isnan(values)
            for row in rows:
                matrix[row] = known * ((values == self.levels[row]) - self.centre[row]) / self.scale[row]
        return matrix

    def as_measured(self, row: int, values: np.ndarray) -> np.ndarray:
        """The numbers that give these values of a feature."""
        if self.evened:
            return np.interp(values, self.heights[row], self.knots[row])
        return self.centre[row] + self.scale[row] * values

    def _level_counts(self) -> np.ndarray:
        return np.array([len(predictor.levels) for predictor in self.encoder.predictors], int)


def recorded_name(predictor: str) -> str:
    """What a predictor's informative gap is called, beside the predictor itself."""
    return f"{predictor} (recorded)"


def without_gaps(values: np.ndarray) -> np.ndarray:
    """Features are centred, so a gap takes the average."""
    return np.where(np.isnan(values), np.float32(0), values)


def _informative(missing: np.ndarray, values: np.ndarray, outcome: Outcome) -> np.ndarray:
    """Which rows of `missing` go with either cause's hazard, by a score test that allows for the features' lines."""
    evidence, least = np.zeros(len(missing)), max(LEAST_GAP_EVIDENCE, 2 * np.log(len(missing)))
    lines = without_gaps(values if len(values) <= MOST_ADJUSTED else values[:0])
    lines = np.vstack([np.ones(len(outcome), np.float32), lines])
    for cause in outcome, outcome.swapped():
        if cause.event.sum() < SMALLEST_SHARED:
            continue
        order = time_order(cause)
        expected = Likelihood(RiskSets.of(cause[order])).expected[np.argsort(order)]
        # Observed events enter the variance too, so that one early event among a few gaps is no finding.
        weighted = lines * ((expected + cause.event) / 2).astype(np.float32)
        slopes = np.linalg.solve(weighted @ lines.T + np.eye(len(lines)), weighted @ missing.T)
        apart = missing - slopes.T @ lines
        evidence = np.maximum(evidence, (apart @ (cause.event - expected)) ** 2 / (apart**2 @ weighted[0] + 1e-9))
    return evidence > least


def _levels(predictor: Predictor, known: int, least: int) -> list[int]:
    """The codes of the levels that get a feature; −1 for a number that varies."""
    if not predictor.levels:
        return [-1] * (predictor.high > predictor.low)
    shares = predictor.shares
    # Ordered by share and name, so that the choice of reference level cannot change a model.
    by_share = sorted(range(len(shares)), key=lambda level: (-shares[level], predictor.levels[level]))
    common = [level for level in by_share if round(shares[level] * known) >= least]
    if len(common) < 2:
        return []
    return common[: 1 if len(shares) == 2 else MAX_LEVELS if least else MAX_PLAIN_LEVELS]


def _even(values: np.ndarray, known: np.ndarray, least: int) -> tuple[np.ndarray, ...]:
    """For each row of numbers: whether it varies enough, whether it is graded, its knots, and their heights.

    A height blends the value with its normal score, the more so the further the numbers are from normal.
    """
    ordered, rows, count = np.sort(values), np.arange(len(values))[:, None], known[:, None]  # gaps sort last
    scores = ndtri(0.5 * least / count.clip(2 * least)) * np.linspace(1, -1, N_KNOTS)
    # Two knots are means of the same patients or of wholly different ones, so their difference gives no value away.
    stride = (count - least).clip(1) / (count // least - 1).clip(1)
    starts = (((ndtr(scores) * count - least / 2) / stride).round() * stride).round().astype(int)
    members = ordered[rows[:, :, None], (starts[:, :, None] + np.arange(least)).clip(0, count[:, :, None] - 1)]
    knots = members[:, :, 0] + (members - members[:, :, :1]).mean(axis=2)
    low, high = ordered[:, :1], ordered[rows, count - 1]
    at_low, at_high = (ordered == low).sum(axis=1), (ordered == high).sum(axis=1)
    kept, graded = np.minimum(known - np.maximum(at_low, at_high), known // 2) >= least, at_low + at_high < known

    # The scale is learned on evenly spaced quantiles, which no single value can sway.
    sample = ordered[rows, (QUANTILES * count).astype(int)].clip(knots[:, :1], knots[:, -1:])
    spread = np.maximum(sample.std(axis=1, keepdims=True), 1e-300 + 1e-6 * (knots[:, -1:] - knots[:, :1]))
    mean = sample.mean(axis=1, keepdims=True)
    likeness = ((sample - mean) / spread * ndtri(QUANTILES)).mean(axis=1, keepdims=True)
    ranked = np.clip(2.5 * (0.98 - likeness**2), 0, MOST_RANKED)
    tied, density = knots[:, :, None] == knots[:, None], np.exp(-(scores**2) / 2)
    scores = np.einsum("ijk,ik->ij", tied, scores * density) / np.einsum("ijk,ik->ij", tied, density)
    heights = (1 - ranked) * ((knots - mean) / spread).clip(-FARTHEST, FARTHEST) + ranked * scores
    density /= density.sum(axis=1, keepdims=True)
    heights -= (heights * density).sum(axis=1, keepdims=True)
    # A number that is nearly always one value is not magnified.
    heights /= np.maximum(np.sqrt((heights**2 * density).sum(axis=1, keepdims=True)), 0.5)

    two = ~graded  # these are ±1, as a level is, however rare one of them is
    knots[two] = np.where(np.arange(N_KNOTS) > 0, high[two], low[two])
    heights[two] = 2 * ((np.arange(N_KNOTS) > 0) - (at_high / known)[two, None])
    return kept, graded, knots, heights.clip(-FARTHEST, FARTHEST)
