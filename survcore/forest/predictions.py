"""The forest's predictions, patient by patient, as far as a page would show them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.forest import DipolarForest
from survcore.forest.plan import Curves
from survcore.runtime import Progress, span


class Predictions(NamedTuple):
    """Outside the span of a patient's curve a value is NaN, and a median is not reached."""

    ids: np.ndarray
    times: np.ndarray
    curves: Curves
    flags: list[str] | None  # for new patients: what lies outside the training data
    competing: np.ndarray | None = None  # patients by times: the absolute risk of the competing event


def predict(
    forest: DipolarForest, ids: np.ndarray, new: pd.DataFrame | None, times: np.ndarray, progress: Progress
) -> Predictions:
    """For new patients or, with None, for the training patients out of bag."""
    flags = None if new is None else forest.features_.encoder.flags(new)
    survival, risk, median = forest.curves(new, times, span(progress, 0, 0.7))
    ends = forest.curve_ends(forest.patients(new), span(progress, 0.7, 0.8))
    shown = (times >= forest.start_) & (times <= ends[:, None])
    curves = Curves(np.where(shown, survival, np.nan), risk, np.where(median <= ends, median, np.inf))
    if not forest.competes_:
        return Predictions(ids, times, curves, flags)
    competing = forest.predict_incidence(new, times, True, span(progress, 0.8, 1))
    return Predictions(ids, times, curves, flags, np.where(shown, competing, np.nan))
