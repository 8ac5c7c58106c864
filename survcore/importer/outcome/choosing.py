"""Settling on one endpoint, or asking which is meant."""

from dataclasses import replace

import numpy as np

from survcore.importer.cells.column import FEW, Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.chance import correlation
from survcore.importer.choices import Choices
from survcore.importer.messages import Question
from survcore.importer.outcome.dated import by_order
from survcore.importer.outcome.endpoint import Endpoint
from survcore.importer.outcome.finding import find_endpoints, unstack
from survcore.importer.outcome.meanings import same_status
from survcore.importer.outcome.roles import (
    LIKELY,
    could_be_status,
    is_cause_of_death,
    is_date,
    is_trait,
    status_role,
    time_role,
)

_MOST_SPANS = 4  # and as many statuses for each, where no name hints at either


def choose_endpoint(sheet: Sheet, choices: Choices, offered: list[Endpoint], id_name: str) -> Endpoint:
    """The endpoint that the user named, completed from the file; by default, overall survival."""
    time = tuple(sheet[name].name for name in choices.time)
    start, event = (sheet[name].name if name else None for name in (choices.start, choices.event))
    fits = [found for found in offered if time in ((), found.time) and event in (None, found.event) and not found.also]
    if time and event:
        topic = status_role(sheet[event]).topic or sheet[time[0]].description.topic
        fits = fits or unstack(sheet, [Endpoint(time, event, topic=topic)])
        fits = [replace(found, start=start, sure=True) for found in fits]
    elif not fits and (time or event):
        fits = find_endpoints(sheet, event, time)
    if start:
        fits = [replace(found, start=start) for found in fits if found.start or time]
    for name, values in sheet.by_own_names(choices.where).items():  # of stacked endpoints, those in the user's rows
        allowed = sheet[name].levels_for(values)
        fits = [found for found in fits if set(found.where.get(name, ())) <= set(allowed)] or fits
    if not (sure := [found for found in fits if found.sure]):
        raise _ask_for_columns(sheet, time, event, fits, id_name)
    main = [found for found in sure if found.topic in ("", "death")]
    first = max(main or sure, key=lambda found: found.score)
    rivals = [found for found in main if found.score == first.score] if main else sure
    if any(not _same(sheet, first, rival) for rival in rivals if rival.where == first.where):
        answers = {str(found): found.keywords() for found in rivals + sure}
        raise Question("More than one time zero, follow-up time or event could be meant.", "event", answers)
    return first


def _same(sheet: Sheet, one: Endpoint, other: Endpoint) -> bool:
    """Whether two endpoints differ only in wording, coding or unit."""
    first, second = (found.rough_times(sheet) for found in (one, other))
    with np.errstate(all="ignore"):
        differences = np.abs(first / np.fmax.reduce(first) - second / np.fmax.reduce(second))
    return same_status(sheet, one.event, other.event) and not (differences > 0.01).any()


def _ask_for_columns(
    sheet: Sheet, time: tuple[str, ...], event: str | None, unsure: list[Endpoint], id_name: str
) -> Question:
    """No name settles it, so whatever the values allow is offered."""
    columns = [column for column in sheet.outer_columns() if column.name not in (*time, event, id_name)]
    durations = sorted(_possible_times(columns), key=lambda column: -_time_hint(column))
    n_named = sum(_time_hint(column) > 0 for column in durations)
    spans: list[tuple[str | None, tuple[str, ...]]] = [(None, (column.name,)) for column in durations]
    if time:
        spans = [(None, time)]
    elif not n_named:
        spans = [*by_order(columns), *spans]
    flags = [column for column in columns if could_be_status(column) and column.n_values <= 4 and not is_trait(column)]
    flags = [flag for flag in flags if np.ptp(flag.codes)]
    likely = [event] if event else [column.name for column in flags if _status_hint(column) >= LIKELY]
    ways = list(unsure)
    for start, ends in spans[: None if likely else n_named or _MOST_SPANS]:
        # Events and censorings seldom come at the same times.
        rough = Endpoint(ends, "", start).rough_times(sheet)
        hints = {flag.name: _status_hint(flag) + abs(correlation(rough, flag.codes)) for flag in flags}
        statuses = likely or [*ends[:-1], *sorted(hints, key=hints.__getitem__, reverse=True)]
        ways += [Endpoint(ends, status, start) for status in statuses[: None if time or n_named == 1 else _MOST_SPANS]]
    answers = {str(found): found.keywords() for found in ways}
    if not (time or likely or n_named == 1):
        answers |= {f"{column.name}, with another event": {"time": column.name} for column in durations}
    return Question(
        "It is not clear which column holds the follow-up time, and which says who had the event. Survival analysis "
        "needs each patient's time to the event or last contact, or the dates that it runs between. Any columns can be "
        "named as the time, the start and the event.",
        "time",
        answers,
    )


def _status_hint(column: Column) -> int:
    return status_role(column).score + LIKELY * is_cause_of_death(column)


def _time_hint(column: Column) -> int:
    return time_role(column).score + any(name.unit and not name.rest for name in column.names)


def _possible_times(columns: list[Column]) -> list[Column]:
    numbers = [column for column in columns if column.kind == "number" and not is_date(column)]
    ages = sorted(
        (column for column in numbers if column.says("age") and column.n_values > FEW),
        key=lambda age: np.nanmean(age.numbers.values),
    )
    exits = [age for age in ages[1:] if (age.numbers.values > ages[0].numbers.values).mean() > 0.5]
    return exits + [column for column in numbers if time_role(column).score >= LIKELY or _nears_zero(column)]


def _nears_zero(column: Column) -> bool:
    """Some patients always leave early, so times reach down towards zero as no blood pressure or year does."""
    values = column.numbers.values[column.filled]
    low, high = np.nanquantile(values, [0.02, 0.98])
    spread = column.n_values > min(FEW, len(values) / 2) and 0 <= low < high / 3 and (values == 0).mean() < 0.15
    return spread and column.filled.mean() > 0.5 and not column.says("age", "identifier", "row_number", "trait")
