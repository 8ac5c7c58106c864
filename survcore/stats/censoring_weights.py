"""Scores at fixed times, weighted by the inverse chance of being under observation.

That chance, at t, is the number at risk over the number that the cohort's curve leaves free of both events. With no
late entry it is the usual Kaplan-Meier curve of censoring, just before t; with it, it holds the entry distribution too
(Geskus 2011). At a tie, events come before censorings, so whoever is censored at t is known to be event-free at t.
"""

import numpy as np

from survcore.stats.concordance import Pairs, WeightedPairs
from survcore.stats.kaplan_meier import RiskTable
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import Exposure, curve_start, since

LEAST_FOLLOWED = 0.1  # no patient stands for more than ten
LEAST_AT_RISK = 5


class CensoringWeights:
    """Weights that average 1 over the cohort at any time. A competing event leaves a patient event-free for good.

    With late entry they describe those who are free of both events at `start`, so score curves that are conditional
    on that. Otherwise `start` is zero.
    """

    def __init__(self, outcome: Outcome) -> None:
        self.start = curve_start(outcome)
        self.outcome = since(outcome, self.start)
        self.time, self.event, ended = self.outcome.time, self.outcome.event, self.outcome.ended
        self._free = RiskTable.of(self.outcome.counting(ended)).curve
        self._exits = Exposure.of(self.outcome, np.unique(self.time))
        self.of_ended = ended * self._inverse_chance(self._exits)[self._exits.seen - 1]

    @property
    def limit(self) -> float:
        """The latest observed time at which the weights hold; NaN if there is none."""
        exits, weight = self._exits, self._inverse_chance(self._exits)
        later = exits.at_risk() - np.bincount(exits.seen - 1, self.outcome.ended)
        enough = (later >= LEAST_AT_RISK) & (weight > 0)
        sound = exits.times[
            enough & (weight * LEAST_FOLLOWED <= np.minimum.accumulate(np.where(enough, weight, np.inf)))
        ]
        return float(sound[-1]) if len(sound) else np.nan

    @property
    def usual_horizon(self) -> float:
        """When nine in ten events have happened, or the limit if that comes first."""
        return float(np.minimum(self.limit, np.quantile(self.time[self.event], 0.9, method="lower")))

    def of_followed(self, times: np.ndarray) -> np.ndarray:
        """The weight of a patient who is at risk at each of `times`, which must increase."""
        return self._inverse_chance(Exposure.of(self.outcome, times))

    def at(self, times: np.ndarray, rows: np.ndarray | slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """Patients by increasing times: who has not had the event, and each one's weight, which is 0 if unknown."""
        outcome, places = self.outcome[rows], np.arange(len(times))
        _, entered, seen = Exposure.of(outcome, times)
        followed = places < seen[:, None]
        if entered is not None:
            followed &= places >= entered[:, None]
        past = outcome.time[:, None] <= times
        weights = np.where(followed, self.of_followed(times), past * self.of_ended[rows, None])
        return ~(past & outcome.event[:, None]), weights

    def brier(self, times: np.ndarray, survival: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Patients by times. The mean over patients is the Brier score. `survival` is one minus the absolute risk."""
        alive, weights = self.at(times, rows)
        return weights * (alive - survival) ** 2

    def uno_pairs(self, horizon: float, rows: np.ndarray | slice = slice(None)) -> list[WeightedPairs]:
        """Comparable pairs, weighted for Uno's C up to and including `horizon`; with competing events, Wolbers' (2014).

        The first part pairs an event with those still at risk, and the second with those who had a competing event.
        """
        outcome, weight = self.outcome[rows], self.of_ended[rows]
        pairs, leads = Pairs.of(outcome), outcome.event & (outcome.time <= horizon)
        parts = [WeightedPairs(pairs._replace(event=leads * weight**2), np.ones(len(weight)))]
        if outcome.competing is not None:
            later = Pairs.wolbers(outcome)._replace(event=leads * 1.0, entered=pairs.outlived)
            parts.append(WeightedPairs(later, weight))
        return parts

    def _inverse_chance(self, exposure: Exposure) -> np.ndarray:
        at_risk = exposure.at_risk()
        return len(self.time) * self._free.at(exposure.times, "left") / np.where(at_risk > 0, at_risk, np.inf)
