"""Limits for an absolute risk, from how well each cause's hazard is known."""

from collections.abc import Sequence

import numpy as np

from survcore.stats.absolute_risk import Hazards, absolute_risk, conditional_risk

NUDGE = 0.01


def risk_given(own: Hazards, other: Hazards | None, times: np.ndarray, given: float | None = None) -> np.ndarray:
    """Patients by times: the absolute risk; with `given`, for those free of both events at that time."""
    if not given:
        return absolute_risk(own, other, times)
    risk = absolute_risk(own, other, np.r_[given, times])
    rival = np.zeros(1) if other is None else absolute_risk(other, own, np.array([given]))
    return conditional_risk(risk[:, 1:], risk[:, :1], rival)


def limits_within(
    own: Hazards, other: Hazards | None, margins: Sequence[np.ndarray], times: np.ndarray, given: float | None = None
) -> np.ndarray:
    """The risk and its lower and upper 95% limits, by patients, by times, by the delta method on the log-log scale.

    `margins` has each cause's 95% margins for its log cumulative hazard: down and up, by patients, by times.
    """
    risk, reach = risk_given(own, other, times, given), margins[0]
    middle = log_log(risk)
    if other is not None:
        nudged = [each._replace(log_ratios=each.log_ratios + NUDGE) for each in (own, other)]
        moved = risk_given(nudged[0], other, times, given), risk_given(own, nudged[1], times, given)
        slopes = (log_log(np.array(moved)) - middle) / NUDGE
        reach = np.hypot(slopes[0] * reach, slopes[1] * margins[1][::-1])  # more of one cause means less of the other
    lower, upper = -np.expm1(-np.exp(np.array([middle - reach[0], middle + reach[1]]).clip(max=30)))
    return np.array([risk, np.minimum(lower, risk), np.maximum(upper, risk)])


def log_log(risk: np.ndarray) -> np.ndarray:
    return np.log(-np.log1p(-risk.clip(1e-100, 1 - 1e-15)))
