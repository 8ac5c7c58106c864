"""From the user's keywords to an outcome's composite, landmark and end."""

from dataclasses import replace

import numpy as np

from survcore.cohort.reading import OutcomeRule
from survcore.cohort.time_scale import DAYS_IN
from survcore.importer.carrying import carry_outcome
from survcore.importer.cells.sheet import Sheet
from survcore.importer.choices import Choices
from survcore.importer.outcome.finding import Endpoint, find_endpoints
from survcore.importer.outcome.roles import could_be_status, is_date, is_trait, time_role
from survcore.importer.outcome.rows import read_outcomes
from survcore.importer.patients.roster import Roster
from survcore.importer.patients.subgroup import rows_where
from survcore.importer.prepare.composite import ask_about_late_events, settle_part, settle_parts, without_covered_deaths
from survcore.importer.prepare.keywords import Part, check_parts
from survcore.importer.questions import UNIT_ANSWERS, Question
from survcore.runtime import InputError

_ENOUGH_TIMES = 8
_SAME_UNIT = 5  # two follow-ups of one patient do not typically differ by more than this factor
_MOST_ROWS = 12  # endpoints stacked in one column


def with_parts(sheet: Sheet, offered: list[Endpoint], rule: OutcomeRule, choices: Choices) -> OutcomeRule:
    if choices.by_landmark and not choices.landmark:
        raise InputError("There is no landmark for anything to have happened by. Give its time.")

    def settle(_: int, part: Part) -> OutcomeRule:
        return settle_other(sheet, offered, rule, part)

    others = settle_parts("or_event", choices.or_event, settle)
    marks = settle_parts("by_landmark", [_as_flag(sheet, part, rule) for part in choices.by_landmark], settle)
    if untimed := [mark.event for mark in marks if mark.time == rule.time and mark.rows == rule.rows]:
        raise InputError(f"{untimed[0]!r} does not say when it happened. Choose the column of its date or time.")
    marks = tuple(replace(mark, unseen_is_no=True) for mark in marks)
    return with_composite(replace(rule, marks=marks), others, choices.late_events)


def _as_flag(sheet: Sheet, part: Part, rule: OutcomeRule) -> Part:
    """In a yes-or-no column, Yes is what happened, and its time is the column that only those with a Yes have."""
    flag = sheet[part["event"]]
    yes = flag.levels_for(["yes", "1"])
    if flag.n_values != 2 or not yes or flag.heading.has("censor", "alive") or "event_values" in part:
        return part
    happened = flag.holds(yes)
    times = [
        column.name
        for column in sheet.outer_columns()
        if column.name not in rule.columns
        and column.filled[happened].mean() > 0.5 > 10 * column.filled[~happened].mean()
        and (is_date(column) or time_role(column).score)
    ]
    return {"event_values": yes} | ({"time": times} if len(times) == 1 else {}) | part


def carry_parts(sheet: Sheet, rule: OutcomeRule, choices: Choices) -> OutcomeRule:
    """To a corrected file."""

    def carry(keyword: str, rules: tuple[OutcomeRule, ...]) -> tuple[OutcomeRule, ...]:
        parts = getattr(choices, keyword)
        return settle_parts(keyword, parts, lambda place, part: carry_outcome(sheet, rules[place], Choices.of(part)))

    return replace(rule, others=carry("or_event", rule.others), marks=carry("by_landmark", rule.marks))


def with_composite(rule: OutcomeRule, others: tuple[OutcomeRule, ...], late_events: str | None) -> OutcomeRule:
    seen = [_identity(part) for part in (rule, *others, *rule.marks)]
    if twice := [key[0] for key in seen if seen.count(key) > 1]:
        raise InputError(f"{twice[0]!r} is in the endpoint already. Choose another event to add.")
    return without_covered_deaths(replace(rule, others=others, censor_late_events=late_events == "censor"))


def _identity(rule: OutcomeRule) -> tuple:
    return rule.event, rule.event_values, rule.rows


def settle_other(sheet: Sheet, offered: list[Endpoint], main: OutcomeRule, asked: Part) -> OutcomeRule:
    """An endpoint beside `main`, whose times can be compared with its own."""
    part = settle_part(sheet, offered, main, asked)
    if part.unit and not main.unit:
        raise InputError(f"{part.time[0]!r} is in {part.unit}. Say first what unit {main.time[0]!r} is in.")
    if not part.unit and (main.dated or not _alike(sheet, main, part)):
        answers = UNIT_ANSWERS if main.unit else {}
        advice = "What unit is it in?" if answers else f"Say first what unit {main.time[0]!r} is in."
        raise Question(f"{part.time[0]!r} may not be in the unit of the outcome. {advice}", "unit", answers)
    return part


