"""Time ratios, for where hazards are not proportional, from lifelines' accelerated failure time (AFT) models.

Such a model has log T = b₀ + x·b + σε, so that exp(b) multiplies the time to the event. The distribution of ε makes T
Weibull, log-normal or log-logistic.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import log_ndtr

from survcore.cohort.wording import count
from survcore.regression.design import MAX_LEVELS
from survcore.regression.estimates import COLLINEAR, Estimates
from survcore.regression.hazard_ratios import HazardRatios, hazard_ratios, ratio_table
from survcore.regression.imputation import FEWEST_IMPUTATIONS
from survcore.runtime import InputError, Progress, computation, in_steps, one_blas_thread
from survcore.runtime.display import Plotted
from survcore.stats.cox import NORMAL, ProportionalHazardsTest, fit_cox
from survcore.stats.kaplan_meier import kaplan_meier
from survcore.stats.outcome import Outcome, OutcomeLike
from survcore.stats.risk_sets import RiskSets, time_order

SHARES = np.linspace(0.02, 0.98, 49)  # at which the fit is drawn
LEAST_AT_RISK = 10


class Family(NamedTuple):
    fitter: str  # lifelines' class
    location: str  # its name for b
    sign: int  # its last parameter is log σ times this
    hazard: Callable[[np.ndarray], np.ndarray]  # the cumulative hazard of ε


FAMILIES = {
    "Weibull": Family("WeibullAFTFitter", "lambda_", -1, np.exp),
    "log-normal": Family("LogNormalAFTFitter", "mu_", 1, lambda z: -log_ndtr(-z)),
    "log-logistic": Family("LogLogisticAFTFitter", "alpha_", -1, lambda z: np.logaddexp(0, z)),
}


class Fit(NamedTuple):
    """One family's fit to one table."""

    beta: np.ndarray
    covariance: np.ndarray
    aic: float
    residuals: Outcome  # Cox and Snell's: follow-up on the clock of each patient's own cumulative hazard

    @classmethod
    def of(cls, family: Family, x: np.ndarray, outcome: Outcome) -> "Fit":
        import lifelines

        # lifelines needs positive times, and converges best on times near one.
        positive = outcome.time[outcome.time > 0]
        unit = np.median(positive)
        time = outcome.time.clip(positive.min() / 2) / unit
        entry = np.zeros(len(x)) if outcome.entry is None else outcome.entry / unit
        table = pd.DataFrame(x).add_prefix("x")
        places = [(family.location, name) for name in table]
        table = table.assign(time=time, event=outcome.event, entry=entry)[entry < time]
        try:
            with warnings.catch_warnings(action="ignore"):
                fitter = getattr(lifelines, family.fitter)().fit(table, "time", "event", entry_col="entry")
        except ValueError:
            raise InputError("The models of time ratios did not converge. Try fewer predictors.") from None
        beta = fitter.params_[places].to_numpy()
        location = x @ beta + fitter.params_[family.location, "Intercept"]
        sigma = np.exp(family.sign * fitter.params_.iloc[-1])
        with np.errstate(divide="ignore"):
            start, end = family.hazard((np.log([entry, time]) - location) / sigma)
        aic = fitter.AIC_ + 2 * outcome.event.sum() * np.log(unit)
        covariance = fitter.variance_matrix_.loc[places, places].to_numpy()
        return cls(beta, covariance, aic, Outcome(end, outcome.event, None, start))

    @property
    def observed(self) -> np.ndarray:
        """The share who had had the event by the time that the model gave them each of `SHARES` as their risk."""
        hazards = -np.log1p(-SHARES)
        followed = hazards <= np.sort(self.residuals.time)[-LEAST_AT_RISK:][0]
        return np.where(followed, 1 - kaplan_meier(self.residuals).at(hazards), np.nan)


@dataclass(frozen=True, eq=False, repr=False)
class TimeRatios(Plotted):
    """The result of `time_ratios`.

    Attributes
    ----------
    ratios : the table, under the column names of `hazard_ratios`. `table` calls the ratio time_ratio.
    family : the distribution with the least AIC, whose ratios these are.
    aic : that of each distribution.
    calibration : by predicted risk, the observed risk under each distribution. They are equal if it fits.
    constant_p : the test that the ratios hold throughout follow-up: that of proportional hazards, on the residuals.
    """

    drawn_by = "ratios:time_ratios_figure"

    ratios: pd.DataFrame
    family: str
    aic: pd.Series
    calibration: pd.DataFrame
    constant_p: float
    heading: str

    @classmethod
    @one_blas_thread
    def of(cls, found: HazardRatios) -> "TimeRatios":
        """With the terms and imputations of a Cox model. Its strata become terms too."""
        sample, outcome = found.sample, found.sample.outcome
        if outcome.is_sampled or outcome.competing is not None or len(sample.stratification.table) > MAX_LEVELS:
            raise InputError(
                "Time ratios are not given with competing events, weights, clusters, start and stop rows or very many "
                "strata, for which these models have no sound form. The ratios by period allow for those."
            )
        reasons = found.estimates.reasons
        kept = reasons != COLLINEAR
        strata = pd.get_dummies(np.zeros(len(outcome)) if sample.strata is None else sample.strata, drop_first=True)
        tables = [np.c_[x[:, kept], strata] for x in islice(sample.tables(), 2 * FEWEST_IMPUTATIONS)]
        first: dict[str, Fit] = {}
        for name, family in in_steps(FAMILIES.items()):
            first[name] = Fit.of(family, tables[0], outcome)
        aic = pd.Series({name: fit.aic for name, fit in first.items()})
        best = aic.idxmin()
        fits = [first[best]]
        for x in in_steps(tables[1:]):
            fits.append(Fit.of(FAMILIES[best], x, outcome))
        own = slice(kept.sum())
        estimates = Estimates.pooled([(fit.beta[own], fit.covariance[own, own], NORMAL) for fit in fits], reasons)

        order = time_order(fits[0].residuals)
        leftover = fit_cox(tables[0][order], RiskSets.of(fits[0].residuals[order]))
        constant_p = ProportionalHazardsTest.of(leftover).cautious_p_value(np.arange(kept.sum()))
        calibration = pd.DataFrame({name: fit.observed for name, fit in first.items()}, SHARES)
        heading = (
            f"Time ratios from a {best} accelerated failure time model of {count(found.n_patients, 'patient')} with "
            f"{count(found.n_events, 'event')}. A ratio of 1.5 means that the event takes half as long again to come."
        )
        return cls(ratio_table(sample.rows, estimates), best, aic, calibration, constant_p, heading)

    @property
    def table(self) -> pd.DataFrame:
        return self.ratios.rename(columns={"hazard_ratio": "time_ratio"})


@computation
def time_ratios(
    X: pd.DataFrame | ArrayLike, y: OutcomeLike, progress: Progress | None = None, **options: Any
) -> TimeRatios:
    """By what factor each predictor lengthens the time to the event, from the best of three AFT models by AIC.

    `options` are the keywords of `hazard_ratios`. Competing events, weights and clusters are refused.

    Examples
    --------
    >>> cohort = survcore.load_sample("gbsg2")
    >>> survcore.time_ratios(cohort.X[["Hormone therapy", "Positive nodes"]], cohort.y).family
    'log-normal'

    References
    ----------
    Wei (1992), The accelerated failure time model: a useful alternative to the Cox regression model in survival
    analysis. Cox and Snell (1968), A general definition of residuals.
    """
    return TimeRatios.of(hazard_ratios(X, y, **options))
