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
from survcore.importer.formats.limits import check_shape
from survcore.importer.outcome.roles import is_date, status_role, time_role
from survcore.importer.patients.repeats import visit_times
from survcore.importer.questions import Question
from survcore.runtime import InputError

_CODE = re.compile(r"[^\W\d_]{0,8}[-_/. ]?\d[\w\-/.]*")
_BARCODE = re.compile(rf"(?:[A-Z]{{1,8}}[-_.]){{0,3}}{_CODE.pattern}")  # one that repeats may be a diagnosis: MDS-EB1
_MOST_ROWS, _MOST_TRIED = 5000, 60


def find_id(sheet: Sheet, taken: Collection[str] = ()) -> Column | None:
    """By its name; else one that gathers a patient's several rows; else any that tells the rows apart."""
    if sheet.id:
        return sheet[sheet.id]
    named = min(filter(_is_named_id, sheet.outer_columns(2000)), key=_unlikeliness, default=None)
    if named and (named.says("patient_id") or len(named.spellings.texts) < named.filled.sum()):
        return named
    columns = sheet.outer_columns(_MOST_TRIED)
    personal = [column for column in columns if column.name in taken or column.says("age") or _is_time(column)]
    possible = [column for column in columns if column not in personal and _could_identify(column)]
    repeating = (column for column in possible if _gathers_rows(column, columns, personal))
    if gathering := max(repeating, key=lambda column: column.n_values, default=None):
        return gathering
    if named:
        return named
    first = next(iter(sheet.columns.values()))
    names_rows = first.says("row_number") and first.n_values == len(sheet) and not np.nansum(first.numbers.values % 1)
    if names_rows and first.name not in taken:
        return first
    early = [column for column in possible if column in columns[:4] or column.says("identifier")]
    unique = (column for column in early if _is_written_as(column, _BARCODE))
    return next((column for column in unique if len(column.spellings.texts) == len(sheet) >= 10), None)


def _is_named_id(column: Column) -> bool:
    if not column.says("patient_id", "record_id", "identifier") or 2 * column.filled.sum() < len(column.filled):
        return False
    distinct, filled = len(column.spellings.texts), column.filled.sum()
    if column.says("patient_id") or column.heading.text == "id":
        return bool(distinct == filled or distinct > max(1, filled / 200))
    return bool(distinct == filled or (column.says("record_id") and distinct > max(FEW, filled / 20)))


def _unlikeliness(column: Column) -> tuple[int, int, bool]:
    """The plainest name comes first, then the most values, then a code that is short enough to read."""
    texts, by_name = column.spellings.texts, 0 if column.says("patient_id") else 1 if column.says("record_id") else 2
    return by_name, -len(texts), len(texts[0].as_py()) > 30


def _could_identify(column: Column) -> bool:
    whole = column.kind == "number" and not np.nansum(column.numbers.values[:_MOST_ROWS] % 1)
    return (whole or column.kind == "text") and column.filled.mean() >= 0.9


def _is_time(column: Column) -> bool:
    return bool(is_date(column) or time_role(column).score)


def _is_written_as(column: Column, code: re.Pattern[str]) -> bool:
    return column.kind == "text" and all(map(code.fullmatch, column.spellings.texts[:50].to_pylist()))


def _gathers_rows(column: Column, columns: list[Column], personal: list[Column]) -> bool:
    """Whether the rows that share a value also share their follow-up, sex and so on, far beyond chance.

    `personal` are the ages, dates and times, which two patients share only by chance.
    """
    codes, rows = column.rough_codes, np.arange(len(column.cells))
    n_values = codes.max() + 1
    if not 10 <= n_values < column.filled.sum():
        return False
    last_row = np.zeros(n_values, int)
    last_row[codes[codes >= 0]] = rows[codes >= 0]
    repeats = np.flatnonzero((codes >= 0) & (last_row[codes] != rows))[:_MOST_ROWS]
    pairs = np.array([repeats, last_row[codes[repeats]]])

    def agrees(other: Column) -> bool:
        one, another = other.rough_codes[pairs]
        known = (one >= 0) & (another >= 0)
        return bool(2 * known.sum() > len(known) and (known & (one == another)).sum() > 0.97 * known.sum())

    def shared(other: Column) -> bool:
        """An age group is constant within an age, but only because it follows from it."""
        return agrees(other) and (column.kind == "text" or not _follows(column, other))

    is_code = column.says("identifier") or _is_written_as(column, _CODE)
    leads = column in columns[: 4 if is_code else 1] or column.says("identifier")
    if not ((leads and n_values >= len(rows) / 30) or any(map(shared, personal))):  # it may be a centre or a diagnosis
        return False
    others = [other for other in columns if other is not column and other.rough_codes.max() > 0]
    telling = list(filter(shared, others))
    are_copies = column.kind == "number" and all(map(agrees, others))  # which any measurement would gather
    # Those who share a last day share their status. As text, such as "3y 2m", it follows no time that it equals.
    only_outcomes = all(status_role(other).score or (column.kind == "text" and _is_time(other)) for other in telling)
    if not is_code and (are_copies or only_outcomes):
        return False
    shares = [np.bincount(other.codes + 1) / len(rows) for other in telling]
    surprise = -len(repeats) * sum(np.log(share @ share) for share in shares)
    nearly_unique = n_values > 0.9 * len(rows)
    # A few repeats give little evidence, so those must agree on most columns.
    needed = 8 if is_code or (nearly_unique and 2 * len(telling) > len(others)) else 25
    return bool((is_code and nearly_unique) or (len(telling) >= 2 and surprise > needed))


