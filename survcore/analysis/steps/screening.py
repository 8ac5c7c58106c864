"""The search for outliers."""

import pandas as pd

from survcore.analysis.analysis import Analysis
from survcore.analysis.settings.screening import read_range
from survcore.outliers import Outliers, find_outliers
from survcore.outliers.values import Ranges, ValueCheck, check_values
from survcore.runtime import Result


def allowed_ranges(analysis: Analysis) -> Ranges:
    return dict(map(read_range, analysis.settings.allowed_ranges))


def value_check(analysis: Analysis) -> Result[ValueCheck]:
    X, ranges = analysis.cohort.X, allowed_ranges(analysis)
    return analysis.results.of("values", tuple(ranges.items()), lambda progress: check_values(X, ranges, progress))


def impossible_values(analysis: Analysis) -> Result[pd.DataFrame]:
    """The values that look wrong, with the columns row, column, value, reason and suggestion."""
    check = value_check(analysis)
    return analysis.results.of("wrong values", check, lambda progress: check.get(progress).wrong.drop(columns="chance"))


def outliers(analysis: Analysis) -> Result[Outliers]:
    """Always of the whole cohort, so that an exclusion can be undone."""
    cohort, draws, seed = analysis.cohort, analysis.settings.n_bootstrap, analysis.settings.seed
    return analysis.results.of(
        "outliers",
        (draws, seed),
        lambda progress: find_outliers(cohort.X, cohort.y, n_bootstrap=draws, random_state=seed, progress=progress),
    )
