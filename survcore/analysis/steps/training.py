"""The forest, and what it makes of its own patients."""

from functools import partial
from time import perf_counter

import pandas as pd

from survcore.analysis.analysis import Analysis
from survcore.analysis.steps.describing import tabulated_times
from survcore.cohort import Cohort
from survcore.forest import Forest, patient
from survcore.forest.importance import permutation_importance
from survcore.forest.partial_dependence import Effect, effect_of
from survcore.runtime import Progress, Result, span


def timed_forest(analysis: Analysis) -> Result[tuple[Forest, float]]:
    """The forest, and the seconds that it took to train."""
    settings = analysis.settings
    untrained = partial(Forest, settings.n_trees, recipe=settings.recipe, random_state=settings.seed)

    def compute(cohort: Cohort, progress: Progress) -> tuple[Forest, float]:
        began = perf_counter()
        trained = untrained().fit(cohort.X, cohort.y, progress)
        return trained, perf_counter() - began

    return analysis.result("timed forest", compute)


def forest(analysis: Analysis) -> Result[Forest]:
    timed = timed_forest(analysis)
    return analysis.result("forest", lambda _, progress: timed.get(progress)[0])


def out_of_bag(analysis: Analysis) -> Result[patient.Predictions]:
    trained, times = forest(analysis), tabulated_times(analysis)

    def compute(cohort: Cohort, progress: Progress) -> patient.Predictions:
        return patient.out_of_bag(trained.get(span(progress, 0, 0.5)), cohort.ids, times, span(progress, 0.5, 1))

    return analysis.result("out of bag", compute)


def importance(analysis: Analysis) -> Result[pd.DataFrame]:
    trained, seed = forest(analysis), analysis.settings.seed
    return analysis.result(
        "importance", lambda _, progress: permutation_importance(trained.get(span(progress, 0, 0)), seed, progress)
    )


def effect(analysis: Analysis, predictor: str) -> Result[Effect]:
    """On the risk by the middle one of the tabulated times."""
    trained, times = forest(analysis), tabulated_times(analysis)
    time = float(times[len(times) // 2])
    return analysis.result(
        f"effect of {predictor}",
        lambda cohort, progress: effect_of(trained.get(span(progress, 0, 0)), cohort.X[predictor], time, progress),
    )
