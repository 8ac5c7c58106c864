"""Patients with several rows."""

import numpy as np
import pandas as pd

from survcore.cohort.cohort import Note
from survcore.cohort.reading import OutcomeRule
from survcore.cohort.wording import count
from survcore.importer.cells.column import Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.messages import Question
from survcore.importer.outcome.rows import RowOutcomes
from survcore.importer.patients.roster import Roster
from survcore.runtime import InputError
from survcore.stats.keys import row_keys


def collapse(roster: Roster, found: RowOutcomes, rule: OutcomeRule, drop_conflicts: bool) -> np.ndarray:
    """Keep one row of each patient. Returns a number for each row's patient."""
    patient, kept = pd.factorize(roster.ids)[0], np.flatnonzero(roster.kept)
    if roster.id_column is None or patient.max() + 1 == len(patient):
        return patient
    entry = [] if found.entry is None else [found.entry[kept]]
    outcome = row_keys([found.time[kept], found.event[kept], found.competing[kept], *entry])
    clashing = np.isin(patient, patient[kept][_varies(patient[kept], outcome)]) & roster.kept
    if clashing.any():
        if not drop_conflicts or clashing.sum() == len(kept):
            raise _conflict(roster, roster.id_column.name, patient, clashing)
        reason, left = "conflicts with another row of this patient", count(len(set(patient[clashing])), "patient")
        cells = roster.cells(clashing, roster.sheet[rule.time[-1]], f"Left out, as it {reason}")
        told = f"{left} with conflicting rows left out"
        roster.notes.append(Note(f"{told}: {roster.named(clashing)}.", "warning", f"{told}.", cells))
        roster.exclude(clashing, reason)
    n_rows = roster.kept.sum()
    if roster.exclude(repeats(patient, roster.kept), "repeats a patient who is counted once").any():
        roster.notes.append(Note(f"{n_rows:,} rows describe {count(roster.kept.sum(), 'patient')}, each counted once."))
    return patient


def _conflict(roster: Roster, id_name: str, patient: np.ndarray, clashing: np.ndarray) -> Question:
    kept, n_clashing = np.flatnonzero(roster.kept), len(set(patient[clashing]))
    answers = _ways_to_split(roster.sheet, patient, kept)
    splitter = next((name for answer in answers.values() for name in answer["where"]), None)
    rest_is_unbiased = clashing.sum() <= len(kept) / 4 or n_clashing == 1 < len(set(patient[kept]))
    if rest_is_unbiased:
        answers[f"Leave out the {count(n_clashing, 'patient')}"] = {"conflicts": "drop"}
    answers[f"{id_name} is not the patient: count every row"] = {"id": ""}
    if splitter:
        text = f"{id_name!r} repeats: each patient has a row for each value of {splitter!r}. Which rows are meant?"
        return Question(text, "conflicts", answers)
    return Question(
        f"{id_name!r} repeats with conflicting times or statuses for {count(n_clashing, 'patient')}: "
        f"{roster.named(clashing)}. Each patient needs one outcome; repeated events and start/stop rows cannot be "
        "analysed here.",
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


def varies_within(patient: np.ndarray, column: Column, rows: np.ndarray) -> bool:
    rows = rows & (column.codes >= 0)
    return bool(_varies(patient[rows], column.codes[rows]).any())


def _varies(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The rows whose value is not the one that their group ends with."""
    last = np.zeros(group.max(initial=0) + 1, values.dtype)
    last[group] = values
    return last[group] != values


def repeats(keys: np.ndarray, among: np.ndarray) -> np.ndarray:
    repeated = np.zeros(len(keys), bool)
    repeated[among] = pd.Series(keys[among]).duplicated()
    return repeated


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
