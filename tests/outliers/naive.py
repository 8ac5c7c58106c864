"""Slow, literal twins of the Cox, concordance and outlier routines, and the cohorts to try them on."""

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from survcore.stats.outcome import outcome


def make_cohort(n, p=3, seed=0, ties=False, strength=1.0, late=False):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p))
    failure, dropout = rng.exponential(np.exp(-strength * x[:, :3].sum(axis=1))), rng.exponential(4, n)
    time = np.minimum(failure, dropout)
    time = np.ceil(time * 4) if ties else time
    entry = time * rng.random(n) * (rng.random(n) < 0.7) if late else None
    entry = np.floor(entry) if late and ties else entry
    return pd.DataFrame(x).add_prefix("x"), outcome(time, failure <= dropout, entry=entry)


def entered(y, time):
    return y["entry"] < time if "entry" in y.dtype.names else True


def concordance(y, risk):
    time, event = y["time"], y["event"]
    later = (time > time[:, None]) | ((time == time[:, None]) & ~event)
    comparable = event[:, None] & later & entered(y, time[:, None])
    credit = (risk < risk[:, None]) + (risk == risk[:, None]) / 2
    return credit[comparable].mean() if comparable.any() else np.nan


def log_likelihood(x, y, beta):
    """Efron's log partial likelihood and its gradient, one event at a time."""
    ratio, value, gradient = np.exp(x @ beta), 0.0, np.zeros(len(beta))
    for time in np.unique(y["time"][y["event"]]):
        failing = (y["time"] == time) & y["event"]
        for turn, row in enumerate(np.flatnonzero(failing)):
            weight = ratio * ((y["time"] >= time) * entered(y, time) - failing * turn / failing.sum())
            value += np.log(ratio[row] / weight.sum())
            gradient += x[row] - weight @ x / weight.sum()
    return value, gradient


def cox(x, y):
    """The coefficients and the maximised log partial likelihood."""
    best = minimize(lambda beta: [-part for part in log_likelihood(x, y, beta)], np.zeros(x.shape[1]), jac=True)
    return best.x, -best.fun


def fitted_concordance(x, y):
    return concordance(y, (x * cox(x, y)[0]).sum(axis=1))


def one_step_deletion(x, y, k):
    kept, removed = list(range(len(x))), []
    for _ in range(k):
        rests = [[row for row in kept if row != candidate] for candidate in kept]
        removed.append(kept.pop(np.argmax([fitted_concordance(x[rest], y[rest]) for rest in rests])))
    return removed


def dbht_samples(n, row, size, rng):
    """The rows of `size` antidote samples and of as many poison samples, as the paper defines them."""
    antidote = rng.choice(np.delete(np.arange(n), row), (size, n))
    return antidote, np.column_stack([np.full(size, row), rng.integers(n, size=(size, n - 1))])
