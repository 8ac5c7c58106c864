"""Settling on one endpoint, or asking which is meant."""

from dataclasses import replace

import numpy as np

from survcore.importer.choices import Choices
from survcore.importer.endpoints import Endpoint, endpoints_for_time, find_endpoints, unstack
from survcore.importer.messages import Question, quoted
from survcore.importer.roles import LIKELY, status_role, time_role
from survcore.importer.table import Table


def choose_endpoint(table: Table, choices: Choices, offered: list[Endpoint]) -> Endpoint:
    """The endpoint that the user named, completed from the file; by default, overall survival."""
    time = tuple(table[name].name for name in choices.time)
    start, event = (table[name].name if name else None for name in (choices.start, choices.event))
    where = {table[name].name: values for name, values in choices.where.items()}
    if time and event:
        topic = status_role(table[event]).topic or table[time[0]].names[-1].topic
        fits = [found for found in offered if (found.time, found.event, found.start) == (time, event, start)]
        fits = fits or unstack(table, [Endpoint(time, event, start, topic)])
    elif event:
        fits = [found for found in offered if found.event == event] or find_endpoints(table, table[event])
    elif time:
        fits = [found for found in offered if found.time == time] or endpoints_for_time(table, time)
    else:
        fits = offered
    if start:
        fits = [replace(found, start=start) for found in fits if found.start or time]
    fits = _within(table, fits, where)
    if not fits:
        raise _nothing_found(table, bool(time), bool(event))
    main = [found for found in fits if found.topic in ("", "death")]
    first = max(main or fits, key=lambda found: found.score)
    rivals = [found for found in main if found.score == first.score] if main else fits
    if any(not _same(table, first, rival) for rival in rivals if rival.where == first.where or not first.where):
        answers = {str(found): found.keywords() for found in fits}
        raise Question("More than one time and event could be meant.", "event", answers)
    return first


def _within(table: Table, endpoints: list[Endpoint], where: dict[str, list[str]]) -> list[Endpoint]:
    """Of stacked endpoints, those that the user's subgroup allows."""
    allowed = {name: {table[name].level(value) for value in values} for name, values in where.items()}
    inside = [
        found
        for found in endpoints
        if all(values[0] in allowed.get(name, values) for name, values in found.where.items())
    ]
    return inside or endpoints


def _same(table: Table, one: Endpoint, other: Endpoint) -> bool:
    """Whether two endpoints differ only in wording, coding or unit."""
    first, second = table[one.event].codes, table[other.event].codes
    pairs = len(np.unique((first + 1) * (second.max() + 2) + second + 1))
    if one.event != other.event and not pairs == len(np.unique(first)) == len(np.unique(second)):
        return False
    if (one.time, one.start) == (other.time, other.start):
        return True
    if one.start or other.start or len(one.time + other.time) > 2:
        return False
    a, b = (table[endpoint.time[0]].numbers.values for endpoint in (one, other))
    with np.errstate(all="ignore"):
        return bool(np.nanmax(np.abs(a / np.nanmax(a) - b / np.nanmax(b)), initial=0) < 0.01)


def _nothing_found(table: Table, has_time: bool, has_event: bool) -> Question:
    columns = list(table.columns.values())
    flags = [column.name for column in columns if column.kind != "empty" and column.n_values <= 4]
    if has_time or (not has_event and any(time_role(column).score >= LIKELY for column in columns)):
        hint = f" The candidates: {quoted(flags)}." if flags else ""
        return Question(
            f"No column clearly says who had the event at the follow-up time. Choose the event.{hint}", "event"
        )
    numbers = [column.name for column in columns if column.kind in ("number", "date") and column.name not in flags]
    hint = f" The candidates: {quoted(numbers)}." if numbers else ""
    return Question(
        "No column clearly holds the follow-up time. Survival analysis needs each patient's time to the event or "
        f"last contact, or the dates that it runs between. Choose the time, or add it to the file.{hint}",
        "time",
    )
