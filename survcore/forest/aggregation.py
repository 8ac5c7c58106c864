"""Krętowska's aggregated curve, for a forest of either recipe.

The training patients of the leaf that a patient reaches in each tree are pooled. The aggregated curve is the
Kaplan-Meier curve of that pool or, with a competing event, Aalen and Johansen's. The published recipe predicts by it.
The default recipe refines it, and aggregates the half of its trees that were grown on the outcomes themselves.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from survcore.forest.default.model import DefaultModel
from survcore.forest.published.model import Aggregated, PublishedModel
from survcore.forest.published.pooling import Pools, Steps
from survcore.forest.trees import Patients
from survcore.regression.features import without_gaps
from survcore.runtime.display import Plotted
from survcore.stats.arrays import effective_number
from survcore.stats.kaplan_meier import Band, Curve, outcome_band

if TYPE_CHECKING:
    from survcore.forest.forest import Forest

MOST_POOLED = 1000  # patients of one group whose leaves are pooled


class Aggregation(NamedTuple):
    """A fitted model, with the follow-up that each of its leaves adds to a pool."""

    model: PublishedModel | DefaultModel
    pools: Pools
    equal_trees: bool  # otherwise each bootstrap copy counts once, as in the paper

    @classmethod
    def of(cls, forest: Forest) -> Aggregation:
        model = forest.model_
        if isinstance(model, PublishedModel):
            return cls(model, model.pools, forest.competes_)
        # A leaf with few events grows large, and would outweigh the others.
        return cls(model, Pools.of(model.trees, Steps.of(model.outcome[model.order]), True), True)

    def leaves(self, patients: Patients) -> np.ndarray:
        """Trees by patients, with −1 where a tree was grown on the patient."""
        return self.model.trees.leaves(patients._replace(values=without_gaps(patients.values)))

    def survival(self, leaves: np.ndarray, times: np.ndarray, competing: bool = False) -> np.ndarray:
        """One minus the absolute risk, by the columns of `leaves` and by times. An empty pool stands for the cohort."""
        return 1 - Aggregated(self.pools, self.model.outcome, leaves).incidence(times, competing)

    def curve(self, leaves: np.ndarray) -> Curve:
        """The aggregated curve of one pool, of all these leaves."""
        return Curve(self.pools.times, self.survival(leaves.reshape(-1, 1), self.pools.times)[0])

    def shares(self, leaves: np.ndarray) -> np.ndarray:
        """Each training patient's share of the pool of these leaves."""
        return self.model.trees.pooled_rows(leaves, self.model.order, self.equal_trees)

    def of_group(self, rows: np.ndarray) -> Curve:
        """The pool of the leaves that these training patients reach, each in the trees that left them out."""
        return self.curve(self.leaves(self.model.training.part(rows[:: 1 + len(rows) // MOST_POOLED])))


class PatientCurve(NamedTuple):
    """One patient's curves. Each is one minus an absolute risk."""

    band: Band  # the forest's prediction
    competing: Band | None  # the same for the competing event
    aggregated: Curve  # of the patient's pool, which the default recipe refines into `band`
    shares: np.ndarray  # each training patient's share of that pool, in input order

    @property
    def n_pooled(self) -> int:
        return int(np.count_nonzero(self.shares))

    @property
    def effective_patients(self) -> float:
        """How many equally weighted patients would make as steady a pool."""
        return float(effective_number(self.shares))


@dataclass(frozen=True, eq=False, repr=False)
class AggregatedCurves(Plotted):
    """What `survcore.aggregated_curves` gives. `patients` holds each one's curves, by name."""

    forest: Forest
    patients: dict[str, PatientCurve]

    drawn_by = "patient_curves:patients_figure"

    @property
    def heading(self) -> str:
        return f"{aggregated_name(self.forest)} of each patient, and the forest's prediction with 95% limits."

    @property
    def table(self) -> pd.DataFrame:
        rows = [
            (name, *values)
            for name, (band, _, aggregated, _) in self.patients.items()
            for values in zip(
                band.curve.times, aggregated.at(band.curve.times), *band.at(band.curve.times), strict=True
            )
        ]
        return pd.DataFrame(rows, columns=["patient", "time", "aggregated", "predicted", "lower", "upper"])


def aggregated_name(forest: Forest) -> str:
    return f"Aggregated {'Aalen-Johansen' if forest.competes_ else 'Kaplan-Meier'} curve"


def whole_cohort(forest: Forest, competing: bool = False) -> Band:
    """The cohort's own curve, from the same start as the forest's."""
    outcome = forest.model_.outcome
    return outcome_band(outcome.swapped() if competing else outcome, forest.start_)


def aggregated_curves(forest: Forest, X: pd.DataFrame, left_out: list[int] | None = None) -> AggregatedCurves:
    """Some patients' aggregated Kaplan-Meier curves, beside the forest's predictions for them.

    Parameters
    ----------
    forest : a fitted `DipolarForest`.
    X : the patients, who are named by its index.
    left_out : if they are training patients, their positions. Each is then predicted without their own outcome.

    Examples
    --------
    >>> cohort = survcore.load_sample("gbsg2")
    >>> forest = survcore.DipolarForest().fit(cohort.X, cohort.y)
    >>> list(survcore.aggregated_curves(forest, cohort.X[:2], [0, 1]).patients)
    ['Patient 0', 'Patient 1']

    References
    ----------
    Krętowska (2010), The Influence of Censoring for the Performance of Survival Tree Ensemble.
    """
    aggregation, everyone = Aggregation.of(forest), forest.patients(X)
    if left_out is not None:
        everyone = everyone._replace(units=forest.patients(None).part(np.array(left_out, int)).units)
    found = {}
    for row, name in enumerate(pd.DataFrame(X).index):
        patient = everyone.part(slice(row, row + 1))
        leaves = aggregation.leaves(patient)[:, 0]
        competing = _band(forest, patient, True) if forest.competes_ else None
        curves = _band(forest, patient, False), competing, aggregation.curve(leaves)
        found[f"Patient {name}"] = PatientCurve(*curves, aggregation.shares(leaves))
    return AggregatedCurves(forest, found)


def _band(forest: Forest, patient: Patients, competing: bool) -> Band:
    end = float(forest.model_.ends(patient)[0])
    times = forest.unique_times_[forest.unique_times_ <= end]
    survival, upper, lower = 1 - forest.model_.limits(patient, times, competing)[:, 0]
    if forest.outcome_.cluster is not None:  # the limits assume independent patients
        lower = upper = survival
    # No curve rises, so a later lower limit holds earlier too, and an earlier upper limit later.
    lower, upper = np.maximum.accumulate(lower[::-1])[::-1], np.minimum.accumulate(upper)
    return Band(Curve(times, survival), Curve(times, lower), Curve(times, upper), end, forest.start_)
