"""Harrell's C in n log n, with the ties of R's survival::concordance.

A pair is comparable if one patient had the event and the other was followed for longer, or was censored at that
very time. Two events at one time are not comparable. A comparable pair with equal risks counts one half.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from survcore.runtime import InputError
from survcore.runtime.compile import kernel, kernel_array, subkernel

# Equal rows can leave a matrix product with risks that differ in the last digits.
ROUNDING = 1e-11


class Pairs(NamedTuple):
    """Who can be compared: i with j if i had the event and `outlived[j] > outlived[i]`."""

    outlived: np.ndarray  # how many distinct event times each patient is known to have survived
    event: np.ndarray  # 1 or 0; or a weight for the pairs that each event leads
    depth: int  # the bits that `outlived` needs

    @classmethod
    def of(cls, time: np.ndarray, event: np.ndarray) -> "Pairs":
        event_times = np.unique(time[event])
        outlived = np.searchsorted(event_times, time, "right") - event
        return cls(kernel_array(outlived, np.uint32), kernel_array(event), len(event_times).bit_length())


def concordance(time: ArrayLike, event: ArrayLike, risk: ArrayLike, weight: ArrayLike | None = None) -> float:
    """The share of comparable pairs in which the higher risk failed first; NaN if there are none.

    A `weight` of k counts as k copies of the patient.
    """
    time, event, risk = np.asarray(time, float), np.asarray(event, bool), np.asarray(risk, float)
    weight = np.ones(len(time)) if weight is None else np.asarray(weight, float)
    if not time.shape == event.shape == risk.shape == weight.shape:
        raise InputError("Times, events, risks and weights differ in length. Give one of each a patient.")
    if np.isnan(risk).any():
        raise InputError("Some risks are missing. Give one for each patient.")
    return float(resampled_concordance(Pairs.of(time, event), risk, weight[None])[0])


def resampled_concordance(pairs: Pairs, risk: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """C of one set of risks under each row of `counts`, which is samples by patients."""
    return concordances(pairs, risk[None], counts, tolerance=0.0)


def whole_concordance(pairs: Pairs, risk: np.ndarray) -> float:
    """C of a fitted model's risks, with every patient counted once."""
    return float(concordances(pairs, risk[None], np.ones((1, len(risk))))[0])


def concordances(pairs: Pairs, risks: np.ndarray, weights: np.ndarray, tolerance: float = ROUNDING) -> np.ndarray:
    """C for each row of `risks` and `weights`, which are samples by patients. One row of risks serves all."""
    risks, weights = kernel_array(risks), kernel_array(weights)
    concordant = _count_lower(pairs, np.argsort(risks), risks, weights, tolerance, False)
    with np.errstate(invalid="ignore"):
        return np.einsum("ij,ij->i", concordant, weights) / _count_comparable(pairs, weights)


def pairs_by_patient(pairs: Pairs, risks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many concordant pairs each patient is in, under each row of `risks`; and how many comparable pairs."""
    risks = np.vstack([risks, np.zeros(risks.shape[1])])  # with all risks tied, each comparable pair counts one half
    order, ones = np.argsort(risks), np.ones(risks.shape)
    as_earlier = _count_lower(pairs, order, risks, ones, ROUNDING, False)
    mirrored = Pairs(pairs.outlived.max() - pairs.outlived, ones[0], pairs.depth)
    counts = as_earlier + _count_lower(mirrored, order[:, ::-1].copy(), -risks, ones * pairs.event, ROUNDING, True)
    return counts[:-1], 2 * counts[-1]


@kernel
def _count_lower(
    pairs: Pairs, orders: np.ndarray, risks: np.ndarray, weights: np.ndarray, tolerance: float, everyone: bool
) -> np.ndarray:
    """For each event, the weight of those who outlived it at a lower risk, plus half of those at the same risk.

    `orders` sorts each row of `risks` upwards. Patients of no weight are skipped, unless `everyone` is set.
    """
    lower = np.zeros(weights.shape)
    tree = np.zeros(2 << pairs.depth)
    rows = np.zeros(risks.shape[1] + 1, np.uint32)
    for sample in range(len(weights)):
        own = sample % len(risks)
        risk, weight, found = risks[own], weights[sample], lower[sample]
        for node in range(len(tree)):
            tree[node] = 0.0
        size = 0
        for row in orders[own]:
            rows[size] = row
            size += (weight[np.uint32(row)] != 0) | everyone
        start = 0
        while start < size:
            end = start + 1
            while end < size and risk[rows[end]] <= risk[rows[start]] + tolerance:
                end += 1
            if end == start + 1:
                row = rows[start]
                found[row] = pairs.event[row] * _add(tree, pairs.depth, pairs.outlived[row], weight[row])
            else:
                for sweep in range(3):  # count before the tied patients enter, enter them, and count again
                    entering = sweep % 2
                    for place in range(start, end):
                        row = rows[place]
                        above = _add(tree, pairs.depth, pairs.outlived[row], entering * weight[row])
                        found[row] += (1 - entering) * pairs.event[row] * above / 2
            start = end
    return lower


@subkernel
def _add(tree: np.ndarray, depth: int, slot: int, weight: float) -> float:
    """Add `weight` at `slot` of a binary tree of sums, and return the weight in higher slots. It never branches."""
    one = np.uint64(1)
    node = np.uint64(slot + (1 << depth))
    above = 0.0
    for _ in range(depth):
        above += tree[node ^ one] * np.int64(~node & one)
        tree[node] += weight
        node >>= one
    return above


@kernel
def _count_comparable(pairs: Pairs, weights: np.ndarray) -> np.ndarray:
    comparable = np.zeros(len(weights))
    for sample in range(len(weights)):
        patients, events = np.zeros(1 << pairs.depth), np.zeros(1 << pairs.depth)
        for row in range(weights.shape[1]):
            patients[pairs.outlived[row]] += weights[sample, row]
            events[pairs.outlived[row]] += weights[sample, row] * pairs.event[row]
        earlier = total = 0.0
        for slot in range(len(patients)):
            total += earlier * patients[slot]
            earlier += events[slot]
        comparable[sample] = total
    return comparable
