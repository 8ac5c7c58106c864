"""A column's cells as numbers or categories, by its rule, with a record of what that changed."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from survcore.cohort import Cell, Note
from survcore.cohort.levels import SMALLEST_SHARED, level_counts
from survcore.cohort.reading import ColumnRule
from survcore.cohort.wording import listing
from survcore.importer.cells.column import FEW, Column, without
from survcore.importer.cells.numbers import unit_in
from survcore.importer.cells.sheet import Sheet
from survcore.importer.cells.vocabulary import cell_says, fold
from survcore.importer.outcome.clocks import date_order, date_rule
from survcore.importer.patients.gathering import Gathered
from survcore.importer.patients.roster import MOST_CELLS, Roster
from survcore.importer.questions import quoted
from survcore.runtime import InputError

# For each change: how it is told, and how it is told without quoting a cell.
_CHANGES = {
    "codes": ("These were read as codes for a missing value: {}.", "Codes for a missing value were found in {}."),
    "words": ("In categories, these were read as missing: {}.", "Words for a missing value were found in {}."),
    "unread": ("Cells that are not numbers were read as gaps: {}.",) * 2,
    "bounded": ("Values such as '<0.1' or '80+' were read as their limit in {}.",) * 2,
    "unit": ("A unit after the numbers was dropped: {}.", "A unit after the numbers was dropped in {}."),
    "respelled": ("Labels that differ only in case or spacing were merged: {}.",) * 2,
    "year": ("Dates were read as calendar years in {}.",) * 2,
    "reference": ("None of these patients has the usual reference level, so the commonest is used, in {}.",) * 2,
}


@dataclass
class Converter:
    roster: Roster
    changes: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))  # detail to column
    unread: list[Cell] = field(default_factory=list)

    def numbers(self, column: Column, rule: ColumnRule) -> np.ndarray:
        if rule.kind == "date":
            self._tell("year", column)
            return column.dates(rule.formats).values / 365.2425 + 1
        read = column.numbers_by(rule)
        if (unread := column.filled & np.isnan(read.values) & self.roster.kept).any():
            example = column.texts[np.argmax(unread)].as_py()
            self.changes["unread"][f"{unread.sum():,} in {column.name!r} (such as {example[:40]!r})"] = column.name
            self.unread += self.roster.cells(unread, column, "Not a number") if len(self.unread) < MOST_CELLS else ()
        if read.bounded:
            self._tell("bounded", column)
        if read.unit:
            self._tell("unit", column, repr(read.unit))
        for code in rule.codes:
            if code in read.values:
                self._tell("codes", column, f"{code:g}")
        return without(read.values, rule.codes) * rule.factor

    def category(self, column: Column, rule: ColumnRule, rows: np.ndarray) -> pd.Categorical:
        """The rule's levels in its spelling, then any others."""
        labels, codes, respelled = column.labels
        for old, new in respelled:
            self._tell("respelled", column, f"{old!r} into {new!r}")
        if column.kind == "text" and not column.filled.all():
            self.changes["words"] |= {repr(text): column.name for text in column.written_gaps if text}
        gaps = {f"{code:g}" for code in rule.codes}.intersection(labels)
        for level in sorted(gaps):
            self._tell("codes", column, level)
        known = {fold(level): level for level in rule.levels}
        exact = set(rule.levels)  # FF, Ff and ff fold alike
        spelled = [
            None if label in gaps else label if label in exact else known.get(fold(label), label) for label in labels
        ]
        place = {level: code for code, level in enumerate(dict.fromkeys([*rule.levels, *filter(None, spelled)]))}
        recoded = np.array([*(place.get(level or "", -1) for level in spelled), -1])[codes[rows]]
        return pd.Categorical.from_codes(recoded, list(place), validate=False)

    def levels_in_use(self, column: Column, values: pd.Categorical) -> pd.Categorical:
        sizes = level_counts(values.codes, len(values.categories))
        if sizes.all():
            return values
        levels = list(values.categories[sizes > 0])
        if len(levels) > 1 and not sizes[0]:
            self._tell("reference", column)
            levels.sort(key=values.categories[np.argmax(sizes)].__ne__)
        return values.set_categories(levels)

    def _tell(self, change: str, column: Column, detail: str = "") -> None:
        self.changes[change][f"{detail} in {column.name!r}" if detail else repr(column.name)] = column.name

    def notes(self) -> list[Note]:
        return [
            Note(
                text.format(listing(self.changes[change])),
                "warning" if change in ("codes", "unread", "reference") else "info",
                safe.format(listing(map(repr, dict.fromkeys(self.changes[change].values())))),
                tuple(self.unread) if change == "unread" else (),
            )
            for change, (text, safe) in _CHANGES.items()
            if self.changes[change]
        ]


def holds_codes(column: Column) -> bool:
    if column.as_given:
        return bool(column.value_labels) or (not column.typed and column.kind == "number" and column.n_values <= FEW)
    return column.kind == "number" and column.says("nominal") and 2 < column.n_values <= 50


def column_rule(
    sheet: Sheet, column: Column, everyone: Gathered, kind: str | None, reference: str | None, order: str | None
) -> ColumnRule:
    """`kind`, `reference` and the dates' `order` are the user's."""
    kind = kind or ("category" if reference or column.kind == "text" or holds_codes(column) else "number")
    codes = tuple(column.missing_codes) if column.kind == "number" else ()
    if kind == "category":
        levels = [level for level in column.labels.levels if level not in {f"{code:g}" for code in codes}]
        first = _usable_reference(column, levels, everyone) if reference is None else column.level(reference)
        if reference is not None and first not in levels:
            raise InputError(
                f"No patient has {reference!r} in {column.name!r}. Choose a reference from {quoted(levels)}."
            )
        return ColumnRule(kind, codes=codes, levels=tuple(sorted(levels, key=lambda level: level != first)))
    if column.kind == "date":
        return date_rule(column, date_order(sheet, [column], order))
    if column.kind == "text" and np.isnan(column.numbers.values).all():
        raise InputError(f"{column.name!r} holds no numbers. Leave it as a category.")
    return ColumnRule(kind, column.numbers.decimal, column.numbers.unit, codes, stated_unit=unit_in(column.label))


def _usable_reference(column: Column, levels: list[str], everyone: Gathered) -> str | None:
    """The natural reference, such as "No" or the lowest stage, unless every ratio against it would be vague."""
    rows = everyone.pick(column)
    sizes, events = column.sizes(rows), column.sizes(rows[everyone.outcomes.event[everyone.kept]])
    usual = [] if column.value_labels else [level for level in levels[:50] if cell_says(level, "reference")]
    rest = sorted(levels, key=lambda level: -sizes[level]) if column.says("nominal") else levels
    most_events = max((events[level] for level in levels), default=0)
    # With two levels the other choice only inverts the ratio, so a large control arm stays, even without events.
    least_events = 0 if len(levels) == 2 else min(SMALLEST_SHARED, most_events / 2)
    usable = (level for level in usual + rest if sizes[level] >= SMALLEST_SHARED and events[level] >= least_events)
    return next(usable, (usual + rest)[0] if levels else None)
