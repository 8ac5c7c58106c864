"""Scores of held-out predictions over follow-up: concordance, the integrated Brier score and explained variation."""

from collections.abc import Mapping
from copy import deepcopy
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.cohort import as_frame
from survcore.forest import Forest
from survcore.regression.additive import AdditiveCoxModel
from survcore.regression.cox_model import CoxModel
from survcore.runtime import InputError, Progress, checkpoint, computation, in_steps
from survcore.runtime.display import Plotted
from survcore.stats.influence import Estimate, Limits, Statistic
from survcore.stats.ipcw import CensoringWeights, Status, harrell_c
from survcore.stats.kaplan_meier import Z_95
from survcore.stats.outcome import Outcome, OutcomeLike
from survcore.validation.at_time import NO_EVENT, Validation, named
from survcore.validation.cross_validation import (
    ADDITIVE_COX,
    COX,
    FOREST,
    KAPLAN_MEIER,
    Prediction,
    Scored,
    compared,
    cross_validate,
    cross_validation,
    no_predictors,
    refitted,
)
from survcore.validation.explained_variation import Weighting

TIME_POINTS = 25
SAME_TIME = 1.003  # follow-up cut at 365 or 1,825 days still reaches 1 or 5 years
VARIATIONS = ("direct", "indirect")
MEASURES = ("harrell_c", "uno_c", "ipa", "brier", *VARIATIONS)
OVER_TIME = ["brier", "brier_lower", "brier_upper", "auc", "auc_lower", "auc_upper"]


class Evaluation(Plotted):
    """The scores of several models' predictions for the same patients. The first model is the main one.

    Uno's C and the integrated Brier score and IPA cover `start` to `horizon`. Explained variation covers `start` to
    `limit`, the last time that enough patients were followed to. Harrell's C covers all follow-up.

    Attributes
    ----------
    models : each model's held-out predictions.
    over_time : each model's Brier score and AUC with their limits, and its mean absolute errors, at 25 times.
    variations : each model's `ExplainedVariation`.
    """

    drawn_by = "accuracy:over_time_figure"
    plotted = "brier"

    def __init__(
        self,
        scored: Scored,
        predictions: dict[str, Prediction],
        horizon: float | None = None,
    ) -> None:
        weighting = Weighting(scored.outcome, for_scoring=True)
        pooled = weighting.censoring
        self.scored = scored
        self.models = predictions
        self.main = next(iter(predictions))
        self.n_patients = len(scored.rows)
        self.n_events = scored.n_events
        self.start = pooled.start
        self.limit = pooled.limit
        self.horizon = sound_time(pooled, horizon)

        weights = pooled.by_risk(predictions[self.main].risk, self.horizon)
        times = np.linspace(self.start, self.horizon, TIME_POINTS + 1)[1:]
        statuses = [Status(weights, time) for time in times]
        null_brier = reduce(add, (status.brier(status.risk.value) for status in statuses))

        self.over_time = {}
        self.variations = {}
        self._statistics = {}
        for name, model in in_steps(predictions.items()):
            curves = model.survival(np.r_[weighting.read_at, times])
            stepped, survival = np.hsplit(curves, [len(weighting.steps)])
            briers = []
            rows = []
            for status, risk, ranked in zip(statuses, 1 - survival.T, model.align(1 - survival, times).T, strict=True):
                briers.append(status.brier(risk))
                brier = Limits(scored.outcome, self.n_patients, model.widening).share(briers[-1])
                auc = Limits(scored.outcome, status.n_events, model.widening).share(status.auc(ranked))
                rows.append(brier + auc)
                checkpoint()
            self.variations[name] = variation = weighting.variation(weighting.steps, stepped)
            errors = variation.over_time["Model"]
            errors = errors.apply(partial(np.interp, times, errors["time"])).assign(time=times)
            self.over_time[name] = pd.DataFrame(rows, columns=OVER_TIME).join(errors)
            statistics = (
                harrell_c(scored.outcome, model.risk),
                weights.uno_c(self.horizon, model.risk),
                (reduce(add, briers) / null_brier).complement,
                reduce(add, briers).times(1 / TIME_POINTS),
                *variation.statistics(scored.n_folds > 1),
            )
            self._statistics[name] = dict(zip(MEASURES, statistics, strict=True))

    @property
    def heading(self) -> str:
        return f"Held-out scores of {self.n_patients:,} patients with {self.n_events:,} events, to {self.horizon:g}."

    def estimate(self, measure: str, model: str | None = None) -> Estimate:
        """One of "harrell_c", "uno_c", "ipa", "brier", "direct" and "indirect", by default of the main model."""
        model = model or self.main
        found = self._statistic(measure, model)
        limits = Limits(self.scored.outcome, self.n_events, self.models[model].widening)
        if measure not in ("ipa", *VARIATIONS):
            return limits.share(found)
        value, lower, upper = limits.plain(found)
        if measure in VARIATIONS and self.scored.n_folds > 1 and model != KAPLAN_MEIER:
            # V is the square of a fitted effect, so its error vanishes when that effect is missed by chance.
            upper += Z_95**2 / self.n_patients
            # Errors are read just after each event, where a smooth curve is half a step short of the cohort's own.
            lower -= 1 / self.n_events
        return Estimate(value, lower, upper)

    def lead(self, measure: str, model: str | None = None, over: str = COX) -> Estimate:
        """The difference between two models, patient by patient. It may be all noise, so its limits widen in full."""
        difference = self._statistic(measure, model or self.main) - self._statistic(measure, over)
        return Limits(self.scored.outcome, self.n_events, self.scored.widening()).plain(difference)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each model and measure, with its value and 95% limits."""
        return pd.DataFrame(
            [(model, measure, *self.estimate(measure, model)) for model in self.models for measure in MEASURES],
            columns=["model", "measure", *Estimate._fields],
        )

    def at(self, time: float, model: str | None = None) -> Validation:
        """The validation at one time of a model's held-out risks, by default the main model's."""
        return named(validations(self.scored, self.models, time), model or self.main, "model")

    def _statistic(self, measure: str, model: str) -> Statistic:
        return named(named(self._statistics, model, "model"), measure, "measure")


def validations(scored: Scored, predictions: dict[str, Prediction], time: float) -> dict[str, Validation]:
    """Each model's validation at one time, under the censoring weights of the first."""
    first = next(iter(predictions.values()))
    times = np.array([time])
    found = {}
    for name, model in in_steps(predictions.items()):
        risks = (1 - model.survival(times)).clip(0, 1)
        ranked = model.align(risks, times)
        found[name] = Validation(scored.outcome, risks[:, 0], time, ranked[:, 0], model.widening, first.risk)
    return found


