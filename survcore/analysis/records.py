"""Every patient's cells as the file has them, whether or not the patient is in the subgroup."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from survcore.cohort import Cohort
from survcore.importer import Choices, read_sheet
from survcore.importer.cells.column import Column
from survcore.importer.cells.dates import formats_for
from survcore.importer.cells.sheet import Sheet

MINUTES_A_DAY = 1440


@dataclass(frozen=True, eq=False)
class Records:
    """Cells are kept in one array, column after column, so that a wide file costs no more than a long one."""

    ids: pd.Index
    rows: np.ndarray  # each patient's first row in the file
    columns: pd.Index
    id_column: str  # or ""
    cells: pa.Array
    seal: bytes  # a digest of the file that is printed nowhere
    sheet: Sheet
    owners: pd.Series  # IDs by row
    date_order: str | None = None
    _meant: dict[tuple[str, ...], "Records"] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, data: bytes, cohort: Cohort) -> "Records":
        sheet = read_sheet(data, cohort.name, Choices.of(cohort.choices), cohort.reading)
        left_out = cohort.excluded[cohort.excluded["id"] != ""]
        owners = pd.concat([pd.Series(cohort.ids, cohort.rows), left_out.set_index("row")["id"]])
        records = cls.in_sheet(sheet, owners.sort_index(kind="stable"), cohort.choices.get("id", ""), data)
        return replace(records, date_order=cohort.choices.get("date_order"))

    @classmethod
    def in_sheet(cls, sheet: Sheet, owners: pd.Series, id_column: str, data: bytes) -> "Records":
        """`owners` holds IDs by row. A patient may have several rows, and in a table of counts they share one."""
        patient, ids = pd.factorize(owners.to_numpy())
        rows = owners.index.to_numpy(int)
        columns = [column.cells.cast(pa.large_string()) for column in sheet.columns.values()]
        cells = pc.utf8_trim_whitespace(pa.concat_arrays(columns).fill_null(""))
        if not np.array_equal(rows, sheet.rows):
            cells = cells.take(
                np.add.outer(np.arange(len(columns)) * len(sheet), sheet.rows.searchsorted(rows)).ravel()
            )
        if len(ids) < len(rows):
            cells, rows = _merged(cells, patient, len(ids)), rows[np.unique(patient, return_index=True)[1]]
        seal = hashlib.blake2b(data).digest()
        return cls(pd.Index(ids), rows, pd.Index(list(sheet.columns)), id_column, cells, seal, sheet, owners)

    def as_meant(self, columns: Sequence[str] | pd.Index) -> "Records":
        """These columns, with one spelling for each date, number and gap, whichever program wrote the file."""
        key = tuple(columns)
        if key not in self._meant:
            meant = {name: self.sheet.columns[name] for name in columns}
            for name in self._not_simple.intersection(columns):
                meant[name] = replace(meant[name], cells=_meanings(meant[name], self.date_order))
            self._meant[key] = Records.in_sheet(replace(self.sheet, columns=meant), self.owners, self.id_column, b"")
        return self._meant[key]

    @cached_property
    def _not_simple(self) -> pd.Index:
        """The columns that hold more than blanks and short numbers. Reading each of thousands would take long."""
        fraction = "" if self.sheet.layout.decimal == "," else r"(\.\d{1,5})?"
        simple = pc.match_substring_regex(self.cells, rf"^(-?(0|[1-9]\d{{0,4}}){fraction})?$")
        return self.columns[~np.asarray(simple).reshape(len(self.columns), -1).all(axis=1)]

    def __len__(self) -> int:
        return len(self.ids)

    def block(self, patients: Sequence[int] | np.ndarray, columns: Sequence[str] | pd.Index) -> pa.Array:
        """The cells of the patients at these positions, patient after patient."""
        return self.cells.take(np.add.outer(patients, self.columns.get_indexer(columns) * len(self)).ravel())

    def row(self, patient: str) -> int:
        return int(self.rows[self.ids.get_loc(patient)])

    def values(self, patient: str) -> dict[str, str]:
        return dict(zip(self.columns, self.block([self.ids.get_loc(patient)], self.columns).to_pylist(), strict=True))

    def find(self, ids: pd.Index) -> np.ndarray:
        """The positions of these IDs, or -1. A spreadsheet drops leading zeros, so 7 is 007 if it can be no other."""
        found = self.ids.get_indexer(ids)
        if (found < 0).any():
            bare, wanted = (each.str.replace(r"^0+(?=\d+$)", "", regex=True) for each in (self.ids, ids))
            places = pd.Series(np.arange(len(self)), bare)[~bare.duplicated(keep=False)]
            lacking = (found < 0) & ~wanted.duplicated(keep=False)
            found[lacking] = places.reindex(wanted[lacking], fill_value=-1)
        return found

    @cached_property
    def numbered(self) -> np.ndarray:
        """Who has no ID, and is known only by their place in the file."""
        if not self.id_column:
            return np.ones(len(self), bool)
        return np.asarray(self.ids.str.startswith("(row "))

    def contents(self, patients: np.ndarray, columns: Sequence[str] | pd.Index) -> list[tuple[str, int, int]]:
        """Each row's text, how many of these patients have just that text, and which of them this one is."""
        cells = plain(self.block(patients, sorted(columns)))
        lists = pa.LargeListArray.from_arrays(np.arange(len(patients) + 1) * len(columns), cells)
        texts = pc.binary_join(lists, pa.scalar("\x1f", cells.type)).to_pylist()
        copies, seen, found = Counter(texts), Counter[str](), []
        for text in texts:
            seen[text] += 1
            found.append((text, copies[text], seen[text]))
        return found

    @cached_property
    def marks(self) -> dict[str, str]:
        """For each patient with no ID, a digest of their row, which stays the same wherever the row moves."""
        patients = np.flatnonzero(self.numbered)
        contents = self.contents(patients, self.columns)
        digests = (hashlib.sha256("\x1e".join(map(str, content)).encode()).hexdigest()[:12] for content in contents)
        return dict(zip(self.ids[patients], digests, strict=True))

    def changes_since(self, patient: str, values: dict[str, str]) -> dict[str, tuple[str, str]]:
        """By column, the cell then and now, where the patient's record no longer has these values."""
        current = self.values(patient)
        names = [name for name, then in values.items() if current.get(name, then) != then and name != self.id_column]
        then, now = (pa.array([record[name] for name in names], pa.string()) for record in (values, current))
        return {name: (values[name], current[name]) for name in np.array(names, object)[differ(then, now)]}


