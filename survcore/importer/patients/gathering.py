"""From rows to patients with outcomes. A patient's several rows may be copies, visits, or intervals of follow-up."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from math import comb

import numpy as np
import pandas as pd

from survcore.cohort.reading import OutcomeRule, PatientRule, Subgroup
from survcore.cohort.wording import count
from survcore.importer.cells.column import Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.choices import Choices
from survcore.importer.outcome.roles import is_date, time_role
from survcore.importer.outcome.rows import EARLY_EXIT, RowOutcomes, read_outcomes
from survcore.importer.patients.roster import Roster, exclude_faults, restrict
from survcore.importer.predictors.leaks import is_identifier
from survcore.importer.prepare.composite import with_others
from survcore.importer.questions import Question, quoted
from survcore.runtime import InputError
from survcore.stats.arrays import row_keys


@dataclass
class Gathered:
    """A sheet's rows, gathered into patients. The roster keeps one row of each, which holds their outcome."""

    roster: Roster
    outcomes: RowOutcomes  # of every row
    patient: np.ndarray  # a number for each row's patient
    eligible: np.ndarray  # the rows of the endpoint and the subgroup
    subgroup: str = ""
    visit: str | None = None  # as in `PatientRule`
    intervals: "Gathered | None" = None  # start and stop rows, each as if it were a patient who enters late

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
        return self.seen.sum() > len(self.kept)

    @cached_property
    def earliest(self) -> np.ndarray:
        """The position of each patient's first row."""
        return self.first_rows(self.seen, self.visit)[self.kept]

    def first_rows(self, among: np.ndarray, visit: str | None) -> np.ndarray:
        """For each row, the earliest of its patient's that is `among` these, or -1."""
        rows = np.flatnonzero(among)
        if visit:
            rows = rows[np.argsort(visit_times(self.roster.sheet[visit])[rows], kind="stable")]
        first = np.full(len(among), -1)
        first[self.patient[rows[::-1]]] = rows[::-1]
        return first[self.patient]

    def pick(self, column: Column) -> np.ndarray:
        """Each patient's row for this column: the earliest, as a later one may be after time zero.

        A column that only later rows have is left out by default. A user who asks for it gets its first values.
        """
        if self.has_repeats and (self.visit is None or not column.filled[self.earliest].any()):
            first = self.first_rows(self.seen & column.filled, "")[self.kept]
            return np.where(first < 0, self.kept, first)
        return self.earliest

    def reason_against(self, column: Column) -> str | None:
        """Why a patient's several rows do not give this column's value at time zero."""
        if not self.has_repeats:
            return None
        if column.name == self.visit:
            return "it puts a patient's rows in order"
        if column.filled[self.seen].any() and not column.filled[self.earliest].any():
            return "it is first recorded in a patient's later rows"
        unordered = not self.visit and varies_within(self.patient, column, self.seen)
        return "it varies within a patient, and nothing says which row is at time zero" if unordered else None


def gather(
    sheet: Sheet, rule: PatientRule, outcome: OutcomeRule, subgroup: Subgroup, counted: bool, strict: bool = True
) -> Gathered:
    """Read the subgroup's outcomes, and keep one row of each patient.

    `counted` rows were repeated on purpose, and are not copies. Unless it is `strict`, few faults stop it, so that
    the whole file can be surveyed although only a subgroup of it is sound.
    """
    roster, found = Roster.of(sheet, rule.id), read_outcomes(sheet, outcome)
    if rule.separate:
        ids = pd.Series(roster.ids)
        roster.ids = (ids + (ids.groupby(ids).cumcount() + 1).map(" ({})".format)).to_numpy()
    restrict(roster, Subgroup(outcome.rows))
    patient, of_endpoint = pd.factorize(roster.ids)[0], roster.kept
    patients = Gathered(roster, found, patient, of_endpoint, visit=rule.visit)
    first = patients.first_rows(of_endpoint, rule.visit) if rule.visit else slice(None)
    patients.subgroup = restrict(roster, subgroup, first)
    patients.eligible = roster.kept
    exclude_faults(roster, found, outcome, strict)
    patients.outcomes = with_others(roster, found, outcome)
    if patient.max() + 1 < len(patient):
        _keep_one_row_each(patients, rule, outcome, strict)
        if not patients.intervals:
            _tell_of_repeats(patients, of_endpoint, outcome)
    if not (counted or rule.separate):
        _check_copies(roster, patients.outcomes, outcome, rule)
    return patients


