"""What a format's reader found, and the sheet that is left once the rows that are not data are gone."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survcore.cohort import Note
from survcore.cohort.reading import Conventions, Layout
from survcore.importer.cells.column import Column, tidy
from survcore.importer.cells.numbers import decimal_marks
from survcore.importer.cells.sheet import Sheet
from survcore.importer.cells.vocabulary import Spellings, cell_says
from survcore.importer.formats.header import Header, distinct_names
from survcore.importer.formats.limits import check_shape
from survcore.importer.messages import Question, quoted
from survcore.runtime import InputError


@dataclass
class Grid:
    """What a reader found below the header."""

    columns: list[Column]
    layout: Layout = field(default_factory=Layout)
    notes: list[Note] = field(default_factory=list)
    faults: dict[int, str] = field(default_factory=dict)  # why the rows at these positions cannot be used
    sheets: list[str] = field(default_factory=list)

    @classmethod
    def under(cls, header: Header, cells: list[pa.Array], layout: Layout) -> "Grid":
        described = zip_longest(header.names[: len(cells)], cells, header.labels[: len(cells)], fillvalue="")
        layout = replace(layout, header_row=header.row, first_row=header.first_row + 1)
        return cls([Column(*parts) for parts in described], layout, header.notes)

    @property
    def first_row(self) -> int:
        """The number by which the user's own program shows the first of these rows."""
        return self.layout.first_row or 1


def choose_sheet(names: list[str], wanted: str | None, likely: Sequence[str] = ()) -> str:
    """The one that the user named, or else the only likely one."""
    if wanted:
        if not (name := Spellings(names).find(wanted)):
            raise InputError(f"There is no sheet called {wanted!r}. Choose from {quoted(names)}.")
        return name
    if len(likely or names) == 1:
        return (likely or names)[0]
    answers = {name: {"sheet": name} for name in dict.fromkeys([*likely, *names])}
    raise Question("Several sheets hold data. Which has the patients?", "sheet", answers)


def build_sheet(grid: Grid, name: str, given: Layout, conventions: Conventions, source: str) -> Sheet:
    filled, echoes = _count_cells(grid)
    skipped = _rows_without_data(grid, filled, echoes) if given.skipped is None else given.skipped
    numbers = np.arange(len(filled)) + grid.first_row
    kept = (filled > 0) & ~np.isin(numbers, [row for rows in skipped.values() for row in rows])
    if not kept.any():
        raise InputError("The file has no rows of data. It needs a header, then one row for each patient.")
    check_shape(int(kept.sum()), len(grid.columns))

    mark = _decimal_mark(grid.columns) if given.decimal is None else given.decimal
    names, notes = distinct_names([column.name for column in grid.columns])
    mask, columns = None if kept.all() else pa.array(kept), {}
    for title, found in zip(names, grid.columns, strict=True):
        cells = found.cells if mask is None else found.cells.filter(mask)
        column = replace(found, name=title, cells=cells, decimal=mark or None, conventions=conventions)
        if found.name or column.kind != "empty":
            columns[title] = column
    if not columns:
        raise InputError("The file has no values. It needs a header, then one row for each patient.")
    if mark == ",":
        notes.append(Note("Commas in numbers were read as decimal marks."))
    layout = replace(grid.layout, decimal=mark, skipped=skipped)
    return Sheet(name, columns, numbers[kept], layout, conventions, grid.notes + notes, grid.sheets, source)


def _decimal_mark(columns: list[Column]) -> str:
    """Each column has one vote, so that a column of lists such as "1,2" does not outvote the measurements."""
    written = [column for column in columns if not column.typed]
    votes = decimal_marks([column.cells[:500] for column in written[:: len(written) // 200 + 1]]) if written else []
    return "" if votes.count(".") == votes.count(",") else max(".,", key=votes.count)


def _count_cells(grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """How many cells each row fills, exactly if under two; and whether it repeats the header."""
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
    return filled, (echoes > 1) & (2 * echoes > n_named)


def _rows_without_data(grid: Grid, filled: np.ndarray, echoes: np.ndarray) -> dict[str, tuple[int, ...]]:
    skipped = dict.fromkeys(np.flatnonzero(echoes).tolist(), "repeats the header")
    used = np.flatnonzero(filled)
    for row in {*used[-5:].tolist(), *np.flatnonzero(filled == 1)[:1000].tolist()}:
        first = next(text for column in grid.columns if (text := tidy(column.cells[row].as_py() or "")))
        if filled[row] == 1 and len(grid.columns) > 2 and (first[0] in "#`*" or first.count(" ") > 1):
            skipped[row] = "is a remark, not a patient"
        elif cell_says(first, "summary") and _is_rare(first, grid.columns):
            skipped[row] = "is a summary, not a patient"
    by_reason = defaultdict(list)
    for place, reason in sorted((grid.faults | skipped).items()):
        by_reason[reason].append(place + grid.first_row)
    return {reason: tuple(rows) for reason, rows in by_reason.items()}


def _is_rare(text: str, columns: list[Column]) -> bool:
    """The word "Total" may also be a kind of surgery."""
    return sum(pc.sum(pc.equal(column.cells, text)).as_py() or 0 for column in columns[:12]) <= 1
