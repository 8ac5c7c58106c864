"""From the user's keywords to the rule of a predictor that is changed."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from survcore.cohort.levels import SMALLEST_SHARED
from survcore.cohort.reading import ColumnRule, Reading
from survcore.importer.cells.column import Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.cells.vocabulary import Spellings, fold
from survcore.importer.choices import Choices
from survcore.importer.messages import quoted
from survcore.importer.patients.gathering import Gathered
from survcore.importer.predictors.converter import Converter
from survcore.importer.predictors.rules import column_rule
from survcore.importer.prepare.changes import categories, relabelled
from survcore.runtime import InputError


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
