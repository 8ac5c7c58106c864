"""Outlier review. It is always of the whole cohort, so that an exclusion can be undone."""

import pandas as pd

from survcore.analysis import correction
from survcore.analysis.analysis import Analysis
from survcore.analysis.steps.modelling import hazard_ratios
from survcore.outliers import Dbht, Outliers, Ranking, ValueCheck, check_values, dbht
from survcore.outliers.published.other_methods import other_methods
from survcore.outliers.ranking import rank_checked
from survcore.regression.before_and_after import ExclusionComparison
from survcore.regression.hazard_ratios import HazardRatios
from survcore.runtime import InputError, Result
from survcore.stats.outcome import Outcome


def value_check(analysis: Analysis) -> Result[ValueCheck]:
    return analysis.results.call("values", check_values, analysis.cohort.X, analysis.settings.allowed_ranges)


def impossible_values(analysis: Analysis) -> Result[pd.DataFrame]:
    """The values that look wrong, with the columns row, column, value, reason and suggestion."""
    return analysis.results.call(
        "wrong values", lambda check: check.wrong.drop(columns="chance"), value_check(analysis)
    )


def outlier_ranking(analysis: Analysis) -> Result[Ranking]:
    cohort, check = analysis.cohort, value_check(analysis)

    def compute() -> Ranking:
        outcome = Outcome.of(cohort.y)  # each record counts once, whatever its sampling weight
        return rank_checked(cohort.X, outcome, check.get())

    return analysis.results.of("outlier ranking", compute)


def dual_bootstrap(analysis: Analysis) -> Result[Dbht]:
    cohort, settings = analysis.cohort, analysis.settings
    return analysis.results.call("dbht", dbht, cohort.X, cohort.y, settings.n_bootstrap, -1, settings.seed)


def outliers(analysis: Analysis) -> Result[Outliers]:
    """The ranking, with all the published methods beside it."""
    others = analysis.results.call("published methods", other_methods, analysis.cohort.X, analysis.cohort.y, -1)
    return analysis.results.call("outliers", Outliers.of, outlier_ranking(analysis), dual_bootstrap(analysis), others)


def exclusion_comparison(analysis: Analysis) -> Result[ExclusionComparison]:
    """Both are the model of the Hazard ratios page, with its settings."""
    ratios = (hazard_ratios(analysis.variant(apply_exclusions=applied)) for applied in (False, True))
    return analysis.results.call("exclusions", ExclusionComparison, *ratios)


def changes(before: Analysis, after: Analysis) -> Result[correction.Changes]:
    return after.results.call("changes", correction.changes, before.records, after.records)


def ratios_before_and_after(before: Analysis, after: Analysis) -> Result[tuple[HazardRatios, ...]]:
    """Empty if either cohort has no model."""
    old, new = hazard_ratios(before), hazard_ratios(after)

    def compute() -> tuple[HazardRatios, ...]:
        try:
            return old.get(), new.get()
        except InputError:
            return ()

    return after.results.of("ratios before and after", compute)
