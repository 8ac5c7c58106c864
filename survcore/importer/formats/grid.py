"""What a format's reader found, and the sheet that is left once the header and the rows that are not data are gone."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survcore.cohort import Note
from survcore.cohort.reading import Conventions, Layout
from survcore.importer.cells.column import Column, tidy
from survcore.importer.cells.dates import looks_like_date
from survcore.importer.cells.numbers import decimal_marks
from survcore.importer.cells.sheet import Sheet
from survcore.importer.cells.vocabulary import MISSING, Spellings, cell_says, parse_name
from survcore.importer.questions import Question, quoted
from survcore.runtime import InputError

LIMITS = {"rows": 1_000_000, "columns": 30_000, "cells": 100_000_000}
HEAD_ROWS = 100  # the header is looked for among these
_NUMBER = re.compile(r"[-+<>]?[.,]?\d[\d.,\s]*(?:[eE][-+]?\d+)?")


@dataclass
class Grid:
    """The columns that a reader found below the header."""

    columns: list[Column]
    layout: Layout
    notes: list[Note] = field(default_factory=list)
    first_row: int = 1  # the number by which the user's own program shows the first of the rows
    misfits: Sequence[int] = ()  # the numbers of the rows whose cells cannot be given to the columns
    sheets: Sequence[str] = ()


def check_shape(n_rows: int, n_columns: int) -> None:
    """Refuse a table that is too large. Each reader calls this before it builds one."""
    for found, (what, limit) in zip((n_rows, n_columns, n_rows * n_columns), LIMITS.items(), strict=True):
        if found > limit:
            raise InputError(
                f"The table has more than the limit of {limit:,} {what}. "
                "Save a copy with only the rows and columns that you need."
            )


def find_header(rows: list[list[str]], layout: Layout) -> Grid:
    """From a file's first rows, a grid whose columns have their names but no cells yet."""
    if not "".join(map("".join, rows)).strip():
        raise InputError("The file is empty. Check that the export finished, and save it again.")
    header = _likeliest_header(rows) if layout.header_row is None else layout.header_row
    if header > len(rows):
        raise InputError(f"The header cannot be in row {header}. Choose one of the first {len(rows)} rows.")
    above, notes = header, []
    while above + 1 < layout.first_row if layout.first_row else header and _describes_columns(rows[above:]):
        above += 1
        notes.append(Note(f"Row {above} holds units or descriptions, not a patient."))
    body = list(filter(any, rows[above:])) or [[]]
    width = mode(map(len, body))
    check_shape(0, width)
    names = rows[header - 1] if header else []
    if not header:
        notes.append(Note("The file has no header row, so its columns are numbered.", "warning"))
    columns = [Column(tidy(name), pa.nulls(0)) for name in names or [""] * max(width, 1)]
    for column, unit in zip(columns, rows[header] if above > header else (), strict=False):
        column.label = f"{column.name} {unit}"
    if (
        width == len(columns) + 1
        and any(row[-1].strip() for row in body)
        and len({row[0] for row in body}) == len(body)
    ):
        columns.insert(0, Column("", pa.nulls(0)))  # R's write.table leaves its row names out of the header
    return Grid(columns, replace(layout, header_row=header, first_row=above + 1), notes, above + 1)


def _likeliest_header(rows: list[list[str]]) -> int:
    """The number of the row with the most distinct words, or 0 if even that row is data.

    The name of a time counts for a row, and a number or a leading # against it. After five rows of data a header would
    be a repeat, and taking it would skip them.
    """
    filled = [[cell.strip() for cell in _ends(row) if cell.strip()] for row in rows]
    widest, scores, n_values, n_data = max(map(len, filled)), [], [], 0
    for cells in filled:
        words = [cell for cell in cells if not _is_value(cell)]
        n_values.append(len(cells) - len(words))
        score = len(set(words) - MISSING) + 2 * (len(cells) > 1 and names_a_time(words)) - 2 * bool(n_values[-1])
        is_comment = re.match("#.", "".join(cells[:1]))
        scores.append(0.7 * score if is_comment else score)
        n_data += n_values[-1] > 0 and len(cells) >= 0.75 * widest and not is_comment
        if n_data == 5:
            break
    best = scores.index(max(scores))
    is_data = 2 * n_values[best] > max(n_values) or not filled[best]
    return 0 if is_data and not names_a_time(filled[best]) else best + 1


def names_a_time(row: Sequence[str]) -> bool:
    """Whether a cell of this row could be the name of a time or a date."""
    names = (parse_name(cell) for cell in _ends(row) if len(cell) < 80 and not re.match(r"\W*\d", cell))
    return any(name.has("time", "date") or (name.unit and (name.topic or name.has("follow"))) for name in names)


def _describes_columns(rows: list[list[str]]) -> bool:
    """Whether the first of these rows has only words where those below it have numbers."""
    if len(rows) < 3 or any(map(_is_value, rows[0])):
        return False
    for cell, *below in list(zip_longest(*(row[:60] for row in rows[:20]), fillvalue=""))[1:]:
        values = [_is_value(text) for text in below if text.strip().lower() not in MISSING]
        if cell.strip().lower() not in MISSING and 2 * sum(values) > len(values):
            return True
    return False


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip())) or looks_like_date(cell.strip())


