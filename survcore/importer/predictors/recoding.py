"""A second file whose predictor is blank, or coded in another way, throughout. Filling it in would go unnoticed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from survcore.cohort.levels import as_text
from survcore.cohort.wording import listing, short_number
from survcore.importer.cells.column import FEW
from survcore.importer.messages import Question, quoted

_ENOUGH_ROWS = 3  # in fewer, a gap or a new value says nothing about the file
_GIVE_UP = "Go on, with it unknown for everyone"
_FACTORS = (10, 100, 1000, 12, 365.25)


@dataclass(frozen=True)
class Answers:
    """The keywords of `load_new_patients` that settle its questions."""

    unknown: Sequence[str] = ()
    as_written: Sequence[str] = ()
    recode: dict[str, dict[str, str]] = field(default_factory=dict)
    scale: dict[str, float] = field(default_factory=dict)
    whole_file: bool = False

    def plus(self, key: str, value: Any) -> dict[str, Any]:
        """One more answer. It repeats the earlier ones under its keyword, so that it can replace them."""
        before = getattr(self, key)
        return {key: before | value if isinstance(before, dict) else [*before, *value]}


def typical_values(X: pd.DataFrame) -> dict[str, list[float]]:
    """For each number: its few values; or [low, NaN, high], between which nearly all of its many lie."""
    found = {}
    for name, values in X.select_dtypes("number").items():
        if len(distinct := np.unique(known := values.dropna().to_numpy())):
            is_code = len(distinct) <= FEW and len(known) >= 5 * len(distinct)
            found[name] = distinct.tolist() if is_code else [np.quantile(known, 0.02), np.nan, np.quantile(known, 0.98)]
    return found


def check_values(name: str, values: np.ndarray | pd.Categorical, usual: Sequence[Any], answers: Answers) -> None:
    """`usual` has a category's levels, or a number's `typical_values`."""
    known = pd.Series(values).dropna()
    give_up = {_GIVE_UP: answers.plus("unknown", [name])}
    if len(values) >= _ENOUGH_ROWS and known.empty:
        raise Question(
            f"{name!r} is blank, or unreadable, for every new patient. It is best to fill it in.", "unknown", give_up
        )
    if len(known) < _ENOUGH_ROWS or not len(usual) or name in answers.as_written:
        return
    keep = {"It is right as it is": answers.plus("as_written", [name])}
    if len(usual) == 3 and pd.isna(usual[1]):
        low, _, high = usual
        if len(known) >= 5 and ((known < low) | (known > high)).mean() > 0.9:
            scales = {
                words: answers.plus("scale", {name: factor}) for words, factor in _scales(known, low, high).items()
            }
            spans = [" to ".join(map(short_number, ends)) for ends in (known.quantile([0.02, 0.98]), (low, high))]
            text = f"{name!r} runs from {spans[0]} here, but ran from {spans[1]} in training. Is it in another unit?"
            raise Question(text, "scale", scales | keep | give_up)
        return
    unseen = ~known.isin(usual)
    old, new = [as_text(value) for value in usual], [as_text(value) for value in known.sort_values().unique()]
    lost = [value for value in old if value not in new]
    if unseen.mean() > 0.5 or (unseen.mean() > 0.2 and lost and len(known) >= 20):
        ways = _recoding_answers(name, new, old, isinstance(values, pd.Categorical), answers)
        text = f"{name!r} has {quoted(new)} here, but had {quoted(old)} in training. Is it coded differently?"
        raise Question(text, "recode", ways | keep | give_up)


def text_for_number(name: str, labels: list[str], usual: Sequence[float], answers: Answers) -> Question:
    ways = {} if np.isnan(usual).any() else _recoding_answers(name, labels, [*map(as_text, usual)], False, answers)
    text = f"{name!r} was a number in training, but holds text here, such as {labels[0]!r}. It is best to correct it."
    return Question(text, "recode", ways | {_GIVE_UP: answers.plus("unknown", [name])})


def _scales(known: pd.Series, low: float, high: float) -> dict[str, float]:
    ways = {f"Multiply it by {factor:g}": float(factor) for factor in _FACTORS}
    ways |= {f"Divide it by {factor:g}": 1 / factor for factor in _FACTORS}
    return {words: factor for words, factor in ways.items() if (known * factor).between(low, high).mean() > 0.6}


def _recoding_answers(name: str, new: list[str], old: list[str], are_labels: bool, answers: Answers) -> dict[str, dict]:
    """Labels that both files share keep their meaning; numbers may all have shifted."""
    if are_labels:
        new, old = [value for value in new if value not in old], [value for value in old if value not in new]
    if len(new) != len(old):
        return {}
    orders = permutations(old) if len(old) <= 3 else [old, old[::-1]]
    ways = [dict(zip(new, order, strict=True)) for order in orders]
    ways.sort(key=lambda way: -sum(key[0].lower() == value[0].lower() for key, value in way.items()))
    return {
        listing(f"{key} is {value}" for key, value in way.items()): answers.plus("recode", {name: way}) for way in ways
    }
