"""The results of an analysis. Each function returns at once; `.get()` on what it returns does the work, once."""

from survcore.analysis.steps.describing import (
    baseline,
    censoring_dependence,
    comparison,
    follow_up,
    hazard_ratios,
    tabulated_times,
)
from survcore.analysis.steps.handing_over import validated_calculator
from survcore.analysis.steps.predicting import calculator, new_patients, new_predictions
from survcore.analysis.steps.reviewing import exclusion_comparison
from survcore.analysis.steps.scoring import accuracy, ranking, risk_groups
from survcore.analysis.steps.screening import dual_bootstrap, outlier_ranking, outliers
from survcore.analysis.steps.training import forest, importance, out_of_bag
from survcore.analysis.steps.validating import validation

__all__ = [
    "accuracy",
    "baseline",
    "calculator",
    "censoring_dependence",
    "comparison",
    "dual_bootstrap",
    "exclusion_comparison",
    "follow_up",
    "forest",
    "hazard_ratios",
    "importance",
    "new_patients",
    "new_predictions",
    "out_of_bag",
    "outlier_ranking",
    "outliers",
    "ranking",
    "risk_groups",
    "tabulated_times",
    "validated_calculator",
    "validation",
]
