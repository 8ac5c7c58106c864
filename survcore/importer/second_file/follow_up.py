"""A second file's outcome: the cohort's columns if it has them, or its own; always on the cohort's clock."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from survcore.cohort import Note
from survcore.cohort.reading import OutcomeRule, PatientRule, Subgroup
from survcore.cohort.time_scale import DAYS_IN
from survcore.cohort.wording import short_number
from survcore.importer.carrying import carry_outcome
from survcore.importer.cells.sheet import Sheet
from survcore.importer.checks import Part
from survcore.importer.choices import Answers, Choices
from survcore.importer.outcome.choosing import find_deaths
from survcore.importer.outcome.clocks import conversion, stated_unit
from survcore.importer.outcome.finding import find_endpoints
from survcore.importer.outcome.notes import describe_status, describe_time
from survcore.importer.outcome.status import with_statuses
from survcore.importer.patients.gathering import gather
from survcore.importer.patients.roster import Roster, rows_where
from survcore.importer.prepare.composite import endpoint_name
from survcore.importer.prepare.endpoints import (
    as_part,
    longest_follow_up,
    settle_other,
    settle_part,
    settle_parts,
    with_composite,
)
from survcore.importer.prepare.landmark import by_landmark, in_window
from survcore.importer.questions import Question, quoted
from survcore.importer.second_file.predictors import Matched, column_for
from survcore.runtime import InputError
from survcore.stats.outcome import outcome

_UNLIKE = 3  # two studies' follow-ups seldom differ by more than this factor, and two units always do


class OutcomeMatch(NamedTuple):
    """How far a second file's outcome could be read."""

    rule: OutcomeRule | None = None  # as this file has it, with the cohort's landmark and end
    y: np.ndarray | None = None  # for every row, in the cohort's unit; the time is NaN if it cannot be scored
    notes: tuple[Note, ...] = ()
    question: InputError | None = None
    suggested: tuple[Part, ...] = ()


def match_outcome(
    roster: Roster, cohorts: OutcomeRule, follow_up: float | None, answers: Answers, choices: Choices
) -> OutcomeMatch:
    """`follow_up` is the cohort's. A file whose outcome the user has not named can be predicted for without one."""
    sheet = roster.sheet
    try:
        rule = _own(sheet, cohorts, answers.outcome) if answers.outcome else _carried(sheet, cohorts, choices)
        return _read(roster, _with_unit(sheet, rule, cohorts, follow_up, answers), cohorts)
    except InputError as problem:
        if answers.outcome or getattr(problem, "topic", "") == "time_unit":
            return OutcomeMatch(question=problem.with_traceback(None))
        suggested = _suggest(sheet, cohorts)
        advice = "To validate on this file, say which columns hold its outcome."
        text = f"Outcomes were not read. {getattr(problem, 'text', problem)} {advice}"
        note = Note(text, "warning", "Outcomes were not read, as they are not written as in the training file.")
        has_some = suggested or any(map(sheet.find, cohorts.columns))
        return OutcomeMatch(notes=(note,) if has_some else (), suggested=suggested)


def _carried(sheet: Sheet, rule: OutcomeRule, choices: Choices) -> OutcomeRule:
    if absent := [name for name in rule.columns if not sheet.find(name)]:
        raise InputError(f"The file lacks {quoted(absent)}.")
    if choices.event_values is not None:
        rule = with_statuses(rule, sheet[rule.event], choices.event_values, choices.competing_values)
    others = tuple(carry_outcome(sheet, part, Choices(date_order=choices.date_order)) for part in rule.others)
    return carry_outcome(sheet, replace(rule, unclear_event=choices.unclear_event or "drop", others=others), choices)


def _own(sheet: Sheet, cohorts: OutcomeRule, parts: list[Part]) -> OutcomeRule:
    """The first of the parts to happen. The file's deaths compete, unless the user has said which statuses do."""
    offered, settled = find_endpoints(sheet), list[OutcomeRule]()

    def settle(place: int, part: Part) -> OutcomeRule:
        if place:
            return settle_other(sheet, offered, settled[0], part)
        settled.append(settle_part(sheet, offered, None, part))
        return settled[0]

    main, *others = settle_parts("outcome", parts, settle)
    if main.time == (main.event,):
        raise InputError(f"{main.event!r} gives no time for those without the event. Choose also the last contact.")
    if "competing_values" not in parts[0] and "or death" not in main.name:
        deaths = find_deaths(sheet, main, offered, rows_where(sheet, main.rows), event_values=None)
        main = replace(main, competing_deaths=deaths)
    late = parts[0].get("late_events", "censor" if cohorts.censor_late_events else "count")
    return with_composite(main, tuple(others), late)


