"""The table of baseline characteristics."""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.cohort.levels import as_text, level_counts, pool_rare
from survcore.cohort.wording import short_number
from survcore.describe.grouping import FEW_VALUES
from survcore.describe.groups import Comparison

MAX_PREDICTORS, MAX_LEVELS = 200, 20
HIGHEST_CODE = 6

HIDDEN = "hidden"


class Quartiles(NamedTuple):
    """A number in each of several sets of patients. NaN is hidden, unless nobody has a value."""

    known: np.ndarray  # how many have a value
    quartiles: np.ndarray  # sets by the median and the lower and upper quartiles
    means: np.ndarray
    difference: float  # the largest standardised one, between the sets after the first

    @property
    def rows(self) -> list[list[str]]:
        cells = []
        for known, quartiles, mean in zip(self.known, self.quartiles, self.means, strict=True):
            if not np.isnan(quartiles).any():
                cells.append("{} ({} to {})".format(*map(short_number, quartiles)))
            else:
                cells.append("–" if not known else HIDDEN if np.isnan(mean) else f"mean {short_number(mean)}")
        return [["Median (quartiles)", *cells]]


class Levels(NamedTuple):
    """The same for a category."""

    known: np.ndarray
    names: list[str]
    counts: np.ndarray  # levels by sets
    difference: float

    @property
    def rows(self) -> list[list[str]]:
        shares = self.counts / self.known.clip(1)
        return [
            [name, *(HIDDEN if np.isnan(n) else f"{n:,.0f} ({share:.0%})" for n, share in zip(*row, strict=True))]
            for name, *row in zip(self.names, self.counts, shares, strict=True)
        ]


Summary = Quartiles | Levels


def baseline_table(X: pd.DataFrame, compared: Comparison, shown: Callable | None = None) -> pd.DataFrame:
    """For each group, a number's median and quartiles, or a level's count and share of known values; and the gaps.

    The first column is these groups together, so that nobody who was left out can be found by subtraction. `shown`
    gives what may be written of each `Summary`.
    """
    arms, rows = compared.arms, []
    everyone = np.concatenate([arm.rows for arm in arms])
    places = np.split(np.arange(len(everyone)), np.cumsum([len(arm.rows) for arm in arms])[:-1])
    parts = [np.arange(len(everyone)), *places] if len(arms) > 1 else places
    sizes = np.array([len(part) for part in parts])
    for name, column in X.drop(columns=compared.predictor).iloc[everyone, :MAX_PREDICTORS].items():
        found = summarise(column, parts)
        found = shown(found) if shown else found
        described, gaps = found.rows, sizes - found.known
        if gaps.any():
            described.append(["Missing", *(f"{gap:,}" for gap in gaps)])
        first = [name, *described[0], "–" if np.isnan(found.difference) else f"{found.difference:.2f}"]
        rows += [first, *(["", *row, ""] for row in described[1:])]
    names = ["All groups"] * (len(arms) > 1) + [arm.name for arm in arms]
    headers = [f"{name} (n = {size:,})" for name, size in zip(names, sizes, strict=True)]
    last = "Largest standardised difference" if len(arms) > 2 else "Standardised difference"
    table = pd.DataFrame(rows, columns=["Predictor", "Value", *headers, last])
    return table if len(arms) > 1 else table.iloc[:, :-1]


def summarise(column: pd.Series, parts: list[np.ndarray], most_levels: int = MAX_LEVELS) -> Summary:
    """One predictor in each of `parts`, of which the first is all the others together."""
    if _is_measured(column):
        return _number(column.to_numpy(), parts)
    return _category(pool_rare(column, most_levels), parts)


def _is_measured(column: pd.Series) -> bool:
    """False for a category, and for a number that is a code: it has a few values that patients share."""
    if column.dtype.kind != "f":
        return False
    values = column.dropna().unique()
    few = len(values) <= FEW_VALUES or np.isin(values, np.arange(HIGHEST_CODE + 1)).all()
    return not (few and column.count() >= 2 * len(values))


def _number(values: np.ndarray, parts: list[np.ndarray]) -> Quartiles:
    known = [values[part][~np.isnan(values[part])] for part in parts]
    sizes, filled = np.array([len(each) for each in known]), [each if len(each) else [np.nan] for each in known]
    quartiles = np.array([np.quantile(each, [0.5, 0.25, 0.75]) for each in filled])
    moments = [(np.array([each.mean()]), np.array([[each.var(ddof=1)]])) for each in known[1:] if len(each) > 1]
    difference = _largest_difference(moments) if sizes.all() else np.nan
    return Quartiles(sizes, quartiles, np.array([np.mean(each) for each in filled]), difference)


def _category(labels: pd.Categorical, parts: list[np.ndarray]) -> Levels:
    counts = np.array([level_counts(labels.codes[part], len(labels.categories)) for part in parts])
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    difference = _largest_difference([(p, np.diag(p) - np.outer(p, p)) for p in shares[1:] if p.any()])
    return Levels(counts.sum(axis=1), [as_text(name) for name in labels.categories], counts.T, difference)


def _largest_difference(moments: list[tuple[np.ndarray, np.ndarray]]) -> float:
    """Between any two groups' means, in units of their pooled spread; for levels, Yang and Dalton's form."""
    distances = []
    for (mean, spread), (other, other_spread) in combinations(moments, 2):
        apart, pooled = mean - other, (spread + other_spread) / 2
        scaled = np.linalg.pinv(pooled, 1e-10, hermitian=True) @ apart
        overlap = np.allclose(pooled @ scaled, apart, atol=1e-9)
        distances.append(np.sqrt(abs(apart @ scaled)) if overlap else np.nan)
    return float(np.max(distances)) if distances else np.nan
