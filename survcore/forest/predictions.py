"""The forest's out-of-bag predictions, patient by patient, as far as a page would show them."""

from typing import NamedTuple

import numpy as np

from survcore.forest import Forest
from survcore.forest.plan import Curves
from survcore.runtime import Progress, span


class Predictions(NamedTuple):
    """Outside the span of a patient's curve a value is NaN, and a median is not reached."""

    ids: np.ndarray
    times: np.ndarray
    curves: Curves
    competing: np.ndarray | None = None  # patients by times: the absolute risk of the competing event


def out_of_bag(forest: Forest, ids: np.ndarray, times: np.ndarray, progress: Progress) -> Predictions:
    survival, risk, median = forest.curves(None, times, span(progress, 0, 0.7))
    ends = forest.curve_ends(forest.patients(None), span(progress, 0.7, 0.8))
    shown = (times >= forest.start_) & (times <= ends[:, None])
    curves = Curves(np.where(shown, survival, np.nan), risk, np.where(median <= ends, median, np.inf))
    if not forest.competes_:
        return Predictions(ids, times, curves)
    competing = forest.oob_incidence(times, True, span(progress, 0.8, 1))
    return Predictions(ids, times, curves, np.where(shown, competing, np.nan))
