"""Who is at risk when. Every curve, test, model and score asks here.

A patient is at risk at t if entry < t ≤ time. One who enters at zero is at risk at zero too.
"""

from typing import NamedTuple

import numpy as np

from survcore.stats.outcome import Outcome


class Exposure(NamedTuple):
    """Row i is at risk at `times[entered[i] : seen[i]]`. Rows may be in any order."""

    times: np.ndarray
    entered: np.ndarray | None  # None if everyone is there from the start
    seen: np.ndarray

    @classmethod
    def of(cls, outcome: Outcome, times: np.ndarray) -> "Exposure":
        """`times` must be in increasing order."""
        entry = outcome.entry
        entered = None if entry is None else np.searchsorted(times, entry, "right") * (entry > 0)
        return cls(times, entered, np.searchsorted(times, outcome.time, "right"))

    def at_risk(self, weight: np.ndarray | None = None) -> np.ndarray:
        """How many are at risk at each time, or their total weight."""
        leaving = np.bincount(self.seen, weight, len(self.times) + 1)
        if self.entered is not None:
            leaving = leaving - np.bincount(self.entered, weight, len(self.times) + 1)
        return leaving[:0:-1].cumsum()[::-1]

    def accumulate(self, steps: np.ndarray) -> np.ndarray:
        """For each row, the sum of `steps` over the times at which it is at risk. Times are on the first axis."""
        totals = np.concatenate([np.zeros((1, *steps.shape[1:])), steps.cumsum(axis=0)])
        return totals[self.seen] if self.entered is None else totals[self.seen] - totals[self.entered]


def time_order(outcome: Outcome) -> np.ndarray:
    """The order that `RiskSets` needs: by time, with events first."""
    return np.lexsort((~outcome.event, outcome.time))


class RiskSets(NamedTuple):
    """Rows in `time_order`, at the distinct event times. A competing event ends follow-up, as censoring does.

    At the k-th time rows `first[k] : last[k]` fail, and rows `first[k]:` are at risk unless they have yet to enter.
    """

    outcome: Outcome
    exposure: Exposure
    first: np.ndarray
    last: np.ndarray
    by_entry: np.ndarray  # the rows that enter late, the latest first
    waiting: np.ndarray  # at each time, how many of those have yet to enter

    @classmethod
    def of(cls, outcome: Outcome) -> "RiskSets":
        times, ties = np.unique(outcome.time[outcome.event], return_counts=True)
        exposure, first = Exposure.of(outcome, times), np.searchsorted(outcome.time, times)
        entered = np.empty(0, int) if exposure.entered is None else exposure.entered
        by_entry = np.argsort(-entered, kind="stable")[: np.count_nonzero(entered)]
        waiting = np.searchsorted(-entered[by_entry], -np.arange(len(times)))
        return cls(outcome, exposure, first, first + ties, by_entry, waiting)

    @property
    def time(self) -> np.ndarray:
        return self.outcome.time

    @property
    def event(self) -> np.ndarray:
        return self.outcome.event

    @property
    def seen(self) -> np.ndarray:
        """For each row, how many distinct event times are not after its own time."""
        return self.exposure.seen

    def subset(self, kept: np.ndarray) -> "RiskSets":
        return RiskSets.of(self.outcome[kept])

    def sums(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Times by columns: the sums of `values` over those at risk, and over those of them who do not fail."""
        later = np.zeros((len(values) + 1, values.shape[1]))
        np.cumsum(values[::-1], axis=0, out=later[-2::-1])
        if not len(self.by_entry):
            return later[self.first], later[self.last]
        absent = np.vstack([np.zeros(values.shape[1]), values[self.by_entry].cumsum(axis=0)])[self.waiting]
        return later[self.first] - absent, later[self.last] - absent
