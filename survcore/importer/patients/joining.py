"""Adding the columns of a second sheet or file to the patients with the same ID."""

from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa

from survcore.cohort import Note
from survcore.cohort.reading import Join
from survcore.cohort.wording import count, listing
from survcore.importer.cells.column import Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.formats.limits import check_shape
from survcore.importer.messages import Question
from survcore.importer.patients.identity import find_id
from survcore.runtime import InputError


def joined(sheet: Sheet, table: Sheet, join: Join) -> Sheet:
    """Every row of `sheet` stays. A patient with several rows in `table` gets them all, as if they were visits."""
    ours, theirs = _id_columns(sheet, table, join)
    here, there = _keys(ours, theirs)
    found, used = here.isin(there.dropna()).to_numpy(), there.isin(here.dropna()).to_numpy()
    repeats = there[used].duplicated().any()
    if repeats and here[found].duplicated().any():
        raise InputError(f"Patients have several rows in {table.name!r} and in the main table. Keep one in either.")
    pairs = here.reset_index(name="id").merge(there.dropna().reset_index(name="id"), "left", on="id")
    rows, their_rows = pairs["index_x"].to_numpy(), pa.array(pairs["index_y"], pa.int64())
    check_shape(len(rows), len(sheet.columns) + len(table.columns))

    sheet = sheet.take(rows)
    columns = dict(sheet.columns)
    for column in table.columns.values():
        name = f"{column.name} ({table.name})" if sheet.find(column.name) else column.name
        added = replace(column, name=name, cells=column.cells.take(their_rows))
        is_copy = column.name in columns and added.written.equals(columns[column.name].written)
        if column is not theirs and not is_copy:
            columns[name] = added
    notes = [
        Note(f"{table.name!r} was joined where its {theirs.name!r} is {ours.name!r}, for {count(found.sum(), 'row')}."),
        *_unmatched(ours, ~found, f"of the main table not found in {table.name!r}, whose columns are gaps there"),
        *_unmatched(theirs, ~used, f"of {table.name!r} not found in the main table, and not used"),
        *(replace(note, text=f"In {table.name!r}: {note.text}", cells=()) for note in table.notes),
    ]
    settled = replace(join, id=theirs.name, to=ours.name, layout=table.layout)
    layout = replace(sheet.layout, joins=(*sheet.layout.joins, settled))
    id_name = ours.name if repeats else sheet.id
    return replace(sheet, columns=columns, layout=layout, notes=sheet.notes + notes, id=id_name)


def _id_columns(sheet: Sheet, table: Sheet, join: Join) -> tuple[Column, Column]:
    """The main table's ID and its namesake. Otherwise the pairs of columns that share most values are offered."""
    ours = sheet[join.to] if join.to else (join.id and sheet.find(join.id)) or find_id(sheet)
    theirs = table[join.id] if join.id else ours and table.find(ours.name)
    # A row's number is nobody's ID: two files that were sorted differently would match perfectly.
    if ours and theirs and (join.to or join.id or not ours.says("row_number")) and _n_shared(ours, theirs):
        return ours, theirs
    pairs = product(_most_varied(sheet), _most_varied(table))
    matches = {(one.name, other.name): _n_shared(one, other) for one, other in pairs}
    answers = {
        f"Its {other} is {one}: {count(n, 'patient')} in both": {"id": other, "to": one}
        for (one, other), n in Counter(matches).most_common(3)
        if n > max(matches.values()) / 2
    }
    raise Question("Which columns hold the patient's ID? They must have values in common.", "join", answers)


def _n_shared(one: Column, other: Column) -> int:
    here, there = _keys(one, other)
    return len(set(here.dropna()) & set(there))


def _most_varied(sheet: Sheet) -> list[Column]:
    varied = sorted(sheet.outer_columns(40), key=lambda column: -len(column.spellings.texts))
    return [*filter(None, [find_id(sheet)]), *varied[:4]]


def _keys(*columns: Column) -> list[pd.Series]:
    """A spreadsheet drops leading zeros and people change case. Both are ignored, unless they tell two IDs apart."""
    exact = [column.texts.to_pandas().str.replace(r"^(\d+)\.0$", r"\1", regex=True) for column in columns]
    loose = [ids.str.casefold().str.replace(r"^0+(?=\d+$)", "", regex=True) for ids in exact]
    return loose if [ids.nunique() for ids in loose] == [ids.nunique() for ids in exact] else exact


def _unmatched(ids: Column, rows: np.ndarray, where: str) -> list[Note]:
    told = f"{count(rows.sum(), 'row')} {where}"
    named = listing(text or "(blank)" for text in ids.written.filter(rows).unique().to_pylist())
    return [Note(f"{told}: ID {named}.", "warning", f"{told}.")] if rows.any() else []


def about_join(question: Question, name: str, join: Join, joins: tuple[Join, ...]) -> InputError:
    """A question about one joined table, with answers that are keywords for them all."""
    answers = {
        words: {"join": [_keywords(each) | (answer if each is join else {}) for each in joins]}
        for words, answer in question.answers.items()
        if answer.keys() <= vars(join).keys()
    }
    return Question(f"To join {name!r}: {question.text}", "join", answers)


def _keywords(join: Join) -> dict[str, str]:
    return {key: value for key, value in vars(join).items() if value and key != "layout"}
