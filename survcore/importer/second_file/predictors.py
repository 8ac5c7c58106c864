"""One predictor of a second file, read as the cohort's, and the question that it raises if its values are unlike.

A doubt is a `Question` whose answers hold just this predictor's entries, such as {"scale": 10}.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise, permutations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from survcore.cohort import Note
from survcore.cohort.levels import as_text
from survcore.cohort.reading import ColumnRule
from survcore.cohort.wording import listing, short_number
from survcore.importer.carrying import carry_rule
from survcore.importer.cells.column import FEW, Column
from survcore.importer.cells.numbers import factor_between, molar_mass, unit_in
from survcore.importer.cells.sheet import Sheet
from survcore.importer.choices import Answers
from survcore.importer.predictors.converter import Converter
from survcore.importer.prepare.changes import categories, cut, group_names
from survcore.importer.questions import Question, quoted
from survcore.importer.second_file.target import MatchTarget, is_span

_ENOUGH_ROWS, _MANY_ROWS = 3, 20  # in fewer, a gap or a new value says nothing about the file
_FACTORS = (10, 100, 1000, 12, 365.25)
_WAIVED = {
    "unknown": "treated as unknown for everyone, which weakens every prediction",
    "as_written": "used as written, although unlike the training values",
}


class Matched(NamedTuple):
    """A predictor's column in the second file, as it is written, and its values before any logarithm."""

    column: Column | None
    values: Any
    question: Question | None = None


def unmatched(rule: ColumnRule, n: int) -> Matched:
    """A predictor that is unknown for all `n` patients."""
    gaps = np.full(n, np.nan)
    return Matched(None, pd.Categorical(gaps, rule.levels) if rule.kind == "category" else gaps)


def column_for(sheet: Sheet, name: str, answers: Answers) -> Column | None:
    """The column that the user has matched to this name, or else its namesake."""
    return sheet[answers.match[name]] if name in answers.match else sheet.find(name)


def in_cohorts_terms(column: Column, name: str, answers: Answers) -> Column:
    """Under the cohort's name; and scaled, grouped and recoded, in that order, as the user has said."""

    def holding(cells: Any) -> Column:
        texts = pa.array(cells, from_pandas=True).cast(pa.string())
        return replace(column, cells=texts, typed=True, value_labels={})

    if name in answers.scale:
        column = holding((column.measurements * answers.scale[name]).round(10))
    if cuts := answers.group_at.get(name):
        column = holding(cut(column.measurements, cuts))
    if name in answers.recode:
        meant = {column.level(old): new for old, new in answers.recode[name].items()}
        column = holding([meant.get(label, label) for label in column.by_row()])
    return column if column.name == name else replace(column, name=name)


def read_predictor(
    converter: Converter, name: str, written: Column, target: MatchTarget, answers: Answers, order: str | None
) -> Matched:
    """Its values for the rows of the converter's roster. `order` is that of day and month."""
    rule, usual, rows = target.rules[name], target.typical[name], converter.roster.kept
    column = in_cohorts_terms(written, name, answers)
    own = carry_rule(converter.roster.sheet, column, rule, order)
    values = (
        categories(converter, column, own, rows) if rule.kind == "category" else converter.numbers(column, own)[rows]
    )
    doubt: Question | None
    known, ways = values[~pd.isna(values)], {}
    if column.kind == "text" and len(known) < column.filled[rows].sum() / 2:
        labels = column.labels.levels
        text = f"{name!r} was a number in training, but holds text here, such as {labels[0]!r}. Say what each means."
        doubt = Question(text, "recode", _recodings(labels, rule.levels or usual))
    elif len(values) >= _ENOUGH_ROWS and not len(known):
        doubt = Question(f"{name!r} is blank, or unreadable, for every new patient. Best fill it in.", "unknown")
    else:
        numbers = written.measurements[rows] if written.kind == "number" else np.empty(0)
        doubts = _doubts(name, rule, usual, written, known, numbers[~np.isnan(numbers)], answers)
        if name in answers.as_written or not (doubt := next(filter(None, doubts), None)):
            return Matched(written, values)
        if rule.kind != "category" or known.isin(rule.levels).any():  # a new level counts as unknown
            ways = {"It is right as it is": {"as_written": True}}
    ways = doubt.answers | ways | {"Go on, with it unknown for everyone": {"unknown": True}}
    doubt.answers = {words: answers.about(name, **way) for words, way in ways.items()}
    return Matched(written, values, doubt)


def _doubts(
    name: str, rule: ColumnRule, usual: Sequence[Any], written: Column, known: Any, numbers: np.ndarray,
    answers: Answers,
) -> Iterator[Question | None]:  # fmt: skip
    """`known` are the values as they were read, and `numbers` those that the file has."""
    there, here = unit_in(name) or rule.stated_unit, unit_in(written.name) or unit_in(written.label)
    converted = name in answers.scale or name in answers.recode
    # The values cannot settle this: haemoglobin's in g/dL and in mmol/L overlap.
    if here and there and not converted and (factor := factor_between(f"{name} {written.name}", here, there)) != 1:
        text = f"{name!r} was in {there} in training, but {written.name!r} here is in {here}. Say how to convert it."
        yield Question(text, "scale", _scalings([factor] if factor else []))
    other_unit = partial(_other_unit, name, numbers, answers.scale.get(name, 1))
    if is_span(usual):
        yield other_unit(partial(_share_within, usual), "{} to {}".format(*map(short_number, usual[::2])))
        return
    if (cuts := answers.group_at.get(name) or rule.cuts) and len(numbers) >= _MANY_ROWS:
        before = dict(zip(rule.levels, usual, strict=False)).get(pd.Series(known).mode()[0], 0)
        yield other_unit(partial(_fills_groups, cuts, before), quoted(rule.levels))
    ranges = cuts_between(rule.levels)
    if ranges and len(numbers) and name not in answers.recode and not known.isin(rule.levels).all():
        pairs = dict(zip(group_names(ranges[0]), ranges[1], strict=True))
        words = "Group it: " + "; ".join(f"{group.lower()} is {level}" for group, level in pairs.items())
        text = f"{name!r} holds numbers here, but had {quoted(rule.levels)} in training."
        yield Question(text, "group_at", {words: {"group_at": ranges[0], "recode": pairs}})
    yield _other_codes(name, pd.Series(known), rule.levels or usual, name in answers.recode)


