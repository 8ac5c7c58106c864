"""Plant the mistakes of data entry in a real cohort, to see whether outlier review finds them."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from survcore.runtime import InputError
from survcore.simulate.pinto import Planted

Random = np.random.Generator


def _retyped(edit: Callable[[str, Random], str]) -> Callable[[float, Random], float]:
    """A slip in the digits before the decimal point."""

    def slip(value: float, rng: Random) -> float:
        whole, _, decimals = f"{abs(value):f}".partition(".")
        return float(np.copysign(float(f"0{edit(whole, rng)}.{decimals}"), value))

    return slip


# What each does to one number.
SLIPS: dict[str, Callable[[float, Random], float]] = {
    "decimal point": lambda value, rng: value * rng.choice([0.1, 10]),
    "missing-value code": lambda value, rng: 999,
    "wrong sign": lambda value, rng: -value,
    "zero for unknown": lambda value, rng: 0,
    "another unit": lambda value, rng: value * 2.2 ** rng.choice([-1, 1]),
    "lost digit": _retyped(lambda digits, rng: digits[:-1]),
    "doubled digit": _retyped(lambda digits, rng: digits[0] + digits),
    "digits reversed": _retyped(lambda digits, rng: digits[::-1]),
    "wrong first digit": _retyped(lambda digits, rng: f"{rng.integers(1, 10)}{digits[1:]}"),
    "logarithm typed": lambda value, rng: np.log(abs(value)),
    "year typed": lambda value, rng: float(rng.integers(1930, 2000)),
}
OUTCOME_ERRORS = ("time unit", "status", "swapped outcome", "wrong year in a date")
RECORD_ERRORS = ("swapped columns", "row shifted by a column", "value from another patient")
KINDS = (*OUTCOME_ERRORS, *SLIPS, *RECORD_ERRORS)
NOT_DESIGNED_FOR = (
    "digits reversed", "wrong first digit", "logarithm typed", "year typed", "row shifted by a column",
    "value from another patient", "wrong year in a date", "swapped outcome",
)  # fmt: skip
UNIT_FACTORS = (7.0, 12.0, 30.4, 365.25)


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
        if kind in OUTCOME_ERRORS:
            _spoil_outcome(spoiled_y, row, kind, rng)
        else:
            _spoil_values(values, row, kind, rng)
    spoiled_X[measured] = values
    changed = (spoiled_y != y) | (np.nan_to_num(values) != np.nan_to_num(np.array(X[measured], float))).any(axis=1)
    return Planted(spoiled_X, spoiled_y, changed)


def _spoil_outcome(y: np.ndarray, row: int, kind: str, rng: Random) -> None:
    if kind == "time unit":
        y["time"][row] *= rng.choice(UNIT_FACTORS) ** rng.choice([-1, 1])
    elif kind == "status":
        y["event"][row] ^= True
    elif kind == "swapped outcome":
        y[row] = rng.choice(y)
    else:  # the unit of time is not known, so a year is taken to be a fifth of a long follow-up
        y["time"][row] += rng.choice([1, 10]) * np.quantile(y["time"], 0.95) / 5


def _spoil_values(values: np.ndarray, row: int, kind: str, rng: Random) -> None:
    columns = rng.permutation(np.flatnonzero(np.nan_to_num(values[row])))
    if kind == "swapped columns":
        values[row, columns[:2]] = values[row, columns[:2][::-1]]
    elif kind == "row shifted by a column":
        values[row] = np.roll(values[row], 1)
    elif kind == "value from another patient":
        values[row, columns[:1]] = rng.choice(values)[columns[:1]]
    elif len(columns):
        values[row, columns[0]] = SLIPS[kind](values[row, columns[0]], rng)
