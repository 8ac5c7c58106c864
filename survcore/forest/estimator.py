"""The forest as a scikit-learn estimator."""

import math
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from survcore.cohort import as_frame
from survcore.forest.features import Features
from survcore.forest.growth import GrowthRules, Training
from survcore.forest.model import Model, Patients
from survcore.forest.pooling import Curves
from survcore.forest.stopping import candidate_sizes
from survcore.runtime import InputError, Progress, span
from survcore.stats.concordance import concordance
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import time_order

PUBLISHED_TREES, PUBLISHED_MIN_EVENTS, PUBLISHED_MAX_FEATURES = 100, 5, 300
Predictors: TypeAlias = pd.DataFrame | ArrayLike


class DipolarForest(BaseEstimator):
    """A forest of dipolar survival trees, which gives each patient a pooled Kaplan-Meier curve.

    Parameters
    ----------
    n_estimators : trees. By default 500 up to 2,000 patients, falling to 100 from 10,000.
    min_events : a node with fewer events is not split. By default it is chosen by the out-of-bag Brier score.
    max_features : features in one split. By default three times the square root of their number.
    recipe : "default", or "published" for the paper's splits, pooling and defaults.
    n_jobs : threads; −1 uses every core. It does not change the result.
    random_state : the seed.

    Attributes
    ----------
    n_estimators_, min_events_ : the values used.
    unique_times_ : the times at which curves can step.

    References
    ----------
    Krętowska (2010), The Influence of Censoring for the Performance of Survival Tree Ensemble.
    """

    def __init__(
        self,
        n_estimators: int | None = None,
        *,
        min_events: int | None = None,
        max_features: int | None = None,
        recipe: str = "default",
        n_jobs: int | None = -1,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.min_events = min_events
        self.max_features = max_features
        self.recipe = recipe
        self.n_jobs = n_jobs
        self.random_state = random_state

    @classmethod
    def published(cls, n_estimators: int = PUBLISHED_TREES, **parameters: Any) -> "DipolarForest":
        """The paper's recipe: every predictor in every split, and nodes split down to 5 events."""
        return cls(n_estimators, recipe="published", **parameters)

    def fit(self, X: Predictors, y: np.ndarray, progress: Progress | None = None) -> "DipolarForest":
        """`X` may hold text categories and gaps. `y` is a structured array of event flags and times."""
        self._check_parameters()
        frame, published = as_frame(X), self.recipe == "published"
        outcome = Outcome.of(y, len(frame))
        time, event = outcome.time, outcome.event
        if not event.any():
            raise InputError("No patient had the event, so a forest cannot be trained. Check which values are events.")
        order = time_order(Outcome(time, event))
        features, values = Features.learn(frame, not published, span(progress, 0, 0.05))
        if not features.features:
            raise InputError("No predictor varies among these patients, so a forest cannot be trained. Add one.")
        training = Training(values.take(order, axis=1), time[order], event[order])
        del values

        fixed_size = self.min_events or (PUBLISHED_MIN_EVENTS if published else None)
        sizes = np.array([fixed_size]) if fixed_size else candidate_sizes(int(event.sum()))
        recipe = GrowthRules(published, self._width(len(features.features)), int(sizes[0]))
        n_trees = self.n_estimators or (PUBLISHED_TREES if published else min(500, max(100, 10**6 // len(time))))
        seeds = check_random_state(self.random_state).randint(2**32, size=n_trees, dtype=np.uint32)
        self.model_ = Model.fit(training, recipe, sizes, seeds, self.n_jobs, span(progress, 0.05, 1))

        self.features_, self.positions_ = features, np.argsort(order)
        self.n_estimators_, self.min_events_ = n_trees, self.model_.min_events
        self.unique_times_, self.n_features_in_ = self.model_.steps.times, frame.shape[1]
        if isinstance(X, pd.DataFrame):
            self.feature_names_in_ = np.array(frame.columns, object)
        return self

    def predict(self, X: Predictors, progress: Progress | None = None) -> np.ndarray:
        """Risk from 0 to 1, higher is worse: the mean of 1 − S over the training event times."""
        return self.curves(X, (), progress).risk

    def predict_survival(self, X: Predictors, times: ArrayLike, progress: Progress | None = None) -> np.ndarray:
        """Patients by times. Like any Kaplan-Meier curve, one stays level after its pool's last event."""
        return self.curves(X, times, progress).survival

    def predict_median(self, X: Predictors, progress: Progress | None = None) -> np.ndarray:
        """When each curve falls to one half; infinite if that is not reached."""
        return self.curves(X, (), progress).median

    def predict_survival_function(self, X: Predictors, return_array: bool = False) -> np.ndarray:
        """scikit-survival's step functions or, with `return_array`, their values at `unique_times_`."""
        from sksurv.functions import StepFunction

        check_is_fitted(self)
        if return_array:
            return self.predict_survival(X, self.unique_times_)
        times = np.unique(np.r_[0, self.unique_times_, self.model_.time[-1]])  # their domain is these times' range
        return np.array([StepFunction(times, curve) for curve in self.predict_survival(X, times)], object)

    def oob_survival(self, times: ArrayLike, progress: Progress | None = None) -> np.ndarray:
        """Training patients, in their input order, by times: each from the trees that left that patient out."""
        return self.curves(None, times, progress).survival

    def oob_risk(self, progress: Progress | None = None) -> np.ndarray:
        return self.curves(None, (), progress).risk

    def score(self, X: Predictors, y: np.ndarray) -> float:
        """Harrell's C."""
        outcome = Outcome.of(y)
        return concordance(outcome.time, outcome.event, self.predict(X))

    def curves(self, X: Predictors | None, times: ArrayLike, progress: Progress | None = None) -> Curves:
        """Survival at `times`, risk and median in one pass. With no `X`, of the training patients out of bag."""
        times = np.atleast_1d(np.asarray(times, float))
        if times.ndim != 1 or np.isnan(times).any():
            raise InputError("The times must be a list of numbers with no gaps.")
        patients = self.patients(X)
        return self.model_.curves(patients, times, self.n_jobs, progress)

    def patients(self, X: Predictors | None) -> Patients:
        """New patients, or the training patients, as the model takes them."""
        check_is_fitted(self)
        if X is None:
            return self.model_.out_of_bag(self.positions_)
        return Patients(self.features_.of_codes(self.features_.encoder.codes(X)).T)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.allow_nan = True
        tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _check_parameters(self) -> None:
        if self.recipe not in ("default", "published"):
            raise InputError('The recipe must be "default" or "published".')
        for name in "n_estimators", "min_events", "max_features":
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Integral) and int(value) >= 1):
                raise InputError(f"{name} must be a positive whole number, or None for the default.")

    def _width(self, n_features: int) -> int:
        usual = n_features if self.recipe == "published" else math.ceil(3 * math.sqrt(n_features))
        width = int(min(n_features, self.max_features or usual))
        if self.recipe == "published" and width > PUBLISHED_MAX_FEATURES:
            raise InputError(
                f"The published recipe puts every predictor in every split, and takes at most {PUBLISHED_MAX_FEATURES} "
                f"columns once categories are spelt out. There are {n_features:,}. Use the default forest."
            )
        return width
