"""Sources that store types and labels: SPSS, Stata, SAS, Parquet and pandas."""

import io
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from survcore.cohort.levels import as_text
from survcore.cohort.reading import Conventions, Layout
from survcore.importer.cells.column import Column
from survcore.importer.cells.dates import STATISTICAL_DAYS
from survcore.importer.formats.grid import Grid
from survcore.importer.formats.limits import MAX_ROWS, check_shape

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
