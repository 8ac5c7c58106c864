"""Inverse probability of censoring weights (IPCW), and the Brier score, AUC and concordance that are taken with them.

A weight is one over the chance of being under observation.
That chance, at t, is the number at risk over the number that the cohort's curve leaves free of both events. With no
late entry it is the usual Kaplan-Meier curve of censoring, just before t; with it, it holds the entry distribution too
(Geskus 2011). At a tie, events come before censorings, so whoever is censored at t is known to be event-free at t.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from survcore.stats.concordance import Pairs, WeightedPairs, pairs_by_patient
from survcore.stats.fine_gray import EVIDENCE, observation_dependence
from survcore.stats.influence import Statistic
from survcore.stats.kaplan_meier import Curve, RiskTable
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import Exposure, curve_start, since

LEAST_FOLLOWED = 0.1  # no patient stands for more than ten
LEAST_AT_RISK = 5
PATIENTS_PER_STRATUM, MOST_STRATA = 40, 20
UNSEEN = 0.03  # the share of the cohort's events that may fall while a stratum has nobody at risk
DIGITS = 12  # equal rows can leave a matrix product with risks that differ beyond these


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


def harrell_c(outcome: Outcome, risk: np.ndarray) -> Statistic:
    return _concordance([WeightedPairs(Pairs.wolbers(outcome), np.ones(len(risk)))], risk)


def uno_c(weights: CensoringWeights, horizon: float, risk: np.ndarray) -> Statistic:
    return _concordance(weights.uno_pairs(horizon), risk)


def _concordance(parts: list[WeightedPairs], risk: np.ndarray) -> Statistic:
    counts = [pairs_by_patient(pairs, risk[None], weight) for pairs, weight in parts]
    concordant, comparable = (np.sum(each, axis=0).ravel() for each in zip(*counts, strict=True))
    return Statistic(concordant.sum() / 2, concordant) / Statistic(comparable.sum() / 2, comparable)


class Status:
    """Weighted means at one time. Their influence allows for the weights being estimates too."""

    def __init__(self, weights: CensoringWeights, time: float) -> None:
        self.weights, self.time = weights, time
        alive, weight = weights.at(np.array([time]))
        self.had_event, self.weight = ~alive[:, 0], weight[:, 0]
        self._strata = [_WeightSlopes(stratum.outcome, time) for stratum in weights.strata]

    @property
    def n_events(self) -> int:
        return int(self.had_event.sum())

    @property
    def risk(self) -> Statistic:
        """The Kaplan-Meier or Aalen-Johansen estimate."""
        return self.mean(self.had_event)

    @property
    def mix(self) -> np.ndarray:
        """Weights that give the mix of patients at the start. Late entrants alone would be too healthy."""
        return np.ones(len(self.weight)) if self.weights.outcome.entry is None else self.weight

    def mean_predicted(self, risk: np.ndarray) -> Statistic:
        return Statistic.mean(risk) if self.weights.outcome.entry is None else self.mean(risk)

    def mean(self, values: np.ndarray) -> Statistic:
        terms = self.weight * values / len(values)
        return Statistic(float(terms.sum()), self._influence(terms))

    def risk_among(self, members: np.ndarray) -> tuple[Statistic, Statistic]:
        """These patients' share of the cohort, and their own observed risk.

        With strata or late entry they take the cohort's weights: their own curve would be biased, or start later.
        """
        outcome = self.weights.outcome
        if outcome.entry is not None or len(self._strata) > 1:
            share = self.mean(members)
            return share, self.mean(members & self.had_event) / share
        risk, influence = Status(CensoringWeights(outcome[members]), self.time).risk, np.zeros(len(members))
        influence[members] = risk.influence
        return Statistic.mean(members * 1.0), Statistic(risk.value, influence)

    def brier(self, risk: np.ndarray | float) -> Statistic:
        return self.mean((self.had_event - risk) ** 2)

    def auc(self, risk: np.ndarray) -> Statistic:
        """How often one who has had the event was given a higher risk than one who has not."""
        cases, controls = self.weight * self.had_event, self.weight * ~self.had_event
        if not (cases.any() and controls.any()):
            return Statistic.unknown(len(risk))
        cases, controls = cases / cases.sum(), controls / controls.sum()
        rank = np.unique(risk, return_inverse=True)[1]
        cases_at, controls_at = np.bincount(rank, cases), np.bincount(rank, controls)
        controls_below = (controls_at.cumsum() - controls_at / 2)[rank]
        cases_above = 1 - (cases_at.cumsum() - cases_at / 2)[rank]
        auc = float(cases @ controls_below)
        return Statistic(auc, self._influence(cases * (controls_below - auc) + controls * (cases_above - auc)))

    def _influence(self, terms: np.ndarray) -> np.ndarray:
        """The derivative of the sum of `terms`, each of which holds a patient's weight, in each patient's count."""
        if len(self._strata) == 1:
            return self._strata[0].influence(terms)
        influence = np.empty(len(terms))
        for stratum, slopes in zip(self.weights.strata, self._strata, strict=True):
            rows = stratum.rows
            # A patient also enlarges their stratum, at the expense of the others.
            excess = terms[rows].sum() * len(terms) / stratum.size - terms.sum()
            influence[rows] = slopes.influence(terms[rows]) + excess * self.weights.size_slopes[rows]
        return influence


class _WeightSlopes:
    """How each patient moves the weights S(t−) / Y(t) of one stratum, up to `time`."""

    def __init__(self, outcome: Outcome, time: float) -> None:
        self._ended = outcome.ended & (outcome.time < time)
        self._exposure = Exposure.of(outcome, np.r_[np.unique(outcome.time[self._ended]), time])
        self._at_risk = self._exposure.at_risk().clip(1)
        self._place = (self._exposure.seen - 1).clip(0)  # where each patient's weight was taken
        self._endings = np.bincount(self._place[self._ended], minlength=len(self._at_risk))

    def influence(self, terms: np.ndarray) -> np.ndarray:
        """The derivative of the sum of `terms`, each of which holds such a weight, in each patient's count."""
        at_place = np.bincount(self._place, terms, len(self._at_risk))
        later = (at_place[::-1].cumsum()[::-1] - at_place) / (self._at_risk - self._endings).clip(1)
        while_at_risk = self._exposure.accumulate((later * self._endings - at_place) / self._at_risk)
        return terms + while_at_risk - self._ended * later[self._place]


