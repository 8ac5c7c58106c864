"""How the forest's risk changes with one predictor (its partial dependence)."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.cohort import Encoder
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.forest.forest import Forest
from survcore.forest.trees import Patients
from survcore.runtime import InputError, Progress, run_tasks
from survcore.stats.arrays import chunks
from survcore.stats.smooth_baseline import roundest

MAX_PATIENTS, MAX_LEVELS, POINTS, BINS = 100, 12, 25, 20
CELLS_PER_TASK = 30_000
TAIL = 0.02  # of the patients at each end, where a curve would rest on too few


class Effect(NamedTuple):
    """No value or count here is of fewer than five patients."""

    predictor: str
    time: float
    values: np.ndarray  # of a number; a category's levels are at 0, 1, 2 and so on
    labels: tuple[str, ...]  # of each value, if it stands alone; empty for a number with many values
    risk: np.ndarray  # the mean absolute risk by `time`, if every patient had each value
    bins: np.ndarray  # the middles of the bars beneath
    counts: np.ndarray


def varying_predictors(forest: Forest) -> list[str]:
    """Those that the forest can use, from the most used."""
    owners, names = forest.features_.owners, forest.features_.encoder.names
    use = np.bincount(owners, forest.model_.use())
    return [names[index] for index in sorted(np.unique(owners), key=lambda index: -use[index])]


def effect_of(forest: Forest, column: pd.Series, time: float, progress: Progress | None = None) -> Effect:
    """`column` holds one predictor's values for the training patients."""
    features, name = forest.features_, str(column.name)
    index = features.encoder.names.index(name)
    predictor, rows = features.encoder.predictors[index], np.flatnonzero(features.owners == index)
    known = Encoder((predictor,)).codes(column.to_frame())[:, 0]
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
        raise InputError(f"Too few patients differ in {name} to show its effect.")
    settings = features.select(rows).of_codes(np.broadcast_to(codes[:, None], (len(codes), index + 1))).T
    outcome = forest.model_.outcome
    spaced = np.linspace(0, len(outcome) - 1, min(len(outcome), MAX_PATIENTS)).round().astype(int)
    sample = forest.model_.training.values[np.lexsort((outcome.time, outcome.event))[spaced]]
    batches = [settings[part] for part in chunks(len(settings), sample.size, cells=CELLS_PER_TASK)]
    risks = run_tasks(partial(_mean_risks, forest, sample, rows, time), batches, forest.n_jobs, progress)
    return Effect(name, time, values, labels, np.concatenate(list(risks)), bins, counts)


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


def _mean_risks(forest: Forest, sample: np.ndarray, rows: np.ndarray, time: float, settings: np.ndarray) -> np.ndarray:
    values = np.tile(sample, (len(settings), 1))
    values[:, rows] = settings.repeat(len(sample), axis=0)
    risk = forest.model_.prognosis(Patients(values)).incidence(np.array([time]))
    return risk.reshape(len(settings), -1).mean(axis=1)
