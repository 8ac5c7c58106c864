"""A Cox model in which each number may have a curved effect. It has no settings."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.regression.additive_fit import AdditiveFit, Basis, fit_additive
from survcore.regression.cause_specific import CauseSpecificModel
from survcore.regression.features import Features
from survcore.runtime import InputError, Progress, span
from survcore.stats.cox import Baseline, Likelihood
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import RiskSets


class Fitted(NamedTuple):
    basis: Basis
    columns: np.ndarray  # columns by patients
    fit: AdditiveFit


def fit_to_features(
    features: Features, values: np.ndarray, sets: RiskSets, progress: Progress, products: bool = False
) -> Fitted:
    """`values` is features by patients, in the order of `sets`. With `products`, clear interactions join the model."""

    def fit(basis: Basis, report: Progress) -> Fitted:
        columns = basis.columns(values)
        return Fitted(basis, columns, fit_additive(columns, basis.kinds, basis.groups(features), sets, report))

    residual = Likelihood(sets, np.zeros(values.shape[1])).martingale
    fitted = fit(Basis.learn(features, values, residual, span(progress, 0, 0.2)), span(progress, 0.2, 0.7))
    if not products:
        return fitted
    wider = fitted.basis.with_products(features, fitted.columns, fitted.fit.likelihood)
    return fit(wider, span(progress, 0.7, 1)) if len(wider.pairs) else fitted


class AdditiveCoxModel(CauseSpecificModel):
    """Proportional hazards with a penalised spline for each number.

    Every line and every spline is shrunk by as much as the marginal likelihood asks, so a straight effect stays
    straight. Skewed numbers are evened out first. An effect is level beyond the mean of the five most extreme training
    values, and a gap takes the average effect. Hundreds of predictors are fitted through their principal components.

    Attributes
    ----------
    fit_ : the coefficients of the columns of `matrix`, their penalties and covariance, and the likelihood.
    """

    def log_hazard_ratio(self, X: pd.DataFrame | ArrayLike) -> np.ndarray:
        """Log hazard ratios of the event against the average training patient: higher is worse."""
        return self.basis_.effects(self.fit_.beta, self.features_.of(X)).sum(axis=0)

    def matrix(self, X: pd.DataFrame | ArrayLike) -> np.ndarray:
        """Patients by the model's columns."""
        return self.basis_.columns(self.features_.of(X)).T

    def _fit_event(self, frame: pd.DataFrame, outcome: Outcome | None, sets: RiskSets, progress: Progress) -> Baseline:
        if sets.outcome.weights is not None:
            raise InputError("The Cox model with curves cannot use sampling weights. Use the plain Cox model.")
        self.features_, values = Features.learn(frame, progress=span(progress, 0, 0.2), outcome=outcome)
        values = values.take(self.order_, axis=1)
        self.basis_, _, self.fit_ = fit_to_features(self.features_, values, sets, span(progress, 0.2, 1))
        self.notes = []
        if count := self.basis_.axes.shape[1]:
            self.notes.append(
                f"The Cox model with curves has {len(values):,} terms, so it uses their {count} leading principal "
                "components, and curves only for predictors that stand out."
            )
        return self.fit_.likelihood.baseline
