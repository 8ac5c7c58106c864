"""Columns that change who counts, and when: a late entry and a sampling weight."""

from dataclasses import replace

import numpy as np

from survcore.importer.cells.column import FEW, Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.chance import correlation
from survcore.importer.choices import Choices
from survcore.importer.outcome.clocks import conversion, stated_unit
from survcore.importer.outcome.finding import Endpoint
from survcore.importer.outcome.roles import is_date, rough_clock
from survcore.importer.questions import Question


def find_entry(sheet: Sheet, endpoint: Endpoint, choices: Choices, rows: np.ndarray) -> str | None:
    """A column that comes before the time more often than chance would have it is asked about, unless so named."""
    if choices.entry is not None:
        return sheet[choices.entry].name if choices.entry else None
    time = sheet[endpoint.time[0]]
    ends = endpoint.rough_times(sheet)
    sample = np.flatnonzero(rows & np.isfinite(ends))[:: len(sheet) // 2000 + 1]
    taken = {*endpoint.columns, *choices.include, *choices.known, *(choices.predictors or ())}
    # An age, or a day of the calendar, has a zero of its own, long before anyone is followed.
    is_age = time.says("age", "interval_stop")
    is_calendar = len(sample) >= 20 and 0 < np.ptp(ends[sample]) < 2 * ends[sample].min()
    own_zero = not endpoint.start and (is_age or is_calendar)
    for column in sorted(sheet.outer_columns(100), key=lambda column: not column.says("entry", "interval_start")):
        is_later = column.heading.topic or column.says("after_baseline", "last_contact")
        named = column.says("entry", "interval_start")
        if named and not (choices.time or is_later or column.name in taken):
            _ask_about_scale(sheet, endpoint, column)
        is_other_scale = column.kind == "text" or is_date(column) != is_date(time) or column.says("age") > is_age
        if column.name in taken or is_later or is_other_scale:
            continue
        entries = replace(endpoint, time=(column.name,)).rough_times(sheet)
        entries = entries * conversion(stated_unit(column), stated_unit(time))
        if not len(late := sample[entries[sample] > 0]):
            continue
        spans = (ends - entries)[late]
        observed = (spans <= 0).sum()  # entries that are too late, against those expected of an unrelated column
        expected = np.searchsorted(np.sort(ends[late]), entries[late], "right").mean()
        if own_zero:  # some patients leave soon after they enter
            possible = (spans >= 0).mean() > 0.95 and spans.min() < 0.1 * spans.max()
        elif named:
            if expected >= 5 and observed <= 0.1 * expected and not endpoint.start:
                return column.name
            is_time = column.says("interval_start") or column.heading.unit or column.heading.has("time")
            possible = observed <= 0.5 * expected and (expected >= 1 or is_time)
        else:
            possible = expected >= 8 and observed <= 0.04 * expected and column.filled[rows].mean() > 0.95
        if possible and column.n_values > min(FEW, len(sheet) / 4):
            yes = {"Yes: they are at risk only from then": {"entry": column.name}}
            no = {"No": {"entry": ""}}
            if own_zero:
                yes["Yes, and count the time since then"] = endpoint.keywords() | {"start": column.name, "entry": ""}
            raise Question(
                f"{column.name!r} comes before {time.name!r} for nearly everyone. Is it when each patient came under "
                "observation? If so, nobody can be seen to have the event before it.",
                "entry",
                yes | no if named or own_zero or column.says("possible_entry") else no | yes,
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
