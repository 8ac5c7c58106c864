"""Out-of-bag permutation importance, by the file's own columns."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from survcore.forest.forest import Forest
from survcore.runtime import InputError, Progress, run_tasks
from survcore.stats.censoring_weights import CensoringWeights
from survcore.stats.kaplan_meier import outcome_band
from survcore.stats.outcome import Outcome

MAX_PREDICTORS = 60
MAX_SCORED, N_TIMES = 3000, 15
SHUFFLED_ROWS = 2000  # a small cohort is shuffled again until about this many rows have been
MAX_WORK = 60_000_000  # unless its many predictors make that slow
# The errors of two patients are linked, as each helps to predict the other. Set by simulating noise.
LINKED = 1.25


class QuickBrier(NamedTuple):
    """An integrated Brier score on a coarse grid of times and, in a large cohort, on a sample of the patients."""

    times: np.ndarray
    rows: np.ndarray
    alive: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, outcome: Outcome) -> "QuickBrier":
        censoring = CensoringWeights(outcome)
        end = np.fmax(censoring.usual_horizon, outcome.time[outcome.event].min())
        times = np.linspace(censoring.start, end, N_TIMES + 1)[1:]
        spaced = np.linspace(0, len(outcome) - 1, min(len(outcome), MAX_SCORED)).round().astype(int)
        rows = np.lexsort((outcome.time, outcome.event))[spaced]
        return cls(times, rows, *censoring.at(times, rows))

    def errors(self, survival: np.ndarray) -> np.ndarray:
        return np.mean((self.alive - survival) ** 2 * self.weights, axis=1)


def permutation_importance(forest: Forest, seed: int = 0, progress: Progress | None = None) -> pd.DataFrame:
    """How much the integrated IPA falls when a predictor is shuffled among patients, from the largest fall.

    The 95% limits hold for all predictors at once, so one whose lower limit is above zero is unlikely to be noise. Of
    more than MAX_PREDICTORS, only those that weigh most in the forest are tried.
    """
    model, owners = forest.model_, forest.features_.owners
    brier = QuickBrier.of(model.outcome)
    null_error = brier.errors(outcome_band(model.outcome, 0).curve.at(brier.times)).mean()
    if not null_error > 0:
        raise InputError("Importance cannot be measured, as the patients' outcomes hardly differ.")
    varying = np.unique(owners)
    tried = varying[np.argsort(-np.bincount(owners, model.use())[varying], kind="stable")[:MAX_PREDICTORS]]
    work = len(tried) * (forest.n_estimators_ + len(owners)) * len(brier.rows)
    repeats = int(np.clip(min(SHUFFLED_ROWS // len(brier.rows), MAX_WORK // work), 1, 10))
    shuffles = [(np.flatnonzero(owners == predictor), repeats) for predictor in tried]
    tasks = [(np.empty(0, int), 1), *shuffles]
    intact, *shuffled = run_tasks(partial(_errors, forest, brier, seed), tasks, forest.n_jobs, progress)
    rises = (np.array(shuffled) - intact) / null_error
    importance, error = rises.mean(axis=1), np.sqrt(LINKED * rises.var(axis=1) / rises.shape[1])
    margin = -ndtri(0.025 / len(varying)) * error
    table = pd.DataFrame({
        "predictor": np.array(forest.features_.encoder.names, object)[tried],
        "importance": importance,
        "lower": importance - margin,
        "upper": importance + margin,
    })  # fmt: skip
    return table.sort_values("importance", ascending=False, ignore_index=True)


def _errors(forest: Forest, brier: QuickBrier, seed: int, shuffle: tuple[np.ndarray, int]) -> np.ndarray:
    """Each patient keeps the part of the forest that left them out, so the shift from leaving them out cancels."""
    (features, repeats), rng = shuffle, np.random.default_rng(seed)
    patients, errors = forest.model_.training.part(brier.rows), []
    for _ in range(repeats):
        patients.values[:, features] = patients.values[:, features][rng.permutation(len(brier.rows))]
        errors.append(brier.errors(forest.model_.curves(brier.times, False, False, patients).survival))
    return np.mean(errors, axis=0)
