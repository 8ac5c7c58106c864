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
