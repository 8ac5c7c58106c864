"""Cohorts with no outlier in them. Each function gives times to the event, and may change the predictors in place."""

import numpy as np
import pandas as pd

from survcore.stats.outcome import outcome


def _straight(rng, x):
    return rng.exponential(np.exp(-x[:, :3].sum(axis=1)))


def _risk(x):
    return 0.9 * x[:, 0] + 0.7 * x[:, 1]


def _log_scale(rng, x):
    failure = rng.exponential(np.exp(-_risk(x)))
    x[:, 1] = np.exp(1.3 * x[:, 1])
    return failure


def _raw_scale(rng, x):
    x[:, 1] = np.exp(x[:, 1])
    return rng.exponential(np.exp(-0.6 * x[:, 0] - 0.3 * x[:, 1].clip(max=15)))


def _hidden_group(rng, x, share, times):
    return np.where(rng.random(len(x)) < share, times, rng.exponential(np.exp(-_risk(x))))


def _reversing(rng, x):
    early = rng.exponential(np.exp(-_risk(x)))
    return np.where(early < 0.5, early, 0.5 + rng.exponential(np.exp(0.5 * x[:, 0] - 0.7 * x[:, 1])))


def _laboratory(rng, x):
    failure, n = rng.exponential(np.exp(-_risk(x))), len(x)
    x[:, 0] = np.exp(0.25 * x[:, 0] + (rng.random(n) < 0.08) * rng.exponential(0.7, n)).round(2)  # like creatinine
    x[:, 1] = np.exp(1 + 1.8 * x[:, 1]).round(1)  # like a tumour marker
    x[:, 2] = (rng.random(n) < 0.4) * rng.gamma(1.2, 25, n).round()  # like pack-years
    x[:, 3] = (100 - rng.gamma(1.5, 2.5, n)).round()  # like oxygen saturation
    return failure


def _heavy_tails(rng, x):
    x[:] = rng.standard_t(3, x.shape)
    return rng.exponential(np.exp(-0.5 * _risk(x).clip(-8, 8)))


# The tests were developed on these.
KNOWN = {
    "Straight effects": _straight,
    "Weibull, shape 0.5": lambda rng, x: _straight(rng, x) ** 2,
    "Weibull, shape 3": lambda rng, x: _straight(rng, x) ** (1 / 3),
    "Skewed value acting on the log scale": _log_scale,
    "Skewed value acting as it stands": _raw_scale,
    "Log-normal times": lambda rng, x: np.exp(-1.2 * _risk(x) + rng.normal(size=len(x))),
    "U shape": lambda rng, x: rng.exponential(np.exp(0.7 - 0.7 * x[:, 0] ** 2 - 0.7 * x[:, 1])),
    "Interaction": lambda rng, x: rng.exponential(np.exp(-_risk(x) - x[:, 0] * x[:, 2])),
    "Crossing hazards": lambda rng, x: rng.exponential(np.exp(-_risk(x))) ** np.where(x[:, 2] > 0, 0.4, 1.5),
    "A quarter are cured": lambda rng, x: _hidden_group(rng, x, 0.25, np.inf),
    "4% die of the operation": lambda rng, x: _hidden_group(rng, x, 0.04, rng.uniform(0, 0.02, len(x))),
    "Unmeasured frailty": lambda rng, x: rng.exponential(np.exp(-1.3 * _risk(x))) / rng.gamma(1, 1, len(x)),
    "Three-way interaction": lambda rng, x: rng.exponential(np.exp(-_risk(x) - 0.7 * x[:, :3].prod(axis=1))),
    "Long-tailed laboratory values": _laboratory,
}
# No setting was chosen on these.
UNSEEN = {
    "Log-logistic times": lambda rng, x: np.exp(-_risk(x) + 0.5 * rng.logistic(size=len(x))),
    "Spread of times depends on a predictor": lambda rng, x: np.exp(
        -_risk(x) + np.exp(0.35 * x[:, 2]) * rng.normal(size=len(x))
    ),
    "Threshold": lambda rng, x: rng.exponential(np.exp(-2.5 * (x[:, 0] > 1) - 0.7 * x[:, 1])),
    "Effect that reverses with time": _reversing,
    "Additive hazards": lambda rng, x: rng.exponential(1 / (0.1 + np.exp(1.5 * x[:, 0]) + (x[:, 1] > 0))),
    "Effect that is a wave": lambda rng, x: rng.exponential(np.exp(-1.2 * np.sin(2.5 * x[:, 0]) - x[:, 1])),
    "The worse of two predictors decides": lambda rng, x: rng.exponential(np.exp(1 - 1.5 * x[:, :2].max(axis=1))),
    "Bathtub hazard": lambda rng, x: np.minimum(2 * _straight(rng, x) ** 0.25, 30 * rng.weibull(0.4, len(x))),
    "Heavy-tailed predictors": _heavy_tails,
}


def world(rng, failure_times, n, late=False, competing=False):
    """Four predictors, and follow-up in whole days that ends at a uniform time."""
    x = rng.normal(size=(3 * n if late else n, 4))
    failure, end = failure_times(rng, x), rng.uniform(0.3, 4, len(x))
    other = rng.exponential(np.exp(-0.5 * x[:, 2])) if competing else np.inf
    time = np.ceil(1500 * np.minimum(np.minimum(failure, end), other))
    entry = np.floor(1500 * rng.uniform(-0.3, 1, len(x)).clip(0)) if late else None
    y = outcome(time, failure < np.minimum(end, other), other < np.minimum(end, failure) if competing else None, entry)
    rows = np.flatnonzero(entry < time)[:n] if late else slice(None)
    return pd.DataFrame(x[rows]).add_prefix("x"), y[rows]
