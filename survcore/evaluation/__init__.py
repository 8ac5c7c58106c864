"""Describes cohorts, and scores models on patients they were not fitted to."""

from survcore.evaluation.scores import Evaluation, evaluate

__all__ = ["Evaluation", "evaluate"]
