"""One patient's curves, their bands, and the training patients behind them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.forest.aggregation import Aggregation
from survcore.forest.forest import Forest
from survcore.forest.trees import Curves, Patients
from survcore.runtime import Progress, span
from survcore.stats.kaplan_meier import Band, Curve


class PatientCurve(NamedTuple):
    band: Band  # the forest's prediction of one minus the absolute risk
    competing: Band | None  # the same for the competing event
    aggregated: Curve  # the curve of the patient's pool, which the default recipe refines into `band`
    shares: np.ndarray  # each training patient's share of that pool, in input order

    @property
    def n_pooled(self) -> int:
        return int(np.count_nonzero(self.shares))

    @property
    def effective_patients(self) -> float:
        """How many equally weighted patients would make as steady a pool."""
        return float(1 / (self.shares @ self.shares))


def patient_curve(forest: Forest, record: pd.DataFrame, training_row: int | None = None) -> PatientCurve:
    """The curves for a table of one row. With `training_row`, as if that patient had been left out."""
    model = forest.model_
    units = None if training_row is None else model.training.part(np.array([training_row])).units
    patient = Patients(forest.patients(record).values, units)
    end = float(model.ends(patient)[0])
    times = forest.unique_times_[forest.unique_times_ <= end]

    def band(competing: bool) -> Band:
        survival, upper, lower = 1 - model.limits(patient, times, competing)[:, 0]
        # No curve rises, so a later lower limit holds earlier too, and an earlier upper limit later.
        lower, upper = np.maximum.accumulate(lower[::-1])[::-1], np.minimum.accumulate(upper)
        return Band(Curve(times, survival), Curve(times, lower), Curve(times, upper), end, forest.start_)

    aggregation = Aggregation.of(model)
    leaves = aggregation.leaves(patient)[:, 0]
    competing = band(True) if forest.competes_ else None
    return PatientCurve(band(False), competing, aggregation.curve(leaves), aggregation.shares(leaves))


class Predictions(NamedTuple):
    """Outside the span of a patient's curve a value is NaN, and a median is not reached."""

    ids: np.ndarray
    times: np.ndarray
    curves: Curves
    competing: np.ndarray | None = None  # patients by times: the absolute risk of the competing event


def out_of_bag(forest: Forest, ids: np.ndarray, times: np.ndarray, progress: Progress) -> Predictions:
    blocks = forest.prognoses(None, span(progress, 0, 0.3))
    ends = forest.model_.ends(forest.patients(None), span(progress, 0.3, 0.4))
    shown = (times >= forest.start_) & (times <= ends[:, None])

    def risks(competing: bool) -> np.ndarray:
        return np.where(shown, np.concatenate([block.incidence(times, competing) for block in blocks]), np.nan)

    median = np.concatenate([block.summaries()[:, 1] for block in blocks])
    curves = Curves(1 - risks(False), forest.oob_risk(span(progress, 0.5, 1)), np.where(median <= ends, median, np.inf))
    return Predictions(ids, times, curves, risks(True) if forest.competes_ else None)
