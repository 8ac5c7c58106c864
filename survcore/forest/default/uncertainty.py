"""How far the default forest's cumulative hazard may be from the truth.

Sampling error comes from the Cox model's covariance and the number of events so far. Smoothing leaves a bias too, which
cannot be measured, but grows with what the smoothers did find in this cohort and near this patient. Each allowance is a
variance of the log cumulative hazard. Their sizes were chosen by simulation, for the least interval score (Gneiting and
Raftery 2007) that leaves no world under 90%. docs/reference/forest.md gives the coverage in other cohorts.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from survcore.regression.features import FARTHEST
from survcore.stats.absolute_risk import Hazards
from survcore.stats.kaplan_meier import Z_95
from survcore.stats.smooth_baseline import SmoothBaseline

USUAL_EVENTS = 200
COVARIANCE = 0.45  # share of the Cox model's posterior variance; the allowances take up the rest
RATIO, STEEPNESS, ROUGHNESS, LEFT_OVER, TREES = 0.4, 0.126, 0.169, 3.6, 0.238
EARLIEST = 0.1  # share of the events before which the trees' allowance grows no more
USUAL_LOSS = 1.4  # of log likelihood, by which trees that find nothing lose to the Cox model
IDLE_LEAN, USEFUL_LEAN = -0.67, 0.23
DOWNWARD = 1.09
WIDEST = 8.0


class Uncertainty(NamedTuple):
    """What the training cohort showed. Saved models hold these numbers."""

    constant: float  # the allowance for every patient
    trees: float  # it grows with what the trees add to the Cox model out of bag
    lean: float  # the band's middle lies this share of the trees' move beyond the curve; back, if they add nothing

    @classmethod
    def of(
        cls, parts: np.ndarray, blended: np.ndarray, observed: np.ndarray, expected: np.ndarray, roughness: float
    ) -> "Uncertainty":
        """All are out of bag, and as `Blend` has them. `roughness` is the variance in the splines' finest terms."""
        events, cox = float(observed.sum()), parts[0].T
        by_cox, by_blend = (_fitted(ratios, observed, expected) for ratios in (cox, blended))
        # A score test at the Cox model, of its own slope and of the grove that was grown on what it leaves.
        tested = parts[[0, 2]].transpose(0, 2, 1)
        tested = (tested - (tested * by_cox).sum(axis=1, keepdims=True) / by_cox.sum(axis=0)).reshape(2, -1)
        score, information = tested @ (observed - by_cox).ravel(), (tested * by_cox.ravel()) @ tested.T
        (own, shared), (_, other) = information + 1e-6 * np.eye(2)
        left_over = max(score[1] - score[0] * shared / own, 0) / np.sqrt(max(other - shared**2 / own, 1e-6))
        step = np.clip(score[0] / own, -1, 0.25)
        gain = np.sum(observed * np.log(by_blend / by_cox)) - (step * score[0] - step**2 * own / 2)

        constant = ROUGHNESS * roughness**0.35 + LEFT_OVER * left_over / events
        trees = np.sqrt(max(gain + USUAL_LOSS, 0) * USUAL_EVENTS) / events
        return cls(float(constant), float(trees), float(IDLE_LEAN + (USEFUL_LEAN - IDLE_LEAN) * expit(gain / 2 - 1)))

    def margins(
        self,
        hazards: Hazards,
        smooth: SmoothBaseline,
        of_cox: tuple[np.ndarray, np.ndarray, np.ndarray],
        times: np.ndarray,
        given: float | None,
    ) -> np.ndarray:
        """Down and up, by patients, by times: 95% margins for the logarithm of the cumulative hazard since `given`.

        `of_cox` holds the Cox model's log hazard ratio, its variance and its steepness, by patient.
        """
        cox, variance, steepness = of_cox
        so_far = smooth.events_since(given, hazards.baseline.times, times)
        total = smooth.events_since(given, hazards.baseline.times, np.array(np.inf))
        hazards = hazards.since(given)
        hazard = hazards.at(times).clip(1e-12)
        moved = np.log(hazard / Hazards.proportional(hazards.baseline, cox).at(times).clip(1e-12))
        own = COVARIANCE * variance + RATIO * np.abs(cox) / np.sqrt(total)
        own += STEEPNESS * steepness.clip(max=1) ** 0.6 * np.sqrt(USUAL_EVENTS / total)
        of_trees = TREES * self.trees / (2 * (so_far / total).clip(EARLIEST))
        reach = Z_95 * np.sqrt(own[:, None] + 1 / so_far + self.constant + of_trees)
        reach /= (hazard.clip(max=50) + 0.02) ** 0.08  # low risks are a little less sure, on this scale
        margins = np.array([DOWNWARD * reach - self.lean * moved, reach + self.lean * moved])
        return margins.clip(0.3 * reach).clip(max=WIDEST)


def steepness(values: np.ndarray, splines: np.ndarray) -> np.ndarray:
    """Each patient's sum of squared slopes, which is large near a threshold that a spline has smoothed.

    `values` is patients by features, and `splines` is those features by evenly spaced points of their range.
    """
    grid, total = np.linspace(-FARTHEST, FARTHEST, splines.shape[1]), np.zeros(len(values))
    for column, slopes in zip(values.T, np.gradient(splines, grid, axis=1), strict=True):
        total += np.nan_to_num(np.interp(column, grid, slopes**2))
    return total


def _fitted(log_ratios: np.ndarray, observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Expected events at these ratios, scaled to each interval's observed total."""
    fitted = expected * np.exp(log_ratios.clip(-30, 30)) + 1e-30
    return fitted * (observed.sum(axis=0) / fitted.sum(axis=0))
