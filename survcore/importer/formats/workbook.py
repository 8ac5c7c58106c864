"""Excel and OpenDocument workbooks.

calamine reads the cells. It lays out every cell up to the farthest with a value, so a sheet's XML is measured first.
"""

import io
import re
from dataclasses import replace
from datetime import time, timedelta
from functools import reduce
from typing import Any
from urllib.parse import urljoin
from xml.etree import ElementTree
from zipfile import ZipFile

import pyarrow as pa
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from survcore.cohort import Note
from survcore.cohort.reading import Conventions, Layout
from survcore.importer.formats.grid import HEAD_ROWS, Grid, check_shape, choose_sheet, find_header, names_a_time
from survcore.importer.questions import quoted
from survcore.runtime import InputError

MAX_UNPACKED_BYTES = 500 * 2**20
_HAS_VALUE = rb'"[^>]*(?<!/)>(?!</)'  # the rest of the tag of a cell that is more than a format


def read_workbook(data: bytes, layout: Layout, conventions: Conventions) -> Grid:
    """Read the chosen sheet; by default the only one with data, or the only one whose header names a time."""
    archive = ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None  # an old .xls cannot be large
    is_strict = conventions.refuse_strays and layout.skipped is None
    is_open_document = archive and _check_archive(archive, is_strict)
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheets = {sheet.name: sheet.visible for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet}
    shown = [name for name in sheets if sheets[name] == SheetVisibleEnum.Visible]
    heads = {}
    for name in [choose_sheet(list(sheets), layout.sheet)] if layout.sheet else shown:
        if archive and not is_open_document:
            _check_sheet(archive, name, is_strict)
        sheet = book.get_sheet_by_name(name, load_merged_cells=not is_open_document)
        first = sheet.to_python(False, HEAD_ROWS, preserve_errors=conventions.cell_formats)
        if sheet.height:
            heads[name] = sheet, [[_cell_text(cell) or "" for cell in row] for row in first]
    if not heads:
        raise InputError("The workbook is empty. Check that the export finished, and save it again.")
    name = choose_sheet(list(heads), None, [name for name, (_, head) in heads.items() if _holds_follow_up(head)])

    sheet, head = heads[name]
    grid = find_header(head, replace(layout, sheet=name))
    rows: list = sheet.to_python(False, preserve_errors=conventions.cell_formats)
    for (top, left), (bottom, _) in () if is_open_document else sheet.merged_cell_ranges:
        if top + 1 >= grid.first_row and left < len(grid.columns):  # a cell merged downwards holds for each row
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    for place, column in enumerate(grid.columns):
        cells = [row[place] for row in rows[grid.first_row - 1 :]]
        column.typed = any(isinstance(cell, float) and cell % 1 for cell in cells)
        if conventions.cell_formats and timedelta in map(type, cells):
            cells, column.label, column.typed = list(map(_in_days, cells)), f"{column.name} days", True
        column.cells = pa.array(map(_cell_text, cells), pa.string())
    grid.sheets = list(sheets)
    grid.notes.insert(0, Note(f"Read the sheet {name!r}, of {quoted(sheets)}, with any hidden or filtered rows."))
    return grid


def _holds_follow_up(rows: list[list[str]]) -> bool:
    """Whether a column starts with the name of a time and goes on with numbers, unlike a glossary of the columns."""
    return any(names_a_time(cells[:20]) and re.search(r"\n\d", "\n".join(cells)) for cells in zip(*rows, strict=True))


def _check_archive(archive: ZipFile, is_strict: bool) -> bool:
    """Refuse what is no workbook or too large. Returns whether it is an OpenDocument file."""
    if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError(f"The workbook unpacks to over the limit of {MAX_UNPACKED_BYTES >> 20} MB. Save it as CSV.")
    if any(name.startswith("xl/") for name in archive.namelist()):
        return False
    if "content.xml" not in archive.namelist():
        raise InputError("The file is a ZIP archive, not a workbook. Unpack it, and open the table inside.")
    xml = archive.read("content.xml")
    if re.search(rb'number-rows-spanned="(?!1")', xml):
        raise InputError("This OpenDocument file has cells merged over several rows. Unmerge them, or save it as xlsx.")
    for table in xml.split(b"<table:table "):
        width = max(_n_used(row, b"cell", b"columns") for row in table.split(b"<table:table-row"))
        _check_extent(_n_used(table, b"row", b"rows"), width, table.count(b"office:value-type"), is_strict)
    return True


def _n_used(xml: bytes, element: bytes, plural: bytes) -> int:
    """OpenDocument's rows or cells up to the last value. One element may stand for many."""
    used = xml.rpartition(b"office:value-type")[0]
    repeats = re.findall(plural + rb'-repeated="(\d+)', used)
    return used.count(b"<table:table-" + element) + sum(map(int, repeats)) - len(repeats)


def _check_sheet(archive: ZipFile, name: str, is_strict: bool) -> None:
    """The size that an xlsx sheet declares counts formatted blanks, so its values are measured."""
    if "xl/workbook.xml" not in archive.namelist():
        return
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    key = next(value for sheet in sheets for tag, value in sheet.items() if sheet.get("name") == name and "}id" in tag)
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
    xml = archive.read(urljoin("/xl/", target)[1:])
    if last := re.match(rb'(?s).* r="[A-Z]+(\d+)' + _HAS_VALUE, xml):
        columns = set(re.findall(rb' r="([A-Z]{2,})\d+' + _HAS_VALUE, xml))
        width = max((reduce(lambda n, letter: 26 * n + letter - 64, each, 0) for each in columns), default=26)
        _check_extent(int(last[1]), width, xml.count(b"c>"), is_strict)


def _check_extent(height: int, width: int, filled: int, is_strict: bool) -> None:
    if is_strict and height * width > max(5_000_000, 50 * filled):
        raise InputError(
            f"A sheet has stray cells far from its table, as far as row {height:,} and column {width:,}. "
            "Delete them, or copy the table to a new workbook."
        )
    check_shape(height - HEAD_ROWS, width)


def _in_days(cell: Any) -> Any:
    """A cell formatted as [h]:mm, which a spreadsheet keeps as days."""
    if isinstance(cell, time):
        cell = timedelta(hours=cell.hour, minutes=cell.minute, seconds=cell.second)
    return cell / timedelta(days=1) if isinstance(cell, timedelta) else cell


def _cell_text(cell: Any) -> str | None:
    if type(cell) is float:  # nearly every cell, so it comes first
        return str(int(cell) if cell.is_integer() else cell)
    return cell.value if type(cell) is CellError else str(cell) or None
