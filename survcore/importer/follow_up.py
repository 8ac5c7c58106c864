"""Each row's time and event, by a recipe that is the same for a cohort and for its new patients."""

from typing import NamedTuple

import numpy as np

from survcore.cohort.cohort import Recipe
from survcore.cohort.time_scale import DAYS_IN
from survcore.cohort.wording import listing
from survcore.importer.column import Column
from survcore.importer.dates import find_order, to_days
from survcore.importer.endpoints import Endpoint
from survcore.importer.messages import Question, quoted
from survcore.importer.roles import is_date, time_role
from survcore.importer.table import Table
from survcore.importer.vocabulary import meaning_of, parse_name
from survcore.runtime import InputError


class FollowUp(NamedTuple):
    time: np.ndarray
    event: np.ndarray
    competing: np.ndarray  # a label, or ""
    faults: np.ndarray  # why the row has no outcome, or ""
    entry: np.ndarray | None = None


NO_ENTRY, EARLY_EXIT = "has no time of entry", "ends no later than it enters"
NO_STATUS, NO_TIME, BAD_TIME, NEGATIVE = "has no status", "has no time", "has an unreadable time", "has a negative time"


def read_follow_up(table: Table, recipe: Recipe) -> FollowUp:
    columns = [table[name] for name in recipe.time]
    readings = [_clock(column, recipe) for column in columns]
    unreadable = np.any([np.isnan(values) & column.filled for values, column in zip(readings, columns, strict=True)], 0)
    status = table[recipe.event]
    if recipe.event == recipe.time[0]:
        event, known, competing = status.filled.copy(), np.ones(len(table), bool), np.full(len(table), "", object)
        for row in np.flatnonzero(event & np.isnan(readings[0])):  # "Alive" in place of a date of death
            event[row] = meaning_of(status.texts[row].as_py()) not in ("censored", "no")
    else:
        event, known = status.holds(own_levels(status, recipe.event_values)), status.filled | recipe.blank_is_censored
        competing = np.where(status.holds(own_levels(status, recipe.competing_values)), status.by_row(), "")

    time = readings[0]
    if len(readings) > 1:
        ended = event | ((competing != "") & ~np.isnan(time))
        time = np.where(ended, time, np.fmax.reduce(readings[1:]))
    if recipe.start:
        origin = _clock(table[recipe.start], recipe)
        unreadable |= np.isnan(origin) & table[recipe.start].filled
        time = np.round(time - origin, 8)
    tests = [~known, np.isnan(time) & unreadable, np.isnan(time), time < 0]
    faults = np.array(["", NO_STATUS, BAD_TIME, NO_TIME, NEGATIVE], object)[np.select(tests, [1, 2, 3, 4])]
    entry = None
    if recipe.entry:
        entry = (_clock(table[recipe.entry], recipe) - (origin if recipe.start else 0)).clip(min=0)
        faults[(faults == "") & np.isnan(entry)] = NO_ENTRY
        faults[(faults == "") & (entry >= time) & (entry > 0)] = EARLY_EXIT
    return FollowUp(time, event, competing, faults, entry)


def own_levels(column: Column, values: tuple[str, ...]) -> list[str]:
    return [level for value in values if (level := column.level(value))]


def read_dates(column: Column, order: str | None) -> np.ndarray:
    texts, rows = column.spellings
    return np.array([*(to_days(text, order) for text in texts.to_pylist()), np.nan])[rows]


def date_order(table: Table, names: list[str], preferred: str | None = None) -> str | None:
    """The order that the file's dates prove, if these columns need one."""

    def texts(columns: list[Column]) -> list[str]:
        return [text for column in columns if column.kind == "date" for text in column.spellings[0].to_pylist()]

    try:
        return find_order(texts([table[name] for name in names]), preferred)
    except Question:
        return find_order(texts(list(table.columns.values())), preferred)


def uses_dates(table: Table, endpoint: Endpoint) -> bool:
    names = [*endpoint.time, *filter(None, [endpoint.start])]
    dated = [name for name in names if is_date(table[name])]
    if dated and not endpoint.start:
        raise Question(f"{dated[0]!r} holds dates. Choose also the start, the date on which follow-up begins.", "start")
    if dated and (plain := [name for name in names if name not in dated and table[name].kind != "empty"]):
        raise Question(
            f"{dated[0]!r} holds dates, but {plain[0]!r} does not. Choose dates for both, or neither.", "time"
        )
    return bool(dated)


def stated_unit(column: Column) -> str | None:
    in_cells = parse_name(column.numbers.unit).unit if column.kind == "number" else None
    return in_cells or next((name.unit for name in column.names if name.unit), None)


def find_unit(table: Table, time: tuple[str, ...], rows: np.ndarray) -> str | None:
    """From the time's name or cells, a column of units, or two dates that it lies between."""
    if unit := next(filter(None, (stated_unit(table[name]) for name in time)), None):
        return unit
    for column in table.named("time_unit"):
        units = {parse_name(label).unit or "" for label in set(column.by_row()[rows])} - {""}
        if len(units) > 1:
            raise InputError(f"{column.name!r} gives times in {listing(sorted(units))}. Convert them to one unit.")
        if units:
            return units.pop()
    return _unit_by_dates(table, table[time[0]])


def _unit_by_dates(table: Table, time: Column) -> str | None:
    dates = [column for column in table.columns.values() if column.kind == "date"][:8]
    durations = time.numbers.values[:200]
    for order in ("dmy", "mdy"):
        days = [np.array([to_days(text or "", order) for text in column.texts[:200].to_pylist()]) for column in dates]
        for span in (end - start for end in days for start in days):
            for unit, length in DAYS_IN.items():
                if np.mean((span > 0) & (np.abs(durations * length - span) <= 1 + 0.03 * span)) > 0.7:
                    return unit
    return None


def contradictions(table: Table, recipe: Recipe, topic: str, follow_up: FollowUp) -> dict[str, np.ndarray]:
    """For each column that gives a time of the event, the censored rows that have one."""
    found = {}
    censored = ~follow_up.event & (follow_up.competing == "")
    for column in table.columns.values():
        marks_event = column.names[-1].topic == (topic or "death") and (is_date(column) or time_role(column).score)
        if marks_event and (column.name,) != recipe.time and 2 * column.filled[censored].sum() <= censored.sum():
            found[column.name] = censored & column.filled
    return found


def _clock(column: Column, recipe: Recipe) -> np.ndarray:
    """Dates as days; durations in the recipe's unit."""
    if recipe.dated:
        return read_dates(column, recipe.date_order)
    numbers = column.numbers
    if numbers.bounded or any(parse_name(unit).unit for unit in numbers.other_units):
        what = "limits such as '>60'" if numbers.bounded else f"times in {quoted(numbers.other_units)} among others"
        raise InputError(f"{column.name!r} holds {what}. Write every time as a plain number in one unit.")
    values = np.where(
        np.isin(numbers.values, [code for code in column.missing_codes if code > 99]), np.nan, numbers.values
    )
    unit = stated_unit(column)
    converts = unit and recipe.stated_unit and unit != recipe.stated_unit
    return values * DAYS_IN[str(unit)] / DAYS_IN[str(recipe.stated_unit)] if converts else values
