"""Sorting columns three ways: kept, left out and doubtful. Values count first, and a name alone only raises a doubt."""

import numpy as np

from survcore.importer.cells.column import FEW, Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.outcome.endpoint import Endpoint
from survcore.importer.outcome.roles import CLEAR, LIKELY, status_role, time_role
from survcore.importer.patients.gathering import Patients
from survcore.importer.patients.repeats import varies_within
from survcore.importer.predictors.kinds import reason_by_kind
from survcore.importer.predictors.leaks import LeakTest, Verdict
from survcore.importer.predictors.pairs import flag_of, parts_of_time

EMPTY, CONSTANT = "it is empty", "it has only one value"
_MOST_PAIRED, _MOST_TIMES = 300, 40


def screen(sheet: Sheet, patients: Patients, own: dict[str, str], others: list[Endpoint]) -> dict[str, Verdict]:
    """`own` has the reasons for the ID and the outcome's columns, and `others` are the file's other endpoints."""
    found, kept = patients.outcomes, patients.kept
    time = found.time[kept] - (0 if found.entry is None else found.entry[kept])
    leaks = LeakTest(time, found.event[kept], (found.event | (found.competing != ""))[kept], len(sheet.columns))
    verdicts = {name: Verdict(reason, True) for name, reason in own.items()}
    for endpoint in others:
        if endpoint.sure or endpoint.also.get("event_values"):
            verdicts = dict.fromkeys(endpoint.columns, Verdict("it belongs to another endpoint", True)) | verdicts
    for name, column in sheet.columns.items():
        if name not in verdicts and (verdict := _by_itself(column, patients, leaks)):
            verdicts[name] = verdict

    candidates = [
        column
        for column in sheet.outer_columns(_MOST_PAIRED)
        if column.name not in own and column.kind in ("number", "text")
    ]
    values = {column.name: values_of(column, patients)[leaks.rows] for column in candidates}
    measured = [
        column.name
        for column in candidates
        if column.kind == "number" and len(np.unique(values[column.name][:200])) > FEW
    ]
    is_open = {name: name not in verdicts or not verdicts[name].certain for name in values}
    verdicts |= dict(parts_of_time({name: values[name] for name in measured if is_open[name]}, leaks.time))
    later = [name for name in measured if name in verdicts and (values[name] > leaks.time).mean() < 0.05]
    later_times = {name: np.where(values[name] > 0, values[name], np.nan) for name in later[:_MOST_TIMES]}
    for name in values if later_times else ():
        if name not in verdicts and (verdict := flag_of(values[name], later_times, leaks.time, leaks.ended)):
            verdicts[name] = verdict

    for name, column in sheet.columns.items():
        by_name = None if name in verdicts and verdicts[name].certain else _by_name(column)
        if by_name and (by_name.certain or name not in verdicts):
            verdicts[name] = by_name
    return {name: verdicts[name] for name in sheet.columns if name in verdicts}


def values_of(column: Column, patients: Patients) -> np.ndarray:
    """Each patient's number, or the code of their label."""
    if column.kind == "number":
        return column.without(column.missing_codes)[patients.pick(column)]
    return np.where(column.codes < 0, np.nan, column.codes)[patients.pick(column)]


def lack_of_variety(values: np.ndarray) -> str | None:
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return EMPTY if np.isnan(low) else CONSTANT if low == high else None


def _by_itself(column: Column, patients: Patients, leaks: LeakTest) -> Verdict | None:
    if reason := reason_by_kind(column):
        return Verdict(reason, True)
    if patients.has_repeats and varies_within(patients.patient, column, patients.seen):
        return Verdict("it varies within a patient", True)
    values = values_of(column, patients)
    if reason := lack_of_variety(values):
        return Verdict(reason, True)
    verdict = leaks.verdict(values, column.kind == "number")
    if verdict and not verdict.certain and (column.says("baseline") or column.says("calendar")):
        return None
    return verdict


def _by_name(column: Column) -> Verdict | None:
    if not any(name.kinds - {"", "filler", "letter"} or name.says("after_baseline") for name in column.names):
        return None
    time, status = time_role(column), status_role(column)
    if time.score >= LIKELY and (time.topic or time.name.has("follow", "event", "censor")):
        return Verdict("it is the time of another endpoint", True)
    if status.score >= CLEAR and status.topic:
        return Verdict("it is another endpoint", True)
    abbreviated = len(time.stem) <= 2 and time.score and time.name.has("time")  # rltime, but not protime
    if time.score == CLEAR or abbreviated:
        return Verdict("its name suggests another follow-up time", False)
    if status.score >= CLEAR or (
        status.score and len(status.stem) <= 2 and column.names[0].text == f"{status.stem}stat"
    ):
        return Verdict("its name suggests another outcome", False)
    for name, part in zip(column.names, ("name", "label"), strict=False):
        later = (
            name.says("after_baseline")
            or name.topic
            or name.has("censor")
            or (name.has("event") and "event" in name.text)
        )
        if later and not column.says("baseline"):
            return Verdict(f"its {part} suggests that it was not known at time zero", False)
    return None