def _keep_one_row_each(patients: Gathered, rule: PatientRule, outcome: OutcomeRule, strict: bool) -> None:
    """Rows with different outcomes conflict, unless they are intervals that do not overlap."""
    roster, found, patient = patients.roster, patients.outcomes, patients.patient
    rows = pd.DataFrame(found._asdict()).assign(patient=patient)[roster.kept].drop_duplicates()
    if rule.intervals:
        rows = rows.sort_values(["patient", "entry", "time"])
        clash = rows["entry"] * (1 + 1e-9) < rows.groupby("patient")["time"].shift()
    else:
        clash = rows.duplicated("patient")
    clashing = np.isin(patient, rows["patient"][clash]) & roster.kept
    if rule.drop_conflicts and (clashing != roster.kept).any():
        roster.drop(clashing, "conflicts with another row of this patient", outcome.time[-1])
    elif clashing.any() and strict:
        raise _conflict(patients, clashing, rule)
    n_rows, rows = roster.kept.sum(), rows[roster.kept[rows.index]]
    if rule.intervals and rows["patient"].duplicated().any():
        rows = _join_intervals(patients, rows)
    chosen = np.isin(np.arange(len(patient)), rows.drop_duplicates("patient").index)
    if roster.exclude(~chosen, "repeats a patient who is counted once").any():
        roster.tell(f"{n_rows:,} rows describe {count(chosen.sum(), 'patient')}, each counted once.")


def _join_intervals(patients: Gathered, rows: pd.DataFrame) -> pd.DataFrame:
    """Set the intervals aside, and follow each patient from their first start to their first event or last stop.

    `rows` are in order of time within patients. Those that may end a patient's follow-up are returned.
    """
    roster, found, patient = patients.roster, patients.outcomes, patients.patient
    backward = patients.eligible & (found.faults == EARLY_EXIT)
    if backward.any():
        raise InputError(f"An interval stops no later than it starts: {roster.named(backward)}. Correct or remove it.")
    by_patient, is_last = rows.groupby("patient"), ~rows.duplicated("patient", keep="last")
    if rows["event"][~is_last].any() and by_patient["event"].nunique().max() == 1:
        raise InputError("All of a patient's intervals have one status. Mark the event only in the one that it ends.")
    numbers = np.arange(len(patient))
    patients.eligible = np.isin(numbers, rows.index)
    patients.intervals = Gathered(replace(roster, kept=patients.eligible), found, numbers, patients.eligible)
    patients.outcomes = found._replace(entry=by_patient["entry"].min().reindex(patient).to_numpy())
    roster.tell(
        f"The rows are intervals of follow-up, with {count(rows['event'].sum(), 'event')} in all. Hazard ratios "
        "use every row. The forest, outlier review and most other results use each patient's first row and first "
        "event."
    )
    return rows[rows["event"] | (rows["competing"] != "") | is_last]


def _conflict(patients: Gathered, clashing: np.ndarray, rule: PatientRule) -> Question:
    """The ways out are to use the rows of one endpoint, or to leave out a few patients."""
    roster, patient = patients.roster, patients.patient
    text = (
        f"{rule.id!r} repeats with {'overlapping intervals' if rule.intervals else 'conflicting times or statuses'}: "
        f"{roster.named(clashing)}. If that column is not the patient, choose another ID, or none. If each row is "
        "followed by itself, as two eyes are, choose it as the cluster too. If a column says what each row is about, "
        "keep the rows that are meant."
    )
    rows, answers = patients.eligible, dict[str, dict]()
    n_patients, n_clashing = len(set(patient[rows])), len(set(patient[clashing]))
    for column in roster.sheet.outer_columns():  # such as an event type, each of whose values a patient has once
        if column.n_values * n_patients == rows.sum() == len(set(zip(patient[rows], column.codes[rows], strict=True))):
            for level in column.labels.levels:
                answers[f"Use the rows where {column.name} is {level}"] = {"where": {column.name: [level]}}
    if n_clashing <= max(1, n_patients / 7):  # so few that the rest are a fair sample
        answers[f"Leave out the {count(n_clashing, 'patient')}"] = {"conflicts": "drop"}
    return Question(text, "conflicts", answers)


def _tell_of_repeats(patients: Gathered, rows: np.ndarray, outcome: OutcomeRule) -> None:
    """Say which row gave the predictors, and name the few patients whose rows disagree."""
    roster, patient = patients.roster, patients.patient
    if patients.visit:
        roster.tell(f"Predictors come from each patient's first row by {patients.visit!r}, not a later one.")
    conflicts = {
        column.name: found
        for column in roster.sheet.outer_columns()
        if column.name not in (*outcome.columns, patients.visit)
        and (found := disagreeing(patient, column, rows)).any()
        and not varies_within(patient, column, rows)
    }
    problem = f"Rows of one patient disagree on {quoted(conflicts)}, and the first is used"
    roster.warn(np.any([*conflicts.values()], 0), None, problem)


def serial_numbers(sheet: Sheet) -> tuple[str, ...]:
    """The columns in which two copies of a row may differ."""
    return tuple(column.name for column in sheet.columns.values() if column.kind == "number" and is_identifier(column))


