"""The cells of a file under their column names, without the rows that are not data."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import TypeVar

import numpy as np

from survcore.cohort import Note
from survcore.cohort.reading import Conventions, Layout
from survcore.importer.cells.column import Column
from survcore.importer.cells.vocabulary import fold
from survcore.importer.questions import quoted
from survcore.runtime import InputError

Wish = TypeVar("Wish")


@dataclass(eq=False)
class Sheet:
    name: str
    columns: dict[str, Column]
    rows: np.ndarray  # each row's number in the file
    layout: Layout
    conventions: Conventions
    notes: list[Note]
    sheets: list[str]  # all of a workbook's
    source: str  # SHA-256 of the file
    id: str = ""  # the column that is known to hold the patient's ID

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def skipped(self) -> dict[int, str]:
        return dict(sorted((row, reason) for reason, rows in (self.layout.skipped or {}).items() for row in rows))

    def take(self, rows: np.ndarray) -> "Sheet":
        """These rows, of which any may come several times."""
        columns = {name: replace(column, cells=column.cells.take(rows)) for name, column in self.columns.items()}
        return replace(self, columns=columns, rows=self.rows[rows])

    def find(self, name: str) -> Column | None:
        if name in self.columns:
            return self.columns[name]
        key = fold(name)
        alike = [column for column in self.columns.values() if fold(column.name) == key]
        return alike[0] if len(alike) == 1 else None

    def __getitem__(self, name: str) -> Column:
        if column := self.find(name):
            return column
        closest = get_close_matches(name, self.columns, cutoff=0)
        raise InputError(f"There is no column called {name!r}. The closest: {quoted(closest)}.")

    def by_own_names(self, wishes: Mapping[str, Wish]) -> dict[str, Wish]:
        """The user may have spelled the columns' names in another way."""
        return {self[name].name: wish for name, wish in wishes.items()}

    def named(self, key: str) -> list[Column]:
        """The columns with values whose names say this."""
        return [column for column in self.columns.values() if column.says(key) and column.kind != "empty"]

    def outer_columns(self, most: int = 400) -> list[Column]:
        """Clinical columns come before or after thousands of genes, not among them."""
        columns = list(self.columns.values())
        return columns if len(columns) <= most else columns[: most // 2] + columns[-most // 2 :]