def _follows(column: Column, other: Column) -> bool:
    """Whether the other changes only a few times, or steadily, as this one rises."""
    order = np.argsort(column.numbers.values, kind="stable")
    changes = np.count_nonzero(np.diff(other.codes[order]))
    steps = np.sign(np.nan_to_num(np.diff(visit_times(other)[order])))
    in_groups = changes < 1.2 * other.n_values and other.n_values < 0.5 * column.n_values
    return bool(in_groups or abs(steps.sum()) > 0.8 * changes)


def joined(sheet: Sheet, table: Sheet, join: Join) -> Sheet:
    """Every row of `sheet` stays. A patient with several rows in `table` gets them all, as if they were visits."""
    ours, theirs = _id_columns(sheet, table, join)
    here, there = _keys(ours, theirs)
    found, used = here.isin(there.dropna()).to_numpy(), there.isin(here.dropna()).to_numpy()
    repeats = there[used].duplicated().any()
    if repeats and here[found].duplicated().any():
        raise InputError(f"Patients have several rows in {table.name!r} and in the main table. Keep one in either.")
    pairs = here.reset_index(name="id").merge(there.dropna().reset_index(name="id"), "left", on="id")
    rows, their_rows = pairs["index_x"].to_numpy(), pa.array(pairs["index_y"], pa.int64())
    check_shape(len(rows), len(sheet.columns) + len(table.columns))

    sheet = sheet.take(rows)
    columns = dict(sheet.columns)
    for column in table.columns.values():
        name = f"{column.name} ({table.name})" if sheet.find(column.name) else column.name
        added = replace(column, name=name, cells=column.cells.take(their_rows))
        is_copy = column.name in columns and added.written.equals(columns[column.name].written)
        if column is not theirs and not is_copy:
            columns[name] = added
    notes = [
        Note(f"{table.name!r} was joined where its {theirs.name!r} is {ours.name!r}, for {count(found.sum(), 'row')}."),
        *_unmatched(ours, ~found, f"of the main table not found in {table.name!r}, whose columns are gaps there"),
        *_unmatched(theirs, ~used, f"of {table.name!r} not found in the main table, and not used"),
        *(replace(note, text=f"In {table.name!r}: {note.text}", cells=()) for note in table.notes),
    ]
    settled = replace(join, id=theirs.name, to=ours.name, layout=table.layout)
    layout = replace(sheet.layout, joins=(*sheet.layout.joins, settled))
    id_name = ours.name if repeats else sheet.id
    return replace(sheet, columns=columns, layout=layout, notes=sheet.notes + notes, id=id_name)


def _id_columns(sheet: Sheet, table: Sheet, join: Join) -> tuple[Column, Column]:
    """The main table's ID and its namesake. Otherwise the pairs of columns that share most values are offered."""
    ours = sheet[join.to] if join.to else (join.id and sheet.find(join.id)) or find_id(sheet)
    theirs = table[join.id] if join.id else ours and table.find(ours.name)
    # A row's number is nobody's ID: two files that were sorted differently would match perfectly.
    if ours and theirs and (join.to or join.id or not ours.says("row_number")) and _n_shared(ours, theirs):
        return ours, theirs
    pairs = product(_most_varied(sheet), _most_varied(table))
    matches = {(one.name, other.name): _n_shared(one, other) for one, other in pairs}
    answers = {
        f"Its {other} is {one}: {count(n, 'patient')} in both": {"id": other, "to": one}
        for (one, other), n in Counter(matches).most_common(3)
        if n > max(matches.values()) / 2
    }
    raise Question("Which columns hold the patient's ID? They must have values in common.", "join", answers)


def _n_shared(one: Column, other: Column) -> int:
    here, there = _keys(one, other)
    return len(set(here.dropna()) & set(there))


def _most_varied(sheet: Sheet) -> list[Column]:
    varied = sorted(sheet.outer_columns(40), key=lambda column: -len(column.spellings.texts))
    return [*filter(None, [find_id(sheet)]), *varied[:4]]


def _keys(*columns: Column) -> list[pd.Series]:
    """A spreadsheet drops leading zeros and people change case. Both are ignored, unless they tell two IDs apart."""
    exact = [column.texts.to_pandas().str.replace(r"^(\d+)\.0$", r"\1", regex=True) for column in columns]
    loose = [ids.str.casefold().str.replace(r"^0+(?=\d+$)", "", regex=True) for ids in exact]
    return loose if [ids.nunique() for ids in loose] == [ids.nunique() for ids in exact] else exact


def _unmatched(ids: Column, rows: np.ndarray, where: str) -> list[Note]:
    told = f"{count(rows.sum(), 'row')} {where}"
    named = listing(text or "(blank)" for text in ids.written.filter(rows).unique().to_pylist())
    return [Note(f"{told}: ID {named}.", "warning", f"{told}.")] if rows.any() else []


def about_join(question: Question, name: str, join: Join, joins: tuple[Join, ...]) -> InputError:
    """A question about one joined table, with answers that are keywords for them all."""
    answers = {
        words: {"join": [_keywords(each) | (answer if each is join else {}) for each in joins]}
        for words, answer in question.answers.items()
        if answer.keys() <= vars(join).keys()
    }
    return Question(f"To join {name!r}: {question.text}", "join", answers)


def _keywords(join: Join) -> dict[str, str]:
    return {key: value for key, value in vars(join).items() if value and key != "layout"}
