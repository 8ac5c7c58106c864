"""The keywords of `load`, checked and put in one form."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from survcore.cohort.reading import Layout, Reading
from survcore.cohort.time_scale import DAYS_IN
from survcore.importer.cells.vocabulary import fold
from survcore.importer.checks import by_column, checked_keywords, one_of, one_text, several_texts
from survcore.importer.prepare.keywords import Part, check_cuts, check_labels, check_parts, check_span

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
DATE_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
OPTIONS: dict[str, Iterable[str]] = {
    "decimal": (".", ","),
    "date_order": DATE_ORDERS,
    "unit": DAYS_IN,
    "blank_status": ("censored", "unknown"),
    "unclear_event": ("event", "censored", "drop"),
    "duplicates": ("drop", "keep"),
    "conflicts": ("drop",),
    "late_events": ("count", "censor"),
}
LAYOUT_CHOICES = ("encoding", "separator", "sheet", "header_row", "decimal")
# These can change without any guess being made again.
ADJUSTMENTS: tuple[str, ...] = (
    "where", "between", "predictors", "include", "exclude", "types", "references", "event_name", "unit", "end", "cuts",
    "relabel", "log",
)  # fmt: skip


def _range(value: Any) -> list[float | None]:
    try:
        low, high = (None if end in (None, "") else float(end) for end in value)
    except (TypeError, ValueError):
        raise ValueError("a lowest and a highest number for each column, either of which may be None") from None
    return [low, high]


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


@dataclass(frozen=True)
class Choices:
    """What the user has decided. None, or an empty collection, leaves it to the importer. See docs/files.md."""

    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    decimal: str | None = None
    missing: list[str] = field(default_factory=list)
    not_missing: list[str] = field(default_factory=list)
    count: str | None = None
    group_columns: list[str] | None = None
    id: str | None = None
    time: list[str] = field(default_factory=list)
    start: str | None = None
    entry: str | None = None
    date_order: str | None = None
    unit: str | None = None
    event: str | None = None
    event_values: list[str] | None = None
    competing_values: list[str] | None = None
    censored_values: list[str] = field(default_factory=list)
    blank_status: str | None = None
    unclear_event: str | None = None
    event_name: str | None = None
    where: dict[str, list[str]] = field(default_factory=dict)
    between: dict[str, list[float | None]] = field(default_factory=dict)
    duplicates: str | None = None
    conflicts: str | None = None
    predictors: list[str] | None = None
    include: list[str] = field(default_factory=list)
    exclude: list[str] = field(default_factory=list)
    types: dict[str, str] = field(default_factory=dict)
    references: dict[str, str] = field(default_factory=dict)
    or_event: list[Part] = field(default_factory=list)
    late_events: str | None = None
    end: str | None = None
    landmark: str | None = None
    by_landmark: list[Part] = field(default_factory=list)
    cuts: dict[str, list[str]] = field(default_factory=dict)
    relabel: dict[str, dict[str, str]] = field(default_factory=dict)
    log: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "Choices":
        return cls(**checked_keywords(keywords, _CHECKS))

    def layout(self) -> Layout:
        return Layout(self.encoding, self.separator, self.sheet, self.header_row, decimal=self.decimal)

    def fitted(self, columns: Collection[str]) -> "Choices":
        """Without the wishes about predictors that are not among these columns, or have become the outcome."""
        usable = set(map(fold, columns)) - set(map(fold, [*self.time, self.event or ""]))
        lists: dict[str, Any] = {
            key: [name for name in getattr(self, key) if fold(name) in usable] for key in ("include", "exclude", "log")
        }
        lists |= {
            key: {name: wish for name, wish in getattr(self, key).items() if fold(name) in usable}
            for key in ("types", "references", "cuts", "relabel")
        }
        return replace(
            self, predictors=self.predictors and [name for name in self.predictors if fold(name) in usable], **lists
        )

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


_DEFAULTS = Choices()
_LISTS = list[str], list[str] | None
_CHECKS: dict[str, Callable[[Any], Any]] = {
    **{choice.name: several_texts if choice.type in _LISTS else one_text for choice in fields(Choices)},
    **{key: one_of(options) for key, options in OPTIONS.items()},
    "encoding": _encoding,
    "separator": _separator,
    "header_row": _row,
    "where": by_column(several_texts),
    "between": by_column(_range),
    "types": by_column(one_of(("number", "category"))),
    "references": by_column(one_text),
    **dict.fromkeys(("or_event", "by_landmark"), check_parts),
    **dict.fromkeys(("end", "landmark"), check_span),
    "cuts": by_column(check_cuts),
    "relabel": by_column(check_labels),
}
