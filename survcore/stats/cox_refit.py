"""Many Cox fits, each to the same rows under its own counts, for DBHT's bootstrap and for one-step deletion.

The partial likelihood and its gradient are evaluated for eight samples at once, going back through time in blocks that
stay in the processor's cache. Every fit starts from the full cohort's coefficients and covariance and takes BFGS steps,
so none forms an information matrix.
"""

from typing import NamedTuple

import numpy as np

from survcore.runtime.compile import dot, inlined, kernel_array, lean_kernel, lean_subkernel
from survcore.runtime.lanes import (
    LANES,
    TILE_HEIGHT,
    Lanes,
    frexp,
    highest,
    lane_zeros,
    larger,
    load,
    smaller,
    spread,
    store,
    tile,
)
from survcore.stats.cox import MAX_RISK, CoxFit

BLOCK = 192  # rows; more where they share an event time
EXP_SERIES = tuple(1 / np.cumprod(np.arange(12.0).clip(1))[::-1])
MAX_STEPS = 100
TOLERANCE = 1e-4  # twice the log-likelihood still to gain: coefficients are then within 0.01 standard errors


class CoxRows(NamedTuple):
    """A fit's patients in time order. A late entrant has a second row at their entry, which takes their weight back."""

    x: np.ndarray
    patient: np.ndarray
    sign: np.ndarray
    event: np.ndarray
    slot: np.ndarray  # 2k + 1 for those who fail at the k-th event time, and 2k + 2 for those who leave before the next
    starts: np.ndarray  # by slot: its first row
    blocks: np.ndarray  # the slot at which each begins, and one more for the end

    @classmethod
    def of(cls, fit: CoxFit) -> "CoxRows":
        sets, n = fit.sets, len(fit.x)
        entered = [] if sets.exposure.entered is None else [2 * sets.exposure.entered[sets.by_entry]]
        slot = np.concatenate([2 * sets.seen - sets.event, *entered])
        order = np.argsort(slot, kind="stable")
        slot, patient = slot[order], np.r_[:n, sets.by_entry][order]
        starts = np.searchsorted(slot, np.arange(2 * len(sets.first) + 2))
        blocks = np.unique(np.r_[1, slot[::BLOCK] | 1, len(starts) - 1])
        sign, event = (kernel_array(each, np.int8) for each in (np.where(order < n, 1, -1), slot % 2))
        return cls(kernel_array(fit.x[patient]), patient, sign, event, slot, starts, blocks)


class Trial(NamedTuple):
    """Each array has a column for each sample. `evaluate` reads the first two, and fills the next two."""

    counts: np.ndarray  # by row
    beta: np.ndarray
    gradient: np.ndarray
    totals: np.ndarray  # which `log_likelihood` reads
    later: np.ndarray  # the sum of ratio × x over later blocks
    ratio: np.ndarray  # from here on, within a block: count × hazard ratio
    after: np.ndarray  # the sum of those from each row to the cohort's last
    residual: np.ndarray  # count × martingale residual
    hazard: np.ndarray  # cumulative, by slot

    @classmethod
    def empty(cls, rows: CoxRows) -> "Trial":
        (n, p), longest = rows.x.shape, np.diff(rows.starts[rows.blocks]).max(initial=0)
        return cls(
            counts=np.empty((n, LANES), np.uint8),
            beta=lane_zeros(p),
            gradient=lane_zeros(p),
            totals=lane_zeros(2),
            later=lane_zeros(p),
            ratio=lane_zeros(longest),
            after=lane_zeros(longest + 1),
            residual=lane_zeros(longest),
            hazard=lane_zeros(np.diff(rows.blocks).max(initial=0)),
        )


@inlined
def evaluate(rows: CoxRows, trial: Trial) -> None:
    for term in range(len(trial.beta)):
        store(spread(0.0), trial.gradient, term)
        store(spread(0.0), trial.later, term)
    store(spread(0.0), trial.after, 0)
    value, product = spread(0.0), spread(1.0)
    for block in range(len(rows.blocks) - 1, 0, -1):
        first, end = rows.blocks[block - 1], rows.blocks[block]
        value = value + _fill_ratios(rows, trial, rows.starts[first], rows.starts[end])
        product, power = _fill_hazard(rows.starts[first : end + 1], trial, product)
        value = value - np.log(2) * power
        _add_gradient(rows, trial, first, end)
    store(value, trial.totals, 0)
    store(product, trial.totals, 1)


