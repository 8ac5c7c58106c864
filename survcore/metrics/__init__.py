"""Curves and outcomes in, numbers out."""

from survcore.metrics.variation import ExplainedVariation, explained_variation

__all__ = ["ExplainedVariation", "explained_variation"]
