"""Patients to predict for, read by the rules of the cohort that the model was trained on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from survcore.cohort import Cohort, Note
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.cohort.reading import ColumnRule, OutcomeRule, Reading, Subgroup
from survcore.cohort.wording import listing
from survcore.importer.apply import spare_numbers
from survcore.importer.cells.sheet import Sheet
from survcore.importer.checks import STATUS_KEYS, Part
from survcore.importer.choices import Choices
from survcore.importer.formats.sources import Source
from survcore.importer.loading import read_sheet
from survcore.importer.patients.identity import find_id
from survcore.importer.patients.roster import Roster, restrict
from survcore.importer.patients.shapes import reshape
from survcore.importer.predictors.converter import Converter
from survcore.importer.prepare.changes import with_logarithms
from survcore.importer.prepare.endpoints import all_endpoints
from survcore.importer.prepare.landmark import mark_name
from survcore.importer.questions import Question, quoted
from survcore.importer.second_file.answers import Answers
from survcore.importer.second_file.column_names import suggest_columns
from survcore.importer.second_file.follow_up import OutcomeMatch, match_outcome, read_mark, read_matched
from survcore.importer.second_file.predictors import Matched, Reader, answer_notes, column_for, in_cohorts_terms
from survcore.importer.second_file.target import MatchTarget
from survcore.runtime import InputError


@dataclass(frozen=True, eq=False)
class NewPatients:
    """One entry for each row of the file that is in the cohort's subgroup.

    `y` is None if no outcome could be read. Otherwise it lines up with `X`, and its time is NaN where `has_outcome`
    is false, so score `y[has_outcome]`.
    """

    X: pd.DataFrame
    ids: np.ndarray
    notes: tuple[Note, ...]
    y: np.ndarray | None
    has_outcome: np.ndarray
    subgroup: str = ""  # in words, if it was applied
    n_outside: int = 0  # rows that it left out
    spare: pd.DataFrame = field(default_factory=pd.DataFrame)  # as a cohort's
    id_column: str = ""  # "" if the rows are only numbered


@dataclass(frozen=True, eq=False)
class Matching:
    """How far a file could be matched. Its patients are provisional while there is a `problem`."""

    sheet: Sheet
    training: MatchTarget
    answers: Answers
    predictors: dict[str, Matched]  # by the names of the cohort's columns
    possible: dict[str, list[str]]  # for each predictor that has no column yet, those that it might be
    likely: dict[str, str]
    outcome: OutcomeMatch
    subgroup_question: Question | None
    patients: NewPatients

    @cached_property
    def endpoints(self) -> dict[str, Part]:
        """By their words, all that could be this file's outcome."""
        return all_endpoints(self.sheet)

    @property
    def problem(self) -> InputError | None:
        questions = (
            self.outcome.question,
            self.subgroup_question,
            *(each.question for each in self.predictors.values()),
        )
        return self._lacking() if self.possible else next(filter(None, questions), None)

    def _lacking(self) -> InputError:
        absent, ways = list(self.possible), {}
        if self.likely:
            words = listing(f"{name} is {column}" for name, column in self.likely.items())
            ways[words] = self.answers.plus("match", self.likely)
        if len(absent) < len(self.predictors):
            ways["Go on, with those unknown for everyone"] = self.answers.plus("unknown", absent)
        text = f"The new patients lack {quoted(absent)}. Add or match a column for each, or train a model without it."
        return Question(text, "match" if self.likely else "unknown", ways) if ways else InputError(text)

    def settled(self) -> NewPatients:
        if problem := self.problem:
            raise problem
        return self.patients


def load_new_patients(
    source: Source, cohort: Cohort | Reading | dict[str, ColumnRule], *, name: str | None = None,
    typical: Mapping[str, Sequence[float]] | None = None, **choices: Any,
) -> NewPatients:  # fmt: skip
    """Read `cohort`'s predictors, and its outcome if the file has it, prepared as the cohort's were.

    `choices` say how the file is written, as in `load`, or match it to the cohort (docs/reference/preparing.md).
    In place of the cohort, its `Reading` or a rule for each predictor will do; `typical`, from `typical_values`, then
    lets numbers be checked too.
    """
    return match_file(source, MatchTarget.of(cohort, typical), name, **choices).settled()


