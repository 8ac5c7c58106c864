"""One list of all that the data manager should look up."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from survcore.analysis import Analysis, steps
from survcore.analysis.steps.screening import impossible_values
from survcore.cohort import Cell
from survcore.outliers import ranked_table
from survcore.report.blocks import Table
from survcore.report.spreadsheets import workbook
from survcore.runtime import InputError, Progress, computation

COLUMNS = ["Sheet row", "Patient ID", "Column", "Value", "Reason", "Note"]
WHOLE_ROW = "(whole row)"


@computation
def make_query_list(analysis: Analysis, progress: Progress | None = None) -> bytes:
    """A workbook for the data manager, with a column for the answers.

    Its first sheet lists each cell at fault and each patient marked "check" or "exclude", and the second all other
    warnings about the file.

    Parameters
    ----------
    analysis : the analysis, with its review decisions.
    progress : called with the share that is done; it may raise `Cancelled`.

    Examples
    --------
    >>> queries = survcore.make_query_list(survcore.Analysis.from_file("trial.csv"))
    """
    general = [note.text for note in analysis.cohort.notes if note.level == "warning" and not note.cells]
    for patient, review in analysis.unplaced:
        if review.decision == "check":
            general.append(f'Patient {patient} was marked "check", and is no longer in the file. {review.note}'.strip())
    tables = [Table("Queries", query_table(analysis).assign(Answer=""))]
    if general:
        tables.append(Table("About the file", pd.DataFrame({"Warning": general, "Answer": ""})))
    return workbook(tables)


def query_table(analysis: Analysis) -> pd.DataFrame:
    """In the order of the file's rows. Every line names its row, patient and column."""
    cohort = analysis.cohort
    cells = [cell for note in cohort.notes for cell in note.cells]
    told = {cell.row for cell in cells}
    for row, patient, reason in cohort.excluded.to_numpy():
        # A row with no patient is a heading or a remark, which a warning about the file lists.
        if patient and row not in told and not reason.startswith(("is outside", "repeats a patient")):
            cells.append(Cell(row, patient, "", "", f"Left out, as it {reason}"))
    for found in impossible_values(analysis).get().itertuples():
        cells.append(_cell(analysis, cohort.ids[found.row], [found.column], found.reason))
    cells += _reviewed(analysis)
    notes = {patient: review.note for patient, review in analysis.reviews.items()}
    rows = [
        (row, patient or f"(row {row})", column or WHOLE_ROW, value, reason, notes.get(patient, ""))
        for row, patient, column, value, reason in dict.fromkeys(cells)
    ]
    table = pd.DataFrame(rows, columns=COLUMNS).astype({"Sheet row": "Int64"})
    return table.sort_values("Sheet row", kind="stable", ignore_index=True)


def _reviewed(analysis: Analysis) -> Iterator[Cell]:
    """Each line points to the columns that put the patient in the ranking: a value's, or else the outcome's."""
    cohort, reasons, suspects = analysis.cohort, {}, {}
    marked = {
        patient: each.decision for patient, each in analysis.reviews.items() if each.decision in ("check", "exclude")
    }
    rows = np.flatnonzero(pd.Index(cohort.ids).isin(marked))
    if len(rows):
        with suppress(InputError):  # the search needs a model, and the list does not
            found = steps.outlier_ranking(analysis).get()
            ranked = ranked_table(found, cohort, analysis.time_scale.as_recorded, rows)
            reasons = dict(zip(ranked["Patient"], " " + ranked["Why"], strict=True))
            for row, columns in found.blamed.groupby("row")["column"]:
                suspects[cohort.ids[row]] = list(columns)
    rule = cohort.reading and cohort.reading.outcome
    outcome = list(dict.fromkeys([rule.start, rule.entry, *rule.time, rule.event])) if rule else []
    for patient, decision in marked.items():
        reason = f'Marked "{decision}" in review.{reasons.get(patient, "")}'
        yield _cell(analysis, patient, suspects.get(patient, outcome), reason)


def _cell(analysis: Analysis, patient: str, names: list, reason: str) -> Cell:
    """The patient's cells as the file has them, under the file's own names for these predictors or columns."""
    record, reading = analysis.records.values(patient), analysis.cohort.reading
    sources = reading.sources if reading else {}
    columns = [column for column in (sources.get(name, name) for name in names) if column in record]
    values = "; ".join(record[column] for column in columns)
    return Cell(analysis.records.row(patient), patient, "; ".join(columns), values, reason)
