"""A path, bytes or a DataFrame to a sheet. A file's format is told by its first bytes, never by its name."""

import hashlib
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import pandas as pd

from survcore.cohort.reading import Conventions, Layout
from survcore.importer.cells.sheet import Sheet
from survcore.importer.formats.delimited import read_text
from survcore.importer.formats.grid import Grid, build_sheet
from survcore.importer.formats.limits import MAX_BYTES, check_size
from survcore.importer.formats.typed import read_frame, read_parquet, read_statistical
from survcore.runtime import InputError

Source: TypeAlias = str | os.PathLike | bytes | pd.DataFrame


def _read_workbook(data: bytes, layout: Layout, conventions: Conventions) -> Grid:
    from survcore.importer.formats.workbook import read_workbook  # its libraries load only if a workbook is met

    return read_workbook(data, layout, conventions)


_FORMATS: list[tuple[bytes, str, Callable[[bytes, Layout, Conventions], Grid]]] = [
    (rb"PK\x03\x04|\xd0\xcf\x11\xe0", "a workbook", _read_workbook),
    (rb"PAR1\x15", "Parquet", read_parquet),
    (rb"\$FL[23]", "SPSS", partial(read_statistical, "read_sav")),
    (rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01", "Stata", partial(read_statistical, "read_dta")),
    (rb"HEADER RECORD\*{7}LIB", "SAS transport", partial(read_statistical, "read_xport")),
    (rb"\x00{12}\xc2\xea\x81\x60", "SAS", partial(read_statistical, "read_sas7bdat")),
]
_NOT_TABLES = {
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|RD[XA]\d": "compressed, or saved by R. Unpack it, or export it as CSV",
    rb"%PDF|\x89PNG|\xff\xd8\xff|\{\\rtf": "a document or a picture. Export the table itself as CSV",
    rb"(?i)\s*<(?:!doctype|html|\?xml|table)": "a web page or XML. Open it in a spreadsheet and save it as CSV",
    rb'\s*(?:\[\s*)?\{\s*"': "JSON. Export the table as CSV",
}


class OpenedFile(NamedTuple):
    content: bytes | pd.DataFrame
    name: str
    digest: str


def open_source(source: Source, name: str | None) -> OpenedFile:
    if isinstance(source, pd.DataFrame):
        return OpenedFile(source, name or "", "")
    if isinstance(source, str | os.PathLike):
        name, source = name or Path(source).name, _read_file(Path(source))
    if not isinstance(source, bytes | bytearray | memoryview):
        raise InputError(f"A {type(source).__name__} cannot be loaded. Give a path, a file's bytes or a DataFrame.")
    check_size(len(source))
    return OpenedFile(bytes(source), name or "", hashlib.sha256(source).hexdigest())


def lay_out(file: OpenedFile, layout: Layout, conventions: Conventions) -> Sheet:
    """The parts of `layout` that are None are found."""
    if isinstance(file.content, pd.DataFrame):
        grid = read_frame(file.content)
    else:
        grid = _read_bytes(file.content, layout, conventions)
    return build_sheet(grid, file.name, layout, conventions, file.digest)


def _read_file(path: Path) -> bytes:
    try:
        check_size(path.stat().st_size)
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)  # a pipe does not state its size
    except OSError as error:
        raise InputError(f"The file {str(path)!r} cannot be opened: {error.strerror}. Check the path.") from None


def _read_bytes(data: bytes, layout: Layout, conventions: Conventions) -> Grid:
    for signature, what in _NOT_TABLES.items():
        if re.match(signature, data[:200]):
            raise InputError(f"The file is {what}.")
    for signature, what, read in _FORMATS:
        if re.match(signature, data):
            try:
                return read(data, layout, conventions)
            except (InputError, MemoryError, ImportError):
                raise
            except Exception as error:  # each library has its own errors for a damaged file
                raise InputError(
                    f"The file starts as {what} does, but cannot be read. It may be damaged, protected by a "
                    "password or in another encoding. Save it again, or as CSV."
                ) from error
    return read_text(data, layout, conventions)
