"""How much each part of the forest counts, learned from the predictions for patients left out."""

from typing import NamedTuple

import numpy as np

# The parts: the Cox model, the plain grove, the grove on what the Cox model leaves, and each grove's change over time.
USUAL = np.array([0.4, 0.7, 0.15, 0.5, 0.2])
DEVIATION = np.array([0.1, 0.1, 0.5, 0.3, 0.5])
TRADE = np.array([0.35, -0.35, 0.0, 0.0, 0.0])  # the first two see much the same, so one gains what the other loses
LEAST = np.array([0.02, 0.02, 0.0, 0.0, 0.0])  # so that patients can always be ranked
MAX_STEPS = 8


class Blend(NamedTuple):
    """A row for each fold, learned without it, and a last row learned from everyone."""

    weights: np.ndarray  # by part
    levels: np.ndarray  # by stretch: added to the log hazard

    @classmethod
    def fit(cls, parts: np.ndarray, observed: np.ndarray, expected: np.ndarray, folds: np.ndarray) -> "Blend":
        """Poisson regression with a normal prior and no negative weight.

        `parts` is parts by stretches by patients. The events are patients by stretches.
        """
        observed, expected = (np.ascontiguousarray(events.T, np.float32) for events in (observed, expected))
        precision = np.linalg.inv(np.diag(DEVIATION**2) + np.outer(TRADE, TRADE))
        weights, events, flat = USUAL, observed.sum(axis=1), parts.reshape(len(parts), -1)
        seen = flat @ observed.ravel()
        for count in range(MAX_STEPS):
            fitted = expected * np.exp(weights.astype(np.float32) @ flat).reshape(expected.shape)
            scale = events / fitted.sum(axis=1).clip(1e-30)
            fitted *= scale[:, None]
            weighted = parts * fitted
            means = weighted.sum(axis=2) / events
            information = weighted.reshape(flat.shape) @ flat.T - (means * events) @ means.T + precision
            step = np.linalg.solve(information, seen - means @ events - precision @ (weights - USUAL))
            if (weights + step < LEAST).any():
                step = LEAST + nearest_not_negative(weights + step - LEAST, information) - weights
            if step @ information @ step < 0.05 or count == MAX_STEPS - 1:
                break
            weights = weights + step / max(1, 2 * np.abs(step).max())

        residual = observed - fitted
        scores = np.einsum("jki,ki->ji", parts, residual) - means @ residual
        by_fold = np.array([np.bincount(folds, each, folds.max() + 2) for each in scores]).T
        free = weights > LEAST + 1e-9
        change = np.zeros(by_fold.shape)
        change[:, free] = -by_fold[:, free] @ np.linalg.inv(information[free][:, free])
        change = np.maximum(change, LEAST - weights)
        return cls(weights + change, np.log(scale) - change @ means)

    def log_ratios(self, parts: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """Patients by stretches."""
        return np.einsum("jki,ij->ik", parts, self.weights[folds]) + self.levels[folds]


def nearest_not_negative(point: np.ndarray, metric: np.ndarray) -> np.ndarray:
    """Try every set of coordinates at zero. With so few, that is quicker than importing a solver."""
    free = (np.arange(2 ** len(point))[:, None] >> np.arange(len(point))) & 1
    systems = np.where(free[:, :, None] & free[:, None], metric, np.eye(len(point)))
    tried = np.linalg.solve(systems, (free * (metric @ point))[:, :, None])[:, :, 0].clip(0)
    return tried[np.einsum("ij,jk,ik->i", tried - point, metric, tried - point).argmin()]