def _with_unit(
    sheet: Sheet, rule: OutcomeRule, cohorts: OutcomeRule, follow_up: float | None, answers: Answers
) -> OutcomeRule:
    """Columns of one name need not be in one unit, so unlike times are asked about, as are the file's own."""
    is_stated = rule.dated or stated_unit(sheet[rule.time[0]]) or (answers.outcome and rule.unit)
    if answers.time_unit == "same" or (is_stated and (cohorts.unit or not answers.outcome)):
        return rule
    if answers.time_unit and cohorts.unit:
        return replace(rule, unit=answers.time_unit, stated_unit=None)
    ratio = longest_follow_up(sheet, rule) / ((follow_up or np.nan) + (cohorts.landmark or 0))
    is_unlike = ratio > _UNLIKE or ratio < 1 / _UNLIKE
    text = f"What unit is {rule.time[0]!r} in?" + (
        f" It is {short_number(ratio)} times the cohort's." if is_unlike else ""
    )
    if cohorts.unit and (is_unlike or answers.outcome):
        units = sorted(DAYS_IN, key=lambda unit: abs(np.log(ratio * conversion(unit, cohorts.unit))))
        raise Question(text, "time_unit", {unit.capitalize(): {"time_unit": unit} for unit in units})
    if is_unlike or is_stated:
        text += " To have it converted, first give the training file's unit."
        raise Question(text, "time_unit", {"The same as the cohort's": {"time_unit": "same"}})
    return rule


def _read(roster: Roster, rule: OutcomeRule, cohorts: OutcomeRule) -> OutcomeMatch:
    """The rows become patients as the cohort's did. Those that would be left out are predicted but not scored."""
    sheet, factor = roster.sheet, conversion(rule.unit, cohorts.unit)
    landmark, end = (time and time / factor for time in (cohorts.landmark, cohorts.end))
    rule = replace(rule, landmark=landmark, end=end, anniversaries=cohorts.anniversaries)
    once_each = PatientRule(roster.id_column.name if roster.id_column else "", drop_conflicts=True)
    patients = in_window(gather(sheet, once_each, rule, Subgroup(), counted=True, strict=False), rule)
    found, scored = patients.outcomes, patients.roster.kept
    y = outcome(
        np.where(scored, (found.time * factor).round(10), np.nan),
        found.event & scored,
        (found.competing != "") & scored if _competes(rule) or _competes(cohorts) else None,
        None if found.entry is None else np.where(scored, found.entry * factor, 0),
    )
    notes = [*describe_time(rule), *describe_status(sheet[rule.event], rule, roster)]
    notes += [Note(text, "warning") for text in _differences(rule, cohorts)]
    for note in patients.roster.notes:
        if note not in roster.notes:
            notes.append(Note(f"For scoring only: {note}", note.level, f"For scoring only: {note.shareable}"))
    return OutcomeMatch(rule, y, tuple(notes))


def _differences(rule: OutcomeRule, cohorts: OutcomeRule) -> Iterator[str]:
    here, there = endpoint_name(rule), endpoint_name(cohorts)
    if here != there and not {here, there} & {"event", "first event"}:
        yield f"This file's endpoint seems to be {here}, but the model's is {there}."
    if _competes(cohorts) and not _competes(rule):
        yield "The model allows for competing events, but none is marked here. If there were any, risks look too low."
    if not cohorts.unit and rule.time != cohorts.time:
        yield "Neither file states its unit of time, so they are taken to be the same."


def _competes(rule: OutcomeRule) -> bool:
    return bool(rule.competing_deaths or any(part.competing_values for part in (rule, *rule.others)))


def _suggest(sheet: Sheet, cohorts: OutcomeRule) -> tuple[Part, ...]:
    """The file's endpoint with the cohort's name, or else its only one."""
    offered = find_endpoints(sheet)
    alike = [found for found in offered if len(offered) == 1 or (found.topic or "death") == endpoint_name(cohorts)]
    return tuple(map(as_part, alike[:1]))


def read_mark(roster: Roster, name: str, mark: OutcomeRule, main: OutcomeRule, answers: Answers) -> Matched | None:
    """Whether it had happened by the landmark, from its times. None if the file has none: it may have the Yes or No."""
    sheet = roster.sheet
    if column_for(sheet, name, answers) or not all(map(sheet.find, (*mark.columns, *mark.rows))):
        return None
    part = carry_outcome(sheet, replace(mark, unit=mark.unit or main.unit), Choices(date_order=main.date_order))
    return Matched(sheet[part.event], by_landmark(roster, part, main)[roster.kept])
