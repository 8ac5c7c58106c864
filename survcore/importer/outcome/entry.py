"""Late entry: patients who came under observation only some time after time zero."""

from dataclasses import replace

import numpy as np

from survcore.cohort.time_scale import DAYS_IN
from survcore.importer.cells.column import FEW, Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.choices import Choices
from survcore.importer.messages import Question
from survcore.importer.outcome.clocks import stated_unit
from survcore.importer.outcome.endpoint import Endpoint
from survcore.importer.outcome.roles import LIKELY, is_date, status_role

_ENTRY_NAMES = ("entry", "interval_start", "possible_entry")


def find_entry(sheet: Sheet, endpoint: Endpoint, choices: Choices, rows: np.ndarray) -> str | None:
    """A column that is named as an entry, and that comes before the time more often than chance would have it."""
    if choices.entry is not None:
        return sheet[choices.entry].name if choices.entry else None
    if endpoint.start:
        return None
    time = sheet[endpoint.time[0]]
    if not choices.time and (
        scales := [way for way in other_scales(sheet, endpoint) if sheet[way.also["entry"]].says("entry")]
    ):
        raise _which_scale(scales[0], replace(endpoint, also={"entry": ""}))
    if not choices.time and len(endpoint.time) == 1 and (zero := _own_zero(sheet, time)):
        raise _which_scale(replace(endpoint, also={"entry": zero}), replace(endpoint, start=zero, also={"entry": ""}))
    ends = np.fmax.reduce([sheet[name].numbers.values for name in endpoint.time])
    for column in _entries(sheet):
        if column.name in endpoint.columns or (column.says("age") and not time.says("age", "interval_stop")):
            continue
        units = stated_unit(column), stated_unit(time)
        entries = column.numbers.values * (DAYS_IN[units[0]] / DAYS_IN[units[1]] if units[0] and units[1] else 1)
        late = rows & (entries > 0) & ~np.isnan(ends)
        if not late.any():
            continue
        observed = (entries > ends)[late].sum()
        expected = np.searchsorted(np.sort(ends[late]), entries[late]).sum() / late.sum()
        way = replace(endpoint, also={"entry": column.name})
        if time.says("interval_stop") and not choices.time:
            raise _which_scale(way, replace(endpoint, start=column.name, also={"entry": ""}))
        is_named = column.says("entry", "interval_start")
        if not is_named and (expected < 3 or observed > 0.1 * expected or not column.filled.all()):
            continue
        if (
            is_named
            and observed <= 0.1 * expected
            and (expected >= 5 or column.says("interval_start"))
            and column.n_values > 2
        ):
            return column.name
        if observed <= 0.5 * expected and column.n_values > min(FEW, len(sheet) / 4):
            raise Question(
                f"Is {column.name!r} the time at which each patient came under observation, counted from the same "
                f"zero as {time.name!r}? If so, nobody can be seen to have the event before it.",
                "entry",
                {"Yes: they are at risk only from then": {"entry": column.name}, "No": {"entry": ""}},
            )
    return None


def _own_zero(sheet: Sheet, time: Column) -> str | None:
    """Times that never come near zero may be ages, or days of a calendar. Then another column says where they begin."""
    ends = time.numbers.values
    if time.kind != "number" or len(sheet) < 20 or np.nanquantile(ends, 0.01) < 0.3 * np.nanmax(ends):
        return None
    for column in sheet.outer_columns(100):
        if column is not time and column.kind == "number" and column.n_values > FEW:
            spans = (ends - column.numbers.values)[column.filled & time.filled]
            if len(spans) > len(sheet) / 2 and (spans >= 0).mean() > 0.98 and spans.min() < 0.1 * spans.max():
                return column.name
    return None


def _entries(sheet: Sheet) -> list[Column]:
    named = [column for column in sheet.outer_columns() if column.says(*_ENTRY_NAMES)]
    return [column for column in named if _is_span(column) and np.nanmax(column.numbers.values) > 0]


def _is_span(column: Column) -> bool:
    if column.kind != "number" or is_date(column):
        return False
    return not 1850 < np.nanmin(column.numbers.values) <= np.nanmax(column.numbers.values) < 2100


def _which_scale(late: Endpoint, since_entry: Endpoint) -> Question:
    entry, end = late.also["entry"], late.time[0]
    return Question(
        f"Patients are followed from {entry!r} to {end!r}. Which time scale is meant?",
        "entry",
        {
            f"{end} itself, with each patient at risk from {entry}": late.keywords(),
            f"The time since {entry}": since_entry.keywords(),
        },
    )


def other_scales(sheet: Sheet, endpoint: Endpoint) -> list[Endpoint]:
    """The same follow-up on the scale of age, where one column is another plus the time."""
    time = sheet[endpoint.time[0]]
    if endpoint.start or len(endpoint.time) > 1 or time.kind != "number":
        return []
    spans = [
        c for c in sheet.outer_columns() if c.says("age", "entry", "interval_stop") and c is not time and _is_span(c)
    ]
    durations, found = time.numbers.values[:2000], []
    for entry in spans[:8]:
        for end in spans[:8]:
            lived = (end.numbers.values - entry.numbers.values)[:2000]
            known = ~np.isnan(lived + durations)
            if (
                known.mean() > 0.9
                and lived[known].std() * durations[known].std() > 0
                and np.corrcoef(lived[known], durations[known])[0, 1] > 0.98
            ):
                found.append(replace(endpoint, time=(end.name,), sure=False, also={"entry": entry.name}))
    return found


def between_ages(sheet: Sheet, event: str | None) -> list[Endpoint]:
    """With no follow-up time, an age at entry and one at exit give both scales."""
    ages = [column for column in sheet.named("age") if _is_span(column)][:8]
    statuses = [event] if event else [c.name for c in sheet.outer_columns() if status_role(c).score >= LIKELY][:2]
    found = []
    for entry, end, status in ((entry, end, status) for entry in ages for end in ages for status in statuses):
        lived = end.numbers.values - entry.numbers.values
        if (lived >= 0).mean() > 0.9 and (lived > 0).mean() > 0.5:
            way = Endpoint((end.name,), status, sure=False)
            found += [replace(way, also={"entry": entry.name}), replace(way, start=entry.name)]
    return found


def with_entries(sheet: Sheet, endpoints: list[Endpoint]) -> list[Endpoint]:
    """After those from dates, the same with entry on a later date of enrolment."""
    late = [
        replace(endpoint, also={"entry": name})
        for endpoint in endpoints
        if endpoint.start
        for name in later_enrolments(sheet, endpoint.start)
    ]
    return endpoints + late


def later_enrolments(sheet: Sheet, start: str) -> list[str]:
    if not is_date(sheet[start]) or sheet[start].says("entry"):
        return []
    dates = [column for column in sheet.named("entry") if is_date(column)]
    return [column.name for column in dates if (column.rough_days > sheet[start].rough_days + 30).mean() > 0.2]
