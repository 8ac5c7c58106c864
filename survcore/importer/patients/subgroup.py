"""Keeping the rows of one endpoint, or the patients of a subgroup."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date

import numpy as np

from survcore.cohort import Note
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.cohort.reading import Subgroup
from survcore.cohort.wording import count, listing
from survcore.importer.cells.column import Column, without
from survcore.importer.cells.sheet import Sheet
from survcore.importer.choices import Choices
from survcore.importer.outcome.clocks import date_order, date_rule
from survcore.importer.outcome.roles import is_date
from survcore.importer.outcome.rows import read_clock
from survcore.importer.patients.repeats import varies_within
from survcore.importer.patients.roster import Roster
from survcore.importer.questions import quoted
from survcore.runtime import InputError


def _conditions(sheet: Sheet, subgroup: Subgroup) -> Iterator[tuple[str, np.ndarray]]:
    """Each in words that name no rare value, with the rows that meet it."""
    for name, values in subgroup.where.items():
        column = sheet[name]
        levels = column.levels_for(values)
        sizes = column.sizes()
        words = [level if sizes[level] >= SMALLEST_SHARED else "a rare value" for level in levels]
        yield f"{column.name} is {' or '.join(dict.fromkeys(words or values))}", column.holds(levels)
    for name, ends in subgroup.between.items():
        column = sheet[name]
        if any(isinstance(end, str) for end in ends):
            numbers, sides = _days(sheet, column, subgroup.date_order), ("on or after {}", "on or before {}")
        elif column.kind == "number":
            numbers = without(column.numbers.values, subgroup.codes.get(name, ()))
            sides = ("at least {:.12g}", "at most {:.12g}")
        else:
            raise InputError(f"{column.name!r} does not hold numbers. Choose some of its values, or a range of dates.")
        limits = [side.format(end) for side, end in zip(sides, ends, strict=True) if end is not None]
        low, high = (date.fromisoformat(end).toordinal() if isinstance(end, str) else end for end in ends)
        inside = (numbers >= (-np.inf if low is None else low)) & (numbers <= (np.inf if high is None else high))
        yield f"{column.name} is {' and '.join(limits) or 'known'}", inside


def _days(sheet: Sheet, column: Column, order: str | None) -> np.ndarray:
    """Without the time of day, so that a range's last day counts whole."""
    if not is_date(column):
        raise InputError(f"{column.name!r} does not hold dates. Give a range of numbers, or some of its values.")
    return np.floor(read_clock(column, date_rule(column, date_order(sheet, [column], order))))


def rows_where(sheet: Sheet, where: Mapping[str, Sequence[str]]) -> np.ndarray:
    """Those that have one of its values in each of these columns."""
    holds = (sheet[name].holds(sheet[name].levels_for(values)) for name, values in where.items())
    return np.all([np.ones(len(sheet), bool), *holds], 0)


def restrict(roster: Roster, subgroup: Subgroup, judged_by: np.ndarray | slice = slice(None)) -> str:
    """Returns the subgroup in words. `judged_by` has, for each row, the row whose values decide."""
    rules = dict(_conditions(roster.sheet, subgroup))
    for rule, inside in rules.items():
        outside = roster.exclude(~inside[judged_by], f"is outside the rows where {rule}")
        roster.notes.append(Note(f"Only rows where {rule} are used; {count(outside.sum(), 'row')} left out."))
    if not roster.kept.any():
        raise InputError(f"No row is left where {listing(rules)}. Widen the subgroup.")
    return " and ".join(rules)


def split_where(sheet: Sheet, choices: Choices, id_name: str) -> tuple[dict[str, tuple[str, ...]], Subgroup]:
    """Of the user's conditions, those that pick among a patient's rows, and those that pick among patients."""
    rows: dict[str, tuple[str, ...]] = {}
    where: dict[str, tuple[str, ...]] = {}
    for name, values in choices.where.items():
        column = sheet[name]
        if not all(levels := tuple(column.level(value) or "" for value in values)) or not levels:
            raise InputError(f"Choose values that {column.name!r} has: {quoted(column.labels.levels)}.")
        varies = id_name and varies_within(sheet[id_name].codes, column, sheet[id_name].codes >= 0)
        (rows if varies or column.says("stacked") else where)[column.name] = levels
    between = {sheet[name].name: tuple(ends) for name, ends in choices.between.items()}
    codes = {name: tuple(sheet[name].missing_codes) for name in between if sheet[name].kind == "number"}
    return rows, Subgroup(where, between, codes, choices.date_order)


def population_notes(roster: Roster) -> Iterator[Note]:
    """ADaM marks the patients who belong to each analysis population, and leaves the choice to the analyst."""
    for column in roster.sheet.outer_columns():
        if column.says("population") and (outside := (roster.kept & ~column.holds(["Y"])).sum()) and column.level("Y"):
            yield Note(
                f"{column.name!r} is not Y for {count(outside, 'patient')}, who are included. To analyse that "
                "population alone, choose it as a subgroup.",
                "warning",
            )
