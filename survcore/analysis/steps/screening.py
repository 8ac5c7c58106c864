"""The search for outliers."""

from survcore.analysis.analysis import Analysis
from survcore.outliers import Outliers, find_outliers
from survcore.runtime import Result


def outliers(analysis: Analysis) -> Result[Outliers]:
    """Always of the whole cohort, so that an exclusion can be undone."""
    cohort, draws, seed = analysis.cohort, analysis.settings.n_bootstrap, analysis.settings.seed
    return analysis.results.of(
        "outliers",
        (draws, seed),
        lambda progress: find_outliers(cohort.X, cohort.y, n_bootstrap=draws, random_state=seed, progress=progress),
    )
