"""A second file's outcome: the cohort's columns if it has them, or its own; always on the cohort's clock."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.cohort import Note
from survcore.cohort.reading import OutcomeRule
from survcore.cohort.time_scale import DAYS_IN, TimeScale
from survcore.cohort.wording import count, short_number
from survcore.importer.carrying import carry_outcome
from survcore.importer.cells.column import Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.checks import Part
from survcore.importer.choices import Choices
from survcore.importer.outcome.choosing import find_deaths
from survcore.importer.outcome.clocks import stated_unit
from survcore.importer.outcome.finding import find_endpoints
from survcore.importer.outcome.notes import describe_status, describe_time
from survcore.importer.outcome.roles import could_be_status
from survcore.importer.outcome.rows import RowOutcomes, read_outcomes
from survcore.importer.outcome.status import with_statuses
from survcore.importer.patients.roster import Roster, refuse_misreading, rows_where
from survcore.importer.prepare import composite
from survcore.importer.prepare.composite import aligned, unit_factor
from survcore.importer.prepare.endpoints import (
    as_part,
    longest_follow_up,
    settle_other,
    settle_part,
    settle_parts,
    with_composite,
)
from survcore.importer.prepare.landmark import by_landmark, duration_words, on_anniversaries, on_new_clock, outside
from survcore.importer.questions import UNIT_ANSWERS, Question, quoted
from survcore.importer.second_file.answers import Answers
from survcore.importer.second_file.predictors import Matched, Reader, column_for
from survcore.runtime import InputError
from survcore.stats.outcome import outcome

_UNLIKE = 3  # two studies' follow-ups seldom differ by more than this factor, and two units always do


class OutcomeMatch(NamedTuple):
    rule: OutcomeRule | None = None  # as this file has it
    notes: tuple[Note, ...] = ()
    question: InputError | None = None  # about the outcome that the user named
    suggested: tuple[Part, ...] = ()


def match_outcome(
    sheet: Sheet, cohorts: OutcomeRule, follow_up: float | None, answers: Answers, choices: Choices
) -> OutcomeMatch:
    """`follow_up` is the cohort's. Columns of one name need not be in one unit, so unlike times are asked about."""
    found = _match(sheet, cohorts, answers.outcome, choices)
    rule = found.rule
    if not rule or rule.dated or stated_unit(sheet[rule.time[0]]) or (answers.outcome and rule.unit):
        return found
    if answers.time_unit in DAYS_IN and cohorts.unit:
        told = Note(f"By your choice, this file's times are in {answers.time_unit}.")
        return found._replace(rule=replace(rule, unit=answers.time_unit), notes=(*found.notes, told))
    here = longest_follow_up(sheet, rule)
    there = follow_up and follow_up + (cohorts.landmark or 0)
    if answers.time_unit == "same" or not there or not (here > _UNLIKE * there or here < there / _UNLIKE):
        return found
    text = (
        f"{rule.time[0]!r} runs to about {short_number(here)} here, but ran to about "
        f"{TimeScale.between(cohorts.unit, None).format(there)} in training. What unit is it in?"
    )
    if not cohorts.unit:
        advice = " To have it converted, first give the training file's unit."
        return OutcomeMatch(question=Question(text + advice, "time_unit", {"The same": {"time_unit": "same"}}))
    days = there * DAYS_IN[cohorts.unit]
    units = sorted(DAYS_IN, key=lambda unit: abs(np.log(here * DAYS_IN[unit] / days)))
    return OutcomeMatch(
        question=Question(text, "time_unit", {each.capitalize(): {"time_unit": each} for each in units})
    )


