"""The values that a number usually takes in the cohort, to compare a second file's with."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from survcore.importer.cells.column import FEW


def typical_values(X: pd.DataFrame) -> dict[str, list[float]]:
    """For each number: its few values; or [low, NaN, high], between which nearly all of its many lie."""
    found = {}
    for name, values in X.select_dtypes("number").items():
        if len(distinct := np.unique(known := values.dropna().to_numpy())):
            is_code = len(distinct) <= FEW and len(known) >= 5 * len(distinct)
            found[name] = distinct.tolist() if is_code else [np.quantile(known, 0.02), np.nan, np.quantile(known, 0.98)]
    return found


def is_span(usual: Sequence[Any]) -> bool:
    """Whether a number's typical values are two ends, and not its few codes."""
    return len(usual) == 3 and bool(pd.isna(usual[1]))
