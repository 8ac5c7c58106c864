"""A Cox model that stays meaningful on hard cohorts, and says what it did about them."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.cohort import Encoder, Predictor
from survcore.regression.cause_specific import CauseSpecificModel
from survcore.regression.design import CoxDesign, leading_axes
from survcore.regression.features import Features, recorded_name
from survcore.runtime import Progress, span
from survcore.stats.cox import Baseline, CoxFit, fit_cox, independent_columns
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import RiskSets

EVENTS_PER_COEFFICIENT = 10  # with fewer, the fit is penalised
EVENTS_PER_DEGREE = 5  # and keeps at least this many events for each effective coefficient
MAX_TERMS = 500
SEPARATION_PENALTY = 1.0  # a prior deviation of 2 on the log hazard ratio between two levels
CONSTANT = "it does not vary"
COLLINEAR = "it follows from other predictors"


class CoxModel(CauseSpecificModel):
    """Cox's proportional hazards model.

    With ten or more events a coefficient it is the ordinary fit. With fewer it takes the ridge penalty of highest
    marginal likelihood. With more terms than patients it is fitted to principal components.
    """

    def _fit_event(self, frame: pd.DataFrame, outcome: Outcome | None, sets: RiskSets, progress: Progress) -> Baseline:
        self.names_, self.gaps_ = list(frame), list[str]()
        if outcome is not None and frame.isna().to_numpy().any():
            self.gaps_ = Features.learn(frame, outcome=outcome)[0].gap_names
        self.design_, x = CoxDesign.learn(self._with_gaps(frame), self.order_, span(progress, 0, 0.2))
        self.notes = self.design_.notes
        self.rotation_: np.ndarray | None = None
        x = self._drop(x, self.design_.constant, CONSTANT)
        if x.shape[1] >= min(len(x), MAX_TERMS):
            x = self._reduce(x, span(progress, 0.2, 0.4))
        else:
            x = self._drop(x, ~independent_columns(x, sets, span(progress, 0.2, 0.4)), COLLINEAR)
        self.fit_ = self._fit(x, sets, span(progress, 0.4, 1))
        return self.fit_.likelihood.baseline

    def log_hazard_ratio(self, X: pd.DataFrame | ArrayLike) -> np.ndarray:
        """Log hazard ratios against a typical training patient: higher is worse."""
        beta = self.term_coefficients(self.fit_.beta)
        x = self.design_.matrix(self._with_gaps(X))
        x *= beta  # not a matrix product, which can round equal rows differently and so break their ties
        return x.sum(axis=1)

    def term_coefficients(self, beta: np.ndarray) -> np.ndarray:
        """Coefficients of the columns of `fit_`, as coefficients of the terms of `design_`."""
        return beta if self.rotation_ is None else self.rotation_ @ beta

    def _with_gaps(self, X: pd.DataFrame | ArrayLike) -> pd.DataFrame | ArrayLike:
        """The table, and after it whether each predictor of `gaps_` was recorded."""
        if not self.gaps_:
            return X
        frame = Encoder(tuple(map(Predictor, self.names_))).align(X)
        return frame.assign(**{recorded_name(name): frame[name].notna().astype(float) for name in self.gaps_})

    def _drop(self, x: np.ndarray, dropped: np.ndarray, reason: str) -> np.ndarray:
        if not dropped.any():
            return x
        self.notes.append(f"Left out of the Cox model, because {reason}: {self.design_.name(dropped)}.")
        self.design_ = self.design_.select(~dropped)
        return x[:, ~dropped]

    def _reduce(self, x: np.ndarray, progress: Progress) -> np.ndarray:
        self.rotation_ = leading_axes(x, progress)
        self.notes.append(
            f"The Cox model has {x.shape[1]:,} terms for {len(x):,} patients, so it uses their "
            f"{self.rotation_.shape[1]} leading principal components."
        )
        return x @ self.rotation_

    def _fit(self, x: np.ndarray, sets: RiskSets, progress: Progress) -> CoxFit:
        events = int(sets.event.sum())
        if events < EVENTS_PER_COEFFICIENT * x.shape[1]:
            fit = _fit_ridge(x, sets, progress)
            self.notes.append(
                f"There are only {events:,} events for {x.shape[1]:,} coefficients, so the Cox model is shrunk by a "
                f"ridge penalty to the worth of {fit.degrees_of_freedom:.1f} coefficients."
            )
            return fit
        fit = fit_cox(x, sets, progress=span(progress, 0, 0.8))
        if not fit.diverging.any():
            return fit
        names = self.design_.name(fit.diverging) if self.rotation_ is None else "some components"
        self.notes.append(
            f"The Cox model would give an infinite effect to {names}, as happens when a group has no events. "
            "A mild penalty keeps it finite."
        )
        return fit_cox(x, sets, SEPARATION_PENALTY * fit.diverging, progress=span(progress, 0.8, 1))


def _fit_ridge(x: np.ndarray, sets: RiskSets, progress: Progress) -> CoxFit:
    """Choose the penalty on a quadratic approximation of the likelihood, refit, and repeat until it settles."""
    events = sets.event.sum()
    # The heaviest still lets the risks vary a little, so that patients can be ranked.
    heaviest = 100 * np.einsum("ij,ij->", x, x) / len(x)
    penalties = np.geomspace(SEPARATION_PENALTY, max(heaviest, 10.0 * events), 200)[:, None]
    fit = fit_cox(x, sets, heaviest / 100, progress=span(progress, 0, 0.2))
    for count in range(1, 5):
        variances, axes = np.linalg.eigh(fit.covariance)
        information = (1 / variances - fit.penalty[0]).clip(0)
        score = fit.beta @ axes / variances
        evidence = (score**2 / (information + penalties) - np.log1p(information / penalties)).sum(axis=1)
        allowed = (information / (information + penalties)).sum(axis=1) <= events / EVENTS_PER_DEGREE
        allowed[-1] = True
        best = penalties[allowed][evidence[allowed].argmax(), 0]
        if abs(np.log(best / fit.penalty[0])) < 0.1:
            break
        fit = fit_cox(x, sets, best, fit.beta, span(progress, count / 5, (count + 1) / 5))
    return fit
