"""The Cox model that predicts. It stays meaningful on hard cohorts, and says what it did about them."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.cohort import Encoder, Predictor
from survcore.regression.cause_specific import CauseSpecificModel
from survcore.regression.design import leading_axes
from survcore.regression.estimates import COLLINEAR, CONSTANT, Estimates, Sample, equation
from survcore.regression.prediction import Predictors
from survcore.runtime import InputError, Progress, computation, in_steps
from survcore.stats.absolute_risk import Hazards
from survcore.stats.cox import NORMAL, Baseline, CoxFit, Likelihood, fit_cox, independent_columns
from survcore.stats.outcome import Outcome, OutcomeLike, outcome
from survcore.stats.risk_sets import RiskSets, risk_sets

EVENTS_PER_COEFFICIENT = 10  # with fewer, the fit is penalised
EVENTS_PER_DEGREE = 5  # and keeps at least this many events for each effective coefficient
MAX_TERMS = 500
SEPARATION_PENALTY = 1.0  # a prior deviation of 2 on the log hazard ratio between two levels
LASSO_FOLDS = 5
LASSO_PENALTIES = 25


@dataclass(eq=False, repr=False)
class CoxModel(CauseSpecificModel):
    """Cox's proportional hazards model: that of `hazard_ratios`, as an estimator that predicts.

    With ten or more events a coefficient it is the ordinary fit. With fewer it takes the ridge penalty of highest
    marginal likelihood. With more terms than patients it is fitted to principal components. A new patient's outcome is
    not known, so gaps are not imputed: a gap takes the median, or each level's share, in fitting and predicting alike.

    Parameters
    ----------
    strata, splines, interactions, cuts, complete_cases : as for `hazard_ratios`. A patient whose stratum is missing or
        new gets the baseline of all strata together.
    select : let the lasso choose the predictors and shrink their coefficients, with a cross-validated penalty.
    terms : the columns of `X` to use, besides those named above. By default all.
    ordinary : always use Efron's rule and each first level as the reference, and give no gap a term.

    Attributes
    ----------
    names_ : the predictors that a patient must give; with `select`, those that were kept.
    design_, strata_ : how they become terms and strata.
    coef_ : the coefficients of the terms of `design_.matrix`. `coefficients` has them in the predictors' units.
    rotation_ : terms by the columns of `fit_`, which are the terms that were kept or their principal components.
    baselines_ : the cumulative hazard of each stratum, and last that of all together.
    notes : sentences on whatever was dropped, pooled, reduced or penalised.

    Examples
    --------
    >>> cohort = survcore.load_sample("gbsg2")
    >>> model = survcore.CoxModel(strata=["Menopause"], splines=["Positive nodes"]).fit(cohort.X, cohort.y)
    >>> model.predict_survival(cohort.X[:3], [1826]).shape
    (3, 1)

    References
    ----------
    Cox (1972), Regression models and life-tables. Simon, Friedman, Hastie and Tibshirani (2011), Regularization paths
    for Cox's proportional hazards model via coordinate descent.
    """

    strata: Collection[str] = ()
    splines: Collection[str] = ()
    interactions: Collection[Sequence[str]] = ()
    select: bool = False
    terms: Collection[str] = ()
    cuts: Mapping[str, Sequence[float]] | None = None
    complete_cases: bool = False
    ordinary: bool = False

    @computation
    def fit(self, X: Predictors, y: OutcomeLike, progress: Progress | None = None) -> Self:
        """`X` may hold text categories and gaps. `y` is a DataFrame of time and event, or `cohort.outcome`."""
        sample_with = partial(Sample.unimputed, X, y, ordinary=self.ordinary, **self.shape())
        terms = self.terms or None
        if self.select:
            candidates = sample_with(terms=terms)
            self.n_candidates_ = candidates.frame.shape[1]
            self.alpha_, terms = _lasso_choice(candidates)
        self.sample_ = sample = sample_with(terms=terms, gap_terms=not self.ordinary)
        self.design_ = sample.design
        self.strata_ = sample.stratification
        self.names_ = [*sample.frame, *sample.stratified_by]
        super().fit(sample.frame, sample.outcome)
        self.order_ = sample.order[self.order_]
        self._remember(X, y)
        return self

    def shape(self) -> dict[str, Any]:
        """This model's keywords of `hazard_ratios`, but for its terms."""
        return {name: getattr(self, name) for name in ("strata", "splines", "interactions", "cuts", "complete_cases")}

    def log_hazard_ratio(self, X: Predictors) -> np.ndarray:
        """Each patient's linear predictor, against a typical training patient of their stratum."""
        x = self.design_.matrix(self._named(X))
        x *= self.coef_  # not a matrix product, which can round equal rows differently and so break their ties
        return x.sum(axis=1)

    def hazards(self, X: Predictors) -> Hazards:
        if self.strata_.table.empty:
            return super().hazards(X)
        count = len(self.baselines_)
        membership = np.equal.outer(self.strata_.codes(self._named(X)) % count, np.arange(count)) * 1.0
        return Hazards.stratified(self.baseline, self.baselines_, membership, self.log_hazard_ratio(X))

    @property
    def coefficients(self) -> pd.DataFrame:
        """The equation's terms, in the predictors' own units. Errors are robust if there are weights or clusters."""
        used = self.rotation_.any(axis=1)
        axes = self.rotation_[used]
        fit = self.coef_[used], axes @ self.fit_.variance()[0] @ axes.T, NORMAL
        return equation(self.design_, Estimates.pooled([fit], np.where(used, "", COLLINEAR)))

    def baseline_survival(self, times: ArrayLike) -> pd.DataFrame:
        """Strata by times, for a patient in whom each term of `coefficients` is zero."""
        return self.sample_.baseline_survival(self.baselines_[:-1], self.coef_, times)

    def _named(self, X: Predictors) -> pd.DataFrame:
        return X if isinstance(X, pd.DataFrame) else Encoder(tuple(map(Predictor, self.X_))).align(X)

    def _fit_event(self, frame: pd.DataFrame, outcome: Outcome | None, sets: RiskSets) -> Baseline:
        sample = self.sample_
        self.notes = sample.notes
        rows, own_sets = self.order_, sets
        if sample.strata is not None:
            by_stratum = np.argsort(sample.strata[rows], kind="stable")
            rows = rows[by_stratum]
            own_sets = risk_sets(sets.outcome[by_stratum], sample.strata[rows])
        self.fit_ = self._fit(sample.x.T.take(rows, axis=1).T, own_sets)
        self.coef_ = self.rotation_ @ self.fit_.beta
        pooled = Likelihood(sets, (sample.x @ self.coef_)[self.order_])
        self.baselines_ = self.fit_.likelihood.baselines(self.start_) + pooled.baselines(self.start_)
        return self.baselines_[-1]

    def _fit(self, x: np.ndarray, sets: RiskSets) -> CoxFit:
        """Fit the terms that can be estimated, with whatever penalty they need, and set `rotation_`."""
        kept = self._without(self.design_.constant, CONSTANT)
        reduced = not self.select and kept.sum() >= min(len(x), MAX_TERMS)
        if self.select:
            lasso = np.abs(_lasso(x, sets.outcome, alphas=[self.alpha_]).coef_[:, 0]) if kept.any() else kept
            kept = lasso > 0
        elif not reduced:
            kept &= self._without(kept & ~independent_columns(x, sets), COLLINEAR)
        x = x if kept.all() else x[:, kept]
        axes = leading_axes(x) if reduced else np.eye(kept.sum())
        self.rotation_ = np.zeros((len(kept), axes.shape[1]))
        self.rotation_[kept] = axes
        if self.select:
            self.notes.append(
                f"The lasso chose among {self.n_candidates_:,} predictors, and shrinks their coefficients."
            )
            # A ridge penalty of λ / |β| has the lasso's solution (Tibshirani 1997), and takes any kind of risk set.
            return fit_cox(x, sets, len(x) * self.alpha_ / lasso[kept])
        if reduced:
            self.notes.append(
                f"The Cox model has {x.shape[1]:,} terms for {len(x):,} patients, so it uses their "
                f"{axes.shape[1]} leading principal components."
            )
            x = x @ axes
        events = int(sets.event.sum())
        if events < EVENTS_PER_COEFFICIENT * x.shape[1]:
            fit = _fit_ridge(x, sets)
            self.notes.append(
                f"There are only {events:,} events for {x.shape[1]:,} coefficients, so the Cox model is shrunk by a "
                f"ridge penalty to the worth of {fit.degrees_of_freedom:.1f} coefficients."
            )
            return fit
        fit = fit_cox(x, sets)
        if not fit.diverging.any():
            return fit
        names = "some components" if reduced else self.design_.name(self.rotation_ @ fit.diverging)
        self.notes.append(
            f"The Cox model would give an infinite effect to {names}, as happens when a group has no events. "
            "A mild penalty keeps it finite."
        )
        return fit_cox(x, sets, SEPARATION_PENALTY * fit.diverging)

    def _without(self, dropped: np.ndarray, reason: str) -> np.ndarray:
        if dropped.any():
            self.notes.append(f"Left out of the Cox model, because {reason}: {self.design_.name(dropped)}.")
        return ~dropped


