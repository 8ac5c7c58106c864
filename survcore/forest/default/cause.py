"""The default forest's hazard for one cause, and how much each of its parts counts."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from survcore.cohort.levels import SMALLEST_SHARED
from survcore.forest.default.grove import Explained, Grove
from survcore.forest.default.growth import MAX_INTERVALS, CountedSample, Rules
from survcore.forest.default.uncertainty import Uncertainty, steepness
from survcore.forest.trees import Patients, Plan, in_blocks
from survcore.regression.additive import Basis, TimeIntervals, fit_to_features, spline_shapes
from survcore.regression.features import Features, without_gaps
from survcore.stats.absolute_risk import Hazards
from survcore.stats.cox import Baseline, Likelihood
from survcore.stats.grouped_times import grouped_sets
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import RiskSets, curve_start
from survcore.stats.smooth_baseline import SmoothBaseline

# The parts: the Cox model, the plain grove, the grove on what the Cox model leaves, and each grove's change over time.
USUAL = np.array([0.4, 0.7, 0.15, 0.5, 0.2])
DEVIATION = np.array([0.1, 0.1, 0.5, 0.3, 0.5])
TRADE = np.array([0.35, -0.35, 0.0, 0.0, 0.0])  # the first two see much the same, so one gains what the other loses
LEAST = np.array([0.02, 0.02, 0.0, 0.0, 0.0])  # so that patients can always be ranked
MAX_STEPS = 8
EVENTS_PER_INTERVAL = 6
MAX_LEAVES = 256  # roughly; it bounds the time and memory of a large cohort
# The plain grove draws broad, oblique cuts. The other looks for what is left, one feature at a time.
PLAIN = Rules(candidates=5, min_events=12, min_patients=SMALLEST_SHARED, width=8, ridge=100.0, cuts=1)
RESIDUAL = Rules(candidates=3, min_events=16, min_patients=SMALLEST_SHARED, width=1, ridge=10.0, cuts=2)


class Blend(NamedTuple):
    """A row for each fold, learned without it, and a last row learned from everyone."""

    weights: np.ndarray  # by part
    levels: np.ndarray  # by interval: added to the log hazard

    @classmethod
    def fit(cls, parts: np.ndarray, observed: np.ndarray, expected: np.ndarray, folds: np.ndarray) -> "Blend":
        """Poisson regression with a normal prior and no negative weight.

        `parts` is parts by intervals by patients. The events are patients by intervals.
        """
        observed, expected = (np.ascontiguousarray(events.T, np.float32) for events in (observed, expected))
        precision = np.linalg.inv(np.diag(DEVIATION**2) + np.outer(TRADE, TRADE))
        weights, events, flat = USUAL, observed.sum(axis=1), parts.reshape(len(parts), -1)
        seen = flat @ observed.ravel()
        for count in range(MAX_STEPS):
            fitted = expected * np.exp(weights.astype(np.float32) @ flat).reshape(expected.shape)
            scale = events / fitted.sum(axis=1).clip(1e-30)
            fitted *= scale[:, None]
            weighted = parts * fitted
            means = weighted.sum(axis=2) / events
            information = weighted.reshape(flat.shape) @ flat.T - (means * events) @ means.T + precision
            step = np.linalg.solve(information, seen - means @ events - precision @ (weights - USUAL))
            if (weights + step < LEAST).any():
                step = LEAST + nearest_not_negative(weights + step - LEAST, information) - weights
            if step @ information @ step < 0.05 or count == MAX_STEPS - 1:
                break
            weights = weights + step / max(1, 2 * np.abs(step).max())

        residual = observed - fitted
        scores = np.einsum("jki,ki->ji", parts, residual) - means @ residual
        by_fold = np.array([np.bincount(folds, each, folds.max() + 2) for each in scores]).T
        free = weights > LEAST + 1e-9
        change = np.zeros(by_fold.shape)
        change[:, free] = -by_fold[:, free] @ np.linalg.inv(information[free][:, free])
        change = np.maximum(change, LEAST - weights)
        return cls(weights + change, np.log(scale) - change @ means)

    def log_ratios(self, parts: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """Patients by intervals."""
        return np.einsum("jki,ij->ik", parts, self.weights[folds]) + self.levels[folds]


def nearest_not_negative(point: np.ndarray, metric: np.ndarray) -> np.ndarray:
    """The x with nothing negative that minimises (x − point)' metric (x − point).

    Every set of coordinates is tried at zero. SciPy's solver would add 0.1 seconds of importing to each report.
    """
    free = np.array(list(product([0, 1], repeat=len(point))))
    systems = np.where(free[:, :, None] & free[:, None], metric, np.eye(len(point)))
    tried = np.linalg.solve(systems, (free * (metric @ point))[:, :, None])[:, :, 0].clip(0)
    return tried[np.einsum("ij,jk,ik->i", tried - point, metric, tried - point).argmin()]


class Cox(NamedTuple):
    """The additive Cox model, with any clear interactions."""

    basis: Basis
    betas: np.ndarray  # its coefficients without each fold, and then with everyone
    centre: np.ndarray
    covariance: np.ndarray
    roughness: float  # the variance of the log hazard ratio that lies in the two finest terms of each spline

    @classmethod
    def fit(cls, features: Features, values: np.ndarray, sets: RiskSets, folds: np.ndarray) -> tuple["Cox", Explained]:
        basis, columns, fit = fit_to_features(features, values, sets, products=True)
        moves = fit.influence(columns) @ np.eye(folds.max() + 2, dtype=np.float32)[folds]
        risk = (fit.likelihood.risk - fit.beta @ fit.centre).astype(np.float32)
        explained = Explained(risk, moves.T[:-1] @ columns - (fit.centre @ moves)[:-1, None])
        finest = basis.spline_terms[:, -2:].ravel()
        betas, roughness = (fit.beta - moves.T).astype(np.float32), (fit.beta[finest] @ columns[finest]).var()
        return cls(basis, betas, fit.centre, fit.covariance, float(roughness)), explained

    def risk(self, patients: Patients) -> np.ndarray:
        return np.einsum("ji,ij->i", self._columns(patients), self.betas[_folds(patients)])

    def effects(self, values: np.ndarray) -> np.ndarray:
        """Patients by features: each one's part in the log hazard ratio, products aside."""
        return self.basis.effects(self.betas[-1], values.T).T

    def for_limits(self, patients: Patients) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each patient's log hazard ratio, its variance, and the steepness of the splines there."""
        columns = self._columns(patients)
        variance = np.einsum("ij,ij->j", self.covariance @ columns, columns)
        weights = self.betas[-1, self.basis.spline_terms]
        splines = weights @ spline_shapes()[: weights.shape[1]]
        return self.risk(patients), variance, steepness(patients.values[:, self.basis.curved], splines)

    def _columns(self, patients: Patients) -> np.ndarray:
        return self.basis.columns(patients.values.T) - self.centre[:, None]


