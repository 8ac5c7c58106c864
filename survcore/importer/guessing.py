"""A sheet and the user's choices to a complete `Reading`. Each guess is made on the whole file."""

from dataclasses import dataclass, field, replace

import numpy as np

from survcore.cohort import Cohort
from survcore.cohort.reading import OutcomeRule, PatientRule, Reading
from survcore.importer.carrying import carry_outcome, carry_verdicts
from survcore.importer.cells.sheet import Sheet
from survcore.importer.choices import ADJUSTMENTS, LAYOUT_CHOICES, Choices
from survcore.importer.outcome.choosing import choose_endpoint
from survcore.importer.outcome.endpoint import Endpoint
from survcore.importer.outcome.entry import other_scales
from survcore.importer.outcome.finding import by_cause, find_endpoints
from survcore.importer.outcome.settling import settle_outcome, with_competing_deaths
from survcore.importer.patients.copies import serial_numbers
from survcore.importer.patients.gathering import Gathered, gather, survey
from survcore.importer.patients.identity import find_id
from survcore.importer.patients.repeats import refuse_intervals, rows_at_time_zero
from survcore.importer.patients.shapes import ask_about_counts, find_shape, reshape
from survcore.importer.patients.subgroup import rows_where, split_where
from survcore.importer.pinning import pinned
from survcore.importer.predictors.screening import screen
from survcore.importer.predictors.settling import settle_predictors
from survcore.importer.prepare.landmark import screen_at_landmark
from survcore.importer.prepare.settling import carry_parts, with_parts, with_window
from survcore.runtime import InputError


@dataclass
class Attempt:
    """How far a sheet could be read. It ends with either a cohort or a problem."""

    sheet: Sheet
    choices: Choices
    id: str = ""
    offered: list[Endpoint] = field(default_factory=list)
    endpoint: Endpoint | None = None
    outcome: OutcomeRule | None = None
    kept: np.ndarray | None = None  # the rows of the cohort
    cohort: Cohort | None = None
    problem: InputError | None = None


def guess(attempt: Attempt, earlier: Reading | None) -> tuple[Reading, Gathered]:
    """Whatever an `earlier` reading settled stays, unless the choices that led to it have changed."""
    choices, same_file = attempt.choices, bool(earlier and earlier.is_of(attempt.sheet.source))
    free = ADJUSTMENTS if same_file else ADJUSTMENTS + LAYOUT_CHOICES
    settled = earlier if earlier and choices.leads_to(earlier, but=free) else None
    shape = settled.shape if settled else find_shape(attempt.sheet, choices)
    sheet = attempt.sheet = reshape(attempt.sheet, shape)
    id_name = attempt.id = "" if shape.count else _id_name(sheet, choices, settled)
    attempt.offered = _offered(sheet)
    rows, subgroup = split_where(sheet, choices, id_name)
    if settled and same_file:
        subgroup = replace(
            subgroup, codes={name: settled.subgroup.codes.get(name, codes) for name, codes in subgroup.codes.items()}
        )
    if settled and _picks_the_same_rows(rows, settled):
        outcome = _settled_outcome(attempt, settled)
    else:
        settled, outcome = None, _fresh_outcome(attempt, rows)
        if choices.count is None and not (id_name and not sheet[id_name].says("row_number")):
            ask_about_counts(sheet, [id_name, *outcome.columns])
        attempt.outcome = outcome
        outcome = with_parts(sheet, attempt.offered, outcome, choices)
    attempt.outcome = outcome
    outcome = with_window(outcome, choices)

    serials = settled.patients.serial_numbers if settled and same_file else serial_numbers(sheet)
    duplicates = choices.duplicates or ("keep" if settled and same_file else None)
    patient_rule, counted = PatientRule(id_name, choices.conflicts == "drop", duplicates, serials), bool(shape.count)
    everyone = (
        survey(sheet, patient_rule, outcome, counted)
        if subgroup
        else gather(sheet, patient_rule, outcome, subgroup, counted)
    )
    patient_rule = replace(patient_rule, duplicates=duplicates or "keep")
    reading = Reading(
        sheet.layout, sheet.conventions, shape, patient_rule, outcome, subgroup, columns=tuple(sheet.columns),
        asked=choices.keywords(), source=sheet.source,
    )  # fmt: skip
    basis = settled or (None if same_file else earlier)  # a corrected file keeps its predictors
    reading = _with_verdicts(reading, attempt, everyone, basis)
    reading = replace(reading, predictors=settle_predictors(sheet, choices, reading, everyone, basis))
    reading = replace(reading, choices=pinned(reading, sheet, choices).keywords())
    return reading, gather(sheet, patient_rule, outcome, subgroup, counted) if subgroup else everyone


def _id_name(sheet: Sheet, choices: Choices, settled: Reading | None) -> str:
    name = settled.patients.id if settled else choices.id
    column = find_id(sheet, choices.time) if name is None else sheet[name] if name else None
    return column.name if column else ""


def _offered(sheet: Sheet) -> list[Endpoint]:
    found = find_endpoints(sheet)
    deaths = next((endpoint for endpoint in found if endpoint.sure and endpoint.topic in ("", "death")), None)
    return found + by_cause(sheet, deaths) + other_scales(sheet, deaths) if deaths else found


def _picks_the_same_rows(rows: dict[str, tuple[str, ...]], settled: Reading) -> bool:
    """Of a patient's several rows. Those that were picked by a guess need not be named again."""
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
    sheet, choices = attempt.sheet, attempt.choices
    if not choices.time and not chosen_rows:
        refuse_intervals(sheet, sheet[attempt.id] if attempt.id else None)
    endpoint = attempt.endpoint = choose_endpoint(sheet, choices, attempt.offered, attempt.id)
    picked = {name: tuple(values) for name, values in endpoint.where.items()} | chosen_rows
    if attempt.id and not picked:
        picked = rows_at_time_zero(sheet, sheet[attempt.id], endpoint.columns)
    rows = rows_where(sheet, picked)
    rule = replace(settle_outcome(sheet, endpoint, choices, rows), rows=picked)
    return with_competing_deaths(sheet, rule, attempt.offered, choices, rows)


def _with_verdicts(reading: Reading, attempt: Attempt, everyone: Gathered, basis: Reading | None) -> Reading:
    sheet, rule = attempt.sheet, reading.outcome
    others = [found for found in attempt.offered if not any(found.is_read_by(part) for part in (rule, *rule.others))]
    own = reading.own_columns
    if basis:
        left_out, doubtful = carry_verdicts(sheet, basis, own)
    else:
        verdicts = screen_at_landmark(lambda patients: screen(sheet, patients, rule, own, others), everyone, rule)
        left_out, doubtful = (
            {name: found.reason for name, found in verdicts.items() if found.certain == certain}
            for certain in (True, False)
        )
    listed = tuple(
        str(found) for found in others if found.also or (found.sure and found.event != rule.event) or found.where
    )
    return replace(reading, left_out=left_out, doubtful=doubtful, other_endpoints=listed)
