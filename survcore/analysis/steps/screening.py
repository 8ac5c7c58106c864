"""Outlier review. It is always of the whole cohort, so that an exclusion can be undone."""

import pandas as pd

from survcore.analysis import correction
from survcore.analysis.analysis import Analysis
from survcore.analysis.steps.modelling import hazard_ratios
from survcore.outliers import Dbht, Outliers, Ranking, ValueCheck, check_values, dbht
from survcore.outliers.published.other_methods import OtherMethods, other_methods
from survcore.outliers.ranking import rank_checked
from survcore.regression.hazard_ratios import ExclusionComparison, HazardRatios
from survcore.runtime import InputError, Progress, Result, span
from survcore.stats.outcome import Outcome


def value_check(analysis: Analysis) -> Result[ValueCheck]:
    X, ranges = analysis.cohort.X, analysis.settings.allowed_ranges
    return analysis.results.of("values", lambda progress: check_values(X, ranges, progress))


def impossible_values(analysis: Analysis) -> Result[pd.DataFrame]:
    """The values that look wrong, with the columns row, column, value, reason and suggestion."""
    check = value_check(analysis)
    return analysis.results.of("wrong values", lambda progress: check.get(progress).wrong.drop(columns="chance"))


def outlier_ranking(analysis: Analysis) -> Result[Ranking]:
    cohort, check = analysis.cohort, value_check(analysis)

    def compute(progress: Progress) -> Ranking:
        outcome = Outcome.of(cohort.y)  # each record counts once, whatever its sampling weight
        return rank_checked(cohort.X, outcome, check.get(span(progress, 0, 0.1)), span(progress, 0.1, 1))

    return analysis.results.of("outlier ranking", compute)


def dual_bootstrap(analysis: Analysis) -> Result[Dbht]:
    cohort, draws, seed = analysis.cohort, analysis.settings.n_bootstrap, analysis.settings.seed
    return analysis.results.of("dbht", lambda progress: dbht(cohort.X, cohort.y, draws, -1, seed, progress))


def _other_methods(analysis: Analysis) -> Result[OtherMethods]:
    cohort = analysis.cohort
    return analysis.results.of("published methods", lambda progress: other_methods(cohort.X, cohort.y, -1, progress))


def outliers(analysis: Analysis) -> Result[Outliers]:
    """The ranking, with all the published methods beside it."""
    ranking, test, others = outlier_ranking(analysis), dual_bootstrap(analysis), _other_methods(analysis)

    def compute(progress: Progress) -> Outliers:
        first = ranking.get(span(progress, 0, 0.1))
        return Outliers.of(first, test.get(span(progress, 0.1, 0.65)), others.get(span(progress, 0.65, 1)))

    return analysis.results.of("outliers", compute)


def exclusion_comparison(analysis: Analysis) -> Result[ExclusionComparison]:
    """Both are the model of the Hazard ratios page, with its settings."""
    before, after = (hazard_ratios(analysis.variant(apply_exclusions=applied)) for applied in (False, True))

    def compute(progress: Progress) -> ExclusionComparison:
        return ExclusionComparison(before.get(span(progress, 0, 0.5)), after.get(span(progress, 0.5, 1)))

    return analysis.results.of("exclusions", compute)


def changes(before: Analysis, after: Analysis) -> Result[correction.Changes]:
    old, new = before.records, after.records
    return after.results.of("changes", lambda _: correction.changes(old, new))


def ratios_before_and_after(before: Analysis, after: Analysis) -> Result[tuple[HazardRatios, ...]]:
    """Empty if either cohort has no model."""
    old, new = hazard_ratios(before), hazard_ratios(after)

    def compute(progress: Progress) -> tuple[HazardRatios, ...]:
        try:
            return old.get(span(progress, 0, 0.5)), new.get(span(progress, 0.5, 1))
        except InputError:
            return ()

    return after.results.of("ratios before and after", compute)
