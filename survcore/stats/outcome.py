"""Outcomes as scikit-survival's structured array."""

import numpy as np
from numpy.typing import ArrayLike

from survcore.runtime import InputError


def make_outcome(time: ArrayLike, event: ArrayLike) -> np.ndarray:
    y = np.empty(np.shape(time), dtype=[("event", bool), ("time", float)])
    y["event"], y["time"] = event, time
    return y


def split_outcome(y: np.ndarray, n_rows: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Validate an outcome array, and return its times and event flags as fresh contiguous arrays."""
    names = list(getattr(getattr(y, "dtype", None), "names", None) or ())
    if len(names) != 2 or y.ndim != 1 or y.dtype[0].kind != "b" or y.dtype[1].kind not in "fiu":
        raise InputError(
            "The outcome must be a structured array of a boolean event flag and a numeric time, such as cohort.y. "
            "Build one with sksurv.util.Surv.from_arrays(event, time)."
        )
    time, event = np.array(y[names[1]], float), np.array(y[names[0]], bool)
    if not len(time):
        raise InputError("There are no patients. Give at least one row.")
    if n_rows is not None and n_rows != len(time):
        raise InputError(f"There are {n_rows:,} rows of predictors but {len(time):,} outcomes. Give one of each a row.")
    if not (np.isfinite(time) & (time >= 0)).all():
        raise InputError("Some times are missing, infinite or negative. Correct or remove those rows.")
    return time, event
