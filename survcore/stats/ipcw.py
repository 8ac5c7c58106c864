"""Inverse probability of censoring weights (IPCW): one over the chance of being under observation.

That chance, at t, is the number at risk over the number that the cohort's curve leaves free of both events. With no
late entry it is the usual Kaplan-Meier curve of censoring, just before t; with it, it holds the entry distribution too
(Geskus 2011). At a tie, events come before censorings, so whoever is censored at t is known to be event-free at t.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from survcore.stats.concordance import Pairs, WeightedPairs
from survcore.stats.kaplan_meier import Curve, RiskTable
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import Exposure, curve_start, since

LEAST_FOLLOWED = 0.1  # no patient stands for more than ten
LEAST_AT_RISK = 5


class Stratum(NamedTuple):
    """Patients who share one chance of being under observation."""

    rows: np.ndarray
    outcome: Outcome
    free: Curve  # of both events
    size: float  # how many of the cohort's patients they stand for

    def weight_at(self, times: np.ndarray) -> np.ndarray:
        """The weight of one of them who is at risk at each of `times`, which must increase."""
        at_risk = Exposure.of(self.outcome, times).at_risk()
        return self.size * self.free.at(times, "left") / np.where(at_risk > 0, at_risk, np.inf)


class CensoringWeights:
    """Weights that average 1 over the cohort at any time. A competing event leaves a patient event-free for good.

    With late entry they describe those who are free of both events at `start`, so score curves that are conditional
    on that. Otherwise `start` is zero. Entry and censoring may differ between `strata`, which are numbered from 0.
    """

    def __init__(self, outcome: Outcome, strata: np.ndarray | None = None) -> None:
        self.start = curve_start(outcome)
        self.outcome = since(outcome, self.start)
        self.time, self.event = self.outcome.time, self.outcome.event
        self.stratum = np.zeros(len(outcome), int) if strata is None else strata
        members = [np.flatnonzero(self.stratum == number) for number in range(self.stratum.max() + 1)]
        outcomes = [self.outcome[rows] for rows in members]
        curves = [RiskTable.of(part.counting(part.ended)).curve for part in outcomes]

        # Whoever enters late stands also for those like them who did not last until then (Wang 1991).
        self.stands_for = np.ones(len(outcome))
        for rows, part, free in zip(members, outcomes, curves, strict=True):
            if part.entry is not None:
                self.stands_for[rows] = (part.time > part.entry) / free.at(part.entry).clip(LEAST_FOLLOWED)
        sizes = [len(outcome)] if strata is None else np.bincount(strata, self.stands_for) / self.stands_for.mean()
        self.strata = list(map(Stratum, members, outcomes, curves, sizes))

        exits, own_exit = np.unique(self.time, return_inverse=True)
        self.of_ended = self.outcome.ended * self.of_followed(exits)[self.stratum, own_exit]

    @cached_property
    def size_slopes(self) -> np.ndarray:
        """The derivative of the size of each patient's stratum in their count, as a share of the cohort.

        They add those whom they stand for. They also move the curve S, and so the 1 / S of whoever enters later.
        """
        slopes = self.stands_for.copy()
        for rows, part, _, _ in self.strata:
            if part.entry is None:
                continue
            table = RiskTable.of(part.counting(part.ended))
            exposure = Exposure.of(part, table.times)
            entering = np.bincount(
                np.searchsorted(table.times, part.entry, "right"), slopes[rows], len(table.times) + 1
            )
            per_ending = entering[:0:-1].cumsum()[::-1] / (table.at_risk - table.events).clip(1)
            own_ending = np.r_[0, per_ending][exposure.seen] * part.ended
            slopes[rows] += own_ending - exposure.accumulate(per_ending * table.events / table.at_risk)
        return slopes / self.stands_for.sum()

    @property
    def limit(self) -> float:
        """The latest observed time at which the weights hold; NaN if there is none."""
        exits = Exposure.of(self.outcome, np.unique(self.time))
        weight = self.of_followed(exits.times).max(axis=0)
        later = exits.at_risk() - np.bincount(exits.seen - 1, self.outcome.ended)
        enough = (later >= LEAST_AT_RISK) & (weight > 0)
        lightest = np.minimum.accumulate(np.where(enough, weight, np.inf))
        sound = exits.times[enough & (weight * LEAST_FOLLOWED <= lightest)]
        return float(sound[-1]) if len(sound) else np.nan

    @property
    def usual_horizon(self) -> float:
        """When nine in ten events have happened, or the limit if that comes first."""
        return float(np.minimum(self.limit, np.quantile(self.time[self.event], 0.9, method="lower")))

    def of_followed(self, times: np.ndarray) -> np.ndarray:
        """Strata by increasing times: the weight of a patient who is at risk then."""
        return np.array([stratum.weight_at(times) for stratum in self.strata])

    def at(self, times: np.ndarray, rows: np.ndarray | slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """Patients by increasing times: who has not had the event, and each one's weight, which is 0 if unknown."""
        outcome, places = self.outcome[rows], np.arange(len(times))
        _, entered, seen = Exposure.of(outcome, times)
        followed = places < seen[:, None]
        if entered is not None:
            followed &= places >= entered[:, None]
        past = outcome.time[:, None] <= times
        weights = np.where(followed, self.of_followed(times)[self.stratum[rows]], past * self.of_ended[rows, None])
        return ~(past & outcome.event[:, None]), weights

    def uno_pairs(self, horizon: float) -> list[WeightedPairs]:
        """Comparable pairs, weighted for Uno's C up to and including `horizon`; with competing events, Wolbers' (2014).

        A part for each stratum pairs an event with those of the stratum who are still at risk (Gerds et al. 2013).
        The last part pairs it with those who had a competing event.
        """
        outcome, pairs = self.outcome, Pairs.of(self.outcome)
        leads = outcome.event & (outcome.time <= horizon)
        exits, own_exit = np.unique(self.time, return_inverse=True)
        parts = []
        for number, partner in enumerate(self.of_followed(exits)):
            part = pairs._replace(event=leads * self.of_ended * partner[own_exit])
            if len(self.strata) > 1:  # the others enter as they leave, so that they are nobody's partner
                entered = pairs.entered if len(pairs.entered) else np.uint32(0)
                part = part._replace(entered=np.where(self.stratum == number, entered, pairs.outlived))
            parts.append(WeightedPairs(part, np.ones(len(outcome))))
        if outcome.competing is not None:
            later = Pairs.wolbers(outcome)._replace(event=leads * 1.0, entered=pairs.outlived)
            parts.append(WeightedPairs(later, self.of_ended))
        return parts
