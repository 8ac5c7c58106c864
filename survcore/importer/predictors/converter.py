"""A column's cells as numbers or categories, by its rule, with a record of what that changed."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from survcore.cohort import Cell, Note
from survcore.cohort.levels import level_counts
from survcore.cohort.reading import ColumnRule
from survcore.cohort.wording import listing
from survcore.importer.cells.column import Column
from survcore.importer.cells.missing_codes import without
from survcore.importer.cells.vocabulary import fold
from survcore.importer.patients.roster import MOST_CELLS, Roster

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