class Parts(NamedTuple):
    """The three models that are blended."""

    cox: Cox
    plain: Grove  # grown on the outcomes as they are
    residual: Grove  # grown on what the Cox model leaves
    n_intervals: int

    def of(self, patients: Patients) -> np.ndarray:
        """The parts of `Blend` by intervals by patients, as log hazard ratios."""
        filled = Patients(without_gaps(patients.values), patients.units)
        parts = np.empty((5, self.n_intervals, len(filled.values)), np.float32)
        parts[0] = self.cox.risk(patients)
        parts[1], parts[3] = self.plain.log_ratios(filled, self.n_intervals)
        parts[2], parts[4] = self.residual.log_ratios(filled, self.n_intervals)
        return parts


class Cause(NamedTuple):
    parts: Parts
    blend: Blend
    smooth: SmoothBaseline  # it shows no single patient's event
    baseline: Baseline  # the same, as small steps
    ends: np.ndarray  # of the intervals
    uncertainty: Uncertainty
    order: np.ndarray  # row i of the trees is this training patient
    min_events: int
    held_out: np.ndarray  # training patients, in their input order, by intervals: log hazard ratios out of bag

    @classmethod
    def fit(
        cls,
        features: Features,
        patients: Patients,
        at_risk: np.ndarray | None,
        plan: Plan,
        outcome: Outcome,
    ) -> "Cause":
        """The patients' units are their folds. `at_risk` is as `parts_at_risk` gives it."""
        order, sets = grouped_sets(outcome, at_risk)
        patients = patients.part(order)
        values, folds = np.ascontiguousarray(patients.values.T), _folds(patients)
        cox, explained = Cox.fit(features, values, sets, folds)
        n_events, nothing = int(outcome.event.sum()), Explained(*map(np.zeros_like, explained))
        intervals = TimeIntervals.of(sets, int(np.clip(n_events // EVENTS_PER_INTERVAL, 1, MAX_INTERVALS)))
        baseline = Likelihood(sets, explained.risk.astype(float)).baseline
        expected, marginal = (intervals.at_baseline(each.risk) for each in (explained, nothing))
        training = CountedSample.of(without_gaps(values), folds, intervals.observed, marginal)

        rng, (n_residual, odd) = np.random.default_rng(plan.seeds), divmod(len(plan.seeds), 2)
        rules, n_plain = _scaled(PLAIN, plan, len(values), n_events), n_residual + odd
        plain = Grove.fit(training, rules, nothing, n_plain, rng, plan.n_jobs)
        training = CountedSample.of(training.values, folds, intervals.observed, expected)
        narrow = _scaled(RESIDUAL, plan, len(values), n_events)
        residual = Grove.fit(training, narrow, explained, n_residual, rng, plan.n_jobs)
        parts = Parts(cox, plain, residual, len(intervals.ends))

        blocks = in_blocks(parts.of, patients, len(plan.seeds), plan.n_jobs)
        found = np.concatenate(blocks, axis=2)
        blend = Blend.fit(found, intervals.observed, expected, folds)
        smooth = SmoothBaseline.of(baseline, sets.ties, curve_start(outcome), outcome.time.max())
        held_out = blend.log_ratios(found, folds)
        uncertainty = Uncertainty.of(found, held_out, intervals.observed, expected, cox.roughness)
        ends, held_out = smooth.snap(intervals.ends), held_out[np.argsort(order)]
        return cls(parts, blend, smooth, smooth.steps(), ends, uncertainty, order, rules.min_events, held_out)

    def hazards(self, patients: Patients) -> Hazards:
        return Hazards(self.baseline, self.ends, self.blend.log_ratios(self.parts.of(patients), _folds(patients)))

    def margins(self, patients: Patients, hazards: Hazards, times: np.ndarray, given: float | None) -> np.ndarray:
        return self.uncertainty.margins(hazards, self.smooth, self.parts.cox.for_limits(patients), times, given)


def _folds(patients: Patients) -> np.ndarray:
    """A new patient takes the last row of whatever has a row for each fold."""
    return np.full(len(patients.values), -1) if patients.units is None else patients.units


def _scaled(rules: Rules, plan: Plan, n_features: int, n_events: int) -> Rules:
    """The usual rules count their candidates in square roots of the number of features."""
    candidates = min(n_features, plan.max_features or math.ceil(rules.candidates * math.sqrt(n_features)))
    min_events = plan.min_events or max(min(rules.min_events, n_events // 4), n_events // MAX_LEAVES, 1)
    return rules._replace(candidates=int(candidates), min_events=int(min_events), width=min(rules.width, candidates))
