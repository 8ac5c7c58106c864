"""How far a patient's curve may be shown."""

from typing import NamedTuple

import numpy as np

from survcore.cohort.levels import SMALLEST_SHARED
from survcore.regression.additive import standing_out
from survcore.regression.features import without_gaps
from survcore.stats.arrays import roundest
from survcore.stats.ipcw import LEAST_AT_RISK, percentiles
from survcore.stats.kaplan_meier import outcome_band
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import curve_start

LEAVES_FOLLOWED = 0.25
GROUP_SIZE, MOST_GROUPS = 60, 16
ALL_BUT_OVER = 0.9  # with this risk of either event, little is left for later follow-up to tell


class FollowUp(NamedTuple):
    """How long patients like each one were followed. It rests on no single patient, so a saved model holds it too.

    Patients are grouped by a linear score for the length of their follow-up. A group's curves end at the mean of its
    five longest times, unless it is events that have ended nearly all its follow-up.
    """

    slopes: np.ndarray  # by feature
    scores: np.ndarray  # each group's mean, increasing
    ends: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, outcome: Outcome) -> "FollowUp":
        """`values` is features by patients."""
        filled = without_gaps(values)
        ranks = 2 * percentiles(outcome.time) - 1
        used, slopes = standing_out(filled, ranks), np.zeros(len(values), np.float32)
        lines = filled[used] - filled[used].mean(axis=1, keepdims=True)
        slopes[used] = np.linalg.solve(lines @ lines.T + np.eye(len(used)), lines @ ranks)
        score = np.einsum("j,ji->i", slopes[used], filled[used])

        count, latest = np.clip(len(score) // GROUP_SIZE, 1, MOST_GROUPS), follow_up_end(outcome)
        groups = np.searchsorted(np.sort(score), score) * count // len(score)  # equal scores share a group
        scores, ends = [], []
        for group in np.flatnonzero(np.bincount(groups) >= min(GROUP_SIZE // 4, len(score))):
            members = outcome[groups == group]
            end = np.sort(members.time)[-SMALLEST_SHARED:].mean()
            free = outcome_band(members.counting(members.ended)).curve.at(end)
            scores.append(score[groups == group].mean())
            ends.append(latest if 1 - free >= ALL_BUT_OVER else min(end, latest))
        return cls(slopes, np.array(scores, float), np.array(ends))

    def of(self, values: np.ndarray) -> np.ndarray:
        """Each patient's end, from patients by features."""
        return np.interp(without_gaps(values) @ self.slopes.astype(float), self.scores, self.ends)


def follow_up_end(outcome: Outcome) -> float:
    """A time that five patients reached, and that is none of theirs unless five share it."""
    longest = np.sort(outcome.time)[::-1]
    end = float(longest[min(LEAST_AT_RISK, len(longest)) - 1])
    if np.count_nonzero(longest == end) >= SMALLEST_SHARED:
        return end
    return roundest(end - (end - curve_start(outcome)) / 50, end)
