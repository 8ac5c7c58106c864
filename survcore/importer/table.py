"""The cells of a file under their column names, without the rows that are not data."""

from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survcore.cohort import Note
from survcore.importer.choices import Choices
from survcore.importer.column import Column, Style, tidy
from survcore.importer.header import Header, distinct_names
from survcore.importer.limits import check_shape
from survcore.importer.messages import quoted
from survcore.importer.numbers import decimal_mark
from survcore.importer.vocabulary import cell_says, fold
from survcore.runtime import InputError


@dataclass
class Grid:
    """What a reader found below the header."""

    columns: list[Column]
    first_row: int = 1  # the number by which the user's own program shows the first of these rows
    notes: list[Note] = field(default_factory=list)
    faults: dict[int, str] = field(default_factory=dict)  # why the rows at these positions cannot be used
    sheets: list[str] = field(default_factory=list)
    sheet: str | None = None

    @classmethod
    def under(cls, header: Header, cells: list[pa.Array]) -> "Grid":
        described = zip_longest(header.names[: len(cells)], cells, header.labels[: len(cells)], fillvalue="")
        return cls([Column(*parts) for parts in described], header.first_row + 1, header.notes)


@dataclass(eq=False)
class Table:
    name: str
    columns: dict[str, Column]
    rows: np.ndarray  # each row's number in the file
    skipped: dict[int, str]  # rows that are not blank and are not patients, by number
    style: Style
    notes: list[Note]
    sheets: list[str]
    sheet: str | None

    def __len__(self) -> int:
        return len(self.rows)

    def find(self, name: str) -> Column | None:
        if name in self.columns:
            return self.columns[name]
        key = fold(name)
        alike = [column for column in self.columns.values() if fold(column.name) == key]
        return alike[0] if len(alike) == 1 else None

    def __getitem__(self, name: str) -> Column:
        if column := self.find(name):
            return column
        close = get_close_matches(name, self.columns)
        hint = f"The closest: {quoted(close)}." if close else f"Choose from {quoted(self.columns)}."
        raise InputError(f"There is no column called {name!r}. {hint}")

    def named(self, key: str) -> list[Column]:
        """The columns with values whose names say this."""
        return [column for column in self.columns.values() if column.says(key) and column.kind != "empty"]


def build_table(grid: Grid, name: str, choices: Choices) -> Table:
    blank, skipped = _rows_without_data(grid)
    kept = ~blank
    kept[list(skipped)] = False
    if not kept.any():
        raise InputError("The file has no rows of data. It needs a header, then one row for each patient.")
    check_shape(int(kept.sum()), len(grid.columns))

    mark = choices.decimal or _decimal_mark(grid.columns)
    gaps, not_gaps = (frozenset(code.lower() for code in codes) for codes in (choices.missing, choices.not_missing))
    style, columns = Style(mark, gaps, not_gaps), {}
    names, notes = distinct_names([column.name for column in grid.columns])
    mask = None if kept.all() else pa.array(kept)
    for title, found in zip(names, grid.columns, strict=True):
        column = replace(
            found, name=title, style=style, cells=found.cells if mask is None else found.cells.filter(mask)
        )
        if found.name or column.kind != "empty":
            columns[title] = column
    if mark == ",":
        notes.append(Note("Commas in numbers were read as decimal marks."))
    numbered = {place + grid.first_row: reason for place, reason in skipped.items()}
    return Table(
        name,
        columns,
        np.flatnonzero(kept) + grid.first_row,
        numbered,
        style,
        grid.notes + notes,
        grid.sheets,
        grid.sheet,
    )


def _decimal_mark(columns: list[Column]) -> str | None:
    """Each column has one vote, so that a column of lists such as "1,2" does not outvote the measurements."""
    written = [column for column in columns if not column.typed]
    spread = written[:: len(written) // 200 + 1]
    votes = [decimal_mark(pc.utf8_trim_whitespace(column.cells[:500].drop_null())) for column in spread]
    return None if votes.count(".") == votes.count(",") else max(".,", key=votes.count)


def _rows_without_data(grid: Grid) -> tuple[np.ndarray, dict[int, str]]:
    """Which rows are blank, and which others are headers, remarks or totals."""
    n_rows = len(grid.columns[0].cells) if grid.columns else 0
    filled, echoes, strays = np.zeros((3, n_rows), int)
    names = pa.array([column.name.lower() for column in grid.columns if column.name.strip("0123456789")], pa.string())
    for place, column in enumerate(grid.columns):
        if place >= 12 and filled.min(initial=2) >= 2:
            break
        texts = pc.utf8_trim_whitespace(column.cells).fill_null("")
        filled += pc.binary_length(texts).to_numpy() > 0
        if place < 12 and column.name and not column.name.isdecimal():
            lower = pc.utf8_lower(texts)
            same = pc.equal(lower, column.name.lower()).to_numpy(zero_copy_only=False)
            echoes += same
            strays += pc.is_in(lower, names).to_numpy(zero_copy_only=False) & ~same

    n_named = sum(bool(column.name) for column in grid.columns[:12])
    if len(moved := np.flatnonzero((strays > 1) & (strays + echoes > 0.7 * n_named))):
        raise InputError(
            f"Row {moved[0] + grid.first_row} repeats the header with the columns in another order. "
            "Put the columns of the rows below it in the first order."
        )
    skipped = dict.fromkeys(np.flatnonzero((echoes > 1) & (2 * echoes > n_named)).tolist(), "repeats the header")
    used = np.flatnonzero(filled)
    for row in {*used[-5:].tolist(), *np.flatnonzero(filled == 1)[:1000].tolist()}:
        first = next(text for column in grid.columns if (text := tidy(column.cells[row].as_py() or "")))
        if filled[row] == 1 and len(grid.columns) > 2 and (first[0] in "#`*" or first.count(" ") > 1):
            skipped[row] = "is a remark, not a patient"
        elif cell_says(first, "summary") and _is_rare(first, grid.columns):
            skipped[row] = "is a summary, not a patient"
    return filled == 0, grid.faults | skipped


def _is_rare(text: str, columns: list[Column]) -> bool:
    """The word "Total" may also be a kind of surgery."""
    return sum(pc.sum(pc.equal(column.cells, text)).as_py() or 0 for column in columns[:12]) <= 1
