"""Every patient's cells as the file has them, whether or not the patient is in the subgroup."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from survcore.cohort import Cohort
from survcore.importer import Choices, read_sheet
from survcore.importer.cells.column import Column
from survcore.importer.cells.dates import formats_for
from survcore.importer.cells.sheet import Sheet

MINUTES_A_DAY = 1440
# A pattern and its replacement, which drop a number's trailing zeros, as a spreadsheet does when it saves a file again.
_TRIM = r"^(-?\d+)(?:[.,]0*|([.,]\d*[1-9])0+)$", r"\1\2"


@dataclass(frozen=True, eq=False)
class Records:
    """The file's cells by patient. A patient may have several rows, and in a table of counts they share one."""

    sheet: Sheet
    owners: pd.Series  # IDs by row
    id_column: str  # or ""
    seal: bytes = b""  # a digest of the file that is printed nowhere
    date_order: str | None = None

    @classmethod
    def of(cls, data: bytes, cohort: Cohort) -> "Records":
        choices = cohort.choices
        sheet = read_sheet(data, cohort.name, Choices.of(choices), cohort.reading)
        left_out = cohort.excluded.set_index("row")["id"]
        owners = pd.concat([pd.Series(cohort.ids, cohort.rows), left_out[left_out != ""]]).sort_index(kind="stable")
        return cls(sheet, owners, choices.get("id", ""), hashlib.blake2b(data).digest(), choices.get("date_order"))

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def ids(self) -> pd.Index:
        return pd.Index(self.owners.unique())

    @cached_property
    def rows(self) -> pd.Index:
        """Each patient's first row in the file."""
        return self.owners.drop_duplicates().index

    @cached_property
    def columns(self) -> pd.Index:
        return pd.Index(list(self.sheet.columns))

    @cached_property
    def cells(self) -> pa.Array:
        """All in one array, column after column, so that a wide file costs no more than a long one."""
        cells = pa.concat_arrays([column.cells.cast(pa.large_string()) for column in self.sheet.columns.values()])
        columns = np.arange(len(self.columns))[:, None]
        places = columns * len(self.sheet) + self.sheet.rows.searchsorted(self.owners.index)
        cells = pc.utf8_trim_whitespace(cells.take(places.ravel()).fill_null(""))
        if self.owners.is_unique:
            return cells
        # A patient with several rows gets the distinct values of them all, whatever their order.
        places = columns * len(self) + self.ids.get_indexer(self.owners)
        table = pa.table({"place": places.ravel(), "cell": cells}).sort_by(
            [("place", "ascending"), ("cell", "ascending")]
        )
        distinct = table.group_by("place", use_threads=False).aggregate([("cell", "distinct")]).sort_by("place")
        return pc.binary_join(distinct["cell_distinct"].combine_chunks(), pa.scalar(" | ", cells.type))

    def as_meant(self, columns: pd.Index) -> "Records":
        """These columns, with one spelling for each date, number and gap, whichever program wrote the file."""
        meant = {name: self.sheet.columns[name] for name in columns}
        for name in self._not_simple.intersection(columns):
            meant[name] = replace(meant[name], cells=_meanings(meant[name], self.date_order))
        return replace(self, sheet=replace(self.sheet, columns=meant))

    @cached_property
    def _not_simple(self) -> pd.Index:
        """The columns that hold more than blanks and short numbers. Reading each of thousands would take long."""
        fraction = "" if self.sheet.layout.decimal == "," else r"(\.\d{1,5})?"
        simple = pc.match_substring_regex(self.cells, rf"^(-?(0|[1-9]\d{{0,4}}){fraction})?$")
        return self.columns[~np.asarray(simple).reshape(len(self.columns), -1).all(axis=1)]

    def block(self, patients: ArrayLike, columns: Sequence[str] | pd.Index) -> pa.Array:
        """The cells of the patients at these positions, patient after patient."""
        return self.cells.take(np.add.outer(patients, self.columns.get_indexer(columns) * len(self)).ravel())

    def row(self, patient: str) -> int:
        return int(self.rows[self.ids.get_loc(patient)])

    def values(self, patient: str) -> dict[str, str]:
        return dict(zip(self.columns, self.block(self.ids.get_loc(patient), self.columns).to_pylist(), strict=True))

    def find(self, ids: pd.Index) -> np.ndarray:
        """The positions of these IDs, or -1. A spreadsheet drops leading zeros, so 7 is 007 if it can be no other."""
        found = self.ids.get_indexer(ids)
        return np.where(found >= 0, found, _without_zeros(self.ids).get_indexer(_without_zeros(ids)))

    @cached_property
    def numbered(self) -> np.ndarray:
        """Who has no ID, and is known only by their place in the file."""
        return self.ids.str.startswith("(row " if self.id_column else "")

    def contents(self, patients: np.ndarray, columns: pd.Index) -> pd.Index:
        """Each row's text, how many of these patients have just that text, and which of them this one is."""
        cells = _trimmed(self.block(patients, sorted(columns)))
        lists = pa.FixedSizeListArray.from_arrays(cells, len(columns)).cast(pa.large_list(cells.type))
        texts = pc.binary_join(lists, pa.scalar("\x1f", cells.type)).to_pandas()
        copies = texts.groupby(texts, sort=False)
        return pd.Index(map("{}\x1e{}\x1e{}".format, texts, copies.transform("size"), copies.cumcount() + 1))

    @cached_property
    def marks(self) -> dict[str, str]:
        """For each patient with no ID, a digest of their row, which stays the same wherever the row moves."""
        contents = self.contents(np.flatnonzero(self.numbered), self.columns)
        digests = (hashlib.sha256(content.encode()).hexdigest()[:12] for content in contents)
        return dict(zip(self.ids[self.numbered], digests, strict=True))

    def sealed(self, patient: str) -> str:
        """A digest that finds the patient in this very file, and tells nothing to anyone without the file."""
        return hashlib.blake2b(patient.encode(), digest_size=6, key=self.seal).hexdigest()

    @cached_property
    def by_digest(self) -> dict[str, str]:
        """Each patient's ID, by their `sealed` digest and by any mark."""
        return {self.sealed(patient): patient for patient in self.ids} | {
            mark: patient for patient, mark in self.marks.items()
        }

    def changes_since(self, patient: str, values: dict[str, str]) -> dict[str, tuple[str, str]]:
        """By column, the cell then and now, where the patient's record no longer has these values."""
        now = self.values(patient)
        pairs = {name: (values[name], now.get(name, values[name])) for name in values if name != self.id_column}
        return {name: pair for name, pair in pairs.items() if len({re.sub(*_TRIM, cell) for cell in pair}) > 1}


