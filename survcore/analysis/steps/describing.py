"""Follow-up, groups and hazard ratios."""

import numpy as np
import pandas as pd

from survcore.analysis.analysis import Analysis
from survcore.describe import censoring, groups
from survcore.describe.baseline import baseline_table
from survcore.forest import predictions
from survcore.regression import ratios as cox
from survcore.runtime import Result


def follow_up(analysis: Analysis) -> Result[censoring.CensoringSummary]:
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
        "hazard ratios", None, lambda cohort, progress: cox.hazard_ratios(cohort.X, cohort.y, progress=progress)
    )