@computation
def evaluate(
    X: pd.DataFrame | ArrayLike,
    y: OutcomeLike,
    horizon: float | None = None,
    *,
    models: Mapping[str, Any] | None = None,
    split: ArrayLike | None = None,
    test_set: str | None = None,
    weights: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    random_state: int = 0,
    n_jobs: int | None = -1,
    progress: Progress | None = None,
) -> Evaluation:
    """Cross-validate models on the same folds, and score them over follow-up.

    Parameters
    ----------
    X, y : the predictors and outcomes.
    horizon : the time up to which they are scored. By default, when nine in ten events have happened.
    models : Survcore's unfitted models by name, the main one first. By default the forest, both Cox models and the
        curve with no predictors; with `weights`, those that take them.
    split : each patient's set or centre. Of two sets one is the test set, and more are left out in turn.
    test_set : the one value of `split` to score. By default the names decide, or else it is the smaller of two.
    weights, cluster : each patient's sampling weight and cluster. A cluster stays in one fold.

    References
    ----------
    Graf et al. (1999), Stat Med 18, 2529-2545. Steyerberg and Harrell (2016), J Clin Epidemiol 69, 245-247.

    Examples
    --------
    >>> cohort = survcore.load_sample("gbsg2")
    >>> found = survcore.evaluate(cohort.X, cohort.y, models={"Cox": survcore.CoxModel(splines=["Positive nodes"])})
    >>> found.estimate("harrell_c").lower > 0.6, found.at(1826).estimate("auc").lower > 0.6
    (True, True)
    """
    frame = as_frame(X)
    outcome = Outcome.of(y, len(frame)).sampled(weights, cluster)
    scored = cross_validation(outcome, random_state, split, test_set)
    usual = {
        FOREST: Forest(random_state=random_state, n_jobs=n_jobs),
        COX: CoxModel(),
        ADDITIVE_COX: AdditiveCoxModel(),
    }
    if outcome.weights is not None:
        del usual[FOREST]
    runs: dict[str, Any] = {}
    for name, model in (models or usual).items():
        jobs = 1 if isinstance(model, Forest) else n_jobs  # a forest spreads its own trees
        runs[name] = partial(
            cross_validate, partial(refitted, partial(deepcopy, model)), frame, outcome, scored, n_jobs=jobs
        )
    if not models:
        runs[KAPLAN_MEIER] = partial(cross_validate, no_predictors, frame, outcome, scored, n_jobs=1)
    predictions = compared(runs)
    return Evaluation(scored, predictions, horizon)


def sound_time(weights: CensoringWeights, wanted: float | None, usual: tuple[float, ...] = ()) -> float:
    """`wanted`, but no later than censoring weights hold.

    By default it is a study's last day, or else the latest of the `usual` times that can be scored, or else when nine
    in ten events have happened.
    """
    first = weights.time[weights.event].min(initial=np.inf)
    if not weights.limit >= first:
        raise InputError("Too few patients were followed past the first event to measure accuracy.")
    if wanted is None:
        if SAME_TIME * weights.limit >= weights.time.max():  # follow-up was cut or planned, so enough reach its end
            return weights.limit
        return float(max((time for time in usual if first <= time <= weights.limit), default=weights.usual_horizon))
    if not wanted >= first:
        raise InputError(NO_EVENT)
    return float(min(wanted, weights.limit))
