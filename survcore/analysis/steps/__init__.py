"""The results of an analysis. Each function returns at once; `.get()` on what it returns does the work, once."""

from survcore.analysis.steps.describing import (
    baseline,
    censoring_dependence,
    comparison,
    follow_up,
    hazard_ratios,
    ratios_over_time,
    side_by_side,
    subgroups,
    tabulated_times,
)
from survcore.analysis.steps.handing_over import model_file, validated_calculator
from survcore.analysis.steps.predicting import (
    calculator,
    matched_patients,
    matching,
    new_patients,
    new_predictions,
    scorable_patients,
)
from survcore.analysis.steps.reviewing import exclusion_comparison
from survcore.analysis.steps.scoring import accuracy, new_censoring_dependence, ranking, risk_groups
from survcore.analysis.steps.screening import dual_bootstrap, impossible_values, outlier_ranking, outliers, value_check
from survcore.analysis.steps.training import effect, forest, importance, out_of_bag
from survcore.analysis.steps.validating import own_risks, risk_columns, validation

__all__ = [
    "accuracy",
    "baseline",
    "calculator",
    "censoring_dependence",
    "comparison",
    "dual_bootstrap",
    "effect",
    "exclusion_comparison",
    "follow_up",
    "forest",
    "hazard_ratios",
    "importance",
    "impossible_values",
    "matched_patients",
    "matching",
    "model_file",
    "new_censoring_dependence",
    "new_patients",
    "new_predictions",
    "out_of_bag",
    "outlier_ranking",
    "outliers",
    "own_risks",
    "ranking",
    "ratios_over_time",
    "risk_columns",
    "risk_groups",
    "scorable_patients",
    "side_by_side",
    "subgroups",
    "tabulated_times",
    "validated_calculator",
    "validation",
    "value_check",
]
