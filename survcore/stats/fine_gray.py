"""Classes of patients who enter and are censored alike, within which Fine and Gray's weights can be estimated.

One set of weights for everyone assumes that entry and censoring do not depend on the predictors. Where they do, it
finds effects that are not there. Weights by class are what `cengroup` gives in R's cmprsk; here the classes are found.
"""

import numpy as np
from scipy.special import chdtrc

from survcore.stats.kaplan_meier import kaplan_meier
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import Exposure, censoring_as_event, curve_start

SMALLEST_CLASS = 20  # to be made from a number, or to move the start
SMALLEST_LEVEL = 5  # to be a class of its own
STILL_FREE = 0.8  # of the others, when a level enters
MAX_SPLITS = 12
EVIDENCE = 0.01  # the p that splits the classes, before Bonferroni's correction


def weight_classes(outcome: Outcome, x: np.ndarray, strata: np.ndarray | None = None) -> np.ndarray:
    """A whole number for each row. It is the stratum's, unless entry or censoring clearly depends on a column of `x`.

    Every class is halved at its own median of the column on which they depend most, until they depend on none.
    """
    classes = np.zeros(len(x), int) if strata is None else strata
    if outcome.entry is not None:  # no test can compare those who entered before and after a time with nobody at risk
        order = np.argsort(outcome.entry)
        entries, latest = outcome.entry[order], np.maximum.accumulate(outcome.time[order])
        spells = np.searchsorted(entries[1:][entries[1:] > latest[:-1]], outcome.entry, "right")
        classes = classes + spells * (classes.max() + 1)
    for _ in range(MAX_SPLITS):
        members = _members(classes)
        p = observation_dependence(outcome, x, members) * x.shape[1]
        related = np.argsort(p)[: np.count_nonzero(p < EVIDENCE)]
        halves = (_upper_halves(x[:, column], members) for column in related)
        upper = next((half for half in halves if half.any()), None)
        if upper is None:
            break
        classes = np.unique(2 * classes + upper, return_inverse=True)[1]
    return classes


def shared_start(outcome: Outcome, classes: np.ndarray) -> float:
    """When enough of every class have entered. Before then, a class's competing events go unseen."""
    return max([curve_start(outcome), *(curve_start(outcome[rows]) for rows in _members(classes))])


def late_levels(outcome: Outcome, x: np.ndarray) -> np.ndarray:
    """The columns of levels too small to move the start, that enter after many others have had either event."""
    free, late = kaplan_meier(outcome.counting(outcome.ended)), np.zeros(x.shape[1], bool)
    for column, values in enumerate(x.T):
        rarer = min(values == values.min(), values == values.max(), key=np.sum)
        if len(np.unique(values)) <= 3:  # a level's two values, and that of a gap
            late[column] = free.at(curve_start(outcome[rarer])) < STILL_FREE
    return late


def _members(classes: np.ndarray) -> list[np.ndarray]:
    return [np.flatnonzero(classes == code) for code in np.flatnonzero(np.bincount(classes) >= SMALLEST_CLASS)]


def _upper_halves(values: np.ndarray, members: list[np.ndarray]) -> np.ndarray:
    """Who is above the median of their class, in the classes that are large enough to halve."""
    upper = np.zeros(len(values), bool)
    for rows in members:
        median = np.median(values[rows])
        half = max(values[rows] > median, values[rows] >= median, key=np.var)
        smallest = SMALLEST_LEVEL if len(np.unique(values[rows])) <= 3 else SMALLEST_CLASS
        upper[rows] = half & (smallest <= half.sum() <= len(rows) - smallest)
    return upper


def observation_dependence(outcome: Outcome, x: np.ndarray, members: list[np.ndarray]) -> np.ndarray:
    """Each column's p from score tests, within classes, of early and late censoring and entry."""
    score, variance = np.zeros((2, 2 if outcome.entry is None else 4, x.shape[1]))
    for rows in members:
        own, centred = outcome[rows], x[rows] - x[rows].mean(axis=0)
        leaving = censoring_as_event(own)
        counts = [_counts(leaving, leaving.time)]
        if own.entry is not None:  # entry is an event in reversed time
            late = (own.entry > own.entry.min()) & (own.entry < own.time)
            counts.append(_counts(own.counting(late), np.nextafter(own.entry, np.inf)))
        observed, expected = np.concatenate(counts, axis=1)
        score += (observed - expected) @ centred
        variance += expected @ centred**2
    return chdtrc(len(score), np.sum(score**2 / variance.clip(1e-9), axis=0))


def _counts(outcome: Outcome, when: np.ndarray) -> np.ndarray:
    """Each patient's observed and expected events at `when`, among the earlier half of them and among the later."""
    times, places, counts = np.unique(when[outcome.event], return_inverse=True, return_counts=True)
    exposure = Exposure.of(outcome, times)
    halves = np.eye(2)[(counts.cumsum() > counts.sum() / 2).astype(int)]
    expected = exposure.accumulate(halves * (counts / exposure.at_risk().clip(1))[:, None])
    observed = np.zeros_like(expected)
    observed[outcome.event] = halves[places]
    return np.array([observed.T, expected.T])
