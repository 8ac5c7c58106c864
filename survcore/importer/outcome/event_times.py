"""Columns such as a date of death, in which having a value marks the event."""

import re
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survcore.importer.cells.column import Column
from survcore.importer.cells.missing_codes import without
from survcore.importer.cells.numbers import distinct
from survcore.importer.cells.vocabulary import NOTHING, meaning_of

_PLACEHOLDER_YEARS = date(1902, 1, 1).toordinal(), date(2099, 1, 1).toordinal()
_PLACEHOLDER = re.compile(r"[0/.\-: t]+|[9/.\-: ]{6,}|.*\b(?:9999|2999|0001|1753|1800)\b.*|#n/a")


def no_event_cells(column: Column, values: np.ndarray, dated: bool) -> tuple[str, ...]:
    """The spellings that say that nothing happened: "Alive", "N/A", or a date such as 0000-00-00."""
    spellings, rows = distinct(column.written)
    sizes = np.bincount(rows, minlength=len(spellings))
    unread = np.unique(rows[np.isnan(values)])
    found = []
    for text in spellings.take(unread).to_pylist():
        is_gap = text.lower() in column.conventions.gaps
        own = text.lower() in column.conventions.missing or (not dated and text.lstrip("-").isdigit())
        says_alive = not is_gap and meaning_of(text) in ("censored", "no") and not text.lower().startswith("not ")
        stands_in = len(unread) == 1 and re.search("(?i)avail|missing", text)  # an export's one word for a blank
        if text and (text.lower() in NOTHING or _PLACEHOLDER.fullmatch(text.lower()) or own or says_alive or stands_in):
            found.append(text)
    if dated:
        far = (values < _PLACEHOLDER_YEARS[0]) | (values >= _PLACEHOLDER_YEARS[1])
        found += [spellings[place].as_py() for place in np.unique(rows[far]) if sizes[place] > max(2, len(rows) / 20)]
    return tuple(found)


def is_blank(column: Column, spellings: tuple[str, ...]) -> np.ndarray:
    return pc.is_in(column.written, pa.array(["", *spellings], pa.string())).to_numpy(zero_copy_only=False)


def is_marked(column: Column) -> np.ndarray:
    """The rows with a real time or date, as far as can be told before the reading is settled."""
    dated = column.kind == "date"
    values = column.rough_days if dated else without(column.numbers.values, column.far_codes)
    return (column.filled if dated else ~np.isnan(values)) & ~is_blank(column, no_event_cells(column, values, dated))
