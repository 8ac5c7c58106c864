"""95% limits for a pool's curve."""

import numpy as np
from scipy.special import betaincinv

from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import Exposure


def pool_limits(outcome: Outcome, pool: np.ndarray, times: np.ndarray, survival: np.ndarray) -> np.ndarray:
    """Lower and upper, by times: Clopper and Pearson's, for as many patients as would give the pool's variance."""
    with np.errstate(all="ignore"):
        worth, most = survival * (1 - survival) / pool_variance(outcome, pool, times), 1 / (pool @ pool)
    worth = np.where((worth > 0) & (worth < most), worth, most)
    alive, dead = worth * survival, worth * (1 - survival)
    lower = np.where(alive > 0.5, betaincinv(alive, dead + 1, 0.025), 0)
    return np.array([lower, np.where(dead > 0.5, betaincinv(alive + 1, dead, 0.975), 1)])


def pool_variance(outcome: Outcome, pool: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Aalen's variance of a pool's absolute risk, with each patient's whole weight squared.

    Greenwood's formula would count a patient anew in every tree.
    """
    outcome, pool = outcome[pool > 0], pool[pool > 0]
    exposure = Exposure.of(outcome, np.unique(outcome.time[outcome.ended]))
    at_risk = exposure.at_risk(pool).clip(1e-12)

    def by_time(who: np.ndarray, power: int) -> np.ndarray:
        return np.bincount(exposure.seen[who] - 1, pool[who] ** power, len(at_risk)) / at_risk**power

    free = np.cumprod(np.r_[1, 1 - by_time(outcome.ended, 1)])[:-1]
    risk, own, both = np.cumsum(free * by_time(outcome.event, 1)), by_time(outcome.event, 2), by_time(outcome.ended, 2)
    variance = (
        risk**2 * both.cumsum()
        - 2 * risk * np.cumsum(risk * both + free * own)
        + np.cumsum(risk**2 * both + (2 * risk + free) * free * own)
    )
    return np.r_[0, variance][np.searchsorted(exposure.times, times, "right")]
