"""Many Cox fits, each to the same rows under its own counts.

Every fit starts from the full cohort's coefficients and covariance and takes BFGS steps, so none forms an
information matrix.
"""

from typing import NamedTuple

import numpy as np

from survcore.runtime.compile import inlined, kernel_array, lean_kernel, lean_subkernel
from survcore.runtime.lanes import LANES
from survcore.runtime.loops import dot
from survcore.stats.counted_likelihood import CoxRows, Trial, evaluate, log_likelihood
from survcore.stats.cox import CoxFit

MAX_STEPS = 100
TOLERANCE = 1e-4  # twice the log-likelihood still to gain: coefficients are then within 0.01 standard errors


class Refits(NamedTuple):
    beta: np.ndarray  # samples by coefficients
    objective: np.ndarray
    converged: np.ndarray


class _Search(NamedTuple):
    """For each sample, the best point so far and the step to try from it."""

    beta: np.ndarray
    objective: np.ndarray
    gradient: np.ndarray
    inverse: np.ndarray
    step: np.ndarray
    converged: np.ndarray


class Refitter:
    def __init__(self, fit: CoxFit) -> None:
        self._rows, self._beta, self._covariance, self._penalty = CoxRows.of(fit), fit.beta, fit.covariance, fit.penalty
        # Roughly each patient's part in the diagonal of the information.
        self._leverage = np.square(fit.x, dtype=np.float32)
        self._leverage *= fit.likelihood.expected[:, None]
        self._information = self._leverage.sum(axis=0)

    def refit(self, counts: np.ndarray, start: np.ndarray | None = None, tolerance: float = TOLERANCE) -> Refits:
        """Fit each row of `counts`, which is samples by patients. A count of k, up to 255, acts as k tied rows."""
        counts, shape = kernel_array(counts, np.uint8), (len(counts), len(self._beta))
        # Where one extreme patient holds most of the information, a sample without them must take far longer steps.
        floor = self._penalty + 1e-12
        stretch = np.sqrt((self._information + floor) / (counts.astype(np.float32) @ self._leverage + floor))
        search = _Search(
            np.zeros(shape) + (self._beta if start is None else start),
            np.full(len(counts), -np.inf),
            np.zeros(shape),
            kernel_array(self._covariance * stretch[:, :, None] * stretch[:, None, :]),
            np.zeros(shape),
            np.zeros(len(counts), bool),
        )
        trial, scratch = Trial.empty(self._rows), np.empty((3, len(self._beta)))
        _climb(self._rows, counts, kernel_array(self._penalty), tolerance, search, trial, scratch)
        # The last, untried step is the best guess at what is left.
        step = search.step * search.converged[:, None]
        return Refits(search.beta + step, search.objective + (step * search.gradient).sum(axis=1) / 2, search.converged)


@lean_kernel
def _climb(
    rows: CoxRows,
    counts: np.ndarray,
    penalty: np.ndarray,
    tolerance: float,
    search: _Search,
    trial: Trial,
    scratch: np.ndarray,
) -> None:
    for first in range(0, len(counts), LANES):
        lanes = LANES if first + LANES < len(counts) else len(counts) - first
        for lane in range(LANES):
            count = counts[first + lane if lane < lanes else first]
            for row in range(len(rows.patient)):
                trial.counts[row, lane] = count[np.uint64(rows.patient[row])]
        for _ in range(MAX_STEPS):
            for lane in range(lanes):
                for term in range(len(penalty)):
                    trial.beta[term, lane] = search.beta[first + lane, term] + search.step[first + lane, term]
            evaluate(rows, trial)
            climbing = False
            for lane in range(lanes):
                if not search.converged[first + lane]:
                    objective = log_likelihood(trial, lane)
                    for term in range(len(penalty)):
                        objective -= penalty[term] * trial.beta[term, lane] * trial.beta[term, lane] / 2
                        scratch[0, term] = trial.gradient[term, lane] - penalty[term] * trial.beta[term, lane]
                    promising = _advance(search, first + lane, objective, scratch) > tolerance
                    search.converged[first + lane], climbing = not promising, climbing or promising
            if not climbing:
                break


@inlined
def _advance(search: _Search, sample: int, objective: float, scratch: np.ndarray) -> float:
    """Take the tried step if it gained, and choose the next. Return the gain that the gradient still promises.

    The first row of `scratch` holds the gradient at the tried point.
    """
    step, inverse, slope = search.step[sample], search.inverse[sample], search.gradient[sample]
    gradient, change, image = scratch[0], scratch[1], scratch[2]
    if objective >= search.objective[sample]:
        search.objective[sample] = objective
        for term in range(len(step)):
            search.beta[sample, term] += step[term]
            change[term], slope[term] = slope[term] - gradient[term], gradient[term]
        curvature = dot(step, change)
        if curvature > 1e-14:
            _multiply(inverse, change, image)
            stretch = (1 + dot(change, image) / curvature) / curvature
            for term in range(len(step)):
                along, across = stretch * step[term] - image[term] / curvature, step[term] / curvature
                for other in range(len(step)):
                    inverse[term, other] += along * step[other] - across * image[other]
        _multiply(inverse, slope, step)
    else:
        for term in range(len(step)):
            step[term] *= 0.3
    return dot(step, slope)


@lean_subkernel
def _multiply(matrix: np.ndarray, vector: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(vector)):
        out[row] = dot(vector, matrix[row])
