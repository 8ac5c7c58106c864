"""How well one column, by its name and values together, fits the role of a time, a status or a date."""

import re
from datetime import date
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survcore.cohort.levels import level_counts
from survcore.importer.cells.column import FEW, Column, without
from survcore.importer.cells.numbers import distinct
from survcore.importer.cells.vocabulary import NOTHING, TOPICS, Name, cell_says, meaning_of, parse_name

_PLACEHOLDER_YEARS = date(1902, 1, 1).toordinal(), date(2099, 1, 1).toordinal()
_PLACEHOLDER = re.compile(r"[0/.\-: t]+|[9/.\-: ]{6,}|.*\b(?:9999|2999|0001|1753|1800)\b.*|#n/a")
WEAK, LIKELY, CLEAR = 1, 2, 3
MOST_STATUSES = 12


def no_event_cells(column: Column, values: np.ndarray, dated: bool) -> tuple[str, ...]:
    """The spellings that say that nothing happened: "Alive", "N/A", or a date such as 0000-00-00."""
    spellings, rows = distinct(column.written)
    sizes = np.bincount(rows, minlength=len(spellings))
    unread = np.unique(rows[np.isnan(values)])
    found = []
    for text in spellings.take(unread).to_pylist():
        is_gap = text.lower() in column.conventions.gaps
        own = text.lower() in column.conventions.missing or (not dated and text.lstrip("-").isdigit())
        says_alive = not is_gap and meaning_of(text) in ("censored", "no") and not text.lower().startswith("not ")
        stands_in = len(unread) == 1 and re.search("(?i)avail|missing", text)  # an export's one word for a blank
        if text and (text.lower() in NOTHING or _PLACEHOLDER.fullmatch(text.lower()) or own or says_alive or stands_in):
            found.append(text)
    if dated:
        far = (values < _PLACEHOLDER_YEARS[0]) | (values >= _PLACEHOLDER_YEARS[1])
        found += [spellings[place].as_py() for place in np.unique(rows[far]) if sizes[place] > max(2, len(rows) / 20)]
    return tuple(found)


def is_blank(column: Column, spellings: tuple[str, ...]) -> np.ndarray:
    return pc.is_in(column.written, pa.array(["", *spellings], pa.string())).to_numpy(zero_copy_only=False)


def is_marked(column: Column) -> np.ndarray:
    """The rows with a real time or date, as far as can be told before the reading is settled."""
    dated = column.kind == "date"
    values = column.rough_days if dated else without(column.numbers.values, column.far_codes)
    return (column.filled if dated else ~np.isnan(values)) & ~is_blank(column, no_event_cells(column, values, dated))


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
    if not (score or column.kind == "text" or name.has("alive")) or not could_be_status(column):
        return Role(column, name, 0, name.topic)
    meanings = {meaning_of(level) for level in column.labels.levels if len(level) > 1}
    if column.kind == "text" and meanings == {""}:
        score = min(
            score, LIKELY if name.kinds & {"status", "event", "censor"} or name.topic else WEAK
        )  # Inpatient, Ohio
    about_death = bool(meanings & {"death", "other_death"}) and "event" not in meanings
    if "censored" in meanings and meanings & {"death", "event"} and not (name.unit or name.says("baseline")):
        known = np.mean([bool(meaning_of(level)) for level in column.labels.levels])
        vital = about_death and known > 0.5 and not name.says("after_baseline")
        score = max(score, CLEAR if vital else LIKELY if name.has("status", "hint") else 0)
    return Role(column, name, score, name.topic or ("death" if about_death or name.has("alive") else ""))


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
    return column.rough_days if is_date(column) else column.numbers.values


def is_partial(time: Column, status: Column) -> bool:
    """Whether the time is mostly absent for some status, and not for another. A zero for all is a placeholder."""
    marked = is_marked(time) & (rough_clock(time) != 0)
    groups = [status.codes == code for code in range(-1, min(status.n_values, MOST_STATUSES))]
    shares = [marked[rows].mean() for rows in groups[int(groups[0].mean() < 0.1) :]]
    return bool(shares) and min(shares) < 0.5 and max(shares) > 2 * min(shares)


