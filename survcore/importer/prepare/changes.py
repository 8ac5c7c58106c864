"""Changing one predictor's values: cutting it into groups, merging or renaming its levels, or taking its logarithm."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from survcore.cohort import Note
from survcore.cohort.levels import as_text
from survcore.cohort.reading import ColumnRule
from survcore.cohort.wording import listing
from survcore.importer.cells.column import Column
from survcore.importer.cells.vocabulary import Spellings
from survcore.importer.predictors.converter import Converter


def group_names(cuts: Sequence[str]) -> list[str]:
    def between(low: str, high: str) -> str:
        start, stop = low[1:] if low[0] == "<" else f"Over {low}", f"under {high[1:]}" if high[0] == "<" else high
        return high if low == f"<{high}" else f"{start} to {stop}"

    first, last = cuts[0], cuts[-1]
    return [
        f"Under {first[1:]}" if first[0] == "<" else f"Up to {first}",
        *(between(low, high) for low, high in pairwise(cuts)),
        f"{last[1:]} or more" if last[0] == "<" else f"Over {last}",
    ]


def cut(values: np.ndarray, cuts: Sequence[str]) -> pd.Categorical:
    values = values.round(10)  # 2.3 cm times 10 is 23 mm
    passed = sum(values >= float(limit[1:]) if limit[0] == "<" else values > float(limit) for limit in cuts)
    return pd.Categorical.from_codes(np.where(np.isnan(values), -1, passed), group_names(cuts))


def relabelled(values: pd.Categorical, rule: ColumnRule) -> pd.Categorical:
    """With the rule's levels first, and then any others."""
    names = {level: level for level in rule.levels} | rule.relabel
    known = Spellings([*rule.relabel, *rule.levels])
    labels = [names.get(known.find(label), label) for label in map(as_text, values.categories)]
    place = {level: code for code, level in enumerate(dict.fromkeys([*rule.levels, *labels]))}
    return pd.Categorical.from_codes(np.array([*map(place.get, labels), -1])[values.codes], list(place))


def categories(converter: Converter, column: Column, rule: ColumnRule, rows: np.ndarray) -> pd.Categorical:
    """A second file may hold the numbers that are to be cut, or the groups themselves."""
    grouped = rule.cuts and column.kind == "text" and any(map(column.level, (*rule.levels, *group_names(rule.cuts))))
    if rule.cuts and not grouped:
        number = replace(rule, kind="date" if rule.formats else "number")
        return relabelled(cut(converter.numbers(column, number)[rows], rule.cuts), rule)
    if rule.cuts or rule.relabel:
        return relabelled(converter.category(column, replace(rule, levels=()), rows), rule)
    return converter.category(column, rule, rows)


def _named(X: pd.DataFrame, rules: Mapping[str, ColumnRule]) -> pd.DataFrame:
    labels = {column: rule.label for column, rule in rules.items() if rule.label and rule.label not in X}
    return X.rename(columns=labels) if labels else X


def with_logarithms(X: pd.DataFrame, rules: Mapping[str, ColumnRule]) -> pd.DataFrame:
    """Under the user's names. A value that has no logarithm becomes a gap, and logarithms that `X` has stay."""
    X = _named(X, rules)
    for column, rule in rules.items():
        name = rule.label or column
        if rule.log_shift is not None and name in X and rule.name_for(column) not in X:
            values = pd.to_numeric(X[name], errors="coerce").astype(float) + rule.log_shift
            X = X.assign(**{name: np.log(values.where(values > 0))}).rename(columns={name: rule.name_for(column)})
    return X


def prepared(X: pd.DataFrame, rules: Mapping[str, ColumnRule]) -> pd.DataFrame:
    """Values as the file has them, changed by the rules. Whatever has been changed already stays as it is."""
    X = _named(X, rules)
    for column, rule in rules.items():
        name = rule.label or column
        if (rule.cuts or rule.relabel) and name in X:
            is_raw = rule.cuts and pd.api.types.is_numeric_dtype(X[name])
            values = cut(X[name].to_numpy(float), rule.cuts) if is_raw else pd.Categorical(X[name])
            X = X.assign(**{name: relabelled(values, rule)})
    return with_logarithms(X, rules)


def change_notes(rules: Mapping[str, ColumnRule]) -> list[Note]:
    return [
        Note(change_words(name, rule, False), safe=change_words(name, rule, True))
        for name, rule in rules.items()
        if rule.changed
    ]


def change_words(column: str, rule: ColumnRule, shareable: bool) -> str:
    name = rule.label or column
    if rule.log_shift is not None:
        return f"{name!r} was replaced by its natural logarithm{', after adding 1' * bool(rule.log_shift)}."
    if rule.cuts:
        groups = [
            f"{each} (called {rule.relabel[each]})" if each in rule.relabel else each for each in group_names(rule.cuts)
        ]
        return f"{name!r} was cut into groups: {'; '.join(groups)}."
    merged: dict[str, list[str]] = {}
    for pair in rule.relabel.items():
        old, new = ("a rare level" if shareable and level in rule.rare else repr(level) for level in pair)
        merged.setdefault(new, []).append(old)
    moves = (f"{listing(dict.fromkeys(old))} became {new}" for new, old in merged.items())
    return f"In {name!r}, {'; '.join(moves)}."
