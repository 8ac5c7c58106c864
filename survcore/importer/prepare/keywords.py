"""The keywords that prepare the data, checked and put in one form."""

import math
import re
from collections.abc import Mapping
from typing import Any

from survcore.cohort.levels import as_text
from survcore.cohort.time_scale import DAYS_IN
from survcore.importer.checks import as_list, by_column, one_text, several_texts

Part = dict[str, Any]  # one endpoint, in the keywords of `load`

SINGLE_KEYS = ("event", "start", "entry", "unit", "date_order", "blank_status", "unclear_event", "late_events")
STATUS_KEYS = ("event_values", "competing_values", "censored_values")
LIST_KEYS = ("time", *STATUS_KEYS)
PART_KEYS = (*SINGLE_KEYS, *LIST_KEYS, "where")
_SPAN = re.compile(r"([\d.e+-]+?)\s*([a-z]*)")
_PART = f"a column, or a dictionary with 'event' and any of {', '.join((*LIST_KEYS, *SINGLE_KEYS[1:]))} and where"


def check_parts(value: Any) -> list[Part]:
    return [_check_part(part if isinstance(part, Mapping) else {"event": part}) for part in as_list(value)]


def _check_part(part: Mapping[str, Any]) -> Part:
    given = {key: value for key, value in part.items() if value is not None}
    if "event" not in given or given.keys() - set(PART_KEYS):
        raise ValueError(_PART)
    checked: Part = {key: one_text(given[key]) for key in SINGLE_KEYS if key in given}
    checked |= {key: several_texts(given[key]) for key in LIST_KEYS if key in given}
    if not isinstance(where := given.get("where", {}), Mapping):
        raise ValueError(_PART)
    return checked | ({"where": {str(name): several_texts(values) for name, values in where.items()}} if where else {})


def check_span(value: Any) -> str:
    """Such as "5 years", or a bare number in the file's unit."""
    found = _SPAN.fullmatch(as_text(value).strip().lower())
    units = [unit for unit in DAYS_IN if unit.startswith(found[2])] if found and found[2] else [""]
    if not found or len(units) != 1 or not 0 < number_or_nan(found[1]) < math.inf:
        raise ValueError("a time after zero, such as '5 years', or a number in the file's unit")
    return f"{float(found[1]):.12g} {units[0][: -1 if float(found[1]) == 1 else None]}".strip()


def check_cuts(value: Any) -> list[str]:
    """A cut belongs to the lower group, unless it is written as in "<65"."""
    cuts: dict[tuple[float, bool], str] = {}
    for text in several_texts(value):
        number, below = number_or_nan(re.sub("^(<=|≤|<)", "", text)), text.startswith("<") and not text.startswith("<=")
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
    if not isinstance(value, Mapping) or not all(map(one_text, value.values())):
        raise ValueError("for each column, a dictionary from its levels to their new names")
    return by_column(one_text)(value)


def number_or_nan(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
