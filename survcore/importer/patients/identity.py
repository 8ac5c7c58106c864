"""Which column says who the patient is."""

import re
from collections.abc import Collection

import numpy as np

from survcore.importer.cells.column import FEW, Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.outcome.roles import is_date, status_role, time_role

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
    columns = [column for column in sheet.outer_columns(_MOST_TRIED) if column.name not in taken]
    early = [column for place, column in enumerate(columns) if place < 4 or column.says("identifier")]
    repeating = (column for column in columns if _could_identify(column) and _gathers_rows(sheet, column, taken))
    if gathering := max(repeating, key=lambda column: column.n_values, default=None):
        return gathering
    if named:
        return named
    first = next(iter(sheet.columns.values()))
    names_rows = first.says("row_number") and first.n_values == len(sheet) and not np.nansum(first.numbers.values % 1)
    if names_rows and first.name not in taken:
        return first
    unique = (column for column in early if column.kind == "text" and len(column.spellings.texts) == len(sheet) >= 10)
    return next((column for column in unique if _could_identify(column) and _is_written_as(column, _BARCODE)), None)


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
    return (whole or column.kind == "text") and column.filled.mean() >= 0.9 and not _is_personal(column)


def _is_personal(column: Column) -> bool:
    """An age, a date or a follow-up, which two patients share only by chance."""
    return bool(column.says("age") or is_date(column) or time_role(column).score)


def _is_written_as(column: Column, code: re.Pattern[str]) -> bool:
    return column.kind == "text" and all(map(code.fullmatch, column.spellings.texts[:50].to_pylist()))


def _gathers_rows(sheet: Sheet, column: Column, times: Collection[str]) -> bool:
    """Whether the rows that share a value also share their follow-up, sex and so on, far beyond chance."""
    codes = column.rough_codes
    n_values = codes.max() + 1
    if not max(10, len(sheet) / 30) <= n_values < column.filled.sum():
        return False
    order = np.argsort(codes, kind="stable")
    same = np.flatnonzero((np.diff(codes[order]) == 0) & (codes[order][1:] >= 0))[:_MOST_ROWS]
    pairs = order[np.array([same, same + 1])]

    def agrees(other: Column) -> bool:
        one, another = other.rough_codes[pairs]
        known = (one >= 0) & (another >= 0)
        return bool(known.mean() > 0.5 and (one == another)[known].mean() > 0.97)

    def shared(other: Column) -> bool:
        """An age group is constant within an age, but only because it follows from it."""
        return agrees(other) and (column.kind == "text" or not _follows(column, other))

    others = [other for other in sheet.outer_columns(_MOST_TRIED) if other is not column]
    is_code = column.says("identifier") or _is_written_as(column, _CODE)
    leads = list(sheet.columns).index(column.name) < (4 if is_code else 1) or column.says("identifier")
    # Elsewhere it may be a centre or a diagnosis, whose patients share other things, but no age or follow-up.
    if not leads and not any(shared(other) for other in others if other.name in times or _is_personal(other)):
        return False
    others = [other for other in others if other.rough_codes.max() > 0]
    telling = list(filter(shared, others))
    are_copies = column.kind == "number" and all(map(agrees, others))  # which any measurement would gather
    if not is_code and (are_copies or all(map(_is_outcome_like, telling))):
        return False
    shares = [np.bincount(other.codes + 1) / len(sheet) for other in telling]
    surprise = -len(same) * sum(np.log(share @ share) for share in shares)
    nearly_unique = n_values > 0.9 * len(sheet)
    # A few repeats give little evidence, so those must agree on most columns.
    needed = 8 if is_code or (nearly_unique and 2 * len(telling) > len(others)) else 25
    return bool((is_code and nearly_unique) or (len(telling) >= 2 and surprise > needed))


def _is_outcome_like(column: Column) -> bool:
    """Those who share a last day of follow-up share these too."""
    return bool(is_date(column) or time_role(column).score or status_role(column).score)


def _follows(column: Column, other: Column) -> bool:
    """Whether the other changes only a few times, or steadily, as this one rises."""
    order = np.argsort(column.numbers.values, kind="stable")
    changes = np.count_nonzero(np.diff(other.codes[order]))
    steps = np.sign(np.nan_to_num(np.diff(other.numbers.values[order]))) if other.kind == "number" else np.zeros(1)
    in_groups = changes < 1.2 * other.n_values and other.n_values < 0.5 * column.n_values
    return bool(in_groups or abs(steps.sum()) > 0.8 * changes)
