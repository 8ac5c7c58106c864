"""Restricted mean survival time (RMST), and survival at one time, with their differences between groups."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import betaincinv, ndtr

from survcore.describe.groups import Arm, first_start, make_arms, members_of
from survcore.runtime import InputError
from survcore.stats.kaplan_meier import Z_95, cumulative_incidence, kaplan_meier
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import Exposure, since

MANY_EVENTS = 5  # Wald's limits need a variance of this many times the square of what one more event could add
Z_GRID = Z_95 * np.arange(0, 20, 0.125)
AT_95 = 8  # the place of Z_95 in that grid


class RestrictedMeans(NamedTuple):
    """The result of `restricted_mean`.

    Attributes
    ----------
    table : a row for each group, by its label, with the columns mean, se, lower and upper (95% limits), and start.
        They are NaN for a small group that is not followed at that time.
    differences : each later group minus the first, with the columns difference, se, lower, upper, p and start.
    start : the means are for those still free of the event at this time, which is zero without late entry. A small
        group that enters later still has its own in those tables, and is compared from then.
    """

    table: pd.DataFrame
    differences: pd.DataFrame
    time: float
    start: float


def restricted_mean(
    y: np.ndarray | Outcome, time: float, groups: ArrayLike | None = None, start: float | None = None
) -> RestrictedMeans:
    """The mean time free of the event up to `time`: the area under the curve. Patients with no group are left out.

    With competing events the curve is one minus the absolute risk, so `time` minus the mean is the time lost to the
    event. The curves begin at `start`: by default at zero, or with late entry once enough patients are at risk.
    """
    outcome = Outcome.of(y)
    labels = pd.Categorical(["All patients"] * len(outcome) if groups is None else groups).remove_unused_categories()
    if len(labels) != len(outcome) or not len(labels.categories):
        raise InputError(f"There are {len(outcome):,} outcomes. Give a group for each of them.")
    arms = make_arms(outcome, members_of(labels), start)
    start, end = first_start(arms), common_end(arms)
    if not (start < time <= end and np.isfinite(time)):
        raise InputError(f"The time must be after {start:g} and at most {end:g}, while every group is followed.")
    found, names = compare_at(arms, time, by_area=True), list(labels.categories)
    return found._replace(table=found.table.set_axis(names), differences=found.differences.set_axis(names[1:]))


def common_end(arms: list[Arm]) -> float:
    """Until when the curve of every group but the small ones is known. One that is at zero is known for good."""
    return min(np.inf if arm.band.curve.at(arm.band.end) == 0 else arm.band.end for arm in arms if not arm.small)


def compare_at(arms: list[Arm], time: float, by_area: bool, reference: int = 0) -> RestrictedMeans:
    """Each group's restricted mean, or else its survival at `time`, and each other group minus the `reference`."""
    estimates, base, differences = [_Estimate.of(arm, time, by_area) for arm in arms], arms[reference], []
    for arm, estimate in zip(arms, estimates, strict=True):
        start = max(arm.band.start, base.band.start)
        if arm is not base:
            pair = [estimate, estimates[reference]]
            if arm.band.start != base.band.start:
                pair = [_Estimate.of(each.since(start), time, by_area) for each in (arm, base)]
            differences.append((*pair[0].minus(pair[1]), start))
    rows = [(*each.with_limits, arm.band.start) for each, arm in zip(estimates, arms, strict=True)]
    return RestrictedMeans(
        pd.DataFrame(rows, columns=["mean" if by_area else "survival", "se", "lower", "upper", "start"]),
        pd.DataFrame(differences, columns=["difference", "se", "lower", "upper", "p", "start"]),
        float(time),
        first_start(arms),
    )


class _Estimate(NamedTuple):
    """A restricted mean or a survival, and how far below and above it the limits lie at each of `Z_GRID`."""

    value: float
    se: float
    below: np.ndarray
    above: np.ndarray

    @classmethod
    def of(cls, arm: Arm, time: float, by_area: bool) -> "_Estimate":
        """Wald's limits; but with few events, or few at risk, the variance is too small, and with none it is zero.

        There the limits are a beta distribution's, with the moments that half an event more and half a survivor more
        would give. For a plain proportion that is close to Jeffreys' interval.
        """
        if time <= arm.band.start or np.isnan(arm.band.at(time)[0]):
            return cls(np.nan, np.nan, Z_GRID * np.nan, Z_GRID * np.nan)
        lost, se, one_more = _lost(arm, time, by_area)
        whole, span = (time, time - arm.band.start) if by_area else (1, 1)
        if se**2 >= MANY_EVENTS * one_more**2:
            return cls(whole - lost, se, Z_GRID * se, Z_GRID * se)
        mean = (lost + one_more / 2) / (span + one_more)
        variance = (se**2 + one_more**2 / 2) / (span + one_more) ** 2
        size = max(mean * (1 - mean) / variance, 1)
        least = span * betaincinv(mean * size, (1 - mean) * size, ndtr(-Z_GRID))
        most = span * (1 - betaincinv((1 - mean) * size, mean * size, ndtr(-Z_GRID)))
        # SciPy gives NaN for some quantiles that are all but zero.
        return cls(whole - lost, se, (np.fmin(most, span) - lost).clip(0), (lost - np.fmax(least, 0)).clip(0))

    @property
    def with_limits(self) -> tuple[float, ...]:
        return self.value, self.se, self.value - self.below[AT_95], self.value + self.above[AT_95]

    def minus(self, other: "_Estimate") -> tuple[float, ...]:
        """The difference, its standard error, its limits by Newcombe's rule, and the p at which those touch zero."""
        below, above = np.hypot(self.below, other.above), np.hypot(self.above, other.below)
        apart = _Estimate(self.value - other.value, np.hypot(self.se, other.se), below, above)
        z = np.interp(abs(apart.value), below if apart.value > 0 else above, Z_GRID) if apart.value else 0
        return *apart.with_limits, 2 * ndtr(-z)


def _lost(arm: Arm, time: float, by_area: bool) -> tuple[float, float, float]:
    """The absolute risk at `time` or the area under it, its error by the delta method, and the most one event adds."""
    start = arm.band.start
    outcome = since(arm.outcome, start).until(time)
    curve, errors, _ = cumulative_incidence(outcome, time if by_area else None)
    times, free = np.linspace(start, time, 21)[1:], kaplan_meier(outcome.counting(outcome.ended))
    shares = free.at(times, "left") / Exposure.of(outcome, times).at_risk().clip(1)
    one_more = np.max(shares * (time - times if by_area else 1))
    one_patient = (time - start if by_area else 1) / len(outcome)
    return 1 - float(curve.at(time)), np.r_[0, errors][-1], max(one_more, one_patient)
