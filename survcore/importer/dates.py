"""Text to days. One order of day, month and year holds for the whole file."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import date

from survcore.importer.choices import DATE_ORDERS
from survcore.importer.messages import Question
from survcore.runtime import InputError

_MONTH_NAMES = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTHS = {name[:3]: number for number, name in enumerate(_MONTH_NAMES, 1)}
_MONTH = f"(?:{'|'.join([*_MONTH_NAMES, 'sept', *_MONTHS])})"
_CLOCK = re.compile(
    r"(?:[t ,]+|(?<=[a-z]{3}\d{4}):)(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?([ap]m)? ?(?:z|utc|([-+]\d\d):?(\d\d)?)?$"
)
_NUMERIC = re.compile(r"(\d{4}|\d\d?) ?[-/.年] ?(\d\d?) ?[-/.月] ?(\d{4}|\d\d?)[.日]?")
_NAMED = [
    re.compile(rf"(?P<d>\d\d?)(?:st|nd|rd|th)?[-/. ]*(?P<m>{_MONTH})[-/., ]*(?P<y>\d{{4}}|\d\d)"),
    re.compile(rf"(?:[a-z]+,? )?(?P<m>{_MONTH})[-/. ]*(?P<d>\d\d?)(?:st|nd|rd|th)?[-/, ]+(?P<y>\d{{4}}|\d\d)"),
    re.compile(rf"(?P<y>\d{{4}})[-/. ]*(?P<m>{_MONTH})[-/. ]*(?P<d>\d\d?)"),
    re.compile(r"(?P<y>(?:19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)(?:\.0)?"),
]
_MONTH_ONLY = re.compile(rf"\d{{4}}[-/]\d\d|(?:\d\d?|{_MONTH})[-/ ]\d{{4}}")
_SERIAL = re.compile(r"\d{4,5}(\.\d+)?")
_SERIAL_ZERO = date(1899, 12, 30).toordinal()
LAST_SHORT_YEAR = 45  # 45 is 2045, and 46 is 1946


def looks_like_date(text: str) -> bool:
    day = _split(text)[0]
    return any(pattern.fullmatch(day) for pattern in (_NUMERIC, _MONTH_ONLY, *_NAMED))


def to_days(text: str, order: str | None) -> float:
    """Days since the year 1, or NaN. A bare number is a spreadsheet's serial date."""
    day, fraction = _split(text)
    if match := _NUMERIC.fullmatch(day):
        order = "ymd" if len(match[1]) == 4 else order
        return _ordinal(**dict(zip(order, match.groups(), strict=True))) + fraction if order else float("nan")
    for pattern in _NAMED:
        if match := pattern.fullmatch(day):
            return _ordinal(**match.groupdict()) + fraction
    return _SERIAL_ZERO + float(day) if _SERIAL.fullmatch(day) and float(day) > 2200 else float("nan")


def find_order(texts: Iterable[str], preferred: str | None = None) -> str | None:
    """The order that these dates prove. None if none of them needs one; `preferred` settles a tie."""
    days = sorted({_split(text)[0] for text in texts})
    found = [match for day in days if (match := _NUMERIC.fullmatch(day)) and len(match[1]) < 4]
    if not found:
        return None
    orders = ["dmy", "mdy"]
    # Years are less varied than days of the month, so 17-03-04 may be year first only if the first part is.
    if all(len(match[3]) < 4 for match in found) and len({m[1] for m in found}) < len({m[3] for m in found}):
        orders.append("ymd")
    failed = {order: [m[0] for m in found if not to_days(m[0], order) > 0] for order in orders}
    fewest = min(map(len, failed.values()))
    # One slip of the keyboard proves nothing against another, so a winner with faults must win by far.
    fits = [order for order in orders if len(failed[order]) <= 10 * fewest]
    day_only, month_only = set(failed["mdy"]) - set(failed["dmy"]), set(failed["dmy"]) - set(failed["mdy"])
    if (
        day_only
        and month_only
        and {"dmy", "mdy"} <= set(fits)
        and fewest == min(len(failed["dmy"]), len(failed["mdy"]))
    ):
        raise InputError(
            f"Some dates have the day first, such as {min(day_only)!r}, and some the month, such as "
            f"{min(month_only)!r}. Write them all in one way, best as 2017-04-03."
        )
    if len(fits) == 1 or preferred in fits:
        return preferred if preferred in fits else fits[0]
    raise Question(
        f"Dates such as {found[0][0]!r} could be written {' or '.join(DATE_ORDERS[order] for order in fits)}.",
        "date_order",
        {DATE_ORDERS[order].capitalize(): {"date_order": order} for order in fits},
    )


def _split(text: str) -> tuple[str, float]:
    """The date, and the time of day as a fraction."""
    text = unicodedata.normalize("NFKC", text).lower()
    if not (clock := _CLOCK.search(text)):
        return text, 0.0
    hour, minute, second, half, zone, zone_minutes = clock.groups()
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    offset = int(zone) * 60 + int(zone[0] + (zone_minutes or "0")) if zone else 0
    return text[: clock.start()], (hours * 60 + int(minute) - offset + int(second or 0) / 60) / 1440


def _ordinal(y: str, m: str, d: str) -> float:
    year = int(y) if len(y) == 4 else int(y) + (2000 if int(y) <= LAST_SHORT_YEAR else 1900)
    with suppress(ValueError):
        if len(d) <= 2 and 1800 < year < 2300:
            return date(year, _MONTHS.get(m[:3]) or int(m), int(d)).toordinal()
    return float("nan")
