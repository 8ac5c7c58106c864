"""The workbook and CSV files. No cell of either can become a formula or a link."""

import csv
import math
from collections.abc import Iterable
from io import BytesIO

import numpy as np
import pandas as pd
import xlsxwriter

from survcore.report.blocks import Table
from survcore.report.contents import Section
from survcore.runtime import Progress, span

NOT_REACHED = "not reached"
_FORMULA_START = r"^(?=\s*[=+\-@]|[\t\r])"


def workbook(
    sections: list[Section], patients: pd.DataFrame, label: str = "", progress: Progress | None = None
) -> bytes:
    """The patients' sheet, then every table. `label` is put above each table."""
    tables = {"Patients": patients} | {
        block.name: block.shown if block.exact is None else block.exact
        for section in sections
        for block in section.blocks
        if isinstance(block, Table)
    }
    saved, report, total, done = BytesIO(), span(progress, 0, 1), sum(map(len, tables.values())), 0
    book = xlsxwriter.Workbook(saved, {"in_memory": True})  # otherwise it writes patients to temporary files
    bold = book.add_format({"bold": True})
    for name, table in tables.items():
        sheet, top = book.add_worksheet(name[:31]), int(bool(label))
        sheet.set_column(0, max(0, table.shape[1] - 1), 20)
        sheet.freeze_panes(top + 1, 1)
        sheet.write_string(0, 0, label)
        for column, heading in enumerate(table.columns):
            sheet.write_string(top, column, str(heading), bold)
        for row, cells in enumerate(table.itertuples(index=False), top + 1):
            _write_row(sheet, row, cells)
            if (done := done + 1) % 1000 == 0:
                report(done / total)
    book.close()
    return saved.getvalue()


def _write_row(sheet: xlsxwriter.worksheet.Worksheet, row: int, cells: Iterable[object]) -> None:
    # Never the general write(), which makes an array formula of "{=...}" whatever its options.
    for column, cell in enumerate(cells):
        if isinstance(cell, bool | np.bool_):
            sheet.write_boolean(row, column, bool(cell))
        elif isinstance(cell, int | float | np.number):
            if math.isfinite(cell):
                sheet.write_number(row, column, cell)
            elif cell > 0:
                sheet.write_string(row, column, NOT_REACHED)
        elif cell is not None and cell is not pd.NA and cell != "":
            sheet.write_string(row, column, _not_rich_text(str(cell)))


def _not_rich_text(text: str) -> str:
    # xlsxwriter would copy such a string into the file as its own markup.
    return f"{text} " if text.startswith("<r>") and text.endswith("</r>") else text


def csv_file(table: pd.DataFrame) -> bytes:
    """UTF-8 with a mark that Excel knows. Text that would start a formula gets an apostrophe first."""
    safe = table.copy()
    for name, column in table.items():
        if column.dtype.kind == "f":
            safe[name] = column.astype(object).where(column != np.inf, NOT_REACHED)
        elif column.dtype.kind == "O":
            safe[name] = column.astype("string").str.replace(_FORMULA_START, "'", regex=True)
    safe.columns = safe.columns.str.replace(_FORMULA_START, "'", regex=True)
    return safe.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC).encode("utf-8-sig")
