"""A column's cells as numbers or categories, with a record of what that changed."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from survcore.cohort import Note
from survcore.cohort.wording import listing
from survcore.importer.column import Column
from survcore.importer.follow_up import date_order, read_dates
from survcore.importer.table import Table

_CHANGES = {
    "codes": "These were read as codes for a missing value: {}.",
    "words": "In categories, these were read as missing: {}.",
    "unread": "Cells that are not numbers were read as gaps: {}.",
    "bounded": "Values such as '<0.1' were read as their limit in {}.",
    "unit": "A unit after the numbers was dropped: {}.",
    "respelled": "Labels that differ only in case or spacing were merged: {}.",
    "nominal": "These hold codes, so they were read as categories: {}.",
    "year": "Dates were read as calendar years in {}.",
}


@dataclass
class Converter:
    """Turns columns into numbers or labels, and gathers what it changed."""

    table: Table
    preferred_order: str | None = None
    changes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def numbers(self, column: Column, codes: list[float]) -> np.ndarray:
        if column.kind == "date":
            self.changes["year"].append(repr(column.name))
            order = date_order(self.table, [column.name], self.preferred_order)
            return read_dates(column, order) / 365.2425 + 1
        read = column.numbers
        if len(unread := np.flatnonzero(column.filled & np.isnan(read.values))):
            example = column.texts[unread[0]].as_py()
            self.changes["unread"].append(f"{len(unread):,} in {column.name!r} (such as {example[:40]!r})")
        if read.bounded:
            self.changes["bounded"].append(repr(column.name))
        if read.unit:
            self.changes["unit"].append(f"{read.unit!r} in {column.name!r}")
        self.changes["codes"] += [f"{code:g} in {column.name!r}" for code in codes if code in read.values]
        return np.where(np.isin(read.values, codes), np.nan, read.values) if codes else read.values

    def category(self, column: Column, codes: list[float]) -> pd.Categorical:
        levels, rows, respelled = column.labels
        self.changes["respelled"] += [f"{old!r} into {new!r} in {column.name!r}" for old, new in respelled]
        blanks = column.cells.filter(column.texts.is_null()).drop_null().unique().to_pylist()
        self.changes["words"] += [repr(text.strip()) for text in blanks if text.strip() and column.kind == "text"]
        gaps = [level for level in levels if level in {f"{code:g}" for code in codes}]
        self.changes["codes"] += [f"{level} in {column.name!r}" for level in gaps]
        values = pd.Categorical.from_codes(rows, levels)
        return values.remove_categories(gaps) if gaps else values

    def notes(self) -> list[Note]:
        return [
            Note(
                text.format(listing(dict.fromkeys(self.changes[change]))),
                "warning" if change in ("codes", "unread") else "info",
            )
            for change, text in _CHANGES.items()
            if self.changes[change]
        ]
