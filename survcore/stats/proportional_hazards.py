"""The score test of proportional hazards, as R's survival::cox.zph computes it by default."""

from typing import NamedTuple

import numpy as np

from survcore.runtime import Progress, span
from survcore.stats.chunks import gram
from survcore.stats.cox import CoxFit
from survcore.stats.kaplan_meier import kaplan_meier
from survcore.stats.rank_tests import score_test
from survcore.stats.risk_sets import curve_start, since


class ProportionalHazardsTest(NamedTuple):
    """The score for letting each coefficient change along the Kaplan-Meier scale of time, and its variance."""

    score: np.ndarray
    variance: np.ndarray
    observed: np.ndarray  # the variance as the events themselves show it

    @classmethod
    def of(cls, fit: CoxFit, progress: Progress | None = None) -> "ProportionalHazardsTest":
        x, outcome, likelihood = fit.x, fit.sets.outcome, fit.likelihood
        clock = 1 - kaplan_meier(since(outcome, curve_start(outcome))).at(outcome.time[outcome.event], "left")
        means = likelihood.means(x, span(progress, 0, 0.25))
        plain, timed, squared = (
            likelihood.information(x, means, clock**power, span(progress, (power + 1) / 4, (power + 2) / 4))
            for power in range(3)
        )
        centre = clock.mean()
        cross = timed - centre * plain
        variance = squared - 2 * centre * timed + centre**2 * plain - cross @ fit.covariance @ cross
        residuals = x[outcome.event] - means
        parts = (clock - centre)[:, None] * residuals
        return cls(parts.sum(axis=0), variance, gram(parts - residuals @ (fit.covariance @ cross)))

    @classmethod
    def pooled(cls, tests: "list[ProportionalHazardsTest]") -> "ProportionalHazardsTest":
        """Of several imputations, by Rubin's rules."""
        score, variance, observed = (np.mean(part, axis=0) for part in zip(*tests, strict=True))
        apart = np.array([test.score for test in tests]) - score
        between = apart.T @ apart * (1 + 1 / len(tests)) / max(len(tests) - 1, 1)
        return cls(score, variance + between, observed + between)

    def p_value(self, chosen: np.ndarray | slice = slice(None)) -> float:
        """The p for the `chosen` coefficients together. NaN if the events cannot show a change."""
        return score_test(self.score[chosen], self.variance[chosen][:, chosen]).p

    def cautious_p_value(self, chosen: np.ndarray) -> float:
        """At least `p_value`, which is far too small with a rare level, or with few events a coefficient."""
        robust = score_test(self.score[chosen], self.observed[chosen][:, chosen])
        return float(np.maximum(self.p_value(chosen), robust.p))
