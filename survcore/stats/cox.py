"""Cox's (1972) model with Efron's (1977) ties, on rows that are already in time order.

Sampling weights and clusters come with the outcome of the risk sets, and are treated as in R's `coxph`.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from survcore.stats.arrays import CACHED, chunks, effective_number, gram
from survcore.stats.kaplan_meier import FEW_CLUSTERS, kaplan_meier
from survcore.stats.logrank import ChiSquared, score_test
from survcore.stats.risk_sets import FineGrayRiskSets, RiskSets, StratifiedRiskSets, curve_start, since

MAX_RISK = 300.0  # log hazard ratios are clipped here, so that sums of hazards stay finite
MAX_STEPS = 60
FEW_INFLUENTIAL = 10  # patients or clusters on whom a robust variance rests
NORMAL = 1e12  # degrees of freedom at which Student's t is the normal


class Baseline(NamedTuple):
    """The cumulative hazard at each distinct event time, for a log hazard ratio of zero."""

    times: np.ndarray
    hazard: np.ndarray

    def at(self, times: ArrayLike) -> np.ndarray:
        return np.r_[0.0, self.hazard][np.searchsorted(self.times, np.asarray(times), "right")]


class Likelihood:
    """The partial likelihood at given log hazard ratios, by default all zero, and what follows from it.

    Attributes
    ----------
    ratio : each row's hazard ratio, times its sampling weight. Weights are scaled to a mean of one.
    observed : each row's weight if it had the event, and otherwise zero.
    counts : for each event, the mean weight of the events tied with it.
    at_risk : for each event, the sum of `ratio` over those at risk.
    """

    def __init__(self, sets: RiskSets, risk: np.ndarray | float = 0.0) -> None:
        self.sets = sets
        self.risk = np.full(len(sets.outcome), risk).clip(-MAX_RISK, MAX_RISK)
        self.ratio = np.exp(self.risk)
        self.observed = sets.event
        self.counts = np.ones(len(sets.failing))
        if (weights := sets.outcome.weights) is not None:
            self.ratio *= weights / weights.mean()
            self.observed = sets.event * weights / weights.mean()
            self.counts = sets.tied_mean(self.observed[sets.failing])
        self.at_risk = self._sum_at_risk(self.ratio[:, None])[:, 0]
        # Those yet to enter are subtracted from a sum, and if they dwarf the rest no digits are left.
        floor = 0.0 if sets.outcome.entry is None else 1e-14 * self.ratio @ (sets.outcome.entry > 0)
        sound = (self.at_risk > floor).all()
        self.at_risk = self.at_risk.clip(floor)
        self.value = float((self.observed * self.risk).sum() - self.counts @ np.log(self.at_risk)) if sound else -np.inf

    @cached_property
    def expected(self) -> np.ndarray:
        """Each patient's cumulative hazard at their own time."""
        return self._accumulate(1.0)

    @property
    def martingale(self) -> np.ndarray:
        return self.observed - self.expected

    @cached_property
    def baseline(self) -> Baseline:
        """Of a model without strata."""
        return self.baselines(0)[0]

    def baselines(self, start: float) -> list[Baseline]:
        """Each stratum's own, from `start` on."""
        times = self.sets.exposure.times
        steps = self.sets.by_time(self.counts / self.at_risk) * ((times > start) | (start == 0))
        return [Baseline(times[own], steps[own].cumsum()) for _, own in self.sets.by_stratum]

    def means(self, x: np.ndarray) -> np.ndarray:
        """For each event, the hazard-weighted mean of `x` among those at risk."""
        means = np.empty((len(self.at_risk), x.shape[1]), order="F")
        cells = None if isinstance(self.sets, StratifiedRiskSets) else CACHED  # each chunk visits every stratum
        for columns in chunks(x.shape[1], len(x), cells):
            sums = self._sum_at_risk(x[:, columns] * self.ratio[:, None])
            np.divide(sums, self.at_risk[:, None], out=means[:, columns])
        return means

    def information(self, x: np.ndarray, means: np.ndarray, weight: np.ndarray | None = None) -> np.ndarray:
        """The sum over events of the covariance of `x` among those at risk, each times its `weight` of 0 or more."""
        expected = self.expected if weight is None else self._accumulate(weight)
        counts = self.counts if weight is None else self.counts * weight
        return gram(x, expected) - gram(means, counts)

    def score_residuals(self, x: np.ndarray, weight: np.ndarray | float = 1.0) -> np.ndarray:
        """Each row's share of the gradient, ∫ g(t) (xᵢ − x̄(t)) dMᵢ(t). `weight` is g at each event."""
        failing = self.sets.failing
        observed = self.observed[failing] * weight
        residuals = x * -self._accumulate(weight)[:, None]
        for columns in chunks(x.shape[1], len(x)):
            parts = zip(x.T[columns], self.means(x[:, columns]).T, residuals.T[columns], strict=True)
            for values, mean, residual in parts:
                residual += self._accumulate(mean * weight)
                residual[failing] += observed * (values[failing] - self.sets.tied_mean(mean))
        return residuals

    def _sum_at_risk(self, values: np.ndarray) -> np.ndarray:
        (everyone, survivors), (time, gone) = self.sets.sums(values), self.sets.turns
        if len(everyone) == len(time):
            return everyone
        # Gathering along the transpose keeps each column contiguous, which is several times as fast.
        total, staying = everyone.T.take(time, axis=1), survivors.T.take(time, axis=1)
        total *= 1 - gone
        staying *= gone
        total += staying
        return total.T

    def _accumulate(self, values: np.ndarray | float) -> np.ndarray:
        """For each patient, the sum over events of `values` times the chance that the event was theirs."""
        sets = self.sets
        steps = values * self.counts / self.at_risk
        totals = sets.accumulate(sets.by_time(steps)[:, None])[:, 0]
        totals[sets.failing] -= sets.by_time(steps * sets.turns.gone)[sets.turns.time]
        return totals * self.ratio


