"""One predictor of a second file, read as the cohort's."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, permutations
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from survcore.cohort import Note
from survcore.cohort.levels import as_text
from survcore.cohort.reading import ColumnRule
from survcore.cohort.wording import count, listing, percent, short_number
from survcore.importer.carrying import carry_rule
from survcore.importer.cells.column import FEW, Column
from survcore.importer.cells.numbers import factor_between, molar_mass, unit_in
from survcore.importer.cells.sheet import Sheet
from survcore.importer.predictors.converter import Converter
from survcore.importer.prepare.changes import categories, cut, group_names
from survcore.importer.questions import Question, quoted
from survcore.importer.second_file.answers import Answers
from survcore.importer.second_file.target import is_span

_RANGE = re.compile(
    r"(?:(?P<above>>=|≥|>|over)? ?(?P<low>\d+(?:\.\d+)?) ?(?P<onwards>\+|or more|[-–]|to)?)?"
    r" ?(?:(?P<below><=|≤|up to|<|under)? ?(?P<high>\d+(?:\.\d+)?))?(?: ?[a-z%]+)?"
)
_OPEN = ("<", "under", ">", "over")
Ways = dict[str, dict[str, Any]]
_GIVE_UP = "Go on, with it unknown for everyone"
_ENOUGH_ROWS, _MANY_ROWS = 3, 20  # in fewer, a gap or a new value says nothing about the file
_FACTORS = (10, 100, 1000, 12, 365.25)
_FACTORS_BY_NAME = {"weight|^wt": 2.20462, "height|^ht": 2.54}
Values: TypeAlias = np.ndarray | pd.Categorical


class Range(NamedTuple):
    low: float
    high: float
    low_open: bool
    high_open: bool


def _range_of(level: str) -> Range | None:
    found = _RANGE.fullmatch(level.strip().lower())
    if not found or not (found["low"] or found["below"]):
        return None
    high = found["high"] or ("inf" if found["above"] or found["onwards"] else found["low"])
    return Range(float(found["low"] or "-inf"), float(high), found["above"] in _OPEN, found["below"] in _OPEN)


def cuts_between(levels: Sequence[str]) -> tuple[list[str], list[str]] | None:
    """The cuts that give these levels, and the levels in their order; None unless they are ranges that fit together."""
    ranges = {level: found for level in levels if (found := _range_of(level))}
    if len(ranges) < max(2, len(levels)) or all(each.low == each.high for each in ranges.values()):
        return None
    order, cuts = sorted(ranges, key=ranges.__getitem__), []
    for below, above in pairwise(map(ranges.__getitem__, order)):
        if not 0 <= above.low - below.high <= 1:
            return None
        # Where "20-50" meets "50-80", 50 goes as the first level's limit does.
        shared = above.low == below.high and not above.low_open and ranges[order[0]].high_open
        starts_above = below.high_open or (above.high == math.inf and not above.low_open) or shared
        cuts.append(f"<{above.low:.12g}" if starts_above else f"{below.high:.12g}")
    return cuts, order


def doubt_about(
    name: str, values: np.ndarray | pd.Categorical, numbers: np.ndarray | None, rule: ColumnRule,
    usual: Sequence[float], answers: Answers,
) -> Question | None:  # fmt: skip
    """`numbers` are the column's as written. `usual` has a number's `typical_values`, or each level's share."""
    known, give_up = values[~pd.isna(values)], {_GIVE_UP: answers.plus("unknown", [name])}
    if len(values) >= _ENOUGH_ROWS and not len(known):
        text = f"{name!r} is blank, or unreadable, for every new patient. It is best to fill it in."
        return Question(text, "unknown", give_up)
    if name in answers.as_written:
        return None
    if rule.kind == "category":
        labels = pd.Series(known)
        found = (
            _in_ranges(name, labels, numbers, rule, answers)
            or _in_one_group(name, labels, numbers, rule, usual, answers)
            or _other_codes(name, labels, rule.levels, answers)
        )
    elif is_span(usual):
        found = _other_unit(name, np.asarray(known), usual, answers)
    else:
        found = _other_codes(name, pd.Series(known), usual, answers)
    if found is None:
        return None
    usable = rule.kind != "category" or pd.Series(known).isin(rule.levels).any()  # a new level counts as unknown
    keep = {"It is right as it is": answers.plus("as_written", [name])} if usable else {}
    return Question(found.text, found.topic, found.answers | keep | give_up)


