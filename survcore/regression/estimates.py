"""Unpenalised Cox coefficients from one table or several imputed ones, pooled by Rubin's rules."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc, stdtr, stdtrit

from survcore.regression.cox_model import COLLINEAR
from survcore.runtime import Progress, span
from survcore.stats.cox import CoxFit, fit_cox, independent_columns
from survcore.stats.risk_sets import FineGrayRiskSets, RiskSets

INFINITE = "its estimate is infinite, as when a group has no events"
UNSETTLED = "the fit did not settle, as when a predictor gives away the outcome"
LATE = "its patients entered too late to share a start with the others"
FEW_INFLUENTIAL = 10
NORMAL = 1e12  # degrees of freedom at which Student's t is the normal


class Ratio(NamedTuple):
    hazard_ratio: float = np.nan
    lower: float = np.nan
    upper: float = np.nan
    p: float = np.nan


class Estimates(NamedTuple):
    """Arrays cover all the columns, also those that were left out of the fit."""

    beta: np.ndarray
    within: np.ndarray  # the mean covariance
    between: np.ndarray  # what the imputations add to it
    n_fits: int
    reasons: np.ndarray  # why a coefficient is not estimable, or ""

    @classmethod
    def fit(
        cls,
        tables: Iterable[np.ndarray],
        sets: RiskSets,
        progress: Progress | None = None,
        inspect: Callable[[CoxFit, np.ndarray], None] | None = None,
    ) -> "Estimates":
        """`inspect` is given each fit, and the mask of the columns in it."""
        betas: list[np.ndarray] = []
        within: np.ndarray | float = 0.0
        start = None
        for x in tables:
            if not betas:
                kept = independent_columns(x, sets, span(progress, 0, 0))
                reasons = np.where(kept, "", COLLINEAR).astype(object)
            fit = fit_cox(x if kept.all() else x[:, kept], sets, start=start, progress=span(progress, 0, 0))
            betas.append(fit.beta)
            within = within + _covariance(fit)
            start = fit.beta if fit.converged and not fit.diverging.any() else None
            places = np.flatnonzero(kept)
            reasons[places[(reasons[places] == "") & (not fit.converged)]] = UNSETTLED
            reasons[places[fit.diverging]] = INFINITE
            if inspect is not None:
                inspect(fit, kept)
        count, beta, spreads = len(betas), np.zeros(len(kept)), np.zeros((2, len(kept), len(kept)))
        beta[kept] = np.mean(betas, axis=0)
        apart = np.array(betas) - beta[kept]
        spreads[:, places[:, None], places] = within / count, apart.T @ apart * (1 + 1 / count) / max(count - 1, 1)
        return cls(beta, spreads[0], spreads[1], count, reasons)

    def reason(self, columns: np.ndarray) -> str:
        return next(filter(None, self.reasons[columns]), "")

    def log_ratio(self, columns: np.ndarray, weights: np.ndarray) -> tuple[float, float, float]:
        """A combination of coefficients, its standard error and its degrees of freedom."""
        within, between = (weights @ part[columns][:, columns] @ weights for part in (self.within, self.between))
        if self.reason(columns) or not within > 0:
            return np.nan, np.nan, NORMAL
        return weights @ self.beta[columns], np.sqrt(within + between), self._degrees(between / within, 1)

    def ratio(self, columns: np.ndarray, weights: np.ndarray) -> Ratio:
        value, error, degrees = self.log_ratio(columns, weights)
        with np.errstate(over="ignore"):  # one unit of a predictor can be far wider than its range
            ratio, lower, upper = np.exp(value + np.array([0, -1, 1]) * stdtrit(degrees, 0.975) * error)
        return Ratio(ratio, lower, upper, 2 * stdtr(degrees, -abs(value / error)))

    def wald(self, columns: np.ndarray, weights: np.ndarray | None = None) -> float:
        """The p that these coefficients, or these combinations of them, are all zero (Li and others, 1991)."""
        weights = np.eye(len(columns)) if weights is None else weights
        if self.reason(columns) or not len(columns):
            return np.nan
        within, between = (weights @ part[columns][:, columns] @ weights.T for part in (self.within, self.between))
        value, inverse, size = weights @ self.beta[columns], np.linalg.pinv(within, hermitian=True), len(weights)
        added = np.trace(between @ inverse) / size
        statistic, degrees = value @ inverse @ value / (1 + added), self._degrees(added, size)
        return float(fdtrc(size, degrees, statistic / size) if degrees < NORMAL else chdtrc(size, statistic))

    def _degrees(self, added: float, size: int) -> float:
        return min(NORMAL, (size + 1) * (self.n_fits - 1) * (1 + 1 / added) ** 2 / 2) if added > 1e-12 else NORMAL


def _covariance(fit: CoxFit) -> np.ndarray:
    """Fine and Gray's weights make the likelihood's own variance wrong, so theirs is the sandwich."""
    if not any(isinstance(sets, FineGrayRiskSets) for sets, _ in fit.sets.by_stratum):
        return fit.covariance
    influence = fit.likelihood.score_residuals(fit.x) @ fit.covariance
    sandwich = influence.T @ influence
    # One that rests on a few patients, as for a rare level, is often far too small. There the likelihood's is a floor.
    variance = np.diag(sandwich).clip(1e-300)
    few = np.sum((influence**2 / variance) ** 2, axis=0) > 1 / FEW_INFLUENTIAL
    return sandwich + np.diag(few * (np.diag(fit.covariance) - variance).clip(0))


def drop_statistic(fit: CoxFit, dropped: np.ndarray) -> float:
    """Twice the log likelihood that is lost without the columns of this mask. It holds where Wald's test fails."""
    x = fit.x[:, ~dropped]
    without = fit_cox(x, fit.sets, start=fit.beta[~dropped])
    if not without.converged:
        without = fit_cox(x, fit.sets)
    return max(0.0, 2 * (fit.likelihood.value - without.likelihood.value))
