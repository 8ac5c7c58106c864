"""Patients with several rows."""

import numpy as np
import pandas as pd

from survcore.cohort.cohort import Note
from survcore.cohort.wording import count
from survcore.importer.choices import Choices
from survcore.importer.column import Column
from survcore.importer.follow_up import FollowUp
from survcore.importer.messages import Question
from survcore.importer.patients import Roster
from survcore.importer.table import Table
from survcore.stats.keys import row_keys


def collapse(table: Table, roster: Roster, follow_up: FollowUp, id_name: str, choices: Choices) -> None:
    """Keep one row of each patient."""
    kept = np.flatnonzero(roster.kept)
    patient = pd.factorize(roster.ids)[0]
    outcome = row_keys([follow_up.time[kept], follow_up.event[kept], follow_up.competing[kept]])
    clashing = np.isin(patient, patient[kept][_varies(patient[kept], outcome)]) & roster.kept
    if clashing.any():
        n_clashing, who = len(set(patient[clashing])), roster.named(clashing)
        if choices.conflicts != "drop" or clashing.sum() == len(kept):
            answers = _ways_to_split(table, patient, kept)
            rest_is_unbiased = clashing.sum() <= len(kept) / 4 or n_clashing == 1 < len(set(patient[kept]))
            if rest_is_unbiased:
                answers[f"Leave out the {count(n_clashing, 'patient')}"] = {"conflicts": "drop"}
            answers[f"{id_name} is not the patient: count every row"] = {"id": ""}
            raise Question(
                f"{id_name!r} repeats with conflicting times or statuses for {count(n_clashing, 'patient')}: {who}. "
                "Each patient needs one outcome; repeated events and start/stop rows cannot be analysed here.",
                "conflicts",
                answers,
            )
        roster.exclude(clashing, "conflicts with another row of this patient")
        roster.notes.append(Note(f"{count(n_clashing, 'patient')} with conflicting rows left out: {who}.", "warning"))
    n_rows = roster.kept.sum()
    if roster.exclude(_repeats(patient, roster.kept), "repeats a patient who is counted once").any():
        roster.notes.append(Note(f"{n_rows:,} rows describe {count(roster.kept.sum(), 'patient')}, each counted once."))


def varies_within(patient: np.ndarray, column: Column, rows: np.ndarray) -> bool:
    rows = rows & (column.codes >= 0)
    return bool(_varies(patient[rows], column.codes[rows]).any())


def _varies(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The rows whose value is not the one that their group ends with."""
    last = np.zeros(group.max(initial=0) + 1, values.dtype)
    last[group] = values
    return last[group] != values


def _repeats(keys: np.ndarray, among: np.ndarray) -> np.ndarray:
    repeated = np.zeros(len(keys), bool)
    repeated[among] = pd.Series(keys[among]).duplicated()
    return repeated


def _ways_to_split(table: Table, patient: np.ndarray, kept: np.ndarray) -> dict[str, dict]:
    """A column such as an event type, each of whose values picks at most one row of a patient."""
    for column in table.columns.values():
        if 1 < column.n_values <= 8 and column.codes.min() >= 0:
            sizes = np.bincount(column.codes[kept])
            if sizes.min() == sizes.max() and row_keys([patient[kept], column.codes[kept]]).max() + 1 == len(kept):
                return {
                    f"Use the rows where {column.name} is {level}": {"where": {column.name: [level]}}
                    for level in column.labels.levels
                }
    return {}
