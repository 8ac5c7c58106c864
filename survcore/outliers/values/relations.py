"""Numbers that are plausible alone, but contradict others in the same record.

The relations are those that nearly all records obey: one column follows from a few others, as a sum or as a product
such as the body mass index; or one column never exceeds another. Only a part and its whole are known by their names.
"""

import re
from collections.abc import Iterator
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from survcore.cohort.wording import listing, short_number
from survcore.outliers.values.doubt import UNUSUAL, WRONG, Doubt, swapped_values, typed
from survcore.outliers.values.extremes import Sorted, extremes
from survcore.outliers.values.suggestions import name_words

MOST_COLUMNS = 100
MOST_PARTNERS = 4
LEARNING_ROWS = 2000
MIN_ROWS = 40
LOOSEST = 0.75  # the spread that a relation leaves, as a share of the column's own
TIGHT = 0.25  # only so close a relation can show a value to be wrong
MATERIAL = 0.3  # of the column's spread: a smaller discrepancy is rounding, or a second measurement
PART = re.compile(r"(positive?|pos(?![a-mo-z])|involved|metasta\w*|invaded|affected)")
WHOLE = re.compile(r"exam\w*|removed|harvest\w*|yield|sampled|dissected|resected|retrieved|taken|total|\btot\b")
NODES = re.compile(r"lymph ?nodes?|nodes?|nodal|\blns?\b")
FILLER = re.compile(r"\b(n|no|nr|num|number|of|count|regional)\b")


class Relation(NamedTuple):
    """On the scale of `values`, `weights` · the `columns` is about `intercept`. The first weight is 1."""

    columns: list[int]
    intercept: float
    weights: np.ndarray
    looseness: float
    logarithmic: bool