@dataclass(frozen=True)
class CoxFit:
    """A fit that maximises the log partial likelihood minus `penalty` · `beta`² / 2."""

    x: np.ndarray
    beta: np.ndarray
    penalty: np.ndarray
    likelihood: Likelihood
    covariance: np.ndarray
    diverging: np.ndarray  # coefficients whose best value is infinite
    converged: bool  # false if hazards left the range of numbers first, so that no coefficient can be trusted

    @property
    def sets(self) -> RiskSets:
        return self.likelihood.sets

    @property
    def objective(self) -> float:
        return self.likelihood.value - float(self.penalty @ self.beta**2) / 2

    @property
    def degrees_of_freedom(self) -> float:
        return len(self.beta) - float(self.penalty @ np.diag(self.covariance))

    def variance(self) -> tuple[np.ndarray, np.ndarray | float]:
        """The coefficients' covariance, and the degrees of freedom of each.

        With sampling weights, clusters or Fine and Gray's weights it is the sandwich of Lin and Wei (1989).
        """
        outcome = self.sets.outcome
        if not (outcome.is_sampled or isinstance(self.sets.by_stratum[0][0], FineGrayRiskSets)):
            return self.covariance, NORMAL
        influence = outcome.by_cluster(self.likelihood.score_residuals(self.x) @ self.covariance)
        # A sandwich that rests on a few, as for a rare level, is often far too small. The likelihood's is its floor.
        few = effective_number(influence**2) < FEW_INFLUENTIAL
        inflation, degrees = (1.0, NORMAL) if outcome.cluster is None else self._for_few_clusters()
        sandwich = gram(influence * inflation)
        return sandwich + np.diag(few * np.diag(self.covariance - sandwich).clip(0)), degrees

    def _for_few_clusters(self) -> tuple[np.ndarray, np.ndarray]:
        """After Bell and McCaffrey (2002): 1 / √(1 − h) for each cluster's influence, and degrees of freedom.

        A cluster's leverage h is its share of the rows plus its share of a coefficient's information.
        With enough clusters behind a coefficient nothing is corrected, as in R.
        """
        outcome = self.sets.outcome
        spread = np.c_[np.ones(len(self.x)), ((self.x - self.x.mean(axis=0)) @ self.covariance) ** 2]
        shares = outcome.by_cluster(outcome.weight[:, None] * spread)
        shares /= shares.sum(axis=0).clip(1e-300)
        by_size, clusters = np.split(effective_number(shares), [1])
        few = (by_size < FEW_CLUSTERS) | (clusters < FEW_INFLUENTIAL)
        leverage = (shares[:, :1] + shares[:, 1:]).clip(max=0.75)
        return (1 - few * leverage) ** -0.5, np.where(few, (clusters - 1).clip(1), NORMAL)


def fit_cox(
    x: np.ndarray,
    sets: RiskSets,
    penalty: np.ndarray | float = 0.0,
    start: np.ndarray | None = None,
) -> CoxFit:
    """Newton's method with step halving. Columns of `x` must be centred, near unit scale, and not collinear."""
    penalty = np.zeros(x.shape[1]) + penalty
    beta = np.zeros(x.shape[1]) if start is None else start
    likelihood = Likelihood(sets, x @ beta)
    for count in range(MAX_STEPS):
        information = likelihood.information(x, likelihood.means(x))
        covariance = _invert(information + np.diag(penalty))
        gradient = likelihood.martingale @ x - penalty * beta
        step = covariance @ gradient
        # Along a direction that separates the outcomes the gain vanishes but the step does not.
        diverging = np.abs(step) > 1e-3 * np.maximum(np.abs(step).max(initial=1.0), np.abs(beta) / 10)
        # With late entry, following such a direction any further would leave no digits in the risk sets.
        enough = sets.outcome.entry is not None and step @ gradient < 1e-4 and count > 8 and diverging.any()
        fit = CoxFit(x, beta, penalty, likelihood, covariance, diverging, enough or step @ gradient < 1e-6)
        if enough or step @ gradient < 1e-12:
            break
        for size in 0.5 ** np.arange(30):
            beta = fit.beta + size * step
            likelihood = Likelihood(sets, x @ beta)
            if likelihood.value - penalty @ beta**2 / 2 >= fit.objective - 1e-13 * abs(fit.objective):
                break
        else:
            break
    return fit


