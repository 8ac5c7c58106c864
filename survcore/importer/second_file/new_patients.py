"""Patients to predict for, read by the rules of the cohort that the model was trained on."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from survcore.cohort import Cohort, Note
from survcore.cohort.reading import OutcomeRule, Subgroup
from survcore.importer.apply import quoting_rare_values, spare_numbers
from survcore.importer.cells.sheet import Sheet
from survcore.importer.choices import Answers, Choices
from survcore.importer.formats.sources import Source
from survcore.importer.loading import read_sheet
from survcore.importer.patients.identity import find_id
from survcore.importer.patients.roster import Roster, restrict, rows_where
from survcore.importer.patients.shapes import reshape
from survcore.importer.predictors.converter import Converter
from survcore.importer.predictors.leaks import is_identifier
from survcore.importer.prepare.changes import with_logarithms
from survcore.importer.prepare.landmark import mark_name
from survcore.importer.questions import Question, quoted
from survcore.importer.second_file.follow_up import OutcomeMatch, match_outcome, read_mark
from survcore.importer.second_file.predictors import (
    Matched,
    answer_notes,
    column_for,
    in_cohorts_terms,
    read_predictor,
    unmatched,
)
from survcore.importer.second_file.target import MatchTarget, suggest_columns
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
    lacking: list[str]  # the predictors that have no column yet
    likely: dict[str, str]  # the columns that some of those seem to be
    outcome: OutcomeMatch
    subgroup_question: Question | None
    patients: NewPatients

    @property
    def problem(self) -> InputError | None:
        if not self.lacking:
            questions = (each.question for each in self.predictors.values())
            return self.subgroup_question or self.outcome.question or next(filter(None, questions), None)
        ways: dict[str, dict[str, Any]] = {}
        if self.likely:
            pairs = "; ".join(map(" is ".join, self.likely.items()))
            ways[f"Accept: {pairs}"] = {"match": self.answers.match | self.likely}
        if len(self.lacking) < len(self.predictors):
            ways["Go on, with those unknown for everyone"] = {"unknown": [*self.answers.unknown, *self.lacking]}
        text = f"The new patients lack {quoted(self.lacking)}. Add or match a column for each, or train without it."
        return Question(text, "match", ways)

    def settled(self) -> NewPatients:
        if problem := self.problem:
            raise problem
        return self.patients


def load_new_patients(source: Source, cohort: Cohort, *, name: str | None = None, **choices: Any) -> NewPatients:
    """Read a second file's predictors, and its outcome if it has one, prepared as the cohort's were.

    Parameters
    ----------
    source : a path, a file's bytes, or a DataFrame.
    cohort : the cohort that the model was trained on.
    **choices : how the file is written, as in `load`, and how it matches the cohort (docs/reference/preparing.md).

    Examples
    --------
    >>> new = load_new_patients("second.csv", cohort, match={"Age": "age_years"})  # doctest: +SKIP
    """
    return match_file(source, MatchTarget.of(cohort), name, **choices).settled()


def match_file(source: Source, training: MatchTarget, name: str | None = None, /, **choices: Any) -> Matching:
    """As `load_new_patients`, but every question is returned beside whatever could be read."""
    answers, reading, rules = Answers.take(choices), training.reading, training.rules
    inherited = {key: getattr(reading.conventions, key) for key in ("missing", "not_missing")} if reading else {}
    checked = Choices.of(inherited | choices)
    sheet = read_sheet(source, name, checked, reading)
    if reading:
        with suppress(InputError):  # only a file with the cohort's columns has its shape
            sheet = reshape(sheet, reading.shape)
    own_id = sheet.find(checked.id or (reading.patients.id if reading else ""))
    id_column = None if checked.id == "" else own_id or find_id(sheet, [*rules, *answers.match.values()])
    id_name = id_column.name if id_column else ""
    roster, outcome, words, question, n_outside = Roster.of(sheet, id_name), OutcomeMatch(), "", None, 0
    if reading:
        words, question, inside = _subgroup(roster, reading.subgroup, answers)
        roster.exclude(~inside, "")
        outcome = match_outcome(roster, reading.outcome, training.follow_up, answers, checked)
        picked = (outcome.rule or reading.outcome).rows
        of_endpoint = rows_where(sheet, {key: picked[key] for key in picked if sheet.find(key)})
        roster.exclude(~of_endpoint, "")
        n_outside = int((of_endpoint & ~inside).sum())

    converter, rows = Converter(roster), np.flatnonzero(roster.kept)
    found = {key: _predictor(converter, key, training, answers, outcome.rule, checked.date_order) for key in rules}
    X = pd.DataFrame({key: each.values for key, each in found.items()}, index=pd.RangeIndex(len(rows)))
    notes = [*sheet.notes, *outcome.notes, *roster.notes, *converter.notes(), *answer_notes(answers)]
    used = {each.column.name for each in found.values() if each.column}
    used.update([id_name], outcome.rule.columns if outcome.rule else ())
    y = None if outcome.y is None else outcome.y[rows]
    spare = spare_numbers(sheet, used, rows)
    has_outcome = np.zeros(len(rows), bool) if y is None else ~np.isnan(y["time"])
    patients = NewPatients(
        with_logarithms(X, rules), roster.ids[rows], tuple(notes), y, has_outcome, words, n_outside, spare, id_name
    )

    lacking = [key for key in rules if not found[key].column and key not in answers.unknown]
    used.update(key for part in outcome.suggested for key in (part["event"], *part["time"]))
    free = [each for each in sheet.outer_columns() if lacking and each.name not in used and not is_identifier(each)]
    are_risks = [each.name in spare and (each.says("prediction") or spare[each.name].max() <= 1) for each in free]
    if y is not None and len(lacking) == len(rules) and are_risks and all(are_risks):
        lacking = []  # only outcomes and someone's predicted risks, which can be validated without any predictor
    return Matching(
        sheet, training, answers, found, lacking, suggest_columns(lacking, free), outcome, question, patients
    )


def _predictor(
    converter: Converter, name: str, training: MatchTarget, answers: Answers, own: OutcomeRule | None, order: str | None
) -> Matched:
    """`own` is this file's outcome, and `order` the user's for its dates."""
    roster, nothing = converter.roster, unmatched(training.rules[name], converter.roster.kept.sum())
    if name in answers.unknown:
        return nothing
    column = column_for(roster.sheet, name, answers)
    cohorts = training.reading.outcome if training.reading else None
    for mark in cohorts.marks if cohorts else ():
        try:
            if (
                cohorts
                and mark_name(mark) == name
                and (marked := read_mark(roster, name, mark, own or cohorts, answers))
            ):
                return marked
        except InputError as problem:
            return Matched(column, nothing.values, Question(getattr(problem, "text", str(problem)), "match"))
    order = order or (cohorts.date_order if cohorts else None)
    return read_predictor(converter, name, column, training, answers, order) if column else nothing


def _subgroup(roster: Roster, subgroup: Subgroup, answers: Answers) -> tuple[str, Question | None, np.ndarray]:
    """The subgroup in words, or what must be asked if it cannot be applied; and the rows that are in it."""
    names = [*subgroup.where, *subgroup.between]
    about = f"The model is for a subgroup by {quoted(names)}"
    if subgroup and answers.whole_file:
        roster.notes.append(Note(f"{about}. By your choice, every row is used.", "warning"))
        return "", None, roster.kept
    columns = {name: column_for(roster.sheet, name, answers) for name in names}
    alike = {name: in_cohorts_terms(column, name, answers) for name, column in columns.items() if column}
    inside = Roster.of(replace(roster.sheet, columns=alike), "")
    try:
        return restrict(inside, subgroup), None, inside.kept
    except InputError:
        text = f"{about}, and this file does not show who is in it. Add or match what is missing, coded as in training."
        return "", Question(text, "whole_file", {"They are all in the subgroup": {"whole_file": True}}), roster.kept


def quotes_rare_value(matching: Matching) -> bool:
    """Whether `recode` or `outcome` names a value that few of the file's rows have. No other answer names any."""
    answers = matching.answers
    recode = {answers.match.get(name, name): moves for name, moves in answers.recode.items()}
    return any(quoting_rare_values(matching.sheet, {"recode": recode, "outcome": answers.outcome}))
