"""Patients with several rows."""

import numpy as np
import pandas as pd

from survcore.cohort import Note
from survcore.cohort.reading import OutcomeRule
from survcore.cohort.wording import count
from survcore.importer.cells.column import Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.outcome.roles import is_date
from survcore.importer.outcome.rows import RowOutcomes
from survcore.importer.patients.roster import Roster
from survcore.importer.questions import Question
from survcore.runtime import InputError
from survcore.stats.arrays import row_keys


def collapse(
    roster: Roster, patient: np.ndarray, found: RowOutcomes, rule: OutcomeRule, drop_conflicts: bool, strict: bool
) -> None:
    """Keep one row of each patient. Conflicting outcomes are dropped, or else asked about if it is `strict`."""
    kept = np.flatnonzero(roster.kept)
    if roster.id_column is None or patient.max() + 1 == len(patient):
        return
    entry = [] if found.entry is None else [found.entry[kept]]
    outcome = row_keys([found.time[kept], found.event[kept], found.competing[kept], *entry])
    clashing = np.isin(patient, patient[kept][_varies(patient[kept], outcome)]) & roster.kept
    if clashing.any() and (strict or drop_conflicts):
        if not drop_conflicts or clashing.sum() == len(kept):
            raise _conflict(roster, roster.id_column.name, patient, clashing)
        reason, left = "conflicts with another row of this patient", count(len(set(patient[clashing])), "patient")
        cells = roster.cells(clashing, roster.sheet[rule.time[-1]], f"Left out, as it {reason}")
        told = f"{left} with conflicting rows left out"
        roster.notes.append(Note(f"{told}: {roster.named(clashing)}.", "warning", f"{told}.", cells))
        roster.exclude(clashing, reason)
    n_rows = roster.kept.sum()
    again = pd.Series(patient).where(roster.kept).duplicated().to_numpy()
    if roster.exclude(again, "repeats a patient who is counted once").any():
        roster.notes.append(Note(f"{n_rows:,} rows describe {count(roster.kept.sum(), 'patient')}, each counted once."))


def _conflict(roster: Roster, id_name: str, patient: np.ndarray, clashing: np.ndarray) -> Question:
    kept, n_clashing = np.flatnonzero(roster.kept), len(set(patient[clashing]))
    answers = _ways_to_split(roster.sheet, patient, kept)
    splitter = next((name for answer in answers.values() for name in answer["where"]), None)
    rest_is_unbiased = clashing.sum() <= len(kept) / 4 or n_clashing == 1 < len(set(patient[kept]))
    if rest_is_unbiased:
        answers[f"Leave out the {count(n_clashing, 'patient')}"] = {"conflicts": "drop"}
    if splitter:
        text = f"{id_name!r} repeats: each patient has a row for each value of {splitter!r}. Which rows are meant?"
        return Question(text, "conflicts", answers)
    return Question(
        f"{id_name!r} repeats with conflicting times or statuses for {count(n_clashing, 'patient')}: "
        f"{roster.named(clashing)}. Each patient needs one outcome; repeated events and start/stop rows cannot be "
        "analysed here. If that column is not the patient, choose another ID, or none.",
        "conflicts",
        answers,
    )


def refuse_intervals(sheet: Sheet, id_column: Column | None) -> None:
    """Several rows a patient, each of which starts where the last one stopped."""
    starts, stops = ([c for c in sheet.named(key) if c.kind == "number"] for key in ("interval_start", "interval_stop"))
    for start, stop in ((start, stop) for start in starts for stop in stops):
        follows = (start.numbers.values[1:] == stop.numbers.values[:-1]) & (start.numbers.values[1:] > 0)
        if id_column:
            follows &= np.diff(id_column.codes) == 0
        if follows.sum() > (0 if id_column else max(2, 0.15 * len(sheet))):
            raise InputError(
                f"Patients have several rows, each from {start.name!r} to {stop.name!r}. Such start/stop rows, for "
                "repeated events or predictors that change, cannot be analysed here. Give one row a patient, with "
                "the predictors at time zero."
            )


def rows_at_time_zero(sheet: Sheet, id_column: Column, outcome: list[str]) -> dict[str, tuple[str, ...]]:
    """Of a row for each visit, the one at time zero, if every patient has one and every row repeats the outcome."""
    patient = id_column.codes
    if (
        id_column.n_values == len(sheet)
        or patient.min() < 0
        or any(_varies(patient, sheet[name].codes).any() for name in outcome)
    ):
        return {}
    for column in sheet.outer_columns():
        is_clock = column.says("visit") and column.kind == "number" and np.nanmin(column.numbers.values) == 0
        if is_clock and (np.bincount(patient, column.numbers.values == 0) == 1).all():
            return {column.name: ("0",)}
    return {}


def find_visit(sheet: Sheet, id_name: str, rule: OutcomeRule) -> str:
    """The number, time or date that puts a patient's several rows in order, or ""."""
    if not id_name or len(sheet[id_name].spellings.texts) == len(sheet):
        return ""
    patient = sheet[id_name].codes
    for column in sorted(sheet.outer_columns(), key=lambda column: not column.says("visit")):
        name = column.heading  # "PSA doubling time" and "Age (years)" are no clocks
        is_plain = not (name.rest and " " in name.text) or "visit" in name.text
        is_clock = is_date(column) or (column.says("visit") and is_plain)
        is_usable = is_clock and column.name not in rule.columns and np.isnan(visit_times(column)).mean() < 0.1
        if is_usable and disagreeing(patient, column, patient >= 0).any():
            return column.name
    return ""


def visit_times(column: Column) -> np.ndarray:
    """Dates and numbers as they are; of a label such as "V2" its number, with "Baseline" first."""
    if column.kind == "text":
        labels = pd.Series([*column.labels.levels, ""])
        numbers = labels.str.extract(r"(\d+)")[0].astype(float)
        return numbers.mask(labels.str.contains("(?i)baseline|screen"), 0).to_numpy()[column.labels.codes]
    return column.rough_days if column.kind == "date" else column.numbers.values


def disagreeing(patient: np.ndarray, column: Column, rows: np.ndarray) -> np.ndarray:
    """Of these rows, those of the patients who have more than one value."""
    rows = rows & (column.codes >= 0)
    return rows & np.isin(patient, patient[rows][_varies(patient[rows], column.codes[rows])])


def varies_within(patient: np.ndarray, column: Column, rows: np.ndarray) -> bool:
    """Whether it describes rows rather than patients. A conflict in a few patients belongs to those patients."""
    conflicts = len(np.unique(patient[disagreeing(patient, column, rows)]))
    return conflicts > max(1, len(np.unique(patient[rows])) / 4)


def _varies(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The rows whose value is not the one that their group ends with."""
    last = np.zeros(group.max(initial=0) + 1, values.dtype)
    last[group] = values
    return last[group] != values


def _ways_to_split(sheet: Sheet, patient: np.ndarray, kept: np.ndarray) -> dict[str, dict]:
    """A column such as an event type, each of whose values picks at most one row of a patient."""
    for column in sheet.outer_columns():
        if 1 < column.n_values <= 8 and column.codes.min() >= 0:
            sizes = np.bincount(column.codes[kept])
            if sizes.min() == sizes.max() and row_keys([patient[kept], column.codes[kept]]).max() + 1 == len(kept):
                return {
                    f"Use the rows where {column.name} is {level}": {"where": {column.name: [level]}}
                    for level in column.labels.levels
                }
    return {}
