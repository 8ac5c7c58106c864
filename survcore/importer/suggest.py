"""A sheet and the user's choices to a complete `Reading`. Each guess is made on the whole file."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from survcore.cohort import Cohort
from survcore.cohort.reading import OutcomeRule, PatientRule, Reading, Subgroup
from survcore.importer.carrying import carry_outcome, carry_verdicts
from survcore.importer.cells.sheet import Sheet
from survcore.importer.checks import Part
from survcore.importer.choices import ADJUSTMENTS, LAYOUT_CHOICES, Choices
from survcore.importer.outcome.choosing import (
    ask_about_deaths,
    ask_about_weights,
    choose_endpoint,
    find_deaths,
    settle_outcome,
)
from survcore.importer.outcome.finding import Endpoint, find_endpoints
from survcore.importer.outcome.rows import read_outcomes
from survcore.importer.patients.gathering import Gathered, find_visit, gather, serial_numbers, split_where
from survcore.importer.patients.identity import find_id
from survcore.importer.patients.roster import rows_where
from survcore.importer.patients.shapes import ask_about_counts, find_intervals, find_shape, reshape, with_intervals
from survcore.importer.predictors.eligibility import screen, settle_predictors
from survcore.importer.prepare.endpoints import carry_parts, settle_other, settle_parts, with_parts, with_window
from survcore.importer.prepare.landmark import screen_in_time
from survcore.importer.questions import Question
from survcore.runtime import InputError


@dataclass
class Attempt:
    """How far a sheet could be read. It ends with either a cohort or a problem."""

    sheet: Sheet
    choices: Choices
    offered: list[Endpoint] = field(default_factory=list)
    id: str = ""
    endpoint: Endpoint | None = None
    outcome: OutcomeRule | None = None
    kept: np.ndarray | None = None  # the rows of the cohort
    cohort: Cohort | None = None
    problem: InputError | None = None


class Found(NamedTuple):
    """The patients and their outcomes, before any predictor is judged."""

    reading: Reading
    patients: Gathered
    everyone: Gathered  # in the file, whatever the subgroup
    basis: Reading | None  # whose verdicts on the predictors still hold


def find_patients(attempt: Attempt, earlier: Reading | None) -> Found:
    """Whatever an `earlier` reading settled stays, unless the choices that led to it have changed."""
    choices, same_file = attempt.choices, bool(earlier and earlier.is_of(attempt.sheet.source))
    free = ADJUSTMENTS if same_file else ADJUSTMENTS + LAYOUT_CHOICES
    settled = earlier if earlier and choices.leads_to(earlier, but=free) else None
    shape = settled.shape if settled else find_shape(attempt.sheet, choices)
    sheet = attempt.sheet = reshape(attempt.sheet, shape)
    id_name = attempt.id = "" if shape.count else _id_name(sheet, choices, settled)
    attempt.offered = attempt.offered or find_endpoints(sheet)
    rows, subgroup = split_where(sheet, choices, id_name)
    if settled and _picks_the_same_rows(rows, settled):
        outcome = _settled_outcome(attempt, settled)
    else:
        settled, outcome = None, _fresh_outcome(attempt, rows)
    attempt.outcome = outcome
    deaths = find_deaths(sheet, outcome, attempt.offered, rows_where(sheet, outcome.rows))
    if not settled:
        _ask_what_else_counts(attempt, outcome, deaths)
    outcome = with_window(outcome, choices, sheet, id_name, fresh=not settled)

    roles: dict[str, Any] = {
        key: sheet[name].name for key in ("weights", "cluster", "split") if (name := getattr(choices, key))
    }
    separate = roles.get("cluster") == id_name and sheet[id_name].repeats and not find_intervals(sheet, id_name)
    rule = PatientRule(
        id_name, choices.conflicts == "drop", choices.duplicates, serial_numbers(sheet),
        find_visit(sheet, id_name, outcome), bool(outcome.entry), bool(separate),
    )  # fmt: skip
    if settled and same_file:
        rule = replace(settled.patients, duplicates=choices.duplicates or "keep")
    counted = bool(shape.count)
    everyone = gather(sheet, rule, outcome, Subgroup(), counted, strict=not subgroup)
    if not (settled or counted or choices.duplicates) and (not id_name or sheet[id_name].says("row_number")):
        _ask_about_visits(everyone.outcomes.time)
    rule = replace(rule, duplicates=rule.duplicates or "keep")
    reading = Reading(
        sheet.layout, sheet.conventions, shape, rule, outcome, subgroup, columns=tuple(sheet.columns),
        asked=choices.keywords(), source=sheet.source, deaths=deaths, **roles,
    )  # fmt: skip
    patients = gather(sheet, rule, outcome, subgroup, counted) if subgroup else everyone
    return Found(reading, patients, everyone, settled or (None if same_file else earlier))


def with_predictors(attempt: Attempt, found: Found) -> Reading:
    """The complete reading, with a verdict or a rule for every other column."""
    sheet, (reading, _, everyone, basis) = attempt.sheet, found
    rule, own = reading.outcome, reading.own_columns
    if basis:
        left_out, doubtful = carry_verdicts(sheet, basis, own)
    else:
        others = [way for way in attempt.offered if not any(map(way.is_read_by, (rule, *rule.others)))]
        verdicts = screen_in_time(lambda patients: screen(sheet, patients, own, others), everyone, rule)
        left_out = {name: verdict.reason for name, verdict in verdicts.items() if verdict.certain}
        doubtful = {name: verdict.reason for name, verdict in verdicts.items() if not verdict.certain}
    reading = replace(reading, left_out=left_out, doubtful=doubtful)
    reading = replace(reading, predictors=settle_predictors(sheet, attempt.choices, reading, everyone, basis))
    return replace(reading, choices=_pinned(reading, sheet, attempt.choices))


def _pinned(reading: Reading, sheet: Sheet, choices: Choices) -> dict[str, Any]:
    """The user's keywords, with every guess that decides the patients and their outcomes."""
    rule, rules = reading.outcome, reading.predictors.items()
    guessed = {
        "sheet": reading.layout.sheet if sheet.sheets[1:] else None,
        "group_columns": reading.shape.group_columns or choices.group_columns,
        "id": reading.patients.id,
        "entry": rule.entry or choices.entry,
        "date_order": choices.date_order or rule.date_order,
        "unit": rule.unit,
        "where": rule.rows | reading.subgroup.where,
        "or_event": map(_pinned_part, rule.others, choices.or_event),
        "by_landmark": map(_pinned_part, rule.marks, choices.by_landmark),
        "during": map(_pinned_part, rule.during, choices.during),
        # Only what took effect, so that these choices read this very file again.
        "relabel": {name: own.relabel for name, own in rules if own.relabel},
        "rename": {name: own.label for name, own in rules if own.label},
    }
    return Choices.of(_pinned_part(rule, choices.keywords()) | guessed).keywords()


