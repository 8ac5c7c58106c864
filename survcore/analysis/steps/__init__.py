"""The results of an analysis. Each function returns at once; `.get()` on what it returns does the work, once."""

from survcore.analysis.steps.describing import (
    baseline,
    censoring_dependence,
    comparison,
    follow_up,
    subgroups,
    tabulated_times,
)
from survcore.analysis.steps.modelling import hazard_ratios, ratios_over_time, side_by_side
from survcore.analysis.steps.predicting import (
    calculator,
    matched_patients,
    matching,
    new_patients,
    new_predictions,
    scorable_patients,
)
from survcore.analysis.steps.scoring import (
    accuracy,
    model_file,
    new_censoring_dependence,
    own_risks,
    ranking,
    risk_columns,
    risk_groups,
    validated_calculator,
    validation,
)
from survcore.analysis.steps.screening import (
    dual_bootstrap,
    exclusion_comparison,
    impossible_values,
    outlier_ranking,
    outliers,
    value_check,
)
from survcore.analysis.steps.training import effect, forest, importance, out_of_bag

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
