"""Risk scores for the training patients that leaving out has not bent.

Leaving a patient out moves their prediction against their own outcome, so of two like patients the one who did worse
gets the lower risk. Here each patient is instead placed among the same reference patients, all predicted without that
patient, and takes the whole forest's risk at that place.
"""

import numpy as np

from survcore.stats.arrays import row_keys

MAX_REFERENCES = 64
ROUNDING = 1e-6


def choose_references(values: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """Training rows with distinct predictors, evenly spread over the forest's `risk`. Any large group has one."""
    keys = row_keys(values.T)
    firsts = np.unique(keys, return_index=True)[1]
    if len(firsts) <= MAX_REFERENCES:
        return firsts
    spread = np.argsort(risk, kind="stable")[np.linspace(0, len(risk) - 1, MAX_REFERENCES).round().astype(int)]
    return firsts[np.unique(keys[spread])]


def place_among(own: np.ndarray, others: np.ndarray, risks: np.ndarray) -> np.ndarray:
    """`others` is patients by references, on the scale of `own`. `risks` are the whole forest's for the references."""
    others, risks, rows = np.sort(others, axis=1), np.sort(risks), np.arange(len(own))
    below, reached = ((others < own[:, None] * (1 + side * ROUNDING)).sum(axis=1) for side in (-1, 1))
    low, high = (others[rows, place.clip(0, len(risks) - 1)] for place in (below - 1, below))
    between = below - 1 + ((own - low) / (high - low).clip(1e-300)).clip(0, 1)
    place = np.where(reached > below, (below + reached - 1) / 2, between)
    # Beyond the references, a score keeps its order by a small part of its distance from the nearest.
    beyond = np.where(reached == 0, own / others[:, 0].clip(1e-300) - 1, 0) * risks[0]
    beyond += np.where(below == len(risks), 1 - others[:, -1] / own.clip(1e-300), 0) * (1 - risks[-1])
    return np.interp(place, np.arange(len(risks)), risks) + beyond / 10