def _ends(row: Sequence[str]) -> list[str]:
    """Clinical columns come before or after thousands of genes."""
    return [*row[:60], *row[60:][-60:]]


def choose_sheet(names: Sequence[str], wanted: str | None, likely: Sequence[str] = ()) -> str:
    """The one that the user named, or else the only likely one."""
    if wanted:
        if name := Spellings(names).find(wanted):
            return name
        raise InputError(f"There is no sheet called {wanted!r}. Choose from {quoted(names)}.")
    first, *others = likely or names
    if others:
        answers = {name: {"sheet": name} for name in [*likely, *names]}
        raise Question("Several sheets hold data. Which has the patients?", "sheet", answers)
    return first


def build_sheet(grid: Grid, name: str, conventions: Conventions, source: str) -> Sheet:
    """The rows that are patients, under distinct names. What the layout leaves open is found."""
    filled = np.zeros(
        len(grid.columns[0].cells) if grid.columns else 0, int
    )  # each row's cells, exactly if there are under two
    for column in grid.columns:
        filled += pc.binary_length(column.written).to_numpy() > 0
        if np.all(filled > 1):
            break
    numbers, skipped, mark = np.arange(len(filled)) + grid.first_row, grid.layout.skipped, grid.layout.decimal
    if skipped is None:
        skipped = _rows_without_data(grid, filled)
    kept = (filled > 0) & ~np.isin(numbers, sum(skipped.values(), ()))
    check_shape(kept.sum(), len(grid.columns))
    if mark is None:  # each column has one vote, so that a column of lists such as "1,2" cannot outvote measurements
        written = [column.cells[:500] for column in grid.columns if not column.typed]
        votes = decimal_marks(written[:: len(written) // 200 + 1]) if written else []
        mark = "" if votes.count(".") == votes.count(",") else max(".,", key=votes.count)
    columns, mask = {}, None if kept.all() else pa.array(kept)
    for title, found in zip(_distinct_names(grid), grid.columns, strict=True):
        cells = found.cells if mask is None else found.cells.filter(mask)
        column = replace(found, name=title, cells=cells, decimal=mark or None, conventions=conventions)
        if found.name or column.kind != "empty":
            columns[title] = column
    if not (columns and kept.any()):
        raise InputError("The file has no rows of data. It needs a header, then one row for each patient.")
    layout = replace(grid.layout, decimal=mark, skipped=skipped, joins=())
    return Sheet(name, columns, numbers[kept], layout, conventions, grid.notes, list(grid.sheets), source)


def _distinct_names(grid: Grid) -> list[str]:
    """Number the columns that have no name, and the repeats of a name."""
    names = [tidy(column.name) or f"Column {place}" for place, column in enumerate(grid.columns, 1)]
    taken, seen = set(names), Counter[str]()
    for place, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            while f"{name} ({seen[name]})" in taken:
                seen[name] += 1
            names[place] = f"{name} ({seen[name]})"
    if renamed := quoted(name for name in names if name not in taken):
        grid.notes.append(Note(f"Some columns share a name. All are kept, the later ones as {renamed}.", "warning"))
    return names


def _rows_without_data(grid: Grid, filled: np.ndarray) -> dict[str, tuple[int, ...]]:
    """For each reason, the numbers of the rows that are not patients."""
    first = grid.columns[:12]
    names = pa.array([column.name.lower() for column in grid.columns if column.name.strip("0123456789")], pa.string())
    in_place, anywhere = np.zeros((2, len(filled)), int)  # how many of a row's cells are names of columns
    for column in first:
        if column.name.strip("0123456789"):
            cells = pc.utf8_lower(column.written)
            in_place += np.asarray(pc.equal(cells, column.name.lower()))
            anywhere += np.asarray(pc.is_in(cells, names))
    n_named = sum(bool(column.name) for column in first)
    for row in np.flatnonzero((anywhere > in_place + 1) & (anywhere > 0.7 * n_named)):
        raise InputError(
            f"Row {row + grid.first_row} repeats the header with the columns in another order. "
            "Put the columns of the rows below it in the first order."
        )
    reasons = dict.fromkeys(grid.misfits, "has another number of cells than the header")
    reasons |= dict.fromkeys(np.flatnonzero(in_place > max(1, n_named / 2)) + grid.first_row, "repeats the header")
    for row in [*np.flatnonzero(filled)[-5:], *np.flatnonzero(filled == 1)[:1000]]:
        text = next(filter(None, (tidy(column.written[row].as_py()) for column in grid.columns)), "")
        if filled[row] == 1 and len(grid.columns) > 2 and re.match(r"[#`*]|.* .* ", text):
            reasons[row + grid.first_row] = "is a remark, not a patient"
        elif cell_says(text, "summary") and sum(pc.equal(column.written, text).true_count for column in first) <= 1:
            reasons[row + grid.first_row] = "is a summary, not a patient"  # a frequent "Total" is a kind of surgery
    return {
        why: tuple(int(row) for row in sorted(reasons) if reasons[row] == why) for why in sorted({*reasons.values()})
    }
