"""Do groups differ? The log-rank test, and Gray's for cumulative incidence."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import Exposure


class ChiSquared(NamedTuple):
    chi_squared: float
    degrees: int
    p: float

    @classmethod
    def of(cls, statistic: float, degrees: int) -> "ChiSquared":
        return cls(float(statistic), int(degrees), float(chdtrc(degrees, max(statistic, 0))))


def score_test(score: np.ndarray, variance: np.ndarray) -> ChiSquared:
    """In the directions that the variance informs. With none, p is NaN."""
    values, axes = np.linalg.eigh(variance)
    informed = values > 1e-10 * values.max(initial=1000)
    if not informed.any():
        return ChiSquared(np.nan, 0, np.nan)
    return ChiSquared.of(np.sum((score @ axes[:, informed]) ** 2 / values[informed]), informed.sum())


class Excess(NamedTuple):
    """Each group's events beyond those expected, and their covariance."""

    score: np.ndarray
    variance: np.ndarray

    def test(self) -> ChiSquared | None:
        """None if no two groups are at risk at an event."""
        test = score_test(self.score, self.variance)
        return test if test.degrees else None

    def trend(self, ranks: np.ndarray) -> ChiSquared | None:
        return Excess(np.array([ranks @ self.score]), np.array([[ranks @ self.variance @ ranks]])).test()


def log_rank(groups: list[Outcome]) -> Excess:
    at_risk, events, _ = _counts(groups)
    everyone, total = at_risk.sum(axis=0), events.sum(axis=0)
    shares, spread = at_risk / everyone, total * (everyone - total) / np.maximum(everyone - 1, 1)
    return Excess(events.sum(axis=1) - shares @ total, np.diag(shares @ spread) - (shares * spread) @ shares.T)


def gray(groups: list[Outcome]) -> Excess:
    """Gray (1988), with no weighting of times. Arrays are groups by times."""
    at_risk, events, competing = _counts(groups)
    total = events.sum(axis=0)
    free = np.cumprod(1 - _ratio(events + competing, at_risk), axis=1)
    free_before = np.c_[np.ones(len(groups)), free][:, :-1]
    steps = free_before * _ratio(events, at_risk)
    followed = _ratio(at_risk, free_before)  # how many would be followed, had nobody had either event
    lingering = followed * (1 - steps.cumsum(axis=1) + steps)
    score = events.sum(axis=1) - _ratio(lingering, lingering.sum(axis=0)) @ total

    everyone = followed.sum(axis=0)
    pooled_steps = _ratio(total, everyone)
    spared = 1 - pooled_steps.cumsum()
    hazard = _ratio(pooled_steps, spared + pooled_steps)
    variance = np.zeros((len(groups), len(groups)))
    for k, own in enumerate(np.eye(len(groups))):
        direct = followed[k] * (own[:, None] - _ratio(followed, everyone))
        later = (direct @ hazard)[:, None] - (direct * hazard).cumsum(axis=1)
        odds = _ratio(spared, free[k])
        of_event, of_competing = direct + (1 - odds) * later, odds * later
        event_ties = 1 - _ratio((total - 1).clip(0), everyone * free_before[k] - 1)
        competing_ties = 1 - _ratio((competing[k] - 1).clip(0), at_risk[k] - 1)
        variance += (of_event * event_ties * _ratio(pooled_steps, followed[k])) @ of_event.T
        variance += (of_competing * competing_ties * _ratio(competing[k], followed[k] ** 2)) @ of_competing.T
    return Excess(score, variance)


def _counts(groups: list[Outcome]) -> np.ndarray:
    """At risk, events and competing events: each is groups by the times at which anyone had either."""
    times = np.unique(np.concatenate([group.time[group.ended] for group in groups]))
    counts = np.empty((3, len(groups), len(times)))
    for place, group in enumerate(groups):
        exposure = Exposure.of(group, times)
        counts[0, place] = exposure.at_risk()
        for kind, who in enumerate((group.event, group.ended & ~group.event), 1):
            counts[kind, place] = np.bincount(exposure.seen[who] - 1, minlength=len(times))
    return counts


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Zero where there is nothing to divide by."""
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom > 0)