def _other_unit(
    name: str, numbers: np.ndarray, scale: float, fit: Callable[[np.ndarray], float], before: str
) -> Question | None:
    """`fit` says how like the cohort's some numbers are, from 0 to 1. The usual factors that improve it are offered."""
    if len(numbers) < 5 or fit(numbers * scale) >= 0.1:
        return None
    mass = molar_mass(name)
    factors = [mass / 10, mass / 10_000] if mass else []  # between mg/dL and mmol/L or µmol/L
    fitting = [each for factor in (*factors, *_FACTORS) for each in (factor, 1 / factor) if fit(numbers * each) > 0.6]
    low, high = map(short_number, np.quantile(numbers * scale, [0.02, 0.98]))
    text = f"{name!r} runs from {low} to {high} here, but had {before} in training. Is it in another unit?"
    return Question(text, "scale", _scalings(fitting))


def _share_within(usual: Sequence[float], numbers: np.ndarray) -> float:
    """A skewed measurement in another unit still overlaps near zero, but its top moves by the whole factor."""
    low, _, high = usual
    top = np.quantile(numbers, 0.98)
    if len(numbers) >= 50 and low >= 0 and top > 0 and not high / 7 < top < high * 7:
        return 0
    return float(np.mean((numbers >= low) & (numbers <= high)))


def _fills_groups(cuts: Sequence[str], before: float, numbers: np.ndarray) -> bool:
    """Cutting hides a wrong unit, except that nearly all then fall in one group, whose share was `before`."""
    return np.bincount(cut(numbers, cuts).codes).max() < max(0.9, before + 0.25) * len(numbers)


def _scalings(factors: list[float]) -> dict[str, dict[str, Any]]:
    return {
        f"Multiply it by {factor:g}" if factor > 1 else f"Divide it by {1 / factor:g}": {"scale": factor}
        for factor in factors
    }


def cuts_between(levels: Sequence[str]) -> tuple[list[str], list[str]] | None:
    """The cuts that give levels such as "<65", "65-80" and ">80", and their order; None unless they fit together."""
    limits = {level: re.findall(r"\d+(?:\.\d+)?", level) for level in levels}
    if not (all(limits.values()) and re.search(r"(?i)\d ?[-–+]|[<>≤≥]|\b(to|over|under)\b", " ".join(levels))):
        return None
    order = sorted(levels, key=lambda level: (float(limits[level][0]), not re.match("(?i)[<≤]|u", level)))
    cuts = []
    for below, above in pairwise(order):
        high, low = limits[below][-1], limits[above][0]
        if not 0 <= float(low) - float(high) <= 1:
            return None
        # Where "20-50" meets "50-80", 50 goes as the first level's limit does.
        goes_up = re.match("(?i)<[^=]|under", order[0]) or re.search(r"\+|≥|>=|or more", above)
        cuts.append(f"<{low}" if goes_up and not re.match("(?i)>[^=]|over", above) else high)
    return (cuts, order) if cuts else None


def _other_codes(name: str, known: pd.Series, usual: Sequence[Any], recoded: bool) -> Question | None:
    """Many values that the cohort never had suggest another coding."""
    old, new = list(map(as_text, usual)), list(map(as_text, known.sort_values().unique()))
    lost, unseen = set(old) - set(new), 1 - known.isin(usual).mean()
    alike = not old or len(old) > max(FEW, 10 * len(lost))  # a saved model names only its common levels
    if alike or len(known) < _ENOUGH_ROWS or unseen <= (0.2 if lost and len(known) >= _MANY_ROWS else 0.5):
        return None
    text = f"{name!r} has {quoted(new)} here, but had {quoted(old)} in training. Is it coded differently?"
    return Question(text, "recode", {} if recoded else _recodings(new, usual))


def _recodings(new: list[str], usual: Sequence[Any]) -> dict[str, dict[str, Any]]:
    """Words that both files share keep their meaning; numbers may all have shifted."""
    old = list(map(as_text, usual))
    shared = {value for value in set(new) & set(old) if not value.isdecimal()}
    new, old = (sorted(set(values) - shared) for values in (new, old))
    if len(new) != len(old) or is_span(usual):
        return {}
    orders = permutations(old) if len(old) <= 3 else [old, old[::-1]]
    ways = [dict(zip(new, order, strict=True)) for order in orders]
    ways.sort(key=lambda way: -sum(key[0].lower() == value[0].lower() for key, value in way.items()))
    return {listing(map(" is ".join, way.items())): {"recode": way} for way in ways[:3]}


def answer_notes(answers: Answers) -> Iterator[Note]:
    """Warnings of the doubts that the user has waived."""
    for keyword, done in _WAIVED.items():
        if names := getattr(answers, keyword):
            yield Note(f"By your choice, {done}: {quoted(names)}.", "warning")
