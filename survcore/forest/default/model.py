"""A default forest on arrays: a hazard for each cause, and the curves that follow."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from survcore.cohort.levels import SMALLEST_SHARED
from survcore.forest.default.cause import Blend, Cause
from survcore.forest.support import FollowUp
from survcore.forest.trees import Patients, Plan, Trees, in_blocks
from survcore.regression.additive import fit_to_features
from survcore.regression.features import Features
from survcore.runtime import require_memory
from survcore.stats.absolute_risk import CauseHazards, Hazards
from survcore.stats.arrays import CACHED, chunks
from survcore.stats.grouped_times import grouped_sets, parts_at_risk
from survcore.stats.outcome import Outcome

N_FOLDS = 32


def usual_trees(n_patients: int) -> int:
    return min(500, max(100, 10**6 // n_patients))


@dataclass(frozen=True, eq=False)
class HazardModel:
    """A hazard for each cause, fitted or saved. A cause gives patients' `hazards`, and the `margins` of their logs."""

    event: Any
    competing: Any  # None if nothing competes

    @property
    def causes(self) -> list[Any]:
        return [self.event] if self.competing is None else [self.event, self.competing]

    @property
    def times(self) -> np.ndarray:
        """The times at which curves can step."""
        return np.unique(np.concatenate([cause.baseline.times for cause in self.causes]))

    def prognosis(self, patients: Patients) -> CauseHazards:
        return CauseHazards(*(cause.hazards(patients) for cause in self.causes))

    def limits(
        self, patients: Patients, times: np.ndarray, competing: bool = False, given: float | None = None
    ) -> np.ndarray:
        """The risk of either cause, and its lower and upper 95% limits, by patients, by times."""
        causes = self.causes[::-1] if competing else self.causes
        hazards = [cause.hazards(patients) for cause in causes]
        margins = [cause.margins(patients, own, times, given) for cause, own in zip(causes, hazards, strict=True)]
        return CauseHazards(*hazards).limits(margins, times, given)


@dataclass(frozen=True, eq=False)
class DefaultModel(HazardModel):
    """Patients are in their input order. Each lies in a fold, and is left out of trees and Cox model with that fold."""

    event: Cause
    competing: Cause | None
    training: Patients
    outcome: Outcome

    @classmethod
    def fit(cls, features: Features, values: np.ndarray, outcome: Outcome, plan: Plan) -> "DefaultModel":
        """`values` is features by patients."""
        require_memory(len(outcome) * (12 * len(plan.seeds) + 16 * len(values)), "This forest", "Use fewer trees.")
        training = Patients(np.ascontiguousarray(values.T), _deal_folds(outcome, plan.seeds[0]))
        n_competing = outcome.swapped().event.sum()
        parts = parts_at_risk(outcome, partial(_pilot_risk, features, values))
        fit = partial(Cause.fit, features, training, parts, plan)
        event = fit(outcome)
        other = fit(outcome.swapped()) if n_competing else None
        if other is not None and n_competing < SMALLEST_SHARED:
            # Any effects would describe those few.
            other = other._replace(blend=Blend(*map(np.zeros_like, other.blend)), held_out=0 * other.held_out)
        return cls(event, other, training, outcome)

    @cached_property
    def follow_up(self) -> FollowUp:
        return FollowUp.fit(np.ascontiguousarray(self.training.values.T), self.outcome)

    def out_of_bag(self) -> list[CauseHazards]:
        """The training patients' hazards, which fitting has already found, in blocks."""
        blocks = chunks(len(self.outcome), 30, cells=CACHED)
        return [
            CauseHazards(*(Hazards(cause.baseline, cause.ends, cause.held_out[rows]) for cause in self.causes))
            for rows in blocks
        ]

    @property
    def trees(self) -> Trees:
        """Those whose leaves hold patients of like risk."""
        return self.event.parts.plain.trees

    @property
    def order(self) -> np.ndarray:
        return self.event.order

    @property
    def min_events(self) -> int:
        return self.event.min_events

    def ends(self, patients: Patients) -> np.ndarray:
        """The time after which too few similar patients were followed for each patient's curve to be shown."""
        return self.follow_up.of(patients.values)

    def beside(self, references: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each training patient's out-of-bag risk, and patients by `references`: theirs without that same fold."""
        folds = np.arange(len(self.event.parts.cox.betas) - 1)
        others = Patients(np.tile(self.training.values[references], (len(folds), 1)), folds.repeat(len(references)))

        def risks(patients: Patients) -> np.ndarray:
            blocks = in_blocks(self.prognosis, patients, 2 * len(self.trees.root), 1)
            return np.concatenate([block.summaries()[:, 0] for block in blocks])

        by_fold = risks(others).reshape(len(folds), -1)
        return risks(self.training), by_fold[self.training.units]

    def use(self) -> np.ndarray:
        """How much each feature counts, roughly: its share of the splits plus its share of the Cox model."""
        n_features = self.training.values.shape[1]
        causes = [cause.parts for cause in self.causes]
        uses = [grove.trees.use(n_features) for parts in causes for grove in (parts.plain, parts.residual)]
        sample = self.training.values[:: 1 + len(self.outcome) // 2000]
        uses += [2 * parts.cox.effects(sample).var(axis=0) for parts in causes]
        return np.sum([use / max(use.sum(), 1e-300) for use in uses], axis=0)


def _pilot_risk(features: Features, values: np.ndarray, outcome: Outcome, parts: np.ndarray) -> np.ndarray:
    order, sets = grouped_sets(outcome, parts)
    fit = fit_to_features(features, values.take(order, axis=1), sets, products=True).fit
    return fit.likelihood.risk[np.argsort(order)]


def _deal_folds(outcome: Outcome, seed: int) -> np.ndarray:
    """Folds are alike in outcomes, so that leaving one out does not move the whole cohort's curve."""
    rng, n = np.random.default_rng(seed), len(outcome)
    count = min(N_FOLDS, n)
    folds = np.empty(n, np.int64)
    deals = rng.random((n // count + 1, count)).argsort().ravel()[:n]
    folds[np.lexsort((rng.random(n), outcome.time, outcome.event, outcome.ended))] = deals
    return folds
