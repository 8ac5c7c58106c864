"""Krętowska's aggregated curve, for a forest of either recipe.

The training patients of the leaf that a patient reaches in each tree are pooled. The aggregated curve is the
Kaplan-Meier curve of that pool or, with a competing event, Aalen and Johansen's. The published recipe predicts by it.
The default recipe refines it, and aggregates the half of its trees that were grown on the outcomes themselves.
"""

from typing import NamedTuple

import numpy as np

from survcore.forest.default.model import DefaultModel
from survcore.forest.published.model import Aggregated, PublishedModel
from survcore.forest.published.pooling import Pools, Steps
from survcore.forest.trees import Patients
from survcore.regression.features import without_gaps
from survcore.stats.kaplan_meier import Curve

MOST_POOLED = 1000  # patients of one group whose leaves are pooled


class Aggregation(NamedTuple):
    """A fitted model, with the follow-up that each of its leaves adds to a pool."""

    model: PublishedModel | DefaultModel
    pools: Pools
    equal_trees: bool  # otherwise each bootstrap copy counts once, as in the paper

    @classmethod
    def of(cls, model: PublishedModel | DefaultModel) -> "Aggregation":
        outcome = model.outcome
        if isinstance(model, PublishedModel):
            return cls(model, model.pools, bool((outcome.ended & ~outcome.event).any()))
        # A leaf with few events grows large, and would outweigh the others.
        return cls(model, Pools.of(model.trees, Steps.of(outcome[model.order]), True), True)

    def leaves(self, patients: Patients) -> np.ndarray:
        """Trees by patients, with −1 where a tree was grown on the patient."""
        return self.model.trees.leaves(patients._replace(values=without_gaps(patients.values)))

    def survival(self, leaves: np.ndarray, times: np.ndarray, competing: bool = False) -> np.ndarray:
        """One minus the absolute risk, by the columns of `leaves` and by times. An empty pool stands for the cohort."""
        return 1 - Aggregated(self.pools, self.model.outcome, leaves).incidence(times, competing)

    def curve(self, leaves: np.ndarray) -> Curve:
        """The aggregated curve of one pool, of all these leaves."""
        times = self.pools.times
        return Curve(times, self.survival(leaves.reshape(-1, 1), times)[0])

    def shares(self, leaves: np.ndarray) -> np.ndarray:
        """Each training patient's share of the pool of these leaves."""
        return self.model.trees.pooled_rows(leaves, self.model.order, self.equal_trees)

    def of_group(self, rows: np.ndarray) -> Curve:
        """The pool of the leaves that these training patients reach, each in the trees that left them out."""
        spaced = rows[:: 1 + len(rows) // MOST_POOLED]
        return self.curve(self.leaves(self.model.training.part(spaced)))
