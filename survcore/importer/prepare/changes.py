"""Changing one predictor's values: cutting it into groups, merging or renaming its levels, or taking its logarithm."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from survcore.cohort import Note
from survcore.cohort.levels import SMALLEST_SHARED, as_text
from survcore.cohort.reading import ColumnRule, Reading
from survcore.cohort.wording import listing
from survcore.importer.cells.column import Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.cells.vocabulary import Spellings, fold
from survcore.importer.choices import Choices
from survcore.importer.patients.gathering import Gathered
from survcore.importer.predictors.converter import Converter, column_rule
from survcore.importer.questions import quoted
from survcore.runtime import InputError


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


def changed_rules(
    sheet: Sheet, names: list[str], choices: Choices, everyone: Gathered, basis: Reading | None
) -> dict[str, ColumnRule]:
    """For those of these predictors that the user has changed. A corrected file may have lost a renamed level."""
    cuts, labels = _by_column(sheet, choices.cuts), _by_column(sheet, choices.relabel)
    references, logged, rules = _by_column(sheet, choices.references), {sheet[name].name for name in choices.log}, {}
    renamed = basis.asked.get("relabel", {}) if basis else {}
    for name in names:
        column, earlier = sheet[name], basis.predictors.get(name) if basis else None
        if name in logged and (name in cuts or name in labels):
            raise InputError(f"{name!r} cannot both have groups and be a logarithm. Choose one.")
        if name in logged:
            rules[name] = _logged(sheet, column, everyone, choices)
        elif name in cuts or name in labels:
            rule = column_rule(
                sheet, column, everyone, "number" if name in cuts else "category", None, choices.date_order
            )
            rule = replace(rule, kind="category", cuts=tuple(cuts.get(name, ())), levels=())
            may_lack = set(renamed.get(Spellings(list(renamed)).find(name), ()))
            rule = _grouped(sheet, column, rule, labels.get(name, {}), may_lack, everyone, references.get(name))
            is_as_before = earlier and (earlier.cuts, earlier.relabel) == (rule.cuts, rule.relabel)
            stays = (is_as_before or (basis and basis.source != sheet.source)) and name not in references
            rules[name] = _in_order(rule, earlier.levels) if stays and earlier else rule
    return rules


def _by_column(sheet: Sheet, wishes: dict[str, Any]) -> dict[str, Any]:
    return {sheet[name].name: wish for name, wish in wishes.items() if wish}


def _logged(sheet: Sheet, column: Column, everyone: Gathered, choices: Choices) -> ColumnRule:
    rule = column_rule(sheet, column, everyone, "number", None, choices.date_order)
    least = np.fmin.reduce(Converter(everyone.roster).numbers(column, rule)[everyone.pick(column)])
    if least < 0:
        raise InputError(f"{column.name!r} has values below zero, which have no logarithm. Leave it as it is.")
    rule = replace(rule, log_shift=float(least == 0))
    if sheet.find(rule.name_for(column.name)):
        raise InputError(f"The file has a column {rule.name_for(column.name)!r} already. Use that one.")
    return rule


def _grouped(
    sheet: Sheet, column: Column, rule: ColumnRule, labels: dict[str, str], may_lack: set[str], everyone: Gathered,
    reference: str | None,
) -> ColumnRule:  # fmt: skip
    plain = categories(Converter(everyone.roster), column, rule, np.arange(len(sheet)))
    own = Spellings(plain.categories)
    found = {old: own.find(old) or (None if rule.cuts else column.level(old)) for old in labels}
    if absent := [old for old, level in found.items() if not level and old not in may_lack]:
        raise InputError(f"{column.name!r} has no level {quoted(absent)}. Choose from {quoted(plain.categories)}.")
    moves = {level: labels[old] for old, level in found.items() if level and level != labels[old]}
    unmoved = Spellings([level for level in plain.categories if level not in moves])
    new_names = Spellings(list(moves.values()))
    moves = {old: unmoved.find(new) or new_names.by_key[fold(new)] for old, new in moves.items()}
    # Otherwise nobody could tell, of a new patient's value, whether it is the old name or the new.
    if reused := [new for new in moves.values() if fold(moves.get(own.find(new), new)) != fold(new)]:
        raise InputError(f"In {column.name!r}, {reused[0]!r} would be both an old name and a new. Use another name.")
    levels = dict.fromkeys(moves.get(level, level) for level in plain.categories)
    rule = replace(rule, relabel=moves, levels=tuple(levels))
    final, rows = relabelled(plain, rule), everyone.pick(column)
    if rule.cuts and len(pd.unique(final[rows].dropna())) < 2:
        raise InputError(f"Those cuts put every patient in one group of {column.name!r}. Cut within its values.")
    sizes = plain[rows].value_counts().to_dict() | final[rows].value_counts().to_dict()
    rare = [] if rule.cuts else [level for pair in moves.items() for level in pair if sizes[level] < SMALLEST_SHARED]
    # The usual reference is found before the renaming, so that a new name does not move it.
    if rule.cuts:
        groups = {group: group for group in plain.categories}
        column = Column(column.name, pa.array(plain).cast(pa.string()), value_labels=groups)
    renamed = {fold(new): old for old, new in moves.items()}
    reference = reference and renamed.get(fold(reference), reference)
    first = column_rule(sheet, column, everyone, "category", reference, None).levels[0]
    rule = replace(rule, rare=tuple(dict.fromkeys(rare)))
    return _in_order(rule, (moves.get(first, first),))


def _in_order(rule: ColumnRule, first: tuple[str, ...]) -> ColumnRule:
    return replace(rule, levels=tuple(sorted(rule.levels, key=lambda level: level not in first[:1])))
