"""From the user's keywords to the further endpoints of an outcome, and to its landmark and end.

A *part* is any endpoint beside the main one: part of a composite, a competing event, or something that happens during
follow-up. It is given in the keywords of `load`, and settled as the main endpoint is.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from survcore.cohort.reading import OutcomeRule
from survcore.importer.carrying import carry_outcome
from survcore.importer.cells.sheet import Sheet
from survcore.importer.checks import Part, check_parts
from survcore.importer.choices import Choices
from survcore.importer.outcome.choosing import choose_endpoint, settle_outcome, with_blanks
from survcore.importer.outcome.clocks import conversion, with_clocks
from survcore.importer.outcome.finding import Endpoint, find_endpoints
from survcore.importer.outcome.roles import could_be_status, is_date, time_role
from survcore.importer.outcome.rows import read_outcomes
from survcore.importer.patients.roster import Roster, rows_where
from survcore.importer.prepare.composite import aligned, first_of, late_words
from survcore.importer.questions import UNIT_ANSWERS, Question
from survcore.runtime import InputError

_MANY_LATE = 0.05  # of the patients


def settle_parts(
    keyword: str, parts: list[Part], settle: Callable[[int, Part], OutcomeRule]
) -> tuple[OutcomeRule, ...]:
    """`settle` takes a part's place and keywords. The answers to a question about one are keywords for them all."""
    rules = []
    for place, part in enumerate(parts):
        try:
            rules.append(settle(place, part))
        except Question as question:
            raise question.about_one(part["event"], keyword, parts, place) from None
    return tuple(rules)


def settle_part(sheet: Sheet, offered: list[Endpoint], main: OutcomeRule | None, part: Part) -> OutcomeRule:
    """`part` names a status, or a time or date that only those with the event have. It shares `main`'s time zero."""
    choices = Choices.of({"entry": "", "date_order": main.date_order} | part if main else part)
    column, time = sheet[part["event"]], tuple(sheet[name].name for name in choices.time)
    event, own = column.name, [way for way in offered if way.event == column.name]
    if not (time or own or could_be_status(column)):  # a time, which may have a status of its own
        own = [way for way in offered if way.time[0] == event and not (main and way.event == main.event)]
        event, time = (own[0].event, own[0].time) if own else (event, (event,))
    start = choices.start
    if not start and main and main.dated and (is_date(sheet[time[0]]) if time else any(way.start for way in own)):
        start = main.start
    if time == (event,):
        endpoint = Endpoint(time, event, start and sheet[start].name, column.description.topic)
    else:
        endpoint = choose_endpoint(sheet, replace(choices, event=event, time=list(time), start=start), offered, "")

    picked = {sheet[name].name: tuple(values) for name, values in (endpoint.where | choices.where).items()}
    rows = rows_where(sheet, picked)
    if not rows.any():
        raise InputError(f"No row holds the endpoint {event!r}. Check the values that pick its rows.")
    if time == (event,):
        rule = OutcomeRule(time, event, endpoint.start, name=endpoint.topic or "event")
        rule = with_blanks(sheet, with_clocks(sheet, rule, rows, choices.date_order, choices.unit))
        if not rule.dated and (column.numbers.values[rows] == 0).mean() > 0.2:
            raise InputError(f"{event!r} is often 0. Leave it blank for the patients to whom it never happened.")
    else:
        rule = settle_outcome(sheet, endpoint, choices, rows)
    if main and rule.dated and main.dated and rule.start != main.start:
        raise InputError(f"{event!r} is timed from {rule.start!r}, but the outcome from {main.start!r}. Use one.")
    return replace(rule, rows=picked, unclear_event=choices.unclear_event)


def settle_other(sheet: Sheet, offered: list[Endpoint], main: OutcomeRule, asked: Part) -> OutcomeRule:
    """An endpoint beside `main`, whose times can be compared with its own.

    Without a stated unit it is taken to share main's, unless its longest times are of another size.
    """
    part = settle_part(sheet, offered, main, asked)
    ratio = longest_follow_up(sheet, part) / longest_follow_up(sheet, main)
    # A time with no end of its own, such as a wait for a transplant, may well be much the shorter.
    shortest = 1 / 5 if part.time != (part.event,) else 1 / 12 if main.unit else 0
    is_unlike = main.dated or ratio > 5 or ratio < shortest
    if not main.unit and (part.unit or is_unlike):
        raise InputError(f"{part.time[0]!r} may be in another unit. Say first what unit {main.time[0]!r} is in.")
    if not part.unit and is_unlike:
        text = f"{part.time[0]!r} may not be in the unit of the outcome. What unit is it in?"
        raise Question(text, "unit", UNIT_ANSWERS)
    return part


def longest_follow_up(sheet: Sheet, rule: OutcomeRule) -> float:
    """The 95th percentile, in the rule's own unit; NaN if too few have a time to judge by."""
    times = read_outcomes(sheet, rule).time[rows_where(sheet, rule.rows)]
    known = times[times > 0]
    return float(np.quantile(known, 0.95)) if len(known) >= 8 else np.nan


