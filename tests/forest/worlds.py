"""Cohorts whose true risks are known."""

import numpy as np
import pandas as pd

from survcore.forest.aggregation import aggregated_curves
from survcore.stats.outcome import outcome


def world(n, competing=False, late=False, seed=0, log_hazard=lambda X: 0.8 * X["a"]):
    """Predictors, outcomes, and a function from times to both causes' true risks. `b` drives the competing event."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd"))
    rates = np.array([np.exp(log_hazard(X)), competing * 0.7 * np.exp(0.6 * X["b"])])
    total = rates.sum(axis=0)
    failure, own = rng.exponential(1 / total), rng.random(n) < rates[0] / total
    entry = late * rng.exponential(np.where(X["c"] > 0, 0.8, 0.2)) * (rng.random(n) < 0.7)
    end, seen = entry + rng.exponential(3, n), failure > entry
    ended = failure <= end
    y = outcome(np.minimum(failure, end), ended & own, ended & ~own if competing else None, entry if late else None)

    def truth(times):
        return (rates / total)[:, seen, None] * -np.expm1(-total[seen, None] * times)

    return X[seen].reset_index(drop=True), y[seen], truth


def patient_curve(forest, record, training_row=None):
    """The curves for a table of one row. With `training_row`, as if that patient had been left out."""
    (found,) = aggregated_curves(forest, record, None if training_row is None else [training_row]).patients.values()
    return found
