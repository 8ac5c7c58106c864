"""Sources that store types and labels: SPSS, Stata, SAS, Parquet, pandas and R. No code in an R file is run."""

import io
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from survcore.cohort.levels import as_text
from survcore.cohort.reading import Conventions, Layout
from survcore.importer.cells.column import Column
from survcore.importer.cells.dates import STATISTICAL_DAYS
from survcore.importer.cells.numbers import MEASURES
from survcore.importer.formats.grid import LIMITS, Grid, check_shape, choose_sheet
from survcore.runtime import InputError

_DATE_FORMATS = MEASURES["date_formats"]
_USED_ATTRIBUTES = ("class", "levels", "label", "labels", "units", "tzone", "dim")


def read_statistical(package: str, reader: str, data: bytes, layout: Layout, conventions: Conventions) -> Grid:
    """`reader` names one of pyreadstat's functions. It converts only the commonest formats of dates."""
    import pyreadstat

    read = partial(getattr(pyreadstat, reader), encoding=layout.encoding)
    _, about = read(io.BytesIO(data), metadataonly=True)
    check_shape(about.number_rows or 0, about.number_columns)
    # A SAS transport file does not state its rows, so the reading stops just past the limits.
    frame, about = read(io.BytesIO(data), row_limit=min(LIMITS["rows"], LIMITS["cells"] // about.number_columns) + 1)
    columns, formats = [], _DATE_FORMATS[package] + (_DATE_FORMATS["Stata_periods"] if conventions.period_dates else [])
    for name, values in frame.items():
        for pattern, epoch, unit in formats if conventions.cell_formats else ():
            if values.dtype.kind in "iuf" and re.match(pattern, about.original_variable_types.get(name) or ""):
                moments = np.datetime64(epoch) + values.to_numpy(float).round().astype(f"m8[{unit}]")
                values = pd.Series(np.datetime_as_string(moments, "D" if "M" in unit else None)).where(values.notna())
        column = _labelled(name, values, about.variable_value_labels.get(name, {}), conventions)
        column.label = about.column_names_to_labels.get(name) or ""
        if conventions.cell_formats and package != "SPSS":
            column.serial = STATISTICAL_DAYS
        columns.append(column)
    return Grid(columns, layout)


def read_parquet(data: bytes, layout: Layout, conventions: Conventions) -> Grid:
    """Any Parquet file, or one written by `as_parquet`."""
    from pyarrow import parquet

    file = parquet.ParquetFile(pa.BufferReader(data))
    check_shape(file.metadata.num_rows, file.metadata.num_columns)
    table = file.read()
    if about := (table.schema.metadata or {}).get(b"survcore"):
        pairs = zip(table.columns, json.loads(about), strict=True)
        return Grid([Column(cells=own.combine_chunks(), as_given=True, **rest) for own, rest in pairs], layout)
    return read_frame(table.to_pandas(integer_object_nulls=True), layout)


def as_parquet(frame: pd.DataFrame) -> bytes:
    """A file that is read exactly as the DataFrame is."""
    from pyarrow import parquet

    columns, file = read_frame(frame, Layout()).columns, io.BytesIO()
    about = json.dumps(
        [{key: vars(column)[key] for key in ("name", "label", "value_labels", "typed")} for column in columns]
    )
    cells = {f"{place} {column.name}": column.cells for place, column in enumerate(columns, 1)}
    parquet.write_table(pa.table(cells, metadata={"survcore": about}), file)
    return file.getvalue()


def read_frame(frame: pd.DataFrame, layout: Layout, as_given: bool = False) -> Grid:
    """Row positions say nothing, but a named index, or one of text, identifies the patients."""
    check_shape(*frame.shape)
    index = [
        (name or "", frame.index.get_level_values(level).to_series())
        for level, name in enumerate(frame.index.names)
        if (name or frame.index.inferred_type == "string") and name not in frame
    ]
    return Grid([replace(_column(*pair), as_given=as_given) for pair in [*index, *frame.items()]], layout)


def _labelled(name: str, values: pd.Series, labels: dict[Any, str], conventions: Conventions) -> Column:
    """A measurement may have labels for a few of its values. Of those, only "unknown" and the like are applied."""
    if not labels:
        return _column(name, values)
    found = set(values.dropna())
    if not (found <= set(labels) or len(found) < min(13, 2 * len(found & set(labels)))):
        labels = {code: label for code, label in labels.items() if label.strip().lower() in conventions.gaps}
    column = _column(name, values.map(lambda value: labels.get(value, value)))
    return replace(column, value_labels={_text(code): label for code, label in labels.items()})


def _column(name: Any, values: pd.Series) -> Column:
    """The values as text. Durations are days."""
    title, kind = " ".join(map(str, name)) if isinstance(name, tuple) else str(name), values.dtype.kind
    if kind == "m":
        return replace(_column(title, values / pd.Timedelta(days=1)), label=f"{title} days")
    if kind in "iuf":
        numbers = pa.chunked_array(pa.array(values.astype(float) if kind == "f" else values)).combine_chunks()
        return Column(title, numbers.cast(pa.string()), typed=True)
    if values.dtype == "category":
        codes, distinct = values.array.codes, values.array.categories
        order = {text: text for text in map(_text, distinct)}
    else:
        is_nested = pd.api.types.infer_dtype(values) in ("mixed", "mixed-integer", "unknown-array")
        codes, distinct = pd.factorize(values.map(str, na_action="ignore") if is_nested else values)
        order = {}
    cells = pa.array(map(_text, distinct), pa.string()).take(pa.array(codes, mask=codes < 0))
    return Column(title, cells, value_labels=order, typed=any(isinstance(value, float) for value in distinct))


def _text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else as_text(value)


def read_r(data: bytes, layout: Layout, conventions: Conventions) -> Grid:
    """Each data frame is a sheet. Only vectors are converted, never functions, models and the like."""
    from rdata import conversion, parser

    parsed = parser.parse_data(data, extension=".rda" if data.startswith(b"RD") else ".rds")
    convert = conversion.SimpleConverter({}, default_encoding=layout.encoding or parsed.extra.encoding or "utf-8")

    def own(vector: Any) -> Any:
        """A vector's values, whatever its class."""
        return convert.convert(replace(vector, attributes=None))

    def members(owner: Any) -> Iterator[tuple[str, Any]]:
        """Of a named list; or of a pairlist, which is how R keeps a workspace and an object's attributes."""
        if owner and owner.info.type.name == "VEC" and (names := dict(members(owner.attributes)).get("names")):
            yield from zip(own(names).tolist(), owner.value, strict=True)
        while owner and owner.info.type.name == "LIST" and owner.tag:
            yield own(owner.tag), owner.value[0]
            owner = owner.value[1]

    def frames(name: str, found: Any) -> Iterator[tuple[str, Any]]:
        """The object itself if it is a data frame, or those in a plain list."""
        if classes := dict(members(found.attributes)).get("class"):
            if "data.frame" in own(classes) and found.value:
                yield name, found
        else:
            for member in members(found):
                yield from frames(*member)

    def column_of(name: str, vector: Any) -> Column:
        attributes = dict(members(vector.attributes))
        about = {key: own(attributes[key]).tolist() for key in _USED_ATTRIBUTES if key in attributes}
        values = pd.Series(own(vector))
        values = _with_class(values.dropna(), about).reindex(values.index)  # pandas can fail on dates with gaps
        if about.get("dim", [])[1:] > [1]:
            raise InputError(f"{name!r} is a matrix or a Surv object. Give each of its parts a column of its own.")
        words = own(dict(members(attributes["labels"].attributes))["names"]).tolist() if "labels" in about else ()
        column = _labelled(name, values, dict(zip(about.get("labels", ()), words, strict=True)), conventions)
        return replace(column, label=about.get("label", [column.label])[0], as_given="levels" in about)

    sheets = dict(frames("data", parsed.object))
    if not sheets:
        raise InputError("This R file holds no data frame. Save one with saveRDS, or export it as CSV.")
    sheet, columns = choose_sheet(list(sheets), layout.sheet), []
    row_names = own(dict(members(sheets[sheet].attributes))["row.names"])
    if row_names.dtype.kind == "U" and not all(map(str.isdigit, row_names)):  # positions say nothing
        columns.append(_column("", pd.Series(row_names)))
    for name, vector in members(sheets[sheet]):
        if vector.info.type.name != "VEC":  # a list in each cell is no column
            columns.append(column_of(name, vector))
    return Grid(columns, replace(layout, sheet=sheet), sheets=list(sheets))


def _with_class(values: pd.Series, about: dict[str, list]) -> pd.Series:
    """R's factors, dates and durations are numbers with a class."""
    classes = about.get("class", ())
    if "factor" in classes:
        levels = [level or "NA" for level in about["levels"]]
        return values.map(dict(enumerate(levels, 1))).astype(pd.CategoricalDtype([*dict.fromkeys(levels)]))
    if "difftime" in classes:
        return pd.to_timedelta(values * MEASURES["seconds_in"][about["units"][0]], "s")
    if "Date" in classes:
        return pd.to_datetime(values, unit="D", errors="coerce").dt.strftime("%Y-%m-%d")
    if "POSIXct" in classes:
        moments = pd.to_datetime(values, unit="s", errors="coerce", utc=True)
        return moments.dt.tz_convert(about.get("tzone", [""])[0] or "UTC").dt.strftime("%Y-%m-%d %H:%M:%S")
    return values
