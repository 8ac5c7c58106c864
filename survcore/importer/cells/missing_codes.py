"""Numbers that stand for a gap, such as 999 and -1."""

from collections.abc import Sequence

import numpy as np

from survcore.importer.cells.vocabulary import MISSING_NUMBERS

_SMALL_CODES = {-1.0, -2.0, -3.0, -7.0, -8.0}


def without(values: np.ndarray, codes: Sequence[float]) -> np.ndarray:
    return np.where(np.isin(values, codes), np.nan, values) if codes else values


def far_codes(values: np.ndarray) -> list[float]:
    """Codes such as 999 and -99, where they lie too far from the other values to be measurements."""
    codes: list[float] = []
    while True:
        ends = {np.fmin.reduce(values), np.fmax.reduce(values)} & MISSING_NUMBERS
        found = [float(code) for code in ends if _is_code(code, values)]
        if not found:
            return codes
        codes += found
        values = values[~np.isin(values, found)]


def small_codes(values: np.ndarray) -> list[float]:
    """Such as -1, where a measurement is never otherwise negative."""
    if np.fmin.reduce(values) not in _SMALL_CODES or not set(negative := values[values < 0]) <= _SMALL_CODES:
        return []
    rest, codes = values[values >= 0], np.unique(negative).tolist()
    if len(rest) < 5 or len(np.unique(rest)) < 2:
        return []
    apart = rest.min() >= 1 and (rest.min() > 2 or codes != [-1] or len(np.unique(rest)) > 2)
    fractional = (rest % 1 != 0).mean() > 0.5 and (len(negative) > 2 or rest.min() > np.ptp(rest) / 4)
    # A scale that runs through zero thins out below it, and does not stop dead at -1.
    piled = codes == [-1] and rest.max() >= 10 and len(negative) >= max(5, (rest == 1).sum())
    return codes if apart or fractional or piled else []


def _is_code(code: float, values: np.ndarray) -> bool:
    rest = values[~np.isnan(values) & (values != code)]
    if len(rest) < 3:
        return False
    if code < 0:
        return bool(rest.min() >= 0 or rest.min() in MISSING_NUMBERS or (code < -9 and rest.min() > code / 4))
    largest = np.abs(rest).max()
    if code == 9:
        return bool(largest <= 2 and (rest % 1 == 0).all() and (values == code).sum() > 1)
    return bool(largest < code / 3 and (code > 99 or largest < 10 or (values == code).sum() > 2))