def weights_by_risk(pooled: CensoringWeights, risk: np.ndarray, until: float) -> CensoringWeights:
    """The pooled weights, unless entry or censoring seems to depend on `risk`. The new ones hold up to `until`."""
    everyone = [np.arange(len(risk))]
    level = EVIDENCE if pooled.outcome.entry is None else 0.1  # uneven entry biases the mix long before it is clear
    if observation_dependence(pooled.outcome.until(until), percentiles(risk)[:, None], everyone) > level:
        return pooled
    count = int(np.clip(len(risk) // PATIENTS_PER_STRATUM, 2, MOST_STRATA))
    groups = quantile_groups(risk, count)

    # From the lowest risk up, neighbours are joined until they are observed throughout.
    ends = [0]
    for end in range(1, count + 1):
        if _observed_throughout(pooled, (groups >= ends[-1]) & (groups < end), until):
            ends.append(end)
    while len(ends) > 2 and not _observed_throughout(pooled, groups >= ends[-2], until):
        del ends[-2]
    return CensoringWeights(pooled.outcome, np.searchsorted(ends[1:-1], groups, "right"))


def _observed_throughout(pooled: CensoringWeights, members: np.ndarray, until: float) -> bool:
    """Whether these patients have a sound curve of their own, from the cohort's start to `until`."""
    outcome, free = pooled.outcome[members], pooled.strata[0].free
    own_times = np.r_[np.unique(outcome.time[outcome.ended & (outcome.time < until)]), until]
    if Exposure.of(outcome, own_times).at_risk().min() < LEAST_AT_RISK:
        return False
    falls = -np.diff(free.survival, prepend=1) * (free.times <= until)
    return bool(falls[Exposure.of(outcome, free.times).at_risk() == 0].sum() <= UNSEEN * falls.sum())


def percentiles(values: np.ndarray) -> np.ndarray:
    """The share of values below each, with ties counted half."""
    _, rank, counts = np.unique(values.round(DIGITS), return_inverse=True, return_counts=True)
    return ((counts.cumsum() - counts / 2) / len(values))[rank]


def quantile_groups(values: np.ndarray, count: int) -> np.ndarray:
    """Each value's group among `count` of about equal size, from the lowest. Ties stay together.

    If ties leave only two groups, they are the first and the last.
    """
    groups = (count * percentiles(values)).astype(int)
    return (count - 1) * (groups > groups.min()) if len(np.unique(groups)) == 2 else groups
