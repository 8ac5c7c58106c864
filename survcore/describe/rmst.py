"""Restricted mean survival time (RMST), and survival at one time, with their differences between groups."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import betaincinv, ndtr

from survcore.cohort.time_scale import TimeScale
from survcore.describe.groups import Arm, first_start, given_labels, make_arms, members_of
from survcore.runtime import InputError
from survcore.runtime.display import Displayed
from survcore.stats.kaplan_meier import Z_95, cumulative_incidence, kaplan_meier
from survcore.stats.outcome import Outcome, OutcomeLike
from survcore.stats.risk_sets import effective_at_risk, since

MANY_EVENTS = 5  # Wald's limits need a variance of this many times the square of what one more event could add
Z_GRID = Z_95 * np.arange(0, 20, 0.125)
AT_95 = 8  # the place of Z_95 in that grid


@dataclass(frozen=True, repr=False)
class RestrictedMeans(Displayed):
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

    @property
    def heading(self) -> str:
        return f"Restricted mean survival to {self.time:g}{TimeScale().condition(self.start)}; see also `differences`."


def restricted_mean(
    y: OutcomeLike,
    time: float,
    groups: ArrayLike | None = None,
    start: float | None = None,
    *,
    weights: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
) -> RestrictedMeans:
    """The restricted mean survival time (RMST): the area under the Kaplan-Meier curve up to `time`.

    With competing events the curve is one minus the absolute risk, so `time` minus the mean is the time lost to the
    event.

    Parameters
    ----------
    y : the outcomes, such as a DataFrame of time and event.
    groups : each patient's group. Those with none are left out.
    start : the means are for those event-free at this time. By default zero, or with late entry once enough are in.
    weights, cluster : sampling weights and clusters, which make the limits robust.

    Examples
    --------
    >>> cohort = survcore.load_sample("gbsg2")
    >>> survcore.restricted_mean(cohort.y, 1826, cohort.X["Hormone therapy"]).table["mean"].round().tolist()
    [1265.0, 1414.0]

    References
    ----------
    Royston and Parmar (2013), BMC Med Res Methodol 13:152.
    """
    outcome = Outcome.of(y).sampled(weights, cluster)
    labels = given_labels(groups, len(outcome))
    arms = make_arms(outcome, members_of(labels), start)
    found = compare_at(arms, checked_time(arms, time), by_area=True)
    names = labels.categories
    return replace(found, table=found.table.set_axis(names), differences=found.differences.set_axis(names[1:]))


def checked_time(arms: list[Arm], time: float) -> float:
    start = first_start(arms)
    end = common_end(arms)
    if not (start < time <= end and np.isfinite(time)):
        raise InputError(f"The time must be after {start:g} and at most {end:g}, while every group is followed.")
    return time


def common_end(arms: list[Arm]) -> float:
    """Until when the curve of every group but the small ones is known. One that is at zero is known for good."""
    return min(np.inf if arm.band.curve.at(arm.band.end) == 0 else arm.band.end for arm in arms if not arm.small)


def compare_at(arms: list[Arm], time: float, by_area: bool, reference: int = 0, lost: bool = False) -> RestrictedMeans:
    """Each group's restricted mean, or else its survival at `time`, and each other group minus the `reference`.

    With `lost` they are the time lost and the risk instead.
    """

    @cache
    def estimate(place: int, start: float) -> _Estimate:
        return _Estimate.of(arms[place], start, time, by_area, lost)

    base = arms[reference]
    rows, differences = {}, {}
    for place, arm in enumerate(arms):
        rows[arm.name] = *estimate(place, arm.band.start).with_limits, arm.band.start
        if place != reference:
            start = max(arm.band.start, base.band.start)
            apart = estimate(place, start).minus(estimate(reference, start))
            differences[f"{arm.name} against {base.name}"] = *apart, start
    return RestrictedMeans(
        pd.DataFrame(rows.values(), list(rows), ["mean" if by_area else "survival", "se", "lower", "upper", "start"]),
        pd.DataFrame(differences.values(), list(differences), ["difference", "se", "lower", "upper", "p", "start"]),
        float(time),
        first_start(arms),
    )


class _Estimate(NamedTuple):
    """A restricted mean or a survival, and how far below and above it the limits lie at each of `Z_GRID`."""

    value: float
    se: float
    below: np.ndarray
    above: np.ndarray
    influence: pd.Series  # of each cluster, scaled to a sum of squares of one

    @classmethod
    def of(cls, arm: Arm, start: float, time: float, by_area: bool, as_lost: bool) -> "_Estimate":
        """Wald's limits; but with few events, or few at risk, the variance is too small, and with none it is zero.

        There the limits are a beta distribution's, with the moments that half an event more and half a survivor more
        would give. For a plain proportion that is close to Jeffreys' interval.
        """
        if time <= start or np.isnan(arm.band.at(time)[0]) or arm.band.end <= start:
            return cls(np.nan, np.nan, Z_GRID * np.nan, Z_GRID * np.nan, pd.Series())
        outcome = since(arm.outcome, start).until(time)
        curve, errors, influence = cumulative_incidence(outcome, time if by_area else None)
        lost = 1 - float(curve.at(time))
        se = np.r_[0, errors][-1]
        influence = influence / (np.linalg.norm(influence) or 1)
        whole, span = (time, time - start) if by_area else (1, 1)

        # The most that one more event could add.
        times = np.linspace(start, time, 21)[1:]
        free = kaplan_meier(outcome.counting(outcome.ended))
        shares = free.at(times, "left") / effective_at_risk(outcome, times).clip(1)
        one_more = max(np.max(shares * (time - times if by_area else 1)), span / len(outcome))
        less = more = Z_GRID * se
        if se**2 < MANY_EVENTS * one_more**2:
            mean = (lost + one_more / 2) / (span + one_more)
            variance = (se**2 + one_more**2 / 2) / (span + one_more) ** 2
            size = max(mean * (1 - mean) / variance, 1)
            least = span * betaincinv(mean * size, (1 - mean) * size, ndtr(-Z_GRID))
            most = span * (1 - betaincinv((1 - mean) * size, mean * size, ndtr(-Z_GRID)))
            # SciPy gives NaN for some quantiles that are all but zero.
            less = (lost - np.fmax(least, 0)).clip(0)
            more = (np.fmin(most, span) - lost).clip(0)
        return cls(lost, se, less, more, influence) if as_lost else cls(whole - lost, se, more, less, influence)

    @property
    def with_limits(self) -> tuple[float, ...]:
        return self.value, self.se, self.value - self.below[AT_95], self.value + self.above[AT_95]

    def minus(self, other: "_Estimate") -> tuple[float, ...]:
        """The difference, its standard error, its limits by Newcombe's rule, and the p at which those touch zero.

        Groups that share clusters are correlated. If a group is a single cluster, there are no limits.
        """
        alone = 1 in (len(self.influence), len(other.influence))
        correlation = np.nan if alone else (self.influence * other.influence).sum()

        def combined(own: Any, others: Any) -> Any:
            return np.sqrt(abs(own**2 + others**2 - 2 * correlation * own * others))

        below = combined(self.below, other.above)
        above = combined(self.above, other.below)
        apart = _Estimate(self.value - other.value, combined(self.se, other.se), below, above, self.influence)
        z = np.interp(abs(apart.value), below if apart.value > 0 else above, Z_GRID) if apart.value else 0
        return *apart.with_limits, 2 * ndtr(-z)
