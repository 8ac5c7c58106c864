"""The score test of proportional hazards, as R's survival::cox.zph computes it by default."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from survcore.runtime import Progress, span
from survcore.stats.cox import CoxFit
from survcore.stats.kaplan_meier import kaplan_meier
from survcore.stats.risk_sets import curve_start, since


class ProportionalHazardsTest(NamedTuple):
    """The score for letting each coefficient change along the Kaplan-Meier scale of time, and its variance."""

    score: np.ndarray
    variance: np.ndarray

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
        return cls((clock - centre) @ (x[outcome.event] - means), variance)

    def p_value(self, chosen: np.ndarray | slice = slice(None)) -> float:
        """The p for the `chosen` coefficients together. NaN if the events cannot show a change."""
        values, vectors = np.linalg.eigh(self.variance[chosen][:, chosen])
        informed = values > 1e-7
        if not informed.any():
            return np.nan
        return float(
            chdtrc(informed.sum(), ((self.score[chosen] @ vectors[:, informed]) ** 2 / values[informed]).sum())
        )
