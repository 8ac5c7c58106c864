"""A proportional-hazards model with a smooth baseline, which gives every time a density.

As in Royston and Parmar's models, the log cumulative hazard is a spline in log time, here of straight pieces.
A penalty on its bends draws it towards a Weibull model where events are few.
"""

from dataclasses import dataclass, replace

import numpy as np

from survcore.runtime import Progress
from survcore.stats.chunks import gram

MAX_PIECES = 6
EVENTS_PER_PIECE = 20
BEND = 0.2  # the prior deviation of a change of slope, relative to the slope
MAX_LOG_HAZARD = 30.0


@dataclass(frozen=True)
class SmoothHazard:
    knots: np.ndarray  # log times; the first and last are infinite
    origin: float
    level: float  # the log cumulative hazard at the origin
    slopes: np.ndarray
    beta: np.ndarray

    @classmethod
    def guess(cls, log_time: np.ndarray, happened: np.ndarray, beta: np.ndarray) -> "SmoothHazard":
        """A Weibull model with about the right middle and spread."""
        own = log_time[happened] if happened.any() else log_time
        pieces = int(np.clip(happened.sum() // EVENTS_PER_PIECE, 2, MAX_PIECES))
        knots = np.unique(np.quantile(own, np.linspace(0.1, 0.9, pieces - 1) if pieces > 2 else 0.5))
        low, middle, high = np.quantile(log_time, [0.2, 0.5, 0.8])
        slopes = np.full(len(knots) + 1, 1 / np.clip((high - low) / 2, 0.5, 4))
        return cls(np.r_[-np.inf, knots, np.inf], middle, np.log((happened.mean() + 0.001) / 2), slopes, beta)

    def baseline(self, log_time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At a risk of zero, the logarithms of the cumulative hazard and of the hazard per unit of log time."""
        piece = self._piece(log_time)
        anchors = self.knots[1:].copy()
        anchors[-1] = self.knots[-2]
        heights = self.level + self._basis(anchors) @ self.slopes
        cumulative = heights[piece] + self.slopes[piece] * (log_time - anchors[piece])
        return cumulative, cumulative + np.log(self.slopes)[piece]

    def improve(
        self,
        log_time: np.ndarray,
        happened: np.ndarray,
        x: np.ndarray,
        penalty: np.ndarray,
        weight: np.ndarray,
        progress: Progress | None = None,
    ) -> "SmoothHazard":
        """One Newton step on the weighted likelihood, with the ridge `penalty` on the coefficients of `x`."""
        size = len(self.slopes)
        slopes = slice(1, 1 + size)
        design = np.column_stack([np.ones(len(x)), self._basis(log_time), x])
        # Half an event in each piece, against a small pull downwards, keeps its slope positive and finite.
        events = np.bincount(self._piece(log_time), weight * happened, size) + 0.5
        linear = (weight * happened) @ design
        linear[slopes] -= 0.5
        ridge = np.diag(np.r_[0.01, np.zeros(size), penalty])
        bends = np.diff(np.eye(size), axis=0) / (BEND * (self.slopes[1:] + self.slopes[:-1]) / 2)[:, None]
        ridge[slopes, slopes] = bends.T @ bends

        def evaluate(theta: np.ndarray) -> tuple[float, np.ndarray]:
            expected = weight * np.exp(np.minimum(design @ theta, MAX_LOG_HAZARD))
            fit = linear @ theta + events @ np.log(theta[slopes]) - expected.sum()
            return fit - theta @ ridge @ theta / 2, expected

        theta = np.r_[self.level, self.slopes, self.beta]
        value, expected = evaluate(theta)
        gradient, information = linear - expected @ design - ridge @ theta, gram(design, expected, progress) + ridge
        gradient[slopes] += events / self.slopes
        information[slopes, slopes] += np.diag(events / self.slopes**2)
        step = np.linalg.lstsq(information, gradient, rcond=1e-14)[0]
        for length in 0.5 ** np.arange(20):
            trial = theta + length * step
            if (trial[slopes] > 0).all() and evaluate(trial)[0] >= value:
                return replace(self, level=trial[0], slopes=trial[slopes], beta=trial[1 + size :])
        return self

    def _piece(self, log_time: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.knots[1:-1], log_time)

    def _basis(self, log_time: np.ndarray) -> np.ndarray:
        """How much of each piece lies between the origin and each time."""
        low, high = self.knots[:-1], self.knots[1:]
        return np.clip(log_time[:, None], low, high) - np.clip(self.origin, low, high)
