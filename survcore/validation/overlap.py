"""Which patients of a validation file were also trained on. Scoring them would flatter every model."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from survcore.cohort import Cohort, Encoder
from survcore.cohort.wording import count
from survcore.importer import NewPatients
from survcore.runtime import InputError
from survcore.stats.keys import row_keys

RARE = 0.01


class ExternalPatients(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    notes: tuple[str, ...]


def external_patients(cohort: Cohort, new: NewPatients) -> ExternalPatients:
    """The new patients who can be scored."""
    if new.y is None or not new.has_outcome.any():
        raise InputError("The new patients have no outcomes, so they cannot be scored.")
    X, y = new.X[new.has_outcome], new.y[new.has_outcome]
    if (seen := seen_in_training(cohort, new.ids[new.has_outcome], X, y)).all():
        raise InputError("These are the cohort's own patients, so they cannot validate it. Upload other patients.")
    note = f"Not scored, being in the cohort too: {count(seen.sum(), 'patient')}."
    return ExternalPatients(X[~seen], y[~seen], (note,) if seen.any() else ())


def seen_in_training(cohort: Cohort, ids: np.ndarray, X: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    """The new patients who share their predictors with one in the cohort, where chance does not explain it.

    IDs may be row numbers or new pseudonyms, and follow-up may have been extended, so neither has to agree. Matches
    of the outcome too are judged first, since chance explains fewer of them.
    """
    encoder, n = Encoder.fit(cohort.X), len(cohort)
    # Single precision, since a number may have passed through another format.
    codes = np.vstack([encoder.codes(cohort.X), encoder.codes(X)]).astype(np.float32)
    profile, both = row_keys(codes.T), np.concatenate([cohort.y, y])
    record = row_keys([profile, both["time"].astype(np.float32), both["event"]])
    namesakes = pd.Index(cohort.ids).get_indexer(ids)
    shared, seen = namesakes >= 0, np.zeros(len(ids), bool)
    for keys in record, profile:
        known, new = keys[:n], keys[n:]
        twins = np.bincount(known)[known] - 1  # how often the cohort's own patients match tells the chance
        if shared.any() and twins.mean() < 0.05 * n and np.mean(known[namesakes[shared]] == new[shared]) >= 0.9:
            seen |= shared  # the two files mean the same patients by their IDs
        matched, chance = np.isin(new, known), np.mean(twins > 0)
        if chance <= RARE or _far_beyond(chance, matched[~seen]):
            seen |= matched
    return seen


def _far_beyond(chance: float, matched: np.ndarray) -> bool:
    """Doubled, since patients from elsewhere may have the cohort's commonest values more often."""
    return bool(matched.any() and bdtrc(matched.sum() - 1, len(matched), min(1, 2 * chance)) < RARE)
