"""The log odds that an outcome does not come from the cohort's own model.

An outcome is either sound or spoiled in one of a few ways, and each way gives it a likelihood. EM fits the sound
patients' model and how common each way is in this cohort, so that outliers neither mask one another nor bend the fit.
"""

from typing import NamedTuple

import numpy as np

from survcore.outliers.royston_parmar import Observed, SmoothHazard, Terms, capped_exp
from survcore.runtime import in_steps
from survcore.stats.arrays import chunks

WAYS = ("time", "status", "risk")
ENTRY_PRIOR = (0.005, 0.006)  # the expected share of records with a wrong time or status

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
DROPOUT = 0.02  # the least hazard of any other ending, relative to the event's: anyone can be lost to follow-up
ROUNDS = 6
LARGE, ROUNDS_IF_LARGE = 20_000, 3
RIDGE = 0.5
EVENT, CENSORED, COMPETING = range(3)


class Mixture(NamedTuple):
    """For each patient in time order."""

    log_odds: np.ndarray
    way: np.ndarray  # the position in WAYS of the likeliest way to be spoiled
    risk: np.ndarray  # the log hazard ratio among sound patients
    held_out_risk: np.ndarray  # the same, from a fit without this patient
    variance: np.ndarray  # of that
    log_baseline: np.ndarray  # the log cumulative hazard at their own time, for a risk of zero


class _Sound(NamedTuple):
    """The sound patients' hazard of each ending. Those of censoring and of a competing event may follow their risk."""

    event: SmoothHazard
    others: tuple[SmoothHazard, ...]

    def log_likelihood(self, log_time: np.ndarray, ending: np.ndarray, risk: np.ndarray) -> np.ndarray:
        total, event_rate = self.event.baseline(log_time)
        exposure, rate = capped_exp(total + risk), event_rate
        for own, hazard in enumerate(self.others, 1):
            total, other_rate = hazard.baseline(log_time)
            exposure += capped_exp(total + hazard.beta[0] * risk)
            rate = np.where(ending == own, np.logaddexp(other_rate, event_rate + np.log(DROPOUT)), rate)
        return rate + np.array([1, *(hazard.beta[0] for hazard in self.others)])[ending] * risk - exposure


def fit_mixture(terms: Terms) -> Mixture:
    outcome, n = terms.outcome, len(terms.x)
    time = outcome.time
    log_time = np.log(np.maximum(time, time[time > 0].min(initial=time[-1] or 1.0) / 2))
    ending = np.select([outcome.event, outcome.ended], [EVENT, COMPETING], CENSORED)
    others = [SmoothHazard.guess(log_time, ending == own, np.zeros(1)) for own in range(1, max(ending.max(), 1) + 1)]
    sound = _Sound(SmoothHazard.guess(log_time, outcome.event, terms.beta / 2), tuple(others))
    weight, rounds = _first_weights(terms, log_time), ROUNDS if n <= LARGE else ROUNDS_IF_LARGE
    shares = prior = np.r_[ENTRY_PRIOR, RISK_PRIOR]
    joint = np.empty((1 + len(prior), n))
    for count in in_steps(range(rounds)):
        events = Observed(log_time, outcome.event, terms.x, weight, terms.splines)
        for _ in range(1 if count else 4):
            hazard = sound.event.improve(events, terms.penalty + RIDGE)
            risk = terms.x @ hazard.beta + terms.splines
            others = [
                other.improve(Observed(log_time, ending == own, risk[:, None], weight), np.array([4.0]))
                for own, other in enumerate(sound.others, 1)
            ]
            sound = _Sound(hazard, tuple(others))
        judged, variance = risk, np.zeros(n)
        if count == rounds - 1:
            own_part, variance = hazard.leave_out(events, terms.penalty + RIDGE)
            judged = risk - own_part + terms.held_out_splines - terms.splines
        spread = max(np.sqrt(np.average(risk**2, weights=weight)), 0.5)
        for rows in chunks(n, 8 * len(RISK_GRID)):
            patients = log_time[rows], ending[rows], judged[rows]
            joint[:, rows] = [
                _as_entered(sound, *patients, variance[rows]),
                _wrong_time(sound, *patients),
                _wrong_status(sound, *patients),
                *_other_risks(sound, *patients, spread),
            ]
        joint += np.log(np.r_[1 - shares.sum(), shares])[:, None]
        posterior = np.exp(joint - _log_sum(joint))
        weight = posterior[0] + 1e-300
        shares = ((posterior[1:].sum(axis=1) + PRIOR_PATIENTS * prior) / (n + PRIOR_PATIENTS)).clip(max=MAX_SHARE)
    by_way = np.vstack([joint[1 : len(WAYS)], _log_sum(joint[len(WAYS) :])])
    log_odds = _log_sum(by_way) - joint[0]
    return Mixture(log_odds, by_way.argmax(axis=0), risk, judged, variance, hazard.baseline(log_time)[0])


def _first_weights(terms: Terms, log_time: np.ndarray) -> np.ndarray:
    """Start without the plainest outliers, which would otherwise be fitted and then look sound."""
    low, middle, high = np.quantile(log_time, [0.15, 0.5, 0.85])
    far = np.maximum((log_time - middle) / max(high - middle, 0.3), (middle - log_time) / max(middle - low, 0.3)) > 3.5
    return ~far * np.where(terms.expected > 4, 0.1, 1)


def _as_entered(
    sound: _Sound, log_time: np.ndarray, ending: np.ndarray, risk: np.ndarray, variance: np.ndarray
) -> np.ndarray:
    """Averaged over the uncertainty of the patient's risk, by Gauss-Hermite's three points."""
    risks = risk + np.outer([-1, 0, 1], np.sqrt(3 * variance))
    return _log_sum(sound.log_likelihood(log_time, ending, risks) + np.log([[1 / 6], [2 / 3], [1 / 6]]))


def _wrong_time(sound: _Sound, log_time: np.ndarray, ending: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """The time is in another unit or, one time in ten, anything at all."""
    shifted = _log_sum(sound.log_likelihood(log_time - TIME_SHIFTS[:, None], ending, risk)) - np.log(len(TIME_SHIFTS))
    anything = 0.5 / (5 * np.pi * (1 + ((log_time - sound.event.origin) / 5) ** 2))
    return np.logaddexp(np.log(0.9) + shifted, np.log(0.1 * anything))


def _wrong_status(sound: _Sound, log_time: np.ndarray, ending: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """An event was entered as censored, or the reverse. A competing event explains itself."""
    return np.where(ending == COMPETING, -np.inf, sound.log_likelihood(log_time, 1 * (ending == EVENT), risk))


def _other_risks(
    sound: _Sound, log_time: np.ndarray, ending: np.ndarray, risk: np.ndarray, spread: float
) -> np.ndarray:
    """The log likelihood under each kind of other coefficients, integrated over a grid of log hazard ratios."""
    on_grid = sound.log_likelihood(log_time, ending, RISK_GRID[:, None])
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


def _log_sum(values: np.ndarray) -> np.ndarray:
    """The logarithm of the sum of exponentials, down the first axis."""
    peak = values.max(axis=0)
    return peak + np.log(np.exp((values - peak).clip(-100)).sum(axis=0))