def stated_otherwise(name: str, rule: ColumnRule, column: Column, answers: Answers) -> Question | None:
    """The two headers state different units. The values cannot settle it: haemoglobin's overlap."""
    there, here = unit_in(name) or rule.stated_unit, unit_in(column.name) or unit_in(column.label)
    factor = factor_between(f"{name} {column.name}", here, there)
    answered = name in (*answers.scale, *answers.as_written, *answers.recode)
    if not (here and there) or factor == 1 or answered or column.kind != "number":
        return None
    ways = _scalings(name, [factor] if factor else [], answers)
    ways["It is right as it is"] = answers.plus("as_written", [name])
    text = f"{name!r} was in {there} in training, but {column.name!r} here is in {here}. Say how to convert it."
    return Question(text, "scale", ways)


def text_for_number(name: str, labels: list[str], usual: Sequence[Any], answers: Answers) -> Question:
    ways = {} if is_span(usual) else _recodings(name, labels, [*map(as_text, usual)], False, answers)
    text = f"{name!r} was a number in training, but holds text here, such as {labels[0]!r}. Say what each value means."
    return Question(text, "recode", ways | {_GIVE_UP: answers.plus("unknown", [name])})


def _other_unit(name: str, known: np.ndarray, usual: Sequence[float], answers: Answers) -> Question | None:
    if len(known) < 5:
        return None
    low, _, high = usual

    def share_within(factor: float) -> float:
        return np.count_nonzero((known * factor >= low) & (known * factor <= high)) / len(known)

    ends = np.quantile(known, [0.02, 0.98]).tolist()
    top = ends[1] / max(high, 1e-300)
    # A skewed measurement in another unit still overlaps near zero, but its top moves by the whole factor.
    stretched = len(known) >= 50 and low >= 0 and top > 0 and not 1 / 7 < top < 7
    if not stretched and share_within(1) >= 0.1:
        return None
    fits = [f for f in _factors(name) if share_within(f) > 0.6 and (len(known) < 50 or 1 / 3 < top * f < 7)]
    here, there = (" to ".join(map(short_number, span)) for span in (ends, (low, high)))
    text = f"{name!r} runs from {here} here, but ran from {there} in training. Is it in another unit?"
    return Question(text, "scale", _scalings(name, fits, answers))


def _factors(name: str) -> list[float]:
    own = [factor for pattern, factor in _FACTORS_BY_NAME.items() if re.search(pattern, name.lower())]
    if mass := molar_mass(name):  # from mg/dL to mmol/L and to µmol/L
        own += [round(max(factor, 1 / factor), 3) for factor in (10 / mass, 10_000 / mass)]
    return [each for factor in (*own, *_FACTORS) for each in (float(factor), 1 / factor)]


def _scalings(name: str, factors: list[float], answers: Answers) -> Ways:
    def words(factor: float) -> str:
        return f"Multiply it by {factor:g}" if factor > 1 else f"Divide it by {1 / factor:g}"

    before = answers.scale.get(name, 1)
    return {words(factor): answers.plus("scale", {name: before * factor}) for factor in factors}


def _in_ranges(
    name: str, known: pd.Series, numbers: np.ndarray | None, rule: ColumnRule, answers: Answers
) -> Question | None:
    """The cohort's levels are ranges, and this file has the numbers."""
    if numbers is None or name in answers.group_at or name in answers.recode or known.isin(rule.levels).all():
        return None
    if not (ranges := cuts_between(rule.levels)):
        return None
    cuts, order = ranges
    pairs = dict(zip(group_names(cuts), order, strict=True))
    words = "Group it: " + "; ".join(f"{group.lower()} is {level}" for group, level in pairs.items())
    answer = answers.plus("group_at", {name: cuts}) | answers.plus("recode", {name: pairs})
    return Question(f"{name!r} holds numbers here, but had {quoted(order)} in training.", "group_at", {words: answer})


