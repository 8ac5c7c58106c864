"""Out-of-bag permutation importance, by the file's own columns."""

from functools import partial

import numpy as np
import pandas as pd

from survcore.forest.estimator import DipolarForest
from survcore.forest.model import Model
from survcore.forest.stopping import QuickBrier
from survcore.runtime import Progress, run_tasks
from survcore.stats.kaplan_meier import Z_95, kaplan_meier
from survcore.stats.outcome import Outcome

MAX_PREDICTORS = 60
SHUFFLED_ROWS = 2000  # a small cohort is shuffled again until about this many rows have been
MAX_WORK = 300_000_000  # unless its many predictors make that slow


def permutation_importance(forest: DipolarForest, seed: int = 0, progress: Progress | None = None) -> pd.DataFrame:
    """How much IPA falls when a predictor is shuffled among patients, with 95% limits, from the largest fall.

    The limits come from the spread over patients, with the forest held fixed. Of more than MAX_PREDICTORS, only
    those that weigh most in the forest's splits are tried.
    """
    model, owners = forest.model_, forest.features_.owners
    brier = QuickBrier.of(model.time, model.event)
    coarse = model.on_steps(brier.steps)
    null_error = brier.errors(kaplan_meier(Outcome(model.time, model.event)).at(brier.steps.times)).mean()
    tried = _most_used(model, owners)
    work = len(tried) * model.trees.root.size * model.trees.features.shape[1] * len(brier.rows)
    repeats = int(np.clip(min(SHUFFLED_ROWS // len(brier.rows), MAX_WORK // work), 1, 10))
    shuffles = [
        (np.flatnonzero(owners == predictor), (seed, repeat)) for predictor in tried for repeat in range(repeats)
    ]
    tasks = [(np.empty(0, int), (seed, 0)), *shuffles]
    intact, *shuffled = run_tasks(partial(_errors, coarse, brier), tasks, forest.n_jobs, progress)
    rises = (np.reshape(shuffled, (len(tried), repeats, -1)).mean(axis=1) - intact) / (null_error or np.nan)
    importance, margin = rises.mean(axis=1), Z_95 * rises.std(axis=1) / np.sqrt(rises.shape[1])
    table = pd.DataFrame({
        "predictor": np.array(forest.features_.encoder.names, object)[tried],
        "importance": importance,
        "lower": importance - margin,
        "upper": importance + margin,
    })  # fmt: skip
    return table.sort_values("importance", ascending=False, ignore_index=True)


def _most_used(model: Model, owners: np.ndarray) -> np.ndarray:
    trees = model.trees
    splits = (trees.child > 0) & (trees.events >= model.min_events)
    weights = trees.weights[splits] ** 2 * trees.events[splits, None]
    use = np.bincount(owners[trees.features[splits]].ravel(), weights.ravel(), owners.max() + 1)
    varying = np.unique(owners)
    return varying[np.argsort(-use[varying], kind="stable")[:MAX_PREDICTORS]]


def _errors(model: Model, brier: QuickBrier, shuffle: tuple[np.ndarray, tuple[int, int]]) -> np.ndarray:
    features, seed = shuffle
    patients = model.out_of_bag(brier.rows)
    donors = np.random.default_rng(seed).permutation(len(brier.rows))
    patients.values[:, features] = patients.values[:, features][donors]
    return brier.errors(model.block_curves(brier.steps.times, patients).survival)
