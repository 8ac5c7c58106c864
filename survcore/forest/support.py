"""How far a patient's curve may be shown."""

from functools import partial

import numpy as np

from survcore.forest.plan import in_blocks
from survcore.forest.trees import Patients, Trees
from survcore.regression.features import without_gaps
from survcore.runtime import Progress
from survcore.stats.censoring_weights import LEAST_AT_RISK
from survcore.stats.outcome import Outcome

LEAVES_FOLLOWED = 0.25


def curve_ends(
    trees: Trees, outcome: Outcome, patients: Patients, n_jobs: int | None, progress: Progress | None
) -> np.ndarray:
    """The last time at which a quarter of the patient's leaves, and five of the whole cohort, still have follow-up.

    `outcome` is in the order of the trees' rows.
    """
    latest = np.sort(outcome.time)[-min(LEAST_AT_RISK, len(outcome))]
    by_leaf = np.r_[trees.over_leaves(np.maximum, outcome.time[trees.rows]).clip(max=latest), np.inf]
    ends = np.empty(len(patients.values))
    for block, found in in_blocks(partial(_ends, trees, by_leaf), patients, len(trees.root), n_jobs, progress):
        ends[block] = found
    return ends.clip(max=latest)


def _ends(trees: Trees, by_leaf: np.ndarray, patients: Patients) -> np.ndarray:
    leaves = trees.leaves(patients._replace(values=without_gaps(patients.values))).T
    place = ((1 - LEAVES_FOLLOWED) * (leaves >= 0).sum(axis=1)).astype(int)
    return np.sort(by_leaf[leaves], axis=1)[np.arange(len(leaves)), place]  # trees that do not count sort last
