"""What a format's reader found, and the sheet that is left once the rows that are not data are gone."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import NamedTuple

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
from survcore.importer.formats.limits import check_shape
from survcore.importer.questions import Question, quoted
from survcore.runtime import InputError

_LOOKED_AT = 60  # cells at each end of a row
_NUMBER = re.compile(r"[-+<>]?[.,]?\d[\d.,\s]*(?:[eE][-+]?\d+)?")


class Header(NamedTuple):
    names: list[str]
    labels: list[str]  # from a row of units or descriptions below the names
    first_row: int  # position of the first row of data
    notes: list[Note]
    row: int = 0  # of the names, from 1


def find_header(rows: list[list[str]], chosen: int | None, first_row: int | None = None) -> Header:
    """`rows` are the first rows of the file; `chosen` counts from 1, and 0 says that there is no header."""
    if not any(cell.strip() for row in rows for cell in row):
        raise InputError("The file is empty. Check that the export finished, and save it again.")
    if chosen and chosen > len(rows):
        raise InputError(f"The header cannot be in row {chosen}. Choose one of the first {len(rows)} rows.")
    place = _likeliest(rows) if chosen is None else chosen - 1
    if place < 0:
        return Header([], [], 0, [Note("The file has no header row, so its columns are numbered.", "warning")])
    names, notes = [tidy(cell) for cell in rows[place]], []
    if place:
        notes.append(Note(f"The column names are in row {place + 1}; what is above them was skipped."))
    first = place + 1
    while first + 1 < first_row if first_row else _describes_columns(rows[first:]):
        first += 1
        notes.append(Note(f"Row {first} holds units or descriptions, not a patient."))
    below = [tidy(cell) for cell in rows[place + 1]] if first > place + 1 else []
    labels = [f"{name} {cell}" for name, cell in zip(names, below, strict=False)]
    return Header(names, labels, first, notes, place + 1)


def distinct_names(names: list[str]) -> tuple[list[str], list[Note]]:
    """Number the columns that have no name, and the repeats of a name."""
    names = [tidy(name) or f"Column {place}" for place, name in enumerate(names, 1)]
    taken, seen, renamed = set(names), Counter[str](), []
    for place, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            while f"{name} ({seen[name]})" in taken:
                seen[name] += 1
            names[place] = f"{name} ({seen[name]})"
            renamed.append(names[place])
    text = f"Some columns share a name. All are kept, and the later ones are called {quoted(renamed)}."
    return names, [Note(text, "warning")] if renamed else []


def holds_follow_up(rows: list[list[str]]) -> bool:
    """Whether these first rows look like patients, and not like a glossary of the columns."""
    header = find_header(rows, None)
    return _names_follow_up(header.names) and any(_is_value(cell) for row in rows[header.first_row :] for cell in row)


def _names_follow_up(row: list[str]) -> bool:
    """Whether a cell of this row could be the name of a time or a date."""
    names = (parse_name(cell) for cell in _ends(row) if len(cell) < 80 and not re.match(r"\W*\d", cell))
    return any(name.has("time", "date") or (name.unit and (name.topic or name.has("follow"))) for name in names)


def _likeliest(rows: list[list[str]]) -> int:
    """The row with the most distinct words, or -1 if even that row is data."""
    filled = {place: cells for place, row in enumerate(rows) if (cells := [c.strip() for c in _ends(row) if c.strip()])}
    if not filled:
        return -1
    all_words = {cell for cell in set().union(*filled.values()) if not _is_value(cell)}
    words = {place: all_words.intersection(cells) for place, cells in filled.items()}
    widest = max(map(len, filled.values()))
    # Once rows of data have begun, a header is a repeat, and taking it would skip them.
    data = [
        place
        for place, cells in filled.items()
        if len(cells) >= max(3, 0.75 * widest) and cells[0][0] != "#" and any(map(_is_value, cells))
    ]
    last = data[4] if len(data) > 4 else len(rows)
    scores = {place: float(len(found - MISSING)) for place, found in words.items() if place <= last}
    for place in sorted(scores, key=scores.__getitem__, reverse=True)[:8]:
        if len(filled[place]) > 1 and _names_follow_up(filled[place]) and not _follows_data(place, filled, words):
            scores[place] += 2
    wordy = [place for place in scores if 2 * len(words[place]) > widest and filled[place][0][0] != "#"]
    if any(not any(map(_is_value, filled[place])) for place in wordy):
        scores = {place: score for place, score in scores.items() if not re.match("#.", filled[place][0])}
    # A later row must be clearly better: a repeat of the header may name a column that the first left blank.
    best = max(scores.values())
    place = next(place for place, score in scores.items() if score == best or _is_close(place, best, scores, filled))
    values = [len(cells) - len(words[row]) for row, cells in filled.items() if row >= place]
    is_data = values[0] > 0 and 2 * values[0] > max(values) and not _names_follow_up(filled[place])
    return -1 if is_data else place


def _is_close(place: int, best: float, scores: dict[int, float], filled: dict[int, list[str]]) -> bool:
    starts_table = any(map(_is_value, filled.get(place + 1, []))) and not any(map(_is_value, filled[place]))
    return starts_table and scores[place] >= 0.75 * best


def _follows_data(place: int, filled: dict[int, list[str]], words: dict[int, set[str]]) -> bool:
    """Whether the row above is as full as this one and holds numbers too, so that both are patients."""
    above = filled.get(place - 1, [])
    return len(above) >= len(filled[place]) > len(words[place]) and any(map(_is_value, above))


def _describes_columns(rows: list[list[str]]) -> bool:
    """Whether the first of these rows has only words where those below it have numbers."""
    if len(rows) < 3 or any(map(_is_value, rows[0])):
        return False
    for place, cell in enumerate(rows[0][:_LOOKED_AT]):
        below = [row[place] for row in rows[1:20] if place < len(row) and row[place].strip().lower() not in MISSING]
        if place and cell.strip().lower() not in MISSING and below and sum(map(_is_value, below)) > len(below) / 2:
            return True
    return False


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip())) or (any(map(str.isdigit, cell)) and looks_like_date(cell.strip()))


def _ends(row: list[str]) -> list[str]:
    return row if len(row) <= 2 * _LOOKED_AT else row[:_LOOKED_AT] + row[-_LOOKED_AT:]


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
