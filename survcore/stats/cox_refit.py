"""Many Cox fits at once, each to the same rows under its own counts.

Every fit starts from the full cohort's coefficients and covariance and takes BFGS steps, so none forms an
information matrix, and two matrix products a step serve the whole batch.
"""

from typing import NamedTuple

import numpy as np

from survcore.runtime.compile import kernel, kernel_array, subkernel
from survcore.runtime.loops import dot
from survcore.stats.cox import MAX_RISK, CoxFit
from survcore.stats.risk_sets import RiskSets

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


class _Sets(NamedTuple):
    """`RiskSets` as a kernel takes them."""

    event: np.ndarray
    first: np.ndarray
    last: np.ndarray
    slot: np.ndarray  # 2k + 1 for those who fail at the k-th event time, and 2k + 2 for those censored before the next
    by_entry: np.ndarray
    entry_slot: np.ndarray  # of each row in `by_entry`
    waiting: np.ndarray

    @classmethod
    def of(cls, sets: RiskSets) -> "_Sets":
        entered = sets.by_entry if sets.exposure.entered is None else sets.exposure.entered[sets.by_entry]
        places = sets.first, sets.last, 2 * sets.seen - sets.event, sets.by_entry, 2 * entered, sets.waiting
        return cls(kernel_array(sets.event), *(kernel_array(each, np.uint32) for each in places))


def refit(fit: CoxFit, counts: np.ndarray, start: np.ndarray | None = None, tolerance: float = TOLERANCE) -> Refits:
    """Fit each row of `counts`, which is samples by patients. A count of k acts as k tied rows."""
    x, sets, counts = fit.x, _Sets.of(fit.sets), kernel_array(counts)
    shape = len(counts), len(fit.beta)
    # Where one extreme patient holds most of the information, a sample without them must take far longer steps.
    floor = fit.penalty + 1e-12
    stretch = np.sqrt((fit.leverage.sum(axis=0) + floor) / (counts.astype(np.float32) @ fit.leverage + floor))
    search = _Search(
        np.zeros(shape) + (fit.beta if start is None else start),
        np.full(len(counts), -np.inf),
        np.zeros(shape),
        kernel_array(fit.covariance * stretch[:, :, None] * stretch[:, None, :]),
        np.zeros(shape),
    )
    active, buffer = np.arange(len(counts)), np.empty(counts.shape)
    for _ in range(MAX_STEPS):
        trial = search.beta[active] + search.step[active]
        work = np.matmul(trial, x.T, out=buffer[: len(active)])
        value = _risks_to_residuals(work, counts, active, sets)
        pull = fit.penalty * trial
        gain = _advance(search, active, value - (pull * trial).sum(axis=1) / 2, work @ x - pull)
        active = active[gain > tolerance]
        if not len(active):
            break
    converged = np.ones(len(counts), bool)
    converged[active] = False
    # The last, untried step is the best guess at what is left.
    step = search.step * converged[:, None]
    return Refits(search.beta + step, search.objective + (step * search.gradient).sum(axis=1) / 2, converged)


@kernel
def _risks_to_residuals(work: np.ndarray, counts: np.ndarray, active: np.ndarray, sets: _Sets) -> np.ndarray:
    """Overwrite each row of risks with count × martingale residual, and return the log partial likelihoods.

    Row k of `work` belongs to row `active[k]` of `counts`. Patients are in time order.
    """
    n, late = work.shape[1], len(sets.by_entry)
    event, first, last, slot = sets.event, sets.first, sets.last, sets.slot
    own_ratio, absent = np.zeros(late), np.zeros(late + 1)
    values, later, drawn, hazard = np.zeros(len(work)), np.zeros(n + 1), np.zeros(n + 1), np.zeros(2 * len(first) + 1)
    for sample in range(len(work)):
        cell, count = work[sample], counts[active[sample]]
        value = 0.0
        for row in range(n):
            risk = cell[row] if cell[row] < MAX_RISK else MAX_RISK
            risk = risk if risk > -MAX_RISK else -MAX_RISK
            value += count[row] * event[row] * risk
            cell[row] = count[row] * _exp(risk)
        total = patients = 0.0
        for done in range(n):
            place = np.uint64(n - 1 - done)
            total += cell[place]
            patients += count[place]
            later[place], drawn[place] = total, patients
        for turn in range(late):
            own_ratio[turn] = cell[sets.by_entry[turn]]
            absent[turn + 1] = absent[turn] + own_ratio[turn]
        total, product = 0.0, 1.0
        for group in range(len(first)):
            ties = drawn[first[group]] - drawn[last[group]]
            each = (later[first[group]] - later[last[group]]) / ties
            survivors = max(later[last[group]] - absent[sets.waiting[group]], 0.0)
            own, left = total, ties
            while left > 0:
                at_risk = survivors + left * each
                share = 1 / (at_risk * ties)
                total += ties * share
                own += left * share
                left -= 1
                product *= at_risk  # one logarithm serves many events
                if not 1e-150 < product < 1e150:
                    value -= np.log(product)
                    product = 1.0
            hazard[2 * group + 1], hazard[2 * group + 2] = own, total
        for row in range(n):
            cell[row] = count[row] * event[row] - cell[row] * hazard[slot[row]]
        for turn in range(late):
            cell[sets.by_entry[turn]] += own_ratio[turn] * hazard[sets.entry_slot[turn]]
        values[sample] = value - np.log(product)
    return values


@subkernel
def _exp(value: float) -> float:
    """exp to 12 digits within ±MAX_RISK, as a series and ten squarings. Unlike the library's, it vectorises."""
    small = value / 1024
    result = 1 / 39916800
    for inverse_factorial in (
        1 / 3628800,
        1 / 362880,
        1 / 40320,
        1 / 5040,
        1 / 720,
        1 / 120,
        1 / 24,
        1 / 6,
        0.5,
        1.0,
        1.0,
    ):
        result = result * small + inverse_factorial
    for _ in range(10):
        result *= result
    return result


@kernel
def _advance(search: _Search, active: np.ndarray, objective: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """Take each tried step if it gained, and choose the next. Return the gain that the gradient still promises."""
    size = gradient.shape[1]
    gains, change, image = np.zeros(len(active)), np.zeros(size), np.zeros(size)
    for place in range(len(active)):
        sample = active[place]
        step, inverse, slope = search.step[sample], search.inverse[sample], search.gradient[sample]
        if objective[place] >= search.objective[sample]:
            search.objective[sample] = objective[place]
            for term in range(size):
                search.beta[sample, term] += step[term]
                change[term] = slope[term] - gradient[place, term]
                slope[term] = gradient[place, term]
            curvature = dot(step, change)
            if curvature > 1e-14:
                _multiply(inverse, change, image)
                stretch = (1 + dot(change, image) / curvature) / curvature
                for term in range(size):
                    along, across = stretch * step[term] - image[term] / curvature, step[term] / curvature
                    for other in range(size):
                        inverse[term, other] += along * step[other] - across * image[other]
            _multiply(inverse, slope, step)
        else:
            for term in range(size):
                step[term] *= 0.3
        gains[place] = dot(step, slope)
    return gains


@subkernel
def _multiply(matrix: np.ndarray, vector: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(vector)):
        total = 0.0
        for column in range(len(vector)):
            total += matrix[row, column] * vector[column]
        out[row] = total
