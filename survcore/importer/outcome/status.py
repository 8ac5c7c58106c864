"""Which values of the status are events, which are censored, and which compete."""

from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from survcore.cohort.wording import count, listing
from survcore.importer.cells.column import Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.choices import Choices
from survcore.importer.messages import Question, quoted
from survcore.importer.outcome.endpoint import Endpoint
from survcore.importer.outcome.event_pattern import event_like_value, looks_censored
from survcore.importer.outcome.meanings import MOST_VALUES, event_by_convention, events_by_words, meanings, witnesses
from survcore.importer.outcome.roles import is_cause_of_death


class Coding(NamedTuple):
    events: list[str]
    competing: list[str]
    blank_is_censored: bool


def find_coding(sheet: Sheet, endpoint: Endpoint, choices: Choices, rows: np.ndarray) -> Coding:
    column = sheet[endpoint.event]
    if not 0 < column.n_values <= MOST_VALUES:
        raise Question(
            f"{column.name!r} has {column.n_values:,} different values, so it cannot say who had the event. "
            "Choose a status column.",
            "event",
        )
    chosen = choices.event_values
    events = _propose(sheet, endpoint, rows) if chosen is None else _levels(column, chosen)
    others = [level for level in column.labels.levels if level not in events]
    blank_is_censored = _blank_is_censored(sheet, endpoint, others, rows, choices)
    stated, censored = choices.competing_values, [column.level(value) for value in choices.censored_values]
    competing = _competing(column, others, blank_is_censored) if stated is None else _levels(column, stated)
    return Coding(
        events, [level for level in competing if level in others and level not in censored], blank_is_censored
    )


def _blank_is_censored(sheet: Sheet, endpoint: Endpoint, others: list[str], rows: np.ndarray, choices: Choices) -> bool:
    """Some people mark the deaths, or their causes, and leave the living blank."""
    column = sheet[endpoint.event]
    if choices.blank_status or not (blanks := rows & ~column.filled).any():
        return choices.blank_status == "censored"
    said = meanings(column)
    names_the_living = any(said[level] in ("censored", "no") for level in others)
    if others and (names_the_living or (blanks.sum() < 0.15 * rows.sum() and not is_cause_of_death(column))):
        return False
    if any((dead == column.filled)[rows].all() for _, dead in witnesses(sheet, endpoint)):
        return True
    raise Question(
        f"No value of {column.name!r} clearly means censored, and it is blank in {count(blanks.sum(), 'row')}. "
        "What is a blank?",
        "blank_status",
        {"Censored": {"blank_status": "censored"}, "Unknown: leave those rows out": {"blank_status": "unknown"}},
    )


def _levels(column: Column, values: list[str]) -> list[str]:
    found = {value: column.level(value) for value in values}
    if absent := [value for value, level in found.items() if level is None]:
        raise Question(
            f"{column.name!r} never has the value {quoted(absent)}. Choose from {quoted(column.labels.levels)}.",
            "event_values",
        )
    return [level for level in column.labels.levels if level in found.values()]


def _competing(column: Column, others: list[str], blank_is_censored: bool) -> list[str]:
    """Of the values that are not the event, those that are not plain censoring either."""
    said = meanings(column)
    if column.heading.has("censor"):
        return []
    plain = [level for level in others if said[level] in ("censored", "no") or level.startswith("0:")]
    if blank_is_censored or (plain and is_cause_of_death(column)):
        return [level for level in others if level not in plain]
    known = [level for level in others if said[level] in ("competing", "other_death", "death", "event")]
    return [level for level in others if level not in plain and (level in known or "0" in plain)] if plain else []


def _propose(sheet: Sheet, endpoint: Endpoint, rows: np.ndarray) -> list[str]:
    column = sheet[endpoint.event]
    levels = column.labels.levels
    if (events := events_by_words(column, endpoint.topic)) is not None:
        return events
    if column.heading.text == "cnsr" and column.kind == "number":
        return [level for level in levels if level == "0"]
    usual, certain = event_by_convention(column)
    witness = _by_witness(sheet, endpoint) if len(levels) == 2 else None
    if witness and (witness == usual or not certain):
        return [witness]
    if len(levels) == 1 and usual is not None:
        return [level for level in levels if level == usual]
    # The data's pattern may confirm or doubt a name, but is wrong too often to settle a coding by itself.
    if len(levels) == 2 and not witness:
        names_itself = certain and bool(column.heading.topic or not column.heading.has("event"))  # unlike "event"
        if usual is not None and (names_itself or not looks_censored(sheet, endpoint, rows, usual, certain)):
            return [usual]
        names_an_event = column.heading.has("censor") and column.heading.topic and usual is None
        if names_an_event and set(levels) == {"0", "1"} and event_like_value(sheet, endpoint, rows) == "1":
            return ["1"]
    raise Question(
        f"Which values of {column.name!r} mean that the event happened?", "event_values", ways_to_count(column)
    )


def ways_to_count(column: Column) -> dict[str, dict[str, Any]]:
    """Every ending together, and each one with the others competing. The living are never the event."""
    levels, said = column.labels.levels, meanings(column)
    living = [level for level in levels if said[level] == "censored" or (said[level] == "no" and len(levels) > 2)]
    endings = [level for level in levels if level not in living]
    if not living and len(levels) == 3:
        return {
            f"{event} is the event, {competing} competes, {rest} is censored": {
                "event_values": [event],
                "competing_values": [competing],
            }
            for event, competing, rest in permutations(levels)
        }
    if not living or len(endings) < 2:
        return {f"{level} is the event": {"event_values": [level]} for level in endings or levels}
    deaths = [level for level in endings if "death" in said[level]]
    together = {"All deaths": deaths} if len(deaths) > 1 else {}
    together |= {} if deaths == endings else {f"Any of {listing(endings)}": endings}
    ways = together | {f"{level}, with the others competing": [level] for level in endings}
    return {
        words: {"event_values": events, "competing_values": [level for level in endings if level not in events]}
        for words, events in ways.items()
    }


def _by_witness(sheet: Sheet, endpoint: Endpoint) -> str | None:
    labels = sheet[endpoint.event].labels
    for _, happened in witnesses(sheet, endpoint):
        shares = [happened[labels.codes == code].mean() for code in (0, 1)]
        if min(shares) <= 0.1 and max(shares) >= 0.9:
            return labels.levels[int(np.argmax(shares))]
    return None
