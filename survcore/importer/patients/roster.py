"""Which rows are in the cohort, and why the others are not: they lie outside the subgroup, or lack a usable outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from survcore.cohort import Cell, Note
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.cohort.reading import OutcomeRule, Subgroup
from survcore.cohort.wording import count, listing
from survcore.importer.cells.column import Column, without
from survcore.importer.cells.sheet import Sheet
from survcore.importer.outcome.clocks import date_order, date_rule
from survcore.importer.outcome.roles import is_date
from survcore.importer.outcome.rows import (
    BAD_TIME,
    EARLY_EXIT,
    NEGATIVE,
    NO_ENTRY,
    NO_STATUS,
    UNCLEAR,
    RowOutcomes,
    impossible,
    read_clock,
)
from survcore.importer.questions import Question, quoted
from survcore.runtime import InputError

MOST_CELLS = 20_000  # that one note lists
# A larger share of the rows than this with one fault shows that the file is being misread.
_TOLERATED = {
    BAD_TIME: (0.1, "time", "Write each as a plain number or a full date, or name it as a missing code"),
    NEGATIVE: (0.2, "time", "Check the columns chosen, and the order of day and month"),
    NO_ENTRY: (0.2, "entry", "Write 0, or the start, for those who were followed from time zero"),
    EARLY_EXIT: (0.2, "entry", "The entry must be counted from the same zero as the time, and in its unit"),
}


@dataclass
class Roster:
    """A sheet's rows with their IDs, and the notes that name patients."""

    sheet: Sheet
    id_column: Column | None
    ids: np.ndarray
    reasons: np.ndarray  # why each row is left out, or ""
    notes: list[Note]
    kept: np.ndarray

    @classmethod
    def of(cls, sheet: Sheet, id_name: str) -> "Roster":
        """Every row is in at first. A row without an ID is a patient of its own."""
        if id_name:
            column = sheet[id_name]
            ids = column.as_ids.to_numpy(copy=True)
            blank = pd.isna(ids)
            ids[blank] = [f"(row {row})" for row in sheet.rows[blank]]
            told = f"Patients are identified by {column.name!r}."
        else:
            column, blank = None, False
            ids = np.arange(1, len(sheet) + 1).astype(str).astype(object)
            told = "No column identifies the patients, so they are numbered in the order of their rows."
        roster = cls(sheet, column, ids, np.full(len(ids), "", object), [Note(told)], np.ones(len(ids), bool))
        roster.warn(blank, column, "Without an ID, so counted as one patient a row")
        return roster

    def exclude(self, rows: np.ndarray, reason: str) -> np.ndarray:
        """Leave these rows out, and return those of them that were still in."""
        rows = rows & self.kept
        self.reasons = np.where(rows, reason, self.reasons)
        self.kept = self.kept & ~rows
        return rows

    def drop(self, rows: np.ndarray, reason: str, name: str) -> None:
        """Leave these rows out with a warning, which lists their cells in this column for correction."""
        self.warn(rows, self.sheet[name], f"Left out, as the row {reason}")
        self.exclude(rows, reason)

    def tell(self, text: str, *more: Any) -> None:
        """Keep a `Note`."""
        self.notes.append(Note(text, *more))

    def named(self, rows: np.ndarray) -> str:
        return f"ID {listing(pd.unique(self.ids[rows]))}"

    def cells(self, rows: np.ndarray, column: Column | None, reason: str) -> tuple[Cell, ...]:
        places = np.flatnonzero(rows)[:MOST_CELLS]
        values = column.written.take(places).to_pylist() if column else [""] * len(places)
        found = zip(self.sheet.rows[places].tolist(), self.ids[places], values, strict=True)
        return tuple(Cell(row, patient, column.name if column else "", value, reason) for row, patient, value in found)

    def warn(self, rows: np.ndarray, column: Column | None, problem: str, consequence: str = "") -> None:
        """Keep a note about those of these rows that are in the cohort, if any are."""
        rows = rows & self.kept
        if rows.any():
            cells, safe = self.cells(rows, column, problem), f"{problem}: {count(rows.sum(), 'patient')}.{consequence}"
            example = f" The first has {cells[0].value!r} in {cells[0].column!r}." if cells[0].value else ""
            self.tell(f"{problem}: {self.named(rows)}.{consequence}{example}", "warning", safe, cells)

    def excluded(self) -> pd.DataFrame:
        """The rows that were left out, with those that the layout skipped."""
        own = pd.DataFrame({"row": self.sheet.rows, "id": self.ids, "reason": self.reasons})[~self.kept]
        skipped = pd.DataFrame([(row, "", why) for row, why in self.sheet.skipped.items()], columns=own.columns)
        return pd.concat([own, skipped.astype(own.dtypes)]).sort_values("row", kind="stable", ignore_index=True)


def rows_where(sheet: Sheet, where: Mapping[str, Sequence[str]]) -> np.ndarray:
    """The rows that have one of its values in each of these columns."""
    rows = np.ones(len(sheet), bool)
    for name, values in where.items():
        rows &= sheet[name].holds(sheet[name].levels_for(values))
    return rows