def plain(cells: pa.Array) -> pa.Array:
    """Numbers without their trailing zeros, which a spreadsheet drops when it saves a file again."""
    return pc.replace_substring_regex(cells, r"^(-?\d+)(?:[.,]0*|([.,]\d*[1-9])0+)$", r"\1\2")


def differ(before: pa.Array, after: pa.Array) -> np.ndarray:
    unequal = np.array(pc.not_equal(before, after).to_numpy(zero_copy_only=False))
    unequal[unequal] = pc.not_equal(plain(before.filter(unequal)), plain(after.filter(unequal))).to_numpy(False)
    return unequal


def changed_cells(old: Records, new: Records, then: np.ndarray, now: np.ndarray, columns: pd.Index) -> np.ndarray:
    """For the patients at these positions, and each column, whether the cell has come to mean something else."""
    changed = differ(old.block(then, columns), new.block(now, columns)).reshape(len(then), len(columns))
    rewritten = changed.any(axis=0)
    if rewritten.any():
        names = columns[rewritten]
        before, after = old.as_meant(names).block(then, names), new.as_meant(names).block(now, names)
        changed[:, rewritten] &= differ(before, after).reshape(len(then), -1)
    return changed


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
    power = np.floor(np.log10(np.abs(values), where=values != 0, out=np.zeros(len(values))))
    decimals = np.where(power < -4, 5 - power, 9 - power.clip(0, 9)).clip(max=300)
    return np.round(values * 10**decimals) / 10**decimals + 0.0


def _merged(cells: pa.Array, patient: np.ndarray, n_patients: int) -> pa.Array:
    """A patient with several rows gets the distinct values of them all, whatever their order."""
    owners = np.add.outer(np.arange(len(cells) // len(patient)) * n_patients, patient).ravel()
    table = pa.table({"owner": owners, "cell": cells})
    table = table.group_by(["owner", "cell"]).aggregate([]).sort_by([("owner", "ascending"), ("cell", "ascending")])
    offsets = np.r_[0, np.bincount(table["owner"].to_numpy()).cumsum()]
    lists = pa.LargeListArray.from_arrays(offsets, table["cell"].combine_chunks())
    return pc.binary_join(lists, pa.scalar(" | ", cells.type))
