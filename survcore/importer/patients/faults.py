"""Rows without a usable outcome."""

import numpy as np

from survcore.cohort import Cell, Note
from survcore.cohort.reading import OutcomeRule
from survcore.cohort.wording import count
from survcore.importer.outcome.notes import time_words
from survcore.importer.outcome.rows import (
    BAD_TIME,
    EARLY_EXIT,
    FAULTS,
    IMPOSSIBLE,
    NEGATIVE,
    NO_ENTRY,
    NO_STATUS,
    UNCLEAR,
    RowOutcomes,
    impossible,
    read_clock,
)
from survcore.importer.patients.roster import Roster
from survcore.importer.questions import Question, quoted

# More rows than this with one fault show that the file is being misread.
_TOLERATED = {
    BAD_TIME: (0.1, "time", "Write each as a plain number or a full date, or name it as a missing code"),
    NEGATIVE: (0.2, "time", "Check the columns chosen, and the order of day and month"),
    NO_ENTRY: (0.2, "entry", "Write 0, or the start, for those who were followed from time zero"),
    EARLY_EXIT: (0.2, "entry", "The entry must be counted from the same zero as the time, and in its unit"),
}


def ask_about_unclear(roster: Roster, found: RowOutcomes, rule: OutcomeRule) -> None:
    """A date of death of "unknown" may well be a death."""
    if rule.unclear_event is None and (rows := roster.kept & (found.faults == UNCLEAR)).any():
        written = roster.sheet[rule.event].written.filter(rows).unique()[:5].to_pylist()
        raise Question(
            f"{rule.event!r} cannot be read in {count(rows.sum(), 'row')}, where it says {quoted(written)}: "
            f"{roster.named(rows)}. Did those patients have the event? It is best to correct the file.",
            "unclear_event",
            {
                "Yes: count it at their last contact": {"unclear_event": "event"},
                "No: they are censored": {"unclear_event": "censored"},
                "Not known: leave them out": {"unclear_event": "drop"},
            },
        )


def refuse_misreading(roster: Roster, found: RowOutcomes, rule: OutcomeRule) -> None:
    words = time_words(rule).replace("the", "The", 1)
    if not (faulty := roster.kept & (found.faults != "")).any():
        return
    for fault, (share, topic, advice) in _TOLERATED.items():
        if (rows := faulty & (found.faults == fault)).sum() > max(2, share * roster.kept.sum()):
            raise Question(f"{words} {fault} in {count(rows.sum(), 'row')}: {roster.named(rows)}. {advice}.", topic)
    known = roster.kept & ~np.isin(found.faults, [NO_STATUS, UNCLEAR])
    lost = [faulty[known & (found.event == flag)] for flag in (True, False)]
    for group, other, who in zip(lost, lost[::-1], ("with", "without"), strict=True):
        if group.sum() > 2 and group.mean() > 0.4 + other.sum() / max(len(other), 1):
            raise Question(
                f"{words} is missing for {group.sum():,} of the {len(group):,} rows {who} the event, and leaving "
                "them out would bias every result. Fill it in, or choose a time of the event and one of last contact.",
                "time",
            )


def exclude_faults(roster: Roster, found: RowOutcomes, rule: OutcomeRule) -> None:
    for fault in FAULTS if (found.faults != "").any() else ():
        if (rows := roster.exclude(found.faults == fault, fault)).any():
            text = f"{count(rows.sum(), 'row')} left out, as {'it' if rows.sum() == 1 else 'each'} {fault}"
            events = (
                f" Of them, {had:,} had the event." if fault != UNCLEAR and (had := found.event[rows].sum()) else ""
            )
            cells = _faulty_cells(roster, rows, fault, found, rule)
            example = f", such as {cells[0].value!r}" if fault == IMPOSSIBLE and cells else ""
            roster.notes.append(
                Note(f"{text}{example}: {roster.named(rows)}.{events}", "warning", f"{text}.{events}", cells)
            )
    if not roster.kept.any():
        raise Question("No row has both a time and a status. Check the columns chosen for them.", "time")


def _faulty_cells(
    roster: Roster, rows: np.ndarray, fault: str, found: RowOutcomes, rule: OutcomeRule
) -> tuple[Cell, ...]:
    """One cell a row: the likeliest to need correcting."""
    sheet, reason = roster.sheet, f"Left out, as it {fault}"
    if fault in (NO_STATUS, UNCLEAR, NO_ENTRY, EARLY_EXIT):
        return roster.cells(rows, sheet[rule.event if fault in (NO_STATUS, UNCLEAR) else str(rule.entry)], reason)
    names = np.where(found.event, rule.time[0], rule.time[min(1, len(rule.time) - 1)]).astype(object)
    if rule.start:
        starts = read_clock(sheet[rule.start], rule.clocks[rule.start])
        names[np.isnan(starts) | impossible(starts, rule)] = rule.start
    return tuple(cell for name in rule.clocks for cell in roster.cells(rows & (names == name), sheet[name], reason))
