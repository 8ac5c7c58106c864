"""The models that are compared. Each is fitted to one set of patients, and predicts another."""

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
from survcore.stats.kaplan_meier import outcome_band
from survcore.stats.outcome import Outcome

FOREST, COX, ADDITIVE_COX = "Dipolar forest", "Cox", "Cox with curves"
KAPLAN_MEIER, RANDOM_FOREST = "No predictors", "scikit-survival forest"
RANDOM_FOREST_PATIENTS = 5_000
RANDOM_FOREST_TREES, TREES_PER_TASK = 100, 2
RISK_TIMES = 9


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
        fitted.predict(split.ranked, progress),
        lambda times, report: _certain(fitted.predict_survival(new, times, report, given=given)),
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
