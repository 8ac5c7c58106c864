"""Patients to predict for, read by the rules of the cohort that the model was trained on."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from survcore.cohort.cohort import Cohort, Note, Recipe
from survcore.cohort.wording import count
from survcore.importer import follow_up as clocks
from survcore.importer.choices import Choices
from survcore.importer.column import Column
from survcore.importer.converter import Converter
from survcore.importer.messages import quoted
from survcore.importer.patients import Roster, read_ids, restrict
from survcore.importer.roles import find_id
from survcore.importer.sources import Source, read_table
from survcore.importer.status import meanings
from survcore.importer.table import Table
from survcore.importer.vocabulary import fold
from survcore.runtime import InputError
from survcore.stats.outcome import outcome


@dataclass(frozen=True, eq=False)
class NewPatients:
    """One entry a row of the file.

    `y` is None if no outcome could be read. Otherwise it lines up with `X`, and its time is NaN where `has_outcome`
    is false, so score `y[has_outcome]`.
    """

    X: pd.DataFrame
    ids: np.ndarray
    notes: tuple[Note, ...]
    y: np.ndarray | None
    has_outcome: np.ndarray


def load_new_patients(source: Source, cohort: Cohort, *, name: str | None = None, **choices: object) -> NewPatients:
    """Read `cohort`'s predictors, and its outcome if present. `choices` say how to read the file, as in `load`."""
    inherited = {key: cohort.choices.get(key) for key in ("missing", "not_missing")}
    checked, recipe = Choices.of(inherited | choices), cohort.recipe
    table = read_table(source, name, checked)
    if absent := [column for column in cohort.X if not table.find(column)]:
        raise InputError(f"The new patients lack {quoted(absent)}. Add each as a column, with gaps where unknown.")
    ids, notes = read_ids(table, (table.find(recipe.id) if recipe and recipe.id else None) or find_id(table))
    roster = Roster(ids, np.full(len(table), "", object), [*table.notes, *notes])
    if recipe:
        restrict(table, roster, {key: values for key, values in recipe.where.items() if table.find(key)}, {})

    converter = Converter(table, checked.date_order or cohort.choices.get("date_order"))
    codes = recipe.missing_codes if recipe else {}
    columns = {key: _like(trained, table[key], converter, codes.get(key, [])) for key, trained in cohort.X.items()}
    rows = roster.kept
    X = pd.DataFrame(columns, index=pd.RangeIndex(len(table)))[rows].reset_index(drop=True)
    y = _outcome(table, recipe, checked, roster) if recipe else None
    has_outcome = np.zeros(len(X), bool) if y is None else ~np.isnan(y["time"])
    return NewPatients(X, ids[rows], (*roster.notes, *converter.notes()), y, has_outcome)


def _like(trained: pd.Series, column: Column, converter: Converter, codes: list[float]) -> np.ndarray | pd.Categorical:
    if not isinstance(trained.dtype, pd.CategoricalDtype):
        values = converter.numbers(column, codes)
        if column.filled.any() and np.isnan(values[column.filled]).mean() > 0.5 and column.kind == "text":
            raise InputError(f"{column.name!r} was a number in training, but holds text here. Correct it.")
        return values
    known = {fold(level): level for level in trained.cat.categories}
    values = converter.category(column, codes)
    spellings = [known.get(fold(level), level) for level in values.categories]
    return pd.Categorical(
        np.array([*spellings, None], object)[values.codes], list(dict.fromkeys([*known.values(), *spellings]))
    )


def _outcome(table: Table, recipe: Recipe, choices: Choices, roster: Roster) -> np.ndarray | None:
    names = list(dict.fromkeys(filter(None, (*recipe.time, recipe.event, recipe.start))))
    if absent := [name for name in names if not table.find(name)]:
        if len(absent) < len(names):
            roster.notes.append(Note(f"Outcomes were not read, as the file lacks {quoted(absent)}.", "warning"))
        return None
    try:
        follow_up = clocks.read_follow_up(table, _adapted(table, recipe, choices, roster.kept))
    except InputError as problem:
        roster.notes.append(Note(f"Outcomes were not read. {problem}", "warning"))
        return None

    rows = roster.kept
    lacking = roster.exclude(follow_up.faults != "", "has no outcome")
    outcomes = pd.DataFrame({"id": roster.ids, "time": follow_up.time, "event": follow_up.event})[roster.kept]
    distinct = outcomes.drop_duplicates()
    usable = np.zeros(len(table), bool)
    usable[distinct.index[~distinct["id"].duplicated(keep=False)]] = True
    repeated = roster.exclude(~usable, "repeats an ID")
    for left, why in ((lacking, "no usable outcome"), (repeated, "a repeated ID")):
        if left.any() and usable.any():
            text = f"{count(left.sum(), 'row')} with {why} will be predicted but not scored: {roster.named(left)}."
            roster.notes.append(Note(text, "warning"))
    return outcome(np.where(usable, follow_up.time, np.nan), follow_up.event & usable)[rows] if usable.any() else None


def _adapted(table: Table, recipe: Recipe, choices: Choices, rows: np.ndarray) -> Recipe:
    """The training recipe, once this file is seen to follow it. Only the way of writing dates may differ."""
    if recipe.event not in recipe.time:
        status = table[recipe.event]
        known = clocks.own_levels(status, recipe.event_values + recipe.censored_values + recipe.competing_values)
        if unseen := [level for level, said in meanings(status).items() if level not in known and said != "censored"]:
            raise InputError(f"{status.name!r} has {quoted(unseen)}, unlike the training file. Use the same coding.")
    if recipe.dated:
        names = [*recipe.time, str(recipe.start)]
        return replace(recipe, date_order=choices.date_order or clocks.date_order(table, names, recipe.date_order))
    unit, trained = clocks.find_unit(table, recipe.time, rows), recipe.stated_unit or recipe.unit
    if unit and trained and unit != trained:
        raise InputError(f"The times in {quoted(recipe.time)} are in {unit}. Give them in {trained}.")
    return recipe