def _in_one_group(
    name: str, known: pd.Series, numbers: np.ndarray | None, rule: ColumnRule, shares: Sequence[float], answers: Answers
) -> Question | None:
    """Cutting hides a wrong unit, except that nearly everyone then falls in the first group or the last."""
    cuts = answers.group_at.get(name) or rule.cuts
    if not cuts or numbers is None or len(known) < _MANY_ROWS:
        return None
    level, share = next(iter(known.value_counts(normalize=True).items()))
    before = dict(zip(rule.levels, shares, strict=False)).get(level, 0)
    if share < max(0.9, before + 0.25):
        return None
    scaled = numbers[~np.isnan(numbers)] * answers.scale.get(name, 1)
    fits = [f for f in _factors(name) if np.bincount(cut(scaled * f, cuts).codes).max() < 0.9 * len(scaled)]
    then = f", against {percent(before)} in training" if before else ""
    text = f"{name!r} is {level!r} for {percent(share)} of these patients{then}. Is it in another unit?"
    return Question(text, "scale", _scalings(name, fits, answers))


def _other_codes(name: str, known: pd.Series, usual: Sequence[Any], answers: Answers) -> Question | None:
    if len(known) < _ENOUGH_ROWS or not len(usual):
        return None
    unseen = ~known.isin(usual)
    old, new = [as_text(value) for value in usual], [as_text(value) for value in known.sort_values().unique()]
    lost = set(old) - set(new)
    if len(old) > FEW and len(lost) <= len(old) / 10:  # coded alike, but a saved model names only its common levels
        return None
    if not (unseen.mean() > 0.5 or (unseen.mean() > 0.2 and lost and len(known) >= _MANY_ROWS)):
        return None
    ways = _recodings(name, new, old, isinstance(known.dtype, pd.CategoricalDtype), answers)
    text = f"{name!r} has {quoted(new)} here, but had {quoted(old)} in training. Is it coded differently?"
    return Question(text, "recode", {} if name in answers.recode else ways)


def _recodings(name: str, new: list[str], old: list[str], are_labels: bool, answers: Answers) -> Ways:
    """Words that both files share keep their meaning; numbers may all have shifted."""
    if are_labels and not all(map(str.isdecimal, new + old)):
        new, old = [value for value in new if value not in old], [value for value in old if value not in new]
    elif are_labels:
        new, old = sorted(new, key=int), sorted(old, key=int)
    if len(new) != len(old):
        return {}
    orders = permutations(old) if len(old) <= 3 else [old, old[::-1]]
    ways = [dict(zip(new, order, strict=True)) for order in orders]
    ways.sort(key=lambda way: -sum(key[0].lower() == value[0].lower() for key, value in way.items()))
    return {
        listing(f"{key} is {value}" for key, value in way.items()): answers.plus("recode", {name: way})
        for way in ways[:3]
    }


class Matched(NamedTuple):
    column: Column | None  # the second file's, as it is written
    values: Values  # before any logarithm
    question: Question | None = None

    @property
    def is_blank(self) -> bool:
        return self.column is None or not self.column.filled.any()


def column_for(sheet: Sheet, name: str, answers: Answers) -> Column | None:
    return (
        None if name in answers.unknown else sheet[answers.match[name]] if name in answers.match else sheet.find(name)
    )


