"""Predicted against observed risk."""

import numpy as np
import pandas as pd

from survcore.stats.kaplan_meier import kaplan_meier_band
from survcore.stats.outcome import Outcome

EVENTS_PER_GROUP = 20


def quantile_groups(values: np.ndarray, count: int) -> np.ndarray:
    """Each value's group among `count` of about equal size, from the lowest. Ties stay together."""
    return np.searchsorted(np.quantile(values, np.arange(1, count) / count), values)


def calibration(y: np.ndarray, time: float, survival: np.ndarray) -> pd.DataFrame:
    """For 3 to 10 groups by predicted risk at `time`: patients, mean predicted risk, and Kaplan-Meier's with limits."""
    events = np.sum(y["event"] & (y["time"] <= time))
    groups = quantile_groups(1 - survival, int(np.clip(events // EVENTS_PER_GROUP, 3, 10)))
    rows = []
    for group in np.unique(groups):
        members = groups == group
        observed, upper, lower = 1 - kaplan_meier_band(Outcome.of(y[members])).at(time)
        rows.append((members.sum(), 1 - survival[members].mean(), observed, lower, upper))
    return pd.DataFrame(rows, columns=["patients", "predicted", "observed", "lower", "upper"])
