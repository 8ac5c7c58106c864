"""Changing one predictor's values: cutting it into groups, merging or renaming its levels, or taking its logarithm."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa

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
    """Such as "Under 50", "50 to 70" and "Over 70", for the cuts "<50" and "70"."""
    first, last = cuts[0], cuts[-1]
    names = [first.replace("<", "Under ") if "<" in first else f"Up to {first}"]
    for low, high in pairwise(cuts):
        start = low[1:] if "<" in low else f"Over {low}"
        names.append(high if low == f"<{high}" else f"{start} to {high.replace('<', 'under ')}")
    return [*names, f"{last[1:]} or more" if "<" in last else f"Over {last}"]


def cut(values: np.ndarray, cuts: Sequence[str]) -> pd.Categorical:
    """The group of each number."""
    values = values.round(10)  # 2.3 cm times 10 is 23 mm
    passed = sum(values >= float(limit[1:]) if "<" in limit else values > float(limit) for limit in cuts)
    return pd.Categorical.from_codes(np.where(np.isnan(values), -1, passed), group_names(cuts))


def _relabelled(values: pd.Categorical, rule: ColumnRule) -> pd.Categorical:
    """The rule's levels come first, in its spelling and under its new names, and then any others."""
    known = Spellings([*rule.relabel, *rule.levels])
    labels = [known.find(label) or label for label in map(as_text, values.categories)]
    labels = [rule.relabel.get(label, label) for label in labels]
    place = {level: code for code, level in enumerate(dict.fromkeys([*rule.levels, *labels]))}
    return pd.Categorical.from_codes(np.array([*map(place.get, labels), -1])[values.codes], list(place))


def categories(converter: Converter, column: Column, rule: ColumnRule, rows: np.ndarray) -> pd.Categorical:
    """The levels of these rows. A second file may hold the numbers that are to be cut, or the groups themselves."""
    if rule.cuts and not (column.kind == "text" and column.levels_for([*rule.levels, *group_names(rule.cuts)])):
        number = replace(rule, kind="date" if rule.formats else "number")
        return _relabelled(cut(converter.numbers(column, number)[rows], rule.cuts), rule)
    return _relabelled(converter.category(column, rule, rows), rule)


def with_logarithms(X: pd.DataFrame, rules: Mapping[str, ColumnRule]) -> pd.DataFrame:
    """Under the user's names. A value that has no logarithm becomes a gap, and what `X` has changed already stays."""
    for column, rule in rules.items():
        name, final = rule.label if rule.label and rule.label in X else column, rule.name_for(column)
        if final != name and name in X and final not in X:
            X = X.rename(columns={name: final})
            if rule.log_shift is not None:
                values = pd.to_numeric(X[final], errors="coerce").astype(float) + rule.log_shift
                X[final] = np.log(values.where(values > 0))
    return X


def prepared(X: pd.DataFrame, rules: Mapping[str, ColumnRule]) -> pd.DataFrame:
    """Values as the file has them, changed by the rules. Whatever has been changed already stays as it is."""
    X = with_logarithms(X, rules).copy()
    for column, rule in rules.items():
        name = rule.name_for(column)
        if (rule.cuts or rule.relabel) and name in X:
            is_raw = rule.cuts and pd.api.types.is_numeric_dtype(X[name])
            X[name] = _relabelled(cut(X[name].to_numpy(float), rule.cuts) if is_raw else pd.Categorical(X[name]), rule)
    return X


def change_words(column: str, rule: ColumnRule, shareable: bool) -> str:
    """What was done to a predictor, as a sentence for the methods."""
    name = rule.label or column
    if rule.log_shift is not None:
        return f"{name!r} was replaced by its natural logarithm{', after adding 1' if rule.log_shift else ''}."
    shown = {level: "a rare level" for level in rule.rare if shareable}
    moves = [" became ".join(shown.get(level, repr(level)) for level in pair) for pair in rule.relabel.items()]
    if rule.cuts:
        moves.insert(0, f"the values were cut into groups ({'; '.join(group_names(rule.cuts))})")
    return f"In {name!r}, {listing(dict.fromkeys(moves), len(moves))}."


