"""The values that a number usually takes in the cohort, to compare a second file's with."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from survcore.importer.cells.column import FEW
from survcore.stats.chunks import chunks


def typical_values(X: pd.DataFrame) -> dict[str, list[float]]:
    """For each number: its few values; or [low, NaN, high], between which nearly all of its many lie."""
    numbers, found = X.select_dtypes("number"), {}
    for part in chunks(numbers.shape[1], len(numbers)):  # thousands of genes are too slow one by one
        columns = numbers.iloc[:, part].dropna(axis=1, how="all")
        ordered = np.sort(columns.to_numpy(float, na_value=np.nan).T)  # gaps come last
        known = np.count_nonzero(~np.isnan(ordered), axis=1)
        first = np.diff(ordered, prepend=-np.inf) > 0
        is_code = first.sum(axis=1) <= np.minimum(FEW, known // 5)
        spans = np.full((len(ordered), 3), np.nan)
        for n in np.unique(known):
            spans[known == n, ::2] = np.quantile(ordered[known == n, :n], [0.02, 0.98], axis=1).T
        for row, name in enumerate(columns):
            found[name] = (ordered[row, first[row]] if is_code[row] else spans[row]).tolist()
    return found


def is_span(usual: Sequence[Any]) -> bool:
    """Whether a number's typical values are two ends, and not its few codes."""
    return len(usual) == 3 and bool(pd.isna(usual[1]))
