"""Numbers that do not belong in their own column.

How far the most extreme values of each column lie beyond the tail that the others trace.

In an exponential tail the k-th gap from the top, times k, has one scale throughout (Rényi). That scale is read from the
gaps just inside each value, so a long tail excuses its own extremes, and only a value cut off from the rest stands out.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from survcore.outliers.values.doubt import UNUSUAL, WORTH_A_LOOK, WRONG

MIN_VALUES = 20
MOST_WRONG = 0.05  # of a column, on one side: anything commoner is a feature of the cohort
NEAR = 20  # the gaps that give the scale
SET_ASIDE = 4  # this many extremes are judged together, whatever the gaps between them
CUT = 6.0  # scales: a gap this wide sets aside all the values beyond it, so that they cannot mask one another
CODES = (-9999, -999, -99, -9, -1, 99, 99.9, 777, 888, 999, 999.9, 7777, 8888, 9999, 99999, 999999)
SMALL_CODES = (9, 77, 88)
CODE_BONUS, FRACTION_BONUS, ZERO_BONUS = 3.0, 3.0, 4.0  # in scales of the tail
SQUEEZE = 0.4  # a tail that cannot pass zero falls this much faster than an exponential one
SELDOM_TYPED = 5.0  # a column of both signs is mostly a computed score, where slips are this much rarer
UNIT_FACTORS = 1.8, 5.0  # how many times below the median a value in a smaller unit lies
STEADY = 0.55  # such values stand out only if nine in ten others lie above this share of the median
SMALLER_UNIT = 4.0  # slips are this much likelier there than elsewhere in a tail
MOST_GRADES = 6  # a column with no more distinct values holds grades or codes

# Each works along the rows, which are a table's columns.
_at = partial(np.take_along_axis, axis=1)
_total = partial(np.sum, axis=1, keepdims=True)


def most_wrong(known: np.ndarray) -> np.ndarray:
    return np.maximum(np.minimum(5, known // 10), (MOST_WRONG * known).astype(int))


class Overshoot(NamedTuple):
    """Columns by places, from the most extreme inwards. A place that is not judged has a size of 0."""

    size: np.ndarray  # how far past the last trusted value, in scales
    beyond: np.ndarray  # how many values lie past that one, which is also its own place
    scale: np.ndarray

    def expected(self, bonus: np.ndarray | float = 0.0) -> np.ndarray:
        """How many sound values would lie as far out, allowing for the uncertainty of the scale."""
        return self.beyond * (1 + (self.size + bonus) / NEAR) ** -NEAR


class Tail:
    """`values` fall along each row, with NaN last. `nearest` is each of them, less one step of rounding."""

    def __init__(self, values: np.ndarray, nearest: np.ndarray, known: np.ndarray, least_scale: float = 1e-12) -> None:
        places = self.places = np.arange(1, most_wrong(known.max()).clip(1) + 1)
        gaps = np.nan_to_num(values[:, :-1] - values[:, 1:]) * np.arange(1, values.shape[1])
        totals, known = gaps.cumsum(axis=1), known.reshape(-1, 1)

        def mean_gap(width: np.ndarray) -> np.ndarray:
            """Of those inside each place: first as the values stand, then as if the outer ones were not there."""
            ends = np.minimum(places + width, totals.shape[1])
            total = _at(totals, ends - 1) - totals[:, places - 1]
            reach = values[:, places] - _at(values, ends)
            return np.array([total, total - places * reach]) / width.clip(1)

        near, wide = mean_gap((known // 3).clip(max=NEAR).clip(places)), mean_gap(known // 4)
        self._values, self._nearest, self._most = values, nearest[:, places - 1], most_wrong(known)
        rounding = np.fmax(*((values - nearest)[:, at] for at in (places, [0])))
        self._scale, self._own_scale = np.fmax(np.fmax(near, wide / 2), rounding / 4).clip(least_scale)
        self._judged = (places <= self._most) & (known >= MIN_VALUES)
        self._gaps = (self._nearest - values[:, places]) * self._judged
        cuts = self._judged & (self._gaps * places.clip(max=4) > CUT * self._scale)
        self.cut = (cuts * places).max(axis=1, keepdims=True)  # how many values lie past the innermost wide gap

    def excess(self, aside: int = 0) -> Overshoot:
        """Each value against those inside it, leaving out any past a wide gap and at least `aside` in all."""
        beyond = self._most.clip(max=aside).clip(self.cut).clip(self.places)
        cut_off = (beyond == self.cut) & (beyond > 1)
        scale = np.where(cut_off, *(_at(each, beyond - 1) for each in (self._own_scale, self._scale)))
        size = (self._nearest - _at(self._values, beyond)) / scale
        return Overshoot(np.nan_to_num(size).clip(0) * self._judged, beyond, scale)

    def cut_off(self) -> np.ndarray:
        """For each value, the chance of as wide a gap as the clearest that parts it and others from their column.

        A gap is evidence in proportion to the number of values beyond it, which `excess` does not take it to be.
        """
        size = np.nan_to_num(self._gaps * self.places / self._own_scale).clip(0)
        chance = np.where(self.places > 1, self.places * (1 + size / NEAR) ** -NEAR, np.inf)
        return np.minimum.accumulate(chance[:, ::-1], axis=1)[:, ::-1]


class Sorted(NamedTuple):
    """Columns by patients, rising along each row, with gaps last. The other fields have one entry in each row."""

    values: np.ndarray
    known: np.ndarray
    distinct: np.ndarray
    step: np.ndarray  # what each column is rounded to

    @classmethod
    def of(cls, columns: np.ndarray) -> "Sorted":
        values = np.sort(columns)
        steps = np.diff(values, append=np.nan)
        steps[~(steps > 1e-12 * np.abs(values))] = np.nan
        return cls(
            values, _count(values), _count(steps) + 1, np.nan_to_num(_quantile(np.sort(steps), _count(steps), 0.25))
        )

    def quantile(self, share: float) -> np.ndarray:
        return _quantile(self.values, self.known, share)

    def end(self, side: int) -> np.ndarray:
        """The top (1) or bottom (-1) two fifths of the rows, from the most extreme value inwards."""
        places = np.arange(2 * self.values.shape[1] // 5 + 2)[None]
        taken = self.known - 1 - places if side > 0 else places
        return np.where(places < self.known, _at(self.values, taken.clip(0)), np.nan)


class Extreme(NamedTuple):
    column: int
    value: float
    edge: float  # the last value before the few most extreme
    chance: float


def extremes(columns: Sorted, n_columns: float, measured: bool = True) -> Iterator[Extreme]:
    """Each distinct value that stands out, in a search of `n_columns`. Columns not `measured` were worked out."""
    if columns.values.shape[1] < MIN_VALUES:
        return
    negative, positive = _total(columns.values < 0), _total(columns.values > 0)
    signed = np.minimum(negative, positive) > MOST_WRONG * columns.known
    sign, step = np.where(negative > positive, -1, 1), columns.step
    for side in 1, -1:
        end, inward = columns.end(side), (side * sign < 0) & ~signed
        values, nearest = (_scaled(columns, each, side, signed, inward) for each in (end, end - side * step))
        tail = Tail(values, nearest, np.where(np.isnan(values[:, -1:]), _count(values), columns.known))
        judged, chances = end[:, : len(tail.places)], []
        codes = measured & is_code(judged, step) & (side * judged > 0)
        fractions = measured & _stray_fractions(columns, judged)
        unknown = codes | (measured & (judged == 0))  # a code that is used many times is still one oddity
        repeats = np.where(unknown, _total(unknown), 1)
        for excess in map(tail.excess, (0, SET_ASIDE, max(SET_ASIDE, columns.values.shape[1] // 50))):
            edge = _at(end, excess.beyond)
            bonus = CODE_BONUS * codes * (excess.size > 1.5) + FRACTION_BONUS * fractions
            bonus += (measured & inward) * _towards_zero(sign * judged, sign * edge, excess, step)
            apart = (judged != edge) & (excess.size + bonus > 0)
            expected = 2 * n_columns * excess.expected(bonus) / np.where(excess.size > CUT / 2, repeats, 1)
            chances.append(np.where(apart, expected, np.inf))
        # Against the deepest edge a tail that lengthens looks wrong, so there a value can only be unusual.
        chance = np.minimum(np.minimum(*chances[:2]), chances[2] + UNUSUAL * tail.places)
        if measured and side < 0:
            chance = _in_smaller_unit(columns, judged, chance, fractions, 2 * n_columns * tail.cut_off())
            chance = np.where(_lone_zeros(judged, step), chance.clip(max=1), chance)
        chance *= np.where(signed & measured, SELDOM_TYPED, 1)
        chance[:, 1:][judged[:, 1:] == judged[:, :-1]] = np.inf
        edges = _at(end, tail.excess(SET_ASIDE).beyond)
        for column, place in np.argwhere(chance < WORTH_A_LOOK):
            yield Extreme(column, judged[column, place], edges[column, place], chance[column, place])


def _in_smaller_unit(
    columns: Sorted, lowest: np.ndarray, chance: np.ndarray, fractions: np.ndarray, cut_off: np.ndarray
) -> np.ndarray:
    """The chances of the lowest values, lowered where they would be typical in another unit.

    One such value may be a real patient, and only rises in the ranking. It looks wrong if it has decimals where its
    column has none, or lies with others beyond a clear gap.
    """
    middle = columns.quantile(0.5)
    steady = (columns.quantile(0.1) > STEADY * middle) & (columns.distinct > 2 * MOST_GRADES)
    smaller = steady & (lowest * UNIT_FACTORS[0] < middle) & (lowest * UNIT_FACTORS[1] > middle)
    ranked = chance / SMALLER_UNIT + UNUSUAL
    converted = np.where(fractions, chance / SMALLER_UNIT**3, np.inf)
    together = np.where(smaller[:, :1] & (cut_off <= WRONG), cut_off, np.inf)
    return np.where(smaller, np.min([chance, ranked, converted, together], axis=0), chance)


def _lone_zeros(lowest: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Rare zeros that all other values stay clear of. They may stand for unknown, however short the gap."""
    nearest = np.where(lowest != 0, np.nan_to_num(lowest), np.inf).min(axis=1, keepdims=True)
    return (lowest == 0) & np.isfinite(nearest) & (nearest > 2.5 * step)


