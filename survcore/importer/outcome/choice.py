"""Settling on one endpoint, or asking which is meant."""

from dataclasses import replace

import numpy as np

from survcore.importer.cells.column import FEW, Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.choices import Choices
from survcore.importer.messages import SHOWN, Question, quoted
from survcore.importer.outcome.endpoint import Endpoint
from survcore.importer.outcome.entry import between_ages, with_entries
from survcore.importer.outcome.finding import endpoints_for_time, find_endpoints, unstack
from survcore.importer.outcome.roles import LIKELY, could_be_status, is_date, is_trait, status_role, time_role


def choose_endpoint(sheet: Sheet, choices: Choices, offered: list[Endpoint], id_name: str) -> Endpoint:
    """The endpoint that the user named, completed from the file; by default, overall survival."""
    time = tuple(sheet[name].name for name in choices.time)
    start, event = (sheet[name].name if name else None for name in (choices.start, choices.event))
    where = {sheet[name].name: values for name, values in choices.where.items()}
    offered = [found for found in offered if not found.also]
    if time and event:
        topic = status_role(sheet[event]).topic or sheet[time[0]].names[-1].topic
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
        raise _nothing_found(sheet, time, event, fits, id_name)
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


def _nothing_found(
    sheet: Sheet, time: tuple[str, ...], event: str | None, unsure: list[Endpoint], id_name: str
) -> Question:
    """Offers only what the values allow."""
    if unsure := unsure or ([] if time else between_ages(sheet, event)):
        answers = {str(found): found.keywords() for found in unsure}
        return Question("Which of these is the follow-up time, and the event at its end?", "time", answers)
    columns = [column for column in sheet.outer_columns(400) if column.name not in (*time, event, id_name)]
    named = [column for column in columns if time_role(column).score >= LIKELY]
    if time or (named and not event):
        flags = [
            column for column in columns if could_be_status(column) and column.n_values <= 4 and column not in named
        ]
        flags = [
            column for column in flags if not is_trait(column) and (column.n_values > 1 or not column.filled.all())
        ]
        flags.sort(key=lambda column: (-status_role(column).score, column.n_values))
        text = (
            "No column clearly says who had the event at the follow-up time. Choose the event, or add it to the file."
        )
        chosen = {"time": named[0].name} if len(named) == 1 and not time else {}
        return Question(text, "event", {column.name: chosen | {"event": column.name} for column in flags[:SHOWN]})
    times = sorted(filter(_could_be_time, columns), key=lambda column: -time_role(column).score)
    dated = sum(map(is_date, columns)) > 1
    return Question(
        "No column clearly holds the follow-up time. Survival analysis needs each patient's time to the event or "
        "last contact, or the dates that it runs between. Choose the time, or add it to the file."
        + " With dates, choose the start, the date of the event and the date of last contact."
        * dated,
        "time",
        {column.name: {"time": column.name} for column in times[:SHOWN]},
    )


def _could_be_time(column: Column) -> bool:
    if (
        column.kind != "number"
        or is_date(column)
        or any(map(column.says, ("age", "identifier", "row_number", "trait")))
    ):
        return False
    values = column.numbers.values[column.filled]
    low, high = np.nanquantile(values, [0.02, 0.98])
    # Some patients always leave early, so times reach down towards zero as no blood pressure or year does.
    spread = column.n_values > min(FEW, len(values) / 2) and 0 <= low < high / 3 and (values == 0).mean() < 0.15
    return bool(spread and column.filled.mean() > 0.5)
