"""Settling on one endpoint, or asking which is meant."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from survcore.cohort.reading import OutcomeRule
from survcore.cohort.wording import count
from survcore.importer.cells.sheet import Sheet
from survcore.importer.cells.vocabulary import NOTHING, meaning_of
from survcore.importer.choices import Choices
from survcore.importer.outcome.clocks import with_clocks
from survcore.importer.outcome.entry import find_entry
from survcore.importer.outcome.finding import Endpoint, find_endpoints, possible_endpoints
from survcore.importer.outcome.notes import event_name
from survcore.importer.outcome.roles import LIKELY, LIVING, is_placeholder, status_role
from survcore.importer.outcome.rows import read_clock, read_outcomes
from survcore.importer.outcome.status import same_status, with_coding
from survcore.importer.patients.roster import rows_where
from survcore.importer.questions import Question
from survcore.runtime import InputError

_NO_DATE = re.compile(r"[0/.\-: t]+|[9/.\-: ]{6,}|.*\b(?:9999|2999|0001|1753|1800)\b.*|#n/a|-\d+|9{3,}(?:\.9)?|8{3,}")


def choose_endpoint(sheet: Sheet, choices: Choices, offered: list[Endpoint], id_name: str) -> Endpoint:
    """The endpoint that the user named, completed from the file; by default, overall survival."""
    time = tuple(sheet[name].name for name in choices.time)
    start, event = (sheet[name].name if name else None for name in (choices.start, choices.event))
    fits = [found for found in offered if time in ((), found.time) and event in (None, found.event)]
    fits = fits or find_endpoints(sheet, event, time)
    if start or (time and event):
        fits = [replace(found, start=start) for found in fits if found.start or time]
    if not fits:
        raise Question(
            "It is not clear which column holds the follow-up time, and which says who had the event. Survival "
            "analysis needs each patient's time to the event or last contact, or the dates that it runs between. Any "
            "columns can be named as the time, the start and the event.",
            "time",
            {str(found): found.keywords() for found in possible_endpoints(sheet, time, event, id_name)},
        )
    rows = rows_where(sheet, choices.where)  # of stacked endpoints, only those in the user's rows are meant
    fits = [found for found in fits if rows[rows_where(sheet, found.where)].any()] or fits
    main = [found for found in fits if found.topic in ("", "death")]
    first = max(main or fits, key=lambda found: found.score)
    rivals = [found for found in main if found.score == first.score] or fits
    if any(not _same(sheet, first, rival) for rival in rivals if rival.where == first.where):
        answers = {str(found): found.keywords() for found in rivals + fits}
        raise Question("More than one time zero, follow-up time or event could be meant.", "event", answers)
    return first


def _same(sheet: Sheet, one: Endpoint, other: Endpoint) -> bool:
    """Whether two endpoints differ only in wording, coding or unit."""
    first, second = (found.rough_times(sheet) for found in (one, other))
    with np.errstate(all="ignore"):
        differences = np.abs(first / np.fmax.reduce(first) - second / np.fmax.reduce(second))
    return same_status(sheet, one.event, other.event) and not (differences > 0.01).any()


def settle_outcome(sheet: Sheet, endpoint: Endpoint, choices: Choices, rows: np.ndarray) -> OutcomeRule:
    """The rule by which the endpoint's cells are read. What they leave open is asked."""
    rule = OutcomeRule(endpoint.time, endpoint.event, endpoint.start, find_entry(sheet, endpoint, choices, rows))
    if rule.event in (rule.start, rule.entry, *(rule.time[1:] or rule.time)) or rule.entry in rule.time:
        raise Question("One column cannot be both the time and the event or entry. Choose another.", "event")
    rule = with_clocks(sheet, rule, rows, choices.date_order, choices.unit)
    if rule.has_status:
        rule = with_coding(sheet, rule, endpoint, choices, rows)
    name = event_name(sheet[rule.event], rule, endpoint.topic)
    of_death = len(rule.time) > 1 and sheet[rule.time[0]].description.topic == "death"
    rule = replace(rule, name=name, first_time_ends_all=of_death and name not in ("death", "event"))
    return with_blanks(sheet, replace(rule, unclear_event=choices.unclear_event, competing_first=True))


def with_blanks(sheet: Sheet, rule: OutcomeRule) -> OutcomeRule:
    """With this file's ways of writing that nothing happened: "Alive", "N/A", or a date such as 0000-00-00."""
    column, found = sheet[rule.event], []
    if rule.blank_is_censored:
        found = [text for text in column.written_gaps if text.lower() in NOTHING or len(column.written_gaps) == 1]
    elif not rule.has_status:
        values = read_clock(column, rule.clocks[rule.event])
        unread = column.written.filter(np.isnan(values)).unique().to_pylist()
        found = [text for text in unread if _says_none(text.lower()) or text.lower() in column.conventions.missing]
        found += column.written.filter(is_placeholder(values) & rule.dated).unique().to_pylist()
    return replace(rule, no_event_cells=tuple(dict.fromkeys(filter(None, [*rule.no_event_cells, *found]))))


def _says_none(text: str) -> bool:
    """A gap such as "unknown" or "not recorded" does not, since it may hide a death."""
    is_alive = meaning_of(text) in LIVING and not text.startswith(("not ", "no data"))
    return is_alive or text in NOTHING or bool(_NO_DATE.fullmatch(text))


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
        if endpoint.topic != "death" or same_status(sheet, endpoint.event, rule.event):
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