def restrict(roster: Roster, subgroup: Subgroup, judged_by: np.ndarray | slice = slice(None)) -> str:
    """Keep the subgroup, and return it in words that name no rare value.

    `judged_by` has, for each row, the row whose values decide.
    """
    sheet, rules = roster.sheet, {}
    for name, values in subgroup.where.items():
        column = sheet[name]
        levels = column.levels_for(values)
        words = [level if column.sizes()[level] >= SMALLEST_SHARED else "a rare value" for level in levels]
        rules[f"{column.name} is {' or '.join(dict.fromkeys(words or values))}"] = column.holds(levels)
    for name in subgroup.between:
        rules |= _range(sheet, name, subgroup)
    for rule, inside in rules.items():
        roster.exclude(~inside[judged_by], f"is outside the rows where {rule}")
    if not roster.kept.any():
        raise InputError(f"No row is left where {listing(rules)}. Widen the subgroup.")
    return " and ".join(rules)


def _range(sheet: Sheet, name: str, subgroup: Subgroup) -> dict[str, np.ndarray]:
    """A range of numbers or of dates in words, and the rows within it. Its last day counts whole."""
    column, ends = sheet[name], subgroup.between[name]
    dated = str in map(type, ends)
    if not (is_date(column) if dated else column.kind == "number"):
        raise InputError(f"{name!r} does not hold {'dates' if dated else 'numbers'}. Choose some of its values.")
    if dated:
        values = np.floor(read_clock(column, date_rule(column, date_order(sheet, [column], subgroup.date_order))))
        sides = "on or after {}", "on or before {}"
    else:
        values = without(column.numbers.values, subgroup.codes.get(name, ()))
        sides = "at least {:.12g}", "at most {:.12g}"
    inside, limits = ~np.isnan(values), []
    for side, compare, end in zip(sides, (np.greater_equal, np.less_equal), ends, strict=True):
        if end is not None:
            inside &= compare(values, date.fromisoformat(end).toordinal() if isinstance(end, str) else end)
            limits.append(side.format(end))
    return {f"{column.name} is {' and '.join(limits) or 'known'}": inside}


def exclude_faults(roster: Roster, found: RowOutcomes, rule: OutcomeRule, strict: bool = True) -> None:
    """Leave out the rows that have no usable outcome. If it is `strict`, many of them stop the reading."""
    unclear = roster.kept & (found.faults == UNCLEAR)
    if unclear.any() and rule.unclear_event is None:  # a date of death of "unknown" may well be a death
        written = roster.sheet[rule.event].written.filter(unclear).unique().to_pylist()
        raise Question(
            f"{rule.event!r} cannot be read in {count(unclear.sum(), 'row')}, where it says {quoted(written)}: "
            f"{roster.named(unclear)}. Did those patients have the event? It is best to correct the file.",
            "unclear_event",
            {
                "Yes: count it at their last contact": {"unclear_event": "event"},
                "No: they are censored": {"unclear_event": "censored"},
                "Not known: leave them out": {"unclear_event": "drop"},
            },
        )
    faults = found.faults
    if faults.any():
        if strict:
            _refuse_misreading(roster, found, rule)
        blamed = np.where(found.event, rule.time[0], rule.time[:2][-1]).astype(object)  # the column to correct
        if rule.start:
            starts = read_clock(roster.sheet[rule.start], rule.clocks[rule.start])
            blamed[np.isnan(starts) | impossible(starts, rule)] = rule.start
        blamed[np.isin(faults, [NO_ENTRY, EARLY_EXIT])] = rule.entry
        blamed[np.isin(faults, [NO_STATUS, UNCLEAR])] = rule.event
        for fault, name in sorted(set(zip(faults, blamed, strict=True))):
            if fault:
                roster.drop((faults == fault) & (blamed == name), fault, name)
    if not roster.kept.any():
        raise Question("No row has both a time and a status. Check the columns chosen for them.", "time")


def _refuse_misreading(roster: Roster, found: RowOutcomes, rule: OutcomeRule) -> None:
    """Stop if one fault is common, or if the times are lost mostly with the event or mostly without it."""
    words = f"The follow-up by {quoted(rule.clocks)}"
    for fault, (share, topic, advice) in _TOLERATED.items():
        rows = roster.kept & (found.faults == fault)
        if rows.sum() > max(2, share * roster.kept.sum()):
            raise Question(f"{words} {fault} in {count(rows.sum(), 'row')}: {roster.named(rows)}. {advice}.", topic)
    known = roster.kept & ~np.isin(found.faults, [NO_STATUS, UNCLEAR])
    for who, group in ("with", found.event), ("without", ~found.event):
        lost, others = found.faults[known & group] != "", found.faults[known & ~group] != ""
        if lost.sum() > 2 and lost.mean() > 0.4 + others.sum() / max(len(others), 1):
            raise Question(
                f"{words} is missing for {lost.sum():,} of the {len(lost):,} rows {who} the event, and leaving "
                "them out would bias every result. Fill it in, or choose a time of the event and one of last contact.",
                "time",
            )
