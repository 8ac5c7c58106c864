"""Excel and OpenDocument workbooks."""

import io
from collections.abc import Sequence
from datetime import time, timedelta
from typing import Any

import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from survcore.cohort import Note
from survcore.cohort.reading import Conventions, Layout
from survcore.cohort.wording import count, listing
from survcore.importer.formats.archive import WorkbookArchive
from survcore.importer.formats.grid import Grid, choose_sheet
from survcore.importer.formats.header import find_header, holds_follow_up
from survcore.importer.formats.limits import HEAD_ROWS, check_shape
from survcore.importer.messages import quoted
from survcore.runtime import InputError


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
