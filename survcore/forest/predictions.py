"""The forest's predictions, patient by patient."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.cohort import Cohort
from survcore.cohort.time_scale import usual_horizons
from survcore.forest import DipolarForest
from survcore.forest.plan import Curves
from survcore.runtime import Progress
from survcore.stats.censoring_weights import CensoringWeights


class Predictions(NamedTuple):
    ids: np.ndarray
    times: np.ndarray
    curves: Curves
    flags: list[str] | None  # for new patients: what lies outside the training data


def tabulated_times(cohort: Cohort, chosen: tuple[float, ...] = ()) -> np.ndarray:
    """The chosen times that follow-up reaches; by default 1, 3 and 5 years or the like."""
    time = cohort.y["time"]
    if reached := sorted({each for each in chosen if each <= time.max()}):
        return np.array(reached, float)
    limit = np.fmax(CensoringWeights(time, cohort.y["event"]).limit, np.median(time))
    return np.array(usual_horizons(cohort.unit, limit) or [time.max()], float)


def predict(
    forest: DipolarForest, ids: np.ndarray, new: pd.DataFrame | None, times: np.ndarray, progress: Progress
) -> Predictions:
    """For new patients or, with None, for the training patients out of bag."""
    flags = None if new is None else forest.features_.encoder.flags(new)
    return Predictions(ids, times, forest.curves(new, times, progress), flags)
