"""The one prediction interface, which the forest, both Cox models and a saved model share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.cohort import as_frame
from survcore.runtime import Progress, computation, require_memory, run_tasks
from survcore.stats.absolute_risk import Prognosis, as_times
from survcore.stats.concordance import concordance
from survcore.stats.outcome import Outcome, OutcomeLike

Predictors: TypeAlias = pd.DataFrame | ArrayLike


class SurvivalModel(ABC):
    """A model that gives each patient a curve. It supplies `prognoses`, and every prediction follows from that.

    `X` is a DataFrame with the model's predictors, which may hold text and gaps, or an array in their order. Times are
    in the unit of the training outcomes. `progress` is called with the share of the work done.
    """

    n_jobs: int | None = -1
    unique_times_: np.ndarray  # at which curves can step
    last_time_: float  # of follow-up

    @abstractmethod
    def prognoses(self, X: Predictors) -> Sequence[Prognosis]:
        """The patients' predicted curves, in blocks of consecutive rows."""

    @computation
    def predict(self, X: Predictors, *, progress: Progress | None = None) -> np.ndarray:
        """A risk score from 0 to 1, where higher is worse: the mean absolute risk over the training event times."""
        return self.summaries(X)[0]

    @computation
    def predict_median(self, X: Predictors, *, progress: Progress | None = None) -> np.ndarray:
        """When each patient's absolute risk reaches one half; infinite if it does not."""
        return self.summaries(X)[1]

    @computation
    def predict_incidence(
        self,
        X: Predictors,
        times: ArrayLike,
        competing: bool = False,
        given: float | None = None,
        *,
        progress: Progress | None = None,
    ) -> np.ndarray:
        """The absolute risk (cumulative incidence) of the event, as patients by times.

        Parameters
        ----------
        X : the patients.
        times : one time, or several.
        competing : give the risk of the competing event instead.
        given : the risk is for patients who are still free of both events at this time.

        Examples
        --------
        >>> cohort = survcore.load_sample("gbsg2")
        >>> model = survcore.CoxModel().fit(cohort.X, cohort.y)
        >>> model.predict_incidence(cohort.X[:3], [730, 1826], given=365).shape
        (3, 2)

        References
        ----------
        Aalen and Johansen (1978), An empirical transition matrix for non-homogeneous Markov chains.
        """
        wanted = as_times(times)
        return self._read(lambda block: block.risk(wanted, competing, given), len(wanted), X)

    @computation
    def predict_survival(
        self, X: Predictors, times: ArrayLike, given: float | None = None, *, progress: Progress | None = None
    ) -> np.ndarray:
        """One minus the absolute risk of `predict_incidence`, as patients by times."""
        return 1 - self.predict_incidence(X, times, given=given)

    def predict_survival_function(self, X: Predictors, return_array: bool = False) -> np.ndarray:
        """scikit-survival's step functions or, with `return_array`, their values at `unique_times_`."""
        from sksurv.functions import StepFunction

        if return_array:
            return self.predict_survival(X, self.unique_times_)
        # A step function's domain is the range of its times.
        times = np.unique(np.r_[0, self.unique_times_, self.last_time_])
        return np.array([StepFunction(times, curve) for curve in self.predict_survival(X, times)], object)

    def score(self, X: Predictors, y: OutcomeLike) -> float:
        """Harrell's C of `predict`; with a competing event, Wolbers' C."""
        risk = self.predict(X)
        return concordance(Outcome.of(y, len(risk)), risk)

    def summaries(self, X: Predictors) -> np.ndarray:
        """The risk scores and the medians, as two rows."""
        return self._read(lambda block: block.summaries(), 2, X).T

    def _remember(self, X: Predictors, y: OutcomeLike) -> tuple[pd.DataFrame, Outcome]:
        """Check the training data and keep them, for explanations and for the ranges of a saved model."""
        self.X_ = as_frame(X)
        self.outcome_ = Outcome.of(y, len(self.X_))
        self.last_time_ = float(self.outcome_.time.max())
        self.n_features_in_ = self.X_.shape[1]
        if isinstance(X, pd.DataFrame):
            self.feature_names_in_ = np.array(self.X_.columns, object)
        return self.X_, self.outcome_

    def _read(self, read: Callable[[Prognosis], np.ndarray], n_columns: int, X: Predictors) -> np.ndarray:
        n_patients = len(self.X_ if X is None else as_frame(X))
        require_memory(16 * n_patients * n_columns, "Predicting", "Ask for fewer patients or times at once.")
        blocks = self.prognoses(X)
        found = run_tasks(read, blocks, self.n_jobs)
        return np.concatenate([np.empty((0, n_columns)), *found])
