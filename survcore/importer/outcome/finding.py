"""The endpoints that a file may hold. Each pair of a clock and a status gets one score, by names and then values."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from survcore.cohort.levels import level_counts
from survcore.cohort.reading import OutcomeColumns, OutcomeRule
from survcore.importer.cells.column import FEW, Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.cells.vocabulary import cell_says, parse_name
from survcore.importer.outcome.roles import (
    CLEAR,
    LIKELY,
    Role,
    could_be_status,
    is_cause_of_death,
    is_date,
    is_qualified,
    rough_clock,
    status_role,
    time_role,
)
from survcore.stats.arrays import correlation

_MOST_ROLES, _MOST_OFFERED = 60, 12
# What a pair's score loses. A file's own duration comes before its dates, and all deaths before their causes.
_DATED, _BY_CAUSE = 5, 20


@dataclass(frozen=True)
class Endpoint(OutcomeColumns):
    """A candidate. Once it is chosen, settling how its cells are read gives an `OutcomeRule`."""

    topic: str = ""
    where: dict[str, list[str]] = field(default_factory=dict)
    score: float = 0

    @property
    def columns(self) -> list[str]:
        return list(filter(None, (*self.time, self.event, self.start, *self.where)))

    def rough_times(self, sheet: Sheet) -> np.ndarray:
        """Good enough to compare, before the reading is settled."""
        ends = np.fmax.reduce([rough_clock(sheet[name]) for name in self.time])
        return ends - rough_clock(sheet[self.start]) if self.start else ends

    def is_read_by(self, rule: OutcomeRule) -> bool:
        same_rows = all(rule.rows.get(name) == tuple(values) for name, values in self.where.items())
        return same_rows and (self.time, self.event, self.start) == (rule.time, rule.event, rule.start)

    def keywords(self) -> dict[str, Any]:
        time = list(self.time) if self.time[1:] else self.time[0]
        chosen = {"time": time, "event": self.event, "start": self.start, "where": self.where}
        return {key: value for key, value in chosen.items() if value}

    def __str__(self) -> str:
        time = (f"{self.start} to " if self.start else "") + " or ".join(self.time)
        return ", ".join([*(values[0] for values in self.where.values()), time, *{self.event} - set(self.time)])


def find_endpoints(sheet: Sheet, event: str | None = None, time: tuple[str, ...] = ()) -> list[Endpoint]:
    """Those that the names suggest, best first. A status or a time that is given is in them all."""
    if event and time:
        topic = status_role(sheet[event]).topic or sheet[time[0]].description.topic
        return _unstacked(sheet, [Endpoint(time, event, topic=topic)])
    columns = sheet.columns.values()
    clocks = _best(role for role in map(time_role, columns) if role.score)
    if time:
        clocks = [time_role(sheet[time[0]])._replace(score=CLEAR)]
    stems = {clock.stem for clock in clocks if clock.stem and clock.column.filled.mean() > 0.9}
    statuses = _best(role for role in map(status_role, columns) if role.score >= LIKELY or _is_flag_for(role, stems))
    has_death = any(status.topic == "death" and status.score == CLEAR for status in statuses)
    if not time:
        clocks += filter(None, map(_date_role, filter(is_date, columns)))
    found: list[Endpoint] = []
    for status in [status_role(sheet[event])._replace(score=CLEAR)] if event else statuses:
        pairs = [pair for clock in clocks for pair in _pairs(sheet, clock, clocks, status, has_death)]
        found += [replace(pair, time=time or pair.time) for pair in _winners(sheet, pairs)]
    taken = {endpoint.topic or "death" for endpoint in found if endpoint.score > 0}
    for clock in clocks if not event else ():  # a date of death that the living lack is a status too
        if clock.topic and clock.topic not in taken and np.isnan(rough_clock(clock.column)).any():
            found += [
                Endpoint(ends, clock.column.name, start, clock.topic)
                for start in _starts(sheet, clock)
                for ends in _with_last_contacts(clock, clocks)
            ]
    return _unstacked(sheet, sorted(found, key=lambda endpoint: -endpoint.score))


def _best(roles: Iterable[Role]) -> list[Role]:
    return sorted(roles, key=lambda role: -role.score)[:_MOST_ROLES]


def _is_flag_for(role: Role, stems: set[str]) -> bool:
    """Whether it is named after a time, as CVD is after TIMECVD."""
    return role.stem in stems and role.column.n_values in (2, 3) and not role.name.has("time", "duration")


def _date_role(column: Column) -> Role | None:
    """The date of an event outranks that of the last contact, and no other date ends follow-up."""
    name = column.description
    if name.topic or (name.has("event") and not column.says("origin")):
        return Role(column, name, CLEAR, name.topic)
    return Role(column, name, LIKELY, "") if _is_contact(column) else None


def _is_contact(column: Column) -> bool:
    """Whether it is the last contact, and not the last dose or the end of radiotherapy."""
    plain = any(all(cell_says(word, "last_contact") for word in name.rest) for name in column.names)
    latest = is_date(column) and column.says("latest") and not column.says("treatment")
    return column.says("last_contact") and (plain or latest)


def _starts(sheet: Sheet, clock: Role) -> list[str | None]:
    """The dates that could be time zero. A duration needs none."""
    if not is_date(clock.column):
        return [None]
    return [
        column.name
        for column in filter(is_date, sheet.columns.values())
        if column.says("origin")
        and column.filled.mean() > 0.5
        and not (column.description.topic or column.says("last_contact", "birth"))
    ]


def _fit(time: Role, status: Role, has_death: bool) -> int:
    """How well two names go together, up to 4; 0 if they do not."""
    named = time.name.has("time") or status.name.has("letter") or max(time.score, status.score) >= LIKELY
    is_initial = len(time.stem) == 1 and status.topic and status.stem.startswith(time.stem)  # rtime and recur
    if is_initial or (time.stem and time.stem == status.stem and named):
        return 4
    if min(time.score, status.score) < LIKELY:
        return 0
    if time.topic and status.topic:
        related = f"{status.topic} or death", status.topic.removesuffix(" from the disease")
        return 3 if time.topic == status.topic else 2 if time.topic in related else 0
    if has_death and status.topic != "death" and status.stem and time.topic in ("", "death"):
        return 0  # a follow-up that ends at death cannot also be the time to an earlier event
    return 2 if (time.topic or status.topic) in ("", "death") else 1


def _pairs(sheet: Sheet, clock: Role, clocks: list[Role], status: Role, has_death: bool) -> Iterator[Endpoint]:
    """The ways in which this clock can time this status."""
    fit = _fit(clock, status, has_death)
    dated = fit and is_date(clock.column)
    if fit < (2 if dated else 1) or clock.column is status.column:
        return
    score: float = clock.score + status.score + fit
    score -= _DATED * dated + _BY_CAUSE * is_cause_of_death(status.column)
    times: list[tuple[str, ...]] = [(clock.column.name,)]
    if (clock.topic or clock.name.has("event")) and _is_partial(clock.column, status.column):
        completed = _with_last_contacts(clock, clocks)
        times = [_without_repeat(sheet, time) if dated else time for time in completed] or times
        score -= 0.5 if completed else 3
    topic = status.topic or clock.topic or (status.stem if fit == 4 else "")
    for start in _starts(sheet, clock):
        yield from (Endpoint(time, status.column.name, start, topic, score=score) for time in times)


def _is_partial(time: Column, status: Column) -> bool:
    """Whether the time is mostly absent for some status, and not for another. A zero is a placeholder."""
    shares = np.bincount(status.codes + 1, rough_clock(time) > 0) / np.bincount(status.codes + 1).clip(1)
    shares = shares[int(status.filled.mean() > 0.9) :]  # a few blanks are no status
    return len(shares) > 1 and shares.min() < min(0.5, shares.max() / 2)


def _with_last_contacts(event_time: Role, clocks: list[Role]) -> list[tuple[str, ...]]:
    """It, the last contacts and, for another event, the death. A closing date common to all gives a second way."""
    own = event_time.column
    alike = [role for role in clocks if role.column is not own and is_date(role.column) == is_date(own)]
    contacts = [role for role in alike if not role.topic and _is_contact(role.column)]
    best = max((role.score for role in contacts), default=0)
    ends = [role.column for role in contacts if role.score == best]
    personal = [column for column in ends if level_counts(column.codes).max() < max(5, 0.9 * column.filled.sum())]
    deaths = [role.column for role in alike if role.topic == "death" != event_time.topic]
    ways = [tuple(column.name for column in (own, *way, *deaths[:1])) for way in (personal, ends) if way]
    return list(dict.fromkeys(ways))


def _without_repeat(sheet: Sheet, time: tuple[str, ...]) -> tuple[str, ...]:
    """If the last contact is the date of the event wherever that is given, it is so also where it is not."""
    event, contact, *others = (rough_clock(sheet[name]) for name in time)
    return time if others or (np.abs(event - contact) > 0).any() or np.isnan(contact).any() else time[1:]


def _winners(sheet: Sheet, pairs: list[Endpoint]) -> list[Endpoint]:
    """Of one status's pairs, the best named. If the values speak against it, all are equal, and the user is asked."""
    if len(pairs) < 2:
        return pairs
    best = max(pairs, key=lambda pair: pair.score)
    times = best.rough_times(sheet)
    agreement = [correlation(times, pair.rough_times(sheet)) for pair in pairs if pair.start]
    mostly_missing = np.isnan(times[sheet[best.event].filled]).mean() > 0.4
    in_doubt = len(sheet) >= 20 and (mostly_missing or max(agreement, default=1) < 0.5)
    return [replace(pair, score=best.score) for pair in pairs if in_doubt or pair.score == best.score]


