"""Numbers that are plausible alone, but contradict others in the same record.

Nothing is known of the columns' meanings. The relations are those that nearly all records obey: one column follows
from a few others, as a sum or as a product such as the body mass index; or one column never exceeds another.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from survcore.cohort.wording import listing, short_number
from survcore.outliers.values.doubt import WORTH_A_LOOK, WRONG, Doubt, typed
from survcore.outliers.values.numbers import Sorted, extremes

MOST_COLUMNS = 100
MOST_PARTNERS = 4
LEARNING_ROWS = 2000
MIN_ROWS = 40
LOOSEST = 0.75  # the spread that a relation leaves, as a share of the column's own
TIGHT = 0.25  # only so close a relation can show a value to be wrong
MATERIAL = 0.3  # of the column's spread: a smaller discrepancy is rounding, or a second measurement


class Relation(NamedTuple):
    """On the scale of `values`, the first of `columns` is about `intercept` + `slopes` · the others."""

    columns: list[int]
    intercept: float
    slopes: np.ndarray
    looseness: float
    logarithmic: bool


def contradictions(names: list[str], values: np.ndarray) -> Iterator[Doubt]:
    """`values` is columns by patients, with NaN for gaps and for values already known to be wrong."""
    if not 2 <= len(names) <= MOST_COLUMNS or values.shape[1] < max(MIN_ROWS, 4 * len(names)):
        return
    sample = values[:, :: 1 + values.shape[1] // LEARNING_ROWS]
    best: dict[int, Relation] = {}
    for logarithmic in False, True:
        for relation in _relations(_logs(sample) if logarithmic else sample, logarithmic):
            best[relation.columns[0]] = min(best.get(relation.columns[0], relation), relation, key=lambda r: r.looseness)
    distinct = {frozenset(each.columns): each for each in sorted(best.values(), key=lambda r: -r.looseness)}
    for relation in distinct.values():
        yield from _breaches(relation, names, values, len(distinct))
    yield from _out_of_order(names, values, sample)


def _logs(values: np.ndarray) -> np.ndarray:
    return np.log(np.where(values > 0, values, np.nan))


def _centre_and_spread(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ordered = Sorted.of(values)
    return ordered.quantile(0.5), (ordered.quantile(0.9) - ordered.quantile(0.1)) / 2.56


def _relations(values: np.ndarray, logarithmic: bool) -> Iterator[Relation]:
    centre, spread = _centre_and_spread(values)
    with np.errstate(all="ignore"):
        scores = ((values - centre[:, None]) / spread[:, None]).clip(-4, 4)
    known = ~np.isnan(scores) & (spread > 0)[:, None]
    scores = np.where(known, scores, 0)
    scores -= known * (scores.sum(axis=1) / known.sum(axis=1).clip(1))[:, None]
    squares = (scores**2 @ known.T).clip(1e-9)
    correlation = scores @ scores.T / np.sqrt(squares * squares.T) * (known @ known.T.astype(float) >= MIN_ROWS)
    for column in np.flatnonzero(np.diag(correlation)):
        columns = [column, *_partners(correlation, column, 12 / known[column].sum())]
        rows = values[columns][:, known[columns].all(axis=0)]
        if len(columns) > 1 and rows.shape[1] >= MIN_ROWS:
            coefficients, left = _trimmed_fit(rows)
            if left < LOOSEST * spread[column]:
                yield Relation(columns, coefficients[0], coefficients[1:], left / spread[column], logarithmic)


def _partners(correlation: np.ndarray, column: int, least_gain: float) -> list[int]:
    """Forward selection of the columns that foretell this one; none if they leave most of it unexplained."""
    left, chosen = correlation, list[int]()
    while len(chosen) < MOST_PARTNERS:
        gains = left[column] ** 2 / np.diag(left).clip(1e-3)
        gains[[column, *chosen]] = 0
        if gains[best := int(gains.argmax())] < max(0.1, least_gain) * max(left[column, column], 0.01):
            break
        left = left - np.outer(left[best], left[best]) / max(left[best, best], 1e-3)
        chosen.append(best)
    return chosen if left[column, column] < 0.7 else []


def _trimmed_fit(rows: np.ndarray) -> tuple[np.ndarray, float]:
    """Least squares of the first row on the others, without those it fits worst; and the spread that is left."""
    design, kept = np.column_stack([np.ones(rows.shape[1]), rows[1:].T]), np.ones(rows.shape[1], bool)
    for _ in range(4):
        coefficients = np.linalg.lstsq(design[kept], rows[0, kept])[0]
        sizes = np.abs(rows[0] - design @ coefficients)
        kept = sizes <= (edge := np.quantile(sizes, 0.9))
    return coefficients, edge / 1.645


def _breaches(relation: Relation, names: list[str], values: np.ndarray, n_relations: int) -> Iterator[Doubt]:
    own = values[relation.columns]
    scaled, weights = _logs(own) if relation.logarithmic else own, np.r_[1, -relation.slopes]
    residuals = weights @ scaled - relation.intercept
    centre, spread = _centre_and_spread(scaled)
    residuals[np.abs(residuals) < 1e-9 * spread[0]] = 0
    for extreme in extremes(Sorted.of(residuals[None])._replace(step=np.zeros(1)), WORTH_A_LOOK, measured=False):
        chance = 2 * n_relations * extreme.expected
        if abs(extreme.value) < MATERIAL * np.abs(weights * spread).max():
            continue
        for row in np.flatnonzero(residuals == extreme.value):
            # Any one of the values could be wrong. Name the one that is made most ordinary by mending it.
            mended = scaled[:, row] - extreme.value / weights
            blamed = int(np.argmin(((mended - centre) ** 2 - (scaled[:, row] - centre) ** 2) / spread**2))
            implied = short_number(np.exp(mended[blamed]) if relation.logarithmic else mended[blamed])
            told = [(names[column], typed(value)) for column, value in zip(relation.columns, own[:, row], strict=True)]
            name, value = told.pop(blamed)
            others = listing(" ".join(each) for each in told)
            reason = f"{name} is {value}, but {others} would make it about {implied}."
            if relation.looseness < TIGHT:
                yield Doubt(row, name, value, chance, f"{reason} Check each of them.", implied)
            else:
                yield Doubt(row, name, value, chance + WRONG, reason)


def _out_of_order(names: list[str], values: np.ndarray, sample: np.ndarray) -> Iterator[Doubt]:
    """As positive nodes against nodes examined: their ranges overlap, yet one is hardly ever the larger."""
    shuffled = sample[:, np.random.default_rng(0).permutation(sample.shape[1])]
    for low in range(len(names)):
        above, by_chance = (sample[low] > sample).sum(axis=1), (shuffled[low] > sample).sum(axis=1)
        kept = (sample[low] <= sample).sum(axis=1)
        for high in np.flatnonzero((by_chance >= np.maximum(20, 8 * above)) & (above <= kept / 30) & (kept >= MIN_ROWS)):
            room = values[high] - values[low]
            breaches = np.flatnonzero(room < 0)
            for extreme in extremes(Sorted.of(room[None]), WORTH_A_LOOK) if len(breaches) else ():
                for row in breaches[room[breaches] == extreme.value]:
                    value = typed(values[low, row])
                    reason = (
                        f"{names[low]} is {value}, above {names[high]} ({typed(values[high, row])}), as it is in only "
                        f"{len(breaches):,} of {(~np.isnan(room)).sum():,} records."
                    )
                    yield Doubt(row, names[low], value, 2 * extreme.expected, reason)
