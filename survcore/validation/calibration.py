"""Predicted against observed risk at one time: by groups, as a slope, and as a smooth curve.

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
from survcore.stats.kaplan_meier import Z_95
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import RiskTable, risk_sets, time_order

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
BAND = ["predicted", "observed", "lower", "upper"]
BELOW_ABOVE = np.array([0, -1, 1])  # times a margin: an estimate, its lower limit and its upper


class Line(NamedTuple):
    """log(−log(1 − observed risk)) as a constant plus a multiple of each term."""

    coefficients: np.ndarray
    covariance: np.ndarray


def calibration(status: Status, risk: np.ndarray, limits: Limits) -> tuple[Estimate, Estimate, pd.DataFrame]:
    """The calibration slope; the ICI; and the smooth curve, over the middle 98% of predictions.

    The slope is 1 if the risks are spread as widely as they should be, and less if they are too extreme. The ICI is
    the curve's mean distance from the diagonal.
    """
    terms, spread = standardised(log_log(risk))
    by_hazard = not spread or _hazard_model_suits(status, terms)
    regress = _hazard_line if by_hazard else _status_line
    line = spread and (regress if status.outcome.competing is None else _status_line)(status, terms, limits)
    slope = UNKNOWN
    if line:
        margin = limits.reach * np.sqrt(line.covariance[1, 1])
        slope = Estimate(*((line.coefficients[1] + margin * BELOW_ABOVE) / spread).tolist())

    shown = np.unique(np.linspace(np.quantile(risk, 0.01), np.quantile(risk, 0.99), CURVE_POINTS))
    terms = _spline(log_log(np.r_[risk, shown]), len(risk), status.n_events >= EVENTS_PER_GROUP)
    line = regress(status, terms[: len(risk)], limits)
    if line is None:
        return slope, UNKNOWN, pd.DataFrame(columns=BAND, dtype=float)
    patients, points = np.split(np.c_[np.ones(len(terms)), terms], [len(risk)])
    margin = limits.reach * np.sqrt(np.sum(points @ line.covariance * points, axis=1))
    band = from_log_log(points @ line.coefficients + np.outer(BELOW_ABOVE, margin))
    return slope, _ici(line, patients, risk, status.mix, limits.reach), pd.DataFrame(np.c_[shown, band.T], columns=BAND)


def _hazard_model_suits(status: Status, terms: np.ndarray) -> bool:
    """Whether a model of the hazard gives the risk at the time without bias. If not, the status itself is modelled."""
    outcome = status.outcome.until(status.time)
    table = RiskTable.of(replace(outcome, weights=None))
    if np.average((table.events - 1) / table.at_risk, weights=table.events) > COARSE:
        return False
    if outcome.competing is not None and len(status.weights.strata) > 1:  # Fine and Gray's weights are pooled
        return False
    fit = hazard_fit(replace(outcome, cluster=None), terms)
    return fit is None or not ProportionalHazardsTest.of(fit).p_value() < NOT_PROPORTIONAL


def _hazard_line(status: Status, terms: np.ndarray, limits: Limits) -> Line | None:
    """By Cox's model or Fine and Gray's, with follow-up cut at the time. None if the terms separate the outcomes."""
    fit = hazard_fit(status.outcome.until(status.time), terms)
    if fit is None:
        return None
    steps = fit.likelihood.counts / fit.likelihood.at_risk
    coefficients = np.r_[np.log(steps.sum()), fit.beta]
    if status.outcome.is_sampled:  # the other model has the same coefficients, and a sandwich variance
        robust = _status_line(status, terms, limits)
        return robust and Line(coefficients, robust.covariance)
    shares = steps / steps.sum()
    # The baseline is independent of the coefficients at the mean of the terms that the events saw.
    to_zero = np.eye(len(coefficients))
    to_zero[0, 1:] = -shares @ fit.likelihood.means(fit.x)
    return Line(coefficients, to_zero @ block_diag(shares @ shares, fit.covariance) @ to_zero.T)


def _status_line(status: Status, terms: np.ndarray, limits: Limits) -> Line | None:
    """By least squares, with sandwich variance, on the pseudo-values of the infinitesimal jackknife.

    Late entry would bias those, so then it is on the known statuses, with their weights.
    """
    from scipy.optimize import least_squares

    x = np.c_[np.ones(len(terms)), terms]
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
    pulls = limits.independent((fit.jac * fit.fun[:, None]) @ np.linalg.pinv(fit.jac.T @ fit.jac))
    return Line(fit.x, pulls.T @ pulls)


def calibration_groups(status: Status, risk: np.ndarray, limits: Limits) -> pd.DataFrame:
    """For up to 10 groups of like predictions: patients, their mean predicted risk, and the observed with limits.

    A group that is tiny, or was not followed so long, is left out.
    """
    groups = quantile_groups(risk, int(np.clip(status.n_events // EVENTS_PER_GROUP, 3, 10)))
    rows = []
    for members in groups == np.unique(groups)[:, None]:
        outcome = status.outcome[members]
        last = outcome.time.max()
        followed = last >= status.time or outcome.ended[outcome.time == last].all()
        known = np.count_nonzero(status.weight[members])
        if len(outcome) >= LEAST_IN_GROUP and followed and known:
            observed = limits.share(status.risk_among(members)[1], int(known))
            rows.append((len(outcome), np.average(risk[members], weights=status.mix[members]), *observed))
    return pd.DataFrame(rows, columns=["patients", *BAND])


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
