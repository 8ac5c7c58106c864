"""From rows to patients with outcomes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from survcore.cohort import Note
from survcore.cohort.reading import OutcomeRule, PatientRule, Subgroup
from survcore.importer.cells.column import Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.messages import quoted
from survcore.importer.outcome.rows import RowOutcomes, read_outcomes
from survcore.importer.patients import faults
from survcore.importer.patients.copies import check_copies
from survcore.importer.patients.repeats import collapse, disagreeing, varies_within, visit_times
from survcore.importer.patients.roster import Roster
from survcore.importer.patients.subgroup import restrict
from survcore.importer.prepare.composite import with_others


@dataclass
class Gathered:
    """A sheet's rows, gathered into patients."""

    roster: Roster
    outcomes: RowOutcomes  # of every row
    patient: np.ndarray  # a number for each row's patient
    eligible: np.ndarray  # the rows of the endpoint and the subgroup
    subgroup: str = ""
    visit: str | None = None  # as in `PatientRule`

    @cached_property
    def kept(self) -> np.ndarray:
        """The position of one row a patient."""
        return np.flatnonzero(self.roster.kept)

    @cached_property
    def seen(self) -> np.ndarray:
        """The rows of those patients, their repeats included."""
        return self.eligible & np.isin(self.patient, self.patient[self.kept])

    @cached_property
    def has_repeats(self) -> bool:
        return bool(self.seen.sum() > len(self.kept))

    @cached_property
    def _earliest(self) -> np.ndarray:
        return _first_rows(self.roster.sheet, self.patient, self.seen, self.visit)[self.kept]

    def pick(self, column: Column) -> np.ndarray:
        """Each patient's row for this column: the earliest, as a later one may be after time zero.

        A column that only later rows have is left out by default. A user who asks for it gets its first values.
        """
        if not self.has_repeats:
            return self.kept
        if self.visit is None or not column.filled[self._earliest].any():
            return _first_rows(self.roster.sheet, self.patient, self.seen & column.filled, "")[self.kept]
        return self._earliest

    def reason_against(self, column: Column) -> str | None:
        """Why a patient's several rows do not give this column's value at time zero."""
        if not self.has_repeats:
            return None
        if column.name == self.visit:
            return "it puts a patient's rows in order"
        if column.filled[self.seen].any() and not column.filled[self._earliest].any():
            return "it is first recorded in a patient's later rows"
        unordered = not self.visit and varies_within(self.patient, column, self.seen)
        return "it varies within a patient, and nothing says which row is at time zero" if unordered else None


def _first_rows(sheet: Sheet, patient: np.ndarray, among: np.ndarray, visit: str | None) -> np.ndarray:
    """For each row, the earliest of its patient's that is `among` these; or itself, if none is."""
    rows = np.flatnonzero(among)
    if visit:
        rows = rows[np.argsort(visit_times(sheet[visit])[rows], kind="stable")]
    first = np.full(len(patient), -1)
    first[patient[rows[::-1]]] = rows[::-1]
    return np.where(first[patient] < 0, np.arange(len(patient)), first[patient])


def gather(
    sheet: Sheet, rule: PatientRule, outcome: OutcomeRule, subgroup: Subgroup, counted: bool, strict: bool = True
) -> Gathered:
    """`counted` rows were repeated on purpose, and are not copies. Unless it is `strict`, few faults stop it."""
    roster, found = Roster.of(sheet, rule.id), read_outcomes(sheet, outcome)
    restrict(roster, Subgroup(outcome.rows))
    patient, of_endpoint = pd.factorize(roster.ids)[0], roster.kept
    visit = rule.visit
    words = restrict(roster, subgroup, _first_rows(sheet, patient, of_endpoint, visit) if visit else slice(None))
    eligible = roster.kept
    faults.ask_about_unclear(roster, found, outcome)
    if strict:
        faults.refuse_misreading(roster, found, outcome)
    faults.exclude_faults(roster, found, outcome)
    found = with_others(roster, found, outcome)
    collapse(roster, patient, found, outcome, rule.drop_conflicts, strict)
    if not counted:
        check_copies(roster, found, outcome, rule)
    patients = Gathered(roster, found, patient, eligible, words, visit)
    if visit is not None and patient.max() + 1 < len(patient):
        roster.notes += filter(None, _repeat_notes(patients, of_endpoint, outcome))
    return patients


def survey(sheet: Sheet, rule: PatientRule, outcome: OutcomeRule, counted: bool) -> Gathered:
    """Everyone in the file, to judge it by. Faults that a subgroup may leave behind do not stop this."""
    return gather(sheet, rule, outcome, Subgroup(), counted, strict=False)


def _repeat_notes(patients: Gathered, rows: np.ndarray, outcome: OutcomeRule) -> Iterator[Note | None]:
    """Which row gave the predictors, and the few patients whose rows disagree."""
    roster, patient = patients.roster, patients.patient
    if patients.visit:
        visit = roster.sheet[patients.visit]
        yield Note(f"Predictors come from each patient's first row by {visit.name!r}, and never from a later one.")
        times = visit_times(visit)[_first_rows(roster.sheet, patient, rows, visit.name)]
        usual = np.nanmedian(times[roster.kept])
        if (times[roster.kept] == usual).mean() > 0.5:
            yield roster.warning(times > usual, visit, f"The first {visit.name!r} is later than other patients'")
    conflicts = {
        column.name: found
        for column in roster.sheet.outer_columns()
        if column.name not in (*outcome.columns, patients.visit)
        and (found := disagreeing(patient, column, rows) & roster.kept).any()
        and not varies_within(patient, column, rows)
    }
    if conflicts:
        problem = f"Rows of one patient disagree on {quoted(conflicts)}, and the first is used"
        yield roster.warning(np.any(list(conflicts.values()), 0), roster.sheet[next(iter(conflicts))], problem)
