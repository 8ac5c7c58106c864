"""Sources that store types and labels: SPSS, Stata, SAS, Parquet, pandas and R. No code in an R file is run."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from rdata.conversion import SimpleConverter
from rdata.parser import RObject, RObjectType, parse_data

from survcore.cohort.levels import as_text
from survcore.cohort.reading import Conventions, Layout
from survcore.importer.cells.column import Column
from survcore.importer.cells.dates import STATISTICAL_DAYS
from survcore.importer.formats.grid import Grid, choose_sheet
from survcore.importer.formats.limits import MAX_ROWS, check_shape
from survcore.runtime import InputError

_MOST_CODES = 12
# For each reader: the formats that make a number a date, its epoch, and the unit that it counts.
_SAS_DATES = [
    (r"DATETIME|DATEAMPM|[BEI]S?8601D[TNXZ]|DTDATE|MDYAMPM|NLDATM", "1960-01-01", "s"),
    (
        r"DATE|DDMMYY|MMDDYY|YYMMDD|[BEI]S?8601DA|WORDDAT|WEEKDAT|MONYY|YYMON|MMYY|YYMM|NLDATE|EURDF|JULIAN",
        "1960-01-01",
        "D",
    ),
]
_STATA_PERIODS = [(r"%-?t?m", "1960-01", "M"), (r"%-?t?q", "1960-01", "3M"), (r"%-?t?h", "1960-01", "6M")]  # first days
_DATE_FORMATS = {
    "read_dta": [(r"%-?t?d", "1960-01-01", "D"), (r"%-?t[cC]", "1960-01-01", "ms")],
    "read_sav": [(r"[AESJ]?DATE|YMDHMS|MOYR|QYR|WKYR", "1582-10-14", "s")],
    "read_xport": _SAS_DATES,
    "read_sas7bdat": _SAS_DATES,
}
_SECONDS_IN = {"secs": 1, "mins": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}
_USED_ATTRIBUTES = ("class", "names", "levels", "label", "labels", "units", "tzone", "dim")


def read_statistical(reader: str, data: bytes, layout: Layout, conventions: Conventions) -> Grid:
    """`reader` names one of pyreadstat's functions."""
    import pyreadstat

    read = getattr(pyreadstat, reader)
    _, about = read(io.BytesIO(data), metadataonly=True, encoding=layout.encoding)
    check_shape(about.number_rows or _transport_rows(data, about), about.number_columns)
    frame, about = read(io.BytesIO(data), encoding=layout.encoding, row_limit=MAX_ROWS + 1)
    columns, formats = [], _DATE_FORMATS[reader] + _STATA_PERIODS * conventions.period_dates
    for name, values in frame.items():
        if conventions.cell_formats and values.dtype.kind in "iuf":
            values = _as_dates(values, about.original_variable_types.get(name) or "", formats)
        column = labelled_column(name, values, about.variable_value_labels.get(name, {}), conventions)
        column.label = about.column_names_to_labels.get(name) or ""
        if conventions.cell_formats and reader != "read_sav":
            column.serial = STATISTICAL_DAYS
        columns.append(column)
    return Grid(columns, Layout(layout.encoding))


def _as_dates(values: pd.Series, stated: str, formats: list[tuple[str, str, str]]) -> pd.Series:
    """pyreadstat converts only the commonest formats."""
    for pattern, epoch, unit in formats:
        if re.match(pattern, stated):
            moments = np.datetime64(epoch) + values.to_numpy(float).round().astype(f"m8[{unit}]")
            texts = np.datetime_as_string(moments, "D" if unit.endswith("M") else None)
            return pd.Series(texts, dtype=object).where(values.notna().to_numpy())
    return values


def read_parquet(data: bytes, layout: Layout, conventions: Conventions) -> Grid:
    from pyarrow import parquet

    file = parquet.ParquetFile(pa.BufferReader(data))
    check_shape(file.metadata.num_rows, file.metadata.num_columns)
    return read_frame(file.read().to_pandas(integer_object_nulls=True))


def read_frame(frame: pd.DataFrame, as_given: bool = False) -> Grid:
    check_shape(*frame.shape)
    columns = [_column(name, values) for name, values in frame.items()]
    # Row positions say nothing, but a named index, or one of text, identifies the patients.
    index = frame.index
    named = [
        _column(name or "", index.get_level_values(level).to_series())
        for level, name in enumerate(index.names)
        if (name or index.inferred_type == "string") and name not in frame
    ]
    return Grid([replace(column, as_given=as_given) for column in named + columns])


def _transport_rows(data: bytes, about: Any) -> int:
    """SAS transport files do not state their rows, but every row has one length, after 140 bytes a column."""
    return (len(data) - 140 * about.number_columns - 1000) // max(sum(about.variable_storage_width.values()), 1)


def labelled_column(name: str, values: pd.Series, labels: dict[Any, str], conventions: Conventions) -> Column:
    """A measurement may have labels for a few of its values. Of those, only "unknown" and the like are applied."""
    if not labels:
        return _column(name, values)
    found = set(values.dropna())
    if not (found <= set(labels) or (len(found) <= _MOST_CODES and 2 * len(found & set(labels)) > len(found))):
        labels = {code: label for code, label in labels.items() if label.strip().lower() in conventions.gaps}
    column = _column(name, values.map(lambda value: labels.get(value, value)))
    column.value_labels = {_text(code): label for code, label in labels.items()}
    return column


