"""One list of all that the data manager should look up."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.analysis import Analysis, steps
from survcore.analysis.steps.screening import impossible_values
from survcore.outliers import ranked_table
from survcore.report.blocks import Table
from survcore.report.spreadsheets import workbook
from survcore.runtime import InputError, Progress

COLUMNS = ["Sheet row", "Patient ID", "Column", "Value", "Reason", "Note"]


class Query(NamedTuple):
    row: int | None
    id: str
    column: str
    value: str
    reason: str


def make_query_list(analysis: Analysis, progress: Progress | None = None) -> bytes:
    """A workbook of each row left out, each warning, and each patient marked "check" or "exclude"."""
    table = query_table(analysis, progress).assign(Answer="")
    return workbook([Table("Queries", table)])


def query_table(analysis: Analysis, progress: Progress | None = None) -> pd.DataFrame:
    """In the order of the file's rows. What concerns no one row comes last."""
    queries = [*_from_reading(analysis), *_impossible(analysis), *_reviewed(analysis, progress)]
    notes = {patient: review.note for patient, review in analysis.reviews.items()}
    rows = [(*query, notes.get(query.id, "")) for query in dict.fromkeys(queries)]
    rows += [
        (None, f"formerly {patient}", "", "", f'Marked "{review.decision}", and no longer in the file.', review.note)
        for patient, review in analysis.unplaced
        if review.decision == "check"
    ]
    table = pd.DataFrame(rows, columns=COLUMNS).astype({"Sheet row": "Int64"})
    return table.sort_values("Sheet row", kind="stable", ignore_index=True)


def _from_reading(analysis: Analysis) -> Iterator[Query]:
    cohort = analysis.cohort
    told = set()
    for note in cohort.notes:
        told |= {cell.row for cell in note.cells}
        yield from (Query(*cell) for cell in note.cells)
        if note.level == "warning" and not note.cells:
            yield Query(None, "", "", "", note.text)
    for row, patient, reason in cohort.excluded[["row", "id", "reason"]].itertuples(index=False):
        if row not in told and not reason.startswith(("is outside", "repeats a patient")):
            yield Query(row, patient, "", "", f"This row was left out: it {reason}.")


def _impossible(analysis: Analysis) -> Iterator[Query]:
    for found in impossible_values(analysis).get().itertuples():
        patient = analysis.cohort.ids[found.row]
        written = analysis.records.values(patient).get(found.column, found.value)
        yield Query(analysis.records.row(patient), patient, found.column, written, found.reason)


def _reviewed(analysis: Analysis, progress: Progress | None) -> Iterator[Query]:
    marked = {
        patient: review for patient, review in analysis.reviews.items() if review.decision in ("check", "exclude")
    }
    cohort, reasons = analysis.cohort, {}
    if len(rows := np.flatnonzero(pd.Index(cohort.ids).isin(marked))):
        with suppress(InputError):  # the search needs a model, and the list does not
            found = steps.outlier_ranking(analysis).get(progress)
            ranked = ranked_table(found, cohort, analysis.time_scale.as_recorded, rows)
            reasons = dict(zip(ranked["Patient"], " " + ranked["Why"], strict=True))
    for patient, review in marked.items():
        record = analysis.records.values(patient)
        columns = [name for name in _outcome_columns(analysis) if name in record]
        yield Query(
            analysis.records.row(patient), patient, "; ".join(columns), "; ".join(record[name] for name in columns),
            f'Marked "{review.decision}" in review.{reasons.get(patient, "")}',
        )  # fmt: skip


def _outcome_columns(analysis: Analysis) -> list[str]:
    named = [analysis.cohort.choices.get(key) or [] for key in ("start", "entry", "time", "event")]
    return list(dict.fromkeys(name for each in named for name in ([each] if isinstance(each, str) else each)))
