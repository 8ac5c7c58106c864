"""The endpoints that a file holds: which time goes with which status."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from survcore.cohort.levels import SMALLEST_SHARED
from survcore.importer.cells.column import Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.cells.vocabulary import parse_name
from survcore.importer.chance import correlation
from survcore.importer.outcome.endpoint import Endpoint
from survcore.importer.outcome.roles import (
    CLEAR,
    LIKELY,
    MOST_STATUSES,
    WEAK,
    Role,
    ends_of_follow_up,
    is_cause_of_death,
    is_contact,
    is_date,
    is_marked,
    is_partial,
    is_qualified,
    status_role,
    time_role,
)
from survcore.importer.outcome.status import LIVING, saying

_MOST_ROLES = 60


def date_roles(columns: list[Column]) -> list[Role]:
    return [Role(column, column.description, WEAK, column.description.topic) for column in columns if is_date(column)]


def origins(dates: list[Role]) -> list[str]:
    named = [role.column for role in dates if role.column.says("origin") and not role.topic]
    return [column.name for column in named if column.filled.mean() > 0.5 and not column.says("last_contact", "birth")]


def by_names(status: Role, dates: list[Role]) -> list[Endpoint]:
    """From each time zero to the date of the status's event, or else to the last contact."""
    topic = status.topic or "death"
    about = ("death", topic) if topic == "death from the disease" else (topic,)
    marks = [role for role in dates if role.topic in about or (not role.topic and role.name.has("event"))]
    options = [
        ends if _repeats(mark.column, ends, dates) else (mark.column.name, *ends)
        for mark in marks
        if mark.topic or not mark.column.says("origin")
        for ends in (ends_of_follow_up(mark, dates) if is_partial(mark.column, status.column) else [()])
    ]
    if not options and topic == "death":
        options = [(role.column.name,) for role in dates if not role.topic and is_contact(role)]
    return [
        Endpoint(time, status.column.name, start, status.topic, score=status.score + 1)
        for start in origins(dates)
        for time in options
    ]


def _repeats(mark: Column, ends: tuple[str, ...], dates: list[Role]) -> bool:
    """Whether the last contact is the date of the event wherever that is given, and so also where it is not."""
    contacts = [role.column for role in dates if (role.column.name,) == ends]
    return any((contact.rough_days == mark.rough_days)[is_marked(mark)].all() for contact in contacts)


