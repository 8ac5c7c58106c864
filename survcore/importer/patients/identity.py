"""Which column says who the patient is, and joining a second sheet or file by it."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa

from survcore.cohort import Note
from survcore.cohort.reading import Join
from survcore.cohort.wording import count, listing
from survcore.importer.cells.column import FEW, Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.formats.grid import check_shape
from survcore.importer.outcome.roles import is_date, time_role
from survcore.importer.questions import Question
from survcore.runtime import InputError

_CODE = re.compile(r"(?:[A-Z]{1,8}[-_.]){0,3}[^\W\d_]{0,8}[-_/. ]?\d[\w\-/.]*")  # such as P007 or TCGA-AB-1234
_ID_NAMES = ("patient_id", "record_id", "identifier")  # the plainest first


def find_id(sheet: Sheet, taken: Collection[str] = ()) -> Column | None:
    """The column named as an ID; else one that gathers a patient's several rows; else a code that tells rows apart.

    `taken` are columns that have another role.
    """
    if sheet.id:
        return sheet[sheet.id]
    named = min(filter(_is_named_id, sheet.outer_columns(2000)), key=_unlikeliness, default=None)
    if named and (named.says("patient_id") or named.repeats):
        return named
    columns = sheet.outer_columns(60)
    clocks = [c for c in columns if c.name in taken or is_date(c) or time_role(c).score]
    possible = [
        column
        for column in columns
        if not (column in clocks or column.says("age"))
        and column.filled.mean() >= 0.9
        and (column.kind == "text" or column.is_whole)
    ]
    gathering = [column for column in possible if _gathers_rows(column, columns, clocks)]
    if gathering or named:
        return max(gathering, key=lambda column: column.n_values, default=named)
    for column in possible:
        is_code = _is_code(column) and column in columns[:4] and len(sheet) >= 10
        if (is_code or (column is columns[0] and column.says("row_number"))) and column.n_values == len(sheet):
            return column
    return None


def _is_named_id(column: Column) -> bool:
    """The plainer its name, the more rows each of its values may have."""
    if not column.says(*_ID_NAMES) or column.filled.mean() < 0.5:
        return False
    distinct, filled = len(column.spellings.texts), column.filled.sum()
    if column.says("patient_id") or column.heading.text == "id":
        return distinct == filled or distinct > max(1, filled / 200)
    return distinct == filled or (column.says("record_id") and distinct > max(FEW, filled / 20))


def _unlikeliness(column: Column) -> tuple:
    """The plainest name comes first, then the most values, then a code that is short enough to read."""
    texts = column.spellings.texts
    return [*map(column.says, _ID_NAMES)].index(True), -len(texts), len(texts[0].as_py()) > 30


def _is_code(column: Column) -> bool:
    return column.kind == "text" and all(map(_CODE.fullmatch, column.spellings.texts[:50].to_pylist()))


def _gathers_rows(column: Column, columns: list[Column], clocks: list[Column]) -> bool:
    """Whether the rows that share a value also share their follow-up, sex and so on, far beyond chance.

    Patients of one centre or diagnosis have things in common too, but not their `clocks`, the dates and times.
    """
    codes = column.rough_codes
    if not 10 <= codes.max() + 1 < column.filled.sum():
        return False
    last_row = np.zeros(len(codes), int)
    last_row[codes] = np.arange(len(codes))
    repeats = np.flatnonzero(column.filled & (last_row[codes] != np.arange(len(codes))))[:5000]

    def is_shared(other: Column) -> bool:
        return np.mean(other.rough_codes[repeats] == other.rough_codes[last_row[codes[repeats]]]) > 0.97

    is_code = column.says("identifier") or _is_code(column)
    mostly_unique = codes.max() >= 0.9 * len(codes)
    if not (is_code or mostly_unique or column is columns[0] or any(map(is_shared, clocks))):
        return False
    if is_code and mostly_unique:
        return True
    others = [other for other in columns if other is not column and other.chance_of_a_match < 0.9]
    shared = list(filter(is_shared, others))
    surprise = -len(repeats) * sum(np.log(other.chance_of_a_match) for other in shared)
    # Where all columns agree the rows are copies, which any measurement would gather. Where most do, few pairs suffice.
    needed = 8 if is_code or 2 * len(shared) > len(others) else 25
    return 2 <= len(shared) < len(others) + is_code and surprise > needed


def joined(sheet: Sheet, table: Sheet, join: Join) -> Sheet:
    """Every row of `sheet` stays. A patient with several rows in `table` gets them all, as if they were visits."""
    ours, theirs = _id_columns(sheet, table, join)
    here, there = _keys(ours, theirs)
    found, used = here.isin(there.dropna()), there.isin(here.dropna())
    repeats = not there[used].is_unique
    if repeats and not here[found].is_unique:
        raise InputError(f"Patients have several rows in {table.name!r} and in the main table. Keep one in either.")
    pairs = here.reset_index(name="id").merge(there.dropna().reset_index(name="id"), "left", on="id")
    check_shape(len(pairs), len(sheet.columns) + len(table.columns))

    sheet = sheet.take(pairs["index_x"].to_numpy())
    columns = dict(sheet.columns)
    for column in table.columns.values():
        name = f"{column.name} ({table.name})" if sheet.find(column.name) else column.name
        added = replace(column, name=name, cells=column.cells.take(pa.array(pairs["index_y"], pa.int64())))
        is_copy = column.name in columns and added.written.equals(columns[column.name].written)
        if column is not theirs and not is_copy:
            columns[name] = added
    notes = [
        *sheet.notes,
        Note(f"{table.name!r} was joined where its {theirs.name!r} is {ours.name!r}."),
        *(replace(note, text=f"In {table.name!r}: {note.text}") for note in table.notes),
    ]
    for where, ids in {
        f"of the main table not found in {table.name!r}, whose columns are gaps there": ours.as_ids[~found],
        f"of {table.name!r} not found in the main table, and not used": theirs.as_ids[~used],
    }.items():
        if len(ids):
            told = f"{count(len(ids), 'row')} {where}"
            notes.append(Note(f"{told}: ID {listing(ids.fillna('(blank)').unique())}.", "warning", f"{told}."))
    settled = replace(join, id=theirs.name, to=ours.name, layout=table.layout)
    layout = replace(sheet.layout, joins=(*sheet.layout.joins, settled))
    return replace(sheet, columns=columns, layout=layout, notes=notes, id=ours.name if repeats else sheet.id)


def _id_columns(sheet: Sheet, table: Sheet, join: Join) -> tuple[Column, Column]:
    """The main table's ID and its namesake. Otherwise the pairs of columns that share most values are offered."""
    ours = sheet[join.to] if join.to else (join.id and sheet.find(join.id)) or find_id(sheet)
    theirs = table[join.id] if join.id else ours and table.find(ours.name)
    # A row's number is nobody's ID: two files that were sorted differently would match perfectly.
    if ours and theirs and (join.to or join.id or not ours.says("row_number")) and _n_shared(ours, theirs):
        return ours, theirs
    most_varied = (sorted(each.outer_columns(40), key=lambda column: -column.n_values)[:5] for each in (sheet, table))
    matches = Counter({pair: _n_shared(*pair) for pair in product(*most_varied)}).most_common(3)
    answers = {
        f"Its {other.name} is {one.name}: {count(n, 'patient')} in both": {"id": other.name, "to": one.name}
        for (one, other), n in matches
        if n > matches[0][1] / 2
    }
    raise Question("Which columns hold the patient's ID? They must have values in common.", "join", answers)


def _n_shared(one: Column, other: Column) -> int:
    here, there = _keys(one, other)
    return len(set(here.dropna()) & set(there))


def _keys(*columns: Column) -> list[pd.Series]:
    """A spreadsheet drops leading zeros and people change case. Both are ignored, unless they tell two IDs apart."""
    exact = [column.as_ids for column in columns]
    loose = [ids.str.casefold().str.replace(r"^0+(?=\d+$)", "", regex=True) for ids in exact]
    return loose if [*map(pd.Series.nunique, loose)] == [*map(pd.Series.nunique, exact)] else exact
