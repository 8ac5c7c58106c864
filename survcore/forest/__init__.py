"""The dipolar survival forest."""

from survcore.forest.estimator import DipolarForest

__all__ = ["DipolarForest"]
