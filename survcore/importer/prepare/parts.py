"""A further endpoint of the same patients: settling how it is read, and lining it up with the main one."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from survcore.cohort.reading import OutcomeRule
from survcore.cohort.time_scale import DAYS_IN
from survcore.importer.cells.sheet import Sheet
from survcore.importer.choices import Choices
from survcore.importer.messages import Question
from survcore.importer.outcome.choosing import choose_endpoint
from survcore.importer.outcome.clocks import with_clocks
from survcore.importer.outcome.endpoint import Endpoint
from survcore.importer.outcome.roles import could_be_status, is_date
from survcore.importer.outcome.rows import NO_STATUS, RowOutcomes, read_outcomes
from survcore.importer.outcome.settling import settle_outcome, with_blanks
from survcore.importer.patients.roster import Roster
from survcore.importer.patients.subgroup import rows_where
from survcore.importer.prepare.keywords import Part
from survcore.runtime import InputError


def settle_parts(
    keyword: str, parts: list[Part], settle: Callable[[int, Part], OutcomeRule]
) -> tuple[OutcomeRule, ...]:
    """`settle` takes a part's place and keywords. The answers to a question about one are keywords for them all."""
    rules = []
    for place, part in enumerate(parts):
        try:
            rules.append(settle(place, part))
        except Question as question:
            answers = {
                words: {keyword: [*parts[:place], part | answer, *parts[place + 1 :]]}
                for words, answer in question.answers.items()
            }
            raise Question(f"About {part['event']!r}: {question.text}", keyword, answers) from None
    return tuple(rules)


def settle_part(sheet: Sheet, offered: list[Endpoint], main: OutcomeRule | None, part: Part) -> OutcomeRule:
    """`part` names a status, or a time or date that only those with the event have. It shares `main`'s time zero."""
    inherited = {"entry": "", "date_order": main.date_order} if main else {}
    choices = Choices.of(inherited | part)
    endpoint = _endpoint(sheet, offered, main, choices)
    picked = {sheet[name].name: tuple(values) for name, values in (endpoint.where | choices.where).items()}
    if not (rows := rows_where(sheet, picked)).any():
        raise InputError(f"No row holds the endpoint {endpoint.event!r}. Check the values that pick its rows.")
    if endpoint.time != (endpoint.event,):
        rule = replace(settle_outcome(sheet, endpoint, choices, rows), rows=picked)
    else:
        rule = OutcomeRule(endpoint.time, endpoint.event, endpoint.start, rows=picked, name=endpoint.topic or "event")
        rule = replace(rule, unclear_event=choices.unclear_event)
        rule = with_blanks(sheet, with_clocks(sheet, rule, rows, choices.date_order, choices.unit))
        if not rule.dated and (read_outcomes(sheet, rule).time[rows] == 0).mean() > 0.2:
            raise InputError(f"{rule.event!r} is often 0. Leave it blank for the patients to whom it never happened.")
    if main and rule.dated and main.dated and rule.start != main.start:
        raise InputError(f"{rule.event!r} is timed from {rule.start!r}, but the outcome from {main.start!r}. Use one.")
    return rule


def _endpoint(sheet: Sheet, offered: list[Endpoint], main: OutcomeRule | None, choices: Choices) -> Endpoint:
    column, start = sheet[str(choices.event)], choices.start or (main.start if main and main.dated else None)
    time = tuple(sheet[name].name for name in choices.time)
    own = [found for found in offered if found.event == column.name and not found.also]
    if not (time or own or could_be_status(column)):
        own = [found for found in offered if found.time[0] == column.name and found.sure and not found.also]
        own = [found for found in own if not main or found.event != main.event]
        choices = replace(choices, event=own[0].event) if own else choices
        time = own[0].time if own else (column.name,)
    dated = is_date(sheet[time[0]]) if time else any(found.start for found in own)
    start = start and sheet[start].name if dated or choices.start else None
    if time == (column.name,) and choices.event and sheet[choices.event] is column:
        return Endpoint(time, column.name, start, column.description.topic)
    return choose_endpoint(sheet, replace(choices, time=list(time), start=start), offered, "")


def unit_factor(part: OutcomeRule, main: OutcomeRule) -> float:
    """What turns the part's times into the main endpoint's. Where a unit is not stated, they share it."""
    return DAYS_IN[part.unit] / DAYS_IN[main.unit] if part.unit and main.unit else 1.0


def aligned(roster: Roster, part: OutcomeRule, main: OutcomeRule) -> RowOutcomes:
    """For each row, its patient's outcome by `part`, in `main`'s unit."""
    found = read_outcomes(roster.sheet, part)
    found = found._replace(time=found.time * unit_factor(part, main))
    if part.time == (part.event,):  # with no end of its own, it was watched for as long as the main endpoint
        found = found._replace(
            time=np.where(found.event, found.time, np.inf), faults=np.where(found.event, found.faults, "")
        )
    if not part.rows or part.rows == main.rows:
        return found
    if roster.id_column is None:
        raise InputError("Endpoints in different rows can be joined only by the patient's ID. Choose that column.")
    rows = np.flatnonzero(rows_where(roster.sheet, part.rows))
    own = pd.DataFrame({"id": roster.ids[rows], "time": found.time[rows], "event": found.event[rows]}, rows)
    own = own.drop_duplicates().drop_duplicates("id", keep=False)  # rows that disagree say nothing
    places = pd.Index(own["id"]).get_indexer(roster.ids)
    source = np.append(own.index.to_numpy(), 0)[places]
    faults = np.where(places < 0, NO_STATUS, found.faults[source])
    return RowOutcomes(found.time[source], found.event[source] & (places >= 0), found.competing[source], None, faults)


def part_name(rule: OutcomeRule) -> str:
    """Such as "recurrence ('recur')"."""
    rows = "".join(f" where {name!r} is {' or '.join(values)}" for name, values in rule.rows.items())
    return f"the event in {rule.event!r}{rows}" if rule.name == "event" else f"{rule.name} ({rule.event!r}{rows})"
