"""The three models as scikit-learn estimators. The package uses their bases, since that library is slow to import."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from survcore.forest.forest import Forest
from survcore.forest.published.model import TREES
from survcore.regression import additive, cox_model


class _Estimator(BaseEstimator):
    """What scikit-learn needs to clone, tune and cross-validate a model."""

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_"):  # fitting sets the attributes, so say if that has not been done
            check_is_fitted(self)
        return super().__getattribute__(name)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.allow_nan = True
        tags.input_tags.categorical = tags.input_tags.string = True
        return tags


class CoxModel(cox_model.CoxModel, _Estimator):
    __doc__ = cox_model.CoxModel.__doc__


class AdditiveCoxModel(additive.AdditiveCoxModel, _Estimator):
    __doc__ = additive.AdditiveCoxModel.__doc__


class DipolarForest(Forest, _Estimator):
    """A forest of dipolar survival trees, which gives each patient a curve pooled from similar patients.

    Parameters
    ----------
    n_estimators : trees. By default 500 up to 2,000 patients, falling to 100 from 10,000.
    min_events : a node with fewer events is not split.
    max_features : features tried in one split. By default three times the square root of their number.
    recipe : "default", or "published" for the paper's splits, pooling and defaults.
    n_jobs : threads; −1 uses every core. It does not change the result.
    random_state : the seed.

    Attributes
    ----------
    n_estimators_, min_events_ : the values used.
    unique_times_ : the times at which curves can step.
    start_ : with late entry, curves are for those free of both events at this time, when enough are first at risk.
    competes_ : whether any training patient had a competing event.

    Examples
    --------
    >>> cohort = survcore.load_sample("gbsg2")
    >>> forest = survcore.DipolarForest().fit(cohort.X, cohort.y)
    >>> forest.predict_survival(cohort.X[:3], [730, 1826]).shape
    (3, 2)

    References
    ----------
    Krętowska (2010), The Influence of Censoring for the Performance of Survival Tree Ensemble.
    """

    @classmethod
    def published(cls, n_estimators: int = TREES, **parameters: Any) -> "DipolarForest":
        """The paper's recipe: every predictor in every split, and nodes split down to 5 events."""
        return cls(n_estimators, recipe="published", **parameters)

    def _random_numbers(self) -> np.random.RandomState:
        return check_random_state(self.random_state)
