"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from typing import Any

import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from survcore.cohort import Note
from survcore.importer.choices import Choices
from survcore.importer.header import find_header, holds_follow_up
from survcore.importer.limits import HEAD_ROWS, MAX_UNPACKED_BYTES, check_shape
from survcore.importer.messages import Question, quoted
from survcore.importer.table import Grid
from survcore.runtime import InputError


def read_workbook(data: bytes, choices: Choices) -> Grid:
    is_open_document = False
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _check_archive(archive)
            if is_open_document := "content.xml" in archive.namelist():
                _refuse_merged(archive.read("content.xml"))
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    name = _named_sheet(names, choices.sheet) if choices.sheet else _find_sheet(book, visible or names)

    sheet = book.get_sheet_by_name(name, load_merged_cells=not is_open_document)
    check_shape(sheet.total_height - HEAD_ROWS, sheet.total_width)
    rows = sheet.to_python(skip_empty_area=False)
    header = find_header(_as_text(rows[:HEAD_ROWS]), choices.header_row)
    if not is_open_document:
        _spread_merged(sheet, rows, header.first_row)
    columns = list(zip(*rows[header.first_row :], strict=True))
    grid = Grid.under(header, [pa.array(list(map(_cell_text, column)), pa.string()) for column in columns])
    for column, cells in zip(grid.columns, columns, strict=True):
        column.typed = any(isinstance(cell, float) and not cell.is_integer() for cell in cells)
    grid.sheets, grid.sheet = names, name
    if len(names) > 1:
        grid.notes.insert(0, Note(f"Read the sheet {name!r}, of {quoted(names)}."))
    return grid


def _check_archive(archive: zipfile.ZipFile) -> None:
    """A small workbook can unpack to a huge one, and one far cell makes the reader lay out every cell before it."""
    if not any(name.startswith("xl/") or name == "content.xml" for name in archive.namelist()):
        raise InputError("The file is a ZIP archive, not a workbook. Unpack it, and open the table inside.")
    if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError(
            f"The workbook unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MB. Save the sheet as CSV."
        )
    for name in archive.namelist():
        if name.startswith("xl/worksheets/"):
            with archive.open(name) as part:
                corner = re.search(rb'dimension ref="(?:\w+:)?([A-Z]+)(\d+)"', part.read(4096))
            if corner:
                width = sum((letter - 64) * 26**place for place, letter in enumerate(corner[1][::-1]))
                check_shape(int(corner[2]) - HEAD_ROWS, width)


def _refuse_merged(content: bytes) -> None:
    """The reader cannot locate OpenDocument's merged cells, and would give gaps for all their rows but the first."""
    if re.search(rb'number-rows-spanned="(?!1")', content):
        raise InputError("This OpenDocument file has cells merged over several rows. Unmerge them, or save it as xlsx.")


def _spread_merged(sheet: CalamineSheet, rows: list[list[Any]], first_row: int) -> None:
    """A cell merged down over several rows holds for each of them."""
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        if top >= first_row and left < len(rows[0]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]


def _named_sheet(names: list[str], wanted: str) -> str:
    for name in names:
        if name.strip().casefold() == wanted.casefold():
            return name
    raise InputError(f"There is no sheet called {wanted!r}. Choose from {quoted(names)}.")


def _find_sheet(book: CalamineWorkbook, names: list[str]) -> str:
    """The only sheet with data, or the only one whose header names a time."""
    if len(names) == 1:
        return names[0]
    heads = {
        name: _as_text(book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=HEAD_ROWS))
        for name in names
    }
    used = [name for name, rows in heads.items() if any(cell and cell.strip() for row in rows for cell in row)]
    if not used:
        raise InputError("The workbook is empty. Check that the export finished, and save it again.")
    timed = [name for name in used if holds_follow_up(heads[name])]
    if len(timed or used) == 1:
        return (timed or used)[0]
    raise Question(
        "Several sheets hold data. Which has the patients?", "sheet", {name: {"sheet": name} for name in used}
    )


def _as_text(rows: list[list[Any]]) -> list[list[str]]:
    return [[_cell_text(cell) or "" for cell in row] for row in rows]


def _cell_text(cell: Any) -> str | None:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell) or None
