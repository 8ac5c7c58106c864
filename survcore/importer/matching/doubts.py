"""A second file whose predictor is blank, or coded in another way, throughout. Filling it in would go unnoticed."""

import re
from collections.abc import Sequence
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from survcore.cohort.levels import as_text
from survcore.cohort.reading import ColumnRule
from survcore.cohort.wording import listing, percent, short_number
from survcore.importer.cells.column import FEW, Column
from survcore.importer.cells.units import factor_between, molar_mass, unit_in
from survcore.importer.matching.answers import Answers
from survcore.importer.matching.ranges import cuts_between
from survcore.importer.matching.typical import is_span
from survcore.importer.messages import Question, quoted
from survcore.importer.prepare.changes import cut, group_names

Ways = dict[str, dict[str, Any]]

_GIVE_UP = "Go on, with it unknown for everyone"
_ENOUGH_ROWS, _MANY_ROWS = 3, 20  # in fewer, a gap or a new value says nothing about the file
_FACTORS = (10, 100, 1000, 12, 365.25)
_FACTORS_BY_NAME = {"weight|^wt": 2.20462, "height|^ht": 2.54}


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