def _alike(sheet: Sheet, main: OutcomeRule, part: OutcomeRule) -> bool:
    """Whether the longest times are of one size. A time with no end of its own may well be much the shorter."""
    ratio = longest_follow_up(sheet, part) / longest_follow_up(sheet, main)
    return not (ratio > _SAME_UNIT or ratio < 1 / _SAME_UNIT)


def longest_follow_up(sheet: Sheet, rule: OutcomeRule) -> float:
    """The 95th percentile, in the rule's own unit; NaN if too few have a time to judge by."""
    times = read_outcomes(sheet, rule).time[rows_where(sheet, rule.rows)]
    known = times[times > 0]
    return float(np.quantile(known, 0.95)) if len(known) >= _ENOUGH_TIMES else np.nan


def with_window(rule: OutcomeRule, choices: Choices, sheet: Sheet, id_name: str, fresh: bool) -> OutcomeRule:
    """A rule that is not `fresh` was settled earlier, and stays as it is unless its landmark or end has moved."""
    landmark, end = (_in_unit(span, rule) if span else None for span in (choices.landmark, choices.end))
    if not fresh and (landmark, end) == (rule.landmark, rule.end):
        return rule
    if landmark and end and end <= landmark:
        raise InputError("Follow-up must end after the landmark. Both count from the original time zero.")
    rule = replace(rule, landmark=landmark, end=end, anniversaries=bool(landmark or end))
    if rule.others and not choices.late_events:
        ask_about_late_events(replace(Roster.of(sheet, id_name), kept=rows_where(sheet, rule.rows)), rule)
    return rule


def _in_unit(span: str, rule: OutcomeRule) -> float:
    number, _, unit = span.partition(" ")
    unit = unit and unit.removesuffix("s") + "s"
    if unit and not rule.unit:
        raise Question(f"To find {span} in the follow-up, what unit is {rule.time[0]!r} in?", "unit", UNIT_ANSWERS)
    return round(float(number) * (DAYS_IN[unit] / DAYS_IN[rule.unit] if unit and rule.unit else 1), 10)


def as_part(endpoint: Endpoint) -> Part:
    return check_parts(endpoint.keywords())[0]


def all_endpoints(sheet: Sheet) -> dict[str, Part]:
    """By their words: the file's endpoints, then any other status or date."""
    found = find_endpoints(sheet)
    singles = _singles(sheet, {endpoint.event for endpoint in found}, dated=True)
    return {str(endpoint): as_part(endpoint) for endpoint in found} | singles


def _singles(sheet: Sheet, taken: set[str | None], dated: bool) -> dict[str, Part]:
    """The times and then the statuses that are in no endpoint."""
    columns = [column for column in sheet.outer_columns() if column.name not in taken and column.kind != "empty"]
    times = [c for c in columns if (is_date(c) and dated) or time_role(c).score or c.description.unit]
    statuses = [column for column in columns if could_be_status(column) and not is_trait(column)]
    return {column.name: {"event": column.name} for column in times + statuses if not column.says("age")}


def further_endpoints(sheet: Sheet, offered: list[Endpoint], rule: OutcomeRule, id_name: str) -> dict[str, Part]:
    """By their words: the file's other endpoints, the same in its other rows, then single times and statuses."""
    others = [found for found in offered if not found.is_read_by(rule)]
    offers = {str(found): as_part(found) for found in others if found.start in (None, rule.start)}
    for name, values in rule.rows.items() if not any(found.where for found in others) else ():
        for level in [level for level in sheet[name].labels.levels if level not in values][:_MOST_ROWS]:
            other = Endpoint(rule.time, rule.event, rule.start, where={name: [level]})
            offers[f"The rows where {name} is {level}"] = as_part(other)
    taken = {id_name, *rule.time, rule.event, rule.start, rule.entry, *rule.rows, *(found.event for found in others)}
    return offers | _singles(sheet, taken | {found.time[0] for found in others}, rule.dated)


def words_for(part: Part, offers: dict[str, Part]) -> str:
    """A part may since have got the answers to some questions."""
    same = (
        words
        for words, offer in offers.items()
        if offer.get("where") == part.get("where")
        and all(part.get(key, value) == value for key, value in offer.items())
    )
    return next(same, part["event"])
