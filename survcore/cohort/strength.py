"""Which predictors carry most of the prediction: quick enough to ask about them before any model is fitted."""

import numpy as np
import pandas as pd

from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import Exposure

_BINS, _MOST_LEVELS, _SHORTLIST, _MOST_ROWS = 4, 12, 60, 5000


def strongest(X: pd.DataFrame, outcome: Outcome, most: int) -> list[str]:
    """Forward selection in a Cox model of binned predictors, in which a gap is a bin of its own.

    A predictor's gain is the score statistic Σ (O - E)² / E over its bins, less its degrees of freedom, where O counts
    the events and E is what those chosen so far expect. So of two that say the same, only one comes first.
    """
    step = len(X) // _MOST_ROWS + 1
    outcome, bins = outcome[::step], _binned(X.iloc[::step])
    times, ties = np.unique(outcome.time[outcome.event], return_counts=True)
    exposure, risk = Exposure.of(outcome, times), np.ones(len(outcome))
    chosen: list[str] = []
    while bins and len(chosen) < most:
        expected = risk * exposure.accumulate(ties / exposure.at_risk(risk))
        counts = {
            name: [np.bincount(codes, each) for each in (outcome.event, expected)] for name, codes in bins.items()
        }
        best, *rest = sorted(counts, key=lambda name: -_gain(*counts[name]))[:_SHORTLIST]
        observed, due = counts[best]
        risk = risk * ((observed + 1) / (due + 1))[bins[best]]
        chosen.append(best)
        bins = {name: bins[name] for name in rest}
    return chosen


def _gain(observed: np.ndarray, expected: np.ndarray) -> float:
    return float(((observed - expected) ** 2 / (expected + 0.5)).sum() - np.count_nonzero(expected))


def _binned(X: pd.DataFrame) -> dict[str, np.ndarray]:
    """Quartiles for a number, and the levels of a category. Gaps are 0."""
    numbers = X.select_dtypes("number")
    quartiles = np.ceil(numbers.rank(pct=True).fillna(0).to_numpy() * _BINS).astype(int)
    bins = dict(zip(numbers, quartiles.T, strict=True))
    for name in X.columns.difference(numbers.columns):
        bins[name] = (pd.factorize(X[name])[0] + 1).clip(max=_MOST_LEVELS)
    return {name: bins[name] for name in X}
