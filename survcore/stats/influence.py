"""Scores with 95% limits, from each patient's influence on them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit


class Estimate(NamedTuple):
    value: float
    lower: float
    upper: float


UNKNOWN = Estimate(np.nan, np.nan, np.nan)


def reach_of(count: int, widening: float = 1.0) -> float:
    """How many standard errors 95% limits reach. A small count, as of events, leaves the error itself uncertain."""
    return widening * float(stdtrit(max(count - 1, 1), 0.975))


@dataclass(frozen=True, eq=False)
class Statistic:
    """A value, and its derivative in each patient's weight. Arithmetic carries both, so comparisons are paired."""

    value: float
    influence: np.ndarray

    @classmethod
    def mean(cls, values: np.ndarray) -> "Statistic":
        return cls(float(values.mean()), (values - values.mean()) / len(values))

    @classmethod
    def unknown(cls, n_patients: int) -> "Statistic":
        return cls(np.nan, np.full(n_patients, np.nan))

    def __add__(self, other: "Statistic") -> "Statistic":
        return Statistic(self.value + other.value, self.influence + other.influence)

    def __sub__(self, other: "Statistic") -> "Statistic":
        return Statistic(self.value - other.value, self.influence - other.influence)

    def __mul__(self, other: "Statistic") -> "Statistic":
        return Statistic(self.value * other.value, self.influence * other.value + other.influence * self.value)

    def __truediv__(self, other: "Statistic") -> "Statistic":
        if not other.value:
            return Statistic.unknown(len(self.influence))
        ratio = self.value / other.value
        return Statistic(ratio, (self.influence - ratio * other.influence) / other.value)

    def times(self, factor: float) -> "Statistic":
        return Statistic(factor * self.value, factor * self.influence)

    @property
    def complement(self) -> "Statistic":
        return Statistic(1 - self.value, -self.influence)

    @property
    def error(self) -> float:
        return float(np.linalg.norm(self.influence))

    def estimate(self, reach: float) -> Estimate:
        return Estimate(self.value, self.value - reach * self.error, self.value + reach * self.error)

    def as_ratio(self, reach: float) -> Estimate:
        """With limits on the scale of its logarithm."""
        if not self.value > 0:
            return Estimate(self.value, np.nan, np.nan)
        factor = float(np.exp(reach * self.error / self.value))
        return Estimate(self.value, self.value / factor, self.value * factor)

    def as_share(self, reach: float, trials: int) -> Estimate:
        """With Wilson's limits, which stay between 0 and 1. A share at either end is taken as one of `trials`."""
        share = float(np.clip(self.value, 0, 1))
        spread = share * (1 - share)
        pull = reach**2 * (self.error**2 / spread if spread > 1e-12 else 1 / max(trials, 1))
        centre, margin = share + pull / 2, float(np.sqrt(pull * (spread + pull / 4)))
        return Estimate(share, min(share, (centre - margin) / (1 + pull)), max(share, (centre + margin) / (1 + pull)))
