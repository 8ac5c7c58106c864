"""The table of baseline characteristics."""

import numpy as np
import pandas as pd

from survcore.cohort.wording import short_number
from survcore.describe.groups import Arm

MAX_PREDICTORS, MAX_LEVELS = 200, 20


def baseline_table(X: pd.DataFrame, arms: list[Arm]) -> pd.DataFrame:
    """For each group, a number's median and quartiles, or a level's count and share of known values; and the gaps."""
    rows = []
    for name, column in X.iloc[:, :MAX_PREDICTORS].items():
        describe = _number if column.dtype.kind == "f" else _category
        described, gaps = describe(column, arms), column.isna().to_numpy()
        if gaps.any():
            described.append(["Missing", *(f"{gaps[arm.rows].sum():,}" for arm in arms)])
        rows += [[name if place == 0 else "", *row] for place, row in enumerate(described)]
    return pd.DataFrame(rows, columns=["Predictor", "Value", *(f"{arm.name} (n = {len(arm.rows):,})" for arm in arms)])


def _number(column: pd.Series, arms: list[Arm]) -> list[list[str]]:
    def quartiles(values: np.ndarray) -> str:
        known = values[~np.isnan(values)]
        return "{} ({} to {})".format(*map(short_number, np.quantile(known, [0.5, 0.25, 0.75]))) if len(known) else "–"

    return [["Median (quartiles)", *(quartiles(column.to_numpy()[arm.rows]) for arm in arms)]]


def _category(column: pd.Series, arms: list[Arm]) -> list[list[str]]:
    labels = pd.Categorical(column)
    names, codes = list(labels.categories), labels.codes.astype(int)
    counts = np.array([np.bincount(codes[arm.rows] + 1, minlength=len(names) + 1)[1:] for arm in arms]).T
    if len(names) > MAX_LEVELS:
        common, rare = np.split(np.argsort(-counts[:, 0], kind="stable"), [MAX_LEVELS - 1])
        names = [*(names[code] for code in common), f"{len(rare)} rarer levels"]
        counts = np.vstack([counts[common], counts[rare].sum(axis=0)])
    shares = counts / counts.sum(axis=0).clip(1)
    return [
        [str(name), *(f"{count:,} ({share:.0%})" for count, share in zip(*row, strict=True))]
        for name, *row in zip(names, counts, shares, strict=True)
    ]
