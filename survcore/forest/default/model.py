"""A default forest on arrays: a hazard for each cause, and the curves that follow."""

from functools import partial
from typing import NamedTuple

import numpy as np

from survcore.cohort.levels import SMALLEST_SHARED
from survcore.forest.default.cause import Blend, Cause
from survcore.forest.support import FollowUp
from survcore.forest.trees import Curves, Patients, Plan, Trees, in_blocks
from survcore.regression.additive import fit_to_features
from survcore.regression.features import Features
from survcore.runtime import Progress, require_memory, span
from survcore.stats.absolute_risk import Hazards, absolute_risk, limits_within, weighing_times
from survcore.stats.grouped_times import grouped_sets, parts_at_risk
from survcore.stats.kaplan_meier import MEDIAN_LEVEL
from survcore.stats.outcome import Outcome

N_FOLDS = 32
RISK_TIMES = 40  # quantiles of the event times that stand for them all in a risk score


def usual_trees(n_patients: int) -> int:
    return min(500, max(100, 10**6 // n_patients))


class DefaultModel(NamedTuple):
    """Patients are in their input order. Each lies in a fold, and is left out of trees and Cox model with that fold."""

    event: Cause
    competing: Cause | None
    training: Patients
    outcome: Outcome
    follow_up: FollowUp

    @classmethod
    def fit(
        cls, features: Features, values: np.ndarray, outcome: Outcome, plan: Plan, progress: Progress
    ) -> "DefaultModel":
        """`values` is features by patients."""
        require_memory(len(outcome) * (12 * len(plan.seeds) + 16 * len(values)), "This forest", "Use fewer trees.")
        training = Patients(np.ascontiguousarray(values.T), _deal_folds(outcome, plan.seeds[0]))
        competes = outcome.competing is not None and outcome.competing.any()
        parts = parts_at_risk(outcome, partial(_pilot_risk, features, values, span(progress, 0, 0)))
        fit = partial(Cause.fit, features, training, parts, plan)
        event = fit(outcome, span(progress, 0, 0.5 if competes else 1))
        other = fit(outcome.swapped(), span(progress, 0.5, 1)) if competes else None
        if other is not None and (outcome.ended & ~outcome.event).sum() < SMALLEST_SHARED:
            other = other._replace(blend=Blend(*map(np.zeros_like, other.blend)))  # effects would describe those few
        return cls(event, other, training, outcome, FollowUp.fit(values, outcome))

    @property
    def times(self) -> np.ndarray:
        own = self.event.baseline.times
        return own if self.competing is None else np.union1d(own, self.competing.baseline.times)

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

    def curves(self, times: np.ndarray, competing: bool, summarised: bool, patients: Patients) -> Curves:
        """Risks and medians are left empty unless `summarised`."""
        own, other = self._hazards(patients, competing)
        survival = 1 - absolute_risk(own, other, times)
        return Curves(survival, *(summaries(own, other) if summarised else np.empty((2, len(survival)))))

    def limits(self, times: np.ndarray, competing: bool, patients: Patients) -> np.ndarray:
        """Lower and upper, by patients, by times."""
        (own, other), (cause, rival) = self._hazards(patients, competing), self._causes(competing)
        margins = [cause.margins(patients, own, times)]
        if other is not None and rival is not None:
            margins.append(rival.margins(patients, other, times))
        return 1 - limits_within(own, other, margins, times)[:0:-1]

    def beside(self, references: np.ndarray, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
        """Each training patient's out-of-bag risk, and patients by `references`: theirs without that same fold."""
        folds = np.arange(len(self.event.parts.cox.betas) - 1)
        others = Patients(np.tile(self.training.values[references], (len(folds), 1)), folds.repeat(len(references)))

        def risks(patients: Patients, report: Progress) -> np.ndarray:
            blocks = in_blocks(self._risks, patients, 2 * len(self.trees.root), 1, report)
            return np.concatenate([block for _, block in blocks])

        by_fold = risks(others, span(progress, 0, 0.5)).reshape(len(folds), -1)
        return risks(self.training, span(progress, 0.5, 1)), by_fold[self.training.units]

    def use(self) -> np.ndarray:
        """How much each feature counts, roughly: its share of the splits plus its share of the Cox model."""
        n_features = self.training.values.shape[1]
        causes = [cause.parts for cause in (self.event, self.competing) if cause is not None]
        uses = [grove.trees.use(n_features) for parts in causes for grove in (parts.plain, parts.residual)]
        sample = self.training.values[:: 1 + len(self.outcome) // 2000].T
        uses += [2 * parts.cox.basis.effects(parts.cox.betas[-1], sample).var(axis=1) for parts in causes]
        return np.sum([use / max(use.sum(), 1e-300) for use in uses], axis=0)

    def _causes(self, competing: bool) -> tuple[Cause, Cause | None]:
        return (self.competing, self.event) if competing and self.competing else (self.event, self.competing)

    def _hazards(self, patients: Patients, competing: bool) -> tuple[Hazards, Hazards | None]:
        own, other = self._causes(competing)
        return own.hazards(patients), None if other is None else other.hazards(patients)

    def _risks(self, patients: Patients) -> np.ndarray:
        return summaries(*self._hazards(patients, False))[0]


def _pilot_risk(
    features: Features, values: np.ndarray, progress: Progress, outcome: Outcome, parts: np.ndarray
) -> np.ndarray:
    order, sets = grouped_sets(outcome, parts)
    fit = fit_to_features(features, values.take(order, axis=1), sets, progress, products=True).fit
    return fit.likelihood.risk[np.argsort(order)]


def _deal_folds(outcome: Outcome, seed: int) -> np.ndarray:
    """Folds are alike in outcomes, so that leaving one out does not move the whole cohort's curve."""
    rng, n = np.random.default_rng(seed), len(outcome)
    count = min(N_FOLDS, n)
    folds = np.empty(n, np.int64)
    deals = rng.random((n // count + 1, count)).argsort().ravel()[:n]
    folds[np.lexsort((rng.random(n), outcome.time, outcome.event, outcome.ended))] = deals
    return folds


def summaries(own: Hazards, other: Hazards | None) -> tuple[np.ndarray, np.ndarray]:
    """Risk scores and medians."""
    steps, levels = own.baseline
    quantiles = steps[((np.arange(RISK_TIMES) + 0.5) * len(steps) / RISK_TIMES).astype(int)]
    times = np.union1d(quantiles, own.ends if other is None else weighing_times(own, other))
    risk = absolute_risk(own, other, times)
    # Between two of these times, the hazard grows in step with the baseline; with two causes, the risk itself does.
    grown, half = (-np.log1p(-risk.clip(max=1 - 1e-15)), np.log(2)) if other is None else (risk, 0.5)
    after, rows = (1 - risk > MEDIAN_LEVEL).sum(axis=1), np.arange(len(risk))
    place, totals, grid = after.clip(max=len(times) - 1), np.c_[0 * rows, grown], np.r_[0, own.baseline.at(times)]
    low, high = totals[rows, place], totals[rows, place + 1]
    level = grid[place] + np.diff(grid)[place] * ((half - low) / (high - low).clip(1e-300)).clip(max=1 - 1e-9)
    median = steps[np.searchsorted(levels, level).clip(max=len(steps) - 1)]
    return risk[:, np.searchsorted(times, quantiles)].mean(axis=1), np.where(after < len(times), median, np.inf)
