"""Which patients of a validation file were also trained on. Scoring them would flatter every model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from survcore.cohort import Cohort, Encoder
from survcore.cohort.wording import count
from survcore.importer import NewPatients
from survcore.runtime import InputError
from survcore.stats.arrays import row_keys

BEYOND_CHANCE = 0.005
TELLING = 0.05  # predictors alone identify a patient only if a stranger matches this rarely
COUNTABLE = 20  # fewer patients with a twin are too few to give a rate


class ExternalPatients(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    notes: tuple[str, ...]  # they name nobody
    rows: np.ndarray  # their places in the file
    in_cohort: np.ndarray  # the IDs of those who seem to be in the cohort too
    warnings: tuple[str, ...]  # about how the file was read, which limit every score; they name nobody


def external_patients(
    cohort: Cohort, new: NewPatients, keep_matches: bool = False, refused: np.ndarray | np.bool_ = np.False_
) -> ExternalPatients:
    """The new patients who can be scored: with an outcome, not `refused` a risk, and not trained on."""
    rows = np.flatnonzero(new.has_outcome & ~refused)
    if new.y is None or not len(rows):
        raise InputError("The new patients have no outcomes, or no predictions for them, so they cannot be scored.")
    notes = []
    if n_refused := np.sum(new.has_outcome & refused):
        notes.append(f"Not scored, since Predict gives them no risk and says why: {count(n_refused, 'patient')}.")
    seen = seen_in_training(cohort, new.ids[rows], new.X.iloc[rows], new.y[rows])
    if seen.all() and not keep_matches:
        raise InputError("These are the cohort's own patients, so they cannot validate it. Upload other patients.")
    matches = count(seen.sum(), "patient")
    in_cohort = new.ids[rows[seen]]
    if seen.any() and keep_matches:
        notes.append(f"Scored on request, though seemingly in the cohort too, which flatters every model: {matches}.")
    elif seen.any():
        notes.append(f"Not scored, since their records match the cohort's more than chance explains: {matches}.")
        rows = rows[~seen]
    warnings = tuple(note.shareable for note in new.notes if note.level == "warning")
    return ExternalPatients(new.X.iloc[rows], new.y[rows], tuple(notes), rows, in_cohort, warnings)


def seen_in_training(cohort: Cohort, ids: np.ndarray, X: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    """The new patients who match one in the cohort, if there are more such matches than coincidence can give.

    IDs may be row numbers or new pseudonyms, and follow-up may have been extended, so neither has to agree. The
    strongest kind of match is judged first, and each later kind only among those still unexplained.
    """
    encoder = Encoder.fit(cohort.X)
    n = len(cohort)
    # Single precision, since a number may have passed through another format.
    predictors = list(np.vstack([encoder.codes(cohort.X), encoder.codes(X)]).astype(np.float32).T)
    ending = [np.r_[cohort.y["time"], y["time"]].astype(np.float32), np.r_[cohort.y["event"], y["event"]]]
    seen = _same_by_id(row_keys(predictors), pd.Index(cohort.ids).get_indexer(ids))
    for columns, highest_chance in ([*predictors, *ending], 0.5), (predictors, TELLING):
        keys = row_keys(columns)
        chance = _chance_of_a_twin([column[:n] for column in columns])
        matched = np.isin(keys[n:], keys[:n])
        if chance <= highest_chance and _far_beyond(chance, matched[~seen]):
            seen |= matched
    return seen


def _same_by_id(profiles: np.ndarray, namesakes: np.ndarray) -> np.ndarray:
    """Whoever shares an ID, if the two files mean the same patients by their IDs."""
    known, new = np.split(profiles, [len(profiles) - len(namesakes)])
    shared = namesakes >= 0
    alike = known[namesakes[shared]] == new[shared]
    # Against neighbours too, since two sorted files agree row by row.
    chance = max(np.mean(np.bincount(known)[known]) / len(known), np.mean(known == np.roll(known, 1)))
    return shared & (_far_beyond(chance, alike) and alike.mean() >= 0.9)


def _chance_of_a_twin(columns: Sequence[np.ndarray]) -> float:
    """How often a stranger would equal one of these patients in every column, erring high.

    It is the share of them who equal another. Once too few do to count, each further column is given only part of its
    power to tell patients apart, since it may partly repeat the others.
    """
    n = len(columns[0])
    keys = np.zeros(n, np.int64)
    bound = None
    for column in columns:
        if bound is not None:
            bound *= (np.sum(np.bincount(row_keys([column])) ** 2) / n**2) ** 0.75
        keys = row_keys([keys, column])
        twins = int(np.sum(np.bincount(keys)[keys] > 1))
        if bound is None and twins < COUNTABLE:
            bound = (twins + 6) / n
        if not twins and bound is not None and bound < 1e-12:
            break
    return max(twins / n, bound or 0.0)


def _far_beyond(chance: float, matched: np.ndarray) -> bool:
    """Doubled, since patients from elsewhere may have the cohort's commonest values more often."""
    return bool(matched.any() and bdtrc(matched.sum() - 1, len(matched), min(1, 2 * chance)) < BEYOND_CHANCE)
