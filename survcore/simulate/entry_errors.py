"""Plant the mistakes of data entry in a real cohort, to see whether outlier review finds them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.runtime import InputError

KINDS = ("time unit", "status", "decimal point", "swapped outcome", "missing-value code", "swapped columns")
UNIT_FACTORS = (7.0, 12.0, 30.4, 365.25)


class Planted(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    planted: np.ndarray  # true for the patients who were made outliers


def plant_errors(X: pd.DataFrame, y: np.ndarray, kinds: tuple[str, ...], share: float, seed: int) -> Planted:
    """Spoil a `share` of the records, chosen at random, with each of `kinds` in turn. The input is not changed."""
    if unknown := set(kinds) - set(KINDS):
        raise InputError(f"There is no kind of error called {unknown.pop()!r}. Choose from {', '.join(KINDS)}.")
    rng = np.random.default_rng(seed)
    measured = [name for name, column in X.items() if column.dtype.kind in "iuf" and column.nunique() > 10]
    spoiled_X, spoiled_y = X.astype(dict.fromkeys(measured, float)), y.copy()
    values = np.array(X[measured], float)
    rows = rng.choice(len(y), max(1, round(share * len(y))), replace=False)
    for row, kind in zip(rows, np.resize(kinds, len(rows)), strict=True):
        columns = rng.permutation(np.flatnonzero(np.nan_to_num(values[row])))
        if kind == "time unit":
            spoiled_y["time"][row] *= rng.choice(UNIT_FACTORS) ** rng.choice([-1, 1])
        elif kind == "status":
            spoiled_y["event"][row] ^= True
        elif kind == "swapped outcome":
            spoiled_y[row] = rng.choice(y)
        elif kind == "decimal point":
            values[row, columns[:1]] *= rng.choice([0.1, 10])
        elif kind == "missing-value code":
            values[row, columns[:1]] = 999
        else:
            values[row, columns[:2]] = values[row, columns[:2][::-1]]
    spoiled_X[measured] = values
    changed = (spoiled_y != y) | (np.nan_to_num(values) != np.nan_to_num(np.array(X[measured], float))).any(axis=1)
    return Planted(spoiled_X, spoiled_y, changed)
