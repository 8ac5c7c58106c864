"""Settling on one endpoint, and asking what else decides who counts: a late entry, competing deaths or weights."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from survcore.cohort.reading import OutcomeRule
from survcore.cohort.wording import count
from survcore.importer.cells.column import FEW, Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.cells.vocabulary import NOTHING, meaning_of
from survcore.importer.choices import Choices
from survcore.importer.outcome.clocks import conversion, stated_unit, with_clocks
from survcore.importer.outcome.finding import Endpoint, find_endpoints, possible_endpoints
from survcore.importer.outcome.notes import event_name
from survcore.importer.outcome.roles import LIKELY, LIVING, is_date, is_placeholder, rough_clock, status_role
from survcore.importer.outcome.rows import read_clock, read_outcomes
from survcore.importer.outcome.status import same_status, with_coding
from survcore.importer.patients.roster import rows_where
from survcore.importer.questions import Question
from survcore.runtime import InputError
from survcore.stats.arrays import correlation

_NO_DATE = re.compile(r"[0/.\-: t]+|[9/.\-: ]{6,}|.*\b(?:9999|2999|0001|1753|1800)\b.*|#n/a")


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
        codes = is_placeholder(values) if rule.dated else np.isin(column.numbers.values, rule.clocks[rule.event].codes)
        found += column.written.filter(codes).unique().to_pylist()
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


def find_entry(sheet: Sheet, endpoint: Endpoint, choices: Choices, rows: np.ndarray) -> str | None:
    """A column that comes before the time more often than chance would have it is asked about, unless so named."""
    if choices.entry is not None:
        return sheet[choices.entry].name if choices.entry else None
    time = sheet[endpoint.time[0]]
    if is_date(time) and not endpoint.start:  # time zero is asked for first
        return None
    ends = endpoint.rough_times(sheet)
    sample = np.flatnonzero(rows & np.isfinite(ends))[:: len(sheet) // 2000 + 1]
    taken = {*endpoint.columns, *choices.include, *choices.known, *(choices.predictors or ())}
    is_age = time.says("age", "interval_stop")  # its zero is long before anyone is followed
    for column in sorted(sheet.outer_columns(100), key=lambda column: not column.says("entry", "interval_start")):
        if column.name in taken or column.heading.topic or column.says("after_baseline", "last_contact"):
            continue
        named = column.says("entry", "interval_start")
        if named and not choices.time:
            _ask_about_scale(sheet, endpoint, column)
        if column.kind == "text" or is_date(column) != is_date(time) or column.says("age") > is_age:
            continue
        entries = replace(endpoint, time=(column.name,)).rough_times(sheet)
        entries = entries * conversion(stated_unit(column), stated_unit(time))
        late = sample[entries[sample] > 0]
        observed = (entries[late] >= ends[late]).sum()  # entries that are too late, against an unrelated column's
        expected = np.searchsorted(np.sort(ends[late]), entries[late], "right").sum() / max(1, len(late))
        if named and expected >= 5 and observed <= 0.1 * expected and not (is_age or endpoint.start):
            return column.name
        if named:
            is_time = is_age or column.says("interval_start") or column.heading.unit or column.heading.has("time")
            possible = observed <= 0.5 * expected and (expected >= 1 or is_time)
        else:
            possible = expected >= 8 and observed <= 0.04 * expected and column.filled[rows].mean() > 0.95
        # Days of a calendar lie far from zero, at entry and at exit alike.
        is_calendar = len(late) >= 20 and not observed and 3 * entries[late].min() > ends[late].max()
        if (possible or is_calendar) and len(late) and column.n_values > min(FEW, len(sheet) / 4):
            since = endpoint.keywords() | {"start": column.name, "entry": ""}
            yes = {"Yes: they are at risk only from then": {"entry": column.name}, "Yes: count time since then": since}
            no = {"No": {"entry": ""}}
            raise Question(
                f"{column.name!r} comes before {time.name!r} for nearly everyone. Is it when each patient came under "
                "observation? If so, nobody can be seen to have the event before it.",
                "entry",
                yes | no if named or is_age or is_calendar or column.says("possible_entry") else no | yes,
            )
    return None


def _ask_about_scale(sheet: Sheet, endpoint: Endpoint, entry: Column) -> None:
    """The follow-up may be the span between this entry and an exit on another scale, such as age."""
    for exit in sheet.named("age") + sheet.named("interval_stop"):
        spans = rough_clock(exit) - rough_clock(entry)
        if exit.name not in endpoint.time and correlation(spans, endpoint.rough_times(sheet)) > 0.98:
            answers = {
                f"{exit.name}, with each at risk from {entry.name}": {"time": exit.name, "entry": entry.name},
                f"The time since {entry.name}": endpoint.keywords() | {"entry": ""},
            }
            raise Question(f"Patients are followed up to {exit.name!r}. Which scale is meant?", "entry", answers)


def ask_about_weights(sheet: Sheet, used: list[str], event: np.ndarray) -> None:
    """A weight is so named and too small for a body's; or, as in a case-cohort study, it is 1 for just the events."""
    for column in sheet.outer_columns():
        if column.name in used or column.kind != "number" or not (values := column.numbers.values).min() > 0:
            continue
        is_case_cohort = values.min() == 1 and 2 not in values
        clear = column.says("sampling") or (is_case_cohort and ((values == 1) == event).all())
        if (clear or (column.says("weight") and values.min() < 1.5)) and column.n_values > 1:
            yes, no = {"Yes: it is a sampling weight": {"weights": column.name}}, {"No": {"weights": ""}}
            raise Question(
                f"Is {column.name!r} a sampling weight, which says how many patients each row stands for? If so, "
                "results that ignore it are wrong.",
                "weights",
                yes | no if clear or column.n_values <= FEW else no | yes,
            )
