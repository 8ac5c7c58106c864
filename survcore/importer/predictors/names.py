"""Columns whose names, labels or levels say that they were recorded during follow-up."""

import numpy as np

from survcore.importer.cells.column import FEW, Column
from survcore.importer.cells.vocabulary import cell_says
from survcore.importer.chance import correlation, ranks
from survcore.importer.outcome.roles import CLEAR, LIKELY, is_trait, status_role, time_role
from survcore.importer.predictors.stack import Verdict


def verdict_by_name(column: Column) -> Verdict | None:
    if not any(name.kinds - {"", "filler", "letter"} or name.says("after_baseline") for name in column.names):
        return None
    time, status = time_role(column), status_role(column)
    if column.kind == "number" and np.nanmean(column.numbers.values < 0) > 0.1 and not column.says("after_baseline"):
        return None  # neither a time nor a status, but a gene such as REC8
    if time.score >= LIKELY and (time.topic or time.name.has("follow", "event", "censor")):
        return Verdict("it is the time of another endpoint", True)
    if status.score >= CLEAR and status.topic:
        return Verdict("it is another endpoint", True)
    abbreviated = len(time.stem) <= 2 and time.score and time.name.has("time")  # rltime, but not protime
    if time.score == CLEAR or abbreviated:
        return Verdict("its name suggests another follow-up time", False)
    if status.score >= CLEAR or (
        status.score and len(status.stem) <= 2 and column.heading.text == f"{status.stem}stat"
    ):
        return Verdict("its name suggests another outcome", False)
    for name, part in zip(column.names, ("name", "label"), strict=False):
        later = (
            name.says("after_baseline")
            or name.topic
            or name.has("censor")
            or (name.has("event") and "event" in name.text)
        )
        if later and not column.says("baseline"):
            return Verdict(f"its {part} suggests that it was not known at time zero", False)
    return None


def named_after(column: Column, later_times: list[Column]) -> Verdict | None:
    """A flag such as "Local control", where the values of "Local control duration" lie within the follow-up."""
    words = set(column.heading.rest)
    for time in later_times if words and column.n_values == 2 else ():
        is_time = time.heading.unit or time.heading.has("time", "duration")
        if is_time and words <= set(time.heading.rest) and not (is_trait(column) or time.says("baseline")):
            return Verdict(f"its name goes with {time.name!r}, which is a time during follow-up", False)
    return None


def as_response(column: Column, rows: np.ndarray, time: np.ndarray) -> Verdict | None:
    """`time` is that of these rows."""
    levels = column.labels.levels if column.kind == "text" and column.rough_codes.max() < 2 * FEW else []
    n_grades = sum(cell_says(level, "response_grade") for level in levels)
    if n_grades >= max(2, len(levels) / 2) and not column.says("baseline"):
        return Verdict("its values look like responses to treatment", False)
    # An abbreviation needs the values' support: "resp" is also a disease of the lungs, and "cr" a creatinine.
    if column.says("short_response") and column.n_values <= FEW:
        codes = column.labels.codes[rows]
        if abs(correlation(codes, ranks(time), codes >= 0)) > 0.35:
            return Verdict("it goes with the length of follow-up, and its name suggests a response to treatment", False)
    return None
