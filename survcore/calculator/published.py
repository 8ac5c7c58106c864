"""The published forest in a formula's place. Its curves are pooled from its patients, so it cannot be saved."""

from typing import NamedTuple

import numpy as np

from survcore.forest import Forest
from survcore.forest.trees import Patients
from survcore.stats.absolute_risk import conditional_risk


class PublishedFormula(NamedTuple):
    forest: Forest

    def risk(self, values: np.ndarray, times: np.ndarray, competing: bool, given: float | None) -> np.ndarray:
        if given:
            by_then = [self.risk(values, np.array([given]), cause, None) for cause in (competing, not competing)]
            return conditional_risk(self.risk(values, times, competing, None), *by_then)
        if competing and not self.forest.competes_:
            return np.zeros((len(values), len(times)))
        return 1 - self.forest.model_.curves(times, competing, False, Patients(values)).survival

    def limits(self, values: np.ndarray, times: np.ndarray, given: float | None) -> np.ndarray:
        """A pool's limits have no conditional form."""
        risk = self.risk(values, times, False, given)
        if given:
            return np.array([risk, risk * np.nan, risk * np.nan])
        return np.array([risk, *(1 - self.forest.model_.limits(times, False, Patients(values))[::-1])])

    def summaries(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        curves = self.forest.model_.curves(np.empty(0), False, True, Patients(values))
        return curves.risk, curves.median

    def events_by(self, times: np.ndarray) -> np.ndarray:
        outcome = self.forest.model_.outcome
        return np.searchsorted(np.sort(outcome.time[outcome.event]), times, "right")

    def ends(self, values: np.ndarray) -> np.ndarray:
        return self.forest.curve_ends(Patients(values))
