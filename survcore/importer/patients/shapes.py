"""Tables that do not have a row for each patient and a column for each fact.

These are times such as "120+", GraphPad Prism's column for each group, counts of patients, and start and stop rows.
"""

from dataclasses import replace
from math import comb
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survcore.cohort import Note
from survcore.cohort.reading import Shape
from survcore.importer.cells.column import Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.choices import Choices
from survcore.importer.formats.grid import check_shape
from survcore.importer.outcome.finding import Endpoint
from survcore.importer.outcome.roles import CLEAR, LIKELY, status_role, time_role
from survcore.importer.questions import Question
from survcore.runtime import InputError
from survcore.stats.arrays import row_keys

_PLUS = r"^(\d[\d.,]*) ?[+*]$"
_MARKED = rf"{_PLUS}|^> ?(\d[\d.,]*)$"


def find_shape(sheet: Sheet, choices: Choices) -> Shape:
    """Suggest what must be done to the table. Beside a status, ">60" is a limit that hides the time, and no mark."""
    statuses = [column for column in sheet.outer_columns() if status_role(column).score >= LIKELY]
    marked = ""
    for column in [sheet[name] for name in choices.time[:1]] or filter(_is_named_time, sheet.outer_columns(100)):
        if not marked and pc.match_substring_regex(column.written, _PLUS if statuses else _MARKED).true_count:
            marked = column.name
    groups = [sheet[name] for name in choices.group_columns or ()]
    if choices.group_columns is None and not (choices.event and sheet.find(choices.event)):
        # In Prism's layout each row has its 1 or 0 under its own group.
        sparse = [column for column in sheet.outer_columns(40) if not column.filled.all() and column.is_whole]
        flags = [column for column in sparse if set(column.labels.levels) <= {"0", "1"}]
        filled = np.sum([column.filled for column in flags], 0)
        if len(flags) > 1 and filled.max() == 1 and filled.mean() >= 0.9 and set(statuses) <= set(flags):
            groups = flags
    return Shape(sheet[choices.count].name if choices.count else "", tuple(column.name for column in groups), marked)


def _is_named_time(column: Column) -> bool:
    name = column.heading
    return bool(name.has("time", "follow") or name.topic or (name.unit and not name.rest)) and not name.says("age")


def reshape(sheet: Sheet, shape: Shape) -> Sheet:
    """Give the table a row for each patient and a column for each fact. Nothing is guessed here."""
    columns, notes = dict(sheet.columns), list(sheet.notes)

    def add(name: str, cells: pa.Array, **about: Any) -> None:
        while replace(sheet, columns=columns | sheet.columns).find(name):
            name += "*"
        columns[name] = Column(name, cells, conventions=sheet.conventions, **about)

    if shape.marked_time:
        time = sheet[shape.marked_time]
        marked = pc.match_substring_regex(time.written, _MARKED)
        add("Status", pc.if_else(time.filled, pc.if_else(marked, "Censored", "Event"), None))
        columns[time.name] = replace(time, cells=pc.replace_substring_regex(time.written, _MARKED, r"\1\2"))
        notes.append(Note(f"A +, * or > with a time in {time.name!r} means censored."))
    if shape.group_columns:
        groups = [columns.pop(sheet[name].name) for name in shape.group_columns]
        twice = sheet.rows[sum(column.filled for column in groups) > 1]
        if len(twice):
            raise InputError(f"Row {twice[0]} has a status under more than one group. Give each a row of its own.")
        names = {column.name: column.name for column in groups}
        add("Event", pc.coalesce(*(column.texts for column in groups)))
        add("Group", pc.coalesce(*(pc.if_else(c.filled, c.name, None) for c in groups)), value_labels=names)
    sheet = replace(sheet, columns=columns, notes=notes)
    if not shape.count:
        return sheet
    if not _holds_counts(sheet[shape.count]):
        raise InputError(f"{shape.count!r} cannot count patients. Each of its cells must be a whole number, 0 or more.")
    counts = sheet[shape.count].numbers.values
    check_shape(counts.sum(), len(columns))
    return sheet.take(np.repeat(np.arange(len(sheet)), counts.astype(int)))


def _holds_counts(column: Column) -> bool:
    return column.is_whole and 0 <= column.numbers.values.min() < column.numbers.values.sum()


def ask_about_counts(sheet: Sheet, used: list[str]) -> None:
    """In a table of counts no two rows are alike but for the count, although they have few values to differ in."""
    columns = [column for column in sheet.columns.values() if not column.says("row_number")]
    for column in columns if len(columns) <= 12 else ():
        if column.name in used or not _holds_counts(column) or column.n_values < 3 or time_role(column).score == CLEAR:
            continue
        others = [other for other in columns if other is not column]
        alike_by_chance = comb(len(sheet), 2) * np.prod([other.chance_of_a_match for other in others])
        is_body_weight = column.says("weight") and column.numbers.values.min() > 3
        needed = 0.5 if column.says("count") and not is_body_weight else 8
        if alike_by_chance >= needed and row_keys(other.codes for other in others).max() + 1 == len(sheet):
            yes = f"Yes: there are {column.numbers.values.sum():,.0f} patients"
            raise Question(
                f"Does {column.name!r} count the patients that each row stands for?",
                "count",
                {yes: {"count": column.name}, "No: each row is one patient": {"count": ""}},
            )


def find_intervals(sheet: Sheet, id_name: str) -> tuple[Column, Column] | None:
    """The start and the stop, if a patient's row often starts where another of theirs stopped.

    Without an ID only columns that are so named are tried, and each row is compared with the one above it.
    """
    if id_name and not sheet[id_name].repeats:
        return None
    patient = sheet[id_name].codes if id_name else np.zeros(len(sheet))
    columns = sheet.outer_columns(40) if id_name else sheet.named("interval_start") + sheet.named("interval_stop")
    numbers, rows = [column for column in columns if column.kind == "number"], np.flatnonzero(patient < 1000)
    for start in numbers:
        order = rows[np.lexsort([start.numbers.values[rows], patient[rows]])] if id_name else rows
        is_next = np.diff(patient[order]) == 0
        earlier, later = order[:-1][is_next], order[1:][is_next]
        starts = start.numbers.values
        follows = [
            (starts[later] == stop.numbers.values[earlier]) & (starts[later] > starts[earlier]) for stop in numbers
        ]
        n_following = np.sum(follows, axis=1)
        if n_following.max() > len(later) * (0.5 if id_name else 0.15):
            return start, numbers[n_following.argmax()]
    return None


def with_intervals(sheet: Sheet, choices: Choices, id_name: str, offered: list[Endpoint]) -> Choices:
    """The choices with the stop as the time and the start as the entry, if the rows are intervals of follow-up.

    It is asked unless both columns are so named and the file has no other time of follow-up.
    """
    pair = choices.entry is None and find_intervals(sheet, id_name)
    if not pair or choices.time not in ([], [pair[1].name]):
        return choices
    start, stop = pair
    yes = {"time": stop.name, "entry": start.name}
    text = f"Rows seem to be intervals of follow-up, from {start.name!r} to {stop.name!r}."
    if not id_name:
        raise Question(f"{text} Such start/stop rows need the patient's ID. Choose that column.", "id")
    if start.says("interval_start") and all(way.time == (stop.name,) for way in offered):
        return choices.plus(yes)
    answers = {"Yes: values may change, and the event may repeat": yes, "No": {"entry": ""}}
    raise Question(f"{text} Are they?", "entry", answers)