def contradictions(names: list[str], values: np.ndarray) -> Iterator[Doubt]:
    """`values` is columns by patients, with NaN for gaps and for values already known to be wrong."""
    if not 2 <= len(names) <= MOST_COLUMNS or values.shape[1] < max(MIN_ROWS, 4 * len(names)):
        return
    sample = values[:, :: 1 + values.shape[1] // LEARNING_ROWS]
    found = sorted([*_relations(sample, False), *_relations(_logs(sample), True)], key=lambda each: each.looseness)
    best = {each.columns[0]: each for each in reversed(found)}  # the tightest for each column, and then for each set
    distinct = {frozenset(each.columns): each for each in sorted(best.values(), key=lambda each: -each.looseness)}
    for relation in distinct.values():
        yield from _breaches(
            relation, [names[column] for column in relation.columns], values[relation.columns], len(distinct)
        )
    yield from _out_of_order(names, values, sample)


def _logs(values: np.ndarray) -> np.ndarray:
    return np.log(np.where(values > 0, values, np.nan))


def _centre_and_spread(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ordered = Sorted.of(values)
    return ordered.quantile(0.5), (ordered.quantile(0.9) - ordered.quantile(0.1)) / 2.56


def _relations(values: np.ndarray, logarithmic: bool) -> Iterator[Relation]:
    centre, spread = _centre_and_spread(values)
    scores = ((values - centre) / np.where(spread > 0, spread, np.nan)).clip(-4, 4)
    known, scores = ~np.isnan(scores), np.nan_to_num(scores)
    scores -= known * (scores.sum(axis=1) / known.sum(axis=1).clip(1))[:, None]
    squares = (scores**2 @ known.T).clip(1e-9)
    correlation = scores @ scores.T / np.sqrt(squares * squares.T) * (known @ known.T.astype(float) >= MIN_ROWS)
    for column in np.flatnonzero(np.diag(correlation)).tolist():
        columns = [column, *_partners(correlation, column, 12 / known[column].sum())]
        rows = values[columns][:, known[columns].all(axis=0)]
        if len(columns) > 1 and rows.shape[1] >= MIN_ROWS:
            coefficients, left = _trimmed_fit(rows)
            looseness = left / spread.item(column)
            if looseness < LOOSEST:
                yield Relation(columns, coefficients[0], np.r_[1, -coefficients[1:]], looseness, logarithmic)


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
    """The records that break one relation, whose columns these are."""
    _, intercept, weights, looseness, logarithmic = relation
    scaled = _logs(values) if logarithmic else values
    centre, spread = map(np.ravel, _centre_and_spread(scaled))

    def oddness(record: np.ndarray) -> np.ndarray:
        return ((record - centre) / spread) ** 2

    def explain(row: int, residual: float, chance: float) -> Doubt:
        """As two values that were swapped, if they can be; else by the value that mending makes most ordinary."""
        record, told = scaled[:, row], list(zip(names, map(typed, values[:, row]), strict=True))
        for one, other in combinations(range(len(record)), 2):
            swapped = record.copy()
            swapped[[one, other]] = record[[other, one]]
            fits = abs(weights @ swapped - intercept) < 3 * looseness * spread[0]
            if fits and (oddness(record) - oddness(swapped))[[one, other]].min() > 2:
                return swapped_values(row, chance, told[one], told[other])
        mended = record - residual / weights
        blamed = np.argmin(oddness(mended) - oddness(record))
        name, value = told.pop(blamed)
        others = listing(map(" ".join, told))
        if looseness > TIGHT:
            side = "high" if residual / weights[blamed] > 0 else "low"
            return Doubt(row, name, value, chance + UNUSUAL, f"{name} is {value}, unusually {side} beside {others}.")
        implied = short_number(np.exp(mended[blamed]) if logarithmic else mended[blamed])
        reason = f"{name} is {value}, but {others} would make it about {implied}. Check each of them."
        return Doubt(row, name, value, chance, reason, implied)

    residuals = weights @ scaled - intercept
    residuals[np.abs(residuals) < 1e-9 * spread[0]] = 0
    ordered = Sorted.of(residuals[None])._replace(step=np.zeros(1), distinct=np.array(len(residuals)))
    for _, residual, _, chance in extremes(ordered, n_relations, measured=False):
        if abs(residual) >= MATERIAL * np.abs(weights * spread).max():
            for row in np.flatnonzero(residuals == residual).tolist():
                yield explain(row, residual, chance)


def _out_of_order(names: list[str], values: np.ndarray, sample: np.ndarray) -> Iterator[Doubt]:
    """As positive nodes against nodes examined: their ranges overlap, yet one is hardly ever the larger."""
    shuffled = sample[:, np.random.default_rng(0).permutation(sample.shape[1])]
    for low in range(len(names)):
        above, by_chance = (sample[low] > sample).sum(axis=1), (shuffled[low] > sample).sum(axis=1)
        kept = (sample[low] <= sample).sum(axis=1)
        ordered = (by_chance >= np.maximum(20, 8 * above)) & (above <= kept / 30) & (kept >= MIN_ROWS)
        for high in np.flatnonzero(ordered).tolist():
            room = values[high] - values[low]
            if (room < 0).any():
                far = {extreme.value: extreme.chance for extreme in extremes(Sorted.of(room[None]), 1)}
                as_part = WRONG / 2 if _is_part(values[low], values[high]) else np.inf
                for doubt in _above(names, values, low, high, as_part):
                    # Far along a long tail, one column can pass another that it has nothing to do with.
                    is_far = (values[low] >= values[low, doubt.row]).mean() <= 0.01
                    yield doubt._replace(chance=min(as_part, far.get(room[doubt.row], np.inf) + UNUSUAL * is_far))


def _is_part(part: np.ndarray, whole: np.ndarray) -> bool:
    """Whether a count runs from none to all of another, and then stops short."""
    known = ~np.isnan(part) & (whole > 0)
    part, whole = part[known], whole[known]
    if not known.any() or (part % 1).any() or (whole % 1).any():
        return False
    share = part / whole
    nearly_all = ((share >= 0.8) & (share <= 1)).sum()
    none_of_many = (share[whole >= np.median(whole)] == 0).mean()
    return bool(none_of_many > 0.04 and nearly_all >= 10 + 5 * (share > 1).sum())


def parts_above_wholes(names: list[str], values: np.ndarray) -> Iterator[Doubt]:
    """Where the names say that one column counts a part of another, it cannot be the larger."""
    words = dict(enumerate(map(name_words, names)))
    wholes = [place for place in words if WHOLE.search(words[place])]
    for high, low in product(wholes, [place for place in words if place not in wholes]):
        part, whole = _subject(words[low]), _subject(words[high])
        alike = part == whole or (not (part and whole) and "node" in part | whole)
        if not (alike and (PART.search(words[low]) or part == {"node"})):
            continue
        if np.sum(values[low] > values[high]) <= max(2, np.sum(values[low] <= values[high]) / 10):
            yield from _above(names, values, low, high, WRONG / 10)


def _subject(words: str) -> set[str]:
    """What is counted, such as nodes or cores."""
    return set(NODES.sub(" node ", FILLER.sub(" ", WHOLE.sub(" ", PART.sub(" ", words)))).split())


def _above(names: list[str], values: np.ndarray, low: int, high: int, chance: float) -> Iterator[Doubt]:
    """The records in which one column exceeds another."""
    room = values[high] - values[low]
    rarity = f"as it is in only {np.sum(room < 0):,} of {np.isfinite(room).sum():,} records"
    for row in np.flatnonzero(room < 0):
        value = typed(values[low, row])
        reason = f"{names[low]} is {value}, above {names[high]} ({typed(values[high, row])}), {rarity}."
        yield Doubt(row, names[low], value, chance, reason)
