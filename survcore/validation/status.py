"""Who has had the event by a time, as far as censoring and late entry let it be known."""

import numpy as np

from survcore.stats.fine_gray import EVIDENCE, observation_dependence
from survcore.stats.ipcw import LEAST_AT_RISK, CensoringWeights
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import Exposure
from survcore.validation.discrimination import percentiles, quantile_groups
from survcore.validation.estimates import Statistic

PATIENTS_PER_STRATUM, MOST_STRATA = 40, 20
UNSEEN = 0.03  # the share of the cohort's events that may fall while a stratum has nobody at risk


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
