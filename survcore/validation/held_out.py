"""Each model's predictions for patients that it was not fitted to."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.runtime import InputError, Progress, run_tasks, span
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import curve_start, since
from survcore.validation.models import Model, Prediction, Split
from survcore.validation.ranking import aligned, harrell_c

FOLDS = 5
LEAST_EVENTS = 5
ENOUGH_PATIENTS, ENOUGH_EVENTS = 10_000, 1_000  # a large cohort scores only as many folds as hold these


class Scored(NamedTuple):
    """The patients whose predictions are scored. Every model is scored on the same ones, in the same folds."""

    outcome: Outcome  # with late entry, from when every fitted model has a curve
    rows: np.ndarray
    folds: np.ndarray  # numbered from 0; all 0 if one fitted model predicts them all

    @property
    def n_folds(self) -> int:
        return int(self.folds.max()) + 1

    @property
    def given(self) -> float | None:
        return curve_start(self.outcome) or None

    def widening(self, noise_share: float = 1.0) -> float:
        """By how much limits must widen, because each fold's outcomes also trained the other folds' models.

        Patient i's outcome moves j's prediction as j's moves i's. So the variance that comes from noise in the fitted
        model counts twice, where limits that hold predictions fixed count it once.
        """
        return math.sqrt(1 + noise_share * (self.n_folds - 1) / (FOLDS - 1))


class HeldOut(NamedTuple):
    risk: np.ndarray  # higher is worse; comparable between folds
    survival: Callable[[np.ndarray, Progress | None], np.ndarray]  # each fold's own: `aligned` makes them comparable
    notes: tuple[str, ...] = ()
    widening: float = 1.0


def cross_validation(outcome: Outcome, seed: int) -> Scored:
    """Folds that are alike in events and times, so that a percentile means the same in each."""
    n, events = len(outcome), int(outcome.event.sum())
    if not events:
        raise InputError("No patient had the event, so no model can be scored. Check which values are events.")
    if events < LEAST_EVENTS:
        raise InputError(f"Accuracy cannot be measured on fewer than {LEAST_EVENTS} events. Check the event values.")
    rng, folds = np.random.default_rng(seed), np.empty(n, int)
    deals = rng.permuted(np.tile(np.arange(FOLDS), (n // FOLDS + 1, 1)), axis=1)
    folds[np.lexsort((rng.random(n), outcome.time, ~outcome.ended, ~outcome.event))] = deals.ravel()[:n]
    count = min(FOLDS, math.ceil(FOLDS * max(ENOUGH_PATIENTS / n, ENOUGH_EVENTS / events)))
    start, rows = max(curve_start(outcome[folds != fold]) for fold in range(count)), np.flatnonzero(folds < count)
    return Scored(since(outcome[rows], start), rows, folds[rows])


def external_validation(training: Outcome, new: Outcome) -> Scored:
    return Scored(since(new, curve_start(training)), np.arange(len(new)), np.zeros(len(new), int))


def cross_validate(
    model: Model, X: pd.DataFrame, outcome: Outcome, scored: Scored, progress: Progress | None, n_jobs: int | None = -1
) -> HeldOut:
    """With `n_jobs` of 1 the folds take turns, and each reports its own progress."""
    count, fit = scored.n_folds, partial(_fit_fold, model, X, outcome, scored)
    if n_jobs == 1 or count == 1:
        parts = [fit(fold, span(progress, fold / count, (fold + 1) / count)) for fold in range(count)]
    else:
        parts = list(run_tasks(fit, range(count), n_jobs, progress))
    notes = tuple(f"In the first fold: {note}" for note in parts[0].notes)
    if count == 1:
        return HeldOut(parts[0].risk, parts[0].survival, notes)
    members = [scored.folds == fold for fold in range(count)]
    held, seen = np.empty((2, len(scored.rows)))
    for fold, part in enumerate(parts):
        held[members[fold]], seen[members[fold - 1]] = np.split(part.risk, [members[fold].sum()])

    def survival(times: np.ndarray, progress: Progress | None = None) -> np.ndarray:
        curves = np.empty((len(held), len(times)))
        for fold, part in enumerate(parts):
            curves[members[fold]] = part.survival(times, span(progress, fold / count, (fold + 1) / count))
        return curves

    held, seen = aligned(held, scored.folds), aligned(seen, scored.folds)
    return HeldOut(held, survival, notes, scored.widening(_noise_share(scored.outcome, held, seen)))


def _fit_fold(
    model: Model, X: pd.DataFrame, outcome: Outcome, scored: Scored, fold: int, progress: Progress | None = None
) -> Prediction:
    """The fold's model also ranks the fold before it, which it was fitted to."""
    new, count = scored.rows[scored.folds == fold], scored.n_folds
    ranked = new if count == 1 else np.r_[new, scored.rows[scored.folds == (fold - 1) % count]]
    training = np.setdiff1d(np.arange(len(X)), new, assume_unique=True)
    split = Split(X.iloc[training], outcome[training], X.iloc[ranked], len(new), scored.given)
    return model(split, span(progress, 0, 1))


def _noise_share(outcome: Outcome, held_out: np.ndarray, seen: np.ndarray) -> float:
    """The share of a model's discrimination among its own patients that is lost among others.

    What is kept is taken a standard error lower, since a cohort that scores well by luck also seems to lose little.
    """
    among_others = harrell_c(outcome, held_out)
    kept, apparent = among_others.value - among_others.error - 0.5, harrell_c(outcome, seen).value - 0.5
    return max(0.0, 1 - kept / apparent) if kept > 0 and apparent > 0 else 1.0
