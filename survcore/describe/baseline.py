"""The table of baseline characteristics."""

from itertools import combinations

import numpy as np
import pandas as pd

from survcore.cohort.levels import as_text, level_counts, pool_rare
from survcore.cohort.wording import short_number
from survcore.describe.grouping import FEW_VALUES
from survcore.describe.groups import Comparison

MAX_PREDICTORS, MAX_LEVELS = 200, 20
HIGHEST_CODE = 6

Described = tuple[list[list[str]], float]  # rows of the table, and the standardised difference


def baseline_table(X: pd.DataFrame, compared: Comparison, least: int = 0) -> pd.DataFrame:
    """For each group, a number's median and quartiles, or a level's count and share of known values; and the gaps.

    The first column is these groups together, so that nobody who was left out can be found by subtraction. No level
    and no median is of under `least` patients.
    """
    arms, rows = compared.arms, []
    everyone = np.concatenate([arm.rows for arm in arms])
    places = np.split(np.arange(len(everyone)), np.cumsum([len(arm.rows) for arm in arms])[:-1])
    parts = [np.arange(len(everyone)), *places] if len(arms) > 1 else places
    for name, column in X.drop(columns=compared.predictor).iloc[everyone, :MAX_PREDICTORS].items():
        gaps, missing = column.isna().to_numpy(), "Missing"
        if _is_measured(column):
            described, difference = _number(column.to_numpy(), parts, least)
        else:
            labels = pool_rare(column, MAX_LEVELS, least)
            described, difference = _category(labels, parts)
            missing, gaps = missing + " or rare" * bool((labels.isna() != gaps).any()), labels.isna()
        if gaps.any():
            described.append([missing, *(f"{gaps[part].sum():,}" for part in parts)])
        first = [name, *described[0], "–" if np.isnan(difference) else f"{difference:.2f}"]
        rows += [first, *(["", *row, ""] for row in described[1:])]
    names = ["All groups"] * (len(arms) > 1) + [arm.name for arm in arms]
    sizes = [f"{name} (n = {len(part):,})" for name, part in zip(names, parts, strict=True)]
    last = "Largest standardised difference" if len(arms) > 2 else "Standardised difference"
    table = pd.DataFrame(rows, columns=["Predictor", "Value", *sizes, last])
    return table if len(arms) > 1 else table.iloc[:, :-1]


def _is_measured(column: pd.Series) -> bool:
    """False for a category, and for a number that is a code: it has a few values that patients share."""
    if column.dtype.kind != "f":
        return False
    values = column.dropna().unique()
    few = len(values) <= FEW_VALUES or np.isin(values, np.arange(HIGHEST_CODE + 1)).all()
    return not (few and column.count() >= 2 * len(values))


def _number(values: np.ndarray, parts: list[np.ndarray], least: int) -> Described:
    known = [values[part][~np.isnan(values[part])] for part in parts]
    cells = [
        "{} ({} to {})".format(*map(short_number, np.quantile(each, [0.5, 0.25, 0.75])))
        if len(each) >= max(least, 1)
        else "–"
        for each in known
    ]
    moments = [(np.array([each.mean()]), np.array([[each.var(ddof=1)]])) for each in known[1:] if len(each) > 1]
    return [["Median (quartiles)", *cells]], np.nan if "–" in cells else _largest_difference(moments)


def _category(labels: pd.Categorical, parts: list[np.ndarray]) -> Described:
    counts = np.array([level_counts(labels.codes[part], len(labels.categories)) for part in parts])
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    rows = [
        [as_text(name), *(f"{count:,} ({share:.0%})" for count, share in zip(*row, strict=True))]
        for name, *row in zip(labels.categories, counts.T, shares.T, strict=True)
    ]
    return rows, _largest_difference([(p, np.diag(p) - np.outer(p, p)) for p in shares[1:] if p.any()])


def _largest_difference(moments: list[tuple[np.ndarray, np.ndarray]]) -> float:
    """Between any two groups' means, in units of their pooled spread; for levels, Yang and Dalton's form."""
    distances = []
    for (mean, spread), (other, other_spread) in combinations(moments, 2):
        apart, pooled = mean - other, (spread + other_spread) / 2
        scaled = np.linalg.pinv(pooled, 1e-10, hermitian=True) @ apart
        overlap = np.allclose(pooled @ scaled, apart, atol=1e-9)
        distances.append(np.sqrt(abs(apart @ scaled)) if overlap else np.nan)
    return float(np.max(distances)) if distances else np.nan
