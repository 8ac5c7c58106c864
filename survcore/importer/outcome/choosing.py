"""Settling on one endpoint, or asking which is meant."""

from dataclasses import replace
from typing import Any

import numpy as np

from survcore.cohort.reading import OutcomeRule
from survcore.cohort.wording import count
from survcore.importer.cells.column import FEW, Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.cells.vocabulary import NOTHING
from survcore.importer.chance import correlation
from survcore.importer.choices import Choices
from survcore.importer.outcome.clocks import with_clocks
from survcore.importer.outcome.endpoint import Endpoint
from survcore.importer.outcome.entry import find_entry
from survcore.importer.outcome.finding import by_order, find_endpoints, unstack
from survcore.importer.outcome.notes import event_name
from survcore.importer.outcome.roles import (
    LIKELY,
    could_be_status,
    is_cause_of_death,
    is_date,
    is_trait,
    no_event_cells,
    status_role,
    time_role,
)
from survcore.importer.outcome.rows import read_clock, read_outcomes
from survcore.importer.outcome.status import same_status, with_coding
from survcore.importer.questions import Question
from survcore.runtime import InputError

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


def settle_outcome(sheet: Sheet, endpoint: Endpoint, choices: Choices, rows: np.ndarray) -> OutcomeRule:
    if endpoint.event == endpoint.start or endpoint.event in endpoint.time[len(endpoint.time) > 1 :]:
        raise Question(f"{endpoint.event!r} cannot be both the time and the event. Choose another column.", "event")
    rule = OutcomeRule(endpoint.time, endpoint.event, endpoint.start, find_entry(sheet, endpoint, choices, rows))
    if rule.entry in (*rule.time, rule.event):
        raise Question(f"{rule.entry!r} cannot be both the entry and the outcome. Choose another column.", "entry")
    rule = with_clocks(sheet, rule, rows, choices.date_order, choices.unit)
    if rule.has_status:
        rule = with_coding(sheet, rule, endpoint, choices, rows)
    name = event_name(sheet[rule.event], rule, endpoint.topic)
    of_death = len(rule.time) > 1 and sheet[rule.time[0]].description.topic == "death"
    rule = replace(rule, name=name, first_time_ends_all=of_death and name not in ("death", "event"))
    return with_blanks(sheet, replace(rule, unclear_event=choices.unclear_event, competing_first=True))


def with_blanks(sheet: Sheet, rule: OutcomeRule) -> OutcomeRule:
    """With this file's ways of writing that nothing happened."""
    column = sheet[rule.event]
    if not rule.has_status:
        found = no_event_cells(column, read_clock(column, rule.clocks[rule.event]), rule.dated)
    else:
        gaps = column.written_gaps if rule.blank_is_censored else []
        found = tuple(text for text in gaps if text.lower() in NOTHING or len(gaps) == 1)
    return replace(rule, no_event_cells=tuple(dict.fromkeys(filter(None, rule.no_event_cells + found))))


def find_deaths(
    sheet: Sheet, rule: OutcomeRule, offered: list[Endpoint], rows: np.ndarray, **coding: Any
) -> OutcomeRule | None:
    """The file's deaths, beside an endpoint that is something else.

    If they have no time that can be compared with its own, they are taken to end its follow-up. An open coding gets
    its likeliest answer, unless `coding` is given.
    """
    if rule.name == "death" or rule.rows:
        return None
    roles = [role for role in map(status_role, sheet.outer_columns()) if role.score >= LIKELY]
    untimed = [Endpoint(rule.time[1:] or rule.time, role.column.name, rule.start, role.topic) for role in roles]
    for endpoint in offered + untimed:
        if endpoint.topic != "death" or not endpoint.sure or same_status(sheet, endpoint.event, rule.event):
            continue
        try:
            deaths = settle_outcome(sheet, endpoint, Choices(entry="", date_order=rule.date_order, **coding), rows)
        except InputError as problem:
            if not coding and isinstance(problem, Question) and problem.topic == "event_values":
                return find_deaths(sheet, rule, offered, rows, **next(iter(problem.answers.values())))
            continue
        comparable = bool(deaths.unit) == bool(rule.stated_unit or rule.dated) or not deaths.has_status
        if deaths.name == "death" and comparable and not (rule.start and deaths.start not in (None, rule.start)):
            return deaths
    return None


def ask_about_deaths(sheet: Sheet, rule: OutcomeRule, deaths: OutcomeRule) -> None:
    """Whatever the endpoint is called, those who died without it can no longer have it."""
    own, competed = (read_outcomes(sheet, each) for each in (rule, replace(rule, competing_deaths=deaths)))
    if n_died := ((competed.competing != "") & (own.competing == "") & (own.faults == "")).sum():
        part = Endpoint(deaths.time, deaths.event, deaths.start).keywords()
        unit = {"unit": deaths.unit} if deaths.unit and not rule.unit else {}
        raise Question(
            f"By {deaths.event!r}, {count(n_died, 'patient')} died without the event in {rule.event!r}. Do those "
            "deaths compete with it? Censoring them overstates the risk.",
            "competing_event",
            {"Yes: they compete": {"competing_event": [part]} | unit, "No: censor them": {"competing_event": []}},
        )


def with_competing_deaths(
    sheet: Sheet, rule: OutcomeRule, offered: list[Endpoint], choices: Choices, rows: np.ndarray
) -> OutcomeRule:
    """For a second file, whose deaths compete unless the user has said which statuses do."""
    if choices.competing_values is not None or "or death" in rule.name:
        return rule
    return replace(rule, competing_deaths=find_deaths(sheet, rule, offered, rows, event_values=None))