def _unstacked(sheet: Sheet, endpoints: list[Endpoint]) -> list[Endpoint]:
    """In CDISC's layout, each row holds one endpoint of one patient, and a column says which."""
    stacks = [column for column in sheet.named("stacked") if column.kind == "text" and column.n_values <= _MOST_ROLES]
    if not stacks:
        return endpoints
    stacks.sort(key=lambda column: max(map(len, column.labels.levels)))  # the code, and then its wording
    found = []
    for level, words in dict(zip(stacks[0].by_row(), stacks[-1].by_row(), strict=True)).items():
        topic = parse_name(f"{level} {words}").topic
        if not topic or (topic == "death" and is_qualified(words)):
            topic = words or level
        where = {stacks[0].name: [level]} if stacks[0].n_values > 1 else {}
        wordiness = 0.01 * len(parse_name(words).rest) * (topic == "death")
        found += [replace(each, topic=topic, where=where, score=each.score - wordiness) for each in endpoints if level]
    return found


def possible_endpoints(sheet: Sheet, time: tuple[str, ...], event: str | None, id_name: str) -> list[Endpoint]:
    """Whatever the values allow, likeliest first, for a file whose names settle nothing."""
    columns = [column for column in sheet.outer_columns() if column.name not in (*time, event, id_name)]
    flags = {
        column: status_role(column).score
        for column in columns
        if could_be_status(column)
        and 0 < np.ptp(column.codes) < 5
        and not column.says("sex", "trait", "baseline", "nominal")
    }
    named = {sheet[event]: CLEAR} if event else {flag: score for flag, score in flags.items() if score >= LIKELY}
    spans = [Endpoint(time, "")] if time else _possible_spans(sheet, columns)[: _MOST_OFFERED // 2]
    found = []
    for span in spans:
        times = span.rough_times(sheet)  # events and censorings seldom come at the same times
        hints: dict[str, Any] = {
            flag.name: score + abs(correlation(times, flag.codes)) for flag, score in (named or flags).items()
        }
        hints |= dict.fromkeys(span.time[:-1], LIKELY)  # a date that only some have may be the status too
        found += [replace(span, event=name) for name, _ in Counter(hints).most_common(_MOST_OFFERED // len(spans))]
    return found


def _possible_spans(sheet: Sheet, columns: list[Column]) -> list[Endpoint]:
    """Numbers that are named like a duration; failing those, pairs of dates, any other numbers and ages at exit."""
    varied = sorted(columns, key=lambda column: -column.n_values)  # few patients share a follow-up time
    numbers = _best(time_role(column) for column in varied if column.kind == "number" and not is_date(column))
    named = [role.column for role in numbers if role.score >= LIKELY or (role.name.unit and not role.name.rest)]
    ages = sorted(sheet.named("age"), key=lambda age: np.nansum(age.numbers.values))
    others = [role.column for role in numbers if _nears_zero(role.column)]
    others += [age for age in ages[1:] if age.kind == "number"]
    durations = [Endpoint((column.name,), "") for column in named or others]
    return durations if named else [*_spans_of_dates(sheet, columns), *durations]


def _spans_of_dates(sheet: Sheet, columns: list[Column]) -> Iterator[Endpoint]:
    """The starts and ends that the order of the dates allows. First comes a date that only some have, with another."""
    days = {column.name: rough_clock(column) for column in columns if is_date(column) and not column.says("birth")}
    order = pd.DataFrame(days).mean().dropna().sort_values().index[:8]
    partial = [name for name in order if np.isnan(days[name]).mean() > 0.05]
    for time in [*((mark, end) for mark in partial for end in order[::-1] if end != mark), *zip(order[::-1])]:
        for span in (Endpoint(time, "", start) for start in order if start not in time):
            lengths = span.rough_times(sheet)
            if (lengths >= 0).mean() > 0.8 and np.nanmedian(lengths) < 30 * 365:
                yield span


def _nears_zero(column: Column) -> bool:
    """Some patients always leave early, so times reach down towards zero as no blood pressure or year does."""
    values = column.numbers.values[column.filled]
    low, high = np.nanquantile(values, [0.02, 0.98])
    spread = column.n_values > min(FEW, len(values) / 2) and 0 <= low < high / 3 and (values == 0).mean() < 0.15
    return spread and column.filled.mean() > 0.5 and not column.says("age", "identifier", "row_number", "trait")
