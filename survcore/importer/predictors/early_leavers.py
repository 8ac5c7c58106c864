"""Whether patients who left early lack what the others had time to acquire.

A good prognosis thins out only the early deaths, and an early calendar year only the early censorings. Something
that happens during follow-up thins out both. Each leaver is compared with everyone who was still followed, since
among the censored alone even an honest predictor goes with the length of follow-up.
"""

from typing import NamedTuple

import numpy as np

from survcore.importer.chance import expected_exits


class Contrast(NamedTuple):
    observed: float  # the leavers' mean value
    expected: float
    z: float  # positive if the leavers' values are low


class EarlyLeavers:
    def __init__(self, time: np.ndarray, ended: np.ndarray, caution: float) -> None:
        self.time, self.ended, self.caution = time, ended, caution
        groups = [rows & (time <= np.quantile(time[rows], 1 / 3)) for rows in (~ended, ended) if rows.sum() >= 6]
        self._weights = [(left / left.sum(), expected_exits(time, left) / left.sum(), left.sum()) for left in groups]

    def _contrasts(self, values: np.ndarray) -> list[Contrast]:
        """For the early censorings and the early events; none if either is too rare."""
        found = []
        for leavers, followed, size in self._weights if len(self._weights) == 2 else ():
            observed, expected = leavers @ values, followed @ values
            spread = np.sqrt(max(followed @ values**2 - expected**2, 1e-12) / size)
            found.append(Contrast(observed, expected, (expected - observed) / spread))
        return found

    def _are_beyond_chance(self, contrasts: list[Contrast]) -> bool:
        return bool(contrasts) and min(contrast.z for contrast in contrasts) > 2.3 + self.caution / 4

    def have_less(self, places: np.ndarray) -> bool:
        """Of a cost or a count, given as ranks."""
        contrasts = self._contrasts(places / len(places))
        return self._are_beyond_chance(contrasts) and all(c.expected - c.observed > 0.18 for c in contrasts)

    def lack(self, flag: np.ndarray) -> bool:
        if min(flag.sum(), (~flag).sum()) < 5:
            return False
        contrasts = self._contrasts(flag.astype(float))
        odds_ratios = [c.observed * (1 - c.expected) / max(c.expected * (1 - c.observed), 1e-12) for c in contrasts]
        return (self._are_beyond_chance(contrasts) and max(odds_ratios) < 0.5) or self._starts_late(flag)

    def _starts_late(self, flag: np.ndarray) -> bool:
        """Had the flag been there from the start, its patients would have died early at about their later rate."""
        first = np.partition(self.time[flag], place := flag.sum() // 100)[place]
        if (before := self.ended & (self.time < first)).sum() < 10:
            return False
        spans = (self.time - first).clip(min=0)
        own, others = ((self.ended & ~before)[rows].sum() / max(spans[rows].sum(), 1e-9) for rows in (flag, ~flag))
        expected = before.sum() * flag.mean() * min(1, own / max(others, 1e-12))
        return bool(own > others / 2 and expected > 12 + self.caution + 5 * (before & flag).sum())
