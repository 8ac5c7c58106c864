"""The Cox model with and without the patients excluded in outlier review."""

from survcore.regression.hazard_ratios import ExclusionComparison

__all__ = ["ExclusionComparison"]
