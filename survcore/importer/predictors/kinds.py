"""Columns of a kind that cannot predict: constants, identifiers, dates, free text and form statuses."""

import numpy as np

from survcore.importer.cells.column import Column
from survcore.importer.outcome.roles import is_date

EMPTY = "it is empty"
_FORM_STATUSES = {"0", "1", "2", "incomplete", "unverified", "complete"}  # as in REDCap


def is_identifier(column: Column) -> bool:
    if column.kind == "empty":
        return False
    named = column.says("patient_id", "identifier", "personal", "row_number")
    is_measured = named and column.kind == "number" and np.nansum(column.numbers.values % 1) > 0  # the gene IDS
    if named and not is_measured and (column.n_values > 12 or column.n_values == column.filled.sum()):
        return not (column.kind == "number" and column.says("row_number")) or _counts_rows(column, named=True)
    if column.kind == "text":
        return column.n_values == len(column.filled) >= 10
    return column.kind == "number" and _counts_rows(column, named=False)


def reason_by_kind(column: Column) -> str | None:
    if column.kind == "empty":
        return EMPTY
    if is_date(column):
        return "it holds dates, which may be later than time zero"
    if is_identifier(column):
        return "it is an identifier"
    if column.kind == "text" and _is_free_text(column):
        return "it is free text, or mixes numbers and words"
    if column.says("form_status") and {level.lower() for level in column.labels.levels} <= _FORM_STATUSES:
        return "it only says how complete a form is"
    if column.says("population") and column.n_values <= 2:
        return "it marks an analysis population"
    return None


def _counts_rows(column: Column, named: bool) -> bool:
    values = column.numbers.values
    if not (values[0] % 1 == 0 and column.filled.all() and (values % 1 == 0).all()):
        return False
    if named:
        return bool(column.n_values > 0.9 * len(values) or values.max() - values.min() + 1 == column.n_values > 20)
    numbered = values.min() in (0, 1) and values.max() - values.min() + 1 == len(values) >= 5
    rising = len(values) >= 50 and (np.diff(values) > 0).all()
    return bool((numbered or rising) and column.n_values == len(values))


def _is_free_text(column: Column) -> bool:
    wordy = np.mean([len(level) for level in column.spellings.texts[:200].to_pylist()]) > 60
    varied = column.n_values > 0.5 * column.filled.sum()
    return bool((column.n_values > 10 and (varied or wordy)) or (column.says("free_text") and column.n_values > 1))


def lack_of_variety(values: np.ndarray) -> str:
    """Why they cannot predict, or ""."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return "" if low < high else "it has only one value" if low == high else EMPTY
