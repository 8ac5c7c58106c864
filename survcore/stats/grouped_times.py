"""Risk sets for times so coarse, such as whole years, that much of a risk set fails at once.

A patient whose follow-up ended with either event in the interval up to a recorded time was at risk for only part of it.
With a hazard h of ending there, the expected part is 1/h − 1/(eʰ − 1). Breslow's rule with those parts as weights is an
EM step for the grouped-time model of Prentice and Gloeckler (1978), whose risks stay true however coarse the times are.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from survcore.stats.cox import Likelihood
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import RiskSets, RiskTable, time_order

COARSE = 0.04  # share of the risk set that ends together with a typical patient, from which Efron's rule falls short
LEAST_TIED = 5
ROUNDS = 4


@dataclass(frozen=True, eq=False)
class GroupedRiskSets(RiskSets):
    """Rows that end at an event time count there by the part of the interval for which they were at risk."""

    leaving: np.ndarray  # those rows
    absent: np.ndarray  # for each of them, one less that part

    ties_in_turn = False

    def sums(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        everyone, survivors = super().sums(values)
        places, absent = self.seen[self.leaving] - 1, values[self.leaving].T * self.absent
        gone = np.array([np.bincount(places, column, len(everyone)) for column in absent])
        return everyone - gone.T, survivors

    def accumulate(self, steps: np.ndarray) -> np.ndarray:
        totals = super().accumulate(steps)
        totals[self.leaving] -= self.absent[:, None] * steps[self.seen[self.leaving] - 1]
        return totals


def grouped_sets(outcome: Outcome, parts: np.ndarray | None) -> tuple[np.ndarray, RiskSets]:
    """The rows in time order, and their risk sets. `parts` is as `parts_at_risk` gives it."""
    order = time_order(outcome)
    sets = RiskSets.of(outcome[order])
    if parts is None:
        return order, sets
    leaving = np.flatnonzero(sets.outcome.ended & np.isin(sets.outcome.time, sets.exposure.times))
    return order, GroupedRiskSets(**vars(sets), leaving=leaving, absent=1 - parts[order][leaving])


def parts_at_risk(outcome: Outcome, pilot: Callable[[Outcome, np.ndarray], np.ndarray]) -> np.ndarray | None:
    """For each row, the part of its last interval for which it was at risk; None if the times are fine enough.

    `pilot` fits a model to an outcome with such parts, and returns each row's log hazard ratio.
    """
    ending = outcome.counting(outcome.ended)
    times, at_risk, ties = RiskTable.of(replace(ending, weights=None))
    shared = (ties >= LEAST_TIED) * ties / at_risk.clip(1)
    if np.average(shared, weights=ties) < COARSE:
        return None
    rows = np.flatnonzero(ending.event)
    places = np.searchsorted(times, ending.time[rows])
    others = 1 - 1 / ties[places]  # as in Efron's rule, a patient who ends alone is at risk throughout
    parts = np.ones(len(outcome))
    parts[rows] = 1 - others / 2
    for count in range(ROUNDS):
        if count % 2 == 0:  # in between, only the baseline follows the parts
            risk = pilot(ending, parts)
        order, sets = grouped_sets(ending, parts)
        steps = np.diff(Likelihood(sets, risk[order]).baseline.hazard, prepend=0)
        hazard = (steps[places] * np.exp(risk[rows])).clip(1e-4, 50)
        parts[rows] = 1 - others * (1 - 1 / hazard + 1 / np.expm1(hazard))
    return parts
