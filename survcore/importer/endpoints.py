"""The endpoints that a file holds: which time goes with which status."""

from dataclasses import dataclass, field, replace
from typing import Any

from survcore.importer.column import Column
from survcore.importer.roles import CLEAR, LIKELY, MOST_STATUSES, WEAK, Role, is_date, status_role, time_role
from survcore.importer.table import Table
from survcore.importer.vocabulary import cell_says, meaning_of, parse_name

_MOST_ROLES = 60


@dataclass(frozen=True)
class Endpoint:
    """With several times, the first is the time of the event, and the others end the follow-up of those without.

    If `event` is that first column, having a value in it is the event.
    """

    time: tuple[str, ...]
    event: str
    start: str | None = None
    topic: str = ""
    where: dict[str, list[str]] = field(default_factory=dict)
    score: float = 0

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (*self.time, self.event, self.start, *self.where))))

    def keywords(self) -> dict[str, Any]:
        chosen = {"time": list(self.time) if len(self.time) > 1 else self.time[0], "event": self.event}
        return chosen | ({"start": self.start} if self.start else {}) | ({"where": self.where} if self.where else {})

    def __str__(self) -> str:
        time = (f"{self.start} to " if self.start else "") + " or ".join(self.time)
        parts = [*(values[0] for values in self.where.values()), time, *{self.event} - set(self.time)]
        return ", ".join(parts)


def find_endpoints(table: Table, event: Column | None = None) -> list[Endpoint]:
    """Every endpoint that names and values suggest; or, given the status, every time that could go with it."""
    columns = list(table.columns.values())
    times = sorted((role for role in map(time_role, columns) if role.score), key=lambda role: -role.score)[:_MOST_ROLES]
    dates = [Role(column, column.names[-1], WEAK, column.names[-1].topic) for column in columns if is_date(column)]
    statuses = [status_role(event)._replace(score=CLEAR)] if event else _statuses(columns, times)
    has_death = any(status.topic == "death" and status.score == CLEAR for status in map(status_role, columns))
    found = []
    for status in statuses:
        options = [*_from_durations(status, times, has_death), *_from_dates(status, dates)]
        best = max((option.score for option in options), default=0)
        found += [option for option in options if option.score == best]
    if not event:
        found += _without_status(times, dates, {endpoint.topic or "death" for endpoint in found})
    return unstack(table, sorted(found, key=lambda endpoint: -endpoint.score))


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
        names: tuple[str, ...] = (time.column.name,)
        score: float = time.score + status.score + fit
        if (time.topic or time.name.has("event")) and _is_partial(time.column, status.column):
            names = (*names, *_ends_of_follow_up(time, times))
            score -= 0.5 if len(names) > 1 else 3
        topic = status.topic or time.topic or (status.stem if fit == 4 else "")
        found.append(Endpoint(names, status.column.name, topic=topic, score=score))
    return found


def _is_partial(time: Column, status: Column) -> bool:
    """Whether the time is mostly absent for some status, and not for another. One value for all is a placeholder."""
    shares = []
    for code in range(min(status.n_values, MOST_STATUSES)):
        values = time.codes[status.codes == code]
        known = values[values >= 0]
        shares.append(0 if len(known) > 2 and known.min() == known.max() else len(known) / len(values))
    return bool(shares) and min(shares) < 0.5 and max(shares) > 2 * min(shares)


def _ends_of_follow_up(event_time: Role, roles: list[Role]) -> list[str]:
    """The last contact and, for an event other than death, the death."""
    others = [role for role in roles if role.column is not event_time.column]
    contacts = [role for role in others if not role.topic and _is_contact(role)]
    best = max((role.score for role in contacts), default=0)
    deaths = [role for role in others if role.topic == "death" != event_time.topic] if contacts else []
    return [role.column.name for role in [*(role for role in contacts if role.score == best), *deaths[:1]]]


def _is_contact(role: Role) -> bool:
    """Not the last dose, or the end of radiotherapy."""
    return any(
        name.says("last_contact") and all(cell_says(word, "last_contact") for word in name.rest)
        for name in role.column.names
    )


def _origins(dates: list[Role]) -> list[Role]:
    return [
        role for role in dates if role.column.says("origin") and not (role.topic or role.column.says("last_contact"))
    ]


def _from_dates(status: Role, dates: list[Role]) -> list[Endpoint]:
    topic = status.topic or "death"
    marks = [role for role in dates if role.topic == topic or (not role.topic and role.name.has("event"))]
    options: list[tuple[str, ...]] = []
    for mark in marks:
        ends = _ends_of_follow_up(mark, dates) if _is_partial(mark.column, status.column) else []
        options.append((ends[0],) if _repeats_mark(mark, ends, dates) else (mark.column.name, *ends))
    if not marks and topic == "death":
        options = [(role.column.name,) for role in dates if not role.topic and _is_contact(role)]
    return [
        Endpoint(time, status.column.name, origin.column.name, status.topic, score=status.score + 1)
        for origin in _origins(dates)
        for time in options
        if status.score >= LIKELY
    ]


def _repeats_mark(mark: Role, ends: list[str], dates: list[Role]) -> bool:
    """Whether the last contact is the date of the event wherever that is given, and so also where it is not."""
    contact = next((role.column for role in dates if [role.column.name] == ends), None)
    return contact is not None and bool((contact.by_row() == mark.column.by_row())[mark.column.filled].all())


def _without_status(times: list[Role], dates: list[Role], taken: set[str]) -> list[Endpoint]:
    """A date of death that the living lack is a status too."""
    found = []
    starts: list[str | None] = [origin.column.name for origin in _origins(dates)]
    for roles, origins in ((times, [None]), (dates, starts)):
        for mark in roles:
            ends = _ends_of_follow_up(mark, roles)
            if mark.topic and mark.topic not in taken and ends and _has_blanks(mark.column):
                time = (mark.column.name, *ends)
                found += [Endpoint(time, time[0], start, mark.topic, score=1) for start in origins]
    return found


def _has_blanks(column: Column) -> bool:
    words = column.spellings[0][:200].to_pylist() if column.kind == "date" else []
    return not column.filled.all() or any(meaning_of(word) == "censored" for word in words)


def endpoints_for_time(table: Table, time: tuple[str, ...]) -> list[Endpoint]:
    role = time_role(table[time[0]])._replace(score=CLEAR)
    statuses = _statuses(list(table.columns.values()), [role])
    found = [endpoint for status in statuses for endpoint in _from_durations(status, [role], has_death=False)]
    return unstack(table, [replace(endpoint, time=time) for endpoint in found])


def unstack(table: Table, endpoints: list[Endpoint]) -> list[Endpoint]:
    """In CDISC's layout, each row holds one endpoint of one patient, and a column says which."""
    used = {name for endpoint in endpoints for name in endpoint.columns}
    stacks = [column for column in table.named("stacked") if column.kind == "text" and column.name not in used]
    if not stacks or stacks[0].n_values > _MOST_ROLES:
        return endpoints
    key = min(stacks, key=lambda column: max(map(len, column.labels.levels)))
    wording = max(stacks, key=lambda column: max(map(len, column.labels.levels))).by_row()
    found = []
    for level in dict.fromkeys(filter(None, key.by_row())):
        words = wording[key.holds([level])][0] or level
        topic = parse_name(f"{level} {words}").topic or words
        where = {key.name: [level]} if key.n_values > 1 else {}
        found += [replace(endpoint, topic=topic, where=where) for endpoint in endpoints]
    return found
