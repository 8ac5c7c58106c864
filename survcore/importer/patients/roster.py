"""Which rows are in the cohort, why the others are not, and notes that name patients."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from survcore.cohort import Cell, Note
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.cohort.wording import count, listing
from survcore.importer.cells.column import Column
from survcore.importer.cells.sheet import Sheet

MOST_CELLS = 20_000  # that one note lists


@dataclass
class Roster:
    sheet: Sheet
    id_column: Column | None
    ids: np.ndarray
    reasons: np.ndarray  # why each row is left out, or ""
    kept: np.ndarray
    notes: list[Note] = field(default_factory=list)

    @classmethod
    def of(cls, sheet: Sheet, id_name: str) -> "Roster":
        column = sheet[id_name] if id_name else None
        numbers = np.arange(1, len(sheet) + 1).astype(str).astype(object)
        roster = cls(sheet, column, numbers, np.full(len(sheet), "", object), np.ones(len(sheet), bool))
        if column:
            roster._read_ids(column)
        else:
            roster.notes = [Note("No column identifies the patients, so they are numbered in the order of their rows.")]
        return roster

    def _read_ids(self, column: Column) -> None:
        self.ids = pc.replace_substring_regex(column.texts, r"^(\d+)\.0$", r"\1").to_numpy(zero_copy_only=False)
        self.notes = [Note(f"Patients are identified by {column.name!r}.")]
        if (blank := pd.isna(self.ids)).any():
            self.ids[blank] = [f"(row {row})" for row in self.sheet.rows[blank]]
            told = f"{count(blank.sum(), 'row')} without an ID counted as one patient each."
            self.notes.append(Note(told, "warning", cells=self.cells(blank, column, "Has no ID")))

    def exclude(self, rows: np.ndarray, reason: str) -> np.ndarray:
        """Returns the rows that were still in."""
        rows = rows & self.kept
        self.reasons[rows], self.kept = reason, self.kept & ~rows
        return rows

    def named(self, rows: np.ndarray) -> str:
        return f"ID {listing(pd.unique(self.ids[rows]))}"

    def cells(self, rows: np.ndarray, column: Column | None, reason: str) -> tuple[Cell, ...]:
        places = np.flatnonzero(rows)[:MOST_CELLS]
        values = column.written.take(places).to_pylist() if column else [""] * len(places)
        found = zip(self.sheet.rows[places].tolist(), self.ids[places], values, strict=True)
        return tuple(Cell(row, patient, column.name if column else "", value, reason) for row, patient, value in found)

    def warning(self, rows: np.ndarray, column: Column | None, problem: str, consequence: str = "") -> Note | None:
        """About those of these rows that are in the cohort, if any are."""
        if not (rows := rows & self.kept).any():
            return None
        safe = f"{problem}: {count(rows.sum(), 'patient')}.{consequence}"
        return Note(f"{problem}: {self.named(rows)}.{consequence}", "warning", safe, self.cells(rows, column, problem))

    def shareable(self, column: Column, values: Iterable[str]) -> list[str]:
        """Those of the values that enough of the cohort's patients have."""
        sizes = column.sizes(self.kept)
        return [value for value in values if sizes.get(column.level(value) or "", 0) >= SMALLEST_SHARED]

    def excluded(self) -> pd.DataFrame:
        skipped = self.sheet.skipped
        own = pd.DataFrame({"row": self.sheet.rows, "id": self.ids, "reason": self.reasons})[~self.kept]
        others = pd.DataFrame({"row": list(skipped), "id": "", "reason": list(skipped.values())}).astype(own.dtypes)
        return pd.concat([own, others]).sort_values("row", kind="stable", ignore_index=True)
