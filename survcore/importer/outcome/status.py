"""Which values of the status are events, which are censored, and which compete."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from survcore.cohort.reading import OutcomeRule
from survcore.cohort.wording import count, listing
from survcore.importer.cells.column import Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.cells.vocabulary import cell_says, legend_of, meaning_of
from survcore.importer.choices import Choices
from survcore.importer.outcome.finding import Endpoint
from survcore.importer.outcome.roles import LIVING, is_cause_of_death, is_date, rough_clock, status_role, time_role
from survcore.importer.questions import Question, quoted
from survcore.stats.arrays import correlation, ranks

MOST_VALUES = 50


def meanings(column: Column) -> dict[str, str]:
    """What each value says, by the legend in the column's name if it has one."""
    name = f"{column.name}, {column.label}"
    dashed = legend_of(name.replace("-", "="))  # as in "1-dead 0-alive", but not "1-year mortality"
    legend = dashed if len(dashed) > 1 else legend_of(name)
    explained = not legend.keys().isdisjoint(column.labels.levels)
    return {level: meaning_of(legend.get(level, "") if explained else level) for level in column.labels.levels}


def saying(column: Column, *said: str) -> list[str]:
    """The values that have one of these meanings."""
    return [level for level, meaning in meanings(column).items() if meaning in said]


def events_by_words(column: Column, topic: str) -> list[str] | None:
    """The values that say that the event happened; None unless their words leave no doubt."""
    levels, about_death = column.labels.levels, topic in ("", "death", "death from the disease")
    deaths, other_deaths, events = (saying(column, meaning) for meaning in ("death", "other_death", "event"))
    if "or death" in topic or (column.heading.topic_word == "os" and not events):
        events = deaths + other_deaths + events
    elif about_death and ((deaths and events) or (other_deaths and topic != "death from the disease")):
        return None
    events = events or deaths
    if not about_death and any(cell_says(level, "ill") for level in levels):
        return None
    if saying(column, "", "yes"):
        return None
    return events if events or (len(levels) == 1 and not saying(column, "no")) else None


def event_by_name(column: Column) -> str | None:
    """The one of yes and no that is the event by the column's name: "" if nobody has it, None if it is in doubt."""
    name, yes, no = status_role(column).name, saying(column, "yes"), saying(column, "no")
    if column.heading.text == "cnsr" and column.kind == "number":  # CDISC's, in which any other code is censored
        return "0"
    negated = re.search(r"\b(not|non|free|without)\b|^no ", name.text)
    if len(yes[:1] + no[:1]) < column.n_values or negated or (name.has("alive") and name.topic):
        return None
    if name.has("alive") or "censored" in name.text:
        return "".join(no)
    # In a column called "Survival" or "Disease free", yes may well be the good news.
    good_news = re.search("(?i)surviv|free", column.name + column.label)
    if name.has("censor") or (good_news and not (name.has("status", "event") and column.kind == "number")):
        return None
    return "".join(yes)


def same_status(sheet: Sheet, one: str, other: str) -> bool:
    """Whether two columns differ only in their coding."""
    return np.array_equal(*(pd.factorize(sheet[name].codes)[0] for name in (one, other)))


def witnesses(sheet: Sheet, status: str, topic: str) -> Iterator[tuple[Column, np.ndarray]]:
    """Other columns that show who had the event: a date of death, or a status that is named for it."""
    for other in sheet.outer_columns(2000):
        role = status_role(other)
        if other.description.topic == topic and (is_date(other) or time_role(other).score):
            yield other, np.isfinite(rough_clock(other))
        elif role.topic == topic and other.name != status and 0 < other.n_values <= MOST_VALUES:
            usual = event_by_name(other) if role.score and not role.name.has("status") else None
            if events := events_by_words(other, topic) or ([usual] if usual else saying(other, "death", "other_death")):
                yield other, other.holds(events)


def with_coding(sheet: Sheet, rule: OutcomeRule, endpoint: Endpoint, choices: Choices, rows: np.ndarray) -> OutcomeRule:
    """With the meaning of each value of the status: the user's, or else a suggestion."""
    column = sheet[rule.event]
    if not 0 < column.n_values <= MOST_VALUES:
        raise Question(
            f"{column.name!r} has {column.n_values:,} different values, so it cannot say who had the event. "
            "Choose a status column.",
            "event",
        )
    levels, events, competing = column.labels.levels, choices.event_values, choices.competing_values
    if absent := [value for value in (events or []) + (competing or []) if not column.level(value)]:
        text = f"{column.name!r} never has the value {quoted(absent)}. Choose from {quoted(levels)}."
        raise Question(text, "event_values")
    if events is None:
        events = _suggest(sheet, endpoint, rule.entry, rows)
    others = [level for level in levels if level not in column.levels_for(events)]
    blank = ~column.filled[rows]
    few = others and blank.mean() < 0.15 and not is_cause_of_death(column)
    # Some people mark the deaths, or their causes, and leave the living blank.
    if blank.any() and not (choices.blank_status or few or set(others) & set(saying(column, *LIVING))):
        raise Question(
            f"No value of {column.name!r} clearly means censored, and it is blank in {count(blank.sum(), 'row')}. "
            "What is a blank?",
            "blank_status",
            {"Censored": {"blank_status": "censored"}, "Unknown: leave those rows out": {"blank_status": "unknown"}},
        )
    blank_is_censored = choices.blank_status == "censored"
    if competing is None:
        competing = _competing(column, others, blank_is_censored)
    rule = with_statuses(rule, column, events, competing, choices.censored_values)
    return replace(rule, blank_is_censored=blank_is_censored)


