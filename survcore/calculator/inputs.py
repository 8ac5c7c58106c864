"""A model's predictors, described by nothing that rests on fewer than five patients."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.cohort import Encoder, Predictor
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.cohort.reading import ColumnRule, Reading
from survcore.importer.second_file.target import as_filed, is_span, typical_values
from survcore.regression.design import range_names
from survcore.regression.features import Features
from survcore.stats.smooth_baseline import roundest

MARGIN = 0.2  # of the way from the median to an end of a range: how far outwards that end may be rounded


def without_patients(features: Features) -> Features:
    """The same evened features, of only the predictors that have one, with rounded ranges and no rare level."""
    gaps, features = features.select(features.gaps), features.select(~features.gaps)
    used, first, owners = np.unique(features.owners, return_index=True, return_inverse=True)
    predictors, levels = [], features.levels.copy()
    for owner, row in zip(used.tolist(), first.tolist(), strict=True):
        predictor = features.encoder.predictors[owner]
        if not predictor.levels:
            predictors.append(_number(predictor, features.knots[row], features.heights[row], features.graded[row]))
            continue
        rows = features.owners == owner  # two common levels share one feature; of more, each common one has its own
        named = np.isin(np.arange(len(predictor.levels)), levels[rows]) | (rows.sum() == 1)
        levels[rows] = named.cumsum()[levels[rows]] - 1
        shares, labels = np.array(predictor.shares)[named], np.array(predictor.levels, object)[named]
        predictors.append(Predictor(predictor.name, tuple(labels), tuple((shares / shares.sum()).tolist())))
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
    for name, values in typical_values(X[X.columns.intersection(evened.encoder.names)]).items():
        if is_span(values):
            continue
        shared = np.equal.outer(values, X[name].to_numpy(float, na_value=np.nan)).sum(axis=1) >= SMALLEST_SHARED
        if shared.sum() >= 2:
            codes[name] = tuple(np.array(values)[shared].tolist())
    return codes


def nearly_constant(features: Features) -> tuple[Predictor, ...]:
    """The predictors that are not used because under five patients differ in them, with the others' one value."""
    found, used = [], set(features.owners.tolist())
    for place, each in enumerate(features.encoder.predictors):
        if place not in used and (each.median == each.low) != (each.median == each.high):
            found.append(Predictor(each.name, median=each.median))
        elif place not in used and 0.5 < max(each.shares, default=0) < 1:
            found.append(Predictor(each.name, (each.levels[np.argmax(each.shares)],)))
    return tuple(found)


def _number(exact: Predictor, knots: np.ndarray, heights: np.ndarray, graded: bool) -> Predictor:
    """Each knot is the mean of five patients' values, so the ends stop short of the most extreme.

    An end that those five share is a true bound, such as one positive node in a trial of node-positive disease.
    """
    below, middle, above = knots[len(knots) // 2 - 1 :][:3].tolist()
    typical = roundest(middle - (middle - below) / 8, middle + (above - middle) / 8)
    low, high = knots[[0, -1]].tolist()
    if low > exact.low:
        low = roundest(low - MARGIN * (middle - low), low)
    if high < exact.high:
        high = roundest(high, high + MARGIN * (high - middle))
    return Predictor(exact.name, (), (), typical if graded else float(knots[np.abs(heights).argmin()]), low, high)


class Measured(NamedTuple):
    encoder: Encoder  # in the order of the model's own
    logged: dict[str, tuple[str, ColumnRule]]  # by the logarithm's name

    @classmethod
    def of(cls, encoder: Encoder, reading: Reading | None, cuts: Collection[str]) -> "Measured":
        rules = reading.predictors if reading else {}
        logged = {
            rule.name_for(name): (rule.label or name, rule)
            for name, rule in rules.items()
            if rule.log_shift is not None and rule.name_for(name) not in cuts
        }
        return cls(
            Encoder(
                tuple(_undone(each, *logged[each.name]) if each.name in logged else each for each in encoder.predictors)
            ),
            logged,
        )

    def table(self, X: pd.DataFrame) -> pd.DataFrame:
        """From a table of the model's own predictors."""
        undone = {column: as_filed(X[name].to_numpy(float), rule) for name, (column, rule) in self.logged.items()}
        return X.assign(**undone) if undone else X


def _undone(logarithm: Predictor, name: str, rule: ColumnRule) -> Predictor:
    numbers = as_filed(np.clip([logarithm.median, logarithm.low, logarithm.high], -600, 600).tolist(), rule)
    return Predictor(name, (), (), *(float(f"{max(number, 0):.3g}") for number in numbers))
