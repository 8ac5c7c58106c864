"""Shapley values of the move from reference patients to one patient, a predictor at a time."""

from collections.abc import Callable

import numpy as np
from scipy.special import comb

MOST_ENUMERATED = 6  # players; beyond this, orders are drawn
STEPS = 20  # orders are drawn until a reference patient has taken about this many steps each way

Worth = Callable[[np.ndarray], np.ndarray]
"""From reference patients by coalitions by players, true where a player has the patient's value, to each one's risk."""


def shapley_values(worth: Worth, n_players: int, n_references: int, seed: int) -> np.ndarray:
    """They add up to the patient's risk less the mean of the reference patients', whether enumerated or drawn."""
    if n_players <= MOST_ENUMERATED:
        return by_enumeration(worth, n_players, n_references)
    return by_orders(worth, n_players, n_references, max(1, STEPS // n_players), seed)


def by_enumeration(worth: Worth, n_players: int, n_references: int) -> np.ndarray:
    coalitions = (np.arange(2**n_players)[:, None] >> np.arange(n_players) & 1).astype(bool)
    worths = worth(np.broadcast_to(coalitions, (n_references, *coalitions.shape))).mean(axis=0)
    others = coalitions.sum(axis=1, keepdims=True) - coalitions
    return worths @ (np.where(coalitions, 1, -1) / (n_players * comb(n_players - 1, others)))


def by_orders(worth: Worth, n_players: int, n_references: int, n_pairs: int, seed: int) -> np.ndarray:
    """Each reference patient has orders of its own. Each is also walked backwards, so that pairs of players that
    interact are credited exactly."""
    turns = np.random.default_rng(seed).random((n_references, n_pairs, n_players)).argsort()
    turns = np.concatenate([turns, n_players - 1 - turns], axis=1)
    coalitions = turns[:, :, None] < np.arange(n_players + 1)[:, None]
    worths = worth(coalitions.reshape(n_references, -1, n_players)).reshape(coalitions.shape[:3])
    return np.take_along_axis(np.diff(worths), turns, axis=2).mean(axis=(0, 1))
