"""A group of patients with its curve."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.cohort import Cohort
from survcore.cohort.levels import as_text
from survcore.runtime import InputError
from survcore.stats.kaplan_meier import Band, outcome_band
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import ENOUGH_AT_START, Exposure, curve_start

SMALL_SHARE = 0.2  # of the largest group


class Arm(NamedTuple):
    """One group's patients. Its `band` is one minus the absolute risk of the event."""

    name: str
    rows: np.ndarray
    outcome: Outcome
    band: Band
    small: bool = False  # beside the other groups, so that it has no say in when they start or are compared

    @classmethod
    def of(cls, name: str, cohort: Cohort, rows: np.ndarray, start: float | None = None) -> "Arm":
        return make_arms(cohort.outcome, {name: rows}, start)[0]

    def since(self, start: float) -> "Arm":
        """The same patients, if they are free of any event at this later time."""
        return self if start <= self.band.start else self._replace(band=outcome_band(self.outcome, start))

    def swapped(self) -> "Arm":
        """The same patients, with the competing event as the event."""
        outcome = self.outcome.swapped()
        return self._replace(outcome=outcome, band=outcome_band(outcome, self.band.start))

    def counts(self, times: np.ndarray) -> dict[str, np.ndarray]:
        """How many are at risk at each time, and how many left in each way before it."""
        outcome = self.outcome
        ways = {"Censored": ~outcome.ended, "Events": outcome.event, "Competing": outcome.competing}
        left = {way: np.searchsorted(np.sort(outcome.time[who]), times) for way, who in ways.items() if who is not None}
        return {"At risk": Exposure.of(outcome, times).at_risk()} | left


def make_arms(outcome: Outcome, members: dict[str, np.ndarray], start: float | None = None) -> list[Arm]:
    """Curves start together, at `start` or once enough patients of each group have entered.

    A small group does not hold the others back: it starts when it can, as does one with nobody at risk at `start`.
    """
    # In time order, every later search is several times as fast.
    members = {name: rows[np.argsort(outcome.time[rows])] for name, rows in members.items()}
    parts = {name: outcome[rows] for name, rows in members.items()}
    largest = max(map(len, parts.values()), default=0)
    enough = max(SMALL_SHARE * largest, min(ENOUGH_AT_START, largest / 2))
    earliest = {name: curve_start(part) for name, part in parts.items()}
    if start is None:
        start = max((earliest[name] for name, part in parts.items() if len(part) >= enough), default=0.0)
    elif not 0 <= start < outcome.time.max():
        raise InputError("Curves must start at zero or later, and before follow-up ends. Choose another start.")
    else:
        earliest |= {name: start for name, part in parts.items() if at_risk_after(part, start)}
    return [
        Arm(name, members[name], part, outcome_band(part, max(start, earliest[name])), len(part) < enough)
        for name, part in parts.items()
    ]


def at_risk_after(outcome: Outcome, start: float) -> int:
    return int(Exposure.of(outcome, np.nextafter([start], np.inf)).at_risk()[0])


def first_start(arms: Sequence[Arm]) -> float:
    return min(arm.band.start for arm in arms)


def members_of(labels: pd.Categorical) -> dict[str, np.ndarray]:
    return {as_text(name): np.flatnonzero(labels.codes == code) for code, name in enumerate(labels.categories)}
