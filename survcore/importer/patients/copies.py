"""Rows that copy one another."""

from itertools import chain

import numpy as np
import pandas as pd

from survcore.cohort.cohort import Note
from survcore.cohort.reading import OutcomeRule, PatientRule
from survcore.cohort.wording import count
from survcore.importer.cells.column import Column
from survcore.importer.cells.sheet import Sheet
from survcore.importer.messages import Question
from survcore.importer.outcome.roles import is_date, time_role
from survcore.importer.outcome.rows import RowOutcomes
from survcore.importer.patients.roster import Roster
from survcore.importer.predictors.kinds import is_identifier
from survcore.stats.keys import row_keys


def serial_numbers(sheet: Sheet) -> tuple[str, ...]:
    return tuple(column.name for column in sheet.columns.values() if column.kind == "number" and is_identifier(column))


def check_copies(roster: Roster, found: RowOutcomes, outcome_rule: OutcomeRule, rule: PatientRule) -> None:
    """Rows that are equal but for their number. A copy on both sides of a split flatters every score."""
    kept, id_column = np.flatnonzero(roster.kept), roster.id_column
    has_id = id_column is not None and not (id_column.says("row_number") and id_column.kind == "number")
    outcome, profile = _keys(roster.sheet, found, outcome_rule, {rule.id, *rule.serial_numbers}, kept)
    copies = np.zeros(len(roster.ids), bool)
    copies[kept] = pd.Series(row_keys([outcome, profile])).duplicated()
    if not (n_copies := int(copies.sum())):
        return
    if rule.duplicates == "drop":
        roster.exclude(copies, "is a duplicate of an earlier row")
        roster.notes.append(Note(f"{count(n_copies, 'row')} left out as duplicates of earlier rows."))
    elif _beyond_chance(n_copies, outcome, profile):
        if not (rule.duplicates or has_id):
            raise Question(
                f"{count(n_copies, 'row')} of {len(kept):,} duplicate an earlier row, more than chance explains, and "
                "no ID tells the patients apart. Copies make out-of-bag scores far too good.",
                "duplicates",
                {
                    "Drop the copies": {"duplicates": "drop"},
                    "Keep them: they are different patients": {"duplicates": "keep"},
                },
            )
        note = roster.warning(
            copies, id_column, "Kept, but a duplicate of an earlier row", " If they are copies, scores are too good."
        )
        roster.notes += filter(None, [note])


def _keys(
    sheet: Sheet, found: RowOutcomes, rule: OutcomeRule, ignored: set[str], kept: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A number for each row's outcome, and one for the rest of the row."""
    later: list[Column] = []
    baseline: list[Column] = []
    for name, column in sheet.columns.items():
        if name not in ignored:
            # Columns about the outcome go with it, or their agreement with it would look like more than chance.
            is_later = name in rule.columns or column.heading.topic or column.says("after_baseline")
            is_later = is_later or is_date(column) or time_role(column).score > 0
            (later if is_later else baseline).append(column)
    return (
        row_keys(chain([found.time[kept], found.event[kept]], (column.codes[kept] for column in later))),
        row_keys(chain([np.zeros(len(kept))], (column.codes[kept] for column in baseline))),
    )


def _beyond_chance(found: int, outcome: np.ndarray, profile: np.ndarray) -> bool:
    """Compare with the duplicates that arise when outcomes are dealt to profiles at random."""
    n, random = len(outcome), np.random.default_rng(0)
    pairs = [float((sizes * (sizes - 1)).sum()) / 2 for sizes in (np.bincount(outcome), np.bincount(profile))]
    dealt = np.mean([n - 1 - row_keys([random.permutation(outcome), profile]).max() for _ in range(5)])
    # Doubled, since outcomes do depend on profiles. The bound is Chernoff's, on a Poisson count.
    expected = 2 * min(pairs[0] * pairs[1] / (n * (n - 1) / 2), dealt + 1)
    return bool(found > expected and found - expected + found * np.log(expected / found) < np.log(0.01))
