"""Which columns become predictors, and their values as numbers or categories."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from survcore.cohort import Note
from survcore.cohort.wording import count, listing
from survcore.importer.choices import Choices
from survcore.importer.column import Column
from survcore.importer.follow_up import date_order, read_dates
from survcore.importer.leaks import LeakTest
from survcore.importer.messages import quoted
from survcore.importer.patients import varies_within
from survcore.importer.screening import reason_by_kind, reason_by_name
from survcore.importer.table import Table
from survcore.importer.vocabulary import cell_says
from survcore.runtime import InputError

NOT_CHOSEN = "it was not chosen"
_CHANGES = {
    "codes": "These were read as codes for a missing value: {}.",
    "words": "In categories, these were read as missing: {}.",
    "unread": "Cells that are not numbers were read as gaps: {}.",
    "bounded": "Values such as '<0.1' were read as their limit in {}.",
    "unit": "A unit after the numbers was dropped: {}.",
    "respelled": "Labels that differ only in case or spacing were merged: {}.",
    "nominal": "These hold codes, so they were read as categories: {}.",
    "year": "Dates were read as calendar years in {}.",
}


@dataclass
class Converter:
    """Turns columns into numbers or labels, and gathers what it changed."""

    table: Table
    preferred_order: str | None = None
    changes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def numbers(self, column: Column, codes: list[float]) -> np.ndarray:
        if column.kind == "date":
            self.changes["year"].append(repr(column.name))
            order = date_order(self.table, [column.name], self.preferred_order)
            return read_dates(column, order) / 365.2425 + 1
        read = column.numbers
        if len(unread := np.flatnonzero(column.filled & np.isnan(read.values))):
            example = column.texts[unread[0]].as_py()
            self.changes["unread"].append(f"{len(unread):,} in {column.name!r} (such as {example[:40]!r})")
        if read.bounded:
            self.changes["bounded"].append(repr(column.name))
        if read.unit:
            self.changes["unit"].append(f"{read.unit!r} in {column.name!r}")
        self.changes["codes"] += [f"{code:g} in {column.name!r}" for code in codes if code in read.values]
        return np.where(np.isin(read.values, codes), np.nan, read.values) if codes else read.values

    def category(self, column: Column, codes: list[float]) -> pd.Categorical:
        levels, rows, respelled = column.labels
        self.changes["respelled"] += [f"{old!r} into {new!r} in {column.name!r}" for old, new in respelled]
        blanks = column.cells.filter(column.texts.is_null()).drop_null().unique().to_pylist()
        self.changes["words"] += [repr(text.strip()) for text in blanks if text.strip() and column.kind == "text"]
        gaps = [level for level in levels if level in {f"{code:g}" for code in codes}]
        self.changes["codes"] += [f"{level} in {column.name!r}" for level in gaps]
        values = pd.Categorical.from_codes(rows, levels)
        return values.remove_categories(gaps) if gaps else values

    def notes(self) -> list[Note]:
        return [
            Note(
                text.format(listing(dict.fromkeys(self.changes[change]))),
                "warning" if change in ("codes", "unread") else "info",
            )
            for change, text in _CHANGES.items()
            if self.changes[change]
        ]


@dataclass
class Selection:
    """The rows that predictors are judged on."""

    patient: np.ndarray  # a number for each row's patient
    seen: np.ndarray  # the rows of the patients who are kept, their repeats included
    kept: np.ndarray  # positions of one row a patient

    def pick(self, column: Column) -> np.ndarray:
        """Each patient's first row that has a value."""
        if not self.has_repeats:
            return self.kept
        rows = np.flatnonzero(self.seen & column.filled)[::-1]
        first = np.full(len(self.patient), -1)
        first[self.patient[rows]] = rows
        found = first[self.patient[self.kept]]
        return np.where(found < 0, self.kept, found)

    @cached_property
    def has_repeats(self) -> bool:
        return bool(self.seen.sum() > len(self.kept))


def screen(table: Table, selection: Selection, leaks: LeakTest, reserved: dict[str, str]) -> dict[str, str]:
    """Why each column is left out by default. `reserved` has the reasons that are known already."""
    reasons = {}
    for name, column in table.columns.items():
        if reason := reserved.get(name) or reason_by_kind(column) or _reason_by_values(column, selection, leaks):
            reasons[name] = reason
    return reasons


