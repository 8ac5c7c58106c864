"""What a status says by its words or its name, and which other columns bear witness to it."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from survcore.importer.cells.column import Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.cells.vocabulary import cell_says, legend_of, meaning_of
from survcore.importer.outcome.event_times import is_marked
from survcore.importer.outcome.roles import is_date, status_role, time_role

MOST_VALUES = 50
LIVING = ("censored", "no")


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
    """None unless the words leave no doubt."""
    levels, about_death = column.labels.levels, topic in ("", "death", "death from the disease")
    if {level[:2] for level in levels} <= {"0:", "1:"}:  # cBioPortal
        ones = [level for level in levels if level[0] == "1"]
        return None if set(ones) & set(saying(column, "censored")) else ones
    deaths, other_deaths, events = (saying(column, meaning) for meaning in ("death", "other_death", "event"))
    if "or death" in topic or (column.heading.topic_word == "os" and not events):
        events = deaths + other_deaths + events
    elif about_death and ((deaths and events) or (other_deaths and topic != "death from the disease")):
        return None
    else:
        events = events or deaths
    if not about_death and any(cell_says(level, "ill") for level in levels):
        return None
    unknown = saying(column, "", "yes", *["no"] * (not events))
    if not unknown:
        return events if events or len(levels) == 1 else None
    # Of two values, one settles the other, unless it is a lone letter that may stand for another word.
    known = saying(column, "censored") + events
    if len(levels) == 2 and len(known) == 1 and not re.fullmatch("[A-Za-z]", known[0]):
        return events or unknown
    return None


def event_by_name(column: Column) -> str | None:
    """The one of yes and no that is the event by the column's name: "" if nobody has it, None if it is in doubt."""
    name, yes, no = status_role(column).name, saying(column, "yes"), saying(column, "no")
    negated = {"not", "non", "free", "without"} & set(name.rest) or name.text.startswith("no ")
    if len(yes[:1] + no[:1]) < column.n_values or negated or (name.has("alive") and name.topic):
        return None
    if name.has("alive") or "censored" in name.text:
        return "".join(no)
    # In a column called "Survival" or "Disease free", yes may well be the good news.
    good_news = re.search("surviv|free", f"{column.name} {column.label}".lower())
    if name.has("censor") or (good_news and not (name.has("status", "event") and column.kind == "number")):
        return None
    return "".join(yes)


def same_status(sheet: Sheet, one: str, other: str) -> bool:
    """Whether two columns differ only in their coding."""
    return np.array_equal(*(pd.factorize(sheet[name].codes)[0] for name in (one, other)))


def witnesses(sheet: Sheet, status: str, topic: str) -> Iterator[tuple[Column, np.ndarray]]:
    """Other columns that show who had the event: a date of death, or a status that is named for it."""
    for other in sheet.outer_columns(2000):
        if other.name == status:
            continue
        if other.description.topic == topic and (is_date(other) or time_role(other).score):
            yield other, is_marked(other)
        elif (role := status_role(other)).topic == topic and 0 < other.n_values <= MOST_VALUES:
            usual = event_by_name(other) if role.score and not role.name.has("status") else None
            if events := events_by_words(other, topic) or ([usual] if usual else saying(other, "death", "other_death")):
                yield other, other.holds(events)
