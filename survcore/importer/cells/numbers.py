"""Text to numbers: decimal commas, thousands marks, detection limits and units."""

import re
import tomllib
import unicodedata
from collections import Counter
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survcore.cohort.levels import level_counts
from survcore.cohort.reading import ColumnRule
from survcore.cohort.time_scale import DAYS_IN
from survcore.importer.questions import Question

_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,234 is about one, or about a thousand
_WRITTEN_WITH = {
    ".": r"^[-+]?(\d+|\d{1,3}([ ']\d{3})+|[1-9]\d{0,2}(,\d{3})+|\d{1,2}(,\d\d)+,\d{3})?(\.\d*)?([eE][-+]?\d+)?$",
    ",": r"^[-+]?(\d+|\d{1,3}([ ']\d{3})+|[1-9]\d{0,2}(\.\d{3})+)?(,\d+)?([eE][-+]?\d+)?$",
}
_PARTS = (
    r"^(?P<bound>[<>≤≥]?=?) ?[$€£]?(?P<number>[-+]?[.,]?\d(?:[\d.,' ]*\d)?\.?(?:[eE][-+]?\d+)?)"
    r" ?(?P<unit>[\pL%°€][\pL\d/%°^. ]*)?$"
)
_LOOSE = {
    r"^(\d[\d.,]*) ?(?:\+|(?i:(?:or|and) (?:more|over|older|above)))$": r">\1",
    r"^\((\d[\d.,]*)\)$": r"-\1",
    r"^–(\d)": r"-\1",
}
_TRAILING_MINUS = r"^(\d[\d.,]*)-$"
_CONCENTRATION = re.compile(r"(?<![a-z/])([kmunp]?)(g|mol|eq|i?u)[ /]?([dmu]?)l\b")
MEASURES = tomllib.loads(Path(__file__).with_name("measures.toml").read_text(encoding="utf-8"))
_UNITS = {
    unit: (quantity, size)
    for quantity, sizes in [*MEASURES["sizes"].items(), ("time", DAYS_IN)]
    for unit, size in sizes.items()
}


class ParsedNumbers(NamedTuple):
    values: np.ndarray  # NaN where a cell is a gap or is not a number
    bounded: int = 0  # cells such as "<0.1", read as their limit
    unit: str = ""  # written after the numbers
    other_units: tuple[str, ...] = ()  # cells in these were not read
    decimal: str = "."


class Distinct(NamedTuple):
    texts: pa.Array
    rows: np.ndarray  # each row's position among them, or -1


def distinct(cells: pa.Array) -> Distinct:
    encoded = cells.dictionary_encode()
    return Distinct(encoded.dictionary, np.array(encoded.indices.fill_null(-1), np.intp))


def decimal_marks(columns: list[pa.Array]) -> list[str | None]:
    """For each column, the mark that most of its cells prove, if any does."""
    cells = pc.utf8_trim_whitespace(pa.concat_arrays(columns)).fill_null("")
    owners = np.repeat(np.arange(len(columns)), list(map(len, columns)))
    marked = _matches(cells, r"\d[.,]\d")
    point, comma = (_matches(cells.filter(marked), pattern) for pattern in _WRITTEN_WITH.values())
    leads = np.bincount(owners[marked], point.astype(int) - comma, len(columns))
    return [None if lead == 0 else "." if lead > 0 else "," for lead in leads]


def plain_numbers(cells: pa.Array, mark: str | None) -> np.ndarray | None:
    """The quick way, for a column of bare numbers. None if it holds anything else."""
    if mark != ".":
        if pc.match_substring(cells, ".").true_count:
            return None
        cells = pc.replace_substring(cells, ",", ".") if mark else cells
    with suppress(ValueError):
        # Failing on a whole column is slow, so its top is tried first.
        float(cells[0].as_py() or 0)
        if len(cells) > 1000:
            _floats(cells[:100])
        return _floats(cells)
    return None


