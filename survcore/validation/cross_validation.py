"""The models that are compared, and each one's predictions for patients that it was not fitted to."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from survcore.forest import Forest
from survcore.regression.additive import AdditiveCoxModel
from survcore.regression.cause_specific import CauseSpecificModel
from survcore.regression.cox_model import CoxModel
from survcore.regression.design import CoxDesign
from survcore.runtime import InputError, Progress, run_tasks, span
from survcore.stats.absolute_risk import Hazards, absolute_risk, conditional_risk
from survcore.stats.ipcw import harrell_c, percentiles
from survcore.stats.kaplan_meier import outcome_band
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import curve_start, since

FOREST, COX, ADDITIVE_COX = "Dipolar forest", "Cox", "Cox with curves"
KAPLAN_MEIER, RANDOM_FOREST = "No predictors", "scikit-survival forest"
RANDOM_FOREST_PATIENTS = 5_000
RANDOM_FOREST_TREES, TREES_PER_TASK = 100, 2
RISK_TIMES = 9
FOLDS = 5
LEAST_EVENTS = 5
ENOUGH_PATIENTS, ENOUGH_EVENTS = 10_000, 1_000  # a large cohort scores only as many folds as hold these


class Split(NamedTuple):
    """Patients to fit to, and patients to predict: all of `ranked` get a risk, and the first `n_new` a curve."""

    X: pd.DataFrame
    outcome: Outcome
    ranked: pd.DataFrame
    n_new: int
    given: float | None = None  # with late entry, curves are for those who are event-free at this time

    @property
    def new(self) -> pd.DataFrame:
        return self.ranked.iloc[: self.n_new]


class Prediction(NamedTuple):
    risk: np.ndarray  # higher is worse
    survival: Callable[[np.ndarray, Progress | None], np.ndarray]  # one minus the absolute risk, patients by times
    notes: tuple[str, ...] = ()


Model = Callable[[Split, Progress], Prediction]


def forest(
    split: Split, progress: Progress, n_trees: int | None = None, recipe: str = "default", seed: int = 0,
    n_jobs: int | None = -1,
) -> Prediction:  # fmt: skip
    untrained = Forest(n_trees, recipe=recipe, random_state=seed, n_jobs=n_jobs)
    fitted = untrained.fit(split.X, split.outcome, span(progress, 0, 0.8))
    return of_forest(fitted, split, span(progress, 0.8, 1))


def of_forest(fitted: Any, split: Split, progress: Progress) -> Prediction:
    """`fitted` is a forest, or its saved copy."""
    new, given = split.new, split.given
    return Prediction(
        fitted.predict(split.ranked, progress=progress),
        lambda times, report: _certain(fitted.predict_survival(new, times, given, progress=report)),
    )


def cox(split: Split, progress: Progress) -> Prediction:
    return _of_cox(CoxModel().fit(split.X, split.outcome, progress), split)


def additive_cox(split: Split, progress: Progress) -> Prediction:
    return _of_cox(AdditiveCoxModel().fit(split.X, split.outcome, progress), split)


def _of_cox(model: CauseSpecificModel, split: Split) -> Prediction:
    """Only the hazards are kept, since a model of very many predictors is large and slow to ask again."""
    own, other = (
        model.hazards(split.ranked),
        None if model.competing_ is None else model.competing_.hazards(split.ranked),
    )
    risk, outcome, new, given = own.log_ratios[:, 0], split.outcome, slice(split.n_new), split.given
    if other is not None:  # the event's own hazard does not order absolute risks
        times = np.quantile(outcome.time[outcome.event], (np.arange(RISK_TIMES) + 1) / (RISK_TIMES + 1))
        risk, other = absolute_risk(own, other, times).mean(axis=1), other.part(new)
    return Prediction(risk, partial(_survival, own.part(new), other, given), tuple(model.notes))


def _survival(
    own: Hazards, other: Hazards | None, given: float | None, times: np.ndarray, progress: Progress | None
) -> np.ndarray:
    risk = absolute_risk(own, other, times)
    if given is not None:
        then = np.array([given])
        competing = np.zeros(1) if other is None else absolute_risk(other, own, then)
        risk = conditional_risk(risk, absolute_risk(own, other, then), competing)
    return _certain(1 - risk)


def _certain(survival: np.ndarray) -> np.ndarray:
    """A model that gave a patient no chance of reaching the start has no curve for them, and is scored as sure."""
    survival[np.isnan(survival)] = 0
    return survival


def no_predictors(split: Split, progress: Progress) -> Prediction:
    curve, count = outcome_band(split.outcome, split.given).curve, split.n_new
    return Prediction(np.zeros(len(split.ranked)), lambda times, _: np.tile(curve.at(times), (count, 1)))


def why_no_random_forest(outcome: Outcome) -> str | None:
    if outcome.competing is not None or outcome.entry is not None:
        return "scikit-survival's forest is not scored, since it allows for neither competing events nor late entry."
    if len(outcome) > RANDOM_FOREST_PATIENTS:
        return (
            f"scikit-survival's forest is not scored, since it is too slow beyond {RANDOM_FOREST_PATIENTS:,} patients."
        )
    return None


def random_forest(split: Split, progress: Progress, seed: int = 0, n_jobs: int | None = -1) -> Prediction:
    """scikit-survival's forest at its defaults, grown a few trees at a time, since each holds nodes by times."""
    if reason := why_no_random_forest(split.outcome):
        raise InputError(reason)
    design, x = CoxDesign.learn(split.X, np.arange(len(split.X)))
    grow = partial(_few_random_trees, x, split.outcome.array, design.matrix(split.ranked))
    seeds = np.random.default_rng(seed).integers(2**31, size=RANDOM_FOREST_TREES // TREES_PER_TASK).tolist()
    mean = reduce(np.add, run_tasks(grow, seeds, n_jobs, progress)) / len(seeds)
    curves, steps = np.c_[np.ones(split.n_new), mean[: split.n_new, 1:]], np.unique(split.outcome.time)
    return Prediction(mean[:, 0].copy(), lambda times, _: curves[:, np.searchsorted(steps, times, "right")])


def _few_random_trees(x: np.ndarray, y: np.ndarray, new: np.ndarray, seed: int) -> np.ndarray:
    """A column of risks, then the curves."""
    from sksurv.ensemble import RandomSurvivalForest

    fitted = RandomSurvivalForest(TREES_PER_TASK, random_state=seed).fit(x, y)
    return np.c_[fitted.predict(new), fitted.predict_survival_function(new, return_array=True)]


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


def aligned(risk: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Each risk becomes the mean, over folds, of the risk at its percentile within its own fold.

    A fold that happens to do badly is predicted by a model of patients who did well, so pooled risks sort like
    patients backwards. After this, patients are ordered only by how they rank under one fitted model.
    """
    members = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
    if len(members) == 1:
        return risk
    places = np.empty(len(risk))
    for rows in members:
        places[rows] = percentiles(risk[rows])
    return np.mean([np.sort(risk[rows])[(places * len(rows)).astype(int)] for rows in members], axis=0)