def _pinned_part(rule: OutcomeRule, asked: Part) -> Part:
    return asked | {
        "event": rule.event,
        "time": rule.time,
        "start": rule.start,
        "where": rule.rows or None,
        "event_values": rule.event_values if rule.has_status else None,
        "competing_values": rule.competing_values or ([] if "competing_values" in asked else None),
    }


def _id_name(sheet: Sheet, choices: Choices, settled: Reading | None) -> str:
    name = settled.patients.id if settled else choices.id
    column = find_id(sheet, choices.time) if name is None else sheet[name] if name else None
    return column.name if column else ""


def _picks_the_same_rows(rows: dict[str, tuple[str, ...]], settled: Reading) -> bool:
    """Whether the same one of each patient's rows is meant. Rows picked by a guess need not be named again."""
    guessed = not settled.outcome.rows.keys() & settled.asked.get("where", {})
    return rows == settled.outcome.rows or (guessed and not rows)


def _settled_outcome(attempt: Attempt, settled: Reading) -> OutcomeRule:
    sheet, choices, outcome = attempt.sheet, attempt.choices, settled.outcome
    if not settled.is_of(sheet.source):
        outcome = carry_parts(sheet, carry_outcome(sheet, outcome, choices), choices)
    if outcome.dated or choices.unit == settled.choices.get("unit"):
        return outcome
    return with_parts(sheet, attempt.offered, replace(outcome, unit=choices.unit or outcome.stated_unit), choices)


def _fresh_outcome(attempt: Attempt, chosen_rows: dict[str, tuple[str, ...]]) -> OutcomeRule:
    sheet, offered = attempt.sheet, attempt.offered
    choices = attempt.choices if chosen_rows else with_intervals(sheet, attempt.choices, attempt.id, offered)
    endpoint = attempt.endpoint = choose_endpoint(sheet, choices, offered, attempt.id)
    picked = {name: tuple(values) for name, values in endpoint.where.items()} | chosen_rows
    rule = attempt.outcome = replace(settle_outcome(sheet, endpoint, choices, rows_where(sheet, picked)), rows=picked)
    parts = choices.competing_event or []
    rivals = settle_parts("competing_event", parts, lambda _, part: settle_other(sheet, offered, rule, part))
    if rivals and (rivals[0].event == rule.event or rivals[0].rows != rule.rows):
        raise InputError("The competing event needs a column of its own, in the event's rows. Choose another.")
    return with_parts(sheet, offered, replace(rule, competing_deaths=next(iter(rivals), None)), choices)


def _ask_what_else_counts(attempt: Attempt, outcome: OutcomeRule, deaths: OutcomeRule | None) -> None:
    sheet, choices = attempt.sheet, attempt.choices
    used = [attempt.id, *outcome.columns, choices.cluster or ""]
    if choices.count is None and not choices.weights and (not attempt.id or sheet[attempt.id].says("row_number")):
        ask_about_counts(sheet, used)
    if choices.weights is None and not choices.count:
        ask_about_weights(sheet, used, read_outcomes(sheet, outcome).event)
    is_open = choices.competing_event is None and choices.competing_values != []
    if deaths and is_open and not any("death" in part.name for part in outcome.others):
        ask_about_deaths(sheet, outcome, deaths)


def _ask_about_visits(time: np.ndarray) -> None:
    """Without an ID, a patient's visits show as runs of one follow-up time, in a file that is not sorted by it."""
    steps = np.sign(np.diff(time))
    runs, by_chance = np.mean(np.append(steps, 1) == 0), np.mean(time == np.roll(time, len(time) // 3))
    if len(time) >= 30 and runs > by_chance + 0.3 and abs(np.nansum(steps)) < np.count_nonzero(steps) / 2:
        raise Question(
            f"{runs:.0%} of the rows have the follow-up time of the row before, as a patient's visits would, and no ID "
            "tells the patients apart. If they are visits, choose or add the ID, or keep one row of each patient.",
            "duplicates",
            {"They are different patients": {"duplicates": "keep"}},
        )
