"""The keywords of `load` and `load_new_patients`.

Each is described here once. Its check, its flag, its place in a saved analysis and, if it has a label, its control on
the Data page all follow from that line.
"""

# ruff: noqa: RUF009 (`_keyword` returns a field)

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import date
from types import NoneType
from typing import Any

from survcore.cohort.reading import Join, Layout, Reading
from survcore.cohort.time_scale import DAYS_IN
from survcore.importer.cells.vocabulary import fold
from survcore.importer.checks import (
    PART_KEYS,
    Part,
    as_list,
    by_column,
    check_cuts,
    check_labels,
    check_parts,
    check_span,
    checked_keywords,
    number_or_nan,
    one_of,
    one_text,
    several_texts,
)

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
DATE_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
JOIN_KEYS = ("file", "sheet", "id", "to")
LAYOUT_CHOICES = ("encoding", "separator", "sheet", "header_row", "decimal")
CELL_CHOICES = (*LAYOUT_CHOICES, "missing", "not_missing", "join")
_ABOUT_PREDICTORS = (
    "predictors",
    "include",
    "exclude",
    "known",
    "types",
    "references",
    "cuts",
    "relabel",
    "rename",
    "log",
)
# These can change without any guess being made again.
ADJUSTMENTS = (*_ABOUT_PREDICTORS, "where", "between", "event_name", "unit", "end")


def _range(value: Any) -> list[float | str | None]:
    try:
        low, high = map(_limit, value)
    except (TypeError, ValueError):
        raise ValueError("a lowest and a highest number or date for each column; either may be None") from None
    return [low, high]


def _limit(end: Any) -> float | str | None:
    try:
        return None if end in (None, "") else float(end)
    except (TypeError, ValueError):
        return str(date.fromisoformat(str(end).strip()[:10]))


def _row(value: Any) -> int:
    if not one_text(value).isdecimal():
        raise ValueError("a row number from 1, or 0 if there is no header")
    return int(one_text(value))


def _separator(value: Any) -> str:
    mark = {"tab": "\t", "\\t": "\t", "space": " "}.get(str(value), str(value))
    if len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0':
        raise ValueError("one character, or 'tab' or 'space'")
    return mark


def _encoding(value: Any) -> str:
    try:
        "".encode(one_text(value))
    except (LookupError, ValueError):
        raise ValueError("the name of a text encoding, such as 'utf-8' or 'cp1250'") from None
    return one_text(value)


def _joins(value: Any) -> list[dict[str, str]]:
    joins = list(map(by_column(one_text), as_list(value)))
    if set().union(*joins) - set(JOIN_KEYS):
        raise ValueError("a dictionary with any of 'file', 'sheet', 'id' and 'to' for each table")
    return joins


def _one_part(value: Any) -> list[Part]:
    if len(parts := check_parts(value or [])) > 1:
        raise ValueError("one column, or '' for none")
    return parts


def _factor(value: Any) -> float:
    if not 0 < (factor := number_or_nan(str(value))) < math.inf:
        raise ValueError("a positive number for each column")
    return factor


def _keyword(check: Callable[[Any], Any], takes: str, help: str, empty: Any = NoneType, **more: str) -> Any:
    """The description of a keyword.

    `takes` and `help` make its flag. "VALUE..." takes several, and a flag that takes more than one word is repeated.
    `of` names the keyword whose column it describes, and which it does not outlive. With a `label`, the Data page
    offers it under "Further choices": the options in `takes`, or else the file's columns.
    """
    return field(default_factory=empty, metadata={"check": check, "takes": takes, "help": help, **more})


def _either(options: str, help: str, **more: str) -> Any:
    return _keyword(one_of(options.split("|")), options, help, **more)


def _column(help: str, **more: str) -> Any:
    return _keyword(one_text, "COLUMN", help, **more)


def _columns(help: str, empty: Any = list) -> Any:
    return _keyword(several_texts, "COLUMN...", help, empty)


def _endpoints(help: str, **more: str) -> Any:
    return _keyword(check_parts, "COLUMN KEY=VALUE...", help, list, **more)


def _for_columns(check: Callable[[Any], Any], takes: str, help: str) -> Any:
    return _keyword(by_column(check), f"COLUMN {takes}", help, dict)


def described(keywords: type) -> dict[str, Mapping[str, Any]]:
    """The description of each keyword of `Choices` or `Answers`."""
    return {keyword.name: keyword.metadata for keyword in fields(keywords)}