def robust_score_test(x: np.ndarray, sets: RiskSets) -> ChiSquared:
    """That no column matters. For groups it is the log-rank test, made to hold under weights and clusters."""
    residuals = sets.outcome.by_cluster(Likelihood(sets).score_residuals(x))
    return score_test(residuals.sum(axis=0), gram(residuals))


def independent_columns(x: np.ndarray, sets: RiskSets) -> np.ndarray:
    """Which columns are not a constant plus a combination of earlier ones, within the risk sets."""
    if sets.exposure.entered is None:
        compared = x[sets.first[0] :]
        products = gram(compared - compared.mean(axis=0), None)
    else:  # with strata or late entry, a column can vary and yet never within a risk set
        likelihood = Likelihood(sets)
        products = likelihood.information(x, likelihood.means(x))
    factor = np.zeros(products.shape)
    for column in range(len(products)):
        rest = products[column:, column] - factor[column:, :column] @ factor[column, :column]
        if rest[0] > 1e-10 * max(products[column, column], 1.0):
            factor[column:, column] = rest / np.sqrt(rest[0])
    return np.diag(factor) > 0


def _invert(information: np.ndarray) -> np.ndarray:
    """The inverse, which stays finite as separation makes the matrix singular."""
    scale = np.sqrt(np.diag(information).clip(1))
    values, vectors = np.linalg.eigh(information / np.outer(scale, scale))
    vectors /= scale[:, None]
    return (vectors / values.clip(1e-15)) @ vectors.T


def between_imputations(estimates: np.ndarray) -> np.ndarray:
    """What m imputations, one a row, add to a covariance by Rubin's (1987) rules: (1 + 1/m) B."""
    m = len(estimates)
    return gram(estimates - estimates.mean(axis=0)) * (1 + 1 / m) / max(m - 1, 1)


class ProportionalHazardsTest(NamedTuple):
    """The score for letting each coefficient change along the Kaplan-Meier scale of time, and its variance."""

    score: np.ndarray
    variance: np.ndarray
    observed: np.ndarray  # the variance as the events themselves show it

    @classmethod
    def of(cls, fit: CoxFit) -> "ProportionalHazardsTest":
        x, outcome, likelihood = fit.x, fit.sets.outcome, fit.likelihood
        clock = 1 - kaplan_meier(since(outcome, curve_start(outcome))).at(outcome.time[outcome.event], "left")
        means = likelihood.means(x)
        plain, timed, squared = (likelihood.information(x, means, clock**power) for power in range(3))
        centre = clock.mean()
        cross = timed - centre * plain
        variance = squared - 2 * centre * timed + centre**2 * plain - cross @ fit.covariance @ cross
        residuals = x[outcome.event] - means
        parts = (clock - centre)[:, None] * residuals
        if not outcome.is_sampled:
            return cls(parts.sum(axis=0), variance, gram(parts - residuals @ (fit.covariance @ cross)))
        parts = likelihood.score_residuals(x, weight=clock - centre)
        variance = gram(outcome.by_cluster(parts - likelihood.score_residuals(x) @ (fit.covariance @ cross)))
        return cls(parts.sum(axis=0), variance, variance)

    @classmethod
    def pooled(cls, tests: "list[ProportionalHazardsTest]") -> "ProportionalHazardsTest":
        """Of several imputations, by Rubin's rules."""
        score, variance, observed = (np.mean(part, axis=0) for part in zip(*tests, strict=True))
        between = between_imputations(np.array([test.score for test in tests]))
        return cls(score, variance + between, observed + between)

    def p_value(self, chosen: np.ndarray | slice = slice(None)) -> float:
        """The p for the `chosen` coefficients together. NaN if the events cannot show a change."""
        return score_test(self.score[chosen], self.variance[chosen][:, chosen]).p

    def cautious_p_value(self, chosen: np.ndarray) -> float:
        """At least `p_value`, which is far too small with a rare level, or with few events a coefficient."""
        robust = score_test(self.score[chosen], self.observed[chosen][:, chosen])
        return float(np.maximum(self.p_value(chosen), robust.p))