def changed_rules(
    sheet: Sheet, names: list[str], choices: Choices, everyone: Gathered, basis: Reading | None
) -> dict[str, ColumnRule]:
    """The rules of those of these predictors that the user has changed."""
    cuts, labels = sheet.by_own_names(choices.cuts), sheet.by_own_names(choices.relabel)
    references = sheet.by_own_names(choices.references)
    logged, rules = {sheet[name].name for name in choices.log}, {}
    for name in names:
        column, is_grouped = sheet[name], cuts.get(name) or labels.get(name)
        if name in logged and is_grouped:
            raise InputError(f"{name!r} cannot both have groups and be a logarithm. Choose one.")
        if name in logged or is_grouped:
            kind = "number" if name in logged or cuts.get(name) else "category"
            rule = column_rule(sheet, column, everyone, kind, None, choices.date_order)
            if name in logged:
                rules[name] = _logged(column, rule, everyone)
            else:
                rule = replace(rule, cuts=tuple(cuts.get(name, ())))
                earlier = basis.predictors.get(name) if basis else None
                rules[name] = _grouped(column, rule, everyone, labels.get(name, {}), references.get(name), earlier)
    return rules


def _logged(column: Column, rule: ColumnRule, everyone: Gathered) -> ColumnRule:
    least = np.fmin.reduce(Converter(everyone.roster).numbers(column, rule)[everyone.pick(column)])
    if least < 0:
        raise InputError(f"{column.name!r} has values below zero, which have no logarithm. Leave it as it is.")
    rule = replace(rule, log_shift=float(least == 0))
    if everyone.roster.sheet.find(rule.name_for(column.name)):
        raise InputError(f"The file has a column {rule.name_for(column.name)!r} already. Use that one.")
    return rule


def _grouped(
    column: Column, rule: ColumnRule, everyone: Gathered, labels: dict[str, str], reference: str | None,
    earlier: ColumnRule | None,
) -> ColumnRule:  # fmt: skip
    """The rule with its levels under their new names.

    The reference is the user's, else the `earlier` one, else the usual one of the old names, so that no renaming moves
    it. A corrected file may have lost a level that was renamed earlier.
    """
    name, sheet = column.name, everyone.roster.sheet
    levels = [level for level in column.labels.levels if level in rule.levels]
    if rule.cuts:
        groups = cut(Converter(everyone.roster).numbers(column, rule), rule.cuts)
        levels = list(groups.categories)
        column = Column(name, pa.array(groups).cast(pa.string()), value_labels={level: level for level in levels})
        if column.n_values < 2:
            raise InputError(f"Those cuts put every patient in one group of {name!r}. Cut within its values.")
    own, moves = Spellings(levels), {}
    for old, new in labels.items():
        if level := own.find(old) or column.level(old):
            moves[level] = new
        elif not (earlier and earlier.relabel):
            raise InputError(f"{name!r} has no level {old!r}. Choose from {quoted(levels)}.")
    unmoved = Spellings([level for level in levels if level not in moves])
    moves = {old: unmoved.find(new) or new for old, new in moves.items() if old != new}
    for new in moves.values():  # or nobody could tell whether a new patient's value is the old name or the new
        if fold(moves.get(own.find(new), new)) != fold(new):
            raise InputError(f"In {name!r}, {new!r} would be both an old name and a new. Use another name.")

    sizes = column.sizes(everyone.pick(column))
    final = Counter[str]()
    for level in levels:
        final[moves.get(level, level)] += sizes.get(level, 0)
    named = () if rule.cuts else {*moves, *moves.values()}
    rare = sorted(level for level in named if (sizes | final).get(level, 0) < SMALLEST_SHARED)
    wanted = reference or (earlier.levels[0] if earlier and earlier.levels else "")
    first = Spellings(list(final)).find(wanted)
    if not first:
        first = column_rule(sheet, column, everyone, "category", reference, None).levels[0]
    levels = sorted(final, key=lambda level: level != moves.get(first, first))
    return replace(rule, kind="category", relabel=moves, levels=tuple(levels), rare=tuple(rare))
