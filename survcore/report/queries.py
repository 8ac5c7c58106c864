"""One list of all that the data manager should look up."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from survcore.analysis import Analysis, steps
from survcore.analysis.steps.screening import impossible_values
from survcore.cohort import Cell, Cohort
from survcore.outliers import Ranking, ranked_table
from survcore.outliers.values.doubt import WRONG
from survcore.report.blocks import Table
from survcore.report.spreadsheets import workbook
from survcore.runtime import InputError, Progress

COLUMNS = ["Sheet row", "Patient ID", "Column", "Value", "Reason", "Note"]
WHOLE_ROW = "(whole row)"


def make_query_list(analysis: Analysis, progress: Progress | None = None) -> bytes:
    """A workbook of each cell at fault and each patient marked "check" or "exclude", then of all other warnings."""
    tables = [Table("Queries", query_table(analysis, progress).assign(Answer=""))]
    if general := list(_about_the_file(analysis)):
        tables.append(Table("About the file", pd.DataFrame({"Warning": general, "Answer": ""})))
    return workbook(tables)


def query_table(analysis: Analysis, progress: Progress | None = None) -> pd.DataFrame:
    """In the order of the file's rows. Every line names its row, patient and column."""
    cells = [*_from_reading(analysis.cohort), *_impossible(analysis), *_reviewed(analysis, progress)]
    notes = {patient: review.note for patient, review in analysis.reviews.items()}
    rows = [
        (row, patient or f"(row {row})", column or WHOLE_ROW, value, reason, notes.get(patient, ""))
        for row, patient, column, value, reason in dict.fromkeys(cells)
    ]
    table = pd.DataFrame(rows, columns=COLUMNS).astype({"Sheet row": "Int64"})
    return table.sort_values("Sheet row", kind="stable", ignore_index=True)


def _about_the_file(analysis: Analysis) -> Iterator[str]:
    yield from (note.text for note in analysis.cohort.notes if note.level == "warning" and not note.cells)
    for patient, review in analysis.unplaced:
        if review.decision == "check":
            yield f'Patient {patient} was marked "check", and is no longer in the file. {review.note}'.strip()


def _from_reading(cohort: Cohort) -> Iterator[Cell]:
    cells = [cell for note in cohort.notes for cell in note.cells]
    told = {cell.row for cell in cells}
    yield from cells
    for row, patient, reason in cohort.excluded[["row", "id", "reason"]].itertuples(index=False):
        # A row with no patient is a heading or a remark, which a warning about the file lists.
        if patient and row not in told and not reason.startswith(("is outside", "repeats a patient")):
            yield Cell(row, patient, "", "", f"Left out, as it {reason}")


def _impossible(analysis: Analysis) -> Iterator[Cell]:
    for found in impossible_values(analysis).get().itertuples():
        yield _cell(analysis, analysis.cohort.ids[found.row], [found.column], found.reason)


def _reviewed(analysis: Analysis, progress: Progress | None) -> Iterator[Cell]:
    """Each line points to the columns that put the patient in the ranking."""
    marked = {
        patient: review for patient, review in analysis.reviews.items() if review.decision in ("check", "exclude")
    }
    cohort, reasons, suspects = analysis.cohort, {}, {}
    if len(rows := np.flatnonzero(pd.Index(cohort.ids).isin(marked))):
        with suppress(InputError):  # the search needs a model, and the list does not
            found = steps.outlier_ranking(analysis).get(progress)
            ranked = ranked_table(found, cohort, analysis.time_scale.as_recorded, rows)
            reasons = dict(zip(ranked["Patient"], " " + ranked["Why"], strict=True))
            suspects = {cohort.ids[row]: _suspect_columns(cohort, found, row) for row in rows.tolist()}
    for patient, review in marked.items():
        reason = f'Marked "{review.decision}" in review.{reasons.get(patient, "")}'
        yield _cell(analysis, patient, suspects.get(patient) or _outcome_columns(cohort), reason)


def _suspect_columns(cohort: Cohort, found: Ranking, row: int) -> list[str]:
    if found.table["cause"][row] != "value":
        return _outcome_columns(cohort)
    doubts = found.values.table[found.values.table["row"] == row]
    wrong = doubts["column"][doubts["chance"] <= WRONG].tolist()
    return wrong or doubts["column"][:1].tolist()


def _outcome_columns(cohort: Cohort) -> list[str]:
    named = [cohort.choices.get(key) or [] for key in ("start", "entry", "time", "event")]
    return list(dict.fromkeys(name for each in named for name in ([each] if isinstance(each, str) else each)))


def _cell(analysis: Analysis, patient: str, names: list[str], reason: str) -> Cell:
    """The patient's cells as the file has them, under the file's own names for these predictors or columns."""
    record, reading = analysis.records.values(patient), analysis.cohort.reading
    sources = reading.sources if reading else {}
    columns = [column for column in (sources.get(name, name) for name in names) if column in record]
    values = "; ".join(record[column] for column in columns)
    return Cell(analysis.records.row(patient), patient, "; ".join(columns), values, reason)
