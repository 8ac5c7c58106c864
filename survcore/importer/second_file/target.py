"""What a second file is matched to, and which of its columns may hold each predictor."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from survcore.cohort import Cohort
from survcore.cohort.reading import ColumnRule, Reading
from survcore.importer.cells.column import FEW, Column
from survcore.importer.cells.vocabulary import words_of

_MOST_COMPARED = 200
_NO_NAME = re.compile(r"\b(of|at|the|in|no|n|mm|cm|years|yrs|status|number|count|patient)\b")
_SYNONYMS = {"gender": "sex", "rx": "treatment", "trt": "treatment", "arm": "treatment", "diameter": "size"}


def typical_values(X: pd.DataFrame) -> dict[str, list[float]]:
    """For each number: its few values; or [low, NaN, high], between which nearly all of its many lie."""
    numbers, found = X.select_dtypes("number"), {}
    for name, values in zip(numbers, numbers.to_numpy(float, na_value=np.nan).T, strict=True):
        known = np.sort(values[~np.isnan(values)])
        distinct = np.unique(known)
        if len(distinct) > min(FEW, len(known) // 5):
            places = np.arange(len(known))  # np.quantile would take seconds over thousands of genes
            low, high = np.interp([0.02 * places[-1], 0.98 * places[-1]], places, known).tolist()
            found[name] = [low, np.nan, high]
        elif len(known):
            found[name] = distinct.tolist()
    return found


def is_span(usual: Sequence[Any]) -> bool:
    """Whether a number's typical values are two ends, and not its few codes."""
    return len(usual) == 3 and bool(pd.isna(usual[1]))


class MatchTarget(NamedTuple):
    """The cohort as a second file must match it.

    Both dictionaries are by the names of the cohort's columns, and in their values before any logarithm.
    """

    reading: Reading | None
    rules: dict[str, ColumnRule]
    typical: dict[str, Sequence[float]]  # a number's `typical_values`, or the share of each level
    follow_up: float | None = None  # about as long as any patient was followed, in the cohort's unit

    @classmethod
    def of(
        cls, cohort: Cohort | Reading | dict[str, ColumnRule], typical: Mapping[str, Sequence[float]] | None = None,
        follow_up: float | None = None,
    ) -> "MatchTarget":  # fmt: skip
        """`typical` is by predictor. A cohort has its own, and its own `follow_up`."""
        if isinstance(cohort, Cohort):
            labels = cohort.X.select_dtypes("category")
            shares = {name: values.value_counts(normalize=True, sort=False).tolist() for name, values in labels.items()}
            target = cls.of(_rules_of(cohort), typical_values(cohort.X) | shares, np.quantile(cohort.y["time"], 0.95))
            return target._replace(reading=cohort.reading)
        reading, rules = (cohort, cohort.predictors) if isinstance(cohort, Reading) else (None, cohort)
        usual = {name: as_filed((typical or {}).get(rule.name_for(name), ()), rule) for name, rule in rules.items()}
        return cls(reading, rules, usual, follow_up)


def as_filed(values: Sequence[float], rule: ColumnRule) -> Sequence[float]:
    """A predictor's values with any logarithm undone."""
    return values if rule.log_shift is None else (np.exp(values) - rule.log_shift).round(9).tolist()


def _rules_of(cohort: Cohort) -> dict[str, ColumnRule]:
    known, sources = (cohort.reading.predictors, cohort.reading.sources) if cohort.reading else ({}, {})
    rules = {}
    for predictor, dtype in cohort.X.dtypes.items():
        name = sources.get(predictor, predictor)
        rule, is_category = known.get(name, ColumnRule("number")), isinstance(dtype, pd.CategoricalDtype)
        rules[name] = replace(rule, kind="category", levels=tuple(dtype.categories)) if is_category else rule
    return rules


def suggest_columns(lacking: list[str], free: list[Column]) -> dict[str, str]:
    """The column whose name is most alike, for each lacking predictor that has one. No column is suggested twice."""
    pairs = product(lacking[:_MOST_COMPARED], free[:_MOST_COMPARED])
    scores = {(name, column.name): _likeness(name, column.name) for name, column in pairs}
    likely: dict[str, str] = {}
    for (name, column), score in Counter(scores).most_common():
        if score > 0.5 and column not in likely.values():
            likely.setdefault(name, column)
    return likely


def _likeness(one: str, other: str) -> float:
    """The share of the shorter name's words that the longer has, begins with, nearly spells or has as initials."""
    short, long = sorted(map(_words, (one, other)), key=lambda words: len("".join(words)))
    long.append("".join(word[0] for word in long))

    def found(word: str) -> float:
        ratio = max(SequenceMatcher(None, word, each).ratio() for each in long)
        begins = len(word) >= 3 and any(each.startswith(word) for each in long)
        return max(0.9 * begins, ratio if ratio >= 0.75 else 0)

    return sum(map(found, short)) / len(short)


def _words(name: str) -> list[str]:
    """Without a unit or a legend in brackets, and without words that name nothing."""
    words = _NO_NAME.sub("", words_of(re.sub(r"[(\[].*", "", name))).split() or [name]
    return [_SYNONYMS.get(word, word) for word in words]
