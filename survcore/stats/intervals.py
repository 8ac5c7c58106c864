"""Follow-up cut into a few stretches with equal numbers of events, and what each patient adds to each."""

from typing import NamedTuple

import numpy as np

from survcore.stats.risk_sets import RiskSets


class Stretches(NamedTuple):
    sets: RiskSets
    ends: np.ndarray  # each stretch's last event time
    member: np.ndarray  # distinct event times by stretches: 1 where the time lies in the stretch
    observed: np.ndarray  # patients by stretches: events

    @classmethod
    def of(cls, sets: RiskSets, most: int) -> "Stretches":
        times, events = sets.exposure.times, sets.ties.cumsum()
        ends = np.unique(times[np.searchsorted(events, events[-1] * np.arange(1, most + 1) / most)])
        member = np.eye(len(ends))[np.searchsorted(ends, times)]
        return cls(sets, ends, member, member[sets.seen - 1] * sets.event[:, None])

    def expected(self, hazard: np.ndarray, risk: np.ndarray | None = None) -> np.ndarray:
        """Patients by stretches: the events expected of each, from a cumulative `hazard` at the event times."""
        expected = self.sets.accumulate(self.member * np.diff(hazard, prepend=0)[:, None])
        return expected if risk is None else expected * np.exp(risk)[:, None]

    def breslow(self, risk: np.ndarray) -> np.ndarray:
        """The cumulative hazard under which each stretch expects as many events as it has."""
        at_risk = self.sets.sums(np.exp(risk)[:, None])[0][:, 0]
        return np.cumsum(self.sets.ties / at_risk.clip(1e-300))
