"""Patients to predict for, read by the rules of the cohort that the model was trained on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from survcore.cohort import Cohort, Note
from survcore.cohort.reading import ColumnRule, OutcomeRule, Reading, Subgroup
from survcore.cohort.wording import count
from survcore.importer.applying import spare_numbers
from survcore.importer.carrying import carry_outcome, carry_rule
from survcore.importer.cells.column import Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.choices import Choices
from survcore.importer.formats.sources import Source
from survcore.importer.loading import read_sheet
from survcore.importer.messages import Question, quoted
from survcore.importer.outcome.rows import own_levels, read_outcomes
from survcore.importer.patients.identity import find_id
from survcore.importer.patients.roster import Roster
from survcore.importer.patients.shapes import reshape
from survcore.importer.patients.subgroup import restrict
from survcore.importer.predictors.recoding import Answers, check_values, text_for_number, typical_values
from survcore.importer.predictors.values import Converter
from survcore.runtime import InputError
from survcore.stats.outcome import outcome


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


def load_new_patients(
    source: Source, cohort: Cohort | Reading | dict[str, ColumnRule], *, name: str | None = None,
    typical: Mapping[str, Sequence[float]] | None = None, **choices: Any,
) -> NewPatients:  # fmt: skip
    """Read `cohort`'s predictors, and its outcome if the file has it.

    `choices` say how the file is written, as in `load`, or answer a `Question`; docs/files.md lists those.
    In place of the cohort, its `Reading` or a rule for each predictor will do; `typical`, from `typical_values`, then
    lets numbers be checked too.
    """
    answers = Answers(**{part.name: choices.pop(part.name) for part in fields(Answers) if part.name in choices})
    reading, rules = _rules_of(cohort)
    typical = typical_values(cohort.X) if isinstance(cohort, Cohort) else typical or {}
    inherited = (
        {"missing": reading.conventions.missing, "not_missing": reading.conventions.not_missing} if reading else {}
    )
    checked = Choices.of(inherited | choices)
    sheet = read_sheet(source, name, checked, reading)
    if reading and all(
        map(sheet.find, filter(None, (*reading.shape.group_columns, reading.shape.count, reading.shape.marked_time)))
    ):
        sheet = reshape(sheet, reading.shape)
    if absent := [column for column in rules if not sheet.find(column) and column not in answers.unknown]:
        text = f"The new patients lack {quoted(absent)}. Add each as a column."
        go_on = {"Go on, with those unknown for everyone": answers.plus("unknown", absent)}
        raise Question(text, "unknown", go_on) if len(absent) < len(rules) else InputError(text)

    own_id = sheet.find(checked.id or (reading.patients.id if reading else ""))
    id_column = None if checked.id == "" else own_id or find_id(sheet, [*rules])
    roster = Roster.of(sheet, id_column.name if id_column else "")
    words, n_outside = _restrict(roster, reading, answers) if reading else ("", 0)
    rows, converter = np.flatnonzero(roster.kept), Converter(roster)
    order = checked.date_order or (reading.outcome.date_order if reading else None)
    columns = {}
    for key, rule in rules.items():
        usual = rule.levels or typical.get(key, ())
        columns[key] = _values(sheet, key, rule, converter, rows, order, usual, answers)
        if key not in answers.unknown:
            check_values(key, columns[key], usual, answers)
    y = _outcome(roster, reading.outcome, checked) if reading else None
    notes = (*sheet.notes, *roster.notes, *converter.notes(), *_answer_notes(answers))
    return NewPatients(
        pd.DataFrame(columns, index=pd.RangeIndex(len(rows))),
        roster.ids[rows],
        notes,
        None if y is None else y[rows],
        np.zeros(len(rows), bool) if y is None else ~np.isnan(y["time"][rows]),
        words,
        n_outside,
        spare_numbers(sheet, {*rules, *(reading.outcome.columns if reading else ())}, rows),
        id_column.name if id_column else "",
    )


def _rules_of(cohort: Cohort | Reading | dict[str, ColumnRule]) -> tuple[Reading | None, dict[str, ColumnRule]]:
    if not isinstance(cohort, Cohort):
        return (cohort, cohort.predictors) if isinstance(cohort, Reading) else (None, cohort)
    rules = {}
    for name, values in cohort.X.items():
        rule = (cohort.reading.predictors.get(name) if cohort.reading else None) or ColumnRule("number")
        is_category = isinstance(values.dtype, pd.CategoricalDtype)
        rules[name] = replace(rule, kind="category", levels=tuple(values.cat.categories)) if is_category else rule
    return cohort.reading, rules


def _restrict(roster: Roster, reading: Reading, answers: Answers) -> tuple[str, int]:
    sheet, subgroup = roster.sheet, reading.subgroup
    restrict(roster, Subgroup({name: values for name, values in reading.outcome.rows.items() if sheet.find(name)}))
    if not subgroup:
        return "", 0
    names, before = [*subgroup.where, *subgroup.between], int(roster.kept.sum())
    if answers.whole_file:
        roster.notes.append(
            Note(f"The model is for a subgroup by {quoted(names)}. By your choice, every row is used.", "warning")
        )
        return "", 0
    try:
        words = restrict(roster, subgroup)
    except InputError:
        raise Question(
            f"The model is for a subgroup by {quoted(names)}, and this file does not show that any patient is in it. "
            "Add what is missing, coded as in training.",
            "whole_file",
            {"They are all in the subgroup": {"whole_file": True}},
        ) from None
    return words, before - int(roster.kept.sum())


def _values(
    sheet: Sheet,
    name: str,
    rule: ColumnRule,
    converter: Converter,
    rows: np.ndarray,
    order: str | None,
    usual: Sequence[Any],
    answers: Answers,
) -> np.ndarray | pd.Categorical:
    column = Column(name, pa.nulls(len(sheet), pa.string())) if name in answers.unknown else sheet[name]
    if name in answers.recode:
        wanted = {column.level(str(old)): str(new) for old, new in answers.recode[name].items()}
        column = replace(
            column, cells=pa.array([wanted.get(label, label) for label in column.by_row()], pa.string()), typed=True
        )
    rule = carry_rule(sheet, column, rule, order)
    if rule.kind == "category":
        return converter.category(column, rule, rows)
    values = converter.numbers(column, replace(rule, factor=float(answers.scale.get(name, 1))))[rows]
    if column.kind == "text" and np.isnan(values[column.filled[rows]]).sum() > column.filled[rows].sum() / 2:
        raise text_for_number(name, column.labels.levels, usual, answers)
    return values


def _answer_notes(answers: Answers) -> list[Note]:
    told = {
        "treated as unknown for everyone, which weakens every prediction": answers.unknown,
        "used as written, although unlike the training values": answers.as_written,
        "recoded": answers.recode,
        "converted to the training unit": answers.scale,
    }
    return [Note(f"By your choice, {how}: {quoted(names)}.", "warning") for how, names in told.items() if names]


def _outcome(roster: Roster, rule: OutcomeRule, choices: Choices) -> np.ndarray | None:
    sheet = roster.sheet
    if absent := [name for name in rule.columns if not sheet.find(name)]:
        if len(absent) < len(rule.columns):
            roster.notes.append(Note(f"Outcomes were not read, as the file lacks {quoted(absent)}.", "warning"))
        return None
    if choices.event_values is not None:
        status = sheet[rule.event]
        events, competing = (
            own_levels(status, tuple(values or ())) for values in (choices.event_values, choices.competing_values)
        )
        rest = tuple(level for level in status.labels.levels if level not in events + competing)
        rule = replace(rule, event_values=tuple(events), competing_values=tuple(competing), censored_values=rest)
    try:
        found = read_outcomes(sheet, carry_outcome(sheet, replace(rule, unclear_event=choices.unclear_event), choices))
    except InputError as problem:
        cause = problem.text if isinstance(problem, Question) else problem
        safe = "Outcomes were not read, as they are not written as in the training file."
        roster.notes.append(Note(f"Outcomes were not read. {cause}", "warning", safe))
        return None

    lacking = roster.kept & (found.faults != "")
    distinct = pd.DataFrame({"id": roster.ids, "time": found.time, "event": found.event})[
        roster.kept & ~lacking
    ].drop_duplicates()
    usable = np.zeros(len(sheet), bool)
    usable[distinct.index[~distinct["id"].duplicated(keep=False)]] = True
    if not usable.any():
        return None
    for left, why in ((lacking, "no usable outcome"), (roster.kept & ~lacking & ~usable, "a repeated ID")):
        if left.any():
            told = f"{count(left.sum(), 'row')} with {why} will be predicted but not scored"
            roster.notes.append(Note(f"{told}: {roster.named(left)}.", "warning", f"{told}."))
    competes = (found.competing != "") & usable if rule.competing_values or rule.competing_deaths else None
    entry = None if found.entry is None else np.where(usable, found.entry, 0)
    return outcome(np.where(usable, found.time, np.nan), found.event & usable, competes, entry)
