"""Excel and OpenDocument workbooks."""

import io
import posixpath
import re
import zipfile
from collections.abc import Sequence
from datetime import time, timedelta
from html import unescape
from typing import Any
from xml.etree import ElementTree

import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from survcore.cohort import Note
from survcore.cohort.reading import Conventions, Layout
from survcore.cohort.wording import count, listing
from survcore.importer.formats.grid import Grid, choose_sheet, find_header, holds_follow_up
from survcore.importer.formats.limits import HEAD_ROWS, MAX_CELLS, MAX_ROWS, MAX_UNPACKED_BYTES, check_shape
from survcore.importer.questions import quoted
from survcore.runtime import InputError, require_memory

_ROOMY_CELLS = 5_000_000  # a rectangle up to this size is laid out however empty it is
_CELL_BYTES = 52  # while a sheet is read, for a blank too
_FILLED_CELL = re.compile(rb'r="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</)')
_HIDDEN_ROW = re.compile(rb"""<(?:\w+:)?row (?=[^>]*hidden="[1t])[^>]*?\br="(\d+)""")


class WorkbookArchive:
    """An old .xls is not zipped, and cannot be large, so it passes every check."""

    def __init__(self, data: bytes, refuse_strays: bool) -> None:
        self._refuse_strays = refuse_strays
        self._zip = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
        self._hidden_rows: dict[str, list[int]] = {}
        parts = self._zip.infolist() if self._zip else []
        self.is_open_document = any(part.filename == "content.xml" for part in parts)
        if self._zip and not (self.is_open_document or any(part.filename.startswith("xl/") for part in parts)):
            raise InputError("The file is a ZIP archive, not a workbook. Unpack it, and open the table inside.")
        if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"The workbook unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MB. Save the sheet as CSV."
            )
        if self._zip and self.is_open_document:
            self._hidden_rows = _check_open_document(self._zip.read("content.xml"), refuse_strays)

    def check_sheet(self, name: str) -> list[int]:
        """Refuse a sheet that is too large. Returns its hidden rows."""
        if self._zip and name not in self._hidden_rows and (path := _sheet_path(self._zip, name)):
            xml = self._zip.read(path)
            _check_cells(xml, name, self._refuse_strays)
            self._hidden_rows[name] = list(map(int, _HIDDEN_ROW.findall(xml))) if b'hidden="' in xml else []
        return self._hidden_rows.get(name, [])


def _sheet_path(archive: zipfile.ZipFile, name: str) -> str | None:
    if "xl/workbook.xml" not in archive.namelist():
        return None
    book, links = (
        ElementTree.fromstring(archive.read(f"xl/{part}")) for part in ("workbook.xml", "_rels/workbook.xml.rels")
    )
    sheet = next(sheet for sheet in book.iterfind(".//{*}sheet") if sheet.get("name") == name)
    key = next(value for attribute, value in sheet.items() if attribute.endswith("}id"))
    target = next(link.get("Target", "") for link in links if link.get("Id") == key)
    return posixpath.normpath(posixpath.join("xl", target)).lstrip("/")


def _check_cells(xml: bytes, name: str, refuse_strays: bool) -> None:
    """The size that a sheet declares counts formatted blanks, so the cells with a value are measured."""
    height = max(map(int, re.findall(rb' r="(\d+)', xml)), default=MAX_ROWS)
    width = max(map(_column_number, set(re.findall(rb' r="([A-Z]{2,})', xml))), default=26)
    if height * width <= min(max(_ROOMY_CELLS, 10 * xml.count(b"<v>")), MAX_CELLS):
        return  # small enough even with its blanks, which is quicker to see
    height = width = filled = 0
    for start in range(0, len(xml), step := 2**22):
        if cells := _FILLED_CELL.findall(xml, start, start + step + 200):
            letters, rows = (set(part) for part in zip(*cells, strict=True))
            height, width = max(height, *map(int, rows)), max(width, *map(_column_number, letters))
            filled += len(cells)
    _check_extent(name, height, width, filled, refuse_strays)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))


def _check_extent(name: str, height: int, width: int, filled: int, refuse_strays: bool) -> None:
    """One far cell makes the reader lay out every cell before it."""
    has_strays = height * width > max(_ROOMY_CELLS, 50 * filled)
    if has_strays and refuse_strays:
        raise InputError(
            f"The sheet {name!r} has stray cells far from its table, as far as row {height:,} and column {width:,}. "
            "Delete them, or copy the table to a new workbook."
        )
    check_shape(height - HEAD_ROWS, width)
    if has_strays:
        require_memory(
            _CELL_BYTES * height * width, f"The sheet {name!r}, with its stray cells,", "Close other programs."
        )