def _match(sheet: Sheet, cohorts: OutcomeRule, parts: list[Part], choices: Choices) -> OutcomeMatch:
    if parts:
        try:
            return _own(sheet, cohorts, parts)
        except InputError as problem:
            return OutcomeMatch(question=problem.with_traceback(None))
    advice = " To validate on this file, say which columns hold its outcome."
    if absent := [name for name in cohorts.columns if not sheet.find(name)]:
        suggested = _suggest(sheet, cohorts)
        telling = suggested or len(absent) < len(cohorts.columns)
        note = Note(f"Outcomes were not read, as the file lacks {quoted(absent)}.{advice}", "warning")
        return OutcomeMatch(notes=(note,) if telling else (), suggested=suggested)
    try:
        return OutcomeMatch(_carried(sheet, cohorts, choices))
    except InputError as problem:
        cause = problem.text if isinstance(problem, Question) else problem
        safe = "Outcomes were not read, as they are not written as in the training file."
        note = Note(f"Outcomes were not read. {cause}", "warning", safe)
        return OutcomeMatch(notes=(note,), suggested=_suggest(sheet, cohorts))


def _carried(sheet: Sheet, rule: OutcomeRule, choices: Choices) -> OutcomeRule:
    if choices.event_values is not None:
        rule = with_statuses(rule, sheet[rule.event], choices.event_values, choices.competing_values)
    others = tuple(carry_outcome(sheet, part, Choices(date_order=choices.date_order)) for part in rule.others)
    return carry_outcome(sheet, replace(rule, unclear_event=choices.unclear_event, others=others), choices)


def _own(sheet: Sheet, cohorts: OutcomeRule, parts: list[Part]) -> OutcomeMatch:
    offered, settled = find_endpoints(sheet), list[OutcomeRule]()

    def settle(place: int, part: Part) -> OutcomeRule:
        if place:
            return settle_other(sheet, offered, settled[0], part)
        rule = settle_part(sheet, offered, None, part)
        _check_clock(rule, cohorts)
        if "competing_values" not in part and "or death" not in rule.name:
            deaths = find_deaths(sheet, rule, offered, rows_where(sheet, rule.rows), event_values=None)
            rule = replace(rule, competing_deaths=deaths)
        settled.append(rule)
        return rule

    main, *others = settle_parts("outcome", parts, settle)
    late = parts[0].get("late_events", "censor" if cohorts.censor_late_events else "count")
    rule = with_composite(main, tuple(others), late)
    roster = Roster.of(sheet, "")
    notes = [
        *describe_time(sheet, rule),
        *(n for p in (rule, *others) for n in describe_status(sheet[p.event], p, roster)),
    ]
    notes += [Note(composite.composite_words(rule))] if others else []
    try:
        refuse_misreading(replace(roster, kept=rows_where(sheet, rule.rows)), read_outcomes(sheet, rule), rule)
    except Question as question:
        raise InputError(question.text) from None
    return OutcomeMatch(rule, (*notes, *_differences(rule, cohorts)))


def _check_clock(rule: OutcomeRule, cohorts: OutcomeRule) -> None:
    if rule.time == (rule.event,):
        raise Question("It gives no time for those without the event. Choose also that of the last contact.", "time")
    if cohorts.unit and not rule.unit:
        raise Question(f"What unit is {rule.time[0]!r} in?", "unit", UNIT_ANSWERS)
    if rule.unit and not cohorts.unit:
        raise InputError(f"This file's times are in {rule.unit}. To convert them, first give the training file's unit.")


def _differences(rule: OutcomeRule, cohorts: OutcomeRule) -> list[Note]:
    here, there = composite.endpoint_name(rule), composite.endpoint_name(cohorts)
    told = [f"This file's endpoint seems to be {here}, but the model's is {there}."] * (
        here != there and not {here, there} & {"event", "first event"}
    )
    if _competes(cohorts) and not _competes(rule):
        told.append(
            "The model allows for competing events, but none is marked here. If there were any, risks look too low."
        )
    if not cohorts.unit:
        told.append("Neither file states its unit of time, so they are taken to be the same.")
    return [Note(text, "warning") for text in told]


def _competes(rule: OutcomeRule) -> bool:
    return bool(rule.competing_deaths or any(part.competing_values for part in (rule, *rule.others)))


