"""The combined score: the log odds that a record does not come from the cohort's own model.

A record is either sound or spoiled in one of a few ways, and each way gives it a likelihood. EM fits the sound
patients' model and how common each way is in this cohort, so that outliers neither mask one another nor bend the fit.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from survcore.outliers.odd_values import OddValues
from survcore.outliers.smooth_hazard import MAX_LOG_HAZARD, SmoothHazard
from survcore.runtime import Progress, span
from survcore.stats.chunks import chunks
from survcore.stats.cox import CoxFit

CAUSES = ("time", "status", "value", "risk")
ENTRY_PRIOR = (0.005, 0.006, 0.007)  # the expected share of records with a wrong time, status or value

# A patient may follow other coefficients. Their log hazard ratio is then a multiple of the model's, plus noise in
# units of the cohort's spread of risk: unrelated, reversed, steeper, or at an angle.
RISK_MULTIPLE, RISK_NOISE, RISK_PRIOR = np.array([
    (0, 0.3, 0.021),
    (-1, 0.5, 0.005), (-3, 1.5, 0.003), (-8, 4, 0.003),
    (3, 1.5, 0.003), (8, 4, 0.003),
    (0, 3, 0.003), (0, 8, 0.003),
]).T  # fmt: skip
RISK_GRID = 2 * np.sinh(np.linspace(-3.8, 3.8, 49))
TIME_SHIFTS = np.outer([1, -1], np.log([3, 7, 10, 12, 30.4, 52, 100, 365.25, 2000, 1e5])).ravel()

PRIOR_PATIENTS = 40  # the weight of the prior shares
MAX_SHARE = 0.06  # of one way: anything commoner is a fault of the model
DROPOUT = 0.02  # the least hazard of censoring, relative to the event's: anyone can be lost to follow-up
ROUNDS = 6
RIDGE = 0.5


class Mixture(NamedTuple):
    """For each patient in time order."""

    log_odds: np.ndarray
    cause: np.ndarray  # the position in CAUSES of the likeliest way to be spoiled
    log_hazard: np.ndarray  # the log cumulative hazard at their own time, were they sound


class _Sound(NamedTuple):
    """The sound patients' hazards of the event and of censoring. The latter may rise or fall with their risk."""

    event: SmoothHazard
    censoring: SmoothHazard

    def log_likelihood(self, log_time: np.ndarray, event: np.ndarray, risk: np.ndarray) -> np.ndarray:
        (total, rate), (lost_total, lost_rate) = self.event.baseline(log_time), self.censoring.baseline(log_time)
        lost_risk = self.censoring.beta[0] * risk
        exposure = _capped_exp(total + risk) + _capped_exp(lost_total + lost_risk)
        lost_rate = np.logaddexp(lost_rate, rate + np.log(DROPOUT))
        return np.where(event, rate + risk, lost_rate + lost_risk) - exposure


