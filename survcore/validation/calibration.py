"""Predicted against observed risk at one time: by groups, as a slope, and as a smooth curve."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from survcore.regression.terms import Spline
from survcore.stats.cox import CoxFit, ProportionalHazardsTest, fit_cox
from survcore.stats.influence import UNKNOWN, Estimate
from survcore.stats.ipcw import DIGITS, Status, quantile_groups
from survcore.stats.kaplan_meier import Z_95, RiskTable
from survcore.stats.risk_sets import risk_sets, time_order

EVENTS_PER_GROUP = 20
LEAST_IN_GROUP = 5
KNOTS = 0.1, 0.5, 0.9  # Harrell's quantiles for a restricted cubic spline
CURVE_POINTS = 50
DRAWS, DRAWN_PATIENTS = 1000, 500
MAX_STEPS = 100
COARSE = 0.05  # the share of those at risk who fail at one time, above which Cox's rules for ties are biased
NOT_PROPORTIONAL = 0.001  # a p
SEPARATED = 8  # a log hazard ratio for one standard deviation


class Line(NamedTuple):
    """log(−log(1 − observed risk)) as a constant plus a multiple of each term."""

    coefficients: np.ndarray
    covariance: np.ndarray


class SmoothCalibration(NamedTuple):
    curve: pd.DataFrame  # predicted, observed, lower, upper
    ici: Estimate


def calibration_groups(status: Status, risk: np.ndarray, reach: float) -> pd.DataFrame:
    """For up to 10 groups by predicted risk: patients, their mean predicted risk, and the observed with limits."""
    outcome, rows = status.weights.outcome, []
    groups = quantile_groups(risk, int(np.clip(status.n_events // EVENTS_PER_GROUP, 3, 10)))
    for members in groups == np.unique(groups)[:, None]:
        last = outcome.time[members] == outcome.time[members].max()
        followed = outcome.time[members].max() >= status.time or outcome.ended[members][last].all()
        if members.sum() >= LEAST_IN_GROUP and followed and status.weight[members].any():
            observed = status.risk_among(members)[1].as_share(reach, int(np.count_nonzero(status.weight[members])))
            rows.append((members.sum(), np.average(risk[members], weights=status.mix[members]), *observed))
    return pd.DataFrame(rows, columns=["patients", "predicted", "observed", "lower", "upper"])


def hazard_model_suits(status: Status, risk: np.ndarray) -> bool:
    """Whether a model of the hazard gives the risk at the time without bias. If not, the status itself is modelled."""
    outcome = status.weights.outcome.until(status.time)
    table = RiskTable.of(outcome)
    if np.average((table.events - 1) / table.at_risk, weights=table.events) > COARSE:
        return False
    if outcome.competing is not None and len(status.weights.strata) > 1:  # Fine and Gray's weights are pooled
        return False
    terms, spread = _standardised(_log_log(risk))
    fit = _hazard_fit(status, terms[:, None]) if spread else None
    return fit is None or not ProportionalHazardsTest.of(fit).p_value() < NOT_PROPORTIONAL


def slope(status: Status, risk: np.ndarray, reach: float, by_hazard: bool) -> Estimate:
    """1 if the risks are spread as widely as they should be; less if they are too extreme."""
    terms, spread = _standardised(_log_log(risk))
    regress = _hazard_line if by_hazard and status.weights.outcome.competing is None else _status_line
    line = regress(status, terms[:, None]) if spread else None
    if line is None:
        return UNKNOWN
    value, margin = line.coefficients[1] / spread, reach * np.sqrt(line.covariance[1, 1]) / spread
    return Estimate(float(value), float(value - margin), float(value + margin))


def smooth_calibration(status: Status, risk: np.ndarray, reach: float, by_hazard: bool) -> SmoothCalibration:
    """The curve over the middle 98% of predictions, and its mean distance from the diagonal."""
    shown = np.unique(np.linspace(np.quantile(risk, 0.01), np.quantile(risk, 0.99), CURVE_POINTS))
    terms = _spline(_log_log(np.r_[risk, shown]), len(risk), status.n_events >= EVENTS_PER_GROUP)
    regress = _hazard_line if by_hazard else _status_line
    line = regress(status, terms[: len(risk)])
    if line is None:
        return SmoothCalibration(
            pd.DataFrame(columns=["predicted", "observed", "lower", "upper"], dtype=float), UNKNOWN
        )
    patients, points = np.split(np.c_[np.ones(len(terms)), terms], [len(risk)])
    centre, margin = points @ line.coefficients, reach * np.sqrt(np.sum(points @ line.covariance * points, axis=1))
    bands = {"observed": centre, "lower": centre - margin, "upper": centre + margin}
    curve = pd.DataFrame({"predicted": shown} | {name: _risk(values) for name, values in bands.items()})
    return SmoothCalibration(curve, _ici(line, patients, risk, status.mix, reach))


def _ici(line: Line, terms: np.ndarray, risk: np.ndarray, mix: np.ndarray, reach: float) -> Estimate:
    """Noise alone moves a curve off the diagonal, so percentiles of the distance would never reach zero.

    The lower limit takes off the distance by which the curve itself may be wrong.
    """
    observed, order = _risk(terms @ line.coefficients), np.argsort(risk)
    value = float(np.average(np.abs(observed - risk), weights=mix))
    rows = order[np.searchsorted(mix[order].cumsum() / mix.sum(), (np.arange(DRAWN_PATIENTS) + 0.5) / DRAWN_PATIENTS)]
    covariance = line.covariance * (reach / Z_95) ** 2
    draws = np.random.default_rng(0).multivariate_normal(line.coefficients, covariance, DRAWS, check_valid="ignore")
    curves = _risk(draws @ terms[rows].T)
    noise, distance = (np.abs(curves - base[rows]).mean(axis=1) for base in (observed, risk))
    return Estimate(value, max(0.0, value - float(np.quantile(noise, 0.95))), float(np.quantile(distance, 0.975)))


def _log_log(risk: np.ndarray) -> np.ndarray:
    """A risk of exactly 0 or 1, as rounding leaves, is put halfway to the nearest other."""
    inner = np.r_[risk[(risk > 0) & (risk < 1)], 0.01, 0.99]
    return np.log(-np.log1p(-risk.clip(inner.min() / 2, min((1 + inner.max()) / 2, 1 - 1e-15))))


def _risk(log_log: np.ndarray) -> np.ndarray:
    return -np.expm1(-np.exp(log_log.clip(max=10)))


def _standardised(values: np.ndarray) -> tuple[np.ndarray, float]:
    spread = float(values.std().round(DIGITS))
    return (values - values.mean()) / (spread or 1), spread


def _spline(values: np.ndarray, n_patients: int, may_bend: bool) -> np.ndarray:
    """The terms of a natural spline with knots among the first `n_patients`; fewer if their values are few."""
    values, spread = _standardised(values)
    knots = np.quantile(values[:n_patients], KNOTS)
    if not (may_bend and np.diff(knots).min() > 0.01 and len(np.unique(values[:n_patients])) > 2):
        return values[:, None][:, : int(spread > 0)]
    terms = Spline(knots).basis(values)
    return terms - terms.mean(axis=0)


def _hazard_fit(status: Status, terms: np.ndarray) -> CoxFit | None:
    """Cox's model or, with competing events, Fine and Gray's. None if the terms separate the outcomes."""
    outcome = status.weights.outcome.until(status.time)
    order = time_order(outcome)
    fit = fit_cox(terms[order], risk_sets(outcome[order], subdistribution=True))
    return fit if fit.converged and not fit.diverging.any() else None


def _hazard_line(status: Status, terms: np.ndarray) -> Line | None:
    fit = _hazard_fit(status, terms)
    if fit is None:
        return None
    steps = 1 / fit.likelihood.at_risk
    shares = steps / steps.sum()
    # The baseline is independent of the coefficients at the mean of the terms that the events saw.
    to_zero = np.eye(1 + len(fit.beta))
    to_zero[0, 1:] = -shares @ fit.likelihood.means(fit.x)
    apart = block_diag(shares @ shares, fit.covariance)
    return Line(np.r_[np.log(steps.sum()), fit.beta], to_zero @ apart @ to_zero.T)


def _status_line(status: Status, terms: np.ndarray) -> Line | None:
    """By least squares, with sandwich variance, on the pseudo-values of the infinitesimal jackknife.

    Late entry would bias those, so then it is on the known statuses, with their weights.
    """
    from scipy.optimize import least_squares

    x, observed = np.c_[np.ones(len(terms)), terms], status.risk
    response, root_weight = observed.value + len(x) * observed.influence, np.ones(len(x))
    if status.weights.outcome.entry is not None:
        response, root_weight = status.had_event * 1.0, np.sqrt(status.weight)

    def residuals(beta: np.ndarray) -> np.ndarray:
        return root_weight * (_risk(x @ beta) - response)

    def slopes(beta: np.ndarray) -> np.ndarray:
        line = (x @ beta).clip(max=10)
        return x * (root_weight * np.exp(line - np.exp(line)))[:, None]

    start = np.r_[_log_log(np.array([observed.value])), np.zeros(terms.shape[1])]
    fit = least_squares(residuals, start, slopes, ftol=1e-13, max_nfev=MAX_STEPS)
    if not fit.success or np.abs(fit.x).max() > SEPARATED:
        return None
    pulls = (fit.jac * fit.fun[:, None]) @ np.linalg.pinv(fit.jac.T @ fit.jac)
    return Line(fit.x, pulls.T @ pulls)
