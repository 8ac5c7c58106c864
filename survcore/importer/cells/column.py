"""One column of cells, seen as numbers or as labels."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from survcore.cohort.levels import level_counts
from survcore.cohort.reading import ColumnRule, Conventions
from survcore.importer.cells.dates import (
    SPREADSHEET_DAYS,
    DateTexts,
    ParsedDates,
    formats_for,
    looks_like_date,
    parse_dates,
    split_dates,
)
from survcore.importer.cells.numbers import Distinct, ParsedNumbers, distinct, plain_numbers, written_numbers
from survcore.importer.cells.vocabulary import MISSING_NUMBERS, Name, Spellings, fold, parse_name

_SMALL_CODES = {-1.0, -2.0, -3.0, -7.0, -8.0}
FEW = 6  # with no more values than this, "0, 1, 2, >2" is a category
_MOST_MERGED = 5000
_GENOTYPE = re.compile(r"(?i)(?:([a-z])[/|]?\1[ /]?)+")  # FF, Ff and ff differ only in case
_PLUSES = pa.array(["+", "++", "+++"])


def without(values: np.ndarray, codes: Sequence[float]) -> np.ndarray:
    return np.where(np.isin(values, codes), np.nan, values) if codes else values


def far_codes(values: np.ndarray) -> list[float]:
    """Codes such as 999 and -99, where they lie too far from the other values to be measurements."""
    ends = {np.fmin.reduce(values), np.fmax.reduce(values)} & MISSING_NUMBERS
    found = [float(code) for code in ends if _is_code(code, values)]
    return found and found + far_codes(without(values, found))


def small_codes(values: np.ndarray) -> list[float]:
    """Such as -1, where a measurement is never otherwise negative."""
    if np.fmin.reduce(values) not in _SMALL_CODES:
        return []
    codes, rest = set(values[values < 0].tolist()), values[values >= 0]
    if not codes <= _SMALL_CODES or len(rest) < 5:
        return []
    apart = rest.min() >= 1 and (rest.max() > 2 or codes != {-1})
    # A scale that runs through zero thins out below it, and does not stop dead at -1.
    piled = codes == {-1} and rest.max() >= 10 and np.sum(values == -1) >= max(5, np.sum(values == 1))
    return sorted(codes) if apart or piled or np.mean(rest % 1 != 0) > 0.5 else []


def _is_code(code: float, values: np.ndarray) -> bool:
    rest, n_coded = values[~np.isnan(values) & (values != code)], np.sum(values == code)
    if len(rest) < 3:
        return False
    least, largest = rest.min(), np.abs(rest).max()
    if code < 0:
        return least >= 0 or least in MISSING_NUMBERS or (code < -9 and least > code / 4)
    if code == 9:
        return largest <= 2 and not (rest % 1).any() and n_coded > 1
    return largest < code / 3 and (code > 99 or largest < 10 or n_coded > 2)


class Labels(NamedTuple):
    levels: list[str]
    codes: np.ndarray  # each row's level, or -1


@dataclass(eq=False)
class Column:
    name: str
    cells: pa.Array  # text, as written
    label: str = ""  # the file's description of the column
    value_labels: dict[str, str] = field(default_factory=dict)  # the codes behind the cells, in their order
    typed: bool = False  # the file stored numbers, so a point is a decimal point
    serial: str = SPREADSHEET_DAYS  # what a bare number is among dates
    decimal: str | None = "."  # the file's
    conventions: Conventions = field(default_factory=Conventions)
    as_given: bool = False  # its type and its numbers were set by a program, so none of them is a code for a gap

    @cached_property
    def heading(self) -> Name:
        return parse_name(self.name)

    @cached_property
    def description(self) -> Name:
        """Its label, or else its name."""
        return parse_name(self.label) if self.label else self.heading

    @cached_property
    def names(self) -> tuple[Name, ...]:
        return (self.heading, self.description) if self.label else (self.heading,)

    def says(self, *keys: str) -> bool:
        """Whether its name or its label says any of these things."""
        return self.heading.says(*keys) or (bool(self.label) and self.description.says(*keys))

    @cached_property
    def written(self) -> pa.Array:
        """The cells trimmed, with "" for a blank."""
        return pc.utf8_trim_whitespace(self.cells).fill_null("")

    @cached_property
    def texts(self) -> pa.Array:
        """The cells trimmed, with null for every spelling of a gap."""
        gaps = _gaps(self.conventions, has_signs=pc.is_in(self.written, _PLUSES).true_count > 0)
        return pc.if_else(pc.is_in(pc.utf8_lower(self.written), gaps), None, self.written)

    @cached_property
    def _plain(self) -> np.ndarray | None:
        values = None if self.conventions.missing else plain_numbers(self.cells, self._mark)
        return plain_numbers(self.texts, self._mark) if values is None else values

    @property
    def _mark(self) -> str | None:
        return "." if self.typed else self.decimal

    @cached_property
    def numbers(self) -> ParsedNumbers:
        if self._plain is None:
            return written_numbers(self.texts, self._mark, self.name, self.conventions.loose_numbers)
        named = [float(code) for code in self.conventions.missing if re.fullmatch(r"-?\d+(\.\d+)?", code)]
        return ParsedNumbers(without(self._plain, named), decimal=self._mark or ".")

    def numbers_by(self, rule: ColumnRule) -> ParsedNumbers:
        if self._plain is not None:
            return self.numbers
        return written_numbers(self.texts, None, self.name, self.conventions.loose_numbers, rule)

    @cached_property
    def far_codes(self) -> list[float]:
        return self._as_gaps(far_codes(self.numbers.values))

    @cached_property
    def missing_codes(self) -> list[float]:
        return self.far_codes + self._as_gaps(small_codes(without(self.numbers.values, self.far_codes)))

    def _as_gaps(self, codes: list[float]) -> list[float]:
        return [code for code in codes if not self.as_given and f"{code:g}" not in self.conventions.not_missing]

    @property
    def measurements(self) -> np.ndarray:
        """The numbers, with gaps for the missing codes."""
        return without(self.numbers.values, self.missing_codes)

    @cached_property
    def date_texts(self) -> DateTexts:
        return split_dates(self.texts)

    @cached_property
    def dates(self) -> Callable[..., ParsedDates]:
        """Reads the cells in the formats that it is given, once for each."""
        return cache(partial(parse_dates, self.date_texts))

    @cached_property
    def rough_days(self) -> np.ndarray:
        """The dates in the order that reads most of them, to compare columns before the file's order is settled."""
        first = self.dates(formats_for("dmy", self.serial)).values
        if not np.isnan(first[self.filled]).any():
            return first
        return min(first, self.dates(formats_for("mdy", self.serial)).values, key=lambda days: np.isnan(days).sum())

    @cached_property
    def filled(self) -> np.ndarray:
        if self._plain is not None:
            return ~np.isnan(self.numbers.values)
        return np.array(self.texts.is_valid())

    @property
    def written_gaps(self) -> list[str]:
        """The ways in which its gaps are written."""
        return self.written.filter(~self.filled).unique().to_pylist()

    @cached_property
    def kind(self) -> str:
        """One of "empty", "number", "date" and "text"."""
        if not self.filled.any():
            return "empty"
        if self._plain is not None:
            return "number"
        sample = self.texts.drop_null()[:200].unique().to_pylist()
        if 2 * sum(map(looks_like_date, sample)) > len(sample):
            return "date"
        if not any(re.match(r"\W*\d", text) for text in sample):
            return "text"
        values, bounded, unit, *_ = self.numbers
        read = values[~np.isnan(values)]
        is_measured = len(pd.unique(read)) > FEW or (read % 1).any() or parse_name(unit).unit
        few_unread = self.filled.sum() - len(read) <= max(1, 0.2 * len(read))
        return "number" if self._only_numbers() or (is_measured and few_unread and bounded < len(read)) else "text"

    @cached_property
    def codes(self) -> np.ndarray:
        """Equal for equal values, and -1 for gaps. Cheaper than `labels` for a column of measurements."""
        if self.kind == "number":
            return pd.factorize(self.numbers.values)[0]
        unmerged = self.kind == "date" or len(self.spellings.texts) > _MOST_MERGED
        return self.spellings.rows if unmerged else self.labels.codes

    @property
    def rough_codes(self) -> np.ndarray:
        """As `codes`, but quicker for IDs, whose spellings it does not merge."""
        return self.spellings.rows if self.kind != "number" and len(self.spellings.texts) > 100 else self.codes

    @cached_property
    def spellings(self) -> Distinct:
        return distinct(self.texts)

    @cached_property
    def n_values(self) -> int:
        return int(self.codes.max(initial=-1)) + 1

    @property
    def repeats(self) -> bool:
        return len(self.spellings.texts) < self.filled.sum()

    @cached_property
    def is_whole(self) -> bool:
        """Whether it holds whole numbers."""
        return self.kind == "number" and not (np.floor(self.numbers.values) < self.numbers.values).any()

    @cached_property
    def chance_of_a_match(self) -> float:
        """The chance that two rows, drawn at random, have the same value."""
        return np.sum((np.bincount(self.codes + 1) / len(self.codes)) ** 2)

    @cached_property
    def as_ids(self) -> pd.Series:
        """The cells as they are typed, except that 7.0 is 7."""
        return pc.replace_substring_regex(self.texts, r"^(\d+)\.0$", r"\1").to_pandas()

    @cached_property
    def labels(self) -> Labels:
        """The distinct values in their natural order. Spellings of one label become the commonest of them."""
        is_ordered = self.as_given and self.value_labels
        if self.kind == "number" and not is_ordered and self._only_numbers():
            codes, values = pd.factorize(self.numbers.values, sort=True)
            return Labels([f"{value:.17g}" if abs(value) > 1e14 else f"{value:.15g}" for value in values], codes)
        spellings, rows = list(map(tidy, self.spellings.texts.to_pylist())), self.spellings.rows
        sizes = level_counts(rows, len(spellings))
        genotypes = sizes @ [bool(_GENOTYPE.fullmatch(text)) for text in spellings] > 0.8 * sizes.sum()
        key_of = str if genotypes and self.conventions.genotypes else fold
        keys, usual = list(map(key_of, spellings)), dict[str, str]()
        for index in np.argsort(-sizes, kind="stable"):
            usual.setdefault(keys[index], spellings[index])
        given = {key_of(label): place for place, label in enumerate(self.value_labels.values())}
        order = sorted(usual, key=lambda key: (given.get(key, len(given)), _natural(key)))
        place = {key: index for index, key in enumerate(order)}
        codes = np.array([*map(place.__getitem__, keys), -1])[rows]
        return Labels([usual[key] for key in order], codes)

    def _only_numbers(self) -> bool:
        values, bounded, unit, *_ = self.numbers
        return not (bounded or unit or np.isnan(values[self.filled]).any())

    def level(self, value: str) -> str | None:
        """The label that the user means by `value`, which may be a code or another spelling."""
        levels = Spellings(self.labels.levels)
        truth = {"true": "1", "false": "0", "1": "true", "0": "false"}.get(fold(value), value)
        coded = [level for level in self.labels.levels if level.startswith(f"{value}:")]
        tried = (value, self.value_labels.get(value, value), *coded, truth)
        return next(filter(None, map(levels.find, tried)), None)

    def levels_for(self, values: Iterable[str] | None) -> list[str]:
        """Of those of the values that it has."""
        return [level for value in values or () if (level := self.level(value))]

    def holds(self, levels: list[str]) -> np.ndarray:
        """The rows that have one of these labels."""
        return np.array([*(level in levels for level in self.labels.levels), False])[self.labels.codes]

    def sizes(self, rows: np.ndarray | slice = slice(None)) -> dict[str, int]:
        """How many of these rows have each label."""
        levels = self.labels.levels
        return dict(zip(levels, level_counts(self.labels.codes[rows], len(levels)).tolist(), strict=True))

    def by_row(self) -> np.ndarray:
        """Each row's label, or ""."""
        return np.array([*self.labels.levels, ""], object)[self.labels.codes]


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


@lru_cache(8)
def _gaps(conventions: Conventions, has_signs: bool) -> pa.Array:
    """Beside "+", a "-" is a negative result."""
    usual = [gap for gap in conventions.gaps if gap != "-" or not has_signs]
    return pa.array(["", *{*usual, *conventions.missing}.difference(conventions.not_missing)])


def _natural(key: str) -> tuple:
    """Sorts 2 before 10, and "<65" before "65-80" before ">80"."""
    side = {"<": 0, "≤": 0, ">": 2, "≥": 2}.get(key[:1], 1)
    return side, re.sub(r"\d+", lambda digits: digits[0].zfill(20), key)
