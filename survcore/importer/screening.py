"""Why a column is not a predictor by default, judged by its name and the kind of its values."""

import numpy as np

from survcore.importer.column import Column
from survcore.importer.roles import CLEAR, LIKELY, is_date, status_role, time_role


def is_identifier(column: Column) -> bool:
    if column.kind == "empty":
        return False
    named = any(map(column.says, ("patient_id", "identifier", "personal", "row_number")))
    if named and (column.n_values > 12 or column.n_values == column.filled.sum()):
        return not (column.kind == "number" and column.says("row_number")) or _counts_rows(column, named=True)
    if column.kind == "text":
        return column.n_values == len(column.filled) >= 10
    return column.kind == "number" and _counts_rows(column, named=False)


def reason_by_kind(column: Column) -> str | None:
    if column.kind == "empty":
        return "it is empty"
    if is_date(column):
        return "it holds dates, which may be later than time zero"
    if is_identifier(column):
        return "it is an identifier"
    if column.kind == "text" and _is_free_text(column):
        return "it is free text, or mixes numbers and words"
    return None


def reason_by_name(column: Column) -> str | None:
    time, status = time_role(column), status_role(column)
    if (
        time.score >= LIKELY
        or column.says("interval_start")
        or (time.score and time.name.has("time") and _is_abbreviated(time.stem))
    ):
        return "it is another follow-up time"
    if status.score >= CLEAR or (status.score and status.name.has("status") and _is_abbreviated(status.stem, column)):
        return "it is another outcome"
    for name in column.names:
        later = (
            name.says("after_baseline")
            or name.topic
            or name.has("censor")
            or (name.has("event") and "event" in name.text)
        )
        if later and not name.says("baseline"):
            return "its name suggests that it was not known at time zero"
    return None


def _is_abbreviated(stem: str, glued_in: Column | None = None) -> bool:
    """Names like "rltime" and "dstat" are outcomes; "protime" and "ER status" are not."""
    return len(stem) <= 2 and (glued_in is None or glued_in.names[0].text == f"{stem}stat")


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
    wordy = np.mean([len(level) for level in column.spellings[0][:200].to_pylist()]) > 60
    varied = column.n_values > 0.5 * column.filled.sum()
    return bool((column.n_values > 10 and (varied or wordy)) or (column.says("free_text") and column.n_values > 1))
