"""The results of an analysis. Each function returns at once; `.get()` on what it returns does the work, once."""

from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

from survcore.analysis.analysis import Analysis
from survcore.cohort import Cohort
from survcore.evaluation import censoring, groups, held_out, predictions, scores
from survcore.evaluation import hazard_ratios as cox
from survcore.evaluation.baseline import baseline_table
from survcore.evaluation.exclusions import ExclusionComparison
from survcore.evaluation.held_out import HeldOut, Split
from survcore.evaluation.overlap import Strangers, strangers
from survcore.forest import DipolarForest
from survcore.forest.importance import permutation_importance
from survcore.importer import NewPatients, load_new_patients
from survcore.metrics.calibration import calibration as calibration_table
from survcore.metrics.censoring_weights import CensoringWeights
from survcore.outliers import Outliers, find_outliers
from survcore.runtime import InputError, Progress, Result, span

Models = tuple[np.ndarray, list[HeldOut]]  # outcomes, and each model's predictions of them
Calibration = tuple[float, dict[str, pd.DataFrame]]  # the time, and a table for each model


def follow_up(analysis: Analysis) -> Result[censoring.FollowUp]:
    return analysis.result("follow-up", None, lambda cohort, _: censoring.follow_up(cohort))


def censoring_dependence(analysis: Analysis) -> Result[censoring.Dependence]:
    seed = analysis.settings.seed
    return analysis.result(
        "dependence", seed, lambda cohort, progress: censoring.censoring_dependence(cohort, seed, progress)
    )


def tabulated_times(analysis: Analysis) -> np.ndarray:
    chosen = analysis.settings.survival_times
    return analysis.result("times", chosen, lambda cohort, _: predictions.tabulated_times(cohort, chosen)).get()


def comparison(analysis: Analysis) -> Result[groups.Comparison]:
    grouping = analysis.settings.group, analysis.settings.cut_points
    return analysis.result("comparison", grouping, lambda cohort, _: groups.compare_by(cohort, *grouping))


def incidences(analysis: Analysis) -> Result[list[groups.Incidence]]:
    compared = comparison(analysis)
    return analysis.result("incidences", compared, lambda cohort, _: groups.incidences(cohort, compared.get().arms))


def baseline(analysis: Analysis) -> Result[pd.DataFrame]:
    whole, compared = follow_up(analysis), comparison(analysis)
    return analysis.result(
        "baseline", compared, lambda cohort, _: baseline_table(cohort.X, [whole.get().everyone, *compared.get().arms])
    )


def hazard_ratios(analysis: Analysis) -> Result[cox.HazardRatios]:
    return analysis.result(
        "hazard ratios", None, lambda cohort, progress: cox.hazard_ratios(cohort.X, cohort.y, progress)
    )


def forest(analysis: Analysis) -> Result[DipolarForest]:
    settings = analysis.settings
    untrained = partial(DipolarForest, settings.n_trees, recipe=settings.recipe, random_state=settings.seed)
    key = settings.n_trees, settings.recipe, settings.seed
    return analysis.result("forest", key, lambda cohort, progress: untrained().fit(cohort.X, cohort.y, progress))


def out_of_bag(analysis: Analysis) -> Result[predictions.Predictions]:
    trained, times = forest(analysis), tabulated_times(analysis)

    def compute(cohort: Cohort, progress: Progress) -> predictions.Predictions:
        return predictions.predict(trained.get(span(progress, 0, 0.8)), cohort.ids, None, times, span(progress, 0.8, 1))

    return analysis.result("out of bag", (trained, tuple(times)), compute)


def risk_groups(analysis: Analysis) -> Result[groups.Comparison]:
    predicted = out_of_bag(analysis)
    return analysis.result(
        "risk groups",
        predicted,
        lambda cohort, progress: groups.compare_risk_groups(cohort, predicted.get(progress).curves.risk),
    )


def importance(analysis: Analysis) -> Result[pd.DataFrame]:
    trained, seed = forest(analysis), analysis.settings.seed
    return analysis.result(
        "importance",
        trained,
        lambda _, progress: permutation_importance(trained.get(span(progress, 0, 0)), seed, progress),
    )


def new_patients(analysis: Analysis) -> Result[NewPatients]:
    upload, cohort = analysis.new_patients, analysis.cohort
    if upload is None:
        raise InputError("There is no file of new patients. Upload one on the Forest page.")
    return analysis.results.of(
        "new patients", upload, lambda _: load_new_patients(upload.data, cohort, name=upload.name)
    )


def new_predictions(analysis: Analysis) -> Result[predictions.Predictions]:
    trained, new, times = forest(analysis), new_patients(analysis), tabulated_times(analysis)

    def compute(_: Cohort, progress: Progress) -> predictions.Predictions:
        patients = new.get()
        return predictions.predict(
            trained.get(span(progress, 0, 0.5)), patients.ids, patients.X, times, span(progress, 0.5, 1)
        )

    return analysis.result("new predictions", (trained, new, tuple(times)), compute)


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


def outliers(analysis: Analysis) -> Result[Outliers]:
    """Always of the whole cohort, so that an exclusion can be undone."""
    cohort, draws, seed = analysis.cohort, analysis.settings.n_bootstrap, analysis.settings.seed
    return analysis.results.of(
        "outliers",
        (draws, seed),
        lambda progress: find_outliers(cohort.X, cohort.y, n_bootstrap=draws, random_state=seed, progress=progress),
    )


def exclusion_comparison(analysis: Analysis) -> Result[ExclusionComparison]:
    cohort, excluded = analysis.cohort, analysis.excluded_ids
    everyone = analysis.results.of("everyone", None, lambda progress: cox.hazard_ratios(cohort.X, cohort.y, progress))

    def compute(progress: Progress) -> ExclusionComparison:
        before, rest = everyone.get(span(progress, 0, 0.5)), cohort.subset(~np.isin(cohort.ids, list(excluded)))
        return ExclusionComparison(before, cox.hazard_ratios(rest.X, rest.y, span(progress, 0.5, 1)))

    return analysis.results.of("exclusions", excluded, compute)


def _models(analysis: Analysis, external: bool) -> Result[Models]:
    """Each rival is a result of its own, so that changing the forest or adding a rival refits no other."""
    settings, scored = analysis.settings, _scored(analysis) if external else None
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


def _rival(analysis: Analysis, name: str, model: held_out.Model, scored: Result[Strangers] | None) -> Result[HeldOut]:
    seed = analysis.settings.seed
    n_jobs = 1 if name == held_out.RANDOM_FOREST else -1  # it spreads its own trees over the cores

    def compute(cohort: Cohort, progress: Progress) -> HeldOut:
        if scored is None:
            return held_out.cross_validate(model, cohort.X, cohort.y, seed, progress, n_jobs)
        return model(Split(cohort.X, cohort.y, scored.get().X), progress)

    return analysis.result(f"{name} {scored is None}", (scored, seed), compute)


def _scored(analysis: Analysis) -> Result[Strangers]:
    new = new_patients(analysis)
    return analysis.result("strangers", new, lambda cohort, _: strangers(cohort, new.get()))
