"""One patient's curve, its band, and the training patients behind it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.forest.estimator import DipolarForest
from survcore.forest.model import Model, Patients
from survcore.stats.kaplan_meier import Band, Curve

UNDERSMOOTHING = 4  # the band's second curve comes from trees stopped at this many times fewer events


class PatientCurve(NamedTuple):
    band: Band
    shares: np.ndarray  # each training patient's share of the pool, in input order

    @property
    def effective_patients(self) -> float:
        """How many equally weighted patients would give as steady a curve."""
        return float(1 / (self.shares @ self.shares))


def patient_curve(forest: DipolarForest, record: pd.DataFrame, training_row: int | None = None) -> PatientCurve:
    """The curve for a table of one row. With `training_row`, only from the trees that left that patient out."""
    model, rows = forest.model_, None if training_row is None else forest.positions_[[training_row]]
    patient = Patients(forest.patients(record).values, rows)
    pool = model.pool(patient)
    band = pool_band(model, pool)
    # Large leaves pull a curve towards the cohort's. Smaller ones show how far, so the band spans theirs too.
    finer = pool_band(model, model._replace(min_events=model.min_events // UNDERSMOOTHING).pool(patient))
    lower = band.lower._replace(survival=np.fmin(band.lower.survival, finer.lower.survival))
    upper = band.upper._replace(survival=np.fmax(band.upper.survival, finer.upper.survival))
    return PatientCurve(band._replace(lower=lower, upper=upper), pool[forest.positions_])


def pool_band(model: Model, pool: np.ndarray) -> Band:
    """The pool's curve, with a variance that sums each training patient's whole influence before squaring it.

    Greenwood's formula would count a patient anew in every tree.
    """
    times, n_slots = model.steps.times, 2 * len(model.steps.times) + 2
    weights, squares = (np.bincount(model.steps.slots, part, n_slots).reshape(-1, 2)[1:] for part in (pool, pool**2))
    at_risk = weights.sum(axis=1)[::-1].cumsum()[::-1].clip(1e-300)
    hazard = weights[:, 1] / at_risk
    survivors = at_risk - weights[:, 1]
    jump = np.divide(1, survivors, out=np.zeros(len(times)), where=survivors > 1e-12)
    expected = np.cumsum(hazard * jump)
    of_leavers = np.cumsum(squares[:, 0] * expected**2 + squares[:, 1] * (jump - expected) ** 2)
    staying = np.r_[squares.sum(axis=1)[:0:-1].cumsum()[::-1], 0]
    curve = Curve(times, np.cumprod(1 - hazard))
    band = Band.around(curve, of_leavers + staying * expected**2, float(model.time[pool > 0][-1]))
    # Before the pool's first event the variance is 0, but all that is known is that so many patients survived.
    no_events = 0.025 ** (squares.sum(axis=1)[::-1].cumsum()[::-1] / at_risk.clip(1e-150) ** 2)
    lower = np.where(curve.survival == 1, np.minimum.accumulate(no_events), band.lower.survival)
    return band._replace(lower=Curve(times, lower))