def _suggest(sheet: Sheet, cohorts: OutcomeRule) -> tuple[Part, ...]:
    """The file's endpoint with the cohort's name, or one for each part of that name, or else its only one."""
    offered, name = find_endpoints(sheet), composite.endpoint_name(cohorts)
    by_topic = {found.topic or "death": found for found in reversed(offered)}
    for topics in ([name], name.replace(", ", " or ").split(" or ")):
        if all(topic in by_topic for topic in topics):
            return tuple(as_part(by_topic[topic]) for topic in topics)
    return (as_part(offered[0]),) if len(offered) == 1 else ()


def in_files_unit(rule: OutcomeRule, cohorts: OutcomeRule) -> OutcomeRule:
    """With the cohort's landmark and end."""
    landmark, end = (time and time * unit_factor(cohorts, rule) for time in (cohorts.landmark, cohorts.end))
    return replace(rule, landmark=landmark, end=end, anniversaries=cohorts.anniversaries)


def read_matched(roster: Roster, rule: OutcomeRule, cohorts: OutcomeRule) -> np.ndarray | None:
    """For every row; the time is NaN for one that cannot be scored. The roster gets the notes."""
    found = read_outcomes(roster.sheet, rule)
    if rule.others:
        found, late = composite.first_of([found, *(aligned(roster, part, rule) for part in rule.others)], rule)
        roster.notes += composite.late_notes(late & roster.kept & (found.faults == ""), rule)
    found = on_anniversaries(roster.sheet, found, in_files_unit(rule, cohorts))
    factor = unit_factor(rule, cohorts)
    found = found._replace(time=found.time * factor, entry=None if found.entry is None else found.entry * factor)
    usable = _scorable(roster, found, cohorts)
    if not usable.any():
        return None
    found = on_new_clock(found, cohorts)
    if cohorts.end:
        roster.notes.append(Note(f"As in the cohort, follow-up ends at {duration_words(cohorts.end, cohorts.unit)}."))
    competes = (found.competing != "") & usable if _competes(rule) or _competes(cohorts) else None
    entry = None if found.entry is None else np.where(usable, found.entry, 0)
    return outcome(np.where(usable, found.time, np.nan), found.event & usable, competes, entry)


def _scorable(roster: Roster, found: RowOutcomes, cohorts: OutcomeRule) -> np.ndarray:
    known = roster.kept & (found.faults == "")
    distinct = pd.DataFrame({"id": roster.ids, "time": found.time, "event": found.event})[known].drop_duplicates()
    single = np.zeros(len(known), bool)
    single[distinct.index[~distinct["id"].duplicated(keep=False)]] = True
    beyond = single & np.any([np.zeros(len(known), bool), *outside(found, cohorts).values()], 0)
    window_words = "after the landmark" if cohorts.landmark else "before the end"
    reasons = {
        "no usable outcome": roster.kept & ~known,
        "a repeated ID": known & ~single,
        f"no follow-up {window_words}": beyond,
    }
    for why, left in reasons.items() if single.any() else ():
        if left.any():
            told = f"{count(left.sum(), 'row')} with {why} will be predicted but not scored"
            roster.notes.append(Note(f"{told}: {roster.named(left)}.", "warning", f"{told}."))
    return single & ~beyond


def read_mark(
    reader: Reader, name: str, mark: OutcomeRule, cohorts: OutcomeRule, own: OutcomeRule | None
) -> Matched | None:
    """From the times at which it happened. None if the file has no such times; it may have the Yes or No itself."""
    roster = reader.converter.roster
    sheet, main = roster.sheet, in_files_unit(own or cohorts, cohorts)
    column: Column | None = column_for(sheet, name, reader.answers)
    if column and not could_be_status(column):
        if own is None:
            raise InputError(f"To find {name!r} from {column.name!r}, first say which columns hold the outcome.")
        part = settle_other(sheet, find_endpoints(sheet), main, {"event": column.name})
        part = replace(part, unseen_is_no=mark.unseen_is_no)
    elif not column and name not in reader.answers.unknown and all(map(sheet.find, (*mark.columns, *mark.rows))):
        part = carry_outcome(
            sheet, replace(mark, unit=mark.unit or cohorts.unit), Choices(date_order=reader.date_order)
        )
    else:
        return None
    return Matched(sheet[part.event], by_landmark(roster, part, main)[reader.rows])
