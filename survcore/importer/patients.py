"""From rows to patients: IDs, subgroups and rows without an outcome."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from survcore.cohort.cohort import Note
from survcore.cohort.wording import count, listing
from survcore.importer.choices import Choices
from survcore.importer.column import Column
from survcore.importer.follow_up import BAD_TIME, EARLY_EXIT, NEGATIVE, NO_ENTRY, NO_STATUS, NO_TIME, FollowUp
from survcore.importer.messages import Question, quoted
from survcore.importer.table import Table
from survcore.runtime import InputError


@dataclass
class Roster:
    """Every row's patient, and why the row is left out, or ""."""

    ids: np.ndarray
    reasons: np.ndarray
    notes: list[Note]

    @property
    def kept(self) -> np.ndarray:
        return self.reasons == ""

    def exclude(self, rows: np.ndarray, reason: str) -> np.ndarray:
        """Returns the rows that were still in."""
        rows = rows & self.kept
        self.reasons[rows] = reason
        return rows

    def named(self, rows: np.ndarray) -> str:
        return f"ID {listing(pd.unique(self.ids[rows]))}"

    def excluded(self, table: Table) -> pd.DataFrame:
        out = ~self.kept
        rows = {
            "row": np.array([*table.rows[out], *table.skipped], int),
            "id": np.array([*self.ids[out], *[""] * len(table.skipped)], object),
            "reason": np.array([*self.reasons[out], *table.skipped.values()], object),
        }
        return pd.DataFrame(rows).sort_values("row", ignore_index=True)


def read_ids(table: Table, column: Column | None) -> tuple[np.ndarray, list[Note]]:
    if column is None:
        ids = np.arange(1, len(table) + 1).astype(str).astype(object)
        return ids, [Note("No column identifies the patients, so they are numbered in the order of their rows.")]
    ids = pc.replace_substring_regex(column.texts, r"^(\d+)\.0$", r"\1").to_numpy(zero_copy_only=False)
    blank = column.texts.is_null().to_numpy(zero_copy_only=False)
    ids[blank] = [f"(row {row})" for row in table.rows[blank]]
    notes = [Note(f"Patients are identified by {column.name!r}.")]
    if absent := int(blank.sum()):
        notes.append(Note(f"{count(absent, 'row')} without an ID counted as one patient each.", "warning"))
    return ids, notes


def restrict(table: Table, roster: Roster, where: dict[str, list[str]], between: dict[str, list[float | None]]) -> str:
    rules = {}
    for name, values in where.items():
        column = table[name]
        levels = [column.level(value) or "" for value in values]
        if not levels or not all(levels):
            raise InputError(f"Choose values that {column.name!r} has: {quoted(column.labels.levels)}.")
        rules[f"{column.name} is {' or '.join(levels)}"] = column.holds(levels)
    for name, (low, high) in between.items():
        column = table[name]
        if column.kind != "number":
            raise InputError(f"{column.name!r} does not hold numbers, so it has no range. Choose some of its values.")
        limits = [f"at {side} {end:g}" for side, end in (("least", low), ("most", high)) if end is not None]
        numbers = column.numbers.values
        inside = (numbers >= (-np.inf if low is None else low)) & (numbers <= (np.inf if high is None else high))
        rules[f"{column.name} is {' and '.join(limits) or 'known'}"] = inside & ~np.isin(numbers, column.missing_codes)
    for rule, inside in rules.items():
        outside = roster.exclude(~inside, f"is outside the rows where {rule}")
        roster.notes.append(Note(f"Only rows where {rule} are used; {count(outside.sum(), 'row')} left out."))
    if not roster.kept.any():
        raise InputError(f"No row is left where {listing(rules)}. Widen the subgroup.")
    return " and ".join(rules)


def exclude_faults(roster: Roster, follow_up: FollowUp, time_words: str) -> None:
    """Leave out rows with no outcome, unless there are so many that the file is being misread."""
    faults = follow_up.faults[roster.kept]
    for fault, share, advice in (
        (BAD_TIME, 0.1, "Write each as a plain number or a full date, or name it as a missing code"),
        (NEGATIVE, 0.2, "Check the columns chosen, and the order of day and month"),
    ):
        rows = roster.kept & (follow_up.faults == fault)
        if rows.sum() > max(2, share * len(faults)):
            raise Question(
                f"{time_words} {fault} in {count(rows.sum(), 'row')}: {roster.named(rows)}. {advice}.", "time"
            )
    known = roster.kept & (follow_up.faults != NO_STATUS)
    lost = [follow_up.faults[known & (follow_up.event == flag)] != "" for flag in (True, False)]
    for group, other, who in zip(lost, lost[::-1], ("with", "without"), strict=True):
        if group.sum() > 2 and group.mean() > 0.4 + other.sum() / max(len(other), 1):
            raise Question(
                f"{time_words} is missing for {group.sum():,} of the {len(group):,} rows {who} the event, and leaving "
                "them out would bias every result. Fill it in, or choose a time of the event and one of last contact.",
                "time",
            )
    for fault in (NO_STATUS, BAD_TIME, NO_TIME, NEGATIVE, NO_ENTRY, EARLY_EXIT):
        if (rows := roster.exclude(follow_up.faults == fault, fault)).any():
            text = f"{count(rows.sum(), 'row')} left out, as {'it' if rows.sum() == 1 else 'each'} {fault}"
            events = f" Of them, {had:,} had the event." if (had := follow_up.event[rows].sum()) else ""
            roster.notes.append(Note(f"{text}: {roster.named(rows)}.{events}", "warning"))
    if not roster.kept.any():
        raise Question("No row has both a time and a status. Check the columns chosen for them.", "time")


def check_intervals(table: Table, roster: Roster, choices: Choices) -> None:
    """Rows that run from a start to a stop need methods for late entry and changing predictors."""
    starts, stops = (
        [
            column
            for column in table.named(key)
            if column.kind == "number" and not any(n.has("date") for n in column.names)
        ]
        for key in ("interval_start", "interval_stop")
    )
    late = [column for column in starts if np.nanmax(column.numbers.values) > 0]
    if late and stops and not choices.time:
        raise Question(
            f"The rows run from {late[0].name!r} to {stops[0].name!r}. Such start/stop rows, for late entry or "
            "predictors that change, cannot be analysed here. Give one row a patient, with the predictors at time "
            "zero; or, if these are just the two ends of follow-up, choose them as the start and the time.",
            "time",
        )
    if late and not choices.entry and late[0].name != choices.start and late[0].name not in choices.time:
        text = f"{late[0].name!r} may be a time of late entry, but everyone is counted as at risk from time zero."
        roster.notes.append(Note(text, "warning"))
