"""Scores of held-out predictions over follow-up, with limits."""

from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.cohort import as_frame
from survcore.runtime import InputError, Progress, one_blas_thread, span
from survcore.runtime.display import Plotted
from survcore.stats.influence import Estimate, Statistic, reach_of
from survcore.stats.ipcw import CensoringWeights, Status, harrell_c, uno_c, weights_by_risk
from survcore.stats.kaplan_meier import MEDIAN_LEVEL, Z_95
from survcore.stats.outcome import Outcome, OutcomeLike
from survcore.validation.cross_validation import (
    ADDITIVE_COX,
    COX,
    FOREST,
    KAPLAN_MEIER,
    HeldOut,
    Model,
    Scored,
    additive_cox,
    aligned,
    cox,
    cross_validate,
    cross_validation,
    forest,
    no_predictors,
)
from survcore.validation.explained_variation import TIME_POINTS, ExplainedVariation, weighting_of

SAME_TIME = 1.003  # follow-up cut at 365 or 1,825 days still reaches 1 or 5 years
VARIATIONS = ("direct", "indirect")
MEASURES = ("harrell_c", "uno_c", "ipa", "brier", *VARIATIONS)
SHARES = ("harrell_c", "uno_c", "brier")  # these lie between 0 and 1
RIVALS: dict[str, Model] = {
    COX: cox,
    ADDITIVE_COX: additive_cox,
    KAPLAN_MEIER: no_predictors,
}


class ModelScores(NamedTuple):
    statistics: dict[str, Statistic]  # for each of MEASURES
    widening: float
    over_time: pd.DataFrame
    variation: ExplainedVariation
    medians_not_reached: float
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Plotted):
    """Scores by model.

    Uno's C and the integrated Brier score and IPA cover `start` to `horizon`. Explained variation covers `start` to
    `limit`, the last time that enough patients were followed to. Harrell's C covers all follow-up.
    """

    models: dict[str, ModelScores]
    start: float
    horizon: float
    limit: float
    horizon_was_capped: bool
    scored: Scored

    drawn_by = "accuracy:over_time_figure"
    plotted = "brier"

    @property
    def heading(self) -> str:
        return f"Held-out scores of {self.n_patients:,} patients with {self.n_events:,} events, to {self.horizon:g}."

    @property
    def over_time(self) -> dict[str, pd.DataFrame]:
        return {name: scores.over_time for name, scores in self.models.items()}

    @property
    def n_patients(self) -> int:
        return len(self.scored.rows)

    @property
    def n_events(self) -> int:
        return int(self.scored.outcome.event.sum())

    def estimate(self, measure: str, model: str = FOREST) -> Estimate:
        found, reach = self._statistic(measure, model), reach_of(self.n_events, self.models[model].widening)
        if measure in SHARES:
            return found.as_share(reach, self.n_events)
        value, lower, upper = found.estimate(reach)
        if measure in VARIATIONS and self.scored.n_folds > 1 and model != KAPLAN_MEIER:
            # V is the square of a fitted effect, so its error vanishes when that effect is missed by chance.
            upper += Z_95**2 / self.n_patients
            # Errors are read just after each event, where a smooth curve is half a step short of the cohort's own.
            lower -= 1 / self.n_events
        return Estimate(value, lower, upper)

    def lead(self, measure: str, model: str = FOREST, over: str = COX) -> Estimate:
        """The difference between two models, patient by patient. It may be all noise, so its limits widen in full."""
        difference = self._statistic(measure, model) - self._statistic(measure, over)
        return difference.estimate(reach_of(self.n_events, self.scored.widening()))

    @property
    def table(self) -> pd.DataFrame:
        """A row for each model and measure, with its value and 95% limits."""
        return pd.DataFrame(
            [(model, measure, *self.estimate(measure, model)) for model in self.models for measure in MEASURES],
            columns=["model", "measure", *Estimate._fields],
        )

    def _statistic(self, measure: str, model: str) -> Statistic:
        for kind, name, known in ("measure", measure, MEASURES), ("model", model, self.models):
            if name not in known:
                raise InputError(f"The {kind} must be one of: {', '.join(known)}.")
        return self.models[model].statistics[measure]


@one_blas_thread
def evaluate(
    X: pd.DataFrame | ArrayLike,
    y: OutcomeLike,
    horizon: float | None = None,
    *,
    random_state: int = 0,
    n_jobs: int | None = -1,
    progress: Progress | None = None,
) -> Evaluation:
    """Cross-validate the default forest, both Cox models and the curve with no predictors, on the same folds."""
    frame = as_frame(X)
    outcome = Outcome.of(y, len(frame))
    scored = cross_validation(outcome, random_state)
    seeded_forest = partial(forest, seed=random_state, n_jobs=n_jobs)
    held_out = {FOREST: cross_validate(seeded_forest, frame, outcome, scored, span(progress, 0, 0.5), 1)}
    for place, (name, model) in enumerate(RIVALS.items()):
        report = span(progress, 0.5 + place / 10, 0.6 + place / 10)
        held_out[name] = cross_validate(model, frame, outcome, scored, report, n_jobs)
    return score_models(scored, held_out, horizon, span(progress, 0.8, 1))


