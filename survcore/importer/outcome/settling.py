"""From an endpoint's columns to a complete rule for reading them."""

from dataclasses import replace
from typing import Any

import numpy as np

from survcore.cohort.reading import OutcomeRule
from survcore.cohort.wording import count
from survcore.importer.cells.sheet import Sheet
from survcore.importer.cells.vocabulary import NOTHING
from survcore.importer.choices import Choices
from survcore.importer.messages import Question
from survcore.importer.outcome.clocks import with_clocks
from survcore.importer.outcome.endpoint import Endpoint
from survcore.importer.outcome.entry import find_entry
from survcore.importer.outcome.event_times import no_event_cells
from survcore.importer.outcome.meanings import same_status
from survcore.importer.outcome.naming import event_name
from survcore.importer.outcome.roles import LIKELY, status_role
from survcore.importer.outcome.rows import read_clock, read_outcomes
from survcore.importer.outcome.status import with_coding
from survcore.runtime import InputError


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
