"""Inverse probability of censoring weights (IPCW), and the Brier score, AUC and concordance that are taken with them.

A weight is one over the chance of being under observation. That chance, at t, is Y(t) / S(t−): the number at risk over
the number that the cohort's curve leaves free of both events. With no late entry it is the usual Kaplan-Meier curve of
censoring, just before t; with it, it holds the entry distribution too (Geskus 2011). At a tie, events come before
censorings, so whoever is censored at t is known to be event-free at t. Sampling weights multiply these weights.
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from survcore.runtime import InputError
from survcore.stats.arrays import ranks
from survcore.stats.concordance import Pairs, pairs_by_patient
from survcore.stats.fine_gray import EVIDENCE, observation_dependence
from survcore.stats.influence import Statistic
from survcore.stats.kaplan_meier import Curve, kaplan_meier
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import Exposure, RiskTable, curve_start, since

LEAST_FOLLOWED = 0.1  # no patient stands for more than ten
LEAST_AT_RISK = 5
PATIENTS_PER_STRATUM = 40
MOST_STRATA = 20
UNSEEN = 0.03  # the share of the cohort's events that may fall while a stratum has nobody at risk
DIGITS = 12  # equal rows can leave a matrix product with risks that differ beyond these


class Stratum(NamedTuple):
    """Patients who share one chance of being under observation."""

    rows: np.ndarray
    outcome: Outcome
    free: Curve  # S, the share free of both events
    size: float  # how many of the cohort's patients they stand for


class CensoringWeights:
    """Weights that average 1 over the cohort at any time. A competing event leaves a patient event-free for good.

    With late entry they describe those who are free of both events at `start`, so score curves that are conditional
    on that. Otherwise `start` is zero. Entry and censoring may differ between `strata`, which are numbered from 0.
    """

    def __init__(self, outcome: Outcome, strata: np.ndarray | None = None) -> None:
        if outcome.weights is not None:
            outcome = outcome.sampled(outcome.weights / outcome.weights.mean())
        self.start = curve_start(outcome)
        self.outcome = since(outcome, self.start)
        self.time = self.outcome.time
        self.event = self.outcome.event
        self.stratum = np.zeros(len(outcome), int) if strata is None else strata
        members = [np.flatnonzero(self.stratum == number) for number in range(self.stratum.max() + 1)]
        outcomes = [self.outcome[rows] for rows in members]
        curves = [kaplan_meier(part.counting(part.ended)) for part in outcomes]

        # Whoever enters late stands also for those like them who did not last until then (Wang 1991).
        self.stands_for = outcome.weight.copy()
        for rows, part, free in zip(members, outcomes, curves, strict=True):
            if part.entry is not None:
                self.stands_for[rows] *= (part.time > part.entry) / free.at(part.entry).clip(LEAST_FOLLOWED)
        sizes = [len(outcome)] if strata is None else np.bincount(strata, self.stands_for) / self.stands_for.mean()
        self.strata = list(map(Stratum, members, outcomes, curves, sizes))

        exits, own_exit = np.unique(self.time, return_inverse=True)
        self._at_own_exit = self.of_followed(exits)[:, own_exit]  # strata by patients
        self.of_ended = self.outcome.ended * self._at_own_exit[self.stratum, np.arange(len(outcome))]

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
            entering = Exposure(table.times, None, np.searchsorted(table.times, part.entry, "right"))
            per_ending = entering.at_risk(slopes[rows]) / _or_else(table.at_risk - table.events, 1)
            own_ending = np.r_[0, per_ending][exposure.seen] * part.ended
            slopes[rows] += part.weight * (own_ending - exposure.accumulate(per_ending * table.events / table.at_risk))
        return slopes / self.stands_for.sum()

    @cached_property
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
        weights = []
        for _, outcome, free, size in self.strata:
            at_risk = Exposure.of(outcome, times).at_risk(outcome.weights)
            weights.append(size * free.at(times, "left") / _or_else(at_risk, np.inf))
        return np.array(weights)

    def at(self, times: np.ndarray, rows: np.ndarray | slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """Patients by increasing times: who has not had the event, and each one's weight, which is 0 if unknown."""
        outcome = self.outcome[rows]
        places = np.arange(len(times))
        _, entered, seen = Exposure.of(outcome, times)
        followed = places < seen[:, None]
        if entered is not None:
            followed &= places >= entered[:, None]
        past = outcome.time[:, None] <= times
        weights = np.where(followed, self.of_followed(times)[self.stratum[rows]], past * self.of_ended[rows, None])
        return ~(past & outcome.event[:, None]), weights * outcome.weight[:, None]

    def uno_c(self, horizon: float, risk: np.ndarray) -> Statistic:
        """Uno's C (2011) up to and including `horizon`; with competing events, that of Wolbers et al. (2014).

        Within each stratum, an event is paired with those who are still at risk (Gerds et al. 2013). It is also paired
        with those who had a competing event.
        """
        outcome = self.outcome
        pairs = Pairs.of(outcome)
        leads = outcome.event & (outcome.time <= horizon)
        counts = np.zeros((2, len(risk)))
        for number, partner in enumerate(self._at_own_exit):
            part = pairs._replace(event=leads * self.of_ended * partner)
            if len(self.strata) > 1:  # the others enter as they leave, so that they are nobody's partner
                entered = pairs.entered if len(pairs.entered) else np.uint32(0)
                part = part._replace(entered=np.where(self.stratum == number, entered, pairs.outlived))
            counts += _pair_counts(part, risk, outcome.weight)
        if outcome.competing is not None:
            later = Pairs.wolbers(outcome)._replace(event=leads * 1.0, entered=pairs.outlived)
            counts += _pair_counts(later, risk, self.of_ended * outcome.weight)
        return _concordance(counts)

    def by_risk(self, risk: np.ndarray, until: float) -> "CensoringWeights":
        """These weights; or, if entry or censoring seems to depend on `risk`, weights within strata of it.

        The new ones hold up to `until`.
        """
        # Uneven entry biases the mix of patients long before it is clear.
        level = EVIDENCE if self.outcome.entry is None else 0.1
        unweighted = replace(self.outcome.until(until), weights=None)
        if observation_dependence(unweighted, percentiles(risk)[:, None], [np.arange(len(risk))]) > level:
            return self
        count = int(np.clip(len(risk) // PATIENTS_PER_STRATUM, 2, MOST_STRATA))
        groups = quantile_groups(risk, count)

        # From the lowest risk up, neighbours are joined until they are observed throughout.
        ends = [0]
        for end in range(1, count + 1):
            if self._observed_throughout((groups >= ends[-1]) & (groups < end), until):
                ends.append(end)
        while len(ends) > 2 and not self._observed_throughout(groups >= ends[-2], until):
            del ends[-2]
        return CensoringWeights(self.outcome, np.searchsorted(ends[1:-1], groups, "right"))

    def _observed_throughout(self, members: np.ndarray, until: float) -> bool:
        """Whether these patients have a sound curve of their own, from the cohort's start to `until`."""
        outcome = self.outcome[members]
        own_times = np.r_[np.unique(outcome.time[outcome.ended & (outcome.time < until)]), until]
        if Exposure.of(outcome, own_times).at_risk().min() < LEAST_AT_RISK:
            return False
        free = self.strata[0].free
        falls = -np.diff(free.survival, prepend=1) * (free.times <= until)
        return bool(falls[Exposure.of(outcome, free.times).at_risk() == 0].sum() <= UNSEEN * falls.sum())


class Status:
    """Who has had the event by one time, and weighted means then. Influences allow for the weights being estimates."""

    def __init__(self, weights: CensoringWeights, time: float) -> None:
        self.weights = weights
        self.outcome = weights.outcome
        self.time = time
        alive, weight = weights.at(np.array([time]))
        self.had_event = ~alive[:, 0]
        self.weight = weight[:, 0]
        self.n_events = int(self.had_event.sum())
        self._strata = [_WeightSlopes(stratum.outcome, time) for stratum in weights.strata]

    @cached_property
    def risk(self) -> Statistic:
        """The Kaplan-Meier or Aalen-Johansen estimate."""
        return self.mean(self.had_event)

    @property
    def mix(self) -> np.ndarray:
        """Weights that give the mix of patients at the start. Late entrants alone would be too healthy."""
        return self.outcome.weight if self.outcome.entry is None else self.weight

    def mean(self, values: np.ndarray) -> Statistic:
        terms = self.weight * values / len(values)
        return Statistic(float(terms.sum()), self._influence(terms))

    def risk_among(self, members: np.ndarray) -> tuple[Statistic, Statistic]:
        """These patients' share of the cohort, and their own observed risk.

        With strata or late entry they take the cohort's weights: their own curve would be biased, or start later.
        """
        if self.outcome.entry is not None or len(self._strata) > 1:
            share = self.mean(members)
            return share, self.mean(members & self.had_event) / share
        risk = Status(CensoringWeights(self.outcome[members]), self.time).risk
        influence = np.zeros(len(members))
        influence[members] = risk.influence
        return Statistic.mean(members, self.mix), Statistic(risk.value, influence)

    def brier(self, risk: np.ndarray | float) -> Statistic:
        """The Brier score of Graf et al. (1999)."""
        return self.mean((self.had_event - risk) ** 2)

    def auc(self, risk: np.ndarray) -> Statistic:
        """How often a case, who has had the event, was given a higher risk than a control (Blanche et al. 2013)."""
        cases, controls = self.cases_and_controls
        rank = np.unique(risk, return_inverse=True)[1]
        cases_at = np.bincount(rank, cases)
        controls_at = np.bincount(rank, controls)
        controls_below = (controls_at.cumsum() - controls_at / 2)[rank]
        cases_above = 1 - (cases_at.cumsum() - cases_at / 2)[rank]
        auc = float(cases @ controls_below)
        return Statistic(auc, self._influence(cases * (controls_below - auc) + controls * (cases_above - auc)))

    @cached_property
    def cases_and_controls(self) -> np.ndarray:
        """Each patient's share of the cases and of the controls; NaN if there are none."""
        shares = self.weight * np.array([self.had_event, ~self.had_event])
        return shares / _or_else(shares.sum(axis=1, keepdims=True), np.nan)

    def net_benefit(self, treated: np.ndarray, threshold: float) -> Statistic:
        """True positives a patient, less false ones times the odds of the threshold (Vickers et al. 2008)."""
        if not 0 <= threshold < 1:
            raise InputError("Each threshold must be a risk from 0 to below 1. Write 20% as 0.2.")
        if not self.mix[treated].any():
            return self.risk.times(0)
        share, observed = self.risk_among(treated)
        return share * (observed - observed.complement.times(threshold / (1 - threshold)))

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
        self._weight = outcome.weight
        self._ended = outcome.ended & (outcome.time < time)
        self._exposure = Exposure.of(outcome, np.r_[np.unique(outcome.time[self._ended]), time])
        self._at_risk = _or_else(self._exposure.at_risk(outcome.weights), 1)
        self._place = (self._exposure.seen - 1).clip(0)  # where each patient's weight was taken
        self._endings = np.bincount(self._place, self._ended * self._weight, len(self._at_risk))

    def influence(self, terms: np.ndarray) -> np.ndarray:
        """The derivative of the sum of `terms`, each of which holds such a weight, in each patient's count."""
        at_place = np.bincount(self._place, terms, len(self._at_risk))
        later = (at_place[::-1].cumsum()[::-1] - at_place) / _or_else(self._at_risk - self._endings, 1)
        while_at_risk = self._exposure.accumulate((later * self._endings - at_place) / self._at_risk)
        return terms + self._weight * (while_at_risk - self._ended * later[self._place])


def harrell_c(outcome: Outcome, risk: np.ndarray) -> Statistic:
    """Harrell's C, which takes no censoring weights; with competing events, that of Wolbers et al. (2009)."""
    return _concordance(_pair_counts(Pairs.wolbers(outcome), risk, outcome.weight))


def _pair_counts(pairs: Pairs, risk: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Each patient's concordant pairs over their comparable ones. A pair counts by the product of two weights."""
    return np.vstack(pairs_by_patient(pairs, risk[None], weight))


def _concordance(counts: np.ndarray) -> Statistic:
    concordant, comparable = (Statistic(each.sum() / 2, each) for each in counts)
    return concordant / comparable


def percentiles(values: np.ndarray) -> np.ndarray:
    """The share of values below each, with ties counted half."""
    return (ranks(values.round(DIGITS)) - 0.5) / len(values)


def quantile_groups(values: np.ndarray, count: int) -> np.ndarray:
    """Each value's group among `count` of about equal size, from the lowest. Ties stay together.

    If ties leave only two groups, they are the first and the last.
    """
    groups = (count * percentiles(values)).astype(int)
    return (count - 1) * (groups > groups.min()) if len(np.unique(groups)) == 2 else groups


def _or_else(divisor: np.ndarray, otherwise: float) -> np.ndarray:
    """The divisor where it is above zero. Sums of weights miss zero by rounding."""
    return np.where(divisor > 1e-9, divisor, otherwise)
