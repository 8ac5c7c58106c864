"""From each cause's hazard to the absolute risk of an event (Aalen and Johansen), with limits."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from survcore.runtime import InputError
from survcore.stats.arrays import chunks, evenly_spaced
from survcore.stats.cox import MAX_RISK, Baseline
from survcore.stats.kaplan_meier import MEDIAN_LEVEL

MAX_STEPS = 128  # at which the two causes are weighed against each other
LARGE_JUMP = 0.02  # share of a cause's whole baseline
RISK_TIMES = 40  # quantiles of the event times that stand for them all in a risk score
NUDGE = 0.01  # of a log hazard, for the delta method's derivatives


class Hazards(NamedTuple):
    """One cause's cumulative hazard for each patient: H(t) = Σₖ exp(`log_ratios`[k]) · Bₖ(t).

    In a forest, Bₖ is the part of the baseline that accrues in the k-th interval of follow-up. In a stratified model it
    is the k-th stratum's baseline, and a patient's ratio is zero outside their own stratum.
    """

    baseline: Baseline  # pooled over any strata
    ends: np.ndarray  # of the intervals; the last is not before the baseline's last step
    log_ratios: np.ndarray  # patients by intervals, or by strata
    strata: Sequence[Baseline] = ()

    @classmethod
    def proportional(cls, baseline: Baseline, risk: np.ndarray) -> "Hazards":
        return cls(baseline, np.array([np.inf]), risk[:, None])

    @classmethod
    def stratified(
        cls, pooled: Baseline, strata: Sequence[Baseline], membership: np.ndarray, risk: np.ndarray
    ) -> "Hazards":
        """`membership` is patients by strata, with rows that add up to 1. `risk` holds log hazard ratios."""
        return cls(pooled, np.array([np.inf]), risk[:, None] + np.log(membership.clip(1e-300)), strata)

    def since(self, given: float | None) -> "Hazards":
        """With only the hazard that accrues after `given`, if there is such a time. It is not for strata."""
        steps, hazard = self.baseline
        return self._replace(baseline=Baseline(steps, (hazard - self.baseline.at(given or -1)).clip(0)))

    def accrued(self, times: np.ndarray) -> np.ndarray:
        """Each Bₖ at `times`."""
        if self.strata:
            return np.array([stratum.at(times) for stratum in self.strata])
        bounds = np.r_[0, self.baseline.at(self.ends)][:, None]
        return self.baseline.at(times).clip(bounds[:-1], bounds[1:]) - bounds[:-1]

    def at(self, times: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        """The cumulative hazard, patients by times."""
        # Not a matrix product, which can round equal rows differently and so break their ties.
        return np.einsum("ik,kj->ij", np.exp(self.log_ratios[rows].clip(-MAX_RISK, MAX_RISK)), self.accrued(times))


def as_times(times: ArrayLike) -> np.ndarray:
    found = np.atleast_1d(np.asarray(times, float))
    if found.ndim != 1 or np.isnan(found).any():
        raise InputError("The times must be a list of numbers with no gaps.")
    return found


def weighing_times(own: Hazards, other: Hazards) -> np.ndarray:
    """Evenly chosen steps of the two baselines, and both sides of each large jump, as coarse times have."""
    steps = np.union1d(own.baseline.times, other.baseline.times)
    shares = sum(each.baseline.at(steps) / each.baseline.at(np.inf).clip(1e-300) for each in (own, other))
    jumps = np.flatnonzero(np.diff(shares, prepend=0) > LARGE_JUMP)
    return np.union1d(evenly_spaced(steps, MAX_STEPS), steps[np.r_[jumps, (jumps - 1).clip(0)]])


def absolute_risk(own: Hazards, other: Hazards | None, times: np.ndarray) -> np.ndarray:
    """Patients by times: the chance of having had the first cause, which the `other` may forestall."""
    if other is None:
        return -np.expm1(-own.at(times))
    steps = weighing_times(own, other)
    # Between two steps, the risk grows as the cause's baseline does.
    place, levels = np.searchsorted(steps, times).clip(max=len(steps) - 1), np.r_[0, own.baseline.at(steps)]
    to_come = (levels[place + 1] - own.baseline.at(times)) / np.diff(levels)[place].clip(1e-300)
    steps = steps[: place.max(initial=0) + 1]
    risk = np.empty((len(own.log_ratios), len(times)))
    for rows in chunks(len(risk), 8 * len(steps)):
        first = own.at(steps, rows)
        both = first + other.at(steps, rows)
        share = np.diff(first, prepend=0) / np.diff(both, prepend=0).clip(1e-300)
        gains = -np.diff(np.exp(-both), prepend=1) * share.clip(0, 1)
        risk[rows] = gains.cumsum(axis=1)[:, place] - gains[:, place] * to_come
    return risk.clip(0, 1, out=risk)


class Prognosis(ABC):
    """Some patients' predicted curves, which can be read at any times."""

    @abstractmethod
    def incidence(self, times: np.ndarray, competing: bool = False) -> np.ndarray:
        """Patients by times: the absolute risk of the event, or of the competing event."""

    @abstractmethod
    def summaries(self) -> np.ndarray:
        """Patients by two: the mean risk over the training event times, and when the risk reaches one half."""

    def risk(self, times: np.ndarray, competing: bool = False, given: float | None = None) -> np.ndarray:
        """As `incidence` or, with `given`, for those free of both events then; NaN for a patient who cannot be."""
        if not given:
            return self.incidence(times, competing)
        by_then, risk = np.hsplit(self.incidence(np.r_[given, times], competing), [1])
        free = 1 - by_then - self.incidence(np.array([given]), not competing)
        return ((risk - by_then) / np.where(free > 1e-12, free, np.nan)).clip(0, 1)


