"""Checking a keyword's value, and putting it in one form."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from survcore.cohort.levels import as_text
from survcore.cohort.time_scale import DAYS_IN
from survcore.importer.questions import quoted
from survcore.runtime import InputError

Part = dict[str, Any]  # one endpoint, in the keywords of `load`
SINGLE_KEYS = ("event", "start", "entry", "unit", "date_order", "blank_status", "unclear_event", "late_events")
STATUS_KEYS = ("event_values", "competing_values", "censored_values")
LIST_KEYS = ("time", *STATUS_KEYS)
PART_KEYS = (*SINGLE_KEYS, *LIST_KEYS, "where")


def checked_keywords(keywords: Mapping[str, Any], checks: Mapping[str, Callable[[Any], Any]]) -> dict[str, Any]:
    """Those that are not None. A check gives the value's one form, or raises a ValueError that says what it wants."""
    checked = {}
    for key, value in keywords.items():
        if key not in checks:
            raise InputError(f"There is no choice called {key!r}. Use one of {', '.join(checks)}.")
        try:
            if value is not None:
                checked[key] = checks[key](value)
        except ValueError as wanted:
            raise InputError(f"{key}={value!r} cannot be used. Give {wanted}.") from None
    return checked


def one_text(value: Any) -> str:
    if isinstance(value, list | tuple | set | Mapping):
        raise ValueError("one name or value")
    return as_text(value).strip()


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else [value]


def several_texts(value: Any) -> list[str]:
    return [one_text(item) for item in as_list(value)]


def by_column(convert: Callable[[Any], Any]) -> Callable[[Any], dict[str, Any]]:
    def check(value: Any) -> dict[str, Any]:
        if not isinstance(value, Mapping):
            raise ValueError("a dictionary with column names as its keys")
        return {one_text(name): convert(item) for name, item in value.items()}

    return check


def one_of(options: Iterable[str]) -> Callable[[Any], str]:
    def check(value: Any) -> str:
        if one_text(value) not in options:
            raise ValueError(f"one of {quoted(options)}")
        return one_text(value)

    return check


def check_parts(value: Any) -> list[Part]:
    """Each endpoint is a column, or a dictionary of keywords."""
    checks = dict.fromkeys(SINGLE_KEYS, one_text) | dict.fromkeys(LIST_KEYS, several_texts)
    parts = [part if isinstance(part, Mapping) else {"event": part} for part in as_list(value)]
    if not all(part.get("event") and set(part) <= set(PART_KEYS) for part in parts):
        raise ValueError(f"a column, or a dictionary with 'event' and any of {', '.join(PART_KEYS[1:])}")
    return [checked_keywords(part, checks | {"where": by_column(several_texts)}) for part in parts]


def check_span(value: Any) -> str:
    """Such as "5 years", or a bare number in the file's unit."""
    typed, start = re.findall(r"(?s)^(.*?)\s*([a-z]*)$", one_text(value).lower())[0]
    number, units = number_or_nan(typed), [unit for unit in DAYS_IN if unit.startswith(start)] if start else [""]
    if len(units) != 1 or not 0 < number < math.inf:
        raise ValueError("a time after zero, such as '5 years', or a number in the file's unit")
    return f"{number:.12g} {units[0][:-1] if number == 1 else units[0]}".strip()


def check_cuts(value: Any) -> list[str]:
    """A cut belongs to the lower group, unless it is written as in "<65"."""
    cuts = {}
    for text in several_texts(value):
        number = number_or_nan(re.sub("^(<=|≤|<)", "", text))
        if not math.isfinite(number):
            raise ValueError("numbers to cut each column at, such as 20 or '<65'")
        sign = "<" if re.match("<[^=]", text) else ""
        cuts[number, not sign] = f"{sign}{number:z.12g}"
    return [cuts[place] for place in sorted(cuts)]


def typed_cuts(text: str) -> list[str]:
    """From a text such as "20, 50" or "< 2.5 <10". "2,5" is refused, since it may be one number or two."""
    return check_cuts(filter(None, re.split(r",?\s+|;", re.sub(r"([<=≤])\s+", r"\1", text))))


def check_labels(value: Any) -> dict[str, str]:
    if not isinstance(value, Mapping) or not all(map(one_text, value.values())):
        raise ValueError("for each column, a dictionary from its levels to their new names")
    return by_column(one_text)(value)


def number_or_nan(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
