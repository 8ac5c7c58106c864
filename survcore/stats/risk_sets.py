"""Who is at risk when. Every curve, test, model and score asks here.

A patient is at risk at t if entry < t ≤ time. One who enters at zero is at risk at zero too.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from survcore.stats.outcome import Outcome

ENOUGH_AT_START = 10


def running_totals(values: np.ndarray) -> np.ndarray:
    """The sums of the first 0, 1, 2 and so on of these rows."""
    totals = np.zeros_like(values, float, shape=(len(values) + 1, *values.shape[1:]))
    np.cumsum(values, axis=0, out=totals[1:])
    return totals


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
        totals = running_totals(steps)
        by_exit = totals.take(self.seen, axis=0)
        return by_exit if self.entered is None else by_exit - totals.take(self.entered, axis=0)


def product_limit(events: np.ndarray, at_risk: np.ndarray) -> np.ndarray:
    """Kaplan and Meier's S(t) = ∏ (1 − d(u) / Y(u)) over u ≤ t. Times are on the last axis, and Y may be zero."""
    return np.cumprod((1 - events / at_risk.clip(1e-300)).clip(0), axis=-1)


class RiskTable(NamedTuple):
    """The numbers at risk and the events at each distinct event time, or their total weights."""

    times: np.ndarray
    at_risk: np.ndarray
    events: np.ndarray

    @classmethod
    def of(cls, outcome: Outcome) -> "RiskTable":
        exposure = Exposure.of(outcome, np.unique(outcome.time[outcome.event]))
        events = np.bincount(exposure.seen[outcome.event] - 1, outcome.weight[outcome.event])
        return cls(exposure.times, exposure.at_risk(outcome.weights), events)

    @property
    def survival(self) -> np.ndarray:
        return product_limit(self.events, self.at_risk)

    @property
    def greenwood_terms(self) -> np.ndarray:
        """d / (Y (Y − d)), for unweighted counts."""
        return self.events / self.at_risk / np.maximum(self.at_risk - self.events, 1)


def effective_at_risk(outcome: Outcome, times: np.ndarray) -> np.ndarray:
    """How many are at risk. With weights w it is Kish's (Σw)² / Σw²: so many unweighted patients would tell as much."""
    exposure = Exposure.of(outcome, times)
    total, squares = (exposure.at_risk(outcome.weight**power) for power in (1, 2))
    return np.minimum(exposure.at_risk(), total**2 / squares.clip(1e-300))


def censoring_as_event(outcome: Outcome) -> Outcome:
    """Whoever has an event could not also be censored at that time, and so leaves just before it.

    At the very end of follow-up everyone is censored, which does not count.
    """
    exits = np.where(outcome.ended, np.nextafter(outcome.time, -np.inf), outcome.time)
    return Outcome(exits, ~outcome.ended & (exits < outcome.time.max()), None, outcome.entry)


