"""Tables that do not have a row for each patient and a column for each fact."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survcore.cohort import Note
from survcore.cohort.reading import Shape
from survcore.cohort.wording import count
from survcore.importer.cells.column import Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.choices import Choices
from survcore.importer.formats.limits import check_shape
from survcore.importer.outcome.roles import CLEAR, LIKELY, status_role, time_role
from survcore.importer.questions import Question, quoted
from survcore.runtime import InputError
from survcore.stats.arrays import row_keys

_PLUS = r"^(\d[\d.,]*) ?[+*]$"
_MARKED = rf"{_PLUS}|^> ?(\d[\d.,]*)$"


def find_shape(sheet: Sheet, choices: Choices) -> Shape:
    groups = _group_columns(sheet) if choices.group_columns is None else [sheet[name] for name in choices.group_columns]
    if choices.event and choices.group_columns is None and sheet.find(choices.event):
        groups = []
    times = [sheet[name] for name in choices.time[:1]] or sheet.outer_columns(100)
    marked = next((column.name for column in times if _is_marked_time(sheet, column, bool(choices.time))), "")
    return Shape(sheet[choices.count].name if choices.count else "", tuple(column.name for column in groups), marked)


def reshape(sheet: Sheet, shape: Shape) -> Sheet:
    """Nothing is guessed here."""
    if shape.marked_time:
        sheet = _split_marks(sheet, sheet[shape.marked_time])
    if shape.group_columns:
        sheet = _gather_groups(sheet, [sheet[name] for name in shape.group_columns])
    return _repeat_rows(sheet, sheet[shape.count]) if shape.count else sheet


def _is_marked_time(sheet: Sheet, column: Column, chosen: bool) -> bool:
    name = column.heading
    if not (chosen or name.has("time", "follow") or name.topic or (name.unit and not name.rest)) or name.says("age"):
        return False
    if not pc.any(pc.match_substring_regex(column.written, _MARKED)).as_py():
        return False
    # Beside a status, ">60" is a limit that hides the time.
    return pc.any(pc.match_substring_regex(column.written, _PLUS)).as_py() or not _has_status(sheet.outer_columns())


def _has_status(columns: list[Column]) -> bool:
    return any(status_role(column).score >= LIKELY for column in columns)


def _split_marks(sheet: Sheet, time: Column) -> Sheet:
    marked = pc.match_substring_regex(time.written, _MARKED)
    status = pc.if_else(time.filled, pc.if_else(marked, "Censored", "Event"), None)
    plain = replace(time, cells=pc.replace_substring_regex(time.written, _MARKED, r"\1\2"))
    added = _new_column(sheet, "Status", status)
    note = Note(f"A +, * or > with a time in {time.name!r} means censored. That gives the column {added.name!r}.")
    return replace(sheet, columns=sheet.columns | {time.name: plain, added.name: added}, notes=[*sheet.notes, note])


def _group_columns(sheet: Sheet) -> list[Column]:
    """GraphPad Prism's layout: each row has its 1 or 0 under its own group."""
    flags = [column for column in sheet.outer_columns(40) if column.kind == "number" and not column.filled.all()]
    flags = [column for column in flags if np.isin(column.numbers.values[column.filled], (0, 1)).all()]
    filled = np.sum([column.filled for column in flags], 0)
    if len(flags) < 2 or filled.max() > 1 or filled.mean() < 0.9:
        return []
    others = [column for column in sheet.outer_columns() if column not in flags]
    return [] if _has_status(others) else flags


def _gather_groups(sheet: Sheet, groups: list[Column]) -> Sheet:
    if (twice := np.sum([column.filled for column in groups], 0) > 1).any():
        raise InputError(
            f"Row {sheet.rows[twice][0]} has a status under more than one group. Give each a row of its own."
        )
    status = _new_column(sheet, "Event", pc.coalesce(*(column.texts for column in groups)))
    names = pc.coalesce(*(pc.if_else(column.filled, column.name, None) for column in groups))
    group = replace(_new_column(sheet, "Group", names), value_labels={column.name: column.name for column in groups})
    columns = {name: column for name, column in sheet.columns.items() if column not in groups}
    told = f"The statuses under {quoted(group.value_labels)} became the columns {status.name!r} and {group.name!r}."
    return replace(sheet, columns=columns | {status.name: status, group.name: group}, notes=[*sheet.notes, Note(told)])


def _new_column(sheet: Sheet, name: str, cells: pa.Array) -> Column:
    while sheet.find(name):
        name += "*"
    return Column(name, cells, conventions=sheet.conventions)


def _repeat_rows(sheet: Sheet, counts: Column) -> Sheet:
    if not _holds_counts(counts):
        raise InputError(f"{counts.name!r} cannot count patients. Each of its cells must be a whole number, 0 or more.")
    check_shape(int(counts.numbers.values.sum()), len(sheet.columns))
    rows = np.repeat(np.arange(len(sheet)), counts.numbers.values.astype(int))
    note = Note(f"{counts.name!r} counts patients: {count(len(sheet), 'row')} stand for {len(rows):,}.")
    return replace(sheet.take(rows), notes=[*sheet.notes, note])


def _holds_counts(column: Column) -> bool:
    values = column.numbers.values if column.kind == "number" else np.array([np.nan])
    return bool(((values >= 0) & (values % 1 == 0)).all() and values.any())


def ask_about_counts(sheet: Sheet, used: list[str]) -> None:
    """In a table of counts no two rows are alike but for the count, although they have few values to differ in."""
    if len(sheet.columns) > 12:
        return
    for column in sheet.columns.values():
        if column.name in used or not _holds_counts(column) or column.n_values < 3 or time_role(column).score == CLEAR:
            continue
        others = [
            other.codes for other in sheet.columns.values() if other is not column and not other.says("row_number")
        ]
        alike = np.prod([np.sum((np.bincount(codes + 1) / len(sheet)) ** 2) for codes in others])
        by_chance = alike * len(sheet) * (len(sheet) - 1) / 2
        is_body_weight = column.heading.text.startswith("w") and column.numbers.values.min() > 3
        needed = 0.5 if column.says("count") and not is_body_weight else 8
        if by_chance >= needed and row_keys(others).max() + 1 == len(sheet):
            total = count(int(column.numbers.values.sum()), "patient")
            raise Question(
                f"Does {column.name!r} count the patients that each row stands for?",
                "count",
                {f"Yes: there are {total}": {"count": column.name}, "No: each row is one patient": {"count": ""}},
            )