def _scaled(columns: Sorted, end: np.ndarray, side: int, signed: np.ndarray, inward: np.ndarray) -> np.ndarray:
    """The scale on which a tail is taken to be exponential: logarithmic, except for grades and towards zero."""
    spread = np.fmax((columns.quantile(0.9) - columns.quantile(0.1)) / 2, columns.step)
    free = np.arcsinh(side * (end - columns.quantile(0.5)) / np.where(spread > 0, spread, np.nan))
    size = np.where(side * end > 0, side * end, np.nan)  # zeros say nothing of how large the others can be
    outward = np.where(columns.distinct <= MOST_GRADES, size, np.log(size))
    return np.where(signed, free, np.where(inward, side * end, outward))


def _towards_zero(value: np.ndarray, edge: np.ndarray, excess: Overshoot, step: np.ndarray) -> np.ndarray:
    """What it adds to a value's excess that the rest of its column stays clear of zero, or stops there."""
    with np.errstate(all="ignore"):
        ratio = np.log(edge / np.maximum(value, step / 2))
    clear = (edge / excess.scale / 3 - 1).clip(0, 1)  # none while zero is within the tail's own reach
    bonus = np.nan_to_num(clear) * (
        np.nan_to_num(ratio).clip(0, ZERO_BONUS) + SQUEEZE * excess.size * (value < edge / 2)
    )
    return bonus * (excess.size > 0) + 2 * ZERO_BONUS * ((value < 0) & (edge == 0) & (excess.scale <= step / 2))


