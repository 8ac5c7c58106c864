"""The dipolar survival forest."""

from survcore.forest.forest import Forest

__all__ = ["Forest"]
