"""How well the models predict."""

from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

from survcore.analysis.analysis import Analysis
from survcore.analysis.steps.describing import tabulated_times
from survcore.analysis.steps.predicting import scorable_patients
from survcore.analysis.steps.training import forest, out_of_bag
from survcore.cohort import Cohort
from survcore.describe import groups
from survcore.runtime import Progress, Result, span
from survcore.stats.censoring_weights import CensoringWeights
from survcore.validation import held_out, scores
from survcore.validation.calibration import calibration as calibration_table
from survcore.validation.held_out import HeldOut, Split
from survcore.validation.overlap import ExternalPatients

Models = tuple[np.ndarray, list[HeldOut]]  # outcomes, and each model's predictions of them
Calibration = tuple[float, dict[str, pd.DataFrame]]  # the time, and a table for each model


def risk_groups(analysis: Analysis) -> Result[groups.Comparison]:
    predicted = out_of_bag(analysis)
    return analysis.result(
        "risk groups",
        predicted,
        lambda cohort, progress: groups.compare_risk_groups(cohort, predicted.get(progress).curves.risk),
    )


def accuracy(analysis: Analysis, external: bool = False) -> Result[scores.Evaluation]:
    """Scores on the cohort's own held-out patients or, if `external`, on the new patients."""
    predicted, horizon, seed = _models(analysis, external), analysis.settings.horizon, analysis.settings.seed

    def compute(_: Cohort, progress: Progress) -> scores.Evaluation:
        return scores.score_models(
            *predicted.get(span(progress, 0, 0.6)), horizon, seed, progress=span(progress, 0.6, 1)
        )

    return analysis.result(f"accuracy {external}", (predicted, horizon), compute)


def calibration(analysis: Analysis, external: bool = False) -> Result[Calibration]:
    predicted, wanted = _models(analysis, external), analysis.settings.calibration_time
    usual = tabulated_times(analysis)

    def compute(_: Cohort, progress: Progress) -> Calibration:
        y, models = predicted.get(span(progress, 0, 0.5))
        weights = CensoringWeights(y["time"], y["event"])
        end = scores.sound_time(weights, None)
        suitable = usual[(usual <= end) & (usual >= y["time"][y["event"]].min())]
        time = scores.sound_time(weights, wanted or max(suitable, default=end))
        return time, {
            model.name: calibration_table(y, time, model.survival(np.array([time]), span(progress, 0.5, 1))[:, 0])
            for model in models
            if model.name != held_out.KAPLAN_MEIER
        }

    return analysis.result(f"calibration {external}", (predicted, wanted, tuple(usual)), compute)


def _models(analysis: Analysis, external: bool) -> Result[Models]:
    """Each rival is a result of its own, so that changing the forest or adding a rival refits no other."""
    settings, scored = analysis.settings, scorable_patients(analysis) if external else None
    rivals: dict[str, held_out.Model] = {held_out.COX: held_out.cox, held_out.KAPLAN_MEIER: held_out.no_predictors}
    if settings.compare_random_forest:
        rivals[held_out.RANDOM_FOREST] = partial(held_out.random_forest, seed=settings.seed)
    others = [_rival(analysis, name, model, scored) for name, model in rivals.items()]
    trained, own = forest(analysis), out_of_bag(analysis)

    def compute(cohort: Cohort, progress: Progress) -> Models:
        fitted = trained.get(span(progress, 0, 0.5))
        if scored is None:
            y, first = cohort.y, held_out.out_of_bag(fitted, own.get(span(progress, 0.5, 0.6)).curves.risk)
        else:
            X, y, notes = scored.get()
            first = held_out.on_new_patients(fitted, X, span(progress, 0.5, 0.6))._replace(notes=notes)
        shares = pairwise(np.linspace(0.6, 1, len(others) + 1))
        return y, [first, *(other.get(span(progress, *share)) for other, share in zip(others, shares, strict=True))]

    return analysis.result(f"models {external}", (trained, *others), compute)


def _rival(
    analysis: Analysis, name: str, model: held_out.Model, scored: Result[ExternalPatients] | None
) -> Result[HeldOut]:
    seed = analysis.settings.seed
    n_jobs = 1 if name == held_out.RANDOM_FOREST else -1  # it spreads its own trees over the cores

    def compute(cohort: Cohort, progress: Progress) -> HeldOut:
        if scored is None:
            return held_out.cross_validate(model, cohort.X, cohort.y, seed, progress, n_jobs)
        return model(Split(cohort.X, cohort.y, scored.get().X), progress)

    return analysis.result(f"{name} {scored is None}", (scored, seed), compute)
