"""How much each record's numbers look like slips of data entry, judged on their sizes alone."""

from typing import NamedTuple

import numpy as np

from survcore.runtime import Progress
from survcore.stats.chunks import chunks

SLIPS = {10.0: 0.28, 0.1: 0.28, 100.0: 0.07, 0.01: 0.07}  # the factor that a value is off by, and its prior share
ARBITRARY = 0.3  # the share of wrong values that are unrelated to the true one, such as 999 for "unknown"
FREEDOM = 8  # of the t distribution of log sizes
MIN_VALUES = 20


class OddValues(NamedTuple):
    """For each patient, the log likelihood ratio of "one number is wrong", and the likeliest such number."""

    log_ratio: np.ndarray
    column: np.ndarray
    correction: np.ndarray  # what to add to that number


def odd_values(numbers: np.ndarray, progress: Progress | None = None) -> OddValues:
    """`numbers` is patients by predictors, with NaN for gaps."""
    n, p = numbers.shape
    total, best, rows = np.zeros(n), np.zeros(n), np.arange(n)
    column, correction = np.zeros(n, int), np.zeros(n)
    for columns in chunks(p, 8 * n, progress):
        ratio, change = _judge(numbers[:, columns])
        total += ratio.sum(axis=1)
        top = ratio.argmax(axis=1)
        better = ratio[rows, top] > best
        best[better], correction[better] = ratio[rows, top][better], change[rows, top][better]
        column[better] = top[better] + columns.start
    return OddValues(np.log(total / p + 1e-300) if p else np.full(n, -700.0), column, correction)


def column_quantiles(values: np.ndarray, shares: list[float]) -> np.ndarray:
    """Shares by columns, ignoring gaps. Unlike NumPy's nanquantile, it does not loop over the columns."""
    last = ((~np.isnan(values)).sum(axis=0) - 1).clip(0)
    return np.take_along_axis(np.sort(values, axis=0), np.outer(shares, last).round().astype(int), axis=0)


def log_sizes(values: np.ndarray) -> np.ndarray:
    """The logarithm of each magnitude; NaN for a zero or a gap."""
    return np.log(np.where(values == 0, np.nan, np.abs(values)))


def straddles_zero(values: np.ndarray) -> np.ndarray:
    """For each column, whether both signs are common, so that a value near zero is as ordinary as any."""
    negative, positive = (values < 0).sum(axis=0), (values > 0).sum(axis=0)
    return np.minimum(negative, positive) > 0.05 * (negative + positive)


def _judge(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each cell, the likelihood ratio of its being wrong, and the likeliest correction."""
    size = log_sizes(values)
    low, middle, high = column_quantiles(size, [0.08, 0.5, 0.92])
    steps = np.diff(np.sort(size, axis=0), axis=0)
    # A score with few values is no narrower than the steps between them.
    narrowest = np.fmax(column_quantiles(np.where(steps > 0, steps, np.nan), [0.25])[0].clip(max=0.4), 0.01)
    below, above = np.fmax((middle - low) / 1.5, narrowest), np.fmax((high - middle) / 1.5, narrowest)
    below, above = np.fmax(below, above / 3), np.fmax(above, below / 3)

    def density(offset: np.ndarray) -> np.ndarray:
        spread = 1 + (offset / np.where(offset < 0, below, above)) ** 2 / FREEDOM
        return 0.773 / (below + above) * spread ** (-(FREEDOM + 1) / 2)

    signed, width = straddles_zero(values), 2 + below + above
    offset = np.where(signed, np.maximum(size - middle, 0), size - middle)
    as_entered = density(offset)
    anywhere = 1 / (np.pi * width * (1 + (offset / width) ** 2))
    # A lone zero or negative number is odd whatever its size.
    signs = [sign & ~signed for sign in (values < 0, values == 0, values > 0)]
    known = (~np.isnan(values)).sum(axis=0)
    sign_ratio = np.select(signs, [known / (3 * sign.sum(axis=0).clip(1)) for sign in signs], 1.0).clip(1)
    ratios = [ARBITRARY * sign_ratio * np.nan_to_num(anywhere / as_entered, nan=1.0)]
    ratios += [share * np.nan_to_num(density(offset - np.log(slip)) / as_entered) for slip, share in SLIPS.items()]
    fixes = [column_quantiles(values, [0.5]) - values, *(values / slip - values for slip in SLIPS)]
    judged = ((steps > 0).any(axis=0)) & (known >= MIN_VALUES)
    return np.sum(ratios, axis=0) * judged, np.nan_to_num(np.choose(np.argmax(ratios, axis=0), fixes))
