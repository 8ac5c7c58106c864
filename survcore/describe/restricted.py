"""Restricted mean survival, and survival at one time, with their differences between groups."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr

from survcore.describe.arms import Arm, make_arms, members_of
from survcore.runtime import InputError
from survcore.stats.kaplan_meier import Z_95, RiskTable
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import since


class RestrictedMeans(NamedTuple):
    """The result of `restricted_mean`.

    Attributes
    ----------
    table : a row for each group, by its label, with the columns mean, se, lower and upper (95% limits).
    differences : each later group minus the first, with the columns difference, se, lower, upper and p.
    start : with late entry, the means are for those still free of the event at this time. Otherwise zero.
    """

    table: pd.DataFrame
    differences: pd.DataFrame
    time: float
    start: float


def restricted_mean(y: np.ndarray | Outcome, time: float, groups: ArrayLike | None = None) -> RestrictedMeans:
    """The mean time free of the event up to `time`: the area under the curve. Patients with no group are left out.

    With competing events the curve is one minus the absolute risk, so `time` minus the mean is the time lost to the
    event.
    """
    outcome = Outcome.of(y)
    labels = pd.Categorical(["All patients"] * len(outcome) if groups is None else groups).remove_unused_categories()
    if len(labels) != len(outcome) or not len(labels.categories):
        raise InputError(f"There are {len(outcome):,} outcomes. Give a group for each of them.")
    arms = make_arms(outcome, members_of(labels))
    start, end = arms[0].band.start, common_end(arms)
    if not (start < time <= end and np.isfinite(time)):
        raise InputError(f"The time must be after {start:g} and at most {end:g}, while every group is followed.")
    table = mean_table(arms, time).set_axis(list(labels.categories))
    return RestrictedMeans(table, differences(table), float(time), start)


def common_end(arms: list[Arm]) -> float:
    """Until when every curve is known. One that has fallen to zero is known for good."""
    return min(np.inf if arm.band.curve.at(arm.band.end) == 0 else arm.band.end for arm in arms)


def mean_table(arms: list[Arm], time: float) -> pd.DataFrame:
    lost, error = np.array([_lost(arm, time, by_area=True) for arm in arms]).T
    table = _with_limits("mean", time - lost, error)
    return table.assign(lower=table["lower"].clip(lower=arms[0].band.start), upper=table["upper"].clip(upper=time))


def survival_at(arms: list[Arm], time: float) -> pd.DataFrame:
    risk, error = np.array([_lost(arm, time, by_area=False) for arm in arms]).T
    return _with_limits("survival", 1 - risk, error)


def differences(table: pd.DataFrame, reference: int = 0) -> pd.DataFrame:
    """Each other row of a `mean_table` or `survival_at`, minus the one at this position."""
    others, base = table.drop(table.index[reference]), table.iloc[reference]
    found = _with_limits("difference", others.iloc[:, 0] - base.iloc[0], np.hypot(others["se"], base["se"]))
    return found.assign(p=2 * ndtr(-(found["difference"] / found["se"].where(found["se"] > 0)).abs()))


def _lost(arm: Arm, time: float, by_area: bool) -> tuple[float, float]:
    """The absolute risk at `time`, or the area under it, and the standard error by the delta method."""
    outcome = since(arm.outcome, arm.band.start).until(time)
    table = RiskTable.of(outcome.counting(outcome.ended))
    events = np.bincount(np.searchsorted(table.times, outcome.time[outcome.event]), minlength=len(table.times))
    hazard, either = events / table.at_risk, table.events / table.at_risk
    worth = table.curve.at(table.times, "left") * (time - table.times if by_area else 1)
    steps = worth * hazard
    # Any exit at a time takes its share of all that would have been lost later.
    later = (steps.sum() - steps.cumsum()) / np.where(either < 1, 1 - either, 1)
    spread = (worth - later) ** 2 * hazard + later**2 * (either - hazard) - (steps - later * either) ** 2
    return float(steps.sum()), float(np.sqrt(np.sum(spread / table.at_risk).clip(0)))


def _with_limits(name: str, value: np.ndarray, error: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({name: value, "se": error, "lower": value - Z_95 * error, "upper": value + Z_95 * error})
