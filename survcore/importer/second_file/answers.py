"""What the user has said about a second file."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from survcore.cohort.time_scale import DAYS_IN
from survcore.importer.checks import (
    PART_KEYS,
    Part,
    by_column,
    check_cuts,
    check_parts,
    checked_keywords,
    number_or_nan,
    one_of,
    one_text,
    several_texts,
)


@dataclass(frozen=True)
class Answers:
    """The keywords of `load_new_patients` that settle its questions. All are by the cohort's name for a column."""

    match: dict[str, str] = field(default_factory=dict)
    scale: dict[str, float] = field(default_factory=dict)
    group_at: dict[str, list[str]] = field(default_factory=dict)
    recode: dict[str, dict[str, str]] = field(default_factory=dict)
    unknown: list[str] = field(default_factory=list)
    as_written: list[str] = field(default_factory=list)
    whole_file: bool = False
    time_unit: str = ""  # of an outcome in the cohort's columns; "same" where the cohort's is not known
    outcome: list[Part] = field(default_factory=list)  # the first of these is the event

    @classmethod
    def take(cls, choices: dict[str, Any]) -> "Answers":
        """Takes its keywords out of `choices`, and an outcome that is given as it would be to `load`."""
        if choices.get("event") and not choices.get("outcome"):
            own = {key: choices.pop(key) for key in PART_KEYS if key in choices}
            choices["outcome"] = [own, *check_parts(choices.pop("or_event", []))]
        choices.setdefault("time_unit", choices.get("unit"))
        return cls(**checked_keywords({key: choices.pop(key, None) for key in _CHECKS}, _CHECKS))

    def about(self, name: str, **entries: Any) -> dict[str, Any]:
        """These keywords, with this predictor's entry in each replaced. A false entry takes it out."""
        keywords = {}
        for key, entry in entries.items():
            before = getattr(self, key)
            now = (before if isinstance(before, dict) else dict.fromkeys(before, True)) | {name: entry}
            now = {each: kept for each, kept in now.items() if kept}
            keywords[key] = type(before)(now)
        return keywords


def _factor(value: Any) -> float:
    if not 0 < (factor := number_or_nan(str(value))) < math.inf:
        raise ValueError("a positive number for each column")
    return factor


def _meaning(value: Any) -> str:
    return "" if value is None else one_text(value)


_CHECKS: dict[str, Callable[[Any], Any]] = {
    "match": by_column(one_text),
    "scale": by_column(_factor),
    "group_at": by_column(check_cuts),
    "recode": by_column(by_column(_meaning)),
    "unknown": several_texts,
    "as_written": several_texts,
    "whole_file": bool,
    "time_unit": one_of([*DAYS_IN, "same"]),
    "outcome": check_parts,
}
