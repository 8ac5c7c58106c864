"""One predictor of a second file, read as the cohort's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from survcore.cohort import Note
from survcore.cohort.reading import ColumnRule
from survcore.cohort.wording import count, listing
from survcore.importer.carrying import carry_rule
from survcore.importer.cells.column import Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.matching.answers import Answers
from survcore.importer.matching.doubts import doubt_about, stated_otherwise, text_for_number
from survcore.importer.messages import Question, quoted
from survcore.importer.predictors.converter import Converter
from survcore.importer.prepare.changes import categories, cut, group_names

Values: TypeAlias = np.ndarray | pd.Categorical


class Matched(NamedTuple):
    column: Column | None  # the second file's, as it is written
    values: Values  # before any logarithm
    question: Question | None = None

    @property
    def is_blank(self) -> bool:
        return self.column is None or not self.column.filled.any()


def column_for(sheet: Sheet, name: str, answers: Answers) -> Column | None:
    return (
        None if name in answers.unknown else sheet[answers.match[name]] if name in answers.match else sheet.find(name)
    )


def in_cohorts_terms(column: Column, name: str, answers: Answers, scaled: bool = False) -> Column:
    """Under the cohort's name, grouped and recoded. Unless it is grouped or `scaled`, its unit is still its own."""
    column = replace(column, name=name) if column.name != name else column
    if cuts := answers.group_at.get(name):
        groups = cut(column.measurements * answers.scale.get(name, 1), cuts)
        column = _with_labels(column, pa.array(groups).cast(pa.string()))
    elif scaled and name in answers.scale:
        numbers = (column.measurements * answers.scale[name]).round(10)
        column = _with_labels(column, pa.array(numbers, from_pandas=True).cast(pa.string()))
    if name in answers.recode:
        wanted = {column.level(old): new for old, new in answers.recode[name].items()}
        labels = np.array([*(wanted.get(level, level) for level in column.labels.levels), ""], object)
        column = _with_labels(column, pa.array(labels[column.labels.codes], pa.string()))
    return column


def _with_labels(column: Column, cells: pa.Array) -> Column:
    return replace(column, cells=cells, typed=True, value_labels={})


@dataclass
class Reader:
    converter: Converter
    rows: np.ndarray
    date_order: str | None
    typical: Mapping[str, Sequence[float]]
    answers: Answers

    def blank(self, rule: ColumnRule) -> Values:
        gaps = np.full(len(self.rows), np.nan)
        return pd.Categorical(gaps, rule.levels) if rule.kind == "category" else gaps

    def read(self, name: str, rule: ColumnRule, written: Column) -> Matched:
        answers, rows, usual = self.answers, self.rows, self.typical.get(name, ())
        column = in_cohorts_terms(written, name, answers)
        factor = 1.0 if name in answers.group_at else answers.scale.get(name, 1.0)
        own = replace(rule, unit="") if name in answers.scale else rule
        own = replace(carry_rule(self.converter.roster.sheet, column, own, self.date_order), factor=factor)
        values: Values
        if rule.kind == "category":
            values = categories(self.converter, column, own, rows)
        else:
            values = self.converter.numbers(column, own)[rows]
        unread, filled = pd.isna(values)[column.filled[rows]].sum(), column.filled[rows].sum()
        if column.kind == "text" and (rule.kind != "category" or rule.cuts) and unread > filled / 2:
            return Matched(written, values, text_for_number(name, column.labels.levels, rule.levels or usual, answers))
        numbers = written.measurements[rows] if written.kind == "number" else None
        question = stated_otherwise(name, rule, written, answers)
        return Matched(written, values, question or doubt_about(name, values, numbers, rule, usual, answers))


def answer_notes(answers: Answers, rules: Mapping[str, ColumnRule], found: Mapping[str, Matched]) -> list[Note]:
    """All that was done on the user's word."""
    notes = []
    if pairs := [f"{name!r} is {column!r}" for name, column in answers.match.items() if name in rules]:
        notes.append(Note(f"In this file, {listing(pairs, 30)}."))
    for name, rule in rules.items():
        if name not in answers.unknown:
            notes += _conversion_notes(name, answers)
        if rule.log_shift is not None and (lost := (np.asarray(found[name].values) + rule.log_shift <= 0).sum()):
            notes.append(Note(f"{name!r} has no logarithm, and so is a gap, for {count(lost, 'patient')}.", "warning"))
    told = {
        "treated as unknown for everyone, which weakens every prediction": answers.unknown,
        "used as written, although unlike the training values": answers.as_written,
    }
    chosen = {how: [name for name in names if name in rules] for how, names in told.items()}
    return notes + [
        Note(f"By your choice, {how}: {quoted(names)}.", "warning") for how, names in chosen.items() if names
    ]


def _conversion_notes(name: str, answers: Answers) -> list[Note]:
    steps = [f"multiplied by {answers.scale[name]:.6g}"] if name in answers.scale else []
    steps += [f"cut into groups ({'; '.join(group_names(cuts))})" for cuts in [answers.group_at.get(name)] if cuts]
    safe = steps + ["recoded"] * (name in answers.recode)
    if moves := answers.recode.get(name):
        pairs = (f"{old} as {new or 'a gap'}" for old, new in moves.items())
        steps.append(f"recoded ({listing(pairs)})")
    text, shareable = (f"To match the cohort, {name!r} was {listing(parts)}." for parts in (steps, safe))
    return [Note(text, safe=shareable)] if steps else []
