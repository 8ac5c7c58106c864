"""The workbook and CSV files. No cell of either can become a formula or a link."""

import csv
import re
import zipfile
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from io import BytesIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter

from survcore.report.blocks import INFINITE, Table
from survcore.runtime import Progress, span
from survcore.stats.arrays import chunks

MAX_CHARACTERS = 32_767  # of one cell in Excel
_FORMULA_START = r"^(?=\s*[=+\-@]|[\t\r])"
_UNWRITABLE = re.compile("[&<>\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9a-fA-F]{4}_)")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_EMPTY = "<c/>"


def workbook(tables: Sequence[Table], label: str = "", progress: Progress | None = None) -> bytes:
    """A sheet for each table, with `label` above it.

    xlsxwriter makes the sheets and their headings. It takes seconds for each million cells, so the rows under them
    are written here, a column at a time. docs/reference/papers.md has the measurements.
    """
    sheets = {f"xl/worksheets/sheet{number}.xml": table for number, table in enumerate(tables, 1)}
    saved, done, total = BytesIO(), 0, max(1, sum(table.full.size for table in tables))
    with (
        zipfile.ZipFile(_headings(tables, label)) as frame,
        zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book,
    ):
        for name in frame.namelist():
            if (table := sheets.get(name)) is None:
                book.writestr(name, frame.read(name))
                continue
            report = span(progress, done / total, (done + table.full.size) / total)
            done += table.full.size
            head, end, tail = re.sub(b"<dimension [^>]*>", b"", frame.read(name)).partition(b"</sheetData>")
            with book.open(name, "w") as sheet:
                sheet.write(head)
                sheet.writelines(_rows(table, 3 if label else 2, report))
                sheet.write(end + tail)
    return saved.getvalue()


def _headings(tables: Sequence[Table], label: str) -> BytesIO:
    saved, top, names = BytesIO(), int(bool(label)), set[str]()
    with xlsxwriter.Workbook(saved, {"in_memory": True}) as book:  # otherwise it writes temporary files
        bold = book.add_format({"bold": True})
        for table in tables:
            sheet = book.add_worksheet(_sheet_name(table.name, names))
            sheet.set_column(0, max(0, table.full.shape[1] - 1), 20)
            sheet.freeze_panes(top + 1, 1)
            # Never the general write(), which makes an array formula of "{=...}" whatever its options.
            sheet.write_string(0, 0, label)
            for column, heading in enumerate(map(str, table.full.columns)):
                # xlsxwriter would copy a string within these tags into the file as its own markup.
                sheet.write_string(top, column, heading + " " * heading.endswith("</r>"), bold)
    return saved


def _sheet_name(name: str, taken: set[str]) -> str:
    name = re.sub(r"[\[\]:*?/\\']", " ", name)
    numbered = (f"{name[:27]} {number}" for number in range(2, len(taken) + 3))
    free = next(each for each in (name[:31], *numbered) if each.lower() not in taken)
    taken.add(free.lower())
    return free


def _rows(table: Table, first: int, progress: Progress) -> Iterator[bytes]:
    for rows in chunks(len(table.full), 4 * table.full.shape[1], progress):
        part = table.full.iloc[rows]
        numbers = pa.array(first + rows.start + np.arange(len(part))).cast(pa.string())
        cells = [_cells(column, table.infinite) for _, column in part.items()]
        yield "".join(pc.binary_join_element_wise('<row r="', numbers, '">', *cells, "</row>", "").to_pylist()).encode()


def _cells(column: pd.Series, infinite: str) -> pa.Array:
    write = lru_cache(None, typed=True)(partial(_cell, infinite=infinite))  # typed, or True and 1 would be one value
    if not (isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf"):
        return pa.array(map(write, column.tolist()), pa.string())
    values = column.to_numpy()
    cells = pc.binary_join_element_wise("<c><v>", pa.array(values).cast(pa.string()), "</v></c>", "")
    odd = ~np.isfinite(values)
    return pc.replace_with_mask(cells, odd, pa.array(map(write, values[odd].tolist()), pa.string()))


def _cell(value: object, infinite: str) -> str:
    if isinstance(value, str):
        return _text_cell(value)
    if isinstance(value, bool | np.bool_):
        return f'<c t="b"><v>{int(value)}</v></c>'
    if isinstance(value, int | float | np.number):
        if value != value:
            return _EMPTY
        if abs(float(value)) != np.inf:
            return f"<c><v>{value}</v></c>"
        value = infinite if float(value) > 0 else f"minus {INFINITE}"
    return _EMPTY if value is None or value is pd.NA or value is pd.NaT else _text_cell(str(value))


def _text_cell(text: str) -> str:
    text = _UNWRITABLE.sub(lambda found: _ENTITIES.get(found[0], f"_x{ord(found[0]):04X}_"), text[:MAX_CHARACTERS])
    return f'<c t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>' if text else _EMPTY


def csv_file(table: pd.DataFrame, infinite: str = INFINITE) -> bytes:
    """UTF-8 with a mark that Excel knows. Text that would start a formula gets an apostrophe first."""
    safe = table.copy()
    for place, (_, column) in enumerate(table.items()):
        if column.dtype.kind == "f":
            safe.isetitem(place, column.astype(object).where(column != np.inf, infinite))
        elif column.dtype.kind == "O":
            safe.isetitem(place, column.astype("string").str.replace(_FORMULA_START, "'", regex=True))
    safe.columns = safe.columns.astype(str).str.replace(_FORMULA_START, "'", regex=True)
    return safe.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC).encode("utf-8-sig")