def _lasso(x: np.ndarray, followed: Outcome, **path: Any) -> Any:
    """scikit-survival's Coxnet, fitted. It knows nothing of strata, late entry or weights."""
    from sksurv.linear_model import CoxnetSurvivalAnalysis

    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # that no term was kept
            net = CoxnetSurvivalAnalysis(l1_ratio=1.0, tol=1e-6, **path)
            return net.fit(x, outcome(followed.time, followed.event))
    except (ArithmeticError, ValueError):
        raise InputError("The lasso cannot be fitted to so few events or predictors. Choose the predictors.") from None


def _lasso_choice(sample: Sample) -> tuple[float, list[str]]:
    """The penalty of highest cross-validated likelihood (Verweij and van Houwelingen 1993), and what it keeps."""
    x, followed, strata = sample.x, sample.outcome, sample.strata
    lightest = 0.15 if x.shape[1] > followed.event.sum() / 2 else 0.01
    whole = _lasso(x, followed, n_alphas=LASSO_PENALTIES, alpha_min_ratio=lightest)
    sets = risk_sets(followed, strata)
    folds = (np.arange(len(x)) if followed.cluster is None else followed.cluster) % LASSO_FOLDS
    gains = []
    for fold in in_steps(range(LASSO_FOLDS)):
        training = folds != fold
        own = risk_sets(followed[training], None if strata is None else strata[training])
        risks = x @ _lasso(x[training], own.outcome, alphas=whole.alphas_).coef_
        gains.append([Likelihood(sets, risk).value - Likelihood(own, risk[training]).value for risk in risks.T])
    best = np.argmax(list(map(sum, zip(*gains, strict=False))))  # a path may end early
    design = sample.design
    return whole.alphas_[best], [name for name in sample.frame if whole.coef_[design.involving(name), best].any()]


def _fit_ridge(x: np.ndarray, sets: RiskSets) -> CoxFit:
    """Choose the penalty on a quadratic approximation of the likelihood, refit, and repeat until it settles."""
    events = sets.event.sum()
    # The heaviest still lets the risks vary a little, so that patients can be ranked.
    heaviest = 100 * np.einsum("ij,ij->", x, x) / len(x)
    penalties = np.geomspace(SEPARATION_PENALTY, max(heaviest, 10.0 * events), 200)[:, None]
    fit = fit_cox(x, sets, heaviest / 100)
    for _ in range(4):
        variances, axes = np.linalg.eigh(fit.covariance)
        information = (1 / variances - fit.penalty[0]).clip(0)
        score = fit.beta @ axes / variances
        evidence = (score**2 / (information + penalties) - np.log1p(information / penalties)).sum(axis=1)
        allowed = (information / (information + penalties)).sum(axis=1) <= events / EVENTS_PER_DEGREE
        allowed[-1] = True
        best = penalties[allowed][evidence[allowed].argmax(), 0]
        if abs(np.log(best / fit.penalty[0])) < 0.1:
            break
        fit = fit_cox(x, sets, best, fit.beta)
    return fit
