"""How far the default forest's cumulative hazard may be from the truth.

Sampling error comes from the Cox model's covariance and the number of events so far. Smoothing leaves a bias too, which
cannot be measured, but grows with what the smoothers did find. The allowances for it were set by simulation.
"""

from typing import NamedTuple

import numpy as np

from survcore.stats.absolute_risk import Hazards
from survcore.stats.kaplan_meier import Z_95

SPLINES_MISS = 5.0  # times the variance in their two finest bends
TREES_MISS, TREES_POWER = 0.22, 0.42
MAX_SAMPLED = 500
WIDEST = 8.0


class Uncertainty(NamedTuple):
    events: np.ndarray  # by each of the baseline's times
    roughness: float  # the variance of the log hazard ratio that lies in the splines' finest bends
    correction: float  # the mean square by which the trees move a curve from the Cox model's, as an angle

    @classmethod
    def of(cls, forest: Hazards, cox: np.ndarray, events: np.ndarray, roughness: float) -> "Uncertainty":
        """`forest` and the log hazard ratios of `cox` are for the training patients, each left out."""
        rows = slice(None, None, 1 + len(cox) // MAX_SAMPLED)
        quartiles = forest.baseline.times[np.searchsorted(events, events[-1] * np.array([0.25, 0.5, 0.75]))]
        return cls(events, roughness, float(_moved(forest.part(rows), cox[rows], quartiles).mean()))

    def margins(self, forest: Hazards, cox: np.ndarray, variance: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Down and up, by patients, by times: 95% margins for the logarithm of the cumulative hazard."""
        events = np.r_[1, self.events][np.searchsorted(forest.baseline.times, times, "right")]
        sampling = Z_95 * np.sqrt(variance[:, None] + 1 / events + SPLINES_MISS * self.roughness)
        missed = TREES_MISS * (self.correction + _moved(forest, cox, times)) ** TREES_POWER / self.events[-1] ** 0.25
        hazard, sides = forest.at(times).clip(1e-12, 50), np.array([-1, 1])[:, None, None]
        middle = _angle(hazard)
        reach = np.sqrt((_angle(hazard * np.exp(sides * sampling.clip(max=WIDEST))) - middle) ** 2 + Z_95**2 * missed)
        limits = -2 * np.log(np.sin((middle - sides * reach).clip(1e-15, np.pi / 2)))
        return (sides * np.log(limits.clip(1e-300) / hazard)).clip(0, WIDEST)


def _angle(hazard: np.ndarray) -> np.ndarray:
    """The arcsine of the root of survival, on which an error is about as large near 0 and 1 as between."""
    return np.arcsin(np.exp(-hazard / 2))


def _moved(forest: Hazards, cox: np.ndarray, times: np.ndarray) -> np.ndarray:
    return (_angle(forest.at(times)) - _angle(Hazards.proportional(forest.baseline, cox).at(times))) ** 2
