"""From rows to patients with outcomes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from survcore.cohort.reading import OutcomeRule, PatientRule, Subgroup
from survcore.importer.cells.column import Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.outcome.rows import RowOutcomes, read_outcomes
from survcore.importer.patients import faults
from survcore.importer.patients.copies import check_copies
from survcore.importer.patients.repeats import collapse, repeats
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

    def pick(self, column: Column) -> np.ndarray:
        """Each patient's first row that has a value."""
        if not self.has_repeats:
            return self.kept
        rows = np.flatnonzero(self.seen & column.filled)[::-1]
        first = np.full(len(self.patient), -1)
        first[self.patient[rows]] = rows
        found = first[self.patient[self.kept]]
        return np.where(found < 0, self.kept, found)


def gather(sheet: Sheet, rule: PatientRule, outcome: OutcomeRule, subgroup: Subgroup, counted: bool) -> Gathered:
    """`counted` rows were repeated on purpose, and are not copies."""
    roster, found = Roster.of(sheet, rule.id), read_outcomes(sheet, outcome)
    restrict(roster, Subgroup(outcome.rows))
    words = restrict(roster, subgroup)
    eligible = roster.kept
    faults.ask_about_unclear(roster, found, outcome)
    faults.refuse_misreading(roster, found, outcome)
    faults.exclude_faults(roster, found, outcome)
    found = with_others(roster, found, outcome)
    patient = collapse(roster, found, outcome, rule.drop_conflicts)
    if not counted:
        check_copies(roster, found, outcome, rule)
    return Gathered(roster, found, patient, eligible, words)


def survey(sheet: Sheet, rule: PatientRule, outcome: OutcomeRule, counted: bool) -> Gathered:
    """Everyone in the file, to judge it by. Faults that a subgroup may leave behind do not stop this."""
    roster, found = Roster.of(sheet, rule.id), read_outcomes(sheet, outcome)
    restrict(roster, Subgroup(outcome.rows))
    eligible, patient = roster.kept, pd.factorize(roster.ids)[0]
    faults.ask_about_unclear(roster, found, outcome)
    faults.exclude_faults(roster, found, outcome)
    found = with_others(roster, found, outcome)
    if rule.drop_conflicts:
        collapse(roster, found, outcome, drop_conflicts=True)
    roster.exclude(repeats(patient, roster.kept), "repeats a patient")
    if not counted:
        check_copies(roster, found, outcome, rule)
    return Gathered(roster, found, patient, eligible)
