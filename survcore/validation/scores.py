"""Scores of held-out predictions, with bootstrap intervals."""

from dataclasses import dataclass
from functools import partial
from itertools import repeat
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.cohort import as_frame
from survcore.forest import DipolarForest
from survcore.runtime import InputError, Progress, one_blas_thread, run_tasks, span
from survcore.stats.censoring_weights import CensoringWeights
from survcore.stats.concordance import Pairs, resampled_concordance
from survcore.stats.kaplan_meier import MEDIAN_LEVEL
from survcore.stats.outcome import Outcome
from survcore.validation import held_out
from survcore.validation.held_out import COX, FOREST, HeldOut
from survcore.validation.variation import ExplainedVariation, Weighting

TIME_POINTS = 25
RESAMPLES, RESAMPLES_IF_LARGE, LARGE = 500, 200, 5_000
CELLS_PER_TASK = 200_000
MEASURES = ("harrell_c", "uno_c", "ipa", "brier", "direct", "indirect")


class Estimate(NamedTuple):
    value: float
    lower: float
    upper: float


class ModelScores(NamedTuple):
    """`samples` has a column for each of MEASURES; its first row is the cohort, and the others are resamples."""

    samples: pd.DataFrame
    over_time: pd.DataFrame
    variation: ExplainedVariation
    medians_not_reached: float
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Scores by model. Uno's C, the Brier score and IPA cover time zero to `horizon`; the others, all follow-up."""

    models: dict[str, ModelScores]
    horizon: float
    horizon_was_capped: bool
    n_patients: int
    n_events: int

    def estimate(self, measure: str, model: str = FOREST) -> Estimate:
        return _estimate(self.models[model].samples[measure].to_numpy())

    def lead(self, measure: str, model: str = FOREST, over: str = COX) -> Estimate:
        """The difference between two models, on the same resamples."""
        return _estimate((self.models[model].samples[measure] - self.models[over].samples[measure]).to_numpy())

    @property
    def table(self) -> pd.DataFrame:
        """A row for each model and measure, with its value and 95% limits."""
        return pd.DataFrame(
            [(model, measure, *self.estimate(measure, model)) for model in self.models for measure in MEASURES],
            columns=["model", "measure", *Estimate._fields],
        )


@one_blas_thread
def evaluate(
    X: pd.DataFrame | ArrayLike,
    y: np.ndarray,
    horizon: float | None = None,
    *,
    random_state: int = 0,
    n_jobs: int | None = -1,
    progress: Progress | None = None,
) -> Evaluation:
    """Score the default forest out of bag, and Cox and Kaplan-Meier by cross-validation."""
    frame = as_frame(X)
    y = Outcome.of(y, len(frame)).array
    forest = DipolarForest(random_state=random_state, n_jobs=n_jobs).fit(frame, y, span(progress, 0, 0.3))
    models = [
        held_out.out_of_bag(forest, forest.oob_risk(span(progress, 0.3, 0.4))),
        held_out.cross_validate(held_out.cox, frame, y, random_state, span(progress, 0.4, 0.6), n_jobs),
        held_out.cross_validate(held_out.no_predictors, frame, y, random_state, None, n_jobs),
    ]
    return score_models(y, models, horizon, random_state, n_jobs, span(progress, 0.6, 1))


def sound_time(weights: CensoringWeights, wanted: float | None) -> float:
    """`wanted`, or the usual horizon, but no later than censoring weights hold."""
    if not weights.event.any() or not weights.limit >= weights.time[weights.event].min():
        raise InputError("Too few patients were followed past the first event to measure accuracy.")
    if wanted is None:
        return weights.usual_horizon
    if wanted < weights.time[weights.event].min():
        raise InputError("No event had happened by that time, so there is nothing to score. Choose a later one.")
    return min(wanted, weights.limit)


def score_models(
    y: np.ndarray,
    models: list[HeldOut],
    horizon: float | None = None,
    seed: int = 0,
    n_jobs: int | None = -1,
    progress: Progress | None = None,
) -> Evaluation:
    observed = Outcome.of(y)
    weights = CensoringWeights(observed.time, observed.event)
    end = sound_time(weights, horizon)
    scorer = _Scorer(weights, Weighting(y), np.linspace(0, end, TIME_POINTS + 1)[1:], seed, n_jobs)
    scores = {
        model.name: scorer.score(model, span(progress, place / len(models), (place + 1) / len(models)))
        for place, model in enumerate(models)
    }
    return Evaluation(scores, end, horizon is not None and end < horizon, len(y), int(weights.event.sum()))


def concordance_interval(y: np.ndarray, risk: np.ndarray, seed: int, progress: Progress | None = None) -> Estimate:
    """Harrell's C with its bootstrap limits."""
    pairs = [Pairs.of(y["time"], y["event"])]
    return _estimate(_bootstrap(np.empty((len(y), 0)), pairs, risk, seed, -1, progress)[:, 0])