def by_order(columns: list[Column]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The starts and ends that the order of the dates allows: first a date that only some have with another."""
    dates = [column for column in columns if is_date(column) and not column.says("birth")]
    days = {column.name: column.rough_days for column in dates[:8] if np.isfinite(column.rough_days).any()}
    latest_first = sorted(days, key=lambda name: -np.nanmean(days[name]))
    partial = [name for name in reversed(latest_first) if np.isnan(days[name]).mean() > 0.05]
    ends = [(mark, end) for mark in partial for end in latest_first if end != mark]
    for time in [*ends, *zip(latest_first)]:
        for start in reversed(latest_first):
            spans = np.fmax.reduce([days[name] for name in time]) - days[start]
            if start not in time and (spans >= 0).mean() > 0.8 and np.nanmedian(spans) < 30 * 365:
                yield start, time


def find_endpoints(sheet: Sheet, event: str | None = None, time: tuple[str, ...] = ()) -> list[Endpoint]:
    """Every endpoint that names and values suggest; or, given its status or its time, those that could go with it."""
    columns = list(sheet.columns.values())
    times = sorted((role for role in map(time_role, columns) if role.score), key=lambda role: -role.score)[:_MOST_ROLES]
    dates = date_roles(columns)
    if time:
        times, dates = [time_role(sheet[time[0]])._replace(score=CLEAR)], []
    statuses = _statuses(columns, times)
    has_death = any(status.topic == "death" and status.score == CLEAR for status in statuses)
    if event:
        statuses = [status_role(sheet[event])._replace(score=CLEAR)]
    found: list[Endpoint] = []
    for status in statuses:
        dated = by_names(status, dates) if status.score >= LIKELY else []
        options = _checked(sheet, _from_durations(status, times, has_death), dated)
        best = max(((option.sure, option.score) for option in options), default=None)
        found += [replace(way, time=time or way.time) for way in options if (way.sure, way.score) == best]
    if not event:
        found += _without_status(times, dates, {endpoint.topic or "death" for endpoint in found if endpoint.sure})
    return unstack(sheet, sorted(found, key=lambda endpoint: -endpoint.score))


def _checked(sheet: Sheet, durations: list[Endpoint], dated: list[Endpoint]) -> list[Endpoint]:
    """A name counts for nothing if the values are against it: most are missing, or they disagree with the dates."""
    spans, options = [endpoint.rough_times(sheet) for endpoint in dated], durations + dated
    for endpoint in durations if len(options) > 1 and len(sheet) >= 20 else ():
        time = endpoint.rough_times(sheet)
        disagrees = spans and all(correlation(time, span) < 0.5 for span in spans)
        if disagrees or np.isnan(time[sheet[endpoint.event].filled]).mean() > 0.4:
            others = [option for option in options if option is not endpoint] or options
            tied = replace(endpoint, score=max(option.score for option in others))
            is_clear = time_role(sheet[endpoint.time[0]]).score == CLEAR
            options = others + [tied] * (is_clear and endpoint.score >= tied.score)
    return options


def _statuses(columns: list[Column], times: list[Role]) -> list[Role]:
    """Columns that look like a status, and flags named after a time, as CVD is after TIMECVD."""
    stems = {time.stem for time in times if time.column.filled.mean() > 0.9} - {""}
    found = []
    for role in map(status_role, columns):
        paired = role.stem in stems and role.column.n_values in (2, 3) and not role.name.has("time", "duration")
        if role.score >= LIKELY or paired:
            found.append(role)
    return sorted(found, key=lambda role: -role.score)[:_MOST_ROLES]


def _fit(time: Role, status: Role, has_death: bool) -> int:
    """How well two names go together; 0 if they do not."""
    named = time.name.has("time") or status.name.has("letter")
    if time.stem and time.stem == status.stem and (named or max(time.score, status.score) > WEAK):
        return 4
    if len(time.stem) == 1 and status.topic and status.stem.startswith(time.stem):
        return 4  # rtime and recur
    if min(time.score, status.score) < LIKELY:
        return 3 if time.stem and status.stem.startswith(time.stem) and status.score == CLEAR else 0
    if has_death and status.topic != "death" and status.stem and time.topic in ("", "death"):
        return 0  # a follow-up that ends at death cannot also be the time to an earlier event
    if time.topic and status.topic:
        return 3 if time.topic == status.topic else 2 if time.topic == f"{status.topic} or death" else 0
    return 2 if (time.topic or status.topic) in ("", "death") else 1


def _from_durations(status: Role, times: list[Role], has_death: bool) -> list[Endpoint]:
    found = []
    for time in times:
        fit = _fit(time, status, has_death)
        if not fit or time.column is status.column:
            continue
        options: list[tuple[str, ...]] = [()]
        score = time.score + status.score + fit + 0.1 * (time.name.text[-2:] == status.name.text[-2:])  # TIME_D, DIED_D
        if (time.topic or time.name.has("event")) and is_partial(time.column, status.column):
            options = ends_of_follow_up(time, times)
            score -= 0.5 if options[0] else 3
        topic = status.topic or time.topic or (status.stem if fit == 4 else "")
        # "Smoker" and "smoker years" pair up as well as "stroke" and "stroke days" do.
        sure = status.score >= LIKELY or time.score >= LIKELY or time.name.has("time") or status.name.has("letter")
        if sure or (time.column.numbers.values > 0).mean() > 0.9:
            found += [
                Endpoint((time.column.name, *ends), status.column.name, topic=topic, score=score, sure=sure)
                for ends in options
            ]
    return found


def _without_status(times: list[Role], dates: list[Role], taken: set[str]) -> list[Endpoint]:
    """A date of death that the living lack is a status too."""
    found = []
    starts: list[str | None] = [*origins(dates)]
    for roles, zeros in ((times, [None]), (dates, starts)):
        for mark in roles:
            if mark.topic and mark.topic not in taken and not is_marked(mark.column).all():
                ways = [(mark.column.name, *ends) for ends in ends_of_follow_up(mark, roles) if ends]
                found += [Endpoint(time, time[0], start, mark.topic, score=1) for start in zeros for time in ways]
    return found


def by_cause(sheet: Sheet, deaths: Endpoint) -> list[Endpoint]:
    """From a column of causes of death, each cause with the others competing."""
    for column in filter(is_cause_of_death, sheet.named("cause")):
        spares_the_living = column.filled.mean() < 0.98 or saying(column, *LIVING)
        if column.name != deaths.event and spares_the_living and 1 < column.n_values <= MOST_STATUSES:
            common = [level for level, size in column.sizes().items() if size >= SMALLEST_SHARED]
            causes = [level for level in common if level not in saying(column, *LIVING)]
            return [replace(deaths, event=column.name, sure=False, also={"event_values": [cause]}) for cause in causes]
    return []


def unstack(sheet: Sheet, endpoints: list[Endpoint]) -> list[Endpoint]:
    """In CDISC's layout, each row holds one endpoint of one patient, and a column says which."""
    used = {name for endpoint in endpoints for name in endpoint.columns}
    stacks = [column for column in sheet.named("stacked") if column.kind == "text" and column.name not in used]
    if not stacks or stacks[0].n_values > _MOST_ROLES:
        return endpoints
    key = min(stacks, key=lambda column: max(map(len, column.labels.levels)))
    wording = max(stacks, key=lambda column: max(map(len, column.labels.levels))).by_row()
    found = []
    for level in dict.fromkeys(filter(None, key.by_row())):
        words = wording[key.holds([level])][0] or level
        name = parse_name(f"{level} {words}")
        topic = words if not name.topic or (name.topic == "death" and is_qualified(words)) else name.topic
        plainness = -0.01 * len(parse_name(words).rest) * (topic == "death")
        where = {key.name: [level]} if key.n_values > 1 else {}
        found += [
            replace(endpoint, topic=topic, where=where, score=endpoint.score + plainness) for endpoint in endpoints
        ]
    return found
