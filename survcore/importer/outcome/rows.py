"""Each row's time and event, by a rule that is the same for a cohort and for its new patients. Nothing is guessed."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survcore.cohort.reading import ColumnRule, OutcomeRule
from survcore.importer.cells.column import Column, without
from survcore.importer.cells.sheet import Sheet
from survcore.importer.outcome.clocks import conversion
from survcore.stats.outcome import outcome

NO_STATUS, UNCLEAR, BAD_TIME, IMPOSSIBLE, NO_TIME, NEGATIVE, NO_ENTRY, EARLY_EXIT = FAULTS = (
    "has no status",
    "does not say whether the event happened",
    "has an unreadable time",
    "has an impossible date",
    "has no time",
    "has a negative time",
    "has no time of entry",
    "ends no later than it enters",
)


class RowOutcomes(NamedTuple):
    time: np.ndarray
    event: np.ndarray
    competing: np.ndarray  # a label, or ""
    entry: np.ndarray | None
    faults: np.ndarray  # why the row has no outcome, or ""

    def array(self, rows: np.ndarray) -> np.ndarray:
        """With a field for competing events, or for entry, only if these rows have any."""
        competing = self.competing[rows] != ""
        entry = self.entry[rows] if self.entry is not None and self.entry[rows].any() else None
        return outcome(self.time[rows], self.event[rows], competing if competing.any() else None, entry)


def read_outcomes(sheet: Sheet, rule: OutcomeRule) -> RowOutcomes:
    clocks = {name: read_clock(sheet[name], clock) for name, clock in rule.clocks.items()}
    first, *others = (clocks[name] for name in rule.time)
    status = sheet[rule.event]
    blank = np.array(pc.is_in(status.written, pa.array(["", *rule.no_event_cells])))
    if rule.has_status:
        event = status.holds(status.levels_for(rule.event_values))
        competing = np.where(status.holds(status.levels_for(rule.competing_values)), status.by_row(), "")
        unknown = ~(status.filled | (blank & rule.blank_is_censored))
        unclear = np.zeros_like(blank)
    else:
        first = np.where(blank, np.nan, first)
        event = ~np.isnan(first) if rule.unclear_event == "censored" else ~blank
        competing = np.full(len(sheet), "", object)
        unknown = np.zeros_like(blank)
        unclear = event & np.isnan(first)
    end = first
    if others:
        at_first = (event & ~unclear) | (~np.isnan(first) & (rule.first_time_ends_all | (competing != "")))
        end = np.where(at_first, first, np.fmax.reduce(others))
    origin = clocks[rule.start] if rule.start else None
    time = _since(origin, end, rule)
    entry = _since(origin, clocks[rule.entry], rule).clip(min=0) if rule.entry else None
    if rule.competing_deaths:
        rival = rule.competing_deaths
        when, slack = event_times(sheet, rival, rule)
        # An event cannot follow death, so there the dates are at fault, and the event stands.
        forestalled = np.where(event, (when + slack < time) & (rival.name != "death"), when - slack <= time)
        forestalled &= (competing == "") | (when + slack < time) | (not rule.competing_first)
        competing[forestalled], event = rival_label(rival), event & ~forestalled
        time = np.where(forestalled & rule.competing_first & (when + slack < time), when, time)

    spans = filter(None, (*rule.time, rule.start))
    unreadable = np.any([np.isnan(clocks[name]) & sheet[name].filled for name in spans], 0)
    tests = {
        NO_STATUS: unknown,
        UNCLEAR: unclear & (rule.unclear_event != "event"),
        BAD_TIME: np.isnan(time) & unreadable,
        IMPOSSIBLE: impossible(end, rule) | impossible(end if origin is None else origin, rule),
        NO_TIME: np.isnan(time),
        NEGATIVE: time < 0,
    }
    if entry is not None:
        tests |= {NO_ENTRY: np.isnan(entry), EARLY_EXIT: (entry > 0) & (entry >= time * (1 - 1e-7))}
    faults = np.array(["", *tests], object)[np.select(list(tests.values()), range(1, len(tests) + 1))]
    return RowOutcomes(time, event, competing, entry, faults)


def event_times(sheet: Sheet, other: OutcomeRule, rule: OutcomeRule) -> tuple[np.ndarray, float]:
    """When each row had another endpoint's event, in this one's unit, or NaN; and how far rounding may move that."""
    found = read_outcomes(sheet, other)
    factor = conversion(other.unit, rule.stated_unit or rule.unit) if rule.competing_first else 1
    return np.where(found.event, found.time * factor, np.nan), max(factor, 1) / 2 * (factor != 1)


def rival_label(rule: OutcomeRule) -> str:
    """What to call an endpoint's event when it competes with another's."""
    return rule.event if rule.name == "event" else rule.name


def read_clock(column: Column, rule: ColumnRule) -> np.ndarray:
    """Dates as days; durations in the outcome's unit."""
    if rule.kind == "date":
        return column.dates(rule.formats).values
    return without(column.numbers_by(rule).values, rule.codes) * rule.factor


def impossible(days: np.ndarray, rule: OutcomeRule) -> np.ndarray:
    return (days < (rule.earliest or -np.inf)) | (days > (rule.latest or np.inf))


def _since(origin: np.ndarray | None, end: np.ndarray, rule: OutcomeRule) -> np.ndarray:
    if origin is None:
        return end
    span = np.floor(end) - np.floor(origin) if rule.whole_days else np.round(end - origin, 8)
    return np.where(end == np.floor(origin), 0, span) if rule.same_day_is_zero else span
