"""Every patient's cells as the file has them, whether or not the patient is in the subgroup."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from survcore.cohort import Cohort
from survcore.importer import Choices, read_sheet


@dataclass(frozen=True, eq=False)
class Records:
    """Cells are kept in one array, column after column, so that a wide file costs no more than a long one."""

    ids: pd.Index
    rows: np.ndarray  # each patient's first row in the file
    columns: pd.Index
    id_column: str  # or ""
    cells: pa.Array
    seal: bytes  # a digest of the file that is printed nowhere

    @classmethod
    def of(cls, data: bytes, cohort: Cohort) -> "Records":
        rows, columns = _cells(data, cohort)
        left_out = cohort.excluded[cohort.excluded["id"] != ""]
        owners = pd.concat([pd.Series(cohort.ids, cohort.rows), left_out.set_index("row")["id"]]).reindex(rows)
        patient, ids = pd.factorize(owners.to_numpy())
        used = np.flatnonzero(patient >= 0)
        first = used[np.unique(patient[used], return_index=True)[1]]
        cells = pa.chunked_array([column.cast(pa.large_string()) for column in columns.values()]).combine_chunks()
        cells = _one_a_patient(pc.utf8_trim_whitespace(cells.fill_null("")), patient, first)
        id_column, seal = cohort.choices.get("id", ""), hashlib.blake2b(data).digest()
        return cls(pd.Index(ids), rows[first], pd.Index(list(columns)), id_column, cells, seal)

    def __len__(self) -> int:
        return len(self.ids)

    def block(self, patients: Sequence[int] | np.ndarray, columns: Sequence[str] | pd.Index) -> pa.Array:
        """The cells of the patients at these positions, patient after patient."""
        return self.cells.take(np.add.outer(patients, self.columns.get_indexer(columns) * len(self)).ravel())

    def row(self, patient: str) -> int:
        return int(self.rows[self.ids.get_loc(patient)])

    def values(self, patient: str) -> dict[str, str]:
        return dict(zip(self.columns, self.block([self.ids.get_loc(patient)], self.columns).to_pylist(), strict=True))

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


def _cells(data: bytes, cohort: Cohort) -> tuple[np.ndarray, dict[str, pa.Array]]:
    table = read_sheet(data, cohort.name, Choices.of(cohort.choices), cohort.reading)
    return table.rows, {name: column.cells for name, column in table.columns.items()}


def _one_a_patient(cells: pa.Array, patient: np.ndarray, first: np.ndarray) -> pa.Array:
    """A patient with several rows gets the distinct values of them all, whatever their order."""
    if len(first) == len(patient):
        return cells
    owners = np.add.outer(np.arange(len(cells) // len(patient)) * len(first), patient).ravel()
    table = pa.table({"owner": owners, "cell": cells}).filter(np.resize(patient >= 0, len(cells)))
    table = table.group_by(["owner", "cell"]).aggregate([]).sort_by([("owner", "ascending"), ("cell", "ascending")])
    offsets = np.r_[0, np.bincount(table["owner"].to_numpy()).cumsum()]
    lists = pa.LargeListArray.from_arrays(offsets, table["cell"].combine_chunks())
    return pc.binary_join(lists, pa.scalar(" | ", cells.type))
