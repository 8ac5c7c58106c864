"""Text to days. pandas parses; one order of day, month and year holds for the whole file."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from survcore.importer.cells.numbers import distinct
from survcore.importer.cells.vocabulary import MONTHS, without_accents
from survcore.importer.choices import DATE_ORDERS
from survcore.importer.questions import Question
from survcore.runtime import InputError

LAST_SHORT_YEAR = 2045  # 45 is 2045, and 46 is 1946
SPREADSHEET_DAYS, STATISTICAL_DAYS = "days since 1899-12-30", "days since 1960-01-01"
LOCAL_MONTHS = "month names in other languages"

# Formats are matched once every separator has become a space.
_BY_ORDER = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y"), "ymd": ("%y %m %d",)}
_IN_ANY_ORDER = ("%Y %m %d", "%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y", "%Y %b %d", "%Y%m%d")
_CLOCKS = tuple(clock + zone for zone in ("", "%z") for clock in ("%H:%M:%S", "%H:%M", "%I:%M:%S%p", "%I:%M%p"))

_ENGLISH = {word: month for month, words in MONTHS.items() for word in (month, *words[:1])} | {"sept": "sep"}
_ANY_LANGUAGE = {word: month for month, words in MONTHS.items() for word in words} | _ENGLISH
_MONTH = f"(?:{'|'.join(_ANY_LANGUAGE)})"
_CLOCK = r"(\d\d?:\d\d(?::\d\d)?)(?:[.,]\d+)? ?([ap]m)? ?(?:z|utc|([-+]\d\d):?(\d\d)?)?$"
_DAY_AND_CLOCK = rf"^(.*?)(?:[t ,:]+{_CLOCK}|$)"
_SHAPES = re.compile(
    rf"(?:(?:\d{{4}}|\d\d?) ?[-/.年] ?\d\d? ?[-/.月] ?(?:\d{{4}}|\d\d?)[.日]?"
    rf"|\d{{4}}[-/]\d\d|(?:\d\d?|{_MONTH})[-/ ]\d{{4}}"
    rf"|\d\d?(?:st|nd|rd|th| de)?[-/. ]*{_MONTH}(?: de)?[-/., ]*(?:\d{{4}}|\d\d)|\d{{4}}[-/. ]*{_MONTH}[-/. ]*\d\d?"
    rf"|(?:[a-z]+,? )?{_MONTH}[-/. ]*\d\d?(?:st|nd|rd|th)?[-/, ]+(?:\d{{4}}|\d\d)|(?:19|20)\d{{6}}(?:\.0)?)"
    rf"(?:[t ,:]+{_CLOCK})?"
)
_NEEDS_ORDER = re.compile(r"\d\d? ?[-/.年] ?\d\d? ?[-/.月] ?(\d{4}|\d\d?)[.日]?")
_DAY = np.timedelta64(1, "D")
UNIX_DAY = date(1970, 1, 1).toordinal()


class DateTexts(NamedTuple):
    """A column's dates with their separators made plain."""

    days: np.ndarray  # distinct, as written
    rows: np.ndarray  # each row's position among them, or -1
    fractions: np.ndarray  # each row's time of day


class ParsedDates(NamedTuple):
    values: np.ndarray  # days since the year 1, or NaN
    formats: tuple[str, ...]  # those that some cell has


def looks_like_date(text: str) -> bool:
    return bool(_SHAPES.fullmatch(without_accents(text).lower()))


def formats_for(order: str | None, serial: str = SPREADSHEET_DAYS) -> tuple[str, ...]:
    return (*_BY_ORDER.get(order or "", ()), *_IN_ANY_ORDER, serial, LOCAL_MONTHS)


def split_dates(cells: pa.Array) -> DateTexts:
    texts, rows = distinct(cells)
    texts = pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))
    fractions = np.zeros(len(texts))
    if pc.match_substring(texts, ":").true_count:
        clocks, places = distinct(pc.replace_substring_regex(texts, _DAY_AND_CLOCK, r"\2\3\4\5", max_replacements=1))
        moments, _ = _first_fit(np.array(pc.replace_substring_regex(clocks, r"([-+]\d\d)$", r"\1:00")), _CLOCKS)
        fractions = np.nan_to_num((moments - np.datetime64("1900")) / _DAY)[places]
        texts = pc.replace_substring_regex(texts, _DAY_AND_CLOCK, r"\1", max_replacements=1)
    days, places = distinct(texts)
    return DateTexts(np.array(days), np.append(places, -1)[rows], np.append(fractions, 0)[rows])


