"""The forest, and what it makes of its own patients."""

from functools import partial

import numpy as np

from survcore.analysis.analysis import Analysis
from survcore.analysis.steps.describing import tabulated_times
from survcore.forest import Forest
from survcore.forest.importance import Importance, permutation_importance
from survcore.forest.partial_dependence import Effect, partial_dependence
from survcore.runtime import Result


def forest(analysis: Analysis) -> Result[Forest]:
    settings = analysis.settings
    untrained = partial(Forest, settings.n_trees, recipe=settings.recipe, random_state=settings.seed)
    # The forest itself says why it cannot take sampling weights.
    return analysis.result("forest", lambda cohort: untrained().fit(cohort.X, cohort.outcome), weighted=True)


def out_of_bag(analysis: Analysis) -> Result[np.ndarray]:
    """The training patients' risk scores."""
    return analysis.results.call("out of bag", Forest.oob_risk, forest(analysis))


def importance(analysis: Analysis) -> Result[Importance]:
    return analysis.results.call("importance", permutation_importance, forest(analysis), analysis.settings.seed)


def effect(analysis: Analysis, predictor: str) -> Result[Effect]:
    """On the risk by the middle one of the tabulated times."""
    times = tabulated_times(analysis)
    time = float(times[len(times) // 2])
    return analysis.results.call(f"effect of {predictor}", partial_dependence, forest(analysis), predictor, time)