def with_statuses(
    rule: OutcomeRule, status: Column, events: list[str] | None, competing: list[str] | None,
    censored: Iterable[str] = (),
) -> OutcomeRule:  # fmt: skip
    """The rule with these meanings. A value that is in none of the lists is censored."""
    meant = dict.fromkeys(status.labels.levels, "censored")
    for meaning, values in ("competing", competing), ("censored", censored), ("event", events):
        meant |= dict.fromkeys(status.levels_for(values), meaning)

    def those(meaning: str) -> tuple[str, ...]:
        return tuple(level for level in meant if meant[level] == meaning)

    return replace(
        rule, event_values=those("event"), competing_values=those("competing"), censored_values=those("censored")
    )


def _competing(column: Column, others: list[str], blank_is_censored: bool) -> list[str]:
    """Of the values that are not the event, those that are not plain censoring either."""
    plain = set(others) & set(saying(column, *LIVING))
    if column.heading.has("censor") or not (plain or blank_is_censored):
        return []
    if blank_is_censored or is_cause_of_death(column) or "0" in plain:
        return list(set(others) - plain)
    return saying(column, "competing", "other_death", "death", "event")


def _suggest(sheet: Sheet, endpoint: Endpoint, entry: str | None, rows: np.ndarray) -> list[str]:
    """The events, if words, a witness, or a name that the values do not contradict settle them. Otherwise it asks."""
    column = sheet[endpoint.event]
    levels, named, why = column.labels.levels, event_by_name(column), ""
    if (events := events_by_words(column, endpoint.topic)) is not None:
        return events
    if named is not None and len(levels) != 2:
        return [named]
    if len(levels) == 2:
        is_first = levels[1] in saying(column, "censored") or levels[0] in saying(column, "death", "event")
        likely = named or levels[not is_first]
        witnessed = _by_witness(sheet, endpoint)
        # With late entry the events may seem late on one clock, from time zero or from entry, but not on both.
        clocks = endpoint, replace(endpoint, start=entry or endpoint.start)
        lateness = min(_lateness(clock.rough_times(sheet)[rows], column.holds([likely])[rows]) for clock in clocks)
        if named in (None, witnessed) if witnessed else named and not lateness:
            return [witnessed or likely]
        if witnessed:
            why = f" By its name it is {named!r}, but another column says {witnessed!r}."
        elif lateness:
            why = f" Those with {likely!r} were followed for longer, as the censored usually are."
        overruled = bool(witnessed or lateness > (0.2 if named else 0))
        levels = sorted(levels, key=likely.__ne__, reverse=overruled)
    text = f"Which values of {column.name!r} mean that the event happened?{why}"
    raise Question(text, "event_values", _ways_to_count(column, levels))


def _by_witness(sheet: Sheet, endpoint: Endpoint) -> str | None:
    """Of two values, the one that another column shows to be the event."""
    column = sheet[endpoint.event]
    for _, happened in witnesses(sheet, column.name, endpoint.topic or "death"):
        shares = {happened[column.holds([level])].mean(): level for level in column.labels.levels}
        if min(shares) <= 0.1 and max(shares) >= 0.9:
            return shares[max(shares)]
    return None


def _lateness(time: np.ndarray, flag: np.ndarray) -> float:
    """How much longer the flagged are followed than the rest, as a correlation. It is 0 unless beyond chance.

    Where few have the event, a reversed status shows only in the longest twentieth, who are nearly all censored.
    """
    places, flag = ranks(time[np.isfinite(time)]), flag[np.isfinite(time)]
    overall, longest = correlation(np.array([places, places > 0.95 * len(places)]), flag)
    error = 1 / np.sqrt(len(places) + 1)
    return overall if overall > max(0.15, 1.8 * error) else longest if longest > 3 * error else 0


def _ways_to_count(column: Column, levels: list[str]) -> dict[str, dict[str, Any]]:
    """Every ending together, and each one with the others competing. The living are never the event."""
    living = saying(column, *LIVING) if len(levels) > 2 else []
    endings = [level for level in levels if level not in living] or levels
    if living:
        groups = filter(None, [saying(column, "death", "other_death"), endings, *map(list, zip(endings))])
        ways = [(events, [level for level in endings if level not in events]) for events in groups]
    else:
        ways = [([level], []) for level in endings]
        if len(endings) <= 3 and not saying(column, "no"):
            ways += [([event], [competing]) for event, competing in permutations(endings, 2)]
    answers = {}
    for events, competing in ways:
        words = f"{' or '.join(events)} is the event" + (f", with {listing(competing)} competing" if competing else "")
        answers[words] = {"event_values": events} | ({"competing_values": competing} if competing else {})
    return answers
