"""Which columns become predictors, and of which type."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from survcore.cohort import Note
from survcore.cohort.wording import count, listing
from survcore.importer.choices import Choices
from survcore.importer.column import Column
from survcore.importer.converter import Converter
from survcore.importer.leaks import LeakTest
from survcore.importer.messages import quoted
from survcore.importer.repeats import varies_within
from survcore.importer.screening import reason_by_kind, reason_by_name
from survcore.importer.table import Table
from survcore.importer.vocabulary import cell_says
from survcore.runtime import InputError

NOT_CHOSEN = "it was not chosen"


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
