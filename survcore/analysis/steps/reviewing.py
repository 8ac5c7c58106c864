"""What the review's decisions do."""

import numpy as np

from survcore.analysis.analysis import Analysis
from survcore.regression import ratios as cox
from survcore.regression.exclusions import ExclusionComparison
from survcore.runtime import Progress, Result, span


def exclusion_comparison(analysis: Analysis) -> Result[ExclusionComparison]:
    cohort, excluded = analysis.cohort, analysis.excluded_ids
    everyone = analysis.results.of("everyone", None, lambda progress: cox.hazard_ratios(cohort.X, cohort.y, progress))

    def compute(progress: Progress) -> ExclusionComparison:
        before, rest = everyone.get(span(progress, 0, 0.5)), cohort.subset(~np.isin(cohort.ids, list(excluded)))
        return ExclusionComparison(before, cox.hazard_ratios(rest.X, rest.y, span(progress, 0.5, 1)))

    return analysis.results.of("exclusions", excluded, compute)