def parse_dates(texts: DateTexts, formats: tuple[str, ...]) -> ParsedDates:
    days, used = _parse_days(texts.days, formats)
    return ParsedDates(np.append(days, np.nan)[texts.rows] + texts.fractions, used)


def find_order(columns: Iterable[DateTexts], preferred: str | None = None) -> str | None:
    """The order that these dates prove. None if none of them needs one; `preferred` settles a tie."""
    found = np.array(sorted({text for texts in columns for text in texts.days if _NEEDS_ORDER.fullmatch(text)}), object)
    if not len(found):
        return None
    first, _, last = zip(*map(re.compile(r"\d+").findall, found), strict=True)
    # Years are less varied than days of the month, so 17-03-04 may be year first only if the first part is.
    orders = list(_BY_ORDER)[: 3 if max(map(len, last)) < 4 and len(set(first)) < len(set(last)) else 2]
    failed = {order: set(found[np.isnan(_parse_days(found, _BY_ORDER[order])[0])]) for order in orders}
    fewest = min(map(len, failed.values()))
    if fewest == len(found):
        return None  # only the likes of 00/00/0000
    # One slip of the keyboard proves nothing against another, so a winner with faults must win by far.
    fits = [order for order in failed if len(failed[order]) <= 10 * fewest]
    day_only, month_only = failed["mdy"] - failed["dmy"], failed["dmy"] - failed["mdy"]
    if day_only and month_only and fits[:2] == ["dmy", "mdy"]:
        raise InputError(
            f"Some dates have the day first, such as {min(day_only)!r}, and some the month, such as "
            f"{min(month_only)!r}. Write them all in one way, best as 2017-04-03."
        )
    if preferred in fits:
        return preferred
    if len(fits) == 1:
        return fits[0]
    raise Question(
        f"Dates such as {found[0]!r} could be written {' or '.join(DATE_ORDERS[order] for order in fits)}.",
        "date_order",
        {DATE_ORDERS[order].capitalize(): {"date_order": order} for order in fits},
    )


def _parse_days(written: np.ndarray, formats: tuple[str, ...]) -> tuple[np.ndarray, tuple[str, ...]]:
    plain = pc.replace_substring_regex(pa.array(written, pa.string()), r"^(\d{8})\.0$", r"\1")
    spaced = np.array(pc.utf8_trim(pc.replace_substring_regex(plain, r"[-/., 年月日]+", " "), " "))
    for place in np.flatnonzero(pc.match_substring_regex(plain, r"\p{Latin}")):
        spaced[place] = _in_english(spaced[place], _ANY_LANGUAGE if LOCAL_MONTHS in formats else _ENGLISH)
    bare = np.array(pc.match_substring_regex(plain, r"^\d{1,7}(\.\d+)?$"))
    moments, used = _first_fit(np.where(bare, "", spaced), [text for text in formats if "%" in text])
    days = (moments - np.datetime64("1970")) / _DAY + UNIX_DAY
    days[days < date(1801, 1, 1).toordinal()] = np.nan
    for serial in (text for text in formats if text.startswith("days since") and bare.any()):
        numbers = written[bare].astype(float)
        zero = date.fromisoformat(serial[-10:]).toordinal()
        days[bare] = np.where((numbers > 2200) & (numbers < 100_000), zero + numbers, np.nan)  # less may be a year
        used.append(serial)
    if LOCAL_MONTHS in formats and any("%b" in text for text in used):
        used.append(LOCAL_MONTHS)
    return days, tuple(used)


def _in_english(text: str, months: dict[str, str]) -> str:
    """Weekdays, "th" and "de" are dropped."""
    words = re.findall(r"\d+|[^\W\d]+", without_accents(unicodedata.normalize("NFC", text)))
    kept = [months.get(word, word) for word in words if word.isdigit() or word in months]
    return " ".join(kept) if len(kept) == 3 and not "".join(kept).isdigit() else ""


def _first_fit(texts: np.ndarray, formats: Iterable[str]) -> tuple[np.ndarray, list[str]]:
    moments, used = np.full(len(texts), np.datetime64("NaT", "ns")), []
    for pattern in formats:
        left = np.isnat(moments) & (texts != "")
        if not left.any():
            break
        found = pd.to_datetime(texts[left], format=pattern, errors="coerce", utc=True, cache=False).tz_localize(None)
        if "%y" in pattern and (late := found.year > LAST_SHORT_YEAR).any():
            found = found.where(~late, found - pd.DateOffset(years=100))
        if found.notna().any():
            moments[left] = found
            used.append(pattern)
    return moments, used
