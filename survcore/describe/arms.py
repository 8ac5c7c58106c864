"""A group of patients with its curve."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.cohort import Cohort
from survcore.cohort.levels import as_text
from survcore.stats.kaplan_meier import Band, outcome_band
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import Exposure, curve_start


class Arm(NamedTuple):
    """One group's patients. Its `band` is one minus the absolute risk of the event."""

    name: str
    rows: np.ndarray
    outcome: Outcome
    band: Band

    @classmethod
    def of(cls, name: str, cohort: Cohort, rows: np.ndarray) -> "Arm":
        return make_arms(cohort.outcome, {name: rows})[0]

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


def make_arms(outcome: Outcome, members: dict[str, np.ndarray]) -> list[Arm]:
    """With late entry all curves start together, or they could not be compared."""
    # In time order, every later search is several times as fast.
    members = {name: rows[np.argsort(outcome.time[rows])] for name, rows in members.items()}
    parts = {name: outcome[rows] for name, rows in members.items()}
    start = max(map(curve_start, parts.values()), default=0.0)
    return [Arm(name, members[name], part, outcome_band(part, start)) for name, part in parts.items()]


def members_of(labels: pd.Categorical) -> dict[str, np.ndarray]:
    return {as_text(name): np.flatnonzero(labels.codes == code) for code, name in enumerate(labels.categories)}
