"""The observed risk at one time against a predicted risk or a marker: by groups, as a slope, and as a smooth curve.

The models are of log(−log(1 − risk)), as in Austin, Harrell and van Klaveren (2020), Stat Med 39, 2714-2742.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from survcore.regression.design import Spline
from survcore.stats.cox import CoxFit, ProportionalHazardsTest, fit_cox
from survcore.stats.influence import UNKNOWN, Estimate, Limits
from survcore.stats.ipcw import DIGITS, Status, quantile_groups
from survcore.stats.kaplan_meier import Z_95, RiskTable
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import risk_sets, time_order

EVENTS_PER_GROUP = 20
LEAST_IN_GROUP = 5
KNOTS = 0.1, 0.5, 0.9  # Harrell's quantiles for a restricted cubic spline
CURVE_POINTS = 50
DRAWS = 1000
DRAWN_PATIENTS = 500
MAX_STEPS = 100
COARSE = 0.05  # the share of those at risk who fail at one time, above which Cox's rules for ties are biased
NOT_PROPORTIONAL = 0.001  # a p
SEPARATED = 8  # a log hazard ratio for one standard deviation
BAND = ["observed", "lower", "upper"]


class Line(NamedTuple):
    """log(−log(1 − observed risk)) as a constant plus a multiple of each term."""

    coefficients: np.ndarray
    covariance: np.ndarray


class RiskRegression:
    """Models of the risk by the time of `status`: through the hazard where that is sound, or else of the status itself.

    `score` is the number whose effect on the hazard must be proportional.
    """

    def __init__(self, status: Status, score: np.ndarray, limits: Limits) -> None:
        self.status = status
        self.limits = limits
        self.by_hazard = self._hazard_model_suits(score)

    def line(self, terms: np.ndarray, by_hazard: bool) -> Line | None:
        """None if the terms separate the outcomes."""
        if not by_hazard:
            return self._status_line(terms)
        line = self._hazard_line(terms)
        if line is None or not self.status.outcome.is_sampled:
            return line
        robust = self._status_line(terms)  # the same coefficients, with a sandwich variance
        return robust and robust._replace(coefficients=line.coefficients)

    def curve(self, line: Line | None, shown: np.ndarray, terms: np.ndarray) -> pd.DataFrame:
        """The risk and its limits at the values `shown`, whose `terms` these are. It is empty without a line."""
        if line is None:
            return pd.DataFrame(columns=["predicted", *BAND], dtype=float)
        x = _with_constant(terms)
        margin = self.limits.reach * np.sqrt(np.sum(x @ line.covariance * x, axis=1))
        band = from_log_log(x @ line.coefficients + np.outer([0, -1, 1], margin))
        return pd.DataFrame(np.c_[shown, band.T], columns=["predicted", *BAND])

    def _hazard_model_suits(self, score: np.ndarray) -> bool:
        outcome = replace(self.status.outcome.until(self.status.time), weights=None, cluster=None)
        table = RiskTable.of(outcome)
        if np.average((table.events - 1) / table.at_risk, weights=table.events) > COARSE:
            return False
        if outcome.competing is not None and len(self.status.weights.strata) > 1:  # Fine and Gray's weights are pooled
            return False
        terms, spread = standardised(score)
        fit = hazard_fit(outcome, terms) if spread else None
        return fit is None or not ProportionalHazardsTest.of(fit).p_value() < NOT_PROPORTIONAL

    def _hazard_line(self, terms: np.ndarray) -> Line | None:
        fit = hazard_fit(self.status.outcome.until(self.status.time), terms)
        if fit is None:
            return None
        steps = fit.likelihood.counts / fit.likelihood.at_risk
        shares = steps / steps.sum()
        # The baseline is independent of the coefficients at the mean of the terms that the events saw.
        to_zero = np.eye(1 + len(fit.beta))
        to_zero[0, 1:] = -shares @ fit.likelihood.means(fit.x)
        apart = block_diag(shares @ shares, fit.covariance)
        return Line(np.r_[np.log(steps.sum()), fit.beta], to_zero @ apart @ to_zero.T)

    def _status_line(self, terms: np.ndarray) -> Line | None:
        """By least squares, with sandwich variance, on the pseudo-values of the infinitesimal jackknife.

        Late entry would bias those, so then it is on the known statuses, with their weights.
        """
        from scipy.optimize import least_squares

        status = self.status
        x = _with_constant(terms)
        root_weight = np.sqrt(status.mix)
        response = status.had_event
        if status.outcome.entry is None:
            response = status.risk.value + len(x) * status.risk.influence / status.mix

        def residuals(beta: np.ndarray) -> np.ndarray:
            return root_weight * (from_log_log(x @ beta) - response)

        def slopes(beta: np.ndarray) -> np.ndarray:
            line = (x @ beta).clip(max=10)
            return x * (root_weight * np.exp(line - np.exp(line)))[:, None]

        start = np.r_[log_log(np.array([status.risk.value])), np.zeros(terms.shape[1])]
        fit = least_squares(residuals, start, slopes, ftol=1e-13, max_nfev=MAX_STEPS)
        if not fit.success or np.abs(fit.x).max() > SEPARATED:
            return None
        pulls = self.limits.independent((fit.jac * fit.fun[:, None]) @ np.linalg.pinv(fit.jac.T @ fit.jac))
        return Line(fit.x, pulls.T @ pulls)


class Calibration(NamedTuple):
    """How predicted risks compare with what happened."""

    slope: Estimate  # 1 if the risks are spread as widely as they should be; less if they are too extreme
    ici: Estimate  # the curve's mean distance from the diagonal
    curve: pd.DataFrame  # over the middle 98% of predictions

    @classmethod
    def of(cls, status: Status, risk: np.ndarray, limits: Limits) -> "Calibration":
        score = log_log(risk)
        regression = RiskRegression(status, score, limits)
        terms, spread = standardised(score)
        line = regression.line(terms, regression.by_hazard and status.outcome.competing is None) if spread else None
        slope = UNKNOWN
        if line:
            margin = limits.reach * np.sqrt(line.covariance[1, 1])
            slope = Estimate(*((line.coefficients[1] + margin * np.array([0, -1, 1])) / spread).tolist())

        shown = np.unique(np.linspace(*np.quantile(risk, [0.01, 0.99]), CURVE_POINTS))
        spline = _spline(log_log(np.r_[risk, shown]), len(risk), status.n_events >= EVENTS_PER_GROUP)
        of_patients, of_shown = np.split(spline, [len(risk)])
        line = regression.line(of_patients, regression.by_hazard)
        ici = _ici(line, _with_constant(of_patients), risk, status.mix, limits.reach) if line else UNKNOWN
        return cls(slope, ici, regression.curve(line, shown, of_shown))


def observed_by_group(status: Status, values: np.ndarray, groups: np.ndarray | None = None) -> pd.DataFrame:
    """Each group's patients, their mean of `values` (as "predicted"), and their observed risk with limits.

    By default there are up to 10 groups of like values. One that is tiny, or was not followed so long, is left out.
    """
    if groups is None:
        groups = quantile_groups(values, int(np.clip(status.n_events // EVENTS_PER_GROUP, 3, 10)))
    limits = Limits(status.outcome, len(values))
    rows = []
    for members in groups == np.unique(groups)[:, None]:
        outcome = status.outcome[members]
        last = outcome.time.max()
        followed = last >= status.time or outcome.ended[outcome.time == last].all()
        known = np.count_nonzero(status.weight[members])
        if len(outcome) >= LEAST_IN_GROUP and followed and known:
            observed = limits.share(status.risk_among(members)[1], known)
            rows.append((len(outcome), np.average(values[members], weights=status.mix[members]), *observed))
    return pd.DataFrame(rows, columns=["patients", "predicted", *BAND])


def hazard_fit(outcome: Outcome, terms: np.ndarray) -> CoxFit | None:
    """Cox's model or, with competing events, Fine and Gray's. None if the terms separate the outcomes."""
    order = time_order(outcome)
    fit = fit_cox(terms[order], risk_sets(outcome[order], subdistribution=True))
    return fit if fit.converged and not fit.diverging.any() else None


def log_log(risk: np.ndarray) -> np.ndarray:
    """log(−log(1 − risk)). A risk of exactly 0 or 1, as rounding leaves, is put halfway to the nearest other."""
    inner = np.r_[risk[(risk > 0) & (risk < 1)], 0.01, 0.99]
    return np.log(-np.log1p(-risk.clip(inner.min() / 2, min((1 + inner.max()) / 2, 1 - 1e-15))))


def from_log_log(score: np.ndarray) -> np.ndarray:
    return -np.expm1(-np.exp(score.clip(max=10)))


def standardised(values: np.ndarray) -> tuple[np.ndarray, float]:
    """The values as one column of mean 0 and deviation 1, and the deviation that they had."""
    spread = float(values.std().round(DIGITS))
    return (values[:, None] - values.mean()) / (spread or 1), spread


def _ici(line: Line, x: np.ndarray, risk: np.ndarray, mix: np.ndarray, reach: float) -> Estimate:
    """The integrated calibration index.

    Noise alone moves a curve off the diagonal, so percentiles of the distance would never reach zero. The lower limit
    takes off the distance by which the curve itself may be wrong.
    """
    observed = from_log_log(x @ line.coefficients)
    value = float(np.average(np.abs(observed - risk), weights=mix))
    order = np.argsort(risk)
    rows = order[np.searchsorted(mix[order].cumsum() / mix.sum(), (np.arange(DRAWN_PATIENTS) + 0.5) / DRAWN_PATIENTS)]
    covariance = line.covariance * (reach / Z_95) ** 2
    draws = np.random.default_rng(0).multivariate_normal(line.coefficients, covariance, DRAWS, check_valid="ignore")
    curves = from_log_log(draws @ x[rows].T)
    noise, distance = (np.abs(curves - base[rows]).mean(axis=1) for base in (observed, risk))
    return Estimate(value, max(0.0, value - float(np.quantile(noise, 0.95))), float(np.quantile(distance, 0.975)))


def _spline(values: np.ndarray, n_patients: int, may_curve: bool) -> np.ndarray:
    """The terms of a natural spline with knots among the first `n_patients`; fewer if their values are few."""
    column, spread = standardised(values)
    knots = np.quantile(column[:n_patients], KNOTS)
    if not (may_curve and np.diff(knots).min() > 0.01 and len(np.unique(column[:n_patients])) > 2):
        return column[:, : int(spread > 0)]
    terms = Spline(knots).basis(column[:, 0])
    return terms - terms.mean(axis=0)


def _with_constant(terms: np.ndarray) -> np.ndarray:
    return np.c_[np.ones(len(terms)), terms]
