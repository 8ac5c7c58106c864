"""What the Cox models share: one fit for each cause, and the absolute risks that follow."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.cohort.encoding import as_frame
from survcore.runtime import InputError, Progress, one_blas_thread, span
from survcore.stats.absolute_risk import Hazards, absolute_risk, as_times, conditional_risk
from survcore.stats.cox import Baseline
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import RiskSets, curve_start, time_order


class CauseSpecificModel(ABC):
    """A model of the event's hazard, with a second of its kind for any competing event.

    Attributes
    ----------
    notes : sentences on whatever was dropped, pooled, reduced or penalised.
    order_ : the training rows in time order, which is the order of everything in `fit_`.
    competing_ : the model of the competing event, or None.
    start_ : with late entry, curves are for those free of both events at this time, when enough are first at risk.
    baseline : the event's cumulative hazard from `start_`, for a log hazard ratio of zero.
    """

    notes: list[str]
    competing_: Self | None

    @one_blas_thread
    def fit(self, X: pd.DataFrame | ArrayLike, y: np.ndarray | Outcome, progress: Progress | None = None) -> Self:
        frame = as_frame(X)
        outcome = Outcome.of(y, len(frame))
        competes = outcome.competing is not None and outcome.competing.any()
        if not outcome.event.any():
            raise InputError(
                "No patient had the event, so a Cox model cannot be fitted. Check which values are events."
            )
        self.order_ = time_order(outcome)
        sets = RiskSets.of(outcome[self.order_])
        times, hazard = whole = self._fit_event(frame, sets, span(progress, 0, 0.5 if competes else 1))
        self.start_ = curve_start(outcome)
        self.baseline = Baseline(times, (hazard - whole.at(self.start_)).clip(0)) if self.start_ else whole
        self.competing_ = None
        if competes:
            self.competing_ = type(self)().fit(frame, outcome.counting(outcome.swapped().event), span(progress, 0.5, 1))
        return self

    @abstractmethod
    def predict(self, X: pd.DataFrame | ArrayLike) -> np.ndarray:
        """Log hazard ratios of the event against a typical training patient: higher is worse."""

    def predict_incidence(self, X: pd.DataFrame | ArrayLike, times: ArrayLike, competing: bool = False) -> np.ndarray:
        """Patients by times: the absolute risk of the event or, if `competing`, of the competing event."""
        own, times = self.hazards(X), as_times(times)
        other = None if self.competing_ is None else self.competing_.hazards(X)
        if not competing:
            return absolute_risk(own, other, times)
        return np.zeros((len(own.log_ratios), len(times))) if other is None else absolute_risk(other, own, times)

    def predict_survival(self, X: pd.DataFrame | ArrayLike, times: ArrayLike, given: float | None = None) -> np.ndarray:
        """One minus the absolute risk of the event; with `given`, for those free of both events at that time."""
        risk = self.predict_incidence(X, times)
        if given is not None:
            risk = conditional_risk(risk, *(self.predict_incidence(X, given, cause) for cause in (False, True)))
        return np.subtract(1, risk, out=risk)

    def hazards(self, X: pd.DataFrame | ArrayLike) -> Hazards:
        return Hazards.proportional(self.baseline, self.predict(X))

    @abstractmethod
    def _fit_event(self, frame: pd.DataFrame, sets: RiskSets, progress: Progress) -> Baseline:
        """Fit the event's hazard, to the rows of `frame` in `order_`."""
