"""R's .rds and .RData files. The library rdata parses them in Python, so none of their code is run."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd
from rdata.conversion import SimpleConverter
from rdata.parser import RObject, RObjectType, parse_data

from survcore.cohort.reading import Conventions, Layout
from survcore.importer.cells.column import Column
from survcore.importer.formats.grid import Grid, choose_sheet
from survcore.importer.formats.limits import check_shape
from survcore.importer.formats.typed import labelled_column
from survcore.runtime import InputError

_SECONDS_IN = {"secs": 1, "mins": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}
_USED_ATTRIBUTES = ("class", "names", "levels", "label", "labels", "units", "tzone", "dim")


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