def with_parts(sheet: Sheet, offered: list[Endpoint], rule: OutcomeRule, choices: Choices) -> OutcomeRule:
    """The rule with its composite, and with whatever happens by the landmark or during follow-up."""
    if choices.by_landmark and not choices.landmark:
        raise InputError("There is no landmark for anything to have happened by. Give its time.")

    def happening(_: int, part: Part) -> OutcomeRule:
        found = settle_other(sheet, offered, rule, _as_flag(sheet, part, rule))
        if found.time == rule.time and found.rows == rule.rows:
            raise InputError(f"{found.event!r} does not say when it happened. Choose the column of its date or time.")
        return replace(found, unseen_is_no=True)

    others = settle_parts("or_event", choices.or_event, lambda _, part: settle_other(sheet, offered, rule, part))
    marks = settle_parts("by_landmark", choices.by_landmark, happening)
    during = settle_parts("during", choices.during, happening)
    return with_composite(replace(rule, marks=marks, during=during), others, choices.late_events)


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
    return {"event_values": yes, "time": times if len(times) == 1 else None} | part


def carry_parts(sheet: Sheet, rule: OutcomeRule, choices: Choices) -> OutcomeRule:
    """The rule's parts as a corrected file has them."""

    def carry(keyword: str, rules: tuple[OutcomeRule, ...]) -> tuple[OutcomeRule, ...]:
        parts = getattr(choices, keyword)
        return settle_parts(keyword, parts, lambda place, part: carry_outcome(sheet, rules[place], Choices.of(part)))

    others, marks = carry("or_event", rule.others), carry("by_landmark", rule.marks)
    return replace(rule, others=others, marks=marks, during=carry("during", rule.during))


def with_composite(rule: OutcomeRule, others: tuple[OutcomeRule, ...], late_events: str | None) -> OutcomeRule:
    """Deaths that become a part of the endpoint no longer compete with it."""
    if rule.competing_deaths and any(part.event == rule.competing_deaths.event for part in others):
        rule = replace(rule, competing_deaths=None)
    return replace(rule, others=others, censor_late_events=late_events == "censor")


def with_window(rule: OutcomeRule, choices: Choices, sheet: Sheet, id_name: str, fresh: bool) -> OutcomeRule:
    """A rule that is not `fresh` was settled earlier, and stays as it is unless its landmark or end has moved."""
    landmark, end = _in_unit(choices.landmark, rule), _in_unit(choices.end, rule)
    if not fresh and (landmark, end) == (rule.landmark, rule.end):
        return rule
    if landmark and end and end <= landmark:
        raise InputError("Follow-up must end after the landmark. Both count from the original time zero.")
    rule = replace(rule, landmark=landmark, end=end, anniversaries=bool(landmark or end))
    if rule.others and not choices.late_events:
        _ask_about_late_events(Roster.of(sheet, id_name), rule)
    return rule


def _in_unit(span: str | None, rule: OutcomeRule) -> float | None:
    if not span:
        return None
    number, _, unit = span.partition(" ")
    if unit and not rule.unit:
        raise Question(f"To find {span} in the follow-up, what unit is {rule.time[0]!r} in?", "unit", UNIT_ANSWERS)
    return round(float(number) * conversion(unit and unit.removesuffix("s") + "s", rule.unit), 10)


def _ask_about_late_events(roster: Roster, rule: OutcomeRule) -> None:
    """Where many events follow the last assessment, only the user knows whether it is fair to count them."""
    found, late = first_of([aligned(roster, part, rule) for part in (rule, *rule.others)], rule)
    late = (late & (found.time <= (rule.end or np.inf)))[rows_where(roster.sheet, rule.rows)]
    if late.sum() > max(2, _MANY_LATE * len(late)):
        raise Question(
            f"{late_words(late)} If most patients were followed well after that assessment, as through a registry, "
            "counting these overstates the risk. If assessments went on for all who could attend, censoring them "
            "understates it.",
            "late_events",
            {
                "Censor them at that assessment": {"late_events": "censor"},
                "Count them when they happen": {"late_events": "count"},
            },
        )


def as_part(endpoint: Endpoint) -> Part:
    return check_parts(endpoint.keywords())[0]


def all_endpoints(sheet: Sheet, offered: Sequence[Endpoint] = ()) -> dict[str, Part]:
    """By their words: the file's endpoints, and then each other column."""
    offered = offered or find_endpoints(sheet)
    taken = {endpoint.event for endpoint in offered}
    singles = {column.name: {"event": column.name} for column in sheet.outer_columns() if column.name not in taken}
    return {str(endpoint): as_part(endpoint) for endpoint in offered} | singles


def further_endpoints(sheet: Sheet, offered: list[Endpoint], rule: OutcomeRule, id_name: str) -> dict[str, Part]:
    """By their words: the main endpoint in the patient's other rows, then all else that could be a part."""
    offers = {}
    for name, values in rule.rows.items() if not any(way.where for way in offered) else ():
        for level in sheet[name].labels.levels[:12]:
            if level not in values:
                other = Endpoint(rule.time, rule.event, rule.start, where={name: [level]})
                offers[f"The rows where {name} is {level}"] = as_part(other)
    taken = {id_name, *rule.time, rule.event, rule.start, rule.entry, *rule.rows}
    taken.update(str(way) for way in offered if way.is_read_by(rule) or way.start not in (None, rule.start))
    return offers | {words: part for words, part in all_endpoints(sheet, offered).items() if words not in taken}


def words_for(part: Part, offers: dict[str, Part]) -> str:
    """The words of the offer that a part came from. It may since have got the answers to some questions."""
    for words, offer in offers.items():
        if offer.get("where") == part.get("where") and offer | part == part | offer:
            return words
    return part["event"]
