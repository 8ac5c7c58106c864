"""What the Cox models share: one fit for each cause, and the absolute risks that follow."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.cohort.encoding import as_frame
from survcore.runtime import InputError, Progress, one_blas_thread, span
from survcore.stats.absolute_risk import Hazards, absolute_risk, as_times, conditional_risk
from survcore.stats.cox import Baseline
from survcore.stats.grouped_times import grouped_sets, parts_at_risk
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import RiskSets, curve_start


class CauseSpecificModel(ABC):
    """A model of the event's hazard, with a second of its kind for any competing event.

    Ties follow Efron's rule, or the grouped-time likelihood where times are coarse. A predictor whose gaps go with the
    outcome gets a term for not having been recorded.

    Parameters
    ----------
    ordinary : always use Efron's rule, and give no gap a term.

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

    def __init__(self, *, ordinary: bool = False) -> None:
        self.ordinary = ordinary

    @one_blas_thread
    def fit(self, X: pd.DataFrame | ArrayLike, y: np.ndarray | Outcome, progress: Progress | None = None) -> Self:
        frame = as_frame(X)
        outcome = Outcome.of(y, len(frame))
        competes = outcome.competing is not None and outcome.competing.any()
        if not outcome.event.any():
            raise InputError(
                "No patient had the event, so a Cox model cannot be fitted. Check which values are events."
            )
        pilot = partial(self._pilot_risk, frame, span(progress, 0, 0))
        parts = None if self.ordinary else parts_at_risk(outcome, pilot)
        self._fit_cause(frame, outcome, parts, span(progress, 0, 0.5 if competes else 1))
        if competes:
            self.competing_ = type(self)(ordinary=self.ordinary)
            self.competing_._fit_cause(frame, outcome.swapped(), parts, span(progress, 0.5, 1))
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

    def _pilot_risk(self, frame: pd.DataFrame, progress: Progress, outcome: Outcome, parts: np.ndarray) -> np.ndarray:
        self._fit_cause(frame, outcome, parts, progress)
        return self.predict(frame)

    def _fit_cause(self, frame: pd.DataFrame, outcome: Outcome, parts: np.ndarray | None, progress: Progress) -> None:
        self.order_, sets = grouped_sets(outcome, parts)
        times, hazard = whole = self._fit_event(frame, None if self.ordinary else outcome, sets, progress)
        self.start_, self.competing_ = curve_start(outcome), None
        self.baseline = Baseline(times, (hazard - whole.at(self.start_)).clip(0)) if self.start_ else whole

    @abstractmethod
    def _fit_event(self, frame: pd.DataFrame, outcome: Outcome | None, sets: RiskSets, progress: Progress) -> Baseline:
        """Fit the event's hazard, to the rows of `frame` in `order_`. With an `outcome`, informative gaps get terms."""
