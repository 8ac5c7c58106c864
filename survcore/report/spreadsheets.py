"""The workbook and CSV files. No cell of either can become a formula or a link."""

import csv
import math
import re
import zipfile
from collections.abc import Sequence
from html import escape
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter

from survcore.report.blocks import INFINITE, Table
from survcore.runtime import in_steps

MAX_CHARACTERS = 32_767  # of one cell in Excel
_FORMULA_START = r"^(?=\s*[=+\-@]|[\t\r])"
_UNWRITABLE = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9a-fA-F]{4}_)")
_END = b"</sheetData>"


def workbook(tables: Sequence[Table], label: str = "") -> bytes:
    """A sheet for each table, with `label` above it.

    XlsxWriter makes the sheets and their headings, and the rows under them are written here. It takes ten times as
    long for those: 4.3 seconds against 0.4 for 30,000 patients.
    """
    frame, saved = zipfile.ZipFile(_headings(tables, label)), BytesIO()
    sheets = {f"xl/worksheets/sheet{number}.xml": table for number, table in enumerate(tables, 1)}
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        for name in in_steps(frame.namelist()):
            content = re.sub(b"<dimension [^>]*>", b"", frame.read(name))
            if name in sheets:
                content = content.replace(_END, _rows(sheets[name], 3 if label else 2) + _END)
            book.writestr(name, content)
    return saved.getvalue()


def _headings(tables: Sequence[Table], label: str) -> BytesIO:
    saved, top, names = BytesIO(), int(bool(label)), set[str]()
    with xlsxwriter.Workbook(saved, {"in_memory": True}) as book:  # otherwise it writes temporary files
        bold = book.add_format({"bold": True})
        for table in tables:
            sheet = book.add_worksheet(_sheet_name(table.name, names))
            sheet.set_column(0, table.full.shape[1], 20)
            sheet.freeze_panes(top + 1, 1)
            # Never the general write(), which makes an array formula of "{=...}" whatever its options.
            sheet.write_string(0, 0, label)
            for column, heading in enumerate(map(str, table.full.columns)):
                # xlsxwriter would copy a string within these tags into the file as its own markup.
                sheet.write_string(top, column, heading + " " * heading.endswith("</r>"), bold)
    return saved


def _sheet_name(name: str, taken: set[str]) -> str:
    name = re.sub(r"[\[\]:*?/\\']", " ", name)[:31]
    if name.lower() in taken:
        name = f"{name[:26]} ({len(taken)})"
    taken.add(name.lower())
    return name


def _rows(table: Table, first: int) -> bytes:
    rows = zip(*(_cells(column, table.infinite) for _, column in table.full.items()), strict=True)
    return "".join(f'<row r="{number}">{"".join(row)}</row>' for number, row in enumerate(rows, first)).encode()


def _cells(column: pd.Series, infinite: str) -> list[str]:
    if column.dtype.kind in "iuf" and not np.isinf(column).any():  # most of a large table
        cells = pc.binary_join_element_wise("<c><v>", pa.array(column).cast(pa.string()), "</v></c>", "")
        return cells.fill_null("<c/>").to_pylist()
    return [_cell(value, infinite) for value in column.to_numpy(object, na_value="")]


def _cell(value: Any, infinite: str) -> str:
    if isinstance(value, (bool, np.bool_)):
        return f'<c t="b"><v>{int(value)}</v></c>'
    if isinstance(value, (int, float, np.number)):
        if math.isfinite(value):
            return f"<c><v>{value}</v></c>"
        value = infinite if value > 0 else f"minus {INFINITE}"
    text = _UNWRITABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value)[:MAX_CHARACTERS])
    return f'<c t="inlineStr"><is><t xml:space="preserve">{escape(text, False)}</t></is></c>' if text else "<c/>"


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
