"""What the Cox models share: one fit for each cause, and the absolute risks that follow."""

from abc import abstractmethod
from copy import copy
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from survcore.regression.prediction import Predictors, SurvivalModel
from survcore.runtime import InputError, Progress, computation
from survcore.stats.absolute_risk import CauseHazards, Hazards
from survcore.stats.cox import Baseline
from survcore.stats.grouped_times import grouped_sets, parts_at_risk
from survcore.stats.outcome import Outcome, OutcomeLike
from survcore.stats.risk_sets import RiskSets, curve_start


class CauseSpecificModel(SurvivalModel):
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

    @computation
    def fit(self, X: Predictors, y: OutcomeLike, progress: Progress | None = None) -> Self:
        """`X` may hold text categories and gaps. `y` is a DataFrame of time and event, or `cohort.y`."""
        frame, outcome = self._remember(X, y)
        competes = outcome.swapped().event.any()
        if not outcome.event.any():
            raise InputError(
                "No patient had the event, so a Cox model cannot be fitted. Check which values are events."
            )
        pilot = partial(self._pilot_risk, frame)
        parts = None if self.ordinary else parts_at_risk(outcome, pilot)
        self._fit_cause(frame, outcome, parts)
        self.unique_times_ = self.baseline.times
        if competes:
            rival = copy(self)
            rival._fit_cause(frame, outcome.swapped(), parts)
            self.competing_ = rival
        return self

    @abstractmethod
    def log_hazard_ratio(self, X: Predictors) -> np.ndarray:
        """Each patient's log hazard ratio of the event (the linear predictor), against a typical training patient."""

    def hazards(self, X: Predictors) -> Hazards:
        return Hazards.proportional(self.baseline, self.log_hazard_ratio(X))

    def prognoses(self, X: Predictors) -> list[CauseHazards]:
        return [CauseHazards(self.hazards(X), self.competing_.hazards(X) if self.competing_ else None)]

    def _pilot_risk(self, frame: pd.DataFrame, outcome: Outcome, parts: np.ndarray) -> np.ndarray:
        self._fit_cause(frame, outcome, parts)
        return self.log_hazard_ratio(frame)

    def _fit_cause(self, frame: pd.DataFrame, outcome: Outcome, parts: np.ndarray | None) -> None:
        self.order_, sets = grouped_sets(outcome, parts)
        self.start_ = curve_start(outcome)
        self.competing_ = None
        self.baseline = self._fit_event(frame, None if self.ordinary else outcome, sets)

    @abstractmethod
    def _fit_event(self, frame: pd.DataFrame, outcome: Outcome | None, sets: RiskSets) -> Baseline:
        """Fit the event's hazard, to the rows of `frame` in `order_`, and return `baseline`.

        With an `outcome`, informative gaps get terms.
        """