def held_out_concordance(scored: Scored, model: HeldOut) -> Estimate:
    events = int(scored.outcome.event.sum())
    return harrell_c(scored.outcome, model.risk).as_share(reach_of(events, model.widening), events)


def last_day(weights: CensoringWeights) -> float | None:
    """The end of follow-up, if it was cut or planned, so that enough patients reach it."""
    return weights.limit if SAME_TIME * weights.limit >= weights.time.max() else None


def sound_time(weights: CensoringWeights, wanted: float | None) -> float:
    """`wanted`, or else the last day or the usual horizon, but no later than censoring weights hold."""
    if not weights.event.any() or not weights.limit >= weights.time[weights.event].min():
        raise InputError("Too few patients were followed past the first event to measure accuracy.")
    if wanted is None:
        return last_day(weights) or weights.usual_horizon
    if not wanted >= weights.time[weights.event].min():
        raise InputError("No event had happened by that time, so there is nothing to score. Choose a later one.")
    return float(min(wanted, weights.limit))


def score_models(
    scored: Scored, held_out: dict[str, HeldOut], horizon: float | None = None, progress: Progress | None = None
) -> Evaluation:
    weights = CensoringWeights(scored.outcome)
    end = sound_time(weights, horizon)
    first = next(iter(held_out.values()))
    scorer, count = _Scorer(scored, weights, end, first.risk), len(held_out)
    scores = {
        name: scorer.score(model, span(progress, place / count, (place + 1) / count))
        for place, (name, model) in enumerate(held_out.items())
    }
    return Evaluation(
        scores, weights.start, end, weights.limit, horizon is not None and bool(SAME_TIME * end < horizon), scored
    )


class _Scorer:
    def __init__(self, scored: Scored, pooled: CensoringWeights, horizon: float, stratify_by: np.ndarray) -> None:
        self.scored, self.weighting = scored, weighting_of(pooled)
        self.weights = weights_by_risk(pooled, stratify_by, horizon)
        self.times = np.linspace(pooled.start, horizon, TIME_POINTS + 1)[1:]
        self.statuses = [Status(self.weights, time) for time in self.times]
        self.null_brier = _mean([status.brier(status.risk.value) for status in self.statuses])

    def score(self, model: HeldOut, progress: Progress) -> ModelScores:
        variation, survival, errors, not_reached = self._read_curves(model, span(progress, 0, 0.7))
        over_time, briers = [], []
        for status, risk in zip(self.statuses, 1 - survival.T, strict=True):
            briers.append(status.brier(risk))
            reach, auc = reach_of(status.n_events, model.widening), status.auc(aligned(risk, self.scored.folds))
            brier_limits = briers[-1].as_share(reach_of(len(risk), model.widening), len(risk))
            over_time.append((*brier_limits, *auc.as_share(reach, status.n_events)))
            progress(0.7 + 0.3 * len(over_time) / TIME_POINTS)
        brier, (direct, indirect) = _mean(briers), variation.statistics(self.scored.n_folds > 1)
        statistics = {
            "harrell_c": harrell_c(self.scored.outcome, model.risk),
            "uno_c": uno_c(self.weights, self.times[-1], model.risk),
            "ipa": (brier / self.null_brier).complement,
            "brier": brier,
            "direct": direct,
            "indirect": indirect,
        }
        limits = [f"{name}{part}" for name in ("brier", "auc") for part in ("", "_lower", "_upper")]
        table = errors.join(pd.DataFrame(over_time, columns=limits))
        return ModelScores(statistics, model.widening, table, variation, not_reached, model.notes)

    def _read_curves(
        self, model: HeldOut, progress: Progress
    ) -> tuple[ExplainedVariation, np.ndarray, pd.DataFrame, float]:
        """Explained variation, the curves and their errors at `times`, and the share of medians not reached."""
        steps, read_at = self.weighting.grid()
        curves = model.survival(np.r_[read_at, self.times, self.weights.time.max()], progress)
        stepped, survival, last = np.split(curves, [len(steps), -1], axis=1)
        errors = self.weighting.errors_over_time(self.times, survival, steps, stepped)
        return self.weighting.variation(steps, stepped), survival.copy(), errors, float(np.mean(last > MEDIAN_LEVEL))


def _mean(statistics: list[Statistic]) -> Statistic:
    return reduce(add, statistics).times(1 / len(statistics))
