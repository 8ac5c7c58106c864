"""The keywords of `load`. Each is described here once, for Python, the command line and the Data page."""

# ruff: noqa: RUF009 (`_keyword` returns a field)

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import date
from typing import Any

from survcore.cohort.reading import Join, Layout, Reading
from survcore.cohort.time_scale import DAYS_IN
from survcore.importer.cells.vocabulary import fold
from survcore.importer.checks import (
    LIST_KEYS,
    SINGLE_KEYS,
    Part,
    as_list,
    by_column,
    check_cuts,
    check_labels,
    check_parts,
    check_span,
    checked_keywords,
    one_of,
    one_text,
    several_texts,
)
from survcore.runtime import InputError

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


def _keyword(
    check: Callable[[Any], Any], takes: str = "", help: str = "", empty: Any = lambda: None, of: str = ""
) -> Any:
    """A field of `Choices`.

    `takes` and `help` make its flag: "VALUE..." takes several, and "COLUMN VALUE" is given once for each column.
    `of` is the keyword whose column it describes, and does not outlive.
    """
    return field(default_factory=empty, metadata={"check": check, "takes": takes, "help": help, "of": of})


def _either(options: str, help: str = "", of: str = "") -> Any:
    return _keyword(one_of(options.split("|")), options, help, of=of)


@dataclass(frozen=True)
class Choices:
    """What the user has decided. None, or an empty collection, leaves it to the importer."""

    encoding: str | None = _keyword(_encoding, "NAME", "the text encoding, such as cp1250")
    separator: str | None = _keyword(_separator, "MARK", "one character, tab or space")
    sheet: str | None = _keyword(one_text, "NAME", "the sheet of a workbook")
    header_row: int | None = _keyword(_row, "N", "the row of column names, from 1; 0 for none")
    decimal: str | None = _either(".|,", "the decimal mark")
    join: list[dict[str, str]] = _keyword(_joins, empty=list)
    missing: list[str] = _keyword(several_texts, "CODE...", "further codes for a missing value", list)
    not_missing: list[str] = _keyword(several_texts, "CODE...", "codes that are real values in this file", list)
    count: str | None = _keyword(one_text, "COLUMN", "how many patients each row stands for; '' for none")
    weights: str | None = _keyword(one_text, "COLUMN", "sampling weights; '' for none")
    cluster: str | None = _keyword(one_text, "COLUMN", "a centre, a matched pair, or the ID of a patient's two eyes")
    split: str | None = _keyword(one_text, "COLUMN", "training and test sets, or centres to leave out in turn")
    group_columns: list[str] | None = _keyword(several_texts, "COLUMN...", "each group's status, as in Prism")
    id: str | None = _keyword(one_text, "COLUMN", "the patient ID; '' for none")
    time: list[str] = _keyword(several_texts, "COLUMN...", "follow-up; or the event's time, then last contact's", list)
    start: str | None = _keyword(one_text, "COLUMN", "the date on which follow-up begins")
    entry: str | None = _keyword(one_text, "COLUMN", "the time, age or date of late entry; '' for none", of="time")
    date_order: str | None = _either("|".join(DATE_ORDERS), "the order of day, month and year")
    unit: str | None = _either("|".join(DAYS_IN), "the unit that the times are in", "time")
    event: str | None = _keyword(one_text, "COLUMN", "the status")
    event_values: list[str] | None = _keyword(several_texts, "VALUE...", "the statuses that are events", of="event")
    competing_values: list[str] | None = _keyword(several_texts, "VALUE...", "the statuses that compete", of="event")
    censored_values: list[str] = _keyword(several_texts, "VALUE...", "statuses that are censored", list, "event")
    competing_event: list[Part] | None = _keyword(_one_part, of="event")
    blank_status: str | None = _either("censored|unknown", "what a blank status means", "event")
    unclear_event: str | None = _either("event|censored|drop", "what an unreadable date of the event means", "event")
    event_name: str | None = _keyword(one_text, "WORDS", "what to call the event, such as death")
    where: dict[str, list[str]] = _keyword(
        by_column(several_texts), "COLUMN VALUE", "keep the rows with this value; repeat for more values", dict
    )
    between: dict[str, list[float | str | None]] = _keyword(
        by_column(_range), "COLUMN LOW HIGH", "keep the rows in this range, ends included; '' for no limit", dict
    )
    duplicates: str | None = _either("drop|keep", "what to do with rows that copy another")
    conflicts: str | None = _either("drop", "leave out patients whose rows disagree on the outcome", "id")
    predictors: list[str] | None = _keyword(several_texts, "COLUMN...", "use just these predictors")
    include: list[str] = _keyword(several_texts, "COLUMN...", "use these as well as the default predictors", list)
    exclude: list[str] = _keyword(several_texts, "COLUMN...", "do not use these predictors", list)
    known: list[str] = _keyword(several_texts, "COLUMN...", "confirm that these were known at time zero", list)
    types: dict[str, str] = _keyword(
        by_column(one_of(("number", "category"))), "COLUMN number|category", "how to read a predictor", dict
    )
    references: dict[str, str] = _keyword(by_column(one_text), "COLUMN LEVEL", "a category's reference level", dict)
    or_event: list[Part] = _keyword(check_parts, empty=list, of="event")
    late_events: str | None = _either("count|censor", of="event")
    end: str | None = _keyword(check_span)
    landmark: str | None = _keyword(check_span)
    by_landmark: list[Part] = _keyword(check_parts, empty=list)
    during: list[Part] = _keyword(check_parts, empty=list)
    cuts: dict[str, list[str]] = _keyword(by_column(check_cuts), empty=dict)
    relabel: dict[str, dict[str, str]] = _keyword(by_column(check_labels), empty=dict)
    rename: dict[str, str] = _keyword(by_column(one_text), "COLUMN NAME", "what to call a predictor", dict)
    log: list[str] = _keyword(several_texts, empty=list)

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "Choices":
        return cls(**checked_keywords(keywords, {key: about["check"] for key, about in KEYWORDS.items()}))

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


