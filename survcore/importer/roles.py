"""How well one column, by its name and values together, fits the role of ID, time, status or date."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from survcore.importer.column import FEW, Column
from survcore.importer.table import Table
from survcore.importer.vocabulary import TOPICS, Name, meaning_of

WEAK, LIKELY, CLEAR = 1, 2, 3
MOST_STATUSES = 12


class Role(NamedTuple):
    column: Column
    name: Name
    score: int
    topic: str  # one of the vocabulary's, or ""

    @property
    def stem(self) -> str:
        """What is left of the name without its role: "cvd" in both TIMECVD and CVD."""
        return " ".join(filter(None, (self.name.topic_word, *self.name.rest)))


def time_role(column: Column) -> Role:
    score, name = max(((_time_score(column, name), name) for name in column.names), key=lambda pair: pair[0])
    return Role(column, name, score, name.topic)


def status_role(column: Column) -> Role:
    score, name = max(((_status_score(name), name) for name in column.names), key=lambda pair: pair[0])
    if not (score or column.kind == "text" or name.has("alive")) or not _could_be_status(column):
        return Role(column, name, 0, name.topic)
    meanings = {meaning_of(level) for level in column.labels.levels if len(level) > 1}
    if column.kind == "text" and meanings == {""}:
        score = min(score, LIKELY)  # a "Status" of Inpatient or Outpatient
    about_death = bool(meanings & {"death", "other_death"}) and "event" not in meanings
    if "censored" in meanings and meanings & {"death", "event"} and not (name.unit or name.says("baseline")):
        known = np.mean([bool(meaning_of(level)) for level in column.labels.levels])
        vital = about_death and known > 0.5 and not name.says("after_baseline")
        score = max(score, CLEAR if vital else LIKELY if name.has("status", "hint") else 0)
    return Role(column, name, score, name.topic or ("death" if about_death or name.has("alive") else ""))


def is_date(column: Column) -> bool:
    """Written as dates, or named like a date and holding a spreadsheet's serial numbers or YYYYMMDD."""
    if column.kind != "number":
        return column.kind == "date"
    name, values = column.names[-1], column.numbers.values
    if any(name.has("date") for name in column.names):
        typical = np.nanmedian(values)
        return bool(3000 < typical < 80_000 or 19_000_000 < typical < 21_000_000)
    if (
        name.unit
        or "age" in name.rest
        or not (name.has("follow") or name.topic or name.says("origin") or name.says("last_contact"))
    ):
        return False
    return bool(np.nanmin(values) > 10_000 and np.nanmax(values) < 80_000)  # as days, all would be over 27 years


def find_id(table: Table, taken: Sequence[str] = ()) -> Column | None:
    """The patient's identifier. Other identifiers, such as a sample's, serve only if none repeats."""
    ranked: list[tuple[int, int, bool, int, Column]] = []
    for column in table.columns.values():
        rank = next((rank for rank, key in enumerate(("patient_id", "record_id", "identifier")) if column.says(key)), 3)
        if rank == 3 or column.kind == "empty" or 2 * column.filled.sum() < len(table):
            continue
        distinct, filled = len(column.spellings[0]), column.filled.sum()
        certain = rank < 2 and distinct > 1 and (column.names[0].text == "id" or rank == 0) and distinct > filled / 200
        if certain or (rank == 1 and distinct > max(FEW, filled / 20)) or distinct == filled:
            ranked.append((rank, -distinct, len(column.spellings[0][0].as_py()) > 30, len(ranked), column))
    if ranked:
        return min(ranked)[-1]
    first = next(iter(table.columns.values()))
    if first.name in taken:
        return None
    names_rows = first.says("row_number") and first.n_values == len(table) and not np.nansum(first.numbers.values % 1)
    return first if names_rows else None


def _time_score(column: Column, name: Name) -> int:
    if not (name.has("time", "duration", "follow", *TOPICS) or name.unit) or column.kind in ("empty", "date"):
        return 0
    values = column.numbers.values[column.filled]
    # A time with many faulty cells is still the time, and the message should be about those cells.
    if column.kind == "text" and (name.rest or np.isnan(values).mean() > 0.5):
        return 0
    calendar = np.nanmin(values) > 1900 and np.nanmax(values) < 2100 and name.unit in (None, "years")
    if is_date(column) or calendar or np.nanmedian(values) < 0 or name.says("baseline") or "age" in name.rest:
        return 0
    measures = name.has("time", "duration") or bool(name.unit)
    plural = bool(name.unit) and not re.search(r"\b(day|week|month|year|yr)\b", name.text)  # "year" is a calendar's
    coded = column.n_values <= FEW and np.nanmax(values) <= 4 and not np.nansum(values % 1)
    if coded and (np.nanmax(values) <= 1 or not (name.has("time") or plural)):
        return 0
    about_follow_up = name.has("follow", "event", "censor") or bool(name.topic)
    if name.rest:
        leads_to = " to " in name.text and name.has("time", "days", "months", "years", "weeks")
        return LIKELY if measures and (about_follow_up or leads_to) else WEAK if name.has("time", "duration") else 0
    if about_follow_up:
        return CLEAR if measures or not name.has("status", "censor", "event") else 0
    return CLEAR if name.has("time") else LIKELY if name.has("duration") or plural else WEAK


def _status_score(name: Name) -> int:
    if name.unit or name.has("time", "date") or name.says("baseline") or {"cause", "reason"} & set(name.rest):
        return 0
    if name.rest and (name.topic or name.has("event", "censor", "alive")):
        return LIKELY
    if name.rest:
        return WEAK if name.has("status", "hint", "letter") else 0
    if name.topic or name.has("status", "event", "censor", "alive"):
        return CLEAR
    return LIKELY if name.has("hint", "letter") or "surviv" in name.text else 0


def _could_be_status(column: Column) -> bool:
    if column.kind == "number":
        values = column.numbers.values[column.filled]
        return column.n_values <= FEW and not np.nansum(values % 1) and np.nanmin(np.abs(values)) <= 2
    return column.kind == "text" and column.n_values <= MOST_STATUSES
