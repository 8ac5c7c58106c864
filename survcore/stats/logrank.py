"""Do groups differ? The log-rank test, and Gray's for cumulative incidence.

Both are for unweighted, independent patients. `stats.cox.robust_score_test` serves the others.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import Exposure, product_limit


class ChiSquared(NamedTuple):
    """A test's statistic, its degrees of freedom and its p-value."""

    chi_squared: float
    degrees: int
    p: float


def score_test(score: np.ndarray, variance: np.ndarray) -> ChiSquared:
    """The test that a score is zero, in the directions that its variance informs. With none, p is NaN."""
    values, axes = np.linalg.eigh(variance)
    informed = values > 1e-10 * values.max(initial=1000)
    degrees = int(informed.sum())
    statistic = float(np.sum((score @ axes[:, informed]) ** 2 / values[informed])) if degrees else np.nan
    return ChiSquared(statistic, degrees, float(chdtrc(degrees, statistic)))


def log_rank(groups: list[Outcome]) -> tuple[np.ndarray, np.ndarray]:
    """Mantel (1966): each group's observed less expected events, and their hypergeometric covariance."""
    at_risk, events, _ = _counts(groups)
    everyone = at_risk.sum(axis=0)
    total = events.sum(axis=0)
    shares = at_risk / everyone
    spread = total * (everyone - total) / np.maximum(everyone - 1, 1)
    return events.sum(axis=1) - shares @ total, np.diag(shares @ spread) - (shares * spread) @ shares.T


def gray(groups: list[Outcome]) -> tuple[np.ndarray, np.ndarray]:
    """Gray's (1988) scores and their covariance, with no weighting of times, and with ties as in R's `cmprsk`.

    The symbols are the paper's, and arrays are groups by times. In group k, Y are at risk, dN1 have the event and dN2
    the competing event. S is the share free of both, F1 the cumulative incidence, and G1 = 1 − F1. A last 0 marks an
    estimate under the null hypothesis, from all groups together.
    """
    Y, dN1, dN2 = _counts(groups)
    S = product_limit(dN1 + dN2, Y)
    S_before = np.c_[np.ones(len(Y)), S][:, :-1]
    h = _ratio(Y, S_before)  # how many would be under observation, had nobody had either event
    dF1 = _ratio(dN1, h)
    R = h * (1 - dF1.cumsum(axis=1) + dF1)  # the risk set of the subdistribution hazard, Y G1(t−) / S(t−)
    dN1_all = dN1.sum(axis=0)
    z = dN1.sum(axis=1) - _ratio(R, R.sum(axis=0)) @ dN1_all

    h_all = h.sum(axis=0)
    dF10 = _ratio(dN1_all, h_all)
    G10 = 1 - dF10.cumsum()
    dGamma10 = _ratio(dF10, G10 + dF10)  # the subdistribution hazard
    variance = np.zeros((len(Y), len(Y)))
    for r, is_r in enumerate(np.eye(len(Y))):
        # What group r's events add to the score of each group k: d, a and b are k by times.
        d = h[r] * (is_r[:, None] - _ratio(h, h_all))
        c_to_come = (d @ dGamma10)[:, None] - (d * dGamma10).cumsum(axis=1)  # c(τ) − c(t), where c = ∫ d dΓ
        b2 = -_ratio(G10, S[r]) * c_to_come
        a = d + c_to_come + b2  # d + b1
        ties1 = 1 - _ratio((dN1_all - 1).clip(0), h_all * S_before[r] - 1)
        ties2 = 1 - _ratio((dN2[r] - 1).clip(0), Y[r] - 1)
        dF2 = _ratio(dN2[r], h[r])
        variance += (a * ties1 * _ratio(dF10, h[r])) @ a.T
        variance += (b2 * ties2 * _ratio(dF2, h[r])) @ b2.T
    return z, variance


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
    return top / np.where(bottom > 0, bottom, np.inf)
