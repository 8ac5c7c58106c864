"""Survival analysis with dipolar forests, explained variation and outlier review."""

from importlib import import_module
from typing import Any

__version__ = "0.4.0"

# Names load on first use, so that the dashboard and the command line start quickly.
_HOMES = {
    "AdditiveCoxModel": "estimators",
    "Analysis": "analysis",
    "Cancelled": "runtime",
    "Cohort": "cohort",
    "CoxModel": "estimators",
    "DipolarForest": "estimators",
    "InputError": "runtime",
    "Settings": "analysis",
    "aggregated_curves": "forest.aggregation",
    "compare_treatments": "describe.treatments",
    "added_value": "validation.marker",
    "best_cut": "validation.marker",
    "correct_analysis": "analysis.correction",
    "check_values": "outliers",
    "dbht": "outliers",
    "evaluate": "validation.scores",
    "explained_variation": "validation.explained_variation",
    "find_outliers": "outliers",
    "hazard_ratios": "regression.hazard_ratios",
    "kaplan_meier": "describe.groups",
    "load": "importer",
    "load_sample": "importer",
    "make_calculator": "report.sections.nomogram",
    "make_query_list": "report.queries",
    "make_report": "report.contents",
    "make_word": "report.contents",
    "make_workbook": "report.contents",
    "nomogram": "calculator.points",
    "one_step_deletion": "outliers",
    "rank_patients": "outliers",
    "open_analysis": "analysis.storage",
    "open_choices": "analysis.choices_file",
    "open_model": "calculator.model_file",
    "outcome": "stats.outcome",
    "partial_dependence": "forest.partial_dependence",
    "permutation_importance": "forest.importance",
    "restricted_mean": "describe.rmst",
    "save_analysis": "analysis.storage",
    "save_model": "calculator.model_file",
    "table_one": "describe.table_one",
    "time_ratios": "regression.time_ratios",
    "univariable_ratios": "regression.hazard_ratios",
    "validate": "validation.at_time",
    "write_choices": "analysis.choices_file",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'survcore' has no attribute {name!r}")
    return getattr(import_module(f"survcore.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