@inlined
def log_likelihood(trial: Trial, lane: int) -> float:
    return trial.totals[0, lane] - np.log(trial.totals[1, lane])


@inlined
def _fill_ratios(rows: CoxRows, trial: Trial, start: int, end: int) -> Lanes:
    """Return the sum of the events' log hazard ratios."""
    x, counts, sign, event = rows.x[start:end], trial.counts[start:end], rows.sign[start:end], rows.event[start:end]
    total = spread(0.0)
    for top in range(0, len(x), TILE_HEIGHT):
        risks = tile(x, trial.beta, top, 0)
        for down in range(TILE_HEIGHT):
            if top + down < len(x):
                store(larger(smaller(risks[down], MAX_RISK), -MAX_RISK), trial.ratio, top + down)
    later = load(trial.after, 0)
    store(later, trial.after, len(x))
    for row in range(len(x) - 1, -1, -1):
        risk, count = load(trial.ratio, row), load(counts, row)
        ratio = sign[row] * count * _exp(risk)
        total, later = total + event[row] * count * risk, later + ratio
        store(ratio, trial.ratio, row)
        store(later, trial.after, row)
    return total


@lean_subkernel
def _exp(value: Lanes) -> Lanes:
    """To 12 digits within ±MAX_RISK, as a series and ten squarings."""
    small, result = value / 1024, spread(0.0)
    for coefficient in EXP_SERIES:
        result = result * small + coefficient
    for _ in range(10):
        result = result * result
    return result


@inlined
def _fill_hazard(starts: np.ndarray, trial: Trial, product: Lanes) -> tuple[Lanes, Lanes]:
    """By Efron's rule. Multiply `product` by the risk sets' sums, and return it as a fraction and a power of two."""
    counts, total, power = trial.counts[starts[0] :], spread(0.0), spread(0.0)
    for slot in range(0, len(starts) - 1, 2):
        first, last = starts[slot] - starts[0], starts[slot + 1] - starts[0]
        failing = ties = of_failing = of_survivors = spread(0.0)
        for row in range(first, last):
            failing, ties = failing + load(trial.ratio, row), ties + load(counts, row)
        survivors, each = larger(load(trial.after, last), 0.0), 1 / larger(ties, 1.0)
        for turn in range(int(highest(ties))):
            left = larger(ties - turn, 0.0)
            going = smaller(left, 1.0)  # 0 in a sample whose tied events are over
            at_risk = larger(going * (survivors + left * each * failing), 1 - going)
            step = going / at_risk
            of_survivors, of_failing = of_survivors + step, of_failing + left * each * step
            product, more = frexp(product * at_risk)
            power = power + more
        store(total + of_failing, trial.hazard, slot)
        total = total + of_survivors
        store(total, trial.hazard, slot + 1)
    return product, power


@inlined
def _add_gradient(rows: CoxRows, trial: Trial, first: int, end: int) -> None:
    """The part that arises in these slots. Those who leave later go through the whole of the block's hazard."""
    start, stop, whole = rows.starts[first], rows.starts[end], load(trial.hazard, end - first - 1)
    x, counts, slot, event = rows.x[start:stop], trial.counts[start:stop], rows.slot[start:stop], rows.event[start:stop]
    for row in range(len(x)):
        expected = load(trial.hazard, slot[row] - first) * load(trial.ratio, row)
        store(event[row] * load(counts, row) - expected, trial.residual, row)
    for top in range(0, len(trial.beta), TILE_HEIGHT):
        own, ratios = tile(x.T, trial.residual[: len(x)], top, 0), tile(x.T, trial.ratio[: len(x)], top, 0)
        for down in range(TILE_HEIGHT):
            if top + down < len(trial.beta):
                later = load(trial.later, top + down)
                store(load(trial.gradient, top + down) + own[down] - whole * later, trial.gradient, top + down)
                store(later + ratios[down], trial.later, top + down)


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
        scale = np.sqrt((self._information + floor) / (counts.astype(np.float32) @ self._leverage + floor))
        search = _Search(
            np.zeros(shape) + (self._beta if start is None else start),
            np.full(len(counts), -np.inf),
            np.zeros(shape),
            kernel_array(self._covariance * scale[:, :, None] * scale[:, None, :]),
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
            gain = (1 + dot(change, image) / curvature) / curvature
            for term in range(len(step)):
                along, across = gain * step[term] - image[term] / curvature, step[term] / curvature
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