def match_file(source: Source, training: MatchTarget, name: str | None = None, /, **choices: Any) -> Matching:
    """As `load_new_patients`, but every question is returned beside whatever could be read."""
    answers, reading, rules = Answers.take(choices), training.reading, training.rules
    inherited = {key: getattr(reading.conventions, key) for key in ("missing", "not_missing")} if reading else {}
    checked = Choices.of(inherited | choices)
    sheet = _reshaped(read_sheet(source, name, checked, reading), reading)
    outcome = match_outcome(sheet, reading.outcome, training.follow_up, answers, checked) if reading else OutcomeMatch()

    own_id = sheet.find(checked.id or (reading.patients.id if reading else ""))
    id_column = None if checked.id == "" else own_id or find_id(sheet, [*rules, *answers.match.values()])
    roster = Roster.of(sheet, id_column.name if id_column else "")
    words, n_outside, question = _restrict(roster, reading, outcome.rule, answers) if reading else ("", 0, None)
    order = checked.date_order or (reading.outcome.date_order if reading else None)
    reader = Reader(Converter(roster), np.flatnonzero(roster.kept), order, training.typical, answers)
    found, rows = _predictors(reader, training, outcome.rule), reader.rows
    y = read_matched(roster, outcome.rule, reading.outcome) if reading and outcome.rule else None

    used = {each.column.name for each in found.values() if each.column} | set(
        outcome.rule.columns if outcome.rule else ()
    )
    lacking = {key: rules[key] for key, each in found.items() if not each.column and key not in answers.unknown}
    X = pd.DataFrame({key: each.values for key, each in found.items()}, index=pd.RangeIndex(len(rows)))
    notes = (
        *sheet.notes,
        *outcome.notes,
        *roster.notes,
        *reader.converter.notes(),
        *answer_notes(answers, rules, found),
    )
    patients = NewPatients(
        with_logarithms(X, rules), roster.ids[rows], notes, None if y is None else y[rows],
        np.zeros(len(rows), bool) if y is None else ~np.isnan(y["time"][rows]), words, n_outside,
        spare_numbers(sheet, used, rows), id_column.name if id_column else "",
    )  # fmt: skip
    taken = used | {
        patients.id_column,
        *(name for part in outcome.suggested for name in (part["event"], *part["time"])),
    }
    rest = [column for column in sheet.columns.values() if column.name not in taken]
    risks = [
        c for c in rest if c.name in patients.spare and (c.says("prediction") or patients.spare[c.name].max() <= 1)
    ]
    if y is not None and len(lacking) == len(rules) and rest and rest == risks:
        lacking = {}  # only outcomes and someone's predicted risks, which can be validated without any predictor
    possible, likely = suggest_columns(sheet, lacking, training.typical, taken) if lacking else ({}, {})
    return Matching(sheet, training, answers, found, possible, likely, outcome, question, patients)


def _reshaped(sheet: Sheet, reading: Reading | None) -> Sheet:
    if reading is None:
        return sheet
    shape = reading.shape
    needed = filter(None, (*shape.group_columns, shape.count, shape.marked_time))
    return reshape(sheet, shape) if all(map(sheet.find, needed)) else sheet


def _predictors(reader: Reader, training: MatchTarget, own: OutcomeRule | None) -> dict[str, Matched]:
    sheet, cohorts, found = reader.converter.roster.sheet, training.reading and training.reading.outcome, {}
    marks = {mark_name(mark): mark for mark in cohorts.marks} if cohorts else {}
    for name, rule in training.rules.items():
        column = column_for(sheet, name, reader.answers)
        try:
            marked = read_mark(reader, name, marks[name], cohorts, own) if cohorts and name in marks else None
        except InputError as problem:
            marked = Matched(column, reader.blank(rule), Question(getattr(problem, "text", str(problem)), "match"))
        found[name] = marked or (reader.read(name, rule, column) if column else Matched(None, reader.blank(rule)))
    return found


def _restrict(
    roster: Roster, reading: Reading, own: OutcomeRule | None, answers: Answers
) -> tuple[str, int, Question | None]:
    """The subgroup in words, how many rows it left out, and what must be asked if it could not be applied."""
    sheet, subgroup, picked = roster.sheet, reading.subgroup, (own or reading.outcome).rows
    restrict(roster, Subgroup({name: values for name, values in picked.items() if sheet.find(name)}))
    if not subgroup:
        return "", 0, None
    names, before = [*subgroup.where, *subgroup.between], int(roster.kept.sum())
    if answers.whole_file:
        told = f"The model is for a subgroup by {quoted(names)}. By your choice, every row is used."
        roster.notes.append(Note(told, "warning"))
        return "", 0, None
    columns = {name: column for name in names if (column := column_for(sheet, name, replace(answers, unknown=[])))}
    alike = {name: in_cohorts_terms(column, name, answers, scaled=True) for name, column in columns.items()}
    trial = replace(
        roster, sheet=replace(sheet, columns=alike), reasons=roster.reasons.copy(), notes=list(roster.notes)
    )
    try:
        words = restrict(trial, subgroup)
    except InputError:
        text = (
            f"The model is for a subgroup by {quoted(names)}, and this file does not show that any patient is in it. "
            "Add or match what is missing, coded as in training."
        )
        return "", 0, Question(text, "whole_file", {"They are all in the subgroup": {"whole_file": True}})
    roster.kept, roster.reasons, roster.notes = trial.kept, trial.reasons, trial.notes
    return words, before - int(roster.kept.sum()), None


def quotes_rare_value(matching: Matching) -> bool:
    """Whether `recode` or `outcome` names a value that few of the file's rows have. No other answer names any."""
    answers, sheet = matching.answers, matching.sheet
    quoted = [
        (answers.match.get(name, name), [*moves])
        for name, moves in answers.recode.items()
        if name not in answers.group_at
    ]
    for part in answers.outcome:
        quoted += [(part["event"], part.get(key, [])) for key in STATUS_KEYS] + [*part.get("where", {}).items()]
    for name, values in quoted:
        column = sheet.find(name)
        if any(not column or column.holds([column.level(value) or ""]).sum() < SMALLEST_SHARED for value in values):
            return True
    return False
