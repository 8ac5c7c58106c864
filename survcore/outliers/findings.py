"""Every method's verdict on every patient."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd
from numpy.typing import ArrayLike

from survcore.outliers.published.dbht import Dbht, dbht
from survcore.outliers.published.other_methods import OtherMethods, other_methods
from survcore.outliers.ranking import Ranking, rank_patients
from survcore.outliers.values import Ranges
from survcore.runtime import Progress, computation
from survcore.stats.outcome import OutcomeLike

METHODS = {
    "combined": "Combined score",
    "dbht": "DBHT",
    "bht": "BHT",
    "osd": "One-step deletion",
    "martingale": "Martingale residual",
    "deviance": "Deviance residual",
    "likelihood_displacement": "Likelihood displacement",
    "dfbeta": "DFBETA",
}


@dataclass(frozen=True, eq=False, repr=False)
class Outliers(Ranking):
    """The result of `find_outliers`: a `Ranking`, with the published methods beside it.

    Attributes
    ----------
    table : a row for each patient, in input order, with the columns of `Dbht.table` and `Ranking.table`, and
        martingale, deviance : signed residuals, positive for an event that came early.
        likelihood_displacement, dfbeta : sizes of influence.
        osd_rank : the step at which one-step deletion removed the patient; NaN after the first ten.
    dbht : the test's own result, with the samples for the histograms.
    ph_warning : a sentence, if the published methods' Cox model fails the test of proportional hazards.
    notes : sentences on how that model was fitted, and on the shortcuts taken in a large cohort.
    """

    dbht: Dbht
    ph_warning: str | None
    notes: tuple[str, ...]

    @classmethod
    def of(cls, ranking: Ranking, test: Dbht, others: OtherMethods) -> "Outliers":
        table, notes = test.table.join([others.table, ranking.table]), test.notes + others.approximations
        return cls(table, ranking.values, ranking.similar, test, others.ph_warning, ranking.values.notes + notes)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A column for each of `METHODS`; higher is more outlying."""
        table = self.table
        derived = {"dbht": -table["dbht_rank"], "bht": -table["bht_p"], "osd": -table["osd_rank"]}
        sizes = {name: table[name].abs() for name in ("martingale", "deviance")}
        return table.assign(**derived, **sizes)[list(METHODS)]

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """A column for each of `METHODS`; 1 is the most outlying, and tied patients share their best rank."""
        return self.scores.rank(method="min", ascending=False)


@computation
def find_outliers(
    X: pd.DataFrame | ArrayLike,
    y: OutcomeLike,
    n_bootstrap: int | None = None,
    n_jobs: int | None = -1,
    random_state: int | None = 0,
    progress: Progress | None = None,
    ranges: Ranges | None = None,
) -> Outliers:
    """Rank patients as `rank_patients` does, and by the seven methods that DBHT's paper compares.

    Parameters
    ----------
    X, y : the predictors and the outcome, a row for each patient.
    n_bootstrap, random_state : as in `dbht`. Only DBHT and BHT depend on them.
    ranges : the allowed values of some columns, as in `check_values`.

    References
    ----------
    Pinto, Carvalho and Vinga (2015). Outlier detection in Cox proportional hazards models based on the concordance
    c-index. Machine Learning, Optimization, and Big Data.

    Examples
    --------
    >>> cohort = survcore.load_sample("gbsg2")
    >>> survcore.find_outliers(cohort.X, cohort.y).ranks
    """
    test = dbht(X, y, n_bootstrap, n_jobs, random_state)
    others = other_methods(X, y, n_jobs)
    return Outliers.of(rank_patients(X, y, ranges), test, others)
