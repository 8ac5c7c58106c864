"""Sorting columns three ways: kept, left out and doubtful. Values count first, and a name alone only raises a doubt."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from survcore.cohort.reading import OutcomeRule
from survcore.cohort.time_scale import DAYS_IN
from survcore.importer.cells.column import FEW, Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.outcome.endpoint import Endpoint
from survcore.importer.patients.gathering import Gathered
from survcore.importer.patients.repeats import varies_within
from survcore.importer.predictors.kinds import lack_of_variety, reason_by_kind
from survcore.importer.predictors.leaks import TELLS_TIME, find_leaks, often_equal
from survcore.importer.predictors.names import as_response, named_after, verdict_by_name
from survcore.importer.predictors.pairs import filled_with, flag_of, parts_of_time
from survcore.importer.predictors.stack import FollowUp, Verdict

_MOST_PAIRED, _MOST_TIMES = 300, 40
_STACKED_CELLS = 100_000


def screen(
    sheet: Sheet, patients: Gathered, rule: OutcomeRule, own: dict[str, str], others: list[Endpoint]
) -> dict[str, Verdict]:
    """`own` has the reasons for the ID and the outcome's columns, and `others` are the file's other endpoints."""
    found, kept = patients.outcomes, patients.kept
    time = found.time[kept] - (0 if found.entry is None else found.entry[kept])
    follow_up = FollowUp.of(time, found.event[kept], (found.event | (found.competing != ""))[kept], len(sheet.columns))
    verdicts = {name: Verdict(reason, True) for name, reason in own.items()}
    for endpoint in others:
        if endpoint.sure or endpoint.also.get("event_values"):
            verdicts = dict.fromkeys(endpoint.columns, Verdict("it belongs to another endpoint", True)) | verdicts
    for name, column in sheet.columns.items():
        if name not in verdicts and (reason := reason_by_kind(column) or _reason_by_rows(column, patients)):
            verdicts[name] = Verdict(reason, True)
    rest = [column for name, column in sheet.columns.items() if name not in verdicts]
    verdicts |= _by_values(rest, patients, follow_up)
    verdicts |= dict(_by_pairs(sheet, patients, rule, follow_up, verdicts, own))
    rows = kept[follow_up.rows]
    for name, column in sheet.columns.items():
        if name not in verdicts or not verdicts[name].certain:
            by_name = verdict_by_name(column) or as_response(column, rows, follow_up.time)
            if by_name and (by_name.certain or name not in verdicts):
                verdicts[name] = by_name
    return {name: verdicts[name] for name in sheet.columns if name in verdicts}


def _by_pairs(
    sheet: Sheet,
    patients: Gathered,
    rule: OutcomeRule,
    follow_up: FollowUp,
    verdicts: dict[str, Verdict],
    own: dict[str, str],
) -> Iterator[tuple[str, Verdict]]:
    columns = [column for column in sheet.outer_columns(_MOST_PAIRED) if column.name not in own]
    values = {c.name: _values_of(c, patients)[follow_up.rows] for c in columns if c.kind in ("number", "text")}
    measured = [name for name in values if sheet[name].kind == "number" and len(np.unique(values[name][:200])) > FEW]
    open_to_doubt = {name: values[name] for name in measured if name not in verdicts or not verdicts[name].certain}
    yield from parts_of_time(open_to_doubt, follow_up.time)
    if patients.outcomes.entry is not None:  # the other rules go by the time since entry
        exits = patients.outcomes.time[patients.kept[follow_up.rows]]
        yield from ((name, TELLS_TIME) for name, found in open_to_doubt.items() if often_equal(found, exits))

    spans = {name: values[name] for name in measured if name in verdicts}
    spans |= _days_from_start(columns, sheet, rule, patients.kept[follow_up.rows])
    later = {
        name: np.where(times >= 0, times, np.nan)
        for name, times in islice(spans.items(), _MOST_TIMES)
        if (times > follow_up.time).mean() < 0.05 and (times > 0).sum() > max(2, 4 * (times < 0).sum())
    }
    filled = {name: ~np.isnan(spans[name]) for name in later}
    for name, found in values.items() if later else ():
        if name not in verdicts and (
            verdict := flag_of(found, later, follow_up.time, follow_up.ended)
            or filled_with(~np.isnan(found), filled)
            or named_after(sheet[name], [sheet[other] for other in later])
        ):
            yield name, verdict


def _days_from_start(columns: list[Column], sheet: Sheet, rule: OutcomeRule, rows: np.ndarray) -> dict[str, np.ndarray]:
    """For the dates that only some patients have, such as a transplant's."""
    dates = [column for column in columns if column.kind == "date"]
    partial = [column for column in dates if column.filled.mean() < 0.95][:10]
    starts = (
        [sheet[rule.start]]
        if rule.dated and rule.start
        else [c for c in dates if c.says("origin") and c not in partial]
    )
    if not (starts and partial and rule.unit):
        return {}
    zero = starts[0].rough_days[rows]
    return {column.name: (column.rough_days[rows] - zero) / DAYS_IN[rule.unit] for column in partial}


def _values_of(column: Column, patients: Gathered) -> np.ndarray:
    """Each patient's number, or the code of their label."""
    if column.kind == "number":
        return column.measurements[patients.pick(column)]
    return np.where(column.codes < 0, np.nan, column.codes)[patients.pick(column)]


def _reason_by_rows(column: Column, patients: Gathered) -> str | None:
    varies = patients.has_repeats and varies_within(patients.patient, column, patients.seen)
    return "it varies within a patient" if varies else None


def _by_values(columns: list[Column], patients: Gathered, follow_up: FollowUp) -> dict[str, Verdict]:
    verdicts, step = {}, _STACKED_CELLS // len(follow_up.rows)
    for start in range(0, len(columns), step):
        some = columns[start : start + step]
        values = np.array([_values_of(column, patients) for column in some])
        is_number, is_trait = np.array([(column.kind == "number", column.says("trait")) for column in some]).T
        for place, verdict in find_leaks(follow_up, values, is_number, is_trait).items():
            if verdict.certain or not some[place].says("baseline", "calendar"):
                verdicts[some[place].name] = verdict
        for column, reason in zip(some, lack_of_variety(values), strict=True):
            if reason:
                verdicts[column.name] = Verdict(reason, True)
    return verdicts
