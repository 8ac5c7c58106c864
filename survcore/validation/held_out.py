"""Each model's predictions for patients that it was not fitted to."""

from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.forest import DipolarForest
from survcore.regression.cox_model import CoxModel
from survcore.regression.design import CoxDesign
from survcore.runtime import InputError, Progress, run_tasks, span
from survcore.stats.kaplan_meier import kaplan_meier
from survcore.stats.outcome import Outcome

FOREST, COX, KAPLAN_MEIER, RANDOM_FOREST = "Dipolar forest", "Cox", "No predictors", "scikit-survival forest"
LEAST_EVENTS = 5
RANDOM_FOREST_PATIENTS = 5_000
RANDOM_FOREST_TREES, TREES_PER_TASK = 100, 2


class HeldOut(NamedTuple):
    name: str
    risk: np.ndarray  # higher is worse
    survival: Callable[[np.ndarray, Progress | None], np.ndarray]  # times in, patients by times out
    notes: tuple[str, ...] = ()
    curves_cross: bool = True  # if not, the risk orders patients at every time, untouched by each fold's baseline


class Split(NamedTuple):
    """Patients to fit to, and the rows to predict."""

    X: pd.DataFrame
    y: np.ndarray
    new: pd.DataFrame


Model = Callable[[Split, Progress], HeldOut]


def fold_count(n_patients: int) -> int:
    """A small cohort gets more folds, since the forest's rivals would miss a fifth of it."""
    return min(n_patients, 10 if n_patients <= 5000 else 5)


def stratified_folds(y: np.ndarray, seed: int) -> np.ndarray:
    """Each patient's fold. Folds are alike in events and times, so that their predictions can be scored together."""
    if y["event"].sum() < LEAST_EVENTS:
        raise InputError(f"Accuracy cannot be measured on fewer than {LEAST_EVENTS} events. Check the event values.")
    rng, count = np.random.default_rng(seed), fold_count(len(y))
    deals = rng.permuted(np.tile(np.arange(count), (len(y) // count + 1, 1)), axis=1)
    folds = np.empty(len(y), int)
    folds[np.lexsort((rng.random(len(y)), y["time"], ~y["event"]))] = deals.ravel()[: len(y)]
    return folds


def out_of_bag(forest: DipolarForest, risk: np.ndarray) -> HeldOut:
    return HeldOut(FOREST, risk, forest.oob_survival)


def on_new_patients(forest: DipolarForest, new: pd.DataFrame, progress: Progress | None = None) -> HeldOut:
    return HeldOut(FOREST, forest.predict(new, progress), partial(forest.predict_survival, new))


def cross_validate(
    model: Model, X: pd.DataFrame, y: np.ndarray, seed: int, progress: Progress | None, n_jobs: int | None = -1
) -> HeldOut:
    """With `n_jobs` of 1 the folds take turns, and each reports its own progress."""
    folds = stratified_folds(y, seed)
    tests = [folds == fold for fold in range(fold_count(len(y)))]
    fit = partial(_fit_fold, model, X, y)
    if n_jobs == 1:
        parts = [fit(test, span(progress, k / len(tests), (k + 1) / len(tests))) for k, test in enumerate(tests)]
    else:
        parts = list(run_tasks(fit, tests, n_jobs, progress))
    risk = np.empty(len(y))
    for test, part in zip(tests, parts, strict=True):
        risk[test] = part.risk

    def survival(times: np.ndarray, progress: Progress | None = None) -> np.ndarray:
        curves = np.empty((len(y), len(times)))
        for test, part in zip(tests, parts, strict=True):
            curves[test] = part.survival(times, None)
        return curves

    notes = tuple(f"In the first of {len(tests)} folds: {note}" for note in parts[0].notes)
    return parts[0]._replace(risk=risk, survival=survival, notes=notes)


def _fit_fold(
    model: Model, X: pd.DataFrame, y: np.ndarray, test: np.ndarray, progress: Progress | None = None
) -> HeldOut:
    return model(Split(X[~test], y[~test], X[test]), span(progress, 0, 1))


def no_predictors(split: Split, progress: Progress) -> HeldOut:
    curve, count = kaplan_meier(Outcome.of(split.y)), len(split.new)
    return HeldOut(
        KAPLAN_MEIER, np.zeros(count), lambda times, _: np.tile(curve.at(times), (count, 1)), curves_cross=False
    )


def cox(split: Split, progress: Progress) -> HeldOut:
    model = CoxModel().fit(split.X, split.y, progress)
    risk, baseline = model.predict(split.new), model.baseline
    return HeldOut(COX, risk, lambda times, _: baseline.survival(risk, times), tuple(model.notes), curves_cross=False)


def random_forest(split: Split, progress: Progress, seed: int = 0, n_jobs: int | None = -1) -> HeldOut:
    """scikit-survival's forest at its defaults, grown a few trees at a time, since each holds nodes by times."""
    if len(split.y) > RANDOM_FOREST_PATIENTS:
        raise InputError(
            f"scikit-survival's forest is too slow beyond {RANDOM_FOREST_PATIENTS:,} training patients. Switch it off."
        )
    design, x = CoxDesign.learn(split.X, np.arange(len(split.y)))
    grow = partial(_few_random_trees, x, split.y, design.matrix(split.new))
    seeds = np.random.default_rng(seed).integers(2**31, size=RANDOM_FOREST_TREES // TREES_PER_TASK).tolist()
    mean = reduce(np.add, run_tasks(grow, seeds, n_jobs, progress)) / len(seeds)
    risk, curves, steps = mean[:, 0], np.c_[np.ones(len(mean)), mean[:, 1:]], np.unique(split.y["time"])
    return HeldOut(RANDOM_FOREST, risk, lambda times, _: curves[:, np.searchsorted(steps, times, "right")])


def _few_random_trees(x: np.ndarray, y: np.ndarray, new: np.ndarray, seed: int) -> np.ndarray:
    """A column of risks, then the curves."""
    from sksurv.ensemble import RandomSurvivalForest

    forest = RandomSurvivalForest(TREES_PER_TASK, random_state=seed).fit(x, y)
    return np.c_[forest.predict(new), forest.predict_survival_function(new, return_array=True)]
