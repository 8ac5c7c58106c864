"""What must be known of a zipped workbook before its reader lays out a sheet, and what that reader does not tell."""

import io
import posixpath
import re
import zipfile
from html import unescape
from xml.etree import ElementTree

from survcore.importer.formats.limits import HEAD_ROWS, MAX_CELLS, MAX_ROWS, MAX_UNPACKED_BYTES, check_shape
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
