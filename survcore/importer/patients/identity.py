"""Which column says who the patient is."""

import re
from collections.abc import Collection

import numpy as np

from survcore.importer.cells.column import FEW, Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.outcome.roles import is_date, status_role, time_role
from survcore.importer.patients.repeats import visit_times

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