def written_numbers(
    cells: pa.Array, mark: str | None, name: str, loose: bool, rule: ColumnRule | None = None
) -> ParsedNumbers:
    """Whatever can be read as a number. Without a `rule`, the column's own decimal mark outranks the file's."""
    texts, rows = distinct(cells)
    texts = pc.replace_substring(pc.utf8_normalize(texts, "NFKC"), "−", "-")
    for pattern, plain in _LOOSE.items() if loose else ():
        texts = pc.replace_substring_regex(texts, pattern, plain)
    if loose and _matches(texts, _TRAILING_MINUS).sum() > 1:  # a single "80-" may be an open range
        texts = pc.replace_substring_regex(texts, _TRAILING_MINUS, r"-\1")
    parts = pc.extract_regex(texts, _PARTS)
    bound, number, unit = (part.fill_null("") for part in parts.flatten())
    mark = rule.decimal if rule else decimal_marks([number])[0] or mark or _mark_by_size(number, name)
    values = _convert(number, mark)
    if (unread := np.isnan(values) & _matches(number, r"\d")).any():
        values[unread] = _convert(number.filter(unread), "," if mark == "." else ".")

    counts = level_counts(rows, len(texts))
    units = np.asarray(pc.utf8_lower(pc.utf8_rtrim(unit, ". ")))
    usual = rule.unit if rule else _usual_unit(units, counts)
    others = tuple(unit for unit in set(units) if unit and (not usual or unit.rstrip("s") != usual.rstrip("s")))
    values[np.isin(units, others)] = np.nan
    return ParsedNumbers(np.append(values, np.nan)[rows], int(counts[_matches(bound, ".")].sum()), usual, others, mark)


def _usual_unit(units: np.ndarray, counts: np.ndarray) -> str:
    totals = Counter(np.repeat(units, counts))
    usual = max(filter(None, totals), key=totals.__getitem__, default="")
    return usual if 2 * totals[usual] >= totals[""] else ""  # not a few "3a" among bare numbers


def _mark_by_size(numbers: pa.Array, name: str) -> str:
    """Settle "1,234" by its neighbours: beside 850, it is above a thousand."""
    unsure = numbers.filter(_matches(numbers, _EITHER))
    if not len(unsure):
        return "."
    example = unsure[0].as_py()
    whole = _convert(numbers.filter(_matches(numbers, r"^\d+$")), ".")
    largest = _convert(pc.replace_substring(unsure, ",", "."), ".").max()
    if len(whole) and max(100, 5 * largest) <= whole.max() < 1000:
        return "." if "," in example else ","
    if "." in example:
        return "."
    raise Question(
        f"In {name!r}, the comma of {example!r} could mark decimals or thousands.",
        "decimal",
        {"It marks thousands": {"decimal": "."}, "It marks decimals": {"decimal": ","}},
    )


def _convert(numbers: pa.Array, mark: str) -> np.ndarray:
    valid = _matches(numbers, _WRITTEN_WITH[mark]) & _matches(numbers, r"^[-+]?[.,]?\d")
    bare = pc.replace_substring_regex(numbers, "[ ',]" if mark == "." else "[ '.]", "")
    return _floats(pc.if_else(valid, pc.replace_substring(bare, ",", "."), None))


def _floats(numbers: pa.Array) -> np.ndarray:
    values = np.asarray(numbers.cast("float64"))
    return np.where(np.abs(values) < 1e150, values + 0.0, np.nan)  # adding zero turns -0 into 0


def _matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(cells, pattern))


@lru_cache(256)
def unit_in(header: str) -> str:
    """Such as "g/dl" for "Hb (g/dL)" or "hb_g_dl"; "" if it states none."""
    text = unicodedata.normalize("NFKC", header).lower().replace("_", " ").replace(" per ", "/")
    text = re.sub("μ|mc(?=g)", "u", text)
    if found := _CONCENTRATION.search(text):
        return f"{found[1]}{found[2]}/{found[3]}l"
    if found := re.search(r"[(\[](?:in |x)?([^()\[\]=]+)[)\]]\s*$", text):
        unit = found[1].replace(" ", "")
        return unit if unit in _UNITS or re.search("[/%°]", unit) else ""
    *words, last = re.split(r"[ .,]+", text.strip())
    return last if words and last in _UNITS else ""


def factor_between(name: str, unit: str, wanted: str) -> float | None:
    """What turns values of this measurement from one unit into the other, if that is known."""
    (quantity, size), (wanted_quantity, wanted_size) = _measure(name, unit), _measure(name, wanted)
    return float(f"{size / wanted_size:.6g}") if quantity == wanted_quantity else None


def molar_mass(name: str) -> float | None:
    return next((mass for pattern, mass in MEASURES["molar_masses"].items() if re.search(pattern, name.lower())), None)


def _measure(name: str, unit: str) -> tuple[str, float]:
    """What the unit measures, and its size."""
    if not (found := _CONCENTRATION.fullmatch(unit)):
        return _UNITS.get(unit, (unit, 1))
    size, mass = MEASURES["prefixes"][found[1]] / MEASURES["prefixes"][found[3]], molar_mass(name)
    return ("g/l", size * mass) if found[2] == "mol" and mass else (found[2].removeprefix("i") + "/l", size)
