"""The forest, and what it makes of its own patients."""

from collections.abc import Callable
from functools import partial

import numpy as np

from survcore.analysis.analysis import Analysis
from survcore.analysis.steps.describing import tabulated_times
from survcore.forest import Forest
from survcore.forest.importance import Importance, permutation_importance
from survcore.forest.partial_dependence import Effect, partial_dependence
from survcore.runtime import Result, span
from survcore.runtime.results import Value


def forest(analysis: Analysis) -> Result[Forest]:
    settings = analysis.settings
    untrained = partial(Forest, settings.n_trees, recipe=settings.recipe, random_state=settings.seed)
    # The forest itself says why it cannot take sampling weights.
    return analysis.result(
        "forest", lambda cohort, progress: untrained().fit(cohort.X, cohort.outcome, progress), weighted=True
    )


def _of_forest(analysis: Analysis, name: str, function: Callable[..., Value], *arguments: object) -> Result[Value]:
    """A result of the trained forest."""
    trained = forest(analysis)
    return analysis.result(
        name, lambda _, progress: function(trained.get(span(progress, 0, 0)), *arguments, progress), weighted=True
    )


def out_of_bag(analysis: Analysis) -> Result[np.ndarray]:
    """The training patients' risk scores."""
    return _of_forest(analysis, "out of bag", Forest.oob_risk)


def importance(analysis: Analysis) -> Result[Importance]:
    return _of_forest(analysis, "importance", permutation_importance, analysis.settings.seed)


def effect(analysis: Analysis, predictor: str) -> Result[Effect]:
    """On the risk by the middle one of the tabulated times."""
    times = tabulated_times(analysis)
    return _of_forest(analysis, f"effect of {predictor}", partial_dependence, predictor, float(times[len(times) // 2]))
