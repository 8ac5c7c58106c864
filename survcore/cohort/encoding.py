"""Predictors to numbers. Everything is learned from training rows alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.cohort.levels import as_text, level_counts
from survcore.cohort.wording import listing
from survcore.runtime import InputError


class Predictor(NamedTuple):
    """What the training rows showed of one column. A number has no levels."""

    name: str
    levels: tuple[str, ...] = ()  # those seen, the reference first
    shares: tuple[float, ...] = ()
    median: float = 0.0
    low: float = 0.0
    high: float = 0.0


def as_frame(X: pd.DataFrame | ArrayLike) -> pd.DataFrame:
    """A table with distinct text names; an array's columns are x0, x1 and so on."""
    if not isinstance(X, pd.DataFrame):
        if np.ndim(X) != 2:
            raise InputError("The predictors must be a table with a row for each patient. Reshape them to 2 axes.")
        return pd.DataFrame(X).infer_objects().add_prefix("x")
    frame = X if X.columns.inferred_type == "string" else X.set_axis(X.columns.map(str), axis=1)
    if frame.columns.has_duplicates:
        raise InputError(f"Two predictors are called {frame.columns[frame.columns.duplicated()][0]!r}. Rename one.")
    return frame


@dataclass(frozen=True)
class Encoder:
    predictors: tuple[Predictor, ...]

    @classmethod
    def fit(cls, X: pd.DataFrame | ArrayLike) -> "Encoder":
        frame = as_frame(X).infer_objects(copy=False)
        numeric = _is_numeric(frame)
        numbers = _learn_numbers(frame.loc[:, numeric])
        places = enumerate(numeric)
        return cls(tuple(next(numbers) if is_number else _learn_levels(frame.iloc[:, at]) for at, is_number in places))

    @property
    def names(self) -> list[str]:
        return [predictor.name for predictor in self.predictors]

    def codes(self, X: pd.DataFrame | ArrayLike) -> np.ndarray:
        """Patients by predictors: numbers as they are, levels by position, and NaN for gaps and unseen levels."""
        frame = self.align(X)
        codes = np.empty(frame.shape, order="F")
        plain = _is_numeric(frame) & np.array([not predictor.levels for predictor in self.predictors], bool)
        codes[:, plain] = _numbers(frame.loc[:, plain])
        for place in np.flatnonzero(~plain):
            codes[:, place] = _encode(self.predictors[place], frame.iloc[:, place])
        return codes

    def flags(self, X: pd.DataFrame | ArrayLike) -> list[str]:
        """For each row, what is missing or lies outside the training data, or ""."""
        frame = self.align(X)
        codes, is_number = self.codes(frame), np.array([not each.levels for each in self.predictors], bool)
        gaps = np.isnan(codes) & (is_number | frame.isna().to_numpy(bool))
        found: list[list[str]] = [[] for _ in range(len(frame))]
        low, high = np.reshape([(0, np.inf) if p.levels else (p.low, p.high) for p in self.predictors], (-1, 2)).T
        odd = (codes < low) | (codes > high) | (np.isnan(codes) & ~gaps)
        oddities = list(map(_oddity, self.predictors))
        for row, place in zip(*odd.nonzero(), strict=True):
            found[row].append(oddities[place])
        names = np.array(self.names, object)
        for row in np.flatnonzero(gaps.any(axis=1)):
            found[row].append(f"No value of {listing(names[gaps[row]])}, so a typical one was filled in")
        for row in np.flatnonzero(np.isnan(codes).all(axis=1)):
            found[row] = ["No usable value of any predictor, so there is no prediction"]
        return ["; ".join(flags) for flags in found]

    def align(self, X: pd.DataFrame | ArrayLike) -> pd.DataFrame:
        """The training columns, in their order: by name from a table, by position from an array."""
        frame, names = as_frame(X), self.names
        if not isinstance(X, pd.DataFrame):
            if frame.shape[1] != len(names):
                raise InputError(f"There are {frame.shape[1]} predictors. Give the {len(names)} used in training.")
            return frame.set_axis(names, axis=1)
        if frame.columns.tolist() == names:
            return frame
        if missing := [name for name in names if name not in frame]:
            raise InputError(f"These predictors are missing: {', '.join(missing)}. Add them, with gaps if unknown.")
        return frame[names]


def _oddity(predictor: Predictor) -> str:
    if predictor.levels:
        return f"{predictor.name} has a level that was rare or absent in training, treated as missing"
    return f"{predictor.name} is outside the training range, {predictor.low:g} to {predictor.high:g}"


def _is_numeric(frame: pd.DataFrame) -> np.ndarray:
    """Which columns hold numbers. Those are handled together, since thousands of genes are too slow one by one."""
    return np.array([dtype.kind in "biuf" for dtype in frame.dtypes.tolist()], bool)


def _learn_numbers(frame: pd.DataFrame) -> Iterator[Predictor]:
    ordered = np.full((frame.shape[1], len(frame) + 1), np.nan)
    ordered[:, :-1] = _numbers(frame).T
    ordered.sort()  # gaps come last
    last = np.isnan(ordered).argmax(axis=1) - 1
    low, below, above, high = np.nan_to_num(ordered[np.arange(len(last)), [0 * last, last // 2, -(-last // 2), last]])
    summaries = (values.tolist() for values in ((below + above) / 2, low, high))
    return map(Predictor, frame.columns.tolist(), repeat(()), repeat(()), *summaries)


def _learn_levels(column: pd.Series) -> Predictor:
    name = column.name
    if column.dtype.kind in "mM":
        raise InputError(f"The predictor {name!r} holds dates or durations. Convert it to a number, or leave it out.")
    labels, codes = _labels(column)
    counts: dict[str, int] = {}
    for label, count in zip(labels, level_counts(codes, len(labels)).tolist(), strict=True):
        if count:
            counts[label] = counts.get(label, 0) + count
    total = sum(counts.values())
    return Predictor(name, tuple(counts), tuple(count / total for count in counts.values()))


def _encode(predictor: Predictor, column: pd.Series) -> np.ndarray:
    if not predictor.levels:
        try:
            numbers = pd.to_numeric(column.astype(object))
        except (TypeError, ValueError):
            message = f"The predictor {predictor.name!r} was a number in training but holds text here. Correct it."
            raise InputError(message) from None
        return _numbers(numbers.to_frame())[:, 0]
    labels, codes = _labels(column)
    position = {level: code for code, level in enumerate(predictor.levels)}
    return np.array([position.get(label, np.nan) for label in labels] + [np.nan])[codes]


def _labels(column: pd.Series) -> tuple[list[str], np.ndarray]:
    """A category's labels as text, and each row's position among them; -1 is a gap."""
    values = pd.Categorical(column)
    return list(map(as_text, values.categories.tolist())), values.codes.astype(np.intp)


def _numbers(frame: pd.DataFrame) -> np.ndarray:
    values = frame.to_numpy(float, na_value=np.nan)
    if (infinite := np.isinf(values)).any():
        name = frame.columns[infinite.any(axis=0).argmax()]
        raise InputError(f"The predictor {name!r} has an infinite value. Correct it, or leave it blank.")
    return values
