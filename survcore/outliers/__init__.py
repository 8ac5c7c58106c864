"""Which patients the Cox model cannot account for."""

from survcore.outliers.deletion import one_step_deletion
from survcore.outliers.dual_bootstrap import Dbht, dbht
from survcore.outliers.findings import METHODS, Outliers, find_outliers
from survcore.outliers.reasons import ranked_table

__all__ = ["METHODS", "Dbht", "Outliers", "dbht", "find_outliers", "one_step_deletion", "ranked_table"]
