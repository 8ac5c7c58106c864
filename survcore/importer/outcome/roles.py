"""How well one column, by its name and values together, fits the role of a time, a status or a date."""

import re
from datetime import date
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from survcore.importer.cells.column import FEW, Column, without
from survcore.importer.cells.vocabulary import Name, meaning_of, parse_name

WEAK, LIKELY, CLEAR = 1, 2, 3
MOST_STATUSES = 12
LIVING = ("censored", "no")  # the meanings of a status value that say that nothing happened
_REAL_DATES = date(1902, 1, 1).toordinal(), date(2099, 1, 1).toordinal()


class Role(NamedTuple):
    """A column's fit to a role, from 0 to `CLEAR`, and whichever of its name and label gave that."""

    column: Column
    name: Name
    score: int
    topic: str  # one of the vocabulary's, or ""

    @property
    def stem(self) -> str:
        """What is left of the name without its role: "cvd" in both TIMECVD and CVD."""
        return " ".join(filter(None, (self.name.topic_word, *self.name.rest)))


def time_role(column: Column) -> Role:
    """The column as a length of follow-up. Dates score 0."""
    roles = (Role(column, name, _time_score(column, name), name.topic) for name in column.names)
    return max(roles, key=attrgetter("score"))


def _time_score(column: Column, name: Name) -> int:
    measures = name.has("time", "duration") or name.unit
    about_follow_up = name.has("follow", "event", "censor") or name.topic
    is_stop = name.says("interval_stop")
    if not (measures or about_follow_up or is_stop) or is_date(column):
        return 0
    if name.says("baseline", "age", "prediction", "row_number", "interval_start"):
        return 0
    if name.says("entry") and not about_follow_up and " from " not in name.text:
        return 0
    plural = name.unit and not re.search(r"\b(day|week|month|year|yr)\b", name.text)  # "year" is a calendar's
    # Small whole numbers are more often codes, such as a tumour's T, unless the name insists that they are times.
    if not _holds_durations(column, 1 if name.has("time") or plural else 4 if name.text[1:] else 12):
        return 0
    if is_stop or (name.rest and measures and (about_follow_up or " to " in name.text)):
        return LIKELY
    if name.rest:
        return WEAK if name.has("time", "duration") or plural else 0
    if about_follow_up:
        return CLEAR if measures or not name.has("status", "censor", "event") else 0
    return CLEAR if name.has("time") else LIKELY if name.has("duration") or plural else WEAK


def _holds_durations(column: Column, largest_code: int) -> bool:
    """A time with many faulty cells is still the time, so that the message can be about those cells."""
    values = column.numbers.values[np.isfinite(column.numbers.values)]
    if len(values) <= 0.05 * column.filled.sum():
        return False
    are_years = 1900 < values.min() <= values.max() < 2100
    are_codes = values.max() <= largest_code and column.is_whole
    return not (are_years or are_codes or np.median(values) < 0)


def status_role(column: Column) -> Role:
    """The column as a status. Words for the living and the dead can make up for a name that says nothing."""
    name = max(column.names, key=_status_score)
    score, topic = _status_score(name), name.topic
    if not (score or column.kind == "text") or not could_be_status(column):
        return Role(column, name, 0, topic)
    said = [meaning_of(level) for level in column.labels.levels if len(level) > 1]
    about_death = bool({"death", "other_death"} & set(said)) and "event" not in said
    if is_cause_of_death(column) and (column.filled.mean() < 0.9 or "censored" in said):
        return Role(column, name, LIKELY, "death")
    if said and not any(said) and column.kind == "text":  # such as "Inpatient", or a State of "Ohio"
        score = min(score, LIKELY if name.has("status", "event", "censor") or topic else WEAK)
    if "censored" in said and {"death", "event"} & set(said) and not (name.unit or name.says("baseline")):
        is_vital = about_death and 2 * said.count("") < len(said) and not name.says("after_baseline")
        score = max(score, CLEAR if is_vital else LIKELY if name.has("status", "hint") else 0)
    return Role(column, name, score, topic or ("death" if about_death or name.has("alive") else ""))


def _status_score(name: Name) -> int:
    if name.kinds == {""} or name.unit or name.has("time", "date") or name.says("baseline", "cause"):
        return 0
    if name.topic or name.has("event", "censor", "alive"):
        return LIKELY if name.rest else CLEAR
    if name.rest:
        return WEAK if name.has("status", "hint", "letter") else 0
    return CLEAR if name.has("status") else LIKELY if name.has("hint", "letter") or "surviv" in name.text else 0


def could_be_status(column: Column) -> bool:
    if column.is_whole:
        return column.n_values <= (FEW if np.nanmin(np.abs(column.numbers.values)) <= 2 else 2)
    return column.kind == "text" and column.rough_codes.max() < MOST_STATUSES


def is_date(column: Column) -> bool:
    """Written as dates, or named like a date and holding a spreadsheet's serial numbers or YYYYMMDD."""
    if column.kind == "text" and column.description.has("date"):  # serial numbers, and words for those without a date
        return bool(np.mean((column.numbers.values > 10_000) & (column.numbers.values < 80_000)) > 0.1)
    if column.kind != "number":
        return column.kind == "date"
    name, values = column.description, column.numbers.values
    if np.fmax.reduce(values) <= 3000:
        return False
    if any(name.has("date") for name in column.names):
        typical = np.nanmedian(values)
        return bool(3000 < typical < 80_000 or 19_000_000 < typical < 21_000_000)
    if name.unit or "age" in name.rest or not (name.has("follow") or name.topic or name.says("origin", "last_contact")):
        return False
    return bool(np.nanmin(values) > 10_000 and np.nanmax(values) < 80_000)  # as days, all would be over 27 years


def rough_clock(column: Column) -> np.ndarray:
    """Its days or numbers, well enough to compare columns before the reading is settled. NaN where there is none."""
    if is_date(column):
        return np.where(is_placeholder(column.rough_days), np.nan, column.rough_days)
    return without(column.numbers.values, [code for code in column.far_codes if code > 99])


def is_placeholder(days: np.ndarray) -> np.ndarray:
    """The rows with a far date that many share, such as 1900-01-01, which stands for none."""
    far, sizes = np.unique(days[(days < _REAL_DATES[0]) | (days >= _REAL_DATES[1])], return_counts=True)
    return np.isin(days, far[sizes > max(2, len(days) / 20)])


def is_qualified(name: str) -> bool:
    """Whether a name about death means only some deaths, or more than death."""
    bare = re.sub(r"\(.*?\)|\[.*?\]", "", name)
    return parse_name(name).says("qualified") or bool(re.search("[/,+&]", bare) and len(parse_name(bare).rest) > 0)


def is_cause_of_death(column: Column) -> bool:
    return any(name.says("cause") and (name.topic == "death" or len(name.text.split()) == 1) for name in column.names)
