"""Endpoints that run from one date to another."""

from itertools import permutations

import numpy as np

from survcore.importer.cells.column import Column
from survcore.importer.cells.vocabulary import meaning_of
from survcore.importer.outcome.endpoint import Endpoint
from survcore.importer.outcome.event_times import is_marked
from survcore.importer.outcome.roles import LIKELY, WEAK, Role, ends_of_follow_up, is_contact, is_date, is_partial


def date_roles(columns: list[Column]) -> list[Role]:
    return [Role(column, column.description, WEAK, column.description.topic) for column in columns if is_date(column)]


def origins(dates: list[Role]) -> list[Role]:
    return [
        role
        for role in dates
        if role.column.says("origin") and not (role.topic or role.column.says("last_contact", "birth"))
        if role.column.filled.mean() > 0.5
    ]


def from_dates(status: Role, dates: list[Role], by_order: bool = True) -> list[Endpoint]:
    if status.score < LIKELY:
        return []
    topic = status.topic or "death"
    about = ("death", topic) if topic == "death from the disease" else (topic,)
    marks = [role for role in dates if role.topic in about or (not role.topic and role.name.has("event"))]
    marks = [role for role in marks if role.topic or not role.column.says("origin")]  # "Time to event origin date"
    options: list[tuple[str, ...]] = []
    for mark in marks:
        for ends in ends_of_follow_up(mark, dates) if is_partial(mark.column, status.column) else [()]:
            options.append(ends if _repeats_mark(mark, ends, dates) else (mark.column.name, *ends))
    if not marks and topic == "death":
        options = [(role.column.name,) for role in dates if not role.topic and is_contact(role)]
    found = [
        Endpoint(time, status.column.name, origin.column.name, status.topic, score=status.score + 1)
        for origin in origins(dates)
        for time in options
    ]
    return found or (_by_order(status, dates, options) if by_order else [])


def _repeats_mark(mark: Role, ends: tuple[str, ...], dates: list[Role]) -> bool:
    """Whether the last contact is the date of the event wherever that is given, and so also where it is not."""
    contact = next((role.column for role in dates if (role.column.name,) == ends), None)
    return contact is not None and bool((contact.rough_days == mark.column.rough_days)[is_marked(mark.column)].all())


def _by_order(status: Role, dates: list[Role], options: list[tuple[str, ...]]) -> list[Endpoint]:
    """Where the names do not tell, the dates' order suggests the ends, and the user confirms them."""
    columns = [role.column for role in dates[:12] if not role.column.says("birth")]
    if len(columns) < 2 or (status.topic not in ("", "death") and not options):
        return []
    days = {column.name: column.rough_days for column in columns}
    if not options:
        marks = [column.name for column in columns if is_partial(column, status.column)]
        full = [name for name in days if name not in marks and not np.isnan(days[name]).all()]
        last = sorted(full, key=lambda name: -np.nanmean(days[name]))
        pairs = [
            (one, other)
            for one in marks
            for other in marks
            if (np.isnan(days[one]) ^ np.isnan(days[other])).mean() > 0.9
        ]
        pairs = [pair for pair in pairs if _dates_the_events(days[pair[0]], status)]
        options = [*pairs] or [(mark, *last[:1]) for mark in marks[:3]] or [*zip(last[:1])]
    return [
        Endpoint(time, status.column.name, start, status.topic, score=status.score, sure=False)
        for time in options
        if set(time) <= set(days)
        for start in days
        if start not in time and _precedes(days[start], np.fmax.reduce([days[name] for name in time]))
    ]


def marks_by_order(dates: list[Role]) -> list[Endpoint]:
    """With no status: a date that only some have, and another that follows the rest for about as long."""
    days = {role.column.name: role.column.rough_days for role in dates[:8] if not role.column.says("birth")}
    found = []
    for start, mark, contact in permutations(days, 3):
        marked = ~np.isnan(days[mark])
        if 0 < marked.mean() < 0.95 and _precedes(days[start][marked], days[mark][marked]):
            spans = (days[mark] - days[start])[marked], (days[contact] - days[start])[~marked]
            if (
                _precedes(days[start][~marked], days[contact][~marked])
                and np.nanmedian(spans[1]) > np.nanmedian(spans[0]) / 2
            ):
                found.append(Endpoint((mark, contact), mark, start, sure=False))
    return found


def _dates_the_events(days: np.ndarray, status: Role) -> bool:
    """Whether these dates belong to the rows that the status most likely marks as events."""
    column = status.column
    events = [level for level in column.labels.levels if meaning_of(level) in ("death", "event", "yes")]
    return bool(not events or np.isnan(days[column.holds(events)]).mean() < 0.5)


def _precedes(start: np.ndarray, end: np.ndarray) -> bool:
    """For nearly everyone, and by less than a lifetime."""
    spans = (end - start)[~np.isnan(end - start)]
    return bool(len(spans) > len(start) / 2 and (spans >= 0).mean() > 0.9 and 0 < np.median(spans) < 30 * 365)
