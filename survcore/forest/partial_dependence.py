"""How the forest's risk changes with one predictor (its partial dependence)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from survcore.cohort import Encoder
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.forest.forest import Forest
from survcore.forest.trees import Patients
from survcore.runtime import InputError, Progress, computation, run_tasks
from survcore.runtime.display import Plotted
from survcore.stats.absolute_risk import as_times
from survcore.stats.arrays import evenly_spaced, roundest

MAX_PATIENTS, MAX_LEVELS, POINTS, BINS = 100, 12, 25, 20
TAIL = 0.02  # of the patients at each end, where a curve would rest on too few


@dataclass(frozen=True, eq=False, repr=False)
class Effect(Plotted):
    """What `survcore.partial_dependence` gives. No value or count here is of fewer than five patients."""

    predictor: str
    time: float
    values: np.ndarray  # of a number; a category's levels are at 0, 1, 2 and so on
    labels: tuple[str, ...]  # of each value, if it stands alone; empty for a number with many values
    risk: np.ndarray  # the mean absolute risk by `time`, if every patient had each value
    bins: np.ndarray  # the middles of the bars beneath
    counts: np.ndarray

    drawn_by = "effects:effect_figure"

    @property
    def heading(self) -> str:
        return f"The forest's average risk by time {self.time:g}, if every patient had each value of {self.predictor}."

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame({"value": self.labels or self.values, "risk": self.risk})


@computation
def partial_dependence(forest: Forest, name: str, time: float, progress: Progress | None = None) -> Effect:
    """The forest's average risk by `time` over one predictor's values. It is not what treatment would do.

    Parameters
    ----------
    forest : a fitted `DipolarForest`. The average is over up to 100 of its training patients.
    name : the predictor.

    Examples
    --------
    >>> cohort = survcore.load_sample("gbsg2")
    >>> forest = survcore.DipolarForest().fit(cohort.X, cohort.y)
    >>> survcore.partial_dependence(forest, "Hormone therapy", 1826).table.shape
    (2, 2)

    References
    ----------
    Friedman (2001), Greedy function approximation: a gradient boosting machine.
    """
    if name not in forest.X_:
        raise InputError(f"The forest has no predictor called {name!r}. Choose one that it was trained on.")
    features, index = forest.features_, forest.X_.columns.get_loc(name)
    predictor, rows = features.encoder.predictors[index], np.flatnonzero(features.owners == index)
    known = Encoder((predictor,)).codes(forest.X_)[:, 0]
    known = np.sort(known[~np.isnan(known)])
    codes, counts = np.unique(known, return_counts=True)
    if predictor.levels or len(codes) <= 4:
        kept = np.sort(np.argsort(-counts, kind="stable")[: min(MAX_LEVELS, np.sum(counts >= SMALLEST_SHARED))])
        codes, counts, values = codes[kept], counts[kept], np.arange(len(kept), dtype=float)
        labels = tuple(predictor.levels[int(code)] if predictor.levels else f"{code:g}" for code in codes)
        bins = values
    else:
        codes, bins, counts = _spread(known)
        values, labels = codes, ()
    if len(codes) < 2 or not len(rows):
        raise InputError(f"Too few patients differ in {name} to show its effect. Choose another predictor.")
    settings = features.select(rows).of_codes(np.broadcast_to(codes[:, None], (len(codes), index + 1))).T
    outcome = forest.model_.outcome
    sample = forest.model_.training.values[evenly_spaced(np.lexsort((outcome.time, outcome.event)), MAX_PATIENTS)]

    def mean_risk(setting: np.ndarray) -> float:
        changed = sample.copy()
        changed[:, rows] = setting
        return forest.model_.prognosis(Patients(changed)).risk(as_times(time)).mean()

    risks = np.array(list(run_tasks(mean_risk, list(settings), forest.n_jobs)))
    return Effect(name, time, values, labels, risks, bins, counts)


def _spread(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points between two round numbers inside the range, and a histogram over them without its smallest bars."""
    tail = max(SMALLEST_SHARED, int(TAIL * len(ordered)))
    if len(ordered) <= 2 * tail or (width := ordered[-tail] - ordered[tail - 1]) <= 0:
        return np.empty(0), np.empty(0), np.empty(0, int)
    low, high = ordered[tail - 1], ordered[-tail]
    low, high = roundest(low, low + width / 40), roundest(high - width / 40, high)
    if (ordered == ordered.round()).all() and width <= 1.5 * BINS:
        points = np.arange(np.ceil(low), high + 0.5)
        edges = np.r_[points, high + 1] - 0.5
    else:
        points = np.linspace(low, high, POINTS)
        edges = np.linspace(low, high, int(np.clip(len(ordered) // 20, 3, BINS)) + 1)
    counts = np.histogram(ordered, edges)[0]
    shown = counts >= SMALLEST_SHARED
    return points, ((edges[:-1] + edges[1:]) / 2)[shown], counts[shown]
