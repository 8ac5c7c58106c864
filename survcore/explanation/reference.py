"""The made-up patients that an explanation starts from."""

import numpy as np

from survcore.cohort.levels import SMALLEST_SHARED
from survcore.stats.chunks import chunks

N_REFERENCES = 32
GRAIN = 16  # parts of a standard deviation to which means are rounded


def reference_patients(values: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Reference patients by features, from training patients by features. `owners` gives each feature's predictor.

    Each predictor has the cohort's spread, as the means of groups of five or more patients in order. Predictors are
    then shuffled apart, so no row is anybody's.
    """
    reference = np.empty((N_REFERENCES, len(owners)), np.float32)
    n_features = np.bincount(owners)
    alone = np.flatnonzero(n_features[owners] == 1)
    for part in chunks(len(alone), len(values)):
        reference[:, alone[part]] = _group_means(np.sort(values[:, alone[part]], axis=0))
    for owner in np.flatnonzero(n_features > 1):
        levels = values[:, owners == owner]
        reference[:, owners == owner] = _group_means(levels[np.lexsort(levels.T)])
    shuffles = np.random.default_rng(0).random((len(n_features), N_REFERENCES)).argsort()
    return np.take_along_axis(reference, shuffles[owners].T, axis=0)


def _group_means(ordered: np.ndarray) -> np.ndarray:
    """Gaps come last in each column, and are left out. With too few patients for a group each, rows share groups."""
    known = (~np.isnan(ordered)).sum(axis=0)
    n_groups = (known // SMALLEST_SHARED).clip(1, N_REFERENCES)
    group = ((np.arange(N_REFERENCES)[:, None] + 0.5) * n_groups / N_REFERENCES).astype(int)
    first, stop = group * known // n_groups, (group + 1) * known // n_groups
    columns, sums = np.arange(ordered.shape[1]), np.zeros((len(ordered) + 1, ordered.shape[1]))
    np.cumsum(ordered, axis=0, dtype=float, out=sums[1:])
    means = (sums[stop, columns] - sums[first, columns]) / (stop - first)
    shared = np.abs(means - ordered[first, columns]) < 1e-6
    return np.where(shared, ordered[first, columns], np.round(means * GRAIN) / GRAIN)
