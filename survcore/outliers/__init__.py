"""Which records are impossible, and which outcomes are surprising."""

from survcore.outliers.findings import METHODS, Outliers, find_outliers
from survcore.outliers.published.dbht import Dbht, dbht
from survcore.outliers.published.other_methods import one_step_deletion
from survcore.outliers.ranking import Ranking, rank_patients, ranked_table
from survcore.outliers.values import ValueCheck, check_values

__all__ = [
    "METHODS",
    "Dbht",
    "Outliers",
    "Ranking",
    "ValueCheck",
    "check_values",
    "dbht",
    "find_outliers",
    "one_step_deletion",
    "rank_patients",
    "ranked_table",
]