def in_cohorts_terms(column: Column, name: str, answers: Answers, scaled: bool = False) -> Column:
    """Under the cohort's name, grouped and recoded. Unless it is grouped or `scaled`, its unit is still its own."""
    column = replace(column, name=name) if column.name != name else column
    if cuts := answers.group_at.get(name):
        groups = cut(column.measurements * answers.scale.get(name, 1), cuts)
        column = _with_labels(column, pa.array(groups).cast(pa.string()))
    elif scaled and name in answers.scale:
        numbers = (column.measurements * answers.scale[name]).round(10)
        column = _with_labels(column, pa.array(numbers, from_pandas=True).cast(pa.string()))
    if name in answers.recode:
        wanted = {column.level(old): new for old, new in answers.recode[name].items()}
        labels = np.array([*(wanted.get(level, level) for level in column.labels.levels), ""], object)
        column = _with_labels(column, pa.array(labels[column.labels.codes], pa.string()))
    return column


def _with_labels(column: Column, cells: pa.Array) -> Column:
    return replace(column, cells=cells, typed=True, value_labels={})


@dataclass
class Reader:
    converter: Converter
    rows: np.ndarray
    date_order: str | None
    typical: Mapping[str, Sequence[float]]
    answers: Answers

    def blank(self, rule: ColumnRule) -> Values:
        gaps = np.full(len(self.rows), np.nan)
        return pd.Categorical(gaps, rule.levels) if rule.kind == "category" else gaps

    def read(self, name: str, rule: ColumnRule, written: Column) -> Matched:
        answers, rows, usual = self.answers, self.rows, self.typical.get(name, ())
        column = in_cohorts_terms(written, name, answers)
        factor = 1.0 if name in answers.group_at else answers.scale.get(name, 1.0)
        own = replace(rule, unit="") if name in answers.scale else rule
        own = replace(carry_rule(self.converter.roster.sheet, column, own, self.date_order), factor=factor)
        values: Values
        if rule.kind == "category":
            values = categories(self.converter, column, own, rows)
        else:
            values = self.converter.numbers(column, own)[rows]
        unread, filled = pd.isna(values)[column.filled[rows]].sum(), column.filled[rows].sum()
        if column.kind == "text" and (rule.kind != "category" or rule.cuts) and unread > filled / 2:
            return Matched(written, values, text_for_number(name, column.labels.levels, rule.levels or usual, answers))
        numbers = written.measurements[rows] if written.kind == "number" else None
        question = stated_otherwise(name, rule, written, answers)
        return Matched(written, values, question or doubt_about(name, values, numbers, rule, usual, answers))


def answer_notes(answers: Answers, rules: Mapping[str, ColumnRule], found: Mapping[str, Matched]) -> list[Note]:
    """All that was done on the user's word."""
    notes = []
    if pairs := [f"{name!r} is {column!r}" for name, column in answers.match.items() if name in rules]:
        notes.append(Note(f"In this file, {listing(pairs, 30)}."))
    for name, rule in rules.items():
        if name not in answers.unknown:
            notes += _conversion_notes(name, answers)
        if rule.log_shift is not None and (lost := (np.asarray(found[name].values) + rule.log_shift <= 0).sum()):
            notes.append(Note(f"{name!r} has no logarithm, and so is a gap, for {count(lost, 'patient')}.", "warning"))
    told = {
        "treated as unknown for everyone, which weakens every prediction": answers.unknown,
        "used as written, although unlike the training values": answers.as_written,
    }
    chosen = {how: [name for name in names if name in rules] for how, names in told.items()}
    return notes + [
        Note(f"By your choice, {how}: {quoted(names)}.", "warning") for how, names in chosen.items() if names
    ]


def _conversion_notes(name: str, answers: Answers) -> list[Note]:
    steps = [f"multiplied by {answers.scale[name]:.6g}"] if name in answers.scale else []
    steps += [f"cut into groups ({'; '.join(group_names(cuts))})" for cuts in [answers.group_at.get(name)] if cuts]
    safe = steps + ["recoded"] * (name in answers.recode)
    if moves := answers.recode.get(name):
        pairs = (f"{old} as {new or 'a gap'}" for old, new in moves.items())
        steps.append(f"recoded ({listing(pairs)})")
    text, shareable = (f"To match the cohort, {name!r} was {listing(parts)}." for parts in (steps, safe))
    return [Note(text, safe=shareable)] if steps else []
