"""From each cause's hazard to the absolute risk of an event (Aalen and Johansen), with limits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from survcore.runtime import InputError
from survcore.stats.arrays import chunks
from survcore.stats.cox import MAX_RISK, Baseline

MAX_STEPS = 128  # at which the two causes are weighed against each other
LARGE_JUMP = 0.02  # share of a cause's whole baseline
NUDGE = 0.01


class Hazards(NamedTuple):
    """One cause's hazard for each patient: a shared baseline, times a ratio in each stretch of follow-up."""

    baseline: Baseline
    ends: np.ndarray  # of the stretches; the last is not before the baseline's last step
    log_ratios: np.ndarray  # patients by stretches

    @classmethod
    def proportional(cls, baseline: Baseline, risk: np.ndarray) -> "Hazards":
        return cls(baseline, np.array([np.inf]), risk[:, None])

    def part(self, rows: slice | np.ndarray) -> "Hazards":
        return self._replace(log_ratios=self.log_ratios[rows])

    def accrued(self, times: np.ndarray) -> np.ndarray:
        """Stretches by times: the baseline's cumulative hazard within each."""
        bounds = np.r_[0, self.baseline.at(self.ends)][:, None]
        return self.baseline.at(times).clip(bounds[:-1], bounds[1:]) - bounds[:-1]

    def at(self, times: np.ndarray) -> np.ndarray:
        """The cumulative hazard, patients by times."""
        # Not a matrix product, which can round equal rows differently and so break their ties.
        return np.einsum("ik,kj->ij", np.exp(self.log_ratios.clip(-MAX_RISK, MAX_RISK)), self.accrued(times))


def as_times(times: ArrayLike) -> np.ndarray:
    found = np.atleast_1d(np.asarray(times, float))
    if found.ndim != 1 or np.isnan(found).any():
        raise InputError("The times must be a list of numbers with no gaps.")
    return found


def weighing_times(own: Hazards, other: Hazards) -> np.ndarray:
    """Evenly chosen steps of the two baselines, and both sides of each large jump, as coarse times have."""
    steps = np.union1d(own.baseline.times, other.baseline.times)
    even = np.linspace(0, len(steps) - 1, min(len(steps), MAX_STEPS)).round().astype(int)
    shares = sum(each.baseline.at(steps) / each.baseline.at(np.inf).clip(1e-300) for each in (own, other))
    jumps = np.flatnonzero(np.diff(shares, prepend=0) > LARGE_JUMP)
    return steps[np.unique(np.r_[even, jumps, (jumps - 1).clip(0)])]


def absolute_risk(own: Hazards, other: Hazards | None, times: np.ndarray) -> np.ndarray:
    """Patients by times: the chance of having had the first cause, which the `other` may forestall."""
    if other is None:
        risk = own.at(times)
        return np.negative(np.expm1(np.negative(risk, out=risk), out=risk), out=risk)
    steps = weighing_times(own, other)
    # Between two steps, the risk grows as the cause's baseline does.
    place, levels = np.searchsorted(steps, times).clip(max=len(steps) - 1), np.r_[0, own.baseline.at(steps)]
    to_come = (levels[place + 1] - own.baseline.at(times)) / np.diff(levels)[place].clip(1e-300)
    steps = steps[: place.max(initial=0) + 1]
    risk = np.empty((len(own.log_ratios), len(times)))
    for rows in chunks(len(risk), 8 * len(steps)):
        first = own.part(rows).at(steps)
        both = first + other.part(rows).at(steps)
        share = np.diff(first, prepend=0) / np.diff(both, prepend=0).clip(1e-300)
        gains = -np.diff(np.exp(-both), prepend=1) * share.clip(0, 1)
        risk[rows] = gains.cumsum(axis=1)[:, place] - gains[:, place] * to_come
    return risk.clip(0, 1, out=risk)


def conditional_risk(risk: np.ndarray, risk_by_then: np.ndarray, other_by_then: np.ndarray) -> np.ndarray:
    """The risk from then on, for those free of both events then. It is NaN for a patient who cannot be."""
    free = 1 - risk_by_then - other_by_then
    return ((risk - risk_by_then) / np.where(free > 1e-12, free, np.nan)).clip(0, 1)


def risk_given(own: Hazards, other: Hazards | None, times: np.ndarray, given: float | None = None) -> np.ndarray:
    """Patients by times: the absolute risk; with `given`, for those free of both events at that time."""
    if not given:
        return absolute_risk(own, other, times)
    risk = absolute_risk(own, other, np.r_[given, times])
    rival = np.zeros(1) if other is None else absolute_risk(other, own, np.array([given]))
    return conditional_risk(risk[:, 1:], risk[:, :1], rival)


def limits_within(
    own: Hazards, other: Hazards | None, margins: Sequence[np.ndarray], times: np.ndarray, given: float | None = None
) -> np.ndarray:
    """The risk and its lower and upper 95% limits, by patients, by times, by the delta method on the log-log scale.

    `margins` has each cause's 95% margins for its log cumulative hazard: down and up, by patients, by times.
    """
    risk, reach = risk_given(own, other, times, given), margins[0]
    middle = log_log(risk)
    if other is not None:
        nudged = [each._replace(log_ratios=each.log_ratios + NUDGE) for each in (own, other)]
        moved = risk_given(nudged[0], other, times, given), risk_given(own, nudged[1], times, given)
        slopes = (log_log(np.array(moved)) - middle) / NUDGE
        reach = np.hypot(slopes[0] * reach, slopes[1] * margins[1][::-1])  # more of one cause means less of the other
    lower, upper = -np.expm1(-np.exp(np.array([middle - reach[0], middle + reach[1]]).clip(max=30)))
    return np.array([risk, np.minimum(lower, risk), np.maximum(upper, risk)])


def log_log(risk: np.ndarray) -> np.ndarray:
    return np.log(-np.log1p(-risk.clip(1e-100, 1 - 1e-15)))
