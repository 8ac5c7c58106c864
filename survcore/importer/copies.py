"""Rows that copy one another."""

from itertools import chain

import numpy as np
import pandas as pd

from survcore.cohort.cohort import Note, Recipe
from survcore.cohort.wording import count
from survcore.importer.column import Column
from survcore.importer.follow_up import FollowUp
from survcore.importer.messages import Question
from survcore.importer.patients import Roster
from survcore.importer.roles import is_date
from survcore.importer.screening import is_identifier, reason_by_name
from survcore.importer.table import Table
from survcore.stats.keys import row_keys


def check_copies(table: Table, roster: Roster, follow_up: FollowUp, recipe: Recipe, choice: str | None) -> None:
    """Rows that are equal but for their number. A copy on both sides of a split flatters every score."""
    kept = np.flatnonzero(roster.kept)
    has_id = bool(recipe.id) and not (table[recipe.id].says("row_number") and table[recipe.id].kind == "number")
    outcome, profile = _keys(table, follow_up, recipe, kept)
    copies = np.zeros(len(roster.ids), bool)
    copies[kept] = pd.Series(row_keys([outcome, profile])).duplicated()
    if not (found := int(copies.sum())):
        return
    rows = count(found, "row")
    if choice == "drop":
        roster.exclude(copies, "is a duplicate of an earlier row")
        roster.notes.append(Note(f"{rows} left out as duplicates of earlier rows."))
    elif _beyond_chance(found, outcome, profile):
        if not (choice or has_id):
            raise Question(
                f"{rows} of {len(kept):,} duplicate an earlier row, more than chance explains, and no ID tells the "
                "patients apart. Copies make out-of-bag scores far too good.",
                "duplicates",
                {
                    "Drop the copies": {"duplicates": "drop"},
                    "Keep them: they are different patients": {"duplicates": "keep"},
                },
            )
        text = (
            f"{rows} kept that duplicate earlier rows: {roster.named(copies)}. If they are copies, scores are too good."
        )
        roster.notes.append(Note(text, "warning"))


def _keys(table: Table, follow_up: FollowUp, recipe: Recipe, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A number for each row's outcome, and one for the rest of the row."""
    later: list[Column] = []
    baseline: list[Column] = []
    for name, column in table.columns.items():
        if name != recipe.id and not (column.kind == "number" and is_identifier(column)):
            # Columns about the outcome go with it, or their agreement with it would look like more than chance.
            is_later = name in (recipe.event, *recipe.time) or is_date(column) or bool(reason_by_name(column))
            (later if is_later else baseline).append(column)
    return (
        row_keys(chain([follow_up.time[kept], follow_up.event[kept]], (column.codes[kept] for column in later))),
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
