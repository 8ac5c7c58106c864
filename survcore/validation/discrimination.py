"""How well risks order patients, and how to order patients whom different folds' models predicted."""

import numpy as np

from survcore.stats.concordance import Pairs, WeightedPairs, pairs_by_patient
from survcore.stats.ipcw import CensoringWeights
from survcore.stats.outcome import Outcome
from survcore.validation.estimates import Statistic

DIGITS = 12  # equal rows can leave a matrix product with risks that differ beyond these


def harrell_c(outcome: Outcome, risk: np.ndarray) -> Statistic:
    return _concordance([WeightedPairs(Pairs.wolbers(outcome), np.ones(len(risk)))], risk)


def uno_c(weights: CensoringWeights, horizon: float, risk: np.ndarray) -> Statistic:
    return _concordance(weights.uno_pairs(horizon), risk)


def _concordance(parts: list[WeightedPairs], risk: np.ndarray) -> Statistic:
    counts = [pairs_by_patient(pairs, risk[None], weight) for pairs, weight in parts]
    concordant, comparable = (np.sum(each, axis=0).ravel() for each in zip(*counts, strict=True))
    return Statistic(concordant.sum() / 2, concordant) / Statistic(comparable.sum() / 2, comparable)


def percentiles(values: np.ndarray) -> np.ndarray:
    """The share of values below each, with ties counted half."""
    _, rank, counts = np.unique(values.round(DIGITS), return_inverse=True, return_counts=True)
    return ((counts.cumsum() - counts / 2) / len(values))[rank]


def aligned(risk: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Each risk becomes the mean, over folds, of the risk at its percentile within its own fold.

    A fold that happens to do badly is predicted by a model of patients who did well, so pooled risks sort like
    patients backwards. After this, patients are ordered only by how they rank under one fitted model.
    """
    members = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
    if len(members) == 1:
        return risk
    places = np.empty(len(risk))
    for rows in members:
        places[rows] = percentiles(risk[rows])
    return np.mean([np.sort(risk[rows])[(places * len(rows)).astype(int)] for rows in members], axis=0)


def quantile_groups(values: np.ndarray, count: int) -> np.ndarray:
    """Each value's group among `count` of about equal size, from the lowest. Ties stay together.

    If ties leave only two groups, they are the first and the last.
    """
    groups = (count * percentiles(values)).astype(int)
    return (count - 1) * (groups > groups.min()) if len(np.unique(groups)) == 2 else groups