def _reason_by_values(column: Column, selection: Selection, leaks: LeakTest) -> str | None:
    is_number = column.kind == "number"
    values = column.numbers.values if is_number else np.where(column.codes < 0, np.nan, column.codes)
    values = values[selection.pick(column)]
    if np.isnan(values).all():
        return "it is empty"
    if selection.has_repeats and varies_within(selection.patient, column, selection.seen):
        return "it varies within a patient"
    if np.fmin.reduce(values) == np.fmax.reduce(values):
        return "it has only one value"
    return reason_by_name(column) or leaks.reason(values, is_number)


def choose(table: Table, choices: Choices, reasons: dict[str, str], outcome: list[str]) -> list[str]:
    include, exclude = ({table[name].name for name in names} for names in (choices.include, choices.exclude))
    listed = None if choices.predictors is None else [table[name].name for name in choices.predictors]
    if both := [name for name in outcome if name in include or name in (listed or ())]:
        raise InputError(f"{both[0]!r} is part of the outcome, so it cannot be a predictor. Remove it from the list.")
    if listed is None:
        listed = [name for name in table.columns if name not in reasons or name in include]
    return [name for name in dict.fromkeys([*listed, *sorted(include)]) if name not in exclude]


def convert(table: Table, names: list[str], choices: Choices, selection: Selection) -> tuple[pd.DataFrame, list[Note]]:
    types = {table[name].name: kind for name, kind in choices.types.items()}
    references = {table[name].name: level for name, level in choices.references.items()}
    converter, columns = Converter(table, choices.date_order), {}
    for name in names:
        column = table[name]
        kind = types.get(name) or ("category" if name in references else _default_type(column, converter))
        codes = column.missing_codes if column.kind == "number" else []
        if kind == "number":
            columns[name] = converter.numbers(column, codes)[selection.pick(column)]
            if np.isnan(columns[name]).all() and column.kind == "text":
                raise InputError(f"{name!r} holds no numbers. Leave it as a category.")
        else:
            values = converter.category(column, codes)[selection.pick(column)]
            if len(values) < len(table):
                values = values.remove_unused_categories()
            columns[name] = _with_reference(column, values, references.get(name))
    X = pd.DataFrame(columns, index=pd.RangeIndex(len(selection.kept)))
    gaps = X.isna().sum()
    notes = converter.notes()
    if gaps.any():
        where = listing(
            f"{name!r} ({number:,})"
            for name, number in gaps[gaps > 0].sort_values(ascending=False, kind="stable").items()
        )
        notes.append(Note(f"Patients with missing values are kept, and each model imputes them. Gaps: {where}."))
    return X, notes


def describe(names: list[str], reasons: dict[str, str], own: list[str]) -> list[Note]:
    """What was left out, what was let back in, and the one thing that only the user can check."""
    notes, chosen, by_reason = [], set(names), defaultdict(list)
    for name, reason in reasons.items():
        if name in chosen:
            notes.append(Note(f"{name!r} is a predictor by your choice, although {reason}.", "warning"))
        elif name not in own:
            by_reason[reason].append(name)
    notes += [Note(f"Not used as a predictor, because {reason}: {quoted(left)}.") for reason, left in by_reason.items()]
    if not names:
        return [*notes, Note("No column is a predictor, so only the cohort's own curve can be drawn.", "warning")]
    return [*notes, Note(f"{count(len(names), 'predictor')} in use. Check that each was known at time zero.")]


def _default_type(column: Column, converter: Converter) -> str:
    if column.kind == "number" and column.says("nominal") and 2 < column.n_values <= 50:
        converter.changes["nominal"].append(repr(column.name))
        return "category"
    return "category" if column.kind == "text" else "number"


def _with_reference(column: Column, values: pd.Categorical, wanted: str | None) -> pd.Categorical:
    levels = list(values.categories)
    if wanted is None:
        usual = [] if column.value_labels else [level for level in levels[:50] if cell_says(level, "reference")]
        commonest = values.value_counts().idxmax() if levels and column.says("nominal") else None
        first = usual[0] if usual else commonest
    elif (first := column.level(wanted)) not in levels:
        raise InputError(f"No patient has {wanted!r} in {column.name!r}. Choose a reference from {quoted(levels)}.")
    return (
        values if first is None else values.reorder_categories([first, *(level for level in levels if level != first)])
    )