def _column(name: Any, values: pd.Series) -> Column:
    title = " ".join(map(str, name)) if isinstance(name, tuple) else str(name)
    if values.dtype.kind == "m":
        return Column(title, pa.array(values / np.timedelta64(1, "D")).cast(pa.string()), f"{title} days", typed=True)
    if values.dtype.kind in "iuf":
        whole = values.dtype.kind != "f"
        numbers = pa.array(values.array if whole else values.to_numpy(float, na_value=float("nan")), from_pandas=True)
        numbers = numbers.combine_chunks() if isinstance(numbers, pa.ChunkedArray) else numbers
        return Column(title, numbers.cast(pa.string()), typed=True)
    if isinstance(values.dtype, pd.CategoricalDtype):
        codes, distinct = values.array.codes, values.array.categories
        order = {text: text for text in map(_text, distinct)}
    else:
        codes, distinct = pd.factorize(values.map(str, na_action="ignore") if _is_nested(values) else values)
        order = {}
    cells = pa.array([_text(value) for value in distinct], pa.string()).take(pa.array(codes, mask=codes < 0))
    return Column(title, cells, value_labels=order, typed=any(isinstance(value, float) for value in distinct))


def _is_nested(values: pd.Series) -> bool:
    return values.dtype == object and pd.api.types.infer_dtype(values) in ("mixed", "mixed-integer", "unknown-array")


def _text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else as_text(value)


def read_r(data: bytes, layout: Layout, conventions: Conventions) -> Grid:
    """Each data frame is a sheet. Functions, models and the like are never converted."""
    parsed = parse_data(data, extension=".rda" if data.startswith(b"RD") else ".rds")
    reader = _Reader(layout.encoding or parsed.extra.encoding or "utf-8")
    frames = dict(reader.frames("data", parsed.object))
    if not frames:
        raise InputError("This R file holds no data frame. Save one with saveRDS, or export it as CSV.")
    name = choose_sheet(list(frames), layout.sheet)
    columns = [column for pair in reader.members(frames[name]) for column in reader.columns(*pair, conventions)]
    check_shape(len(columns[0].cells), len(columns))
    row_names = reader.values(reader.attributes(frames[name])["row.names"])
    if row_names.dtype.kind == "U" and not all(map(str.isdigit, row_names)):  # positions say nothing
        columns.insert(0, labelled_column("", pd.Series(row_names), {}, conventions))
    return Grid(columns, Layout(layout.encoding, sheet=name), sheets=list(frames))


class _Reader:
    def __init__(self, encoding: str) -> None:
        self._convert = SimpleConverter({}, default_encoding=encoding).convert

    def values(self, vector: RObject) -> Any:
        """A vector's own values, whatever its class."""
        return self._convert(replace(vector, attributes=None))

    def attributes(self, owner: RObject) -> dict[str, RObject]:
        return dict(self.members(owner.attributes)) if owner.attributes else {}

    def members(self, owner: RObject) -> Iterator[tuple[str, RObject]]:
        """Of a named list; or of a pairlist, which is how R keeps a workspace and an object's attributes."""
        if owner.info.type is RObjectType.VEC and (names := self.attributes(owner).get("names")):
            yield from zip(self.values(names).tolist(), owner.value, strict=True)
        while owner.info.type is RObjectType.LIST and owner.tag:
            yield self._convert(owner.tag), owner.value[0]
            owner = owner.value[1]

    def frames(self, name: str, found: RObject) -> Iterator[tuple[str, RObject]]:
        """The object itself if it is a data frame, or those in a plain list."""
        classes = self.attributes(found).get("class")
        if not classes:
            for member in self.members(found):
                yield from self.frames(*member)
        elif "data.frame" in self.values(classes) and found.value:
            yield name, found

    def columns(self, name: str, vector: RObject, conventions: Conventions) -> Iterator[Column]:
        """A matrix, such as a Surv object, gives one for each of its own. A list gives none."""
        if vector.info.type is RObjectType.VEC:
            return
        attributes = self.attributes(vector)
        about = {key: self.values(attributes[key]).tolist() for key in _USED_ATTRIBUTES if key in attributes}
        values = pd.Series(self.values(vector))
        values = _typed(values.where(values.notna()), about)  # NumPy warns of any arithmetic on R's own NA
        if "dimnames" in attributes and len(about["dim"]) == 2 and about["dim"][1] > 1:
            titles, n_rows = self.values(attributes["dimnames"].value[1]), about["dim"][0]
            for title, start in zip(titles, range(0, len(values), n_rows), strict=True):
                yield labelled_column(f"{name} {title}", values[start : start + n_rows], {}, conventions)
            return
        words = self.values(self.attributes(attributes["labels"])["names"]).tolist() if "labels" in about else ()
        column = labelled_column(name, values, dict(zip(about.get("labels", ()), words, strict=True)), conventions)
        yield replace(column, label=about.get("label", [column.label])[0], as_given="levels" in about)


def _typed(values: pd.Series, about: dict[str, list]) -> pd.Series:
    """Factors, dates and durations are numbers with a class."""
    classes = about.get("class", ())
    if "factor" in classes:
        levels = [level or "NA" for level in about["levels"]]
        return pd.Series(pd.Categorical(values.map(dict(enumerate(levels, 1))), list(dict.fromkeys(levels))))
    if "difftime" in classes:
        return pd.to_timedelta(values * _SECONDS_IN[about["units"][0]], "s")
    if "Date" in classes:
        return pd.to_datetime(values, unit="D", errors="coerce").dt.strftime("%Y-%m-%d")
    if "POSIXct" in classes:
        moments = pd.to_datetime(values, unit="s", errors="coerce", utc=True)
        return moments.dt.tz_convert(about.get("tzone", [""])[0] or "UTC").dt.strftime("%Y-%m-%d %H:%M:%S")
    return values
