"""Which rows are equal."""

from collections.abc import Iterable

import numpy as np
import pandas as pd


def row_keys(columns: Iterable[np.ndarray]) -> np.ndarray:
    """Numbers from 0, equal for rows that are equal in every column. It stops reading once all rows differ."""
    keys = np.zeros(1, np.int64)
    for values in columns:
        keys = pd.factorize(keys * (len(values) + 1) + pd.factorize(values)[0])[0]
        if keys.max() + 1 == len(keys):
            break
    return keys
