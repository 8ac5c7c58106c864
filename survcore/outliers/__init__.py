"""Which patients the Cox model cannot account for."""

from survcore.outliers.dual_bootstrap import Dbht, dbht

__all__ = ["Dbht", "dbht"]
