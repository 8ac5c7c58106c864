"""Endpoints that run from one date to another."""

from collections.abc import Iterator

import numpy as np

from survcore.importer.cells.column import Column
from survcore.importer.outcome.endpoint import Endpoint
from survcore.importer.outcome.event_times import is_marked
from survcore.importer.outcome.roles import WEAK, Role, ends_of_follow_up, is_contact, is_date, is_partial


def date_roles(columns: list[Column]) -> list[Role]:
    return [Role(column, column.description, WEAK, column.description.topic) for column in columns if is_date(column)]


def origins(dates: list[Role]) -> list[str]:
    named = [role.column for role in dates if role.column.says("origin") and not role.topic]
    return [column.name for column in named if column.filled.mean() > 0.5 and not column.says("last_contact", "birth")]


def by_names(status: Role, dates: list[Role]) -> list[Endpoint]:
    """From each time zero to the date of the status's event, or else to the last contact."""
    topic = status.topic or "death"
    about = ("death", topic) if topic == "death from the disease" else (topic,)
    marks = [role for role in dates if role.topic in about or (not role.topic and role.name.has("event"))]
    options = [
        ends if _repeats(mark.column, ends, dates) else (mark.column.name, *ends)
        for mark in marks
        if mark.topic or not mark.column.says("origin")
        for ends in (ends_of_follow_up(mark, dates) if is_partial(mark.column, status.column) else [()])
    ]
    if not options and topic == "death":
        options = [(role.column.name,) for role in dates if not role.topic and is_contact(role)]
    return [
        Endpoint(time, status.column.name, start, status.topic, score=status.score + 1)
        for start in origins(dates)
        for time in options
    ]


def _repeats(mark: Column, ends: tuple[str, ...], dates: list[Role]) -> bool:
    """Whether the last contact is the date of the event wherever that is given, and so also where it is not."""
    contacts = [role.column for role in dates if (role.column.name,) == ends]
    return any((contact.rough_days == mark.rough_days)[is_marked(mark)].all() for contact in contacts)


def by_order(columns: list[Column]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The starts and ends that the order of the dates allows: first a date that only some have with another."""
    dates = [column for column in columns if is_date(column) and not column.says("birth")]
    days = {column.name: column.rough_days for column in dates[:8] if np.isfinite(column.rough_days).any()}
    latest_first = sorted(days, key=lambda name: -np.nanmean(days[name]))
    partial = [name for name in reversed(latest_first) if np.isnan(days[name]).mean() > 0.05]
    ends = [(mark, end) for mark in partial for end in latest_first if end != mark]
    for time in [*ends, *zip(latest_first)]:
        for start in reversed(latest_first):
            spans = np.fmax.reduce([days[name] for name in time]) - days[start]
            if start not in time and (spans >= 0).mean() > 0.8 and np.nanmedian(spans) < 30 * 365:
                yield start, time
