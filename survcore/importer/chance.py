"""Small statistics for screening columns. They are here because importing SciPy takes longer than reading a file.

The last axis is the patients, so that each takes one column or a stack of them.
"""

from math import lgamma

import numpy as np

_log_gamma = np.frompyfunc(lgamma, 1, 1)


class Order:
    """The order of the patients' times, or of any one column's values."""

    def __init__(self, values: np.ndarray) -> None:
        self._order = np.argsort(values)
        _, place, tied = np.unique(values, return_inverse=True, return_counts=True)
        self._n_up_to = np.cumsum(tied)[place]
        self._n_below = self._n_up_to - tied[place]

    def below(self, weights: np.ndarray) -> np.ndarray:
        """For each patient, the total weight of those who come strictly before."""
        return self._running(weights).take(self._n_below, -1)

    def ranks(self, among: np.ndarray) -> np.ndarray:
        """From 1, with ties averaged. Those of other patients mean nothing."""
        running = self._running(among)
        return (running.take(self._n_below, -1) + running.take(self._n_up_to, -1) + 1) / 2

    def expected_exits(self, exits: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Each patient's expected number of these exits, if everyone still followed were as likely to make one."""
        at_risk = among.sum(-1, keepdims=True) - self.below(among)
        return self._running(exits / np.maximum(at_risk, 1)).take(self._n_up_to, -1) * among

    def _running(self, weights: np.ndarray) -> np.ndarray:
        totals = np.zeros((*weights.shape[:-1], weights.shape[-1] + 1), np.result_type(weights, np.int32))
        np.cumsum(weights.take(self._order, -1), -1, out=totals[..., 1:])
        return totals


def ranks(values: np.ndarray) -> np.ndarray:
    return Order(values).ranks(np.ones(len(values), bool))


def total(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i", values, weights)


def correlation(x: np.ndarray, y: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
    """0 if either does not vary."""
    weights = np.ones(x.shape) if among is None else among.astype(float)
    size = np.maximum(weights.sum(-1), 1)
    x, y = ((values - (total(values, weights) / size)[..., None]) * weights for values in (x, y))
    spread = np.sqrt(total(x, x)) * np.sqrt(total(y, y))
    return total(x, y) / np.where(spread > 0, spread, np.inf)


def auc(places: np.ndarray, group: np.ndarray, n: np.ndarray) -> np.ndarray:
    """The chance that a member of the group has the higher rank, of `n` ranks."""
    size = group.sum(-1)
    return (total(places, group) / size - (size + 1) / 2) / (n - size)


def log_overlap(rows: np.ndarray, group: np.ndarray, n: np.ndarray | int) -> np.ndarray:
    """The log chance of just this overlap between two sets of `n` rows, were they unrelated; 0 if it is not large."""
    size, drawn, inside = group.sum(-1), rows.sum(-1), (rows & group).sum(-1)
    chance = log_choose(size, inside) + log_choose(n - size, drawn - inside) - log_choose(n, drawn)
    return np.where(inside * n > size * drawn, chance, 0)


def log_choose(n: np.ndarray | int, k: np.ndarray) -> np.ndarray:
    return np.asarray(_log_gamma(n + 1) - _log_gamma(k + 1) - _log_gamma(n - k + 1), float)