KEYWORDS = {choice.name: choice.metadata for choice in fields(Choices)}
_DEFAULTS = Choices()


def as_flags(choices: dict[str, Any]) -> list[str]:
    """The arguments that give these keywords, not yet quoted for a shell. They go after the file's name."""
    flags = []
    for key, value in choices.items():
        if key == "where":
            uses = [[column, level] for column, levels in value.items() for level in as_list(levels)]
        elif key in ("or_event", "by_landmark", "during", "outcome", "competing_event"):
            uses = list(map(_part_words, check_parts(value))) or [[]] * (key == "competing_event")
        elif key == "join":
            uses = [[each.get("file", ""), *(f"{k}={v}" for k, v in each.items() if k != "file")] for each in value]
        elif key in ("recode", "relabel"):
            uses = [[column, *pair] for column, pairs in value.items() for pair in pairs.items()]
        elif isinstance(value, bool):
            uses = [[]] * value
        elif isinstance(value, dict):
            uses = [[column, *as_list(item)] for column, item in value.items()]
        else:
            uses = [as_list({"\t": "tab", " ": "space"}.get(value, value) if key == "separator" else value)]
        for arguments in uses:
            flags += [flag_for(key), *map(_argument, arguments)]
    return flags


def flag_for(key: str) -> str:
    return "--" + key.replace("_", "-")


def _argument(value: Any) -> str:
    # A leading space, which `load` trims, stops a value such as "-ve" from being taken for a flag.
    text = "" if value is None else str(value)
    return f" {text}" if text.startswith("-") and text != "-" else text


def _part_words(part: Part) -> list[str]:
    """Such as: status time=days event_values=1 where=etype is=2."""
    words = [part["event"]]
    for key, value in part.items():
        if key == "where":
            words += [
                word for name, levels in value.items() for word in (f"where={name}", *map("is={}".format, levels))
            ]
        elif key != "event":
            words += [f"{key}={item}" for item in as_list(value) or [""]]
    return words


def part_from_words(words: list[str]) -> Part:
    part: Part = {"event": words[0]}
    levels = None
    for word in words[1:]:
        key, equals, value = word.strip().partition("=")
        key = key.replace("-", "_")
        if equals and key == "where":
            levels = part.setdefault("where", {}).setdefault(value, [])
        elif equals and key == "is" and levels is not None:
            levels.append(value)
        elif equals and key in LIST_KEYS:
            part.setdefault(key, []).extend(filter(None, [value]))
        elif equals and key in SINGLE_KEYS[1:]:
            part[key] = value
        else:
            raise InputError(
                f"{word!r} cannot follow {words[0]!r}. Write such words as time=COLUMN, event_values=VALUE, "
                "unit=days or where=COLUMN is=VALUE, and repeat the flag for another endpoint."
            )
    return part
