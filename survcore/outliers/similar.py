"""Similar patients: real ones, whose predicted risk is nearest to a patient's own."""

import numpy as np

from survcore.outliers.royston_parmar import from_entry
from survcore.stats.arrays import chunks
from survcore.stats.outcome import Outcome

MOST, FEWEST = 50, 10
MOST_APART = 0.5  # in log hazard ratio, so within a factor of about 1.65


class Similar:
    """Each patient's similar patients. The risks must not leave each one out, which would sort equals by outcome."""

    def __init__(self, risk: np.ndarray, outcome: Outcome) -> None:
        self.risk = risk
        self.outcome = from_entry(outcome)
        self.since_entry = outcome.entry is not None
        self.size = int(np.clip(len(risk) // 5, FEWEST, MOST))
        # Among equal risks the file's order must not choose: it may be the order of the times.
        self._order = np.lexsort((np.random.default_rng(0).random(len(risk)), risk.round(9)))
        self._place = np.argsort(self._order)

    def rows(self, row: int) -> np.ndarray:
        """The positions of those similar to this patient, the nearest first."""
        others, near = self._nearest(np.array([row]))
        return others[near]

    def fates(self, rows: np.ndarray) -> np.ndarray:
        """Three rows of counts: the similar patients, those who had the event by this one's time, and those who lasted.

        To last is to be followed for longer, or for as long and event-free.
        """
        counts = np.empty((3, len(rows)), int)
        for part in chunks(len(rows), 2 * self.size):
            others, near = self._nearest(rows[part])
            own = self.outcome.time[rows[part], None]
            theirs = self.outcome.time[others]
            failed = self.outcome.event[others]
            lasted = (theirs > own) | ((theirs == own) & ~self.outcome.ended[others])
            counts[:, part] = [(near & fate).sum(axis=1) for fate in (near, failed & (theirs <= own), lasted)]
        return counts

    def _nearest(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        steps = np.outer(np.arange(1, self.size + 1), [-1, 1]).ravel()
        places = self._place[rows, None] + steps
        others = self._order.take(places, mode="clip")
        apart = np.abs(self.risk[others] - self.risk[rows, None]).round(9)
        apart[(places < 0) | (places >= len(self.risk))] = np.inf
        nearest = np.argsort(apart, axis=1, kind="stable")[:, : self.size]
        return np.take_along_axis(others, nearest, 1), np.take_along_axis(apart, nearest, 1) <= MOST_APART
