"""A baseline hazard that shows no single patient's event."""

import math
from typing import NamedTuple

import numpy as np

from survcore.stats.arrays import roundest
from survcore.stats.cox import Baseline
from survcore.stats.risk_sets import running_totals

LEAST_EVENTS = 5  # behind each knot
MOST_BLOCKS = 128
STEPS = 600  # roughly, in which the straight pieces are climbed


class SmoothBaseline(NamedTuple):
    """A cumulative hazard that is straight between knots, and level after the last. Two knots at one time are a jump.

    A knot is the mean time and mean hazard of five or more successive events, and no event is behind two. Where that
    many share one time, as at a planned visit, the jump is kept.
    """

    times: np.ndarray
    hazard: np.ndarray
    events: np.ndarray  # by then

    @classmethod
    def of(cls, exact: Baseline, events: np.ndarray, start: float, end: float) -> "SmoothBaseline":
        """`events` counts those at each of the baseline's times. Follow-up runs from `start` to `end`."""
        totals = np.c_[np.r_[0, exact.hazard], running_totals(events)]
        if events.sum() < LEAST_EVENTS:
            times = [roundest(start, start + (end - start) / 20), roundest(end - (end - start) / 4, end)]
            return cls(np.array(times), *np.array([totals[0], totals[-1]]).T.copy())
        # A knot lies half an event short of the top of a step, so that tied events all count by their own time.
        middles = np.c_[exact.times, totals[1:] - np.diff(totals, axis=0) / (2 * events.clip(1)[:, None])]
        weighted = running_totals(middles * events[:, None])
        knots = []
        for first, stop, is_jump in _blocks(events):
            if is_jump:
                knots += [np.append(exact.times[stop - 1], totals[place]) for place in (first, stop)]
            else:
                knots.append((weighted[stop] - weighted[first]) / (totals[stop, 1] - totals[first, 1]))
        knots.insert(0, np.r_[roundest(start, (start + knots[0][0]) / 2) if knots[0][0] > start else knots[0][0], 0, 0])
        if (left := totals[-1, 0] - knots[-1][1]) > 0:  # it is gained at the latest pace
            duration, gain, _ = knots[-1] - knots[max(0, len(knots) - 4)]
            knots.append(np.r_[knots[-1][0] + left * (duration or roundest(end / 2, end)) / gain, totals[-1]])
        return cls(*np.array(knots).T.copy())

    def steps(self) -> Baseline:
        """The same as a step function, with steps too small to matter."""
        rises = np.flatnonzero(np.diff(self.hazard) > 0)
        counts = np.where(np.diff(self.times)[rises] > 0, math.ceil(STEPS / max(len(rises), 1)), 1)
        piece = rises.repeat(counts)
        place = np.arange(len(piece)) - (counts.cumsum() - counts).repeat(counts) + 1
        to_come = 1 - place / counts.repeat(counts)
        times, hazard = (by[piece + 1] - to_come * np.diff(by)[piece] for by in (self.times, self.hazard))
        last = np.diff(times, append=np.inf) > 0
        return Baseline(times[last], hazard[last])

    def snap(self, ends: np.ndarray) -> np.ndarray:
        """The knots nearest to these ends of intervals. The last interval ends with the last knot."""
        return np.r_[self.times[np.abs(ends[:-1, None] - self.times).argmin(axis=1)], self.times[-1]]

    def events_by(self, times: np.ndarray | float) -> np.ndarray:
        return np.interp(times, self.times, self.events, left=0)

    def events_since(self, given: float | None, steps: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The events, and at least one, behind the hazard that accrues in `steps` from `given` to each time."""
        events = self.events_by(steps) - (self.events_by(given) if given else 0)
        return np.r_[1, events.clip(1)][np.searchsorted(steps, times, "right")]


def _blocks(events: np.ndarray) -> list[tuple[int, int, bool]]:
    """Ranges of the event times, and whether each is a jump. Too few events for a block join their neighbour."""
    size = max(LEAST_EVENTS, events.sum() // MOST_BLOCKS)
    totals, first = running_totals(events), 0
    blocks: list[tuple[int, int, bool]] = []
    for jump in [*np.flatnonzero(events >= size).tolist(), len(events)]:
        while totals[jump] - totals[first] >= LEAST_EVENTS:
            stop = min(jump, int(np.searchsorted(totals, totals[first] + size)))
            stop = stop if totals[jump] - totals[stop] >= LEAST_EVENTS else jump
            blocks.append((first, stop, False))
            first = stop
        if jump < len(events):
            blocks.append((first, jump + 1, True))
            first = jump + 1
    return blocks
