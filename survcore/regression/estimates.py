"""Unpenalised Cox coefficients from one table or several imputed ones, pooled by Rubin's rules."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc, fdtrc, stdtr, stdtrit

from survcore.cohort.encoding import as_frame
from survcore.cohort.levels import as_text
from survcore.cohort.wording import listing
from survcore.regression.cox_model import COLLINEAR
from survcore.regression.imputation import Gap, impute
from survcore.regression.terms import Comparisons
from survcore.runtime import InputError, Progress, span
from survcore.stats.cox import NORMAL, CoxFit, fit_cox, independent_columns
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import RiskSets, time_order

INFINITE = "its estimate is infinite, as when a group has no events"
UNSETTLED = "the fit did not settle, as when a predictor gives away the outcome"
LATE = "its patients entered too late to share a start with the others"
MAX_TERMS = 1000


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
    degrees: np.ndarray  # of freedom, which are few with few clusters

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
            covariance, of_kept = fit.variance()
            within = within + covariance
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
        degrees = np.full(len(kept), NORMAL)
        degrees[kept] = of_kept
        return cls(beta, spreads[0], spreads[1], count, reasons, degrees)

    def reason(self, columns: np.ndarray) -> str:
        return next(filter(None, self.reasons[columns]), "")

    def log_ratio(self, columns: np.ndarray, weights: np.ndarray) -> tuple[float, float, float]:
        """A combination of coefficients, its standard error and its degrees of freedom."""
        within, between = (weights @ part[columns][:, columns] @ weights for part in (self.within, self.between))
        if self.reason(columns) or not within > 0:
            return np.nan, np.nan, NORMAL
        degrees = min(self._degrees(between / within, 1), *self.degrees[columns])
        return weights @ self.beta[columns], np.sqrt(within + between), degrees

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
        clusters = self.degrees[columns].min()  # with few, the statistic is Hotelling's T²
        statistic = value @ inverse @ value / (1 + added) * (clusters - size + 1) / clusters
        degrees = min(self._degrees(added, size), clusters - size + 1)
        return float(fdtrc(size, degrees, statistic / size) if degrees < NORMAL / 2 else chdtrc(size, statistic))

    def _degrees(self, added: float, size: int) -> float:
        return min(NORMAL, (size + 1) * (self.n_fits - 1) * (1 + 1 / added) ** 2 / 2) if added > 1e-12 else NORMAL


def drop_statistic(fit: CoxFit, dropped: np.ndarray) -> float:
    """Twice the log likelihood that is lost without the columns of this mask. It holds where Wald's test fails."""
    x = fit.x[:, ~dropped]
    without = fit_cox(x, fit.sets, start=fit.beta[~dropped])
    if not without.converged:
        without = fit_cox(x, fit.sets)
    return max(0.0, 2 * (fit.likelihood.value - without.likelihood.value))


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows are in `time_order`."""

    frame: pd.DataFrame
    outcome: Outcome
    strata: np.ndarray | None
    stratum_names: list[str]
    stratified_by: tuple[str, ...]
    comparisons: Comparisons
    x: np.ndarray
    gaps: dict[str, Gap]
    donors: list[list[np.ndarray]]
    n_left_out: int  # for having no stratum, or any gap if only complete cases count

    @classmethod
    def of(
        cls,
        X: pd.DataFrame | ArrayLike,
        y: np.ndarray | Outcome,
        strata: Collection[str] = (),
        splines: Collection[str] = (),
        per: Mapping[str, float] | None = None,
        complete_cases: bool = False,
        seed: int = 0,
        progress: Progress | None = None,
    ) -> "Sample":
        frame, strata, splines, per = as_frame(X).infer_objects(), _names(strata), _names(splines), per or {}
        outcome = Outcome.of(y, len(frame))
        _check_names(frame, strata, splines, per)
        counted = [name for name in frame if name in strata or (complete_cases and frame[name].notna().any())]
        rows = np.flatnonzero(frame[counted].notna().all(axis=1))
        if not outcome.event[rows].any():
            who = "No patient" if len(rows) == len(frame) else f"No patient with a value for {listing(counted)}"
            raise InputError(f"{who} had the event, so a Cox model cannot be fitted.")
        codes, names = _strata(frame.iloc[rows], strata)
        order = time_order(outcome[rows], codes)
        n_left_out, rows, codes = len(frame) - len(rows), rows[order], None if codes is None else codes[order]
        frame, outcome = frame.drop(columns=list(strata)).iloc[rows].reset_index(drop=True), outcome[rows]
        events = int(outcome.event.sum())
        if frame.shape[1] >= MAX_TERMS:
            raise _too_many(events, frame.shape[1])
        comparisons, x = Comparisons.learn(frame, outcome.event, splines, per, span(progress, 0, 0.1))
        varying = ~comparisons.design.constant
        if varying.sum() >= min(events, MAX_TERMS):
            raise _too_many(events, varying.sum())
        gaps = {
            name: Gap(columns, missing)
            for name, columns in comparisons.columns.items()
            if varying[columns].any() and (missing := frame[name].isna().to_numpy()).any()
        }
        donors = impute(x, list(gaps.values()), outcome, codes, seed, span(progress, 0.1, 1)) if gaps else []
        return cls(frame, outcome, codes, names, strata, comparisons, x, gaps, donors, n_left_out)

    def tables(self, progress: Progress | None = None) -> Iterator[np.ndarray]:
        """The matrix as each imputation completes it; without gaps, just once."""
        for done, donors in enumerate(self.donors):
            span(progress, 0, 1)(done / len(self.donors))
            x = self.x.copy("F")
            for (columns, missing), rows in zip(self.gaps.values(), donors, strict=True):
                for column in columns:
                    x[missing, column] = x[rows, column]
            yield x
        if not self.donors:
            yield self.x


def _names(given: Collection[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(dict.fromkeys(given))


def _check_names(
    frame: pd.DataFrame, strata: tuple[str, ...], splines: tuple[str, ...], per: Mapping[str, float]
) -> None:
    if unknown := [name for name in (*strata, *splines, *per) if name not in frame]:
        raise InputError(f"There is no predictor called {unknown[0]!r} in this model. Choose another.")
    if both := [name for name in splines if name in strata]:
        raise InputError(f"{both[0]!r} cannot both divide the strata and have a curve. Choose one.")
    if frame.shape[1] == len(strata):
        raise InputError("Hazard ratios need a predictor that is not one of the strata. Choose some.")
    for name, unit in per.items():
        if frame[name].dtype.kind not in "iuf" or not 0 < unit < np.inf:
            raise InputError(f"A unit needs a numeric predictor and a positive size. Correct that of {name!r}.")


def _strata(frame: pd.DataFrame, strata: tuple[str, ...]) -> tuple[np.ndarray | None, list[str]]:
    if not strata:
        return None, []
    groups = frame.groupby(list(strata), observed=True)
    if groups.ngroups > len(frame) / 2:
        raise InputError(
            f"Strata by {listing(strata)} would leave most patients with nobody to be compared with. Choose "
            "predictors with fewer values."
        )
    keys = groups.size().index.to_frame().to_numpy(object)
    names = [", ".join(f"{name} = {as_text(value)}" for name, value in zip(strata, key, strict=True)) for key in keys]
    return groups.ngroup().to_numpy(), names


def _too_many(events: int, coefficients: int) -> InputError:
    return InputError(
        f"Hazard ratios need more events than coefficients, and fewer than {MAX_TERMS:,} coefficients. There are "
        f"{events:,} events and {coefficients:,} coefficients. Choose fewer predictors."
    )