@dataclass(frozen=True)
class CauseHazards(Prognosis):
    """The prognosis of any model of the cause-specific hazards."""

    event: Hazards
    competing: Hazards | None = None

    def incidence(self, times: np.ndarray, competing: bool = False) -> np.ndarray:
        if not competing:
            return absolute_risk(self.event, self.competing, times)
        if self.competing is None:
            return np.zeros((len(self.event.log_ratios), len(times)))
        return absolute_risk(self.competing, self.event, times)

    def summaries(self) -> np.ndarray:
        own, other = self.event, self.competing
        steps, levels = own.baseline
        quantiles = steps[((np.arange(RISK_TIMES) + 0.5) * len(steps) / RISK_TIMES).astype(int)]
        times = np.union1d(quantiles, own.ends if other is None else weighing_times(own, other))
        risk = self.incidence(times)
        score = risk[:, np.searchsorted(times, quantiles)].mean(axis=1)

        # Between two of these times, the hazard grows in step with the baseline; with two causes, the risk itself does.
        grown, half = (-np.log1p(-risk.clip(max=1 - 1e-15)), np.log(2)) if other is None else (risk, 0.5)
        n_before = (1 - risk > MEDIAN_LEVEL).sum(axis=1)
        place = n_before.clip(max=len(times) - 1)
        low, high = np.pad(grown, [(0, 0), (1, 0)])[np.arange(len(risk)), [place, place + 1]]
        grid = np.r_[0, own.baseline.at(times)]
        level = grid[place] + np.diff(grid)[place] * ((half - low) / (high - low).clip(1e-300)).clip(max=1 - 1e-9)
        median = steps[np.searchsorted(levels, level).clip(max=len(steps) - 1)]
        return np.c_[score, np.where(n_before < len(times), median, np.inf)]

    def limits(self, margins: Sequence[np.ndarray], times: np.ndarray, given: float | None = None) -> np.ndarray:
        """The risk and its lower and upper 95% limits, by patients, by times: the delta method on the log-log scale.

        `margins` has each cause's 95% margins for its log cumulative hazard: down and up, by patients, by times.
        """
        risk = self.risk(times, given=given)
        reach = margins[0]
        if self.competing is not None:
            own, other = (each._replace(log_ratios=each.log_ratios + NUDGE) for each in (self.event, self.competing))
            nudged = CauseHazards(own, self.competing), CauseHazards(self.event, other)
            slopes = [(log_log(each.risk(times, given=given)) - log_log(risk)) / NUDGE for each in nudged]
            reach = np.hypot(slopes[0] * reach, slopes[1] * margins[1][::-1])  # more of one cause, less of the other
        return with_limits(risk, reach)


def with_limits(risk: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """The risks, and the limits that lie `margins` down and up from them on the log-log scale."""
    middle = log_log(risk)
    lower, upper = -np.expm1(-np.exp(np.array([middle - margins[0], middle + margins[1]]).clip(max=30)))
    return np.array([risk, np.minimum(lower, risk), np.maximum(upper, risk)])


def log_log(risk: np.ndarray) -> np.ndarray:
    return np.log(-np.log1p(-risk.clip(1e-100, 1 - 1e-15)))
