"""What every method needs in order to rank patients."""

import numpy as np

from survcore.runtime import InputError
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import RiskTable

MIN_EVENTS = 3


def require_comparable(outcome: Outcome) -> None:
    if outcome.event.sum() < MIN_EVENTS:
        raise InputError(
            f"Outliers cannot be judged from fewer than {MIN_EVENTS} events. Check which values are events."
        )
    table = RiskTable.of(outcome)
    if (table.at_risk == table.events).all():
        raise InputError("Nobody outlived another patient's event, so none can be compared. Check the time column.")


def rank_from_top(score: np.ndarray) -> np.ndarray:
    """1 for the highest score. Ties go by position."""
    return np.argsort(np.argsort(-score, kind="stable")) + 1
