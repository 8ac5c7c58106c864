"""CSV, TSV and other text."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from survcore.cohort import Note
from survcore.cohort.reading import Conventions, Layout
from survcore.cohort.wording import count, listing
from survcore.importer.choices import SEPARATORS
from survcore.importer.formats.grid import Grid, find_header
from survcore.importer.formats.limits import HEAD_ROWS, check_shape
from survcore.runtime import InputError

_HEAD_CHARACTERS, _LONGEST_HEAD, _SNIFFED_CHARACTERS = 1_000_000, 8_000_000, 500
_QUOTED = r'"(?:[^"]|"")*"'


def read_text(data: bytes, layout: Layout, conventions: Conventions) -> Grid:
    n_lines = max(data.count(b"\n"), data.count(b"\r"))
    check_shape(n_lines - HEAD_ROWS, 1)
    text, encoding = _decode(data, layout.encoding)
    separator = layout.separator or _find_separator(_head(text))
    if separator == " ":
        check_shape(1, max((len(line.split()) for line in _head(text) if '"' not in line), default=1))
        text = re.sub(rf"(?m)({_QUOTED})|^[ \t]+|[ \t]+$|([ \t])[ \t]*", lambda m: m[1] or (" " if m[2] else ""), text)
    elif f'{separator} "' in text:
        text = re.sub(rf'({_QUOTED})|(?<={re.escape(separator)}) +(?=")', lambda match: match[1] or "", text)

    lines = _head(text)
    rows, ends = _split(lines, separator)
    check_shape(0, max(map(len, rows), default=0))
    header = find_header(rows, layout.header_row, layout.first_row)
    body = [row for row in rows[header.first_row :] if any(row)]
    usual = Counter(map(len, body)).most_common(1)[0][0] if body else 0
    if header.names and usual == len(header.names) + 1 and _has_row_names(body):
        header = header._replace(names=["", *header.names])
    width = len(header.names) or usual
    check_shape(n_lines - HEAD_ROWS, width)

    start = sum(map(len, lines[: ends[header.first_row - 1]])) if header.first_row else 0
    cells, misfits = _parse(text[start:], separator, max(width, 1), [""] if conventions.not_missing else ["", "NA"])
    grid = Grid.under(header, cells, Layout(encoding, separator))
    grid.notes.insert(0, Note(f"Read as {encoding} text, separated by {SEPARATORS.get(separator, repr(separator))}."))
    if '"' in text and len(cells[0]) + header.first_row < n_lines:
        _check_quotes(grid, separator)
    _report_misfits(grid, misfits, separator)
    return grid


def _decode(data: bytes, encoding: str | None) -> tuple[str, str]:
    if encoding:
        try:
            text = data.decode(encoding)
        except ValueError:
            raise InputError(f"The file is not {encoding} text. Choose another encoding.") from None
    else:
        # The first that decodes, after any byte-order mark. A statistical guess can take sound UTF-8 for another.
        from bs4 import UnicodeDammit  # late, as is clevercsv: they would slow the first page

        decoded = UnicodeDammit(data or b"\n", user_encodings=["utf-8", "cp1252", "latin-1"])
        text, encoding = decoded.unicode_markup or "", decoded.original_encoding
    return text.lstrip("\ufeff").replace("\0", "").replace("\r\n", "\n").replace("\r", "\n"), encoding or ""


def _head(text: str) -> list[str]:
    """The first lines, whole unless they are longer than any table's."""
    text = text[:_LONGEST_HEAD]
    end = text.find("\n", _HEAD_CHARACTERS)
    end = text.find("\n", end + 1) if end > 0 else end
    return list(islice(io.StringIO(text[: end + 1] if end > 0 else text), 3 * HEAD_ROWS))


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the number of lines up to the end of each."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = [], []
    with suppress(csv.Error):  # a cell too long to be part of a header ends the search for one
        for row in islice(reader, HEAD_ROWS):
            rows.append(row)
            ends.append(reader.line_num)
    return rows, ends


def _find_separator(lines: list[str]) -> str:
    lines = [line.strip(" \n")[:_SNIFFED_CHARACTERS] for line in lines[:HEAD_ROWS] if line.strip()]
    sample = re.sub(r"['~\\]", "", "\n".join(lines[:8] + lines[8:][-10:]))  # only " quotes a cell
    marks = [mark for mark in SEPARATORS if mark != " " or not re.search("[\t;|]", sample)]
    import clevercsv

    dialect = clevercsv.Detector().detect(sample, delimiters=marks, method="consistency")
    return (dialect and dialect.delimiter) or ","


def _has_row_names(body: list[list[str]]) -> bool:
    """R's write.table leaves the column of row names out of the header."""
    return any(row[-1].strip() for row in body) and len({row[0] for row in body}) == len(body)


def _parse(text: str, separator: str, width: int, gaps: list[str]) -> tuple[list[pa.Array], dict[int, int]]:
    """Columns of cells; and, by position, the length of each row that was padded or cut to fit."""
    odd: dict[int, str] = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        odd[row.number - 1] = row.text
        return "skip"

    names, data = [str(place) for place in range(width)], (text or "\n").encode(errors="replace")
    table = arrow_csv.read_csv(
        pa.BufferReader(data),
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        arrow_csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), null_values=gaps, strings_can_be_null=True
        ),
    )
    cells = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
    if not odd:
        return cells, {}

    rows = [next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator), []) for line in odd.values()]
    is_odd = np.zeros(len(table) + len(odd), bool)
    is_odd[list(odd)] = True
    order = pa.array(np.argsort(np.argsort(is_odd, kind="stable")))
    for place, column in enumerate(cells):
        added = pa.array([row[place] or None if place < len(row) else None for row in rows], pa.string())
        cells[place] = pa.concat_arrays([column, added]).take(order)
    misfits = {
        place: len(row)
        for place, row in zip(odd, rows, strict=True)
        if 1 < len(row) < width or "".join(row[width:]).strip()
    }
    return cells, misfits


def _check_quotes(grid: Grid, separator: str) -> None:
    """A quotation mark that is never closed swallows the rows after it."""
    for column in grid.columns:
        swallowed = pc.and_(
            pc.match_substring(column.cells, "\n"),
            pc.greater_equal(pc.count_substring(column.cells, separator), max(len(grid.columns) - 1, 1)),
        )
        for place in pc.indices_nonzero(swallowed).to_pylist():
            lines = column.cells[place].as_py().split("\n")[1:]
            if separator != " " and any(line.count(separator) == len(grid.columns) - 1 for line in lines):
                raise InputError(
                    f"A quotation mark in row {place + grid.first_row} is not closed, so the rows after it run "
                    "together. Close or remove it."
                )


def _report_misfits(grid: Grid, misfits: dict[int, int], separator: str) -> None:
    width = len(grid.columns)
    long = [place for place, length in misfits.items() if length > width]
    # Between spaces an empty cell leaves no trace, so nothing tells which one a short row lacks.
    unusable = list(misfits) if separator == " " else long
    if len(unusable) > max(1, 0.05 * len(grid.columns[0].cells)):
        raise InputError(
            f"The header has {count(width, 'cell')}, but rows {listing(place + grid.first_row for place in unusable)} "
            "have another number. Check the separator and the header row, and put quotation marks around any "
            "cell that contains the separator."
        )
    grid.faults = dict.fromkeys(unusable, "has another number of cells than the header")
    if short := [place + grid.first_row for place in misfits if place not in grid.faults]:
        text = f"The last cells of {count(len(short), 'row')} are absent, and were read as gaps: {listing(short)}."
        grid.notes.append(Note(text, "warning"))
