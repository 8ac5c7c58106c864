"""Which column says who the patient is."""

import re
from collections.abc import Collection

import numpy as np

from survcore.importer.cells.column import FEW, Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.outcome.roles import is_date, time_role

_CODE = re.compile(r"[^\W\d_]{0,8}[-_/. ]?\d[\w\-/.]*")
_BARCODE = re.compile(rf"(?:[A-Z]{{1,8}}[-_.]){{0,3}}{_CODE.pattern}")  # one that repeats may be a diagnosis: MDS-EB1
_MOST_ROWS = 5000


def find_id(sheet: Sheet, taken: Collection[str] = ()) -> Column | None:
    """By its name; else one that gathers a patient's several rows; else any that tells the rows apart."""
    named = min(filter(_is_named_id, sheet.outer_columns(2000)), key=_unlikeliness, default=None)
    if named and (named.says("patient_id") or len(named.spellings.texts) < named.filled.sum()):
        return named
    early = [column for place, column in enumerate(sheet.outer_columns()) if place < 4 or column.says("identifier")]
    early = [column for column in early[:12] if column.name not in taken]
    codes = (column for column in early if _could_identify(column, _CODE))
    if gathering := next((column for column in codes if _gathers_rows(sheet, column)), None):
        return gathering
    if named:
        return named
    first = next(iter(sheet.columns.values()))
    names_rows = first.says("row_number") and first.n_values == len(sheet) and not np.nansum(first.numbers.values % 1)
    if names_rows and first.name not in taken:
        return first
    unique = (column for column in early if column.kind == "text" and len(column.spellings.texts) == len(sheet) >= 10)
    return next((column for column in unique if _could_identify(column, _BARCODE)), None)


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


def _could_identify(column: Column, code: re.Pattern[str]) -> bool:
    if column.kind not in ("number", "text") or column.filled.mean() < 0.9 or is_date(column) or column.says("age"):
        return False
    if column.kind == "text":
        return all(code.fullmatch(text) for text in column.spellings.texts[:50].to_pylist())
    return not np.nansum(column.numbers.values[:_MOST_ROWS] % 1) and not time_role(column).score


def _gathers_rows(sheet: Sheet, column: Column) -> bool:
    """Whether the rows that share a value also share their sex, birth and so on, far beyond chance."""
    if column.kind == "text" and len(column.spellings.texts) == column.filled.sum():
        return False
    if not max(10, len(sheet) / 30) <= column.n_values < column.filled.sum():
        return False
    order = np.argsort(column.codes, kind="stable")
    same = np.flatnonzero((np.diff(column.codes[order]) == 0) & (column.codes[order][1:] >= 0))[:_MOST_ROWS]
    one, other = order[same], order[same + 1]
    others = [found for found in sheet.outer_columns(60) if found is not column and found.rough_codes.max() > 0]
    constant = [found for found in others if _agree(found.rough_codes[one], found.rough_codes[other])]
    if len(constant) == len(others) and column.kind == "number" and not column.says("identifier"):
        return False  # whole rows are copies, which any measurement would gather
    # An age group is constant within an age, but only because it follows from it.
    telling = [found for found in constant if column.kind == "text" or not _follows(column, found)]
    shares = [np.bincount(found.codes + 1) / len(sheet) for found in telling]
    surprise = -len(one) * sum(np.log(share @ share) for share in shares)
    is_code = column.kind == "text" or column.says("identifier")
    if not is_code and column is not next(iter(sheet.columns.values())) and 4 * len(telling) < len(others):
        return False  # those who share a last day of follow-up share their status too
    return bool(
        (len(telling) >= 2 and surprise > (6 if is_code else 25)) or (is_code and column.n_values > 0.9 * len(sheet))
    )


def _agree(one: np.ndarray, other: np.ndarray) -> bool:
    known = (one >= 0) & (other >= 0)
    return bool(known.mean() > 0.5 and (one == other)[known].mean() > 0.97)


def _follows(column: Column, other: Column) -> bool:
    """Whether the other changes only a few times, or steadily, as this one rises."""
    order = np.argsort(column.numbers.values, kind="stable")
    return bool(
        (np.diff(other.codes[order]) != 0).sum() < 1.2 * other.n_values and other.n_values < 0.5 * column.n_values
    ) or (other.kind == "number" and len(set(np.sign(np.nan_to_num(np.diff(other.numbers.values[order])))) - {0}) == 1)
