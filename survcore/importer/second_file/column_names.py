"""Which column of a second file may hold a predictor, by its name and its values."""

import re
from collections.abc import Collection, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any

import numpy as np

from survcore.cohort.reading import ColumnRule
from survcore.importer.cells.column import FEW, Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.cells.vocabulary import words_of
from survcore.importer.predictors.leaks import is_identifier
from survcore.importer.second_file.predictors import cuts_between
from survcore.importer.second_file.target import is_span

_MOST_COMPARED, _MOST_OFFERED = 200, 3
_BRACKETS = re.compile(r"\(.*?\)|\[.*?\]")  # a unit or a legend
_LIKELY, _POSSIBLE = 1.0, 0.7
_FILLER = {"of", "at", "the", "in", "no", "n", "mm", "cm", "years", "yrs", "status", "number", "count", "patient"}
_SYNONYMS = {"gender": "sex", "rx": "treatment", "trt": "treatment", "arm": "treatment", "diameter": "size"}


def suggest_columns(
    sheet: Sheet, lacking: Mapping[str, ColumnRule], usual: Mapping[str, Sequence[Any]], taken: Collection[str]
) -> tuple[dict[str, list[str]], dict[str, str]]:
    """For each predictor the possible columns, best first; and the likely pairs, in which no column comes twice."""
    free = [c for c in sheet.outer_columns(_MOST_COMPARED) if c.name not in taken and c.kind != "empty"]
    free = [column for column in free if not is_identifier(column)] or free
    scores = {
        (name, column.name): likeness(name, column.name) + 0.8 * _fit(column, rule, usual.get(name, ()))
        for name, rule in list(lacking.items())[:_MOST_COMPARED]
        for column in free
    }
    possible: dict[str, list[str]] = {name: [] for name in lacking}
    likely: dict[str, str] = {}
    for name, column in sorted(scores, key=lambda pair: -scores[pair]):
        score, unclaimed = scores[name, column], column not in likely.values()
        if score >= _POSSIBLE and unclaimed and len(possible[name]) < _MOST_OFFERED:
            possible[name].append(column)
            if score >= _LIKELY and name not in likely:
                likely[name] = column
    return possible, {name: likely[name] for name in lacking if name in likely}


def likeness(one: str, other: str) -> float:
    """From 0 to 1: a shared word, a word's beginning, initials, or a near spelling."""
    first, second = (_words(name) for name in (one, other))
    if not (first and second):
        return 0.0
    short, long = sorted((first, second), key=lambda words: len("".join(words)))
    found = np.mean([max(_word_likeness(word, each) for each in long) for word in short])
    initials, joined = "".join(word[0] for word in long), "".join(short)
    shortened = len(joined) > 1 and (joined == initials or (len(joined) > 2 and _spelt_within(joined, "".join(long))))
    return float(max(found * (1 - 0.03 * abs(len(long) - len(short))), 0.6 * shortened))


def _words(name: str) -> list[str]:
    words = [_SYNONYMS.get(word, word) for word in (words_of(_BRACKETS.sub(" ", name)) or words_of(name)).split()]
    return [word for word in words if word not in _FILLER] or words


def _word_likeness(one: str, other: str) -> float:
    if one == other:
        return 1.0
    if min(len(one), len(other)) >= 3 and (one.startswith(other) or other.startswith(one)):
        return 0.9
    ratio = SequenceMatcher(None, one, other).ratio()
    return ratio if ratio >= 0.75 else 0.0


def _spelt_within(short: str, long: str) -> bool:
    letters = iter(long)
    return short[0] == long[0] and all(letter in letters for letter in short)


def _fit(column: Column, rule: ColumnRule, usual: Sequence[Any]) -> float:
    """From 0 to 1. Flags of 0 and 1 all look alike, and so fit only by half."""
    measured = column.kind == "number" and column.n_values > FEW
    if rule.kind == "category":
        if measured:
            return 0.5 * bool(rule.cuts or cuts_between(rule.levels))
        shared = np.mean([column.level(level) is not None for level in rule.levels[:50]] or [False])
        telling = column.kind == "text" and not {"yes", "no"} & {level.lower() for level in rule.levels}
        return float(max(shared * (1 if telling else 0.5), 0.4 * (column.n_values == len(rule.levels))))
    if not is_span(usual):
        return 0.5 * (column.n_values == len(usual)) or 0.25 * (not measured)
    if column.kind != "number":
        return 0.0
    low, high = np.nanquantile(column.numbers.values, [0.02, 0.98])
    usual_low, _, usual_high = usual
    shared, whole = min(high, usual_high) - max(low, usual_low), max(high, usual_high) - min(low, usual_low)
    return float(max(shared / whole if whole else 0, 0.3 * measured))
