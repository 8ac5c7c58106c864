"""Limits for an absolute risk, from how well each cause's hazard is known."""

from collections.abc import Sequence

import numpy as np

from survcore.stats.absolute_risk import Hazards, absolute_risk, conditional_risk
from survcore.stats.kaplan_meier import Z_95

NUDGE = 0.01


def risk_given(own: Hazards, other: Hazards | None, times: np.ndarray, given: float | None = None) -> np.ndarray:
    """Patients by times: the absolute risk; with `given`, for those free of both events at that time."""
    if not given:
        return absolute_risk(own, other, times)
    risk = absolute_risk(own, other, np.r_[given, times])
    rival = np.zeros(1) if other is None else absolute_risk(other, own, np.array([given]))
    return conditional_risk(risk[:, 1:], risk[:, :1], rival)


def risk_limits(
    own: Hazards, other: Hazards | None, variances: Sequence[np.ndarray], times: np.ndarray, given: float | None = None
) -> np.ndarray:
    """The risk and its lower and upper 95% limits, by patients, by times.

    `variances` has one array for each cause, patients by times: the mean square error of its log cumulative hazard.
    """
    risk = risk_given(own, other, times, given)
    if other is None:
        return around(risk, variances[0])
    nudged = [each._replace(log_ratios=each.log_ratios + NUDGE) for each in (own, other)]
    moved = risk_given(nudged[0], other, times, given), risk_given(own, nudged[1], times, given)
    slopes = (log_log(np.array(moved)) - log_log(risk)) / NUDGE
    return around(risk, slopes[0] ** 2 * variances[0] + slopes[1] ** 2 * variances[1])


def limits_within(
    own: Hazards, other: Hazards | None, margins: Sequence[np.ndarray], times: np.ndarray, given: float | None = None
) -> np.ndarray:
    """As `risk_limits`, from each cause's 95% margins: down and up, by patients, by times."""
    facing = [margins[0], *(rival[::-1] for rival in margins[1:])]  # more of the other cause means less of this one
    down, up = (risk_limits(own, other, [(each[side] / Z_95) ** 2 for each in facing], times, given) for side in (0, 1))
    return np.array([down[0], down[1], up[2]])


def around(risk: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The risk, and limits that are symmetric on the log-log scale, which is the scale of `variance`."""
    middle, margin = log_log(risk), Z_95 * np.sqrt(variance)
    lower, upper = -np.expm1(-np.exp(np.array([middle - margin, middle + margin]).clip(max=30)))
    return np.array([risk, np.minimum(lower, risk), np.maximum(upper, risk)])


def log_log(risk: np.ndarray) -> np.ndarray:
    return np.log(-np.log1p(-risk.clip(1e-100, 1 - 1e-15)))