def curve_start(outcome: Outcome) -> float:
    """When enough patients have entered for a curve to begin: one event among the first two would halve it for good.

    Enough is ten, or a third of the most who are ever at risk together. Without late entry it is zero.
    """
    if outcome.entry is None:
        return 0.0
    entries = np.unique(outcome.entry)
    exits = np.unique(outcome.time[outcome.ended])
    present = Exposure.of(outcome, np.nextafter(entries, np.inf)).at_risk()
    enough = np.clip(present.max() // 3, 2, ENOUGH_AT_START)
    fullest = entries[present.argmax()]
    thin = exits[(Exposure.of(outcome, exits).at_risk() < enough) & (exits <= fullest)]
    return float(entries[(present >= enough) & (entries >= thin.max(initial=0))].min(initial=fullest))


def since(outcome: Outcome, start: float) -> Outcome:
    """Follow-up after `start`. Whoever has left by then keeps their row, and is never at risk."""
    if start <= 0:
        return outcome
    later = outcome.time > start
    competing = None if outcome.competing is None else outcome.competing & later
    entry = np.full(len(outcome), start) if outcome.entry is None else outcome.entry.clip(start)
    return replace(
        outcome, time=outcome.time.clip(start), event=outcome.event & later, competing=competing, entry=entry
    )


def time_order(outcome: Outcome, strata: np.ndarray | None = None) -> np.ndarray:
    """The order that `RiskSets` needs: by stratum, then by time, with events first."""
    return np.lexsort((~outcome.event, outcome.time, *([] if strata is None else [strata])))


class Turns(NamedTuple):
    """Efron's rule lets d tied events happen in turn: at the k-th, a share k/d of each has left the risk set."""

    time: np.ndarray  # for each event, which of the distinct times is its own
    gone: np.ndarray  # for each event, that share


@dataclass(frozen=True, eq=False)
class RiskSets:
    """Rows in `time_order`, at the distinct event times. A competing event ends follow-up, as censoring does.

    At the k-th time rows `first[k] : last[k]` fail, and rows `first[k]:` are at risk unless they have yet to enter.
    """

    outcome: Outcome
    exposure: Exposure
    first: np.ndarray
    last: np.ndarray
    by_entry: np.ndarray  # the rows that enter late, the latest first
    waiting: np.ndarray  # at each time, how many of those have yet to enter

    ties_in_turn = True  # tied events leave the risk set one by one (Efron's rule), and not together (Breslow's)

    @staticmethod
    def of(outcome: Outcome) -> "RiskSets":
        times, ties = np.unique(outcome.time[outcome.event], return_counts=True)
        exposure = Exposure.of(outcome, times)
        first = np.searchsorted(outcome.time, times)
        entered = np.empty(0, int) if exposure.entered is None else exposure.entered
        by_entry = np.argsort(-entered, kind="stable")[: np.count_nonzero(entered)]
        waiting = np.searchsorted(-entered[by_entry], -np.arange(len(times)))
        return RiskSets(outcome, exposure, first, first + ties, by_entry, waiting)

    @property
    def by_stratum(self) -> list[tuple["RiskSets", slice]]:
        """Each stratum's own risk sets, and the places of its event times among these."""
        return [(self, slice(None))]

    @property
    def event(self) -> np.ndarray:
        return self.outcome.event

    @property
    def seen(self) -> np.ndarray:
        """For each row, how many distinct event times are not after its own time."""
        return self.exposure.seen

    @cached_property
    def ties(self) -> np.ndarray:
        """How many fail at each distinct event time."""
        return self.last - self.first

    @cached_property
    def failing(self) -> np.ndarray:
        return np.flatnonzero(self.event)

    @cached_property
    def turns(self) -> Turns:
        time = self.seen[self.failing] - 1
        return Turns(time, (self.failing - self.first[time]) / self.ties[time] * self.ties_in_turn)

    def by_time(self, by_event: np.ndarray) -> np.ndarray:
        """Sum over each time's tied events. Several times as fast as `np.add.reduceat`."""
        return np.bincount(self.turns.time, by_event, len(self.first))

    def tied_mean(self, by_event: np.ndarray) -> np.ndarray:
        """For each event, the mean over the events at its time."""
        return (self.by_time(by_event) / self.ties)[self.turns.time]

    def accumulate(self, steps: np.ndarray) -> np.ndarray:
        """Rows by columns: the sums of `steps` over the event times at which each row is at risk."""
        return self.exposure.accumulate(steps)

    def sums(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Times by columns: the sums of `values` over those at risk, and over those of them who do not fail."""
        # Gathering along the transpose keeps each column contiguous, which is several times as fast.
        later = running_totals(values[::-1]).T
        everyone, survivors = (later.take(len(values) - rows, axis=1).T for rows in (self.first, self.last))
        if not len(self.by_entry):
            return everyone, survivors
        absent = running_totals(values.T.take(self.by_entry, axis=1).T).T.take(self.waiting, axis=1).T
        return everyone - absent, survivors - absent


class Lingering(NamedTuple):
    """One class's patients with a competing event. Patient i's weight at t is b(t) / b(time_i).

    b(t), the chance of being under observation, is in proportion to the class's number at risk over its share free of
    both events, with or without late entry (Geskus 2011).
    """

    rows: np.ndarray
    followed: np.ndarray  # b at each event time, as a column
    weight: np.ndarray  # for each row, one over b at its own time, as a column

    @classmethod
    def of(cls, outcome: Outcome, members: np.ndarray, times: np.ndarray) -> "Lingering":
        own = outcome[members]
        exits, at_risk, ended = RiskTable.of(own.counting(own.ended))
        # Where a whole risk set ends before others enter, nothing is known of the share free, and it carries on.
        free = np.r_[1, product_limit(np.where(np.isclose(ended, at_risk, 1e-9, 0), 0, ended), at_risk)]
        followed = Exposure.of(own, times).at_risk(own.weights) / free[np.searchsorted(exits, times)]
        rows = members[own.ended & ~own.event]
        weight = (free[:-1] / at_risk)[np.searchsorted(exits, outcome.time[rows])]
        return cls(rows, followed[:, None], weight[:, None])


@dataclass(frozen=True, eq=False)
class FineGrayRiskSets(RiskSets):
    """Whoever has a competing event stays at risk, weighted by the chance that they would still be followed."""

    lingering: list[Lingering]

    ties_in_turn = False  # as Fine and Gray, and R's cmprsk, have it

    @staticmethod
    def of(outcome: Outcome, classes: np.ndarray | None = None) -> "FineGrayRiskSets":
        sets, classes = RiskSets.of(outcome), np.zeros(len(outcome)) if classes is None else classes
        members = (np.flatnonzero(classes == code) for code in np.unique(classes))
        lingering = [Lingering.of(outcome, rows, sets.exposure.times) for rows in members]
        return FineGrayRiskSets(**vars(sets), lingering=lingering)

    def sums(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        extra = sum(
            running_totals(values[rows] * weight)[np.searchsorted(rows, self.first)] * followed
            for rows, followed, weight in self.lingering
        )
        everyone, survivors = super().sums(values)
        return everyone + extra, survivors + extra

    def accumulate(self, steps: np.ndarray) -> np.ndarray:
        totals = super().accumulate(steps)
        for rows, followed, weight in self.lingering:
            later = running_totals((steps * followed)[::-1])[::-1]
            totals[rows] += later[self.seen[rows]] * weight
        return totals


@dataclass(frozen=True, eq=False)
class StratifiedRiskSets(RiskSets):
    """The risk sets of each stratum, end to end. Its times increase only within a stratum."""

    parts: tuple[RiskSets, ...]
    rows: tuple[slice, ...]  # of each part
    places: tuple[slice, ...]  # of each part's event times

    @property
    def by_stratum(self) -> list[tuple[RiskSets, slice]]:
        return list(zip(self.parts, self.places, strict=True))

    @property
    def ties_in_turn(self) -> bool:  # type: ignore[override]
        return self.parts[0].ties_in_turn

    def sums(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sums = [part.sums(values[rows]) for part, rows in zip(self.parts, self.rows, strict=True)]
        everyone, survivors = np.concatenate(sums, axis=1)
        return everyone, survivors

    def accumulate(self, steps: np.ndarray) -> np.ndarray:
        return np.concatenate([part.accumulate(steps[at]) for part, at in self.by_stratum])


def risk_sets(
    outcome: Outcome, strata: np.ndarray | None = None, subdistribution: bool = False, classes: np.ndarray | None = None
) -> RiskSets:
    """Of any kind, for rows in `time_order`. Each of the `classes` has its own weights in Fine and Gray's model."""

    def build(rows: slice) -> RiskSets:
        if subdistribution and outcome.competing is not None:
            return FineGrayRiskSets.of(outcome[rows], None if classes is None else classes[rows])
        return RiskSets.of(outcome[rows])

    if strata is None:
        return build(slice(None))
    rows = tuple(slice(*ends) for ends in pairwise(np.r_[0, np.flatnonzero(np.diff(strata)) + 1, len(strata)]))
    parts = tuple(map(build, rows))
    places = tuple(slice(*ends) for ends in pairwise(np.cumsum([0, *(len(part.first) for part in parts)])))
    pieces = [
        (
            part.exposure.times,
            at.start + (0 * part.seen if part.exposure.entered is None else part.exposure.entered),
            at.start + part.seen,
            each.start + part.first,
            each.start + part.last,
        )
        for part, each, at in zip(parts, rows, places, strict=True)
    ]
    times, entered, seen, first, last = map(np.concatenate, zip(*pieces, strict=True))
    nobody = np.empty(0, int)
    return StratifiedRiskSets(outcome, Exposure(times, entered, seen), first, last, nobody, nobody, parts, rows, places)