def _check_open_document(content: bytes, refuse_strays: bool) -> dict[str, list[int]]:
    """Its reader lays out every sheet at once, and cannot locate merged cells. Returns each sheet's hidden rows."""
    if re.search(rb'number-rows-spanned="(?!1")', content):
        raise InputError("This OpenDocument file has cells merged over several rows. Unmerge them, or save it as xlsx.")
    hidden: dict[str, list[int]] = {}
    for table in content.split(b"<table:table ")[1:]:
        name = unescape(match[1].decode()) if (match := re.search(rb'table:name="([^"]*)"', table)) else ""
        row = height = width = filled = 0
        for xml in re.split(rb"<table:table-row\b(?!-)", table)[1:]:
            repeats = int(match[1]) if (match := re.search(rb'rows-repeated="(\d+)"', xml)) else 1
            row += repeats
            if (last := xml.rfind(b"office:value-type")) >= 0:
                cells = xml[: xml.find(b">", last)]
                more = sum(int(number) - 1 for number in re.findall(rb'columns-repeated="(\d+)"', cells))
                height, width = row, max(width, cells.count(b"<table:table-cell") + more)
                filled += cells.count(b"office:value-type")
                if re.match(rb'[^>]*visibility="[cf]', xml):
                    hidden.setdefault(name, []).append(row)
        _check_extent(name, height, width, filled, refuse_strays)
    return hidden


def read_workbook(data: bytes, layout: Layout, conventions: Conventions) -> Grid:
    archive = WorkbookArchive(data, conventions.refuse_strays)
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    hidden = [sheet.name for sheet in sheets if sheet.visible != SheetVisibleEnum.Visible]
    visible = [name for name in names if name not in hidden]
    name = choose_sheet(names, layout.sheet) if layout.sheet else _find_sheet(book, archive, visible or names)

    hidden_rows = archive.check_sheet(name)
    sheet = book.get_sheet_by_name(name, load_merged_cells=not archive.is_open_document)
    check_shape(sheet.total_height - HEAD_ROWS, sheet.total_width)
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=conventions.cell_formats)
    header = find_header(_as_text(rows[:HEAD_ROWS]), layout.header_row, layout.first_row)
    if not archive.is_open_document:
        _spread_merged(sheet, rows, header.first_row)
    columns = list(zip(*rows[header.first_row :], strict=True))
    grid = Grid.under(
        header, [pa.array(list(map(_cell_text, cells)), pa.string()) for cells in columns], Layout(sheet=name)
    )
    for column, cells in zip(grid.columns, columns, strict=True):
        column.typed = any(isinstance(cell, float) and not cell.is_integer() for cell in cells)
        if conventions.cell_formats and timedelta in set(map(type, cells)):
            column.cells, column.label, column.typed = _in_days(cells), f"{column.name} days", True
    grid.sheets = names
    if len(names) > 1:
        grid.notes.insert(0, Note(f"Read the sheet {name!r}, of {quoted(names)}."))
    grid.notes += _hidden_notes(hidden, [row for row in hidden_rows if header.first_row < row <= len(rows)], name)
    return grid


def _hidden_notes(sheets: list[str], rows: list[int], read: str) -> list[Note]:
    notes = []
    if others := [name for name in sheets if name != read]:
        notes.append(Note(f"Hidden in the workbook, and not read: {quoted(others)}.", "warning"))
    if rows:
        told = f"The sheet hides or filters out {count(len(rows), 'row')}. Hidden rows are analysed like any other"
        notes.append(Note(f"{told}: row {listing(rows)}.", "warning", f"{told}."))
    return notes


def _in_days(cells: Sequence[Any]) -> pa.Array:
    """Cells formatted as [h]:mm. A spreadsheet keeps them as days."""

    def days(cell: Any) -> Any:
        if isinstance(cell, time):
            cell = timedelta(hours=cell.hour, minutes=cell.minute, seconds=cell.second)
        return cell / timedelta(days=1) if isinstance(cell, timedelta) else cell

    return pa.array([_cell_text(days(cell)) for cell in cells], pa.string())


def _spread_merged(sheet: CalamineSheet, rows: list[list[Any]], first_row: int) -> None:
    """A cell merged down over several rows holds for each of them."""
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        if top >= first_row and left < len(rows[0]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]


def _find_sheet(book: CalamineWorkbook, archive: WorkbookArchive, names: list[str]) -> str:
    """The only sheet with data, or the only one whose header names a time."""
    if len(names) == 1:
        return names[0]
    for name in names:
        archive.check_sheet(name)
    heads = {
        name: _as_text(book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=HEAD_ROWS))
        for name in names
    }
    used = [name for name, rows in heads.items() if any(cell and cell.strip() for row in rows for cell in row)]
    if not used:
        raise InputError("The workbook is empty. Check that the export finished, and save it again.")
    return choose_sheet(used, None, [name for name in used if holds_follow_up(heads[name])])


def _as_text(rows: list[list[Any]]) -> list[list[str]]:
    return [[_cell_text(cell) or "" for cell in row] for row in rows]


def _cell_text(cell: Any) -> str | None:
    if type(cell) is float:  # nearly every cell, so it comes first
        return str(int(cell) if cell.is_integer() else cell)
    return cell.value if type(cell) is CellError else str(cell) or None