def checked(keywords: type, given: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are given, each in its one form."""
    return checked_keywords(given, {key: about["check"] for key, about in described(keywords).items()})


@dataclass(frozen=True)
class Choices:
    """What the user has decided. None, or an empty collection, leaves it to the importer."""

    encoding: str | None = _keyword(_encoding, "NAME", "the text encoding, such as cp1250")
    separator: str | None = _keyword(_separator, "MARK", "one character, tab or space")
    sheet: str | None = _keyword(one_text, "NAME", "the sheet of a workbook")
    header_row: int | None = _keyword(_row, "N", "the row of column names, from 1; 0 for none")
    decimal: str | None = _either(".|,", "the decimal mark")
    join: list[dict[str, str]] = _keyword(
        _joins, "FILE KEY=VALUE...", "add a file's columns by ID; then any of sheet=, id= (its ID) and to= (ours)", list
    )
    missing: list[str] = _keyword(several_texts, "CODE...", "further codes for a missing value", list)
    not_missing: list[str] = _keyword(several_texts, "CODE...", "codes that are real values in this file", list)
    count: str | None = _column("how many patients each row stands for; '' for none", label="Count of patients")
    weights: str | None = _column("sampling weights; '' for none")
    cluster: str | None = _column("a centre, a matched pair, or the ID of a patient's two eyes")
    split: str | None = _column("training and test sets, or centres to leave out in turn")
    group_columns: list[str] | None = _columns("each group's status, as in Prism", NoneType)
    id: str | None = _column("the patient ID; '' for none")
    time: list[str] = _columns("follow-up; or the event's time, then last contact's")
    start: str | None = _column("the date on which follow-up begins")
    entry: str | None = _column("the time, age or date of late entry; '' for none", of="time")
    date_order: str | None = _either("|".join(DATE_ORDERS), "the order of day, month and year")
    unit: str | None = _either("|".join(DAYS_IN), "the unit that the times are in", of="time")
    event: str | None = _column("the status")
    event_values: list[str] | None = _keyword(several_texts, "VALUE...", "the statuses that are events", of="event")
    competing_values: list[str] | None = _keyword(several_texts, "VALUE...", "the statuses that compete", of="event")
    censored_values: list[str] = _keyword(several_texts, "VALUE...", "statuses that are censored", list, of="event")
    competing_event: list[Part] | None = _keyword(
        _one_part, "COLUMN KEY=VALUE...", "a status, or date of an event, that competes; nothing for none", of="event"
    )
    blank_status: str | None = _either(
        "censored|unknown", "what a blank status means", of="event", label="Blank status"
    )
    unclear_event: str | None = _either(
        "event|censored|drop",
        "what an unreadable date of the event means",
        of="event",
        label="Unreadable date of the event",
    )
    event_name: str | None = _keyword(one_text, "WORDS", "what to call the event, such as death", of="event")
    where: dict[str, list[str]] = _for_columns(
        several_texts, "VALUE", "keep the rows with this value; repeat for more values"
    )
    between: dict[str, list[float | str | None]] = _for_columns(
        _range, "LOW HIGH", "keep the rows in this range, ends included; '' for no limit"
    )
    duplicates: str | None = _either("drop|keep", "what to do with rows that copy another")
    conflicts: str | None = _either(
        "drop", "leave out patients whose rows disagree on the outcome", of="id", label="Conflicting rows"
    )
    predictors: list[str] | None = _columns("use just these predictors", NoneType)
    include: list[str] = _columns("use these as well as the default predictors")
    exclude: list[str] = _columns("do not use these predictors")
    known: list[str] = _columns("confirm that these were known at time zero")
    types: dict[str, str] = _for_columns(one_of(("number", "category")), "number|category", "how to read a predictor")
    references: dict[str, str] = _for_columns(one_text, "LEVEL", "a category's reference level")
    or_event: list[Part] = _endpoints("a further status, or date of an event: whichever comes first counts", of="event")
    late_events: str | None = _either("count|censor", "for a death after the last assessment for relapse", of="event")
    end: str | None = _keyword(check_span, "TIME", "censor everyone then, such as 5years")
    landmark: str | None = _keyword(check_span, "TIME", "start the clock then, in those still free of any event")
    by_landmark: list[Part] = _endpoints("a time, date or status; whether it had happened by then is a predictor")
    during: list[Part] = _endpoints("the time or date of something that counts only from then on, as a transplant")
    cuts: dict[str, list[str]] = _for_columns(check_cuts, "CUT...", "group a number, as up to 65 or as '<65'")
    relabel: dict[str, dict[str, str]] = _for_columns(check_labels, "OLD NEW", "rename a level, or merge it")
    rename: dict[str, str] = _for_columns(one_text, "NAME", "what to call a predictor")
    log: list[str] = _columns("use the natural logarithm")

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "Choices":
        return cls(**checked(cls, keywords))

    def plus(self, answer: Mapping[str, Any]) -> "Choices":
        """With the answer to a question. Rows that it picks add to the subgroup."""
        return Choices.of(self.keywords() | {**answer, "where": self.where | answer.get("where", {})})

    def layout(self) -> Layout:
        joins = tuple(Join(**each) for each in self.join)  # type: ignore[arg-type]
        return Layout(self.encoding, self.separator, self.sheet, self.header_row, decimal=self.decimal, joins=joins)

    def fitted(self, columns: Collection[str]) -> "Choices":
        """Without the wishes about predictors that are not among these columns, or have become the outcome."""
        usable = set(map(fold, columns)) - set(map(fold, [*self.time, self.event or ""]))
        kept: dict[str, Any] = {}
        for key in _ABOUT_PREDICTORS:
            if wishes := getattr(self, key):
                names = [name for name in wishes if fold(name) in usable]
                kept[key] = {name: wishes[name] for name in names} if isinstance(wishes, dict) else names
        return replace(self, **kept)

    def leads_to(self, reading: Reading, but: tuple[str, ...]) -> bool:
        """Whether these are the choices that gave the reading, with or without its guesses."""
        return any(
            all(value == getattr(other, key) for key, value in vars(self).items() if key not in but)
            for other in map(Choices.of, (reading.asked, reading.choices))
        )

    def keywords(self) -> dict[str, Any]:
        """Only what differs from the defaults."""
        made = {key: value for key, value in vars(self).items() if value != getattr(_DEFAULTS, key)}
        return made | ({"time": self.time[0]} if len(self.time) == 1 else {})


@dataclass(frozen=True)
class Answers:
    """What the user has said about a second file. Columns go by the cohort's names."""

    match: dict[str, str] = _for_columns(one_text, "NAME", "what this file calls a predictor")
    scale: dict[str, float] = _for_columns(_factor, "FACTOR", "multiply it into the training unit")
    group_at: dict[str, list[str]] = _for_columns(check_cuts, "CUT...", "cut it into groups, which --recode then names")
    recode: dict[str, dict[str, str]] = _for_columns(
        by_column(lambda meaning: "" if meaning is None else one_text(meaning)), "OLD NEW", "what a value means"
    )
    unknown: list[str] = _columns("treat these predictors as unknown for everyone")
    as_written: list[str] = _columns("these are right, although unlike the training values")
    whole_file: bool | None = _keyword(bool, "", "everyone is in the model's subgroup")
    time_unit: str | None = _either("|".join([*DAYS_IN, "same"]), "of this file's times, where its header does not say")
    outcome: list[Part] = _endpoints("this file's own status, as for --or-event; repeat for a composite")

    @classmethod
    def take(cls, choices: dict[str, Any]) -> "Answers":
        """Takes its keywords out of `choices`, and an outcome that is given as it would be to `load`."""
        if choices.get("event") and not choices.get("outcome"):
            own = {key: choices.pop(key) for key in PART_KEYS if key in choices}
            choices["outcome"] = [own, *as_list(choices.pop("or_event", []))]
        choices.setdefault("time_unit", choices.get("unit"))
        return cls(**checked(cls, {key: choices.pop(key, None) for key in described(cls)}))

    def about(self, name: str, **entries: Any) -> dict[str, Any]:
        """These keywords, with this predictor's entry in each replaced. A false entry takes it out."""
        keywords = {}
        for key, entry in entries.items():
            before = getattr(self, key)
            now = (before if isinstance(before, dict) else dict.fromkeys(before, True)) | {name: entry}
            keywords[key] = type(before)({each: kept for each, kept in now.items() if kept})
        return keywords


KEYWORDS = described(Choices)
_DEFAULTS = Choices()