def _check_copies(roster: Roster, found: RowOutcomes, outcome: OutcomeRule, rule: PatientRule) -> None:
    """Look for rows that are equal but for their number. A copy on both sides of a split flatters every score."""
    kept, ignored = roster.kept, {rule.id, *rule.serial_numbers}
    later, baseline = [found.time[kept], found.event[kept]], [kept[kept]]
    columns = [column for column in roster.sheet.columns.values() if column.name not in ignored]
    copies = np.zeros(len(kept), bool)
    copies[kept] = pd.Series(row_keys(chain(later, (column.codes[kept] for column in columns)))).duplicated()
    n_copies = copies.sum()
    if not n_copies:
        return
    if rule.duplicates == "drop":
        roster.exclude(copies, "is a duplicate of an earlier row")
        return
    for column in columns:  # those about the outcome go with it, or their agreement would look like more than chance
        named = column.name in outcome.columns or column.heading.topic or column.says("after_baseline")
        (later if named or is_date(column) or time_role(column).score else baseline).append(column.codes[kept])
    # The copies expected if outcomes were dealt to patients at random; doubled, since they do depend on them.
    expected = 2 * _equal_pairs(later) * _equal_pairs(baseline) / comb(kept.sum(), 2)
    # Chernoff's bound on a Poisson count.
    if n_copies <= expected or n_copies - expected + n_copies * np.log(expected / n_copies) >= np.log(0.01):
        return
    if rule.duplicates or (roster.id_column and not roster.id_column.says("row_number")):
        advice = " If they are copies, scores are too good."
        roster.warn(copies, roster.id_column, "Kept, but a duplicate of an earlier row", advice)
        return
    raise Question(
        f"{count(n_copies, 'row')} of {kept.sum():,} duplicate an earlier row, more than chance explains, and no ID "
        "tells the patients apart. Copies make out-of-bag scores far too good.",
        "duplicates",
        {"Drop the copies": {"duplicates": "drop"}, "Keep them: they are different patients": {"duplicates": "keep"}},
    )


def _equal_pairs(columns: list[np.ndarray]) -> np.ndarray:
    sizes = np.bincount(row_keys(columns))
    return sizes @ (sizes - 1) / 2


def find_visit(sheet: Sheet, id_name: str, rule: OutcomeRule) -> str:
    """The start of an interval, or else the number, time or date that puts a patient's rows in order; or ""."""
    if not id_name or not sheet[id_name].repeats:
        return ""
    patient = sheet[id_name].codes
    for column in sorted(
        sheet.outer_columns(), key=lambda column: (column.name != rule.entry, not column.says("visit"))
    ):
        name = column.heading  # "PSA doubling time" and "Age (years)" are no clocks
        is_plain = not (name.rest and " " in name.text) or "visit" in name.text
        is_clock = (is_date(column) or (column.says("visit") and is_plain)) and column.name not in rule.columns
        is_usable = (is_clock or column.name == rule.entry) and np.isnan(visit_times(column)).mean() < 0.1
        if is_usable and disagreeing(patient, column, patient >= 0).any():
            return column.name
    return ""


def visit_times(column: Column) -> np.ndarray:
    """Dates and numbers as they are; of a label such as "V2" its number, with "Baseline" first."""
    if column.kind == "text":
        labels = pd.Series(column.by_row())
        return labels.str.extract(r"(\d+)")[0].astype(float).mask(labels.str.contains("(?i)baseline|screen"), 0).values
    return column.rough_days if column.kind == "date" else column.numbers.values


def disagreeing(patient: np.ndarray, column: Column, rows: np.ndarray) -> np.ndarray:
    """Of these rows, those of the patients who have more than one value."""
    rows = rows & (column.codes >= 0)
    last = np.zeros(len(patient), int)
    last[patient[rows]] = column.codes[rows]
    return rows & np.isin(patient, patient[rows & (last[patient] != column.codes)])


def varies_within(patient: np.ndarray, column: Column, rows: np.ndarray) -> bool:
    """Whether it describes rows rather than patients. A conflict in a few patients belongs to those patients."""
    return len(pd.unique(patient[disagreeing(patient, column, rows)])) > max(1, len(pd.unique(patient[rows])) / 4)


def split_where(sheet: Sheet, choices: Choices, id_name: str) -> tuple[dict[str, tuple[str, ...]], Subgroup]:
    """Sort the user's conditions into those that pick among a patient's rows, and those that pick among patients."""
    rows: dict = {}
    where: dict = {}
    for name, values in sheet.by_own_names(choices.where).items():
        column = sheet[name]
        levels = tuple(column.levels_for(values))
        if not 0 < len(levels) == len(values):
            raise InputError(f"Choose values that {name!r} has: {quoted(column.labels.levels)}.")
        varies = id_name and varies_within(sheet[id_name].codes, column, sheet[id_name].codes >= 0)
        (rows if varies or column.says("stacked") else where)[name] = levels
    between = {sheet[name].name: tuple(ends) for name, ends in choices.between.items()}
    codes = {name: tuple(sheet[name].missing_codes) for name in between if sheet[name].kind == "number"}
    return rows, Subgroup(where, between, codes, choices.date_order)
