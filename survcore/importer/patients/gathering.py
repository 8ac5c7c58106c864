"""From rows to patients with outcomes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import pandas as pd

from survcore.cohort import Note
from survcore.cohort.reading import OutcomeRule, PatientRule, Subgroup
from survcore.cohort.wording import count
from survcore.importer.cells.column import Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.outcome.roles import is_date, time_role
from survcore.importer.outcome.rows import RowOutcomes, read_outcomes
from survcore.importer.patients import faults
from survcore.importer.patients.repeats import collapse, disagreeing, varies_within, visit_times
from survcore.importer.patients.roster import Roster
from survcore.importer.patients.subgroup import restrict
from survcore.importer.predictors.leaks import is_identifier
from survcore.importer.prepare.composite import with_others
from survcore.importer.questions import Question, quoted
from survcore.stats.arrays import row_keys


def serial_numbers(sheet: Sheet) -> tuple[str, ...]:
    return tuple(column.name for column in sheet.columns.values() if column.kind == "number" and is_identifier(column))


def check_copies(roster: Roster, found: RowOutcomes, outcome_rule: OutcomeRule, rule: PatientRule) -> None:
    """Rows that are equal but for their number. A copy on both sides of a split flatters every score."""
    kept, id_column = np.flatnonzero(roster.kept), roster.id_column
    has_id = id_column is not None and not (id_column.says("row_number") and id_column.kind == "number")
    outcome, profile = _keys(roster.sheet, found, outcome_rule, {rule.id, *rule.serial_numbers}, kept)
    copies = np.zeros(len(roster.ids), bool)
    copies[kept] = pd.Series(row_keys([outcome, profile])).duplicated()
    if not (n_copies := int(copies.sum())):
        return
    if rule.duplicates == "drop":
        roster.exclude(copies, "is a duplicate of an earlier row")
        roster.notes.append(Note(f"{count(n_copies, 'row')} left out as duplicates of earlier rows."))
    elif _beyond_chance(n_copies, outcome, profile):
        if not (rule.duplicates or has_id):
            raise Question(
                f"{count(n_copies, 'row')} of {len(kept):,} duplicate an earlier row, more than chance explains, and "
                "no ID tells the patients apart. Copies make out-of-bag scores far too good.",
                "duplicates",
                {
                    "Drop the copies": {"duplicates": "drop"},
                    "Keep them: they are different patients": {"duplicates": "keep"},
                },
            )
        note = roster.warning(
            copies, id_column, "Kept, but a duplicate of an earlier row", " If they are copies, scores are too good."
        )
        roster.notes += filter(None, [note])


def _keys(
    sheet: Sheet, found: RowOutcomes, rule: OutcomeRule, ignored: set[str], kept: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A number for each row's outcome, and one for the rest of the row."""
    later: list[Column] = []
    baseline: list[Column] = []
    for name, column in sheet.columns.items():
        if name not in ignored:
            # Columns about the outcome go with it, or their agreement with it would look like more than chance.
            is_later = name in rule.columns or column.heading.topic or column.says("after_baseline")
            is_later = is_later or is_date(column) or time_role(column).score > 0
            (later if is_later else baseline).append(column)
    return (
        row_keys(chain([found.time[kept], found.event[kept]], (column.codes[kept] for column in later))),
        row_keys(chain([np.zeros(len(kept))], (column.codes[kept] for column in baseline))),
    )


def _beyond_chance(found: int, outcome: np.ndarray, profile: np.ndarray) -> bool:
    """Compare with the duplicates that arise when outcomes are dealt to profiles at random."""
    n, random = len(outcome), np.random.default_rng(0)
    pairs = [float((sizes * (sizes - 1)).sum()) / 2 for sizes in (np.bincount(outcome), np.bincount(profile))]
    dealt = np.mean([n - 1 - row_keys([random.permutation(outcome), profile]).max() for _ in range(5)])
    # Doubled, since outcomes do depend on profiles. The bound is Chernoff's, on a Poisson count.
    expected = 2 * min(pairs[0] * pairs[1] / (n * (n - 1) / 2), dealt + 1)
    return bool(found > expected and found - expected + found * np.log(expected / found) < np.log(0.01))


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