def ends_of_follow_up(event_time: Role, roles: list[Role]) -> list[tuple[str, ...]]:
    """The last contacts and, for an event other than death, the death. A date common to all gives a second way."""
    others = [role for role in roles if role.column is not event_time.column]
    contacts = [role for role in others if not role.topic and is_contact(role)]
    best = max((role.score for role in contacts), default=0)
    ends = [role.column for role in contacts if role.score == best]
    deaths = [role.column for role in others if role.topic == "death" != event_time.topic] if contacts else []
    own = [column for column in ends if level_counts(column.codes).max() < max(5, 0.9 * column.filled.sum())]
    ways = [own, ends] if 0 < len(own) < len(ends) else [ends]
    return [tuple(column.name for column in way + deaths[:1]) for way in ways]


def is_contact(role: Role) -> bool:
    """Not the last dose, or the end of radiotherapy."""
    return any(
        name.says("last_contact")
        and (
            all(cell_says(word, "last_contact") for word in name.rest)
            or (is_date(role.column) and name.says("latest") and not name.says("treatment"))
        )
        for name in role.column.names
    )


def is_trait(column: Column) -> bool:
    """Sex, arm, stage and the like, which cannot be the status."""
    if column.says("sex", "trait", "baseline", "nominal"):
        return True
    levels = column.labels.levels if column.kind == "text" and column.n_values == 2 else []
    return bool(levels) and all(cell_says(level, "sex_value") for level in levels)


def is_qualified(name: str) -> bool:
    """Whether a name about death means only some deaths, or more than death."""
    bare = re.sub(r"\(.*?\)|\[.*?\]", "", name)
    return parse_name(name).says("qualified") or bool(re.search("[/,+&]", bare) and len(parse_name(bare).rest) > 0)


def is_cause_of_death(column: Column) -> bool:
    return any(name.says("cause") and (name.topic == "death" or len(name.text.split()) == 1) for name in column.names)


def could_be_status(column: Column) -> bool:
    if column.kind == "number":
        values = column.numbers.values
        return not np.nansum(values % 1) and column.n_values <= (FEW if np.nanmin(np.abs(values)) <= 2 else 2)
    return column.kind == "text" and column.rough_codes.max() < MOST_STATUSES


def _time_score(column: Column, name: Name) -> int:
    if name.says("interval_stop") and column.kind == "number" and not is_date(column):
        return LIKELY
    if name.says("interval_start"):
        return 0
    if not (name.has("time", "duration", "follow", *TOPICS) or name.unit) or column.kind in ("empty", "date"):
        return 0
    values = column.numbers.values[column.filled]
    # A time with many faulty cells is still the time, and the message should be about those cells.
    if column.kind == "text" and (name.rest or np.isnan(values).mean() > (0.95 if name.topic and name.unit else 0.5)):
        return 0
    calendar = np.nanmin(values) > 1900 and np.nanmax(values) < 2100 and name.unit in (None, "years")
    if is_date(column) or calendar or np.nanmedian(values) < 0 or name.says("baseline", "age", "prediction"):
        return 0
    if name.says("entry") and not name.has("follow") and not name.topic and " from " not in name.text:
        return 0
    measures = name.has("time", "duration") or bool(name.unit)
    plural = bool(name.unit) and not re.search(r"\b(day|week|month|year|yr)\b", name.text)  # "year" is a calendar's
    coded = column.n_values <= FEW and np.nanmax(values) <= 4 and not np.nansum(values % 1)
    if coded and (np.nanmax(values) <= 1 or not (name.has("time") or plural)):
        return 0
    if not measures and column.n_values == len(values) == np.ptp(values) + 1 > 4:
        return 0  # the rows' numbers
    if len(name.text) == 1 and np.nanmax(values) <= 12 and len(values) > 2 * column.n_values:
        return WEAK  # a tumour's T
    about_follow_up = name.has("follow", "event", "censor") or bool(name.topic)
    if name.rest:
        if measures and (about_follow_up or " to " in name.text):
            return LIKELY
        return WEAK if name.has("time", "duration") or plural else 0
    if about_follow_up:
        return CLEAR if measures or not name.has("status", "censor", "event") else 0
    return CLEAR if name.has("time") else LIKELY if name.has("duration") or plural else WEAK


def _status_score(name: Name) -> int:
    if name.unit or name.has("time", "date") or name.says("baseline", "cause"):
        return 0
    if name.rest and (name.topic or name.has("event", "censor", "alive")):
        return LIKELY
    if name.rest:
        return WEAK if name.has("status", "hint", "letter") else 0
    if name.topic or name.has("status", "event", "censor", "alive"):
        return CLEAR
    return LIKELY if name.has("hint", "letter") or "surviv" in name.text else 0
