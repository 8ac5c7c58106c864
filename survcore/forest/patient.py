"""One patient's curve, its band, and the training patients behind it."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from survcore.forest.estimator import DipolarForest
from survcore.forest.model import Model, Patients
from survcore.forest.pooling import Steps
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
    pool = model.pool(patient, model.min_events)
    band = pool_band(model, pool)
    # Large leaves pull a curve towards the cohort's. Smaller ones show how far, so the band spans theirs too.
    finer = pool_band(model, model.pool(patient, model.min_events // UNDERSMOOTHING))
    lower = band.lower._replace(survival=np.fmin(band.lower.survival, finer.lower.survival))
    upper = band.upper._replace(survival=np.fmax(band.upper.survival, finer.upper.survival))
    return PatientCurve(band._replace(lower=lower, upper=upper), pool[forest.positions_])


def pool_band(model: Model, pool: np.ndarray) -> Band:
    """Clopper and Pearson's limits, for as many patients as would give the pool's variance. They hold near 0 and 1."""
    (survival, variance), most = pool_variance(model.steps, pool), 1 / (pool @ pool)
    with np.errstate(all="ignore"):
        worth = (1 - survival) / survival / variance
    worth = np.where((worth > 0) & (worth < most), worth, most)
    alive, dead = worth * survival, worth * (1 - survival)
    lower = np.where(alive > 0.5, betaincinv(alive, dead + 1, 0.025), 0)
    upper = np.where(dead > 0.5, betaincinv(alive + 1, dead, 0.975), 1)
    times, end = model.steps.times, float(model.time[pool > 0][-1])
    return Band(Curve(times, survival), Curve(times, lower), Curve(times, upper), end)


def pool_variance(steps: Steps, pool: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pool's curve, and the variance of its logarithm: each training patient's whole influence, squared.

    Greenwood's formula would count a patient anew in every tree.
    """
    n_slots = 2 * len(steps.times) + 2
    weights, squares = (np.bincount(steps.slots, part, n_slots).reshape(-1, 2)[1:] for part in (pool, pool**2))
    at_risk = weights.sum(axis=1)[::-1].cumsum()[::-1].clip(1e-300)
    hazard, survivors = weights[:, 1] / at_risk, at_risk - weights[:, 1]
    jump = np.divide(1, survivors, out=np.zeros(len(hazard)), where=survivors > 1e-12)
    expected = np.cumsum(hazard * jump)
    of_leavers = np.cumsum(squares[:, 0] * expected**2 + squares[:, 1] * (jump - expected) ** 2)
    staying = np.r_[squares.sum(axis=1)[:0:-1].cumsum()[::-1], 0]
    return np.cumprod(1 - hazard).clip(0, 1), of_leavers + staying * expected**2
