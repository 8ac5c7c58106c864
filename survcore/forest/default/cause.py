"""The default forest's hazard for one cause."""

import math
from typing import NamedTuple

import numpy as np

from survcore.forest.default.blend import Blend
from survcore.forest.default.grove import Explained, Grove
from survcore.forest.default.growth import STRETCHES, Rules, Training
from survcore.forest.plan import Plan, in_blocks
from survcore.forest.trees import Patients
from survcore.regression.additive import fit_to_features
from survcore.regression.additive_basis import Basis
from survcore.regression.features import Features, without_gaps
from survcore.runtime import Progress, span
from survcore.runtime.compile import kernel_array
from survcore.stats.absolute_risk import Hazards
from survcore.stats.cox import Baseline
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import RiskSets, time_order
from survcore.stats.stretches import Stretches

EVENTS_PER_STRETCH = 20
MAX_LEAVES = 256  # roughly; it bounds the time and memory of a large cohort
KNOBS = dict(events=(8, 8), patients=(5, 5), ridge=2.0, cuts=(1, 1), cand=(3.0, 3.0), flat=(2, 2), pairs=True)  # noqa: C408


class Parts(NamedTuple):
    """The three models that are blended."""

    basis: Basis
    betas: np.ndarray  # the Cox model's coefficients without each fold, and then with everyone
    centre: np.ndarray
    plain: Grove  # grown on the outcomes as they are
    residual: Grove  # grown on what the Cox model leaves
    n_stretches: int

    def of(self, patients: Patients) -> np.ndarray:
        """The parts of `Blend` by stretches by patients, as log hazard ratios."""
        columns = self.basis.columns(patients.values.T) - self.centre[:, None]
        filled = Patients(without_gaps(patients.values), patients.units)
        parts = np.empty((5, self.n_stretches, len(filled.values)), np.float32)
        parts[0] = np.einsum("ji,ij->i", columns, self.betas[_folds(patients)])
        parts[1], parts[3] = self.plain.log_ratios(filled, self.n_stretches)
        parts[2], parts[4] = self.residual.log_ratios(filled, self.n_stretches)
        return parts


class Cause(NamedTuple):
    parts: Parts
    blend: Blend
    baseline: Baseline
    ends: np.ndarray  # of the stretches
    events: np.ndarray  # by each of the baseline's times
    covariance: np.ndarray  # of the Cox model's coefficients
    correction: float  # the mean square by which the groves move a log hazard ratio from the Cox model's
    order: np.ndarray  # row i of the trees is this training patient
    min_events: int

    @classmethod
    def fit(cls, features: Features, patients: Patients, outcome: Outcome, plan: Plan, progress: Progress) -> "Cause":
        """The patients' units are their folds."""
        order = time_order(outcome)
        patients, sets = patients.part(order), RiskSets.of(outcome[order])
        values, folds = np.ascontiguousarray(patients.values.T), _folds(patients)
        basis, columns, cox = fit_to_features(features, values, sets, span(progress, 0, 0.25), KNOBS["pairs"])
        influence = cox.influence(columns, span(progress, 0.25, 0.3))
        moves = influence @ np.eye(folds.max() + 2, dtype=np.float32)[folds]
        risk = cox.likelihood.risk - cox.beta @ cox.centre
        explained = Explained(risk.astype(np.float32), moves.T[:-1] @ columns - (cox.centre @ moves)[:-1, None])
        del columns, influence

        n_events = int(outcome.event.sum())
        stretches = Stretches.of(sets, int(np.clip(n_events // EVENTS_PER_STRETCH, 1, STRETCHES)))
        baseline = Baseline(sets.exposure.times, stretches.breslow(risk))
        expected, count = stretches.expected(baseline.hazard, 0 * risk), len(stretches.ends)
        marginal = stretches.expected(stretches.breslow(0 * risk), 0 * risk)
        groves, rng = [], np.random.default_rng(plan.seeds)
        given = Explained(*(np.zeros_like(part) for part in explained)), explained
        for k, exposure in enumerate((marginal, expected)):
            training = Training(
                without_gaps(values),
                kernel_array(folds, np.uint8),
                *map(_padded, (stretches.observed, exposure)),
                _padded(_prices(count, KNOBS["flat"][k])),
            )
            min_events = plan.min_events or max(min(KNOBS["events"][k], n_events // 4), n_events // MAX_LEAVES, 1)
            usual = math.ceil(KNOBS["cand"][k] * math.sqrt(len(values)))
            rules = Rules(
                min(len(values), plan.max_features or usual),
                min_events,
                KNOBS["patients"][k],
                KNOBS["ridge"],
                KNOBS["cuts"][k],
            )
            report = span(progress, 0.3 + 0.25 * k, 0.55 + 0.25 * k)
            groves.append(
                Grove.fit(training, rules, given[k], (len(plan.seeds) + 1 - k) // 2, rng, plan.n_jobs, report)
            )
        parts = Parts(basis, np.float32(cox.beta - moves.T), cox.centre, *groves, count)

        blocks = in_blocks(parts.of, patients, len(plan.seeds), plan.n_jobs, span(progress, 0.8, 1))
        found = np.concatenate([block for _, block in blocks], axis=2)
        blend = Blend.fit(found, *(kernel_array(by.T, np.float32) for by in (stretches.observed, expected)), folds)
        held_out = blend.log_ratios(found, folds)
        apart = held_out - found[0].T
        correction = float((apart - apart.mean(axis=0)).var())
        events = (sets.last - sets.first).cumsum()
        return cls(
            parts, blend, baseline, stretches.ends, events, cox.covariance, correction, order,
            min_events,
        )  # fmt: skip

    def hazards(self, patients: Patients) -> Hazards:
        return Hazards(self.baseline, self.ends, self.blend.log_ratios(self.parts.of(patients), _folds(patients)))

    def variance(self, patients: Patients, times: np.ndarray) -> np.ndarray:
        """Patients by times: the mean square error of the log cumulative hazard."""
        columns = self.parts.basis.columns(patients.values.T) - self.parts.centre[:, None]
        of_cox = np.einsum("ij,ij->j", self.covariance @ columns, columns)
        events = np.r_[1, self.events][np.searchsorted(self.baseline.times, times, "right")]
        return 1.3 * of_cox[:, None] + 1 / events + 0.7 * self.correction


def _folds(patients: Patients) -> np.ndarray:
    """A new patient takes the last row of whatever has a row for each fold."""
    return np.full(len(patients.values), -1) if patients.units is None else patients.units


def _padded(by_stretch: np.ndarray) -> np.ndarray:
    padded = np.zeros((len(by_stretch), STRETCHES), np.float32)
    padded[:, : by_stretch.shape[1]] = by_stretch
    return padded


def _prices(n_stretches: int, flat) -> np.ndarray:
    """Some nodes look only at early or at late events, and so see an effect that changes with time."""
    late = np.linspace(-1, 2, n_stretches).clip(0, 1) if n_stretches > 1 else np.array([0.5])
    return np.array([np.ones(n_stretches)] * flat + [1 - late, late])
