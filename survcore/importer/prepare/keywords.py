"""The keywords that prepare the data, checked and put in one form; and the same as words of a command line."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from survcore.cohort.levels import as_text
from survcore.cohort.time_scale import DAYS_IN
from survcore.runtime import InputError

Part = dict[str, Any]  # one endpoint, in the keywords of `load`

_SINGLE = ("event", "start", "entry", "unit", "date_order", "blank_status", "unclear_event", "late_events")
_SEVERAL = ("time", "event_values", "competing_values", "censored_values")
PART_KEYS = (*_SINGLE, *_SEVERAL, "where")
_SPAN = re.compile(r"([\d.e+-]+?)\s*([a-z]*)")
_PART = f"a column, or a dictionary with 'event' and any of {', '.join((*_SEVERAL, *_SINGLE[1:]))} and where"


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else [value]


def _texts(value: Any) -> list[str]:
    return [as_text(item).strip() for item in _listed(value)]


def check_parts(value: Any) -> list[Part]:
    return [_check_part(part if isinstance(part, Mapping) else {"event": part}) for part in _listed(value)]


def _check_part(part: Mapping[str, Any]) -> Part:
    given = {key: value for key, value in part.items() if value is not None}
    if "event" not in given or given.keys() - set(PART_KEYS):
        raise ValueError(_PART)
    checked: Part = {key: as_text(given[key]).strip() for key in _SINGLE if key in given}
    checked |= {key: _texts(given[key]) for key in _SEVERAL if key in given}
    if not isinstance(where := given.get("where", {}), Mapping):
        raise ValueError(_PART)
    return checked | ({"where": {str(name): _texts(values) for name, values in where.items()}} if where else {})


def part_words(part: Part) -> list[str]:
    """Such as: status time=days event_values=1 where=etype is=2."""
    words = [part["event"]]
    for key, value in part.items():
        if key == "where":
            words += [
                word for name, levels in value.items() for word in (f"where={name}", *map("is={}".format, levels))
            ]
        elif key != "event":
            words += [f"{key}={item}" for item in _listed(value) or [""]]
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
        elif equals and key in _SEVERAL:
            part.setdefault(key, []).extend(filter(None, [value]))
        elif equals and key in _SINGLE[1:]:
            part[key] = value
        else:
            raise InputError(
                f"{word!r} cannot follow {words[0]!r}. Write such words as time=COLUMN, event_values=VALUE, "
                "unit=days or where=COLUMN is=VALUE, and repeat the flag for another endpoint."
            )
    return part


def check_span(value: Any) -> str:
    """Such as "5 years", or a bare number in the file's unit."""
    found = _SPAN.fullmatch(as_text(value).strip().lower())
    units = [unit for unit in DAYS_IN if unit.startswith(found[2])] if found and found[2] else [""]
    if not found or len(units) != 1 or not 0 < _number(found[1]) < math.inf:
        raise ValueError("a time after zero, such as '5 years', or a number in the file's unit")
    return f"{float(found[1]):.12g} {units[0][: -1 if float(found[1]) == 1 else None]}".strip()


def check_cuts(value: Any) -> list[str]:
    """A cut belongs to the lower group, unless it is written as in "<65"."""
    cuts: dict[tuple[float, bool], str] = {}
    for text in _texts(value):
        number, below = _number(re.sub("^(<=|≤|<)", "", text)), text.startswith("<") and not text.startswith("<=")
        if not math.isfinite(number):
            raise ValueError("numbers to cut each column at, such as 20 or '<65'")
        cuts[number, not below] = f"{'<' * below}{number:z.12g}"
    return [cuts[place] for place in sorted(cuts)]


def typed_cuts(text: str) -> list[str]:
    """From a text such as "20, 50" or "< 2.5 <10"."""
    words = re.split(r",?\s+|;\s*", re.sub(r"([<=≤])\s+", r"\1", text.strip()))
    if any("," in word for word in words):  # a list, a decimal comma or thousands: nobody can tell
        raise ValueError(text)
    return check_cuts(filter(None, words))


def check_labels(value: Any) -> dict[str, str]:
    if not isinstance(value, Mapping) or not all(labels := _texts(value.values())):
        raise ValueError("for each column, a dictionary from its levels to their new names")
    return dict(zip(_texts(value.keys()), labels, strict=True))


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
