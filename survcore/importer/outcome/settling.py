"""From an endpoint's columns to a complete rule for reading them."""

from dataclasses import replace

import numpy as np

from survcore.cohort.reading import OutcomeRule
from survcore.importer.cells.column import Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.cells.vocabulary import NOTHING
from survcore.importer.choices import Choices
from survcore.importer.messages import Question
from survcore.importer.outcome.clocks import with_clocks
from survcore.importer.outcome.endpoint import Endpoint
from survcore.importer.outcome.entry import find_entry
from survcore.importer.outcome.event_times import no_event_cells
from survcore.importer.outcome.naming import event_name
from survcore.importer.outcome.rows import read_clock, read_outcomes
from survcore.importer.outcome.status import find_coding
from survcore.runtime import InputError


def settle_outcome(sheet: Sheet, endpoint: Endpoint, choices: Choices, rows: np.ndarray) -> OutcomeRule:
    if endpoint.event == endpoint.start or endpoint.event in endpoint.time[len(endpoint.time) > 1 :]:
        raise Question(f"{endpoint.event!r} cannot be both the time and the event. Choose another column.", "event")
    rule = OutcomeRule(endpoint.time, endpoint.event, endpoint.start, find_entry(sheet, endpoint, choices, rows))
    if rule.entry in (*rule.time, rule.event):
        raise Question(f"{rule.entry!r} cannot be both the entry and the outcome. Choose another column.", "entry")
    rule = with_clocks(sheet, rule, rows, choices.date_order, choices.unit)
    if rule.has_status:
        coding = find_coding(sheet, replace(endpoint, start=rule.entry or rule.start), choices, rows)
        rule = with_statuses(rule, sheet[rule.event], coding.events, coding.competing)
        rule = replace(rule, blank_is_censored=coding.blank_is_censored)
    name = event_name(sheet[rule.event], rule, endpoint.topic)
    of_death = len(rule.time) > 1 and sheet[rule.time[0]].description.topic == "death"
    rule = replace(rule, name=name, first_time_ends_all=of_death and name not in ("death", "event"))
    return with_blanks(sheet, replace(rule, unclear_event=choices.unclear_event))


def with_blanks(sheet: Sheet, rule: OutcomeRule) -> OutcomeRule:
    """With this file's ways of writing that nothing happened."""
    column = sheet[rule.event]
    if not rule.has_status:
        found = no_event_cells(column, read_clock(column, rule.clocks[rule.event]), rule.dated)
    else:
        gaps = column.written_gaps if rule.blank_is_censored else []
        found = tuple(text for text in gaps if text.lower() in NOTHING or len(gaps) == 1)
    return replace(rule, no_event_cells=tuple(dict.fromkeys(filter(None, rule.no_event_cells + found))))


def with_competing_deaths(
    sheet: Sheet, rule: OutcomeRule, offered: list[Endpoint], choices: Choices, rows: np.ndarray
) -> OutcomeRule:
    """A relapse cannot follow death, so where the file's deaths end the follow-up for one, they compete with it."""
    includes_death = rule.name in ("death", "event", "first event") or "or death" in rule.name
    if includes_death or choices.competing_values is not None or rule.competing_values or rule.rows:
        return rule
    own = read_outcomes(sheet, rule)
    for endpoint in offered:
        if (
            endpoint.sure
            and endpoint.topic == "death"
            and endpoint.event != rule.event
            and endpoint.start == rule.start
        ):
            try:
                deaths = settle_outcome(sheet, endpoint, Choices(entry="", date_order=rule.date_order), rows)
            except InputError:
                continue
            found = read_outcomes(sheet, deaths)
            died = rows & found.event & ~own.event & (own.faults == "")
            if deaths.name == "death" and died.any() and (found.time == own.time)[died].mean() > 0.5:
                return replace(rule, competing_deaths=deaths)
    return rule


def with_statuses(
    rule: OutcomeRule, status: Column, events: list[str] | None, competing: list[str] | None
) -> OutcomeRule:
    """Every other value is censored."""
    events, competing = status.levels_for(events), status.levels_for(competing)
    censored = tuple(level for level in status.labels.levels if level not in events + competing)
    return replace(rule, event_values=tuple(events), competing_values=tuple(competing), censored_values=censored)