class _Scorer(NamedTuple):
    weights: CensoringWeights
    weighting: Weighting
    times: np.ndarray
    seed: int
    n_jobs: int | None

    def score(self, model: HeldOut, progress: Progress) -> ModelScores:
        variation, survival, errors, not_reached = self._read_curves(model, span(progress, 0, 0.5))
        brier = self.weights.brier(self.times, survival)
        null_brier = self.weights.brier(self.times, self.weighting.cohort.at(self.times)).mean(axis=1)
        risks = 1 - survival.T if model.curves_cross else repeat(model.risk)
        aucs, auc_shifts = zip(*map(self.weights.auc, self.times, risks), strict=True)
        sums = [brier.mean(axis=1), null_brier]
        sums += [part for each in variation for part in (each.model_by_patient, each.null_by_patient)]

        pairs = [Pairs.of(self.weights.time, self.weights.event), self.weights.uno_pairs(self.times[-1])[0].pairs]
        columns = np.column_stack([brier, *auc_shifts, *sums])
        means = _bootstrap(columns, pairs, model.risk, self.seed, self.n_jobs, span(progress, 0.6, 1))
        briers, shifts, totals, concordances = np.split(means, [TIME_POINTS, 2 * TIME_POINTS, -2], axis=1)
        with np.errstate(all="ignore"):
            ipa, direct, indirect = (1 - totals[:, ::2] / totals[:, 1::2]).T
        samples = pd.DataFrame(np.c_[concordances, ipa, totals[:, 0], direct, indirect], columns=MEASURES)

        over_time = pd.DataFrame({"time": self.times, "direct_error": errors[0], "indirect_error": errors[1]})
        for name, values in ("brier", briers), ("auc", np.array(aucs) + len(survival) * shifts):
            over_time[name] = values[0]
            over_time[[f"{name}_lower", f"{name}_upper"]] = np.quantile(values[1:], [0.025, 0.975], axis=0).T
        return ModelScores(samples, over_time, variation, not_reached, model.notes)

    def _read_curves(
        self, model: HeldOut, progress: Progress
    ) -> tuple[ExplainedVariation, np.ndarray, np.ndarray, float]:
        """Explained variation, the curves and their errors at `times`, and the share of medians not reached."""
        steps, read_at = self.weighting.grid()
        curves = model.survival(np.r_[read_at, self.times, self.weights.time.max()], progress)
        stepped, survival, last = np.split(curves, [len(steps), -1], axis=1)
        variation, not_reached = self.weighting.variation(steps, stepped), float(np.mean(last > MEDIAN_LEVEL))
        step = np.searchsorted(steps, self.weights.time, "right") - 1
        at_exit, survival = np.where(step < 0, 1, stepped[np.arange(len(step)), step]), survival.copy()
        del curves, stepped, last  # the largest arrays of all
        progress(1)
        return variation, survival, self.weighting.errors_over_time(self.times, survival, at_exit), not_reached


def _bootstrap(
    columns: np.ndarray, pairs: list[Pairs], risk: np.ndarray, seed: int, n_jobs: int | None, progress: Progress | None
) -> np.ndarray:
    """The columns' means, then C for each set of pairs: on the cohort in the first row, and on resamples below.

    The same seed draws the same resamples, so models can be compared in pairs.
    """
    total, size = RESAMPLES if len(risk) <= LARGE else RESAMPLES_IF_LARGE, max(10, CELLS_PER_TASK // len(risk))
    tasks = [range(start, min(start + size, total + 1)) for start in range(0, total + 1, size)]
    return np.vstack(list(run_tasks(partial(_resample, columns, pairs, risk, seed), tasks, n_jobs, progress)))


def _resample(columns: np.ndarray, pairs: list[Pairs], risk: np.ndarray, seed: int, numbers: range) -> np.ndarray:
    rng, n = np.random.default_rng([seed, numbers.start]), len(risk)
    counts = np.array([np.bincount(rng.integers(n, size=n), minlength=n) for _ in numbers], float)
    if numbers.start == 0:
        counts[0] = 1
    if np.ptp(risk) == 0:  # as with no predictors: every pair is tied
        concordances = [np.full(len(counts), 0.5)] * len(pairs)
    else:
        concordances = [resampled_concordance(each, risk, counts) for each in pairs]
    return np.column_stack([counts @ columns / n, *concordances])


def _estimate(samples: np.ndarray) -> Estimate:
    resamples = samples[1:][np.isfinite(samples[1:])]
    lower, upper = np.quantile(resamples, [0.025, 0.975]) if len(resamples) else (np.nan, np.nan)
    return Estimate(float(samples[0]), float(lower), float(upper))
