"""Predictors on the common scale that hyperplanes are fitted on."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from survcore.cohort import Encoder, Predictor
from survcore.runtime import Progress

MAX_LEVELS = 50  # of one category; rarer levels are told apart from these, but not from each other
MAX_KNOTS = 256


class Feature(NamedTuple):
    """A number, or one level of a category: (value − centre) / scale, after interpolation if there are knots."""

    predictor: int
    level: int | None
    centre: float
    scale: float
    knots: tuple[np.ndarray, np.ndarray] | None = None


class Features(NamedTuple):
    encoder: Encoder
    features: list[Feature]

    @classmethod
    def learn(cls, frame: pd.DataFrame, robust: bool, progress: Progress) -> tuple["Features", np.ndarray]:
        """The features and their values. `robust` evens out skewed numbers and does not magnify rare levels."""
        encoder = Encoder.fit(frame)
        codes, features = encoder.codes(frame), []
        for index, predictor in enumerate(encoder.predictors):
            progress(index / len(encoder.predictors))
            if predictor.levels:
                features += _levels(index, predictor, robust)
            elif predictor.high > predictor.low:
                features.append(_number(index, _filled(codes[:, index], predictor), robust))
        learned = cls(encoder, features)
        return learned, learned.of_codes(codes)

    @property
    def owners(self) -> np.ndarray:
        """Each feature's predictor."""
        return np.array([feature.predictor for feature in self.features], int)

    def of_codes(self, codes: np.ndarray) -> np.ndarray:
        """Features by patients. A gap takes the training median, or each level's share."""
        matrix = np.zeros((max(1, len(self.features)), len(codes)), np.float32)
        for row, (index, level, centre, scale, knots) in enumerate(self.features):
            values = codes[:, index]
            if level is not None:
                values = np.where(np.isnan(values), centre, values == level)
            else:
                values = _filled(values, self.encoder.predictors[index])
                values = values if knots is None else np.interp(values, *knots)
            matrix[row] = np.clip((values - centre) / scale, -1e30, 1e30)
        return matrix


def _filled(values: np.ndarray, predictor: Predictor) -> np.ndarray:
    return np.where(np.isnan(values), predictor.median, values)


def _levels(index: int, predictor: Predictor, robust: bool) -> list[Feature]:
    shares = predictor.shares
    # Ordered by share and name, so that the choice of reference level cannot change the forest.
    by_share = sorted(range(len(shares)), key=lambda level: (-shares[level], predictor.levels[level]))
    return [
        Feature(index, level, shares[level], 0.5 if robust else np.sqrt(shares[level] * (1 - shares[level])))
        for level in by_share[: len(shares) - 1 if len(shares) <= 2 else MAX_LEVELS]
    ]


def _number(index: int, values: np.ndarray, robust: bool) -> Feature:
    centre, spread = values.mean(), values.std()
    if not robust:
        return Feature(index, None, centre, spread)
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) == 2:
        return Feature(index, None, centre, (distinct[1] - distinct[0]) / 2)
    # Half the value itself and half its normal score: distances still count, but no tail dominates.
    ranks = (counts.cumsum() - counts / 2) / len(values)
    evened = ((distinct - centre) / spread).clip(-3, 3) + ndtri(ranks)
    mean = evened @ counts / len(values)
    knots = np.linspace(0, len(distinct) - 1, min(len(distinct), MAX_KNOTS)).astype(int)
    return Feature(
        index, None, mean, np.sqrt((evened - mean) ** 2 @ counts / len(values)), (distinct[knots], evened[knots])
    )
