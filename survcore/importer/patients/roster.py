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
        ids, notes = _read_ids(sheet, column)
        return cls(sheet, column, ids, np.full(len(sheet), "", object), np.ones(len(sheet), bool), notes)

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
        out, skipped = ~self.kept, self.sheet.skipped
        rows = np.concatenate([self.sheet.rows[out], np.array(list(skipped), int)])
        ids, reasons = (
            np.concatenate([own[out], np.array(list(others), object)])
            for own, others in ((self.ids, [""] * len(skipped)), (self.reasons, skipped.values()))
        )
        order = np.argsort(rows, kind="stable")
        return pd.DataFrame({"row": rows[order], "id": ids[order], "reason": reasons[order]})


def _read_ids(sheet: Sheet, column: Column | None) -> tuple[np.ndarray, list[Note]]:
    if column is None:
        ids = np.arange(1, len(sheet) + 1).astype(str).astype(object)
        return ids, [Note("No column identifies the patients, so they are numbered in the order of their rows.")]
    ids = pc.replace_substring_regex(column.texts, r"^(\d+)\.0$", r"\1").to_numpy(zero_copy_only=False)
    blank = column.texts.is_null().to_numpy(zero_copy_only=False)
    ids[blank] = [f"(row {row})" for row in sheet.rows[blank]]
    notes = [Note(f"Patients are identified by {column.name!r}.")]
    if blank.any():
        cells = tuple(
            Cell(int(row), f"(row {row})", column.name, "", "Has no ID") for row in sheet.rows[blank][:MOST_CELLS]
        )
        notes.append(
            Note(f"{count(blank.sum(), 'row')} without an ID counted as one patient each.", "warning", cells=cells)
        )
    return ids, notes
