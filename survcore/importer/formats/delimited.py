"""CSV, TSV and other text."""

import csv
import io
import re
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from survcore.cohort import Note
from survcore.cohort.reading import Conventions, Layout
from survcore.cohort.wording import count, listing
from survcore.importer.choices import SEPARATORS
from survcore.importer.formats.grid import HEAD_ROWS, Grid, check_shape, find_header
from survcore.runtime import InputError

_QUOTED = r'"(?:[^"]|"")*"'


def read_text(data: bytes, layout: Layout, conventions: Conventions) -> Grid:
    """Python's reader splits the first rows, in which the header is found, and Arrow's all those below it."""
    n_lines = max(data.count(b"\n"), data.count(b"\r"))
    check_shape(n_lines - HEAD_ROWS, 1)
    text, encoding = _decode(data, layout.encoding)
    separator = layout.separator or _find_separator(text)
    if separator == " ":  # a run of spaces is one
        text = re.sub(rf"(?m)({_QUOTED})|^[ \t]+|[ \t]+$|([ \t])[ \t]*", lambda m: m[1] or (" " if m[2] else ""), text)
    elif f'{separator} "' in text:
        text = re.sub(rf'({_QUOTED})|(?<={re.escape(separator)}) +(?=")', r"\1", text)

    head = io.StringIO(text[: 2**22])
    rows, starts = [], [0]
    with suppress(csv.Error):  # a cell too long to be part of a header ends the search for one
        for row in islice(csv.reader(head, delimiter=separator, skipinitialspace=True), HEAD_ROWS):
            rows.append(row)
            starts.append(head.tell())
            if head.tell() > 2**20 and rows[2:]:
                break
    grid = find_header(rows, replace(layout, encoding=encoding, separator=separator))
    grid.notes.insert(0, Note(f"Read as {encoding} text, separated by {SEPARATORS.get(separator, repr(separator))}."))
    check_shape(n_lines - HEAD_ROWS, len(grid.columns))
    _fill(grid, text[starts[grid.first_row - 1] :], separator, [""] if conventions.not_missing else ["", "NA"])
    if '"' in text and separator != " " and len(grid.columns[0].cells) + grid.first_row <= n_lines:
        _check_quotes(grid, separator)
    return grid


def _decode(data: bytes, encoding: str | None) -> tuple[str, str]:
    """The first encoding that fits, after any byte-order mark. A statistical guess can take sound UTF-8 for another."""
    from bs4 import UnicodeDammit  # late, as is clevercsv: they would slow the first page

    try:
        encoding = (
            encoding or UnicodeDammit(data or b"\n", user_encodings=["utf-8", "cp1252", "latin-1"]).original_encoding
        )
        text = data.decode(encoding or "utf-8")
    except ValueError:
        raise InputError(f"The file is not {encoding} text. Choose another encoding.") from None
    return text.lstrip("\ufeff").replace("\0", "").replace("\r\n", "\n").replace("\r", "\n"), encoding or ""


def _find_separator(text: str) -> str:
    import clevercsv

    lines = [line.strip(" ")[:500] for line in text[: 2**22].split("\n", HEAD_ROWS)[:HEAD_ROWS] if line.strip()]
    sample = re.sub(r"['~\\]", "", "\n".join(lines[:8] + lines[8:][-10:]))  # only " quotes a cell
    marks = [mark for mark in SEPARATORS if mark != " " or not re.search("[\t;|]", sample)]
    dialect = clevercsv.Detector().detect(sample, delimiters=marks, method="consistency")
    return (dialect and dialect.delimiter) or ","


def _fill(grid: Grid, text: str, separator: str, gaps: list[str]) -> None:
    """Give the columns their cells. A row with too few is padded, and one with too many is set aside."""
    odd = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        odd[row.number - 1] = next(csv.reader([row.text[: csv.field_size_limit()]], delimiter=separator))
        return "skip"

    width, data = len(grid.columns), (text or "\n").encode(errors="replace")
    names = list(map(str, range(width)))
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
    if odd:
        padded = pa.Table.from_pylist([dict(zip(names, row, strict=False)) for row in odd.values()], table.schema)
        is_odd = np.isin(np.arange(len(table) + len(odd)), list(odd))
        table = pa.concat_tables([table, padded]).take(is_odd.argsort(kind="stable").argsort())
    for column, cells in zip(grid.columns, table.columns, strict=False):
        column.cells = cells.combine_chunks()

    short = [place + grid.first_row for place, row in odd.items() if 1 < len(row) < width]
    grid.misfits = [place + grid.first_row for place, row in odd.items() if "".join(row[width:]).strip()]
    if separator == " ":  # an empty cell leaves no trace, so nothing tells which one a short row lacks
        grid.misfits += short
    elif short:
        told = f"The last cells of {count(len(short), 'row')} are absent, and were read as gaps: {listing(short)}."
        grid.notes.append(Note(told, "warning"))
    if len(grid.misfits) > max(1, 0.05 * len(table)):
        raise InputError(
            f"The header has {count(width, 'cell')}, but rows {listing(grid.misfits)} have another number. Check the "
            "separator and the header row, and put quotation marks around any cell that contains the separator."
        )


def _check_quotes(grid: Grid, separator: str) -> None:
    """A quotation mark that is never closed swallows the rows after it."""
    for column in grid.columns:
        for place in pc.indices_nonzero(pc.match_substring(column.cells, "\n")).to_pylist():
            _, *lines = column.cells[place].as_py().split("\n")
            if any(0 < line.count(separator) == len(grid.columns) - 1 for line in lines):
                raise InputError(
                    f"A quotation mark in row {place + grid.first_row} is not closed, so the rows after it run "
                    "together. Close or remove it."
                )