def changed_cells(old: Records, new: Records, then: np.ndarray, now: np.ndarray, columns: pd.Index) -> np.ndarray:
    """For the patients at these positions, and each column, whether the cell has come to mean something else."""
    changed = written_otherwise(old, new, then, now, columns)
    rewritten = changed.any(axis=0)
    if rewritten.any():
        names = columns[rewritten]
        changed[:, rewritten] &= written_otherwise(old.as_meant(names), new.as_meant(names), then, now, names)
    return changed


def written_otherwise(old: Records, new: Records, then: np.ndarray, now: np.ndarray, columns: pd.Index) -> np.ndarray:
    """As `changed_cells`, but whether the cell's text differs by more than trailing zeros."""
    before, after = old.block(then, columns), new.block(now, columns)
    unequal = np.array(pc.not_equal(before, after))
    unequal[unequal] = pc.not_equal(_trimmed(before.filter(unequal)), _trimmed(after.filter(unequal)))
    return unequal.reshape(len(then), len(columns))


def _trimmed(cells: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(cells, *_TRIM)


def _without_zeros(ids: pd.Index) -> pd.Index:
    """The IDs without leading zeros. Those that would then be alike get a prefix that nothing else matches."""
    bare = ids.str.replace(r"^0+(?=\d+$)", "", regex=True)
    return bare.where(~bare.duplicated(keep=False), "\0" + ids)


def _meanings(column: Column, date_order: str | None) -> pa.Array:
    """A cell that is no plain date or number, such as "<0.1", stays as text."""
    texts = pc.utf8_lower(column.texts).cast(pa.string())
    if column.kind == "date":
        days = column.dates(formats_for(date_order, column.serial)).values
        days = column.rough_days if np.isnan(days).sum() > np.isnan(column.rough_days).sum() else days
        values = np.floor(days * MINUTES_A_DAY + 0.001)  # a spreadsheet drops the seconds
    elif column.kind == "number":
        is_plain = pc.match_substring_regex(texts, r"^[-+−]?[\d.,'\pZ]+(e[-+]?\d+)?$").fill_null(False)
        values = np.where(is_plain, _as_a_spreadsheet_shows(column.numbers.values), np.nan)
        texts = pc.replace_substring(texts, ",", ".")
    else:
        return texts
    return pc.coalesce(pa.array(values, from_pandas=True).cast(pa.string()), texts)


def _as_a_spreadsheet_shows(values: np.ndarray) -> np.ndarray:
    """Rounded to the ten digits that Excel writes to a text file, or six for a number that gets an exponent."""
    power = np.floor(np.log10(np.abs(values) + 1e-290))
    decimals = np.where(power < -4, 5 - power, 9 - power.clip(0, 9))
    return np.round(values * 10**decimals) / 10**decimals + 0.0
