"""What a status says by its words or its name, and which other columns bear witness to it."""

import re
from collections.abc import Iterator

import numpy as np

from survcore.importer.cells.column import Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.cells.vocabulary import cell_says, legend_of, meaning_of
from survcore.importer.outcome.endpoint import Endpoint
from survcore.importer.outcome.event_times import is_marked
from survcore.importer.outcome.roles import is_date, status_role, time_role

MOST_VALUES = 50


def meanings(column: Column) -> dict[str, str]:
    """What each value says, by the legend in the column's name if it has one."""
    legend = legend_of(f"{column.name}, {column.label}")
    explained = not legend.keys().isdisjoint(column.labels.levels)
    return {level: meaning_of(legend.get(level, "") if explained else level) for level in column.labels.levels}


def events_by_words(column: Column, topic: str) -> list[str] | None:
    levels, said = column.labels.levels, meanings(column)
    if {level[:2] for level in levels} <= {"0:", "1:"}:  # cBioPortal
        ones = [level for level in levels if level[0] == "1"]
        return None if any(said[level] == "censored" for level in ones) else ones
    if topic not in ("", "death", "death from the disease") and any(cell_says(level, "ill") for level in levels):
        return None
    deaths, other_deaths, events, censored, competing = (
        [level for level in levels if said[level] == meaning]
        for meaning in ("death", "other_death", "event", "censored", "competing")
    )
    censored += [level for level in levels if said[level] == "no"] if deaths or events else []
    if column.heading.topic_word == "os" or "or death" in topic:
        deaths, other_deaths = deaths + other_deaths, []
    if "or death" in topic:
        deaths, events = deaths + events, []
    elif events and topic not in ("", "death"):
        deaths, other_deaths, competing = [], [], competing + deaths + other_deaths
    if (other_deaths and topic != "death from the disease") or (deaths and events):
        return None
    unknown = [level for level in levels if level not in deaths + other_deaths + events + censored + competing]
    if not unknown:
        return deaths + events if deaths or events or len(censored) == len(levels) == 1 else None
    # Of two values, one settles the other, unless it is a lone letter that may stand for another word.
    known = set(levels) - set(unknown)
    if len(known) == len(unknown) == 1 and not competing and not re.fullmatch("[A-Za-z]", known.pop()):
        return deaths + events or unknown
    return None


def event_by_convention(column: Column) -> tuple[str | None, bool]:
    """The value that is the event by the column's name, and whether the name leaves no doubt."""
    name, said = status_role(column).name, meanings(column)
    yes, no = (next((level for level in said if said[level] == meaning), "") for meaning in ("yes", "no"))
    if set(said.values()) <= {"yes", "no"} and len(set(said.values())) == len(said):
        negated = {"not", "non", "free", "without"} & set(name.rest) or name.text.startswith("no ")
        if negated or (name.has("alive") and name.topic):
            return None, False
        if name.has("alive") or "censored" in name.text:
            return no, name.has("alive")
        # In a column called "Survival" or "Disease free", yes may well be the good news.
        good_news = re.search("surviv|free", f"{column.name} {column.label}".lower())
        if name.has("censor") or (good_news and not (name.has("status", "event") and column.kind == "number")):
            return None, False
        return yes, name.has("event") or (bool(name.topic) and not name.has("status") and name.topic_word != "vital")
    if set(said) <= {"1", "2"} and name.has("status", "event") and not name.has("censor", "alive"):
        return "2", False
    return None, False


def witnesses(sheet: Sheet, endpoint: Endpoint) -> Iterator[tuple[Column, np.ndarray]]:
    """Other columns that show who had the event: a date of death, or a status that leaves no doubt."""
    topic = endpoint.topic or "death"
    for other in sheet.outer_columns(2000):
        if other.name == endpoint.event:
            continue
        if other.description.topic == topic and (is_date(other) or time_role(other).score):
            yield other, is_marked(other)
        elif (role := status_role(other)).topic == topic and 0 < other.n_values <= MOST_VALUES:
            usual, certain = event_by_convention(other) if role.score else (None, False)
            deaths = [level for level, said in meanings(other).items() if "death" in said]
            if events := events_by_words(other, role.topic) or ([usual] if certain and usual else deaths):
                yield other, other.holds(events)
