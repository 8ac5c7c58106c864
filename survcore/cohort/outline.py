"""A cohort's outcomes in one line, by which a user can tell a right reading from a wrong one."""

import numpy as np

from survcore.cohort.time_scale import TimeScale
from survcore.stats.kaplan_meier import outcome_band
from survcore.stats.outcome import Outcome


def outline(y: np.ndarray, unit: str | None) -> str:
    """Such as "228 patients: 165 events, 63 censored; half had the event by 310 days"."""
    outcome = Outcome.of(y)
    competing = "" if outcome.competing is None else f"{outcome.competing.sum():,} competing, "
    counts = (
        f"{len(y):,} patients: {outcome.event.sum():,} with the event, {competing}{(~outcome.ended).sum():,} censored"
    )
    if not outcome.event.any():
        return counts
    band, scale = outcome_band(outcome), TimeScale(unit)
    if np.isfinite(band.curve.median):
        return f"{counts}; half had it by {scale.format(band.curve.median)}"
    return f"{counts}; the risk is {1 - band.curve.at(band.end):.0%} by {scale.format(band.end)}"
