"""Statistics that carry each patient's influence on them (the infinitesimal jackknife), and their 95% limits."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from survcore.stats.arrays import effective_number
from survcore.stats.outcome import Outcome


class Estimate(NamedTuple):
    """A value with its 95% limits."""

    value: float
    lower: float
    upper: float


UNKNOWN = Estimate(np.nan, np.nan, np.nan)


@dataclass(frozen=True, eq=False)
class Statistic:
    """A value, and its derivative in each patient's count. Arithmetic carries both, so comparisons are paired."""

    value: float
    influence: np.ndarray

    @classmethod
    def mean(cls, values: np.ndarray, weights: np.ndarray | float = 1.0) -> "Statistic":
        """The mean under `weights`, which must average 1."""
        mean = float(np.mean(weights * values))
        return cls(mean, weights * (values - mean) / len(values))

    def __add__(self, other: "Statistic") -> "Statistic":
        return Statistic(self.value + other.value, self.influence + other.influence)

    def __sub__(self, other: "Statistic") -> "Statistic":
        return self + other.times(-1)

    def __mul__(self, other: "Statistic") -> "Statistic":
        return Statistic(self.value * other.value, self.influence * other.value + other.influence * self.value)

    def __truediv__(self, other: "Statistic") -> "Statistic":
        divisor = other.value or np.nan
        ratio = self.value / divisor
        return Statistic(ratio, (self.influence - ratio * other.influence) / divisor)

    def times(self, factor: float) -> "Statistic":
        return Statistic(factor * self.value, factor * self.influence)

    @property
    def complement(self) -> "Statistic":
        return Statistic(1 - self.value, -self.influence)


class Limits:
    """How statistics of these patients get their 95% limits.

    A small `count`, as of events, leaves the standard error itself uncertain, so the limits take Student's t. With
    clusters, influences are summed within each, and Kish's effective number of clusters K caps the count and corrects
    the variance by K / (K − 1). Patients who all share one cluster are taken as independent within it.

    Attributes
    ----------
    reach : how many standard errors the limits reach, `widening` included.
    """

    def __init__(self, outcome: Outcome, count: float, widening: float = 1.0) -> None:
        self._clustered = None
        if outcome.cluster is not None and np.ptp(outcome.cluster):
            clusters = float(effective_number(np.bincount(outcome.cluster, outcome.weights)))
            widening *= np.sqrt(clusters / (clusters - 1))
            count = min(count, clusters)
            self._clustered = outcome
        self.count = max(count, 1)
        self.reach = widening * float(stdtrit(max(count - 1, 1), 0.975))

    def independent(self, influence: np.ndarray) -> np.ndarray:
        """The influences of the independent units: patients, or clusters."""
        return influence if self._clustered is None else self._clustered.by_cluster(influence)

    def error(self, statistic: Statistic) -> float:
        return float(np.linalg.norm(self.independent(statistic.influence)))

    def plain(self, statistic: Statistic, extra_error: float = 0.0) -> Estimate:
        """With symmetric limits. `extra_error` is the standard error of noise that no influence shows."""
        margin = self.reach * float(np.hypot(self.error(statistic), extra_error))
        return Estimate(statistic.value, statistic.value - margin, statistic.value + margin)

    def ratio(self, statistic: Statistic) -> Estimate:
        """With limits on the scale of its logarithm."""
        value = statistic.value
        factor = float(np.exp(self.reach * self.error(statistic) / value)) if value > 0 else np.nan
        return Estimate(value, value / factor, value * factor)

    def share(self, statistic: Statistic, trials: int | None = None) -> Estimate:
        """With Wilson's (1927) limits, which stay between 0 and 1. A share at either end is one of `trials`."""
        share = float(np.clip(statistic.value, 0, 1))
        spread = share * (1 - share)
        one_over_n = self.error(statistic) ** 2 / spread if spread > 1e-12 else 1 / (trials or self.count)
        pull = self.reach**2 * one_over_n
        centre = (share + pull / 2) / (1 + pull)
        margin = float(np.sqrt(pull * (spread + pull / 4))) / (1 + pull)
        return Estimate(share, min(share, centre - margin), max(share, centre + margin))