def fit_mixture(
    fit: CoxFit, odd: OddValues, corrected: Callable[[np.ndarray], np.ndarray], progress: Progress
) -> Mixture:
    """`corrected` gives, for any coefficients, how far correcting each patient's oddest value moves their risk."""
    x, (time, event) = fit.x, (fit.sets.time, fit.sets.event)
    log_time = np.log(np.maximum(time, time[time > 0].min(initial=time[-1] or 1.0) / 2))
    sound = _Sound(SmoothHazard.guess(log_time, event, fit.beta / 2), SmoothHazard.guess(log_time, ~event, np.zeros(1)))
    weight = _first_weights(fit, log_time, odd)
    shares = prior = np.r_[ENTRY_PRIOR, RISK_PRIOR]
    joint = np.empty((1 + len(prior), len(x)))
    for count in range(ROUNDS):
        start, middle, end = np.array([count, count + 0.5, count + 1]) / ROUNDS
        for _ in range(1 if count else 4):
            hazard = sound.event.improve(log_time, event, x, fit.penalty + RIDGE, weight, span(progress, start, start))
            risk = x @ hazard.beta
            sound = _Sound(hazard, sound.censoring.improve(log_time, ~event, risk[:, None], np.array([4.0]), weight))
        spread = max(np.sqrt(np.average(risk**2, weights=weight)), 0.5)
        moved = risk + corrected(hazard.beta)
        for rows in chunks(len(x), 8 * len(RISK_GRID), span(progress, middle, end)):
            patients = log_time[rows], event[rows], risk[rows]
            joint[:, rows] = [
                sound.log_likelihood(*patients),
                _wrong_time(sound, *patients),
                sound.log_likelihood(log_time[rows], ~event[rows], risk[rows]),
                sound.log_likelihood(log_time[rows], event[rows], moved[rows]) + odd.log_ratio[rows],
                *_other_risks(sound, *patients, spread),
            ]
        joint += np.log(np.r_[1 - shares.sum(), shares])[:, None]
        posterior = np.exp(joint - _log_sum(joint))
        weight = posterior[0] + 1e-300
        shares = ((posterior[1:].sum(axis=1) + PRIOR_PATIENTS * prior) / (len(x) + PRIOR_PATIENTS)).clip(max=MAX_SHARE)
    by_cause = np.vstack([joint[1 : len(CAUSES)], _log_sum(joint[len(CAUSES) :])])
    return Mixture(_log_sum(by_cause) - joint[0], by_cause.argmax(axis=0), sound.event.baseline(log_time)[0] + risk)


def _first_weights(fit: CoxFit, log_time: np.ndarray, odd: OddValues) -> np.ndarray:
    """Start without the plainest outliers, which would otherwise be fitted and then look sound."""
    low, middle, high = np.quantile(log_time, [0.15, 0.5, 0.85])
    far = np.maximum((log_time - middle) / max(high - middle, 0.3), (middle - log_time) / max(middle - low, 0.3)) > 3.5
    return ~far * np.where(fit.likelihood.expected > 4, 0.1, 1) / (1 + 0.02 * _capped_exp(odd.log_ratio))


def _wrong_time(sound: _Sound, log_time: np.ndarray, event: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """The time is in another unit or, one time in ten, anything at all."""
    shifted = _log_sum(sound.log_likelihood(log_time - TIME_SHIFTS[:, None], event, risk)) - np.log(len(TIME_SHIFTS))
    anything = 0.5 / (5 * np.pi * (1 + ((log_time - sound.event.origin) / 5) ** 2))
    return np.logaddexp(np.log(0.9) + shifted, np.log(0.1 * anything))


def _other_risks(sound: _Sound, log_time: np.ndarray, event: np.ndarray, risk: np.ndarray, spread: float) -> np.ndarray:
    """The log likelihood under each kind of other coefficients, integrated over a grid of log hazard ratios."""
    on_grid = sound.log_likelihood(log_time, event, RISK_GRID[:, None])
    peak = on_grid.max(axis=0)
    # Single precision is ample here, and its exponential is several times faster.
    likelihood = np.exp((on_grid - peak).clip(-40).astype(np.float32))
    grid, cell = RISK_GRID.astype(np.float32)[:, None], np.gradient(RISK_GRID).astype(np.float32)
    found = []
    for multiple, noise in zip(RISK_MULTIPLE, RISK_NOISE * spread + 0.15, strict=True):
        distance = (grid - (multiple * risk).astype(np.float32)) / np.float32(noise)
        density = np.exp(-0.5 * np.minimum(distance * distance, 80))
        found.append(cell @ (density * likelihood) / (cell @ density))
    return np.log(found) + peak


def _capped_exp(values: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(values, MAX_LOG_HAZARD))


def _log_sum(values: np.ndarray) -> np.ndarray:
    """The logarithm of the sum of exponentials, down the first axis."""
    peak = values.max(axis=0)
    return peak + np.log(np.exp((values - peak).clip(-100)).sum(axis=0))
