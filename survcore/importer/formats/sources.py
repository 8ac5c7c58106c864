"""A path, bytes or a DataFrame to a sheet. A file's format is told by its first bytes, never by its name."""

import bz2
import gzip
import hashlib
import io
import lzma
import os
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from survcore.cohort.reading import Conventions, Layout
from survcore.importer.cells.sheet import Sheet
from survcore.importer.choices import JOIN_KEYS
from survcore.importer.formats.delimited import read_text
from survcore.importer.formats.grid import Grid, build_sheet
from survcore.importer.formats.typed import as_parquet, read_frame, read_parquet, read_r, read_statistical
from survcore.importer.formats.workbook import read_workbook
from survcore.importer.patients.identity import joined
from survcore.importer.questions import Question
from survcore.runtime import InputError

MAX_BYTES = 200 * 2**20
_FORMATS: list[tuple[bytes, str, Callable]] = [
    (rb"PK\x03\x04|\xd0\xcf\x11\xe0", "a workbook", read_workbook),
    (rb"RD[XAB][23]\r?\n|[XB]\n\x00{0,3}[\x02\x03]|A\r?\n[23]\r?\n\d{6}", "an R file", read_r),
    (rb"PAR1\x15", "Parquet", read_parquet),
    (rb"\$FL[23]", "SPSS", partial(read_statistical, "SPSS", "read_sav")),
    (rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01", "Stata", partial(read_statistical, "Stata", "read_dta")),
    (rb"HEADER RECORD\*{7}LIB", "SAS transport", partial(read_statistical, "SAS", "read_xport")),
    (rb"\x00{12}\xc2\xea\x81\x60", "SAS", partial(read_statistical, "SAS", "read_sas7bdat")),
    (rb"", "text", read_text),
]
_COMPRESSIONS: dict[bytes, Callable] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_PACKED = b"Survcore: a table and the files that are joined to it\n"
_NOT_A_TABLE = rb'%PDF|\x89PNG|\xff\xd8\xff|\{\\rtf|\s*(?i:<(?:!doctype|html|\?xml|table))|\s*(?:\[\s*)?\{\s*"'


@dataclass(frozen=True, eq=False)
class OpenedFile:
    content: bytes | pd.DataFrame
    name: str
    joined: dict[str, bytes | pd.DataFrame]  # further files, by name

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of the file, or of those of all its files. A DataFrame has none."""
        parts = [self.content, *self.joined.values()]
        digests = [hashlib.sha256(part).hexdigest() for part in parts if isinstance(part, bytes)]
        return "+".join(digests) if len(digests) == len(parts) else ""

    def packed(self) -> bytes:
        """As one upload, so that whatever keeps, saves or compares an upload takes the joined files with it."""
        parts = {"": self.content} | self.joined
        files = {name: part if isinstance(part, bytes) else as_parquet(part) for name, part in parts.items()}
        if not self.joined:
            return files[""]
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name, data in files.items():
                archive.writestr(zipfile.ZipInfo(f"file {name}"), data)
        return _PACKED + packed.getvalue()


Source: TypeAlias = str | os.PathLike | bytes | pd.DataFrame | OpenedFile


def open_source(source: Source, name: str | None) -> OpenedFile:
    """Get a file's bytes, within the limit, and take apart an upload that holds joined files."""
    if isinstance(source, OpenedFile):
        return source
    if isinstance(source, pd.DataFrame):
        return OpenedFile(source, name or "", {})
    if isinstance(source, str | os.PathLike):
        name = name or Path(source).name
        try:
            with open(source, "rb") as file:
                source = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise InputError(f"The file {str(source)!r} cannot be opened: {error.strerror}. Check the path.") from None
    if not isinstance(source, bytes | bytearray | memoryview):
        raise InputError(f"A {type(source).__name__} cannot be loaded. Give a path, a file's bytes or a DataFrame.")
    _check_size(len(source))
    parts: dict = {"": bytes(source)}
    if parts[""].startswith(_PACKED):
        with _reading("joined files"), zipfile.ZipFile(io.BytesIO(source)) as archive:
            _check_size(sum(member.file_size for member in archive.infolist()))
            parts = {member.removeprefix("file "): archive.read(member) for member in archive.namelist()}
    return OpenedFile(parts.pop("", b""), name or "", parts)


def attach(source: Source, name: str | None, choices: dict[str, Any]) -> tuple[OpenedFile, dict[str, Any]]:
    """The source with the files that the keyword `join` gives, and the keywords with those files by name alone."""
    file, given, joins = open_source(source, name), choices.get("join"), []
    if given is None:
        return file, choices
    for number, join in enumerate(given if isinstance(given, list | tuple) else [given], 2):
        join = dict(join) if isinstance(join, Mapping) else {"file": join}
        other = join.get("file", "")
        # Bytes may be an upload or a saved analysis, whose keywords must never reach this computer's files.
        if not isinstance(other, str) or (other and not isinstance(source, bytes | OpenedFile)):
            if isinstance(other, str) and isinstance(source, str | os.PathLike) and not Path(other).exists():
                other = Path(source).with_name(Path(other).name)
            opened = open_source(other, None)
            join["file"] = opened.name or f"table {number}"
            file = replace(file, joined=file.joined | {join["file"]: opened.content})
        joins.append(join)
    return file, choices | {"join": joins}


def with_joined_files(data: bytes, earlier: bytes) -> bytes:
    """A corrected main file, with the files that were joined to the earlier one."""
    file = open_source(data, None)
    return replace(file, joined=open_source(earlier, None).joined | file.joined).packed()


def lay_out(file: OpenedFile, layout: Layout, conventions: Conventions) -> Sheet:
    """The parts of `layout` that are None are found."""
    if isinstance(file.content, pd.DataFrame):
        grid = read_frame(file.content, layout, as_given=True)
    else:
        grid = _read_bytes(file.content, layout, conventions)
    sheet = build_sheet(grid, file.name, conventions, file.digest)
    for place, join in enumerate(layout.joins):
        if join.file and join.file not in file.joined:
            raise InputError(f"The file {join.file!r} is to be joined, but is not here. Join it again.")
        other = OpenedFile(file.joined.get(join.file, file.content), join.file or str(join.sheet), {})
        try:
            table = lay_out(other, join.layout or Layout(sheet=join.sheet), conventions)
            sheet = joined(sheet, table, join)
        except Question as question:
            joins = [{key: name for key in JOIN_KEYS if (name := getattr(each, key))} for each in layout.joins]
            raise question.about_one(other.name, "join", joins, place) from None
    return sheet


def _read_bytes(data: bytes, layout: Layout, conventions: Conventions) -> Grid:
    for signature, open_compressed in _COMPRESSIONS.items():
        if re.match(signature, data):
            with _reading("a compressed file"):
                data = open_compressed(io.BytesIO(data)).read(MAX_BYTES + 1)
    _check_size(len(data))
    if re.match(_NOT_A_TABLE, data[:200]):
        raise InputError("The file is a document, a picture, a web page, XML or JSON. Save the table itself as CSV.")
    _, what, read = next(known for known in _FORMATS if re.match(known[0], data))
    with _reading(what):
        return read(data, layout, conventions)


def _check_size(n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise InputError(f"The file is over the limit of {MAX_BYTES >> 20} MB. Save only the columns that you need.")


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError, ImportError):
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise InputError(
            f"The file starts as {what} does, but cannot be read. It may be damaged, protected by a password or in "
            "another encoding. Save it again, or as CSV."
        ) from error
