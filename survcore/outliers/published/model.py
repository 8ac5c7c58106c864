"""The one Cox model that all seven methods use."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.outliers.comparing import require_comparable
from survcore.regression.cox_model import CoxModel
from survcore.runtime import InputError, Progress
from survcore.stats.outcome import Outcome


def fit_for_outliers(X: pd.DataFrame | ArrayLike, y: np.ndarray, progress: Progress) -> CoxModel:
    """The model of the event's own hazard, in which a competing event ends follow-up."""
    outcome = Outcome.of(y)
    require_comparable(outcome)
    model = CoxModel(ordinary=True).fit(X, outcome.counting(outcome.event), progress)
    if not len(model.fit_.beta):
        raise InputError("Outliers are judged against a model, and no predictor varies. Choose at least one that does.")
    return model
