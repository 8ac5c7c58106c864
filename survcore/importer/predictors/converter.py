"""A column's cells as numbers or categories, by its rule, with a record of what that changed."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from survcore.cohort import Cell, Note
from survcore.cohort.levels import SMALLEST_SHARED, level_counts
from survcore.cohort.reading import ColumnRule
from survcore.importer.cells.column import FEW, Column, without
from survcore.importer.cells.numbers import unit_in
from survcore.importer.cells.sheet import Sheet
from survcore.importer.cells.vocabulary import cell_says
from survcore.importer.outcome.clocks import date_order, date_rule
from survcore.importer.patients.gathering import Gathered
from survcore.importer.patients.roster import MOST_CELLS, Roster
from survcore.importer.questions import quoted
from survcore.runtime import InputError

_UNREAD = "Cells that are not numbers were read as gaps"
_CODE = "{:g} was read as a code for a missing value"


@dataclass
class Converter:
    """Reads the predictors of a roster's patients, and keeps what must be told."""

    roster: Roster
    changes: dict[tuple[str, Any], list[str]] = field(default_factory=dict)  # the columns, by a note's words and level
    unread: list[Cell] = field(default_factory=list)

    def numbers(self, column: Column, rule: ColumnRule) -> np.ndarray:
        """The value of every row."""
        if rule.kind == "date":
            self._tell("Dates were read as calendar years", column, "info")
            return column.dates(rule.formats).values / 365.2425 + 1
        read = column.numbers_by(rule)
        if (unread := column.filled & np.isnan(read.values) & self.roster.kept).any():
            self._tell(_UNREAD, column)
            self.unread += self.roster.cells(unread, column, "Not a number")[: MOST_CELLS - len(self.unread)]
        if read.bounded:
            self._tell("Values such as '<0.1' or '80+' were read as their limit", column, "info")
        for code in filter(read.values.__contains__, rule.codes):
            self._tell(_CODE.format(code), column)
        return without(read.values, rule.codes) * rule.factor

    def category(self, column: Column, rule: ColumnRule, rows: np.ndarray) -> pd.Categorical:
        """The labels of these rows, with gaps for the rule's missing codes."""
        labels, codes = column.labels
        if column.kind == "text" and len(labels) < len(column.spellings.texts):
            self._tell("Labels that differ only in case or spacing were merged", column, "info")
        values = pd.Categorical.from_codes(codes[rows], labels)
        for code in rule.codes:
            if f"{code:g}" in labels:
                self._tell(_CODE.format(code), column)
                values = values.remove_categories(f"{code:g}")
        return values

    def levels_in_use(self, column: Column, values: pd.Categorical) -> pd.Categorical:
        """Without the levels that none of these patients has."""
        sizes = level_counts(values.codes, len(values.categories))
        if sizes.all():
            return values
        levels = list(values.categories[sizes > 0])
        if len(levels) > 1 and not sizes[0]:
            self._tell("None of these patients has the usual reference level, so the commonest is used", column)
            levels.sort(key=values.categories[np.argmax(sizes)].__ne__)
        return values.set_categories(levels)

    def _tell(self, words: str, column: Column, level: str = "warning") -> None:
        self.changes.setdefault((words, level), []).append(column.name)

    def notes(self) -> list[Note]:
        return [
            Note(f"{words} in {quoted(names)}.", level, cells=tuple(self.unread) if words == _UNREAD else ())
            for (words, level), names in self.changes.items()
        ]


def holds_codes(column: Column) -> bool:
    """Whether its numbers are labels, as those of a centre are."""
    if column.as_given:
        return bool(column.value_labels) or (not column.typed and column.kind == "number" and column.n_values <= FEW)
    return column.kind == "number" and column.says("nominal") and 2 < column.n_values <= 50


def column_rule(
    sheet: Sheet, column: Column, everyone: Gathered, kind: str | None, reference: str | None, order: str | None
) -> ColumnRule:
    """How a predictor is read. `kind`, `reference` and the dates' `order` are the user's."""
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
