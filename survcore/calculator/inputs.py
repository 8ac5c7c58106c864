"""A model's predictors, described by nothing that rests on fewer than five patients."""

import numpy as np
import pandas as pd

from survcore.cohort import Encoder, Predictor
from survcore.cohort.levels import SMALLEST_SHARED, range_names
from survcore.importer.second_file.target import is_span, typical_values
from survcore.regression.features import N_KNOTS, Features
from survcore.stats.arrays import roundest

MARGIN = 0.2  # of the way from the median to an end of a range: how far outwards that end may be rounded


def without_patients(features: Features) -> Features:
    """The same evened features, of only the predictors that have one, with rounded ranges and no rare level."""
    gaps, features = features.select(features.gaps), features.select(~features.gaps)
    used, first, owners = np.unique(features.owners, return_index=True, return_inverse=True)
    predictors, levels = [], features.levels.copy()
    for owner, row in zip(used, first, strict=True):
        predictor = features.encoder.predictors[owner]
        if not predictor.levels:
            predictors.append(_number(predictor, features.knots[row], features.heights[row], features.graded[row]))
            continue
        rows = features.owners == owner  # two common levels share one feature; of more, each common one has its own
        named = np.isin(np.arange(len(predictor.levels)), levels[rows]) | (rows.sum() == 1)
        levels[rows] = named.cumsum()[levels[rows]] - 1
        shares, labels = np.array(predictor.shares)[named], np.array(predictor.levels, object)[named]
        predictors.append(Predictor(predictor.name, tuple(labels), tuple(shares / shares.sum())))
    features = features._replace(encoder=Encoder(tuple(predictors)), owners=owners, levels=levels)
    return features.with_gaps(np.searchsorted(used, gaps.owners), gaps.centre)


def straightened(evened: Features) -> Features:
    """For the same predictors: each number as it is, from its typical value, and each level as an indicator."""
    places: list[tuple[float, ...]] = []
    for owner, each in enumerate(evened.encoder.predictors):
        levels = [(owner, code, share, 1) for code, share in enumerate(each.shares)]
        places += levels or [(owner, -1, each.median, (each.high - each.low) / 4)]
    owners, codes, centre, scale = np.reshape(places, (-1, 4)).T
    knots = np.zeros((len(owners), 0))
    plain = Features(
        evened.encoder, False, owners.astype(int), codes.astype(int), centre, scale, codes < 0, knots, knots
    )
    return plain.with_gaps(evened.owners[evened.gaps], evened.centre[evened.gaps])


def in_groups(X: pd.DataFrame, cuts: dict[str, tuple[float, ...]]) -> pd.DataFrame:
    """With these numbers as categories: in the ranges between their cuts or, with no cuts, each value as a level."""
    for name, ends in cuts.items():
        if name in X and X[name].infer_objects().dtype.kind in "biuf":
            groups = pd.cut(X[name], [-np.inf, *ends, np.inf], labels=range_names(ends)) if ends else X[name]
            X = X.assign(**{name: groups.astype("category")})
    return X


def coded_numbers(evened: Features, X: pd.DataFrame) -> dict[str, tuple[float, ...]]:
    """The values, of five or more patients each, of the numbers that take only a few."""
    codes = {}
    for name, values in typical_values(X[evened.encoder.names]).items():
        shared = () if is_span(values) else [code for code in values if (X[name] == code).sum() >= SMALLEST_SHARED]
        if len(shared) >= 2:
            codes[name] = tuple(shared)
    return codes


def nearly_constant(features: Features) -> tuple[Predictor, ...]:
    """The predictors that are not used because under five patients differ in them, with the others' one value."""
    found = []
    for place in np.setdiff1d(range(len(features.encoder.predictors)), features.owners):
        name, levels, shares, median, low, high = features.encoder.predictors[place]
        if (median == low) != (median == high):
            found.append(Predictor(name, median=median))
        elif 0.5 < max(shares, default=0) < 1:
            found.append(Predictor(name, (levels[np.argmax(shares)],)))
    return tuple(found)


def _number(exact: Predictor, knots: np.ndarray, heights: np.ndarray, graded: bool) -> Predictor:
    """Each knot is the mean of five patients' values, so the ends stop short of the most extreme.

    An end that those five share is a true bound, such as one positive node in a trial of node-positive disease.
    """
    below, middle, above = knots[N_KNOTS // 2 - 1 :][:3]
    typical = roundest(middle - (middle - below) / 8, middle + (above - middle) / 8)
    low, high = knots[[0, -1]]
    if low > exact.low:
        low = roundest(low - MARGIN * (middle - low), low)
    if high < exact.high:
        high = roundest(high, high + MARGIN * (high - middle))
    return Predictor(exact.name, (), (), typical if graded else knots[np.abs(heights).argmin()], low, high)
