"""Scores at fixed times, weighted by the inverse chance of still being followed."""

import numpy as np

from survcore.stats.concordance import Pairs
from survcore.stats.kaplan_meier import censoring_curve
from survcore.stats.outcome import Outcome

LEAST_FOLLOWED = 0.1  # no patient stands for more than ten
LEAST_AT_RISK = 5


class CensoringWeights:
    def __init__(self, time: np.ndarray, event: np.ndarray) -> None:
        self.time, self.event = time, event
        self.followed = censoring_curve(Outcome(time, event))
        self.of_events = event / self.followed.at(time, "left")

    @property
    def limit(self) -> float:
        """The latest observed time at which the weights hold; NaN if there is none."""
        times, counts = np.unique(self.time, return_counts=True)
        later = len(self.time) - counts.cumsum()
        sound = times[(self.followed.at(times) >= LEAST_FOLLOWED) & (later >= LEAST_AT_RISK)]
        return float(sound[-1]) if len(sound) else np.nan

    @property
    def usual_horizon(self) -> float:
        """When nine in ten events have happened, or the limit if that comes first."""
        return float(np.minimum(self.limit, np.quantile(self.time[self.event], 0.9, method="lower")))

    def at(self, times: np.ndarray, rows: np.ndarray | slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """Patients by times: who is known to be event-free, and each one's weight, which is 0 once censored."""
        alive, followed = self.time[rows, None] > times, self.followed.at(times)
        return alive, np.where(alive, 1 / np.where(followed > 0, followed, np.inf), self.of_events[rows, None])

    def brier(self, times: np.ndarray, survival: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Patients by times. The mean over patients is the Brier score."""
        alive, weights = self.at(times, rows)
        return weights * (alive - survival) ** 2

    def uno_pairs(self, horizon: float) -> Pairs:
        """Comparable pairs, weighted for Uno's C up to and including `horizon`."""
        return Pairs.of(self.time, self.event)._replace(event=self.of_events**2 * (self.time <= horizon))

    def auc(self, time: float, risk: np.ndarray) -> tuple[float, np.ndarray]:
        """The AUC for events by `time` against none, and its derivative in each patient's weight."""
        cases, controls = self.of_events * (self.time <= time), self.time > time
        if not (cases.any() and controls.any()):
            return np.nan, np.zeros(len(risk))
        cases, controls = cases / cases.sum(), controls / controls.sum()
        rank = np.unique(risk, return_inverse=True)[1]
        cases_at, controls_at = np.bincount(rank, cases), np.bincount(rank, controls)
        controls_below = (controls_at.cumsum() - controls_at / 2)[rank]
        cases_above = 1 - (cases_at.cumsum() - cases_at / 2)[rank]
        auc = float(cases @ controls_below)
        return auc, cases * (controls_below - auc) + controls * (cases_above - auc)
