"""Slow, literal twins of the scores, and cohorts whose truth is known."""

import numpy as np

from survcore.stats.outcome import Outcome


def tied_cohort(seed, n=None):
    """An outcome and risks, both tied. Seeds take turns at being plain, competing, late, and both."""
    rng = np.random.default_rng(seed)
    n = n or rng.integers(2, 70)
    time, cause = 1.0 + rng.integers(rng.integers(5, 40), size=n), rng.choice(3, n, p=[0.3, 0.5, 0.2])
    entry = np.floor(time * rng.random(n)) * (rng.random(n) < 0.7)
    y = Outcome(time, cause == 1, cause == 2 if seed % 2 else None, entry if seed % 4 > 1 else None)
    return y, rng.integers(rng.integers(1, 99), size=n).astype(float)


def hidden_cohort(rng, n, competing=0.5, late=True):
    """Everyone followed to the end; the same under censoring and late entry; who is seen; and each one's hazard."""
    rate = 0.6 * np.exp(0.8 * rng.normal(size=n))
    time = rng.exponential(1 / (rate + competing))
    event = rng.random(n) < rate / (rate + competing)
    entry = rng.exponential(0.5, n) * (rng.random(n) < 0.6) * late
    end = entry + rng.exponential(2, n)
    whole, ended, rows = Outcome(time, event, ~event if competing else None), time <= end, time > entry
    seen = Outcome(np.minimum(time, end), event & ended, ~event & ended if competing else None, entry if late else None)
    return whole, seen[rows], rows, rate


def true_risk(rate, time, competing=0.5):
    return rate / (rate + competing) * (1 - np.exp(-(rate + competing) * time))


def at_risk(y, time):
    return (y.time >= time) & (True if y.entry is None else y.entry < time)


def risk(y, time):
    """Aalen and Johansen's."""
    free, total = 1.0, 0.0
    for step in np.unique(y.time[y.ended & (y.time <= time)]):
        total += free * np.sum(y.event & (y.time == step)) / at_risk(y, step).sum()
        free *= 1 - np.sum(y.ended & (y.time == step)) / at_risk(y, step).sum()
    return total


def comparable(y, absolute):
    """Earlier by later patient."""
    pairs = np.zeros((len(y), len(y)), bool)
    for row in np.flatnonzero(y.event):
        pairs[row] = at_risk(y, y.time[row]) & ~(y.event & (y.time == y.time[row]))
        if absolute and y.competing is not None:
            pairs[row] |= y.competing & (y.time <= y.time[row])
    return pairs


def higher(risk):
    return (1 + np.sign(risk[:, None] - risk)) / 2


def concordance(y, risk, absolute=True):
    pairs = comparable(y, absolute)
    return higher(risk)[pairs].mean() if pairs.any() else np.nan