def is_code(values: np.ndarray | float, step: np.ndarray | float) -> np.ndarray:
    """Which values are common codes for unknown. Among numbers with decimals, 9 or 88 is just a number."""
    return np.isin(values, CODES) | (np.isin(values, SMALL_CODES) & (step >= 1))


def _stray_fractions(columns: Sorted, judged: np.ndarray) -> np.ndarray:
    """A converted value often has decimals where the rest of its column is whole."""
    everywhere, here = (np.abs(values - values.round()) > 1e-6 for values in (columns.values, judged))
    return here & (_total(everywhere) <= MOST_WRONG * columns.known / 2) & (columns.quantile(0.5) > 10)


def repeated_codes(columns: Sorted) -> Iterator[tuple[int, float]]:
    """The column and code wherever 999 or the like is far commoner than the values around it."""
    for code in 999.0, 9999.0:
        counts = _total(columns.values == code)
        for column in np.flatnonzero((counts >= 4) & (counts <= MOST_WRONG * columns.known)).tolist():
            low, high = np.searchsorted(columns.values[column], [0.95 * code, 1.05 * code])
            if 2 * counts[column] > high - low:
                yield column, code


def _count(values: np.ndarray) -> np.ndarray:
    return _total(~np.isnan(values))


def _quantile(ordered: np.ndarray, known: np.ndarray, share: float) -> np.ndarray:
    return _at(ordered, (share * (known - 1)).astype(int).clip(0))
