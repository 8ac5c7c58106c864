"""Settling on one endpoint, or asking which is meant."""

from dataclasses import replace

import numpy as np

from survcore.importer.cells.sheet import Sheet
from survcore.importer.choices import Choices
from survcore.importer.messages import Question, quoted
from survcore.importer.outcome.candidates import ask_for_columns
from survcore.importer.outcome.endpoint import Endpoint
from survcore.importer.outcome.entry import with_entries
from survcore.importer.outcome.finding import endpoints_for_time, find_endpoints, unstack
from survcore.importer.outcome.roles import status_role


def choose_endpoint(sheet: Sheet, choices: Choices, offered: list[Endpoint], id_name: str) -> Endpoint:
    """The endpoint that the user named, completed from the file; by default, overall survival."""
    time = tuple(sheet[name].name for name in choices.time)
    start, event = (sheet[name].name if name else None for name in (choices.start, choices.event))
    where = sheet.by_own_names(choices.where)
    offered = [found for found in offered if not found.also]
    if time and event:
        topic = status_role(sheet[event]).topic or sheet[time[0]].description.topic
        fits = [found for found in offered if (found.time, found.event, found.start) == (time, event, start)]
        fits = fits or unstack(sheet, [Endpoint(time, event, start, topic)])
    elif event:
        fits = [found for found in offered if found.event == event] or find_endpoints(sheet, sheet[event])
    elif time:
        fits = [found for found in offered if found.time == time] or endpoints_for_time(sheet, time)
    else:
        fits = offered
    if start:
        fits = [replace(found, start=start) for found in fits if found.start or time]
    fits = _within(sheet, fits, where)
    if time and event:
        fits = [replace(found, sure=True) for found in fits]
    if not any(found.sure for found in fits):
        raise ask_for_columns(sheet, time, event, fits, id_name)
    fits = [found for found in fits if found.sure]
    main = [found for found in fits if found.topic in ("", "death")]
    first = max(main or fits, key=lambda found: found.score)
    rivals = [found for found in main if found.score == first.score] if main else fits
    if any(not _same(sheet, first, rival) for rival in rivals if rival.where == first.where or not first.where):
        ways = with_entries(sheet, sorted(fits, key=lambda found: found not in rivals))
        raise Question(_what_differs(rivals), "event", {str(found): found.keywords() for found in ways})
    return first


def _what_differs(rivals: list[Endpoint]) -> str:
    if len({(found.time, found.event) for found in rivals}) == 1:
        return "On which date does follow-up begin?"
    first, second, *_ = (set(found.time) for found in rivals)
    if first < second:
        return (
            f"{quoted(sorted(second - first))} is the same for nearly everyone. Does follow-up end at each patient's "
            "last contact, or were deaths traced for everyone until then?"
        )
    return "More than one time and event could be meant."


def _within(sheet: Sheet, endpoints: list[Endpoint], where: dict[str, list[str]]) -> list[Endpoint]:
    """Of stacked endpoints, those that the user's subgroup allows."""
    allowed = {name: {sheet[name].level(value) for value in values} for name, values in where.items()}
    inside = [
        found
        for found in endpoints
        if all(values[0] in allowed.get(name, values) for name, values in found.where.items())
    ]
    return inside or endpoints


def _same(sheet: Sheet, one: Endpoint, other: Endpoint) -> bool:
    """Whether two endpoints differ only in wording, coding or unit."""
    first, second = sheet[one.event].codes, sheet[other.event].codes
    pairs = len(np.unique((first + 1) * (second.max() + 2) + second + 1))
    if one.event != other.event and not pairs == len(np.unique(first)) == len(np.unique(second)):
        return False
    if (one.time, one.start) == (other.time, other.start):
        return True
    if one.start or other.start or len(one.time + other.time) > 2:
        return False
    a, b = (sheet[endpoint.time[0]].numbers.values for endpoint in (one, other))
    with np.errstate(all="ignore"):
        return bool(np.nanmax(np.abs(a / np.nanmax(a) - b / np.nanmax(b)), initial=0) < 0.01)
