"""Numbers that are plausible alone, but contradict others in the same record.

The relations are those that nearly all records obey: one column follows from a few others, as a sum or as a product
such as the body mass index; or one column never exceeds another. Only a part and its whole are known by their names.
"""

import re
from collections.abc import Iterator
from itertools import combinations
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
            best[relation.columns[0]] = min(
                best.get(relation.columns[0], relation), relation, key=lambda r: r.looseness
            )
    distinct = {frozenset(each.columns): each for each in sorted(best.values(), key=lambda r: -r.looseness)}
    for relation in distinct.values():
        yield from _Breaches(relation, names, values).doubts(len(distinct))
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
    for column in np.flatnonzero(np.diag(correlation)).tolist():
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


class _Breaches:
    """The records that break one relation."""

    def __init__(self, relation: Relation, names: list[str], values: np.ndarray) -> None:
        self.relation, self.names = relation, [names[column] for column in relation.columns]
        self.values = values[relation.columns]
        self.scaled = _logs(self.values) if relation.logarithmic else self.values
        self.weights = np.r_[1, -relation.slopes]
        self.centre, self.spread = _centre_and_spread(self.scaled)

    def doubts(self, n_relations: int) -> Iterator[Doubt]:
        residuals = self.weights @ self.scaled - self.relation.intercept
        residuals[np.abs(residuals) < 1e-9 * self.spread[0]] = 0
        ordered = Sorted.of(residuals[None])._replace(step=np.zeros(1), distinct=np.array([len(residuals)]))
        for extreme in extremes(ordered, n_relations, measured=False):
            if abs(extreme.value) >= MATERIAL * np.abs(self.weights * self.spread).max():
                for row in np.flatnonzero(residuals == extreme.value).tolist():
                    yield self._swap(row, extreme.chance) or self._mismatch(row, extreme.value, extreme.chance)

    def _swap(self, row: int, chance: float) -> Doubt | None:
        """If two values changed round would fit the relation, and their own columns far better."""
        record = self.scaled[:, row]
        for one, other in combinations(range(len(record)), 2):
            swapped = record.copy()
            swapped[[one, other]] = record[[other, one]]
            fits = abs(self.weights @ swapped - self.relation.intercept) < 3 * self.relation.looseness * self.spread[0]
            if fits and (self._oddness(record) - self._oddness(swapped))[[one, other]].min() > 2:
                pair = [(self.names[place], typed(self.values[place, row])) for place in (one, other)]
                return swapped_values(row, chance, *pair)
        return None

    def _mismatch(self, row: int, residual: float, chance: float) -> Doubt:
        """Any one of the values could be wrong. The one named is made the most ordinary by mending it."""
        mended = self.scaled[:, row] - residual / self.weights
        blamed = int(np.argmin(self._oddness(mended) - self._oddness(self.scaled[:, row])))
        told = [(name, typed(value)) for name, value in zip(self.names, self.values[:, row], strict=True)]
        name, value = told.pop(blamed)
        others = listing(" ".join(each) for each in told)
        if self.relation.looseness > TIGHT:
            side = "high" if residual / self.weights[blamed] > 0 else "low"
            return Doubt(row, name, value, chance + UNUSUAL, f"{name} is {value}, unusually {side} beside {others}.")
        implied = short_number(np.exp(mended[blamed]) if self.relation.logarithmic else mended[blamed])
        reason = f"{name} is {value}, but {others} would make it about {implied}. Check each of them."
        return Doubt(row, name, value, chance, reason, implied)

    def _oddness(self, record: np.ndarray) -> np.ndarray:
        return ((record - self.centre) / self.spread) ** 2


def _out_of_order(names: list[str], values: np.ndarray, sample: np.ndarray) -> Iterator[Doubt]:
    """As positive nodes against nodes examined: their ranges overlap, yet one is hardly ever the larger."""
    shuffled = sample[:, np.random.default_rng(0).permutation(sample.shape[1])]
    for low in range(len(names)):
        above, by_chance = (sample[low] > sample).sum(axis=1), (shuffled[low] > sample).sum(axis=1)
        kept = (sample[low] <= sample).sum(axis=1)
        ordered = (by_chance >= np.maximum(20, 8 * above)) & (above <= kept / 30) & (kept >= MIN_ROWS)
        for high in np.flatnonzero(ordered).tolist():
            room = values[high] - values[low]
            if not (room < 0).any():
                continue
            far = {extreme.value: extreme.chance for extreme in extremes(Sorted.of(room[None]), 1)}
            as_part = WRONG / 2 if _is_part(values[low], values[high]) else np.inf
            for row in np.flatnonzero(room < 0).tolist():
                # Far along a long tail, one column can pass another that it has nothing to do with.
                ordinary = (values[low] >= values[low, row]).mean() > 0.01
                chance = min(as_part, far.get(room[row], np.inf) + UNUSUAL * (not ordinary))
                yield _above(names, values, (low, high), row, chance)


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
    words = [name_words(name) for name in names]
    for high in (place for place, each in enumerate(words) if WHOLE.search(each)):
        whole = _subject(words[high])
        for low in (place for place, each in enumerate(words) if not WHOLE.search(each)):
            part = _subject(words[low])
            alike = part == whole if part and whole else "node" in part | whole or part == whole
            if alike and (PART.search(words[low]) or part == {"node"}):
                breaches = np.flatnonzero(values[low] > values[high])
                if len(breaches) <= max(2, (values[low] <= values[high]).sum() / 10):
                    yield from (_above(names, values, (low, high), row, WRONG / 10) for row in breaches.tolist())


def _subject(words: str) -> set[str]:
    """What is counted, such as nodes or cores."""
    return set(NODES.sub(" node ", FILLER.sub(" ", WHOLE.sub(" ", PART.sub(" ", words)))).split())


def _above(names: list[str], values: np.ndarray, pair: tuple[int, int], row: int, chance: float) -> Doubt:
    low, high = pair
    room, value = values[high] - values[low], typed(values[low, row])
    reason = (
        f"{names[low]} is {value}, above {names[high]} ({typed(values[high, row])}), as it is in only "
        f"{(room < 0).sum():,} of {(~np.isnan(room)).sum():,} records."
    )
    return Doubt(row, names[low], value, chance, reason)
