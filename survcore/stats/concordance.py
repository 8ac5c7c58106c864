"""Harrell's C in n log n, with the ties of R's survival::concordance.

A pair is comparable if one patient had the event while the other was at risk, even if censored at that very
time. Two events at one time are not comparable. A comparable pair with equal risks counts one half.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from survcore.runtime import InputError
from survcore.runtime.compile import kernel, kernel_array, subkernel
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import Exposure

# Equal rows can leave a matrix product with risks that differ in the last digits.
ROUNDING = 1e-11


class Pairs(NamedTuple):
    """Who can be compared: i with j if i had the event and `entered[j] <= outlived[i] < outlived[j]`."""

    outlived: np.ndarray  # how many distinct event times each patient is known to have survived
    event: np.ndarray  # 1 or 0; or a weight for the pairs that each event leads
    depth: int  # the bits that `outlived` needs
    entered: np.ndarray  # how many of those times had passed at entry; empty if everyone is there from the start

    @classmethod
    def of(cls, outcome: Outcome) -> "Pairs":
        """The pairs of a cause-specific hazard: a competing event ends follow-up, as censoring does."""
        times, entered, seen = Exposure.of(outcome, np.unique(outcome.time[outcome.event]))
        return cls(
            kernel_array(seen - outcome.event, np.uint32),
            kernel_array(outcome.event),
            len(times).bit_length(),
            kernel_array([] if entered is None else entered, np.uint32),
        )

    @classmethod
    def wolbers(cls, outcome: Outcome) -> "Pairs":
        """The pairs of an absolute risk: whoever had a competing event outlives every event (Wolbers 2009)."""
        pairs = cls.of(outcome)
        if outcome.competing is not None:
            pairs.outlived[outcome.competing] = (1 << pairs.depth) - 1
        return pairs


class WeightedPairs(NamedTuple):
    """A pair counts by the product of its two patients' weights."""

    pairs: Pairs
    weight: np.ndarray


def concordance(outcome: Outcome, risk: ArrayLike, weight: ArrayLike | None = None) -> float:
    """The share of comparable pairs in which the higher risk failed first; NaN if there are none.

    With competing events it is Wolbers' C, for a risk that is absolute. A `weight` of k counts as k copies.
    """
    risk = np.asarray(risk, float)
    weight = np.ones(len(outcome)) if weight is None else np.asarray(weight, float)
    if not outcome.time.shape == risk.shape == weight.shape:
        raise InputError("Outcomes, risks and weights differ in length. Give one of each a patient.")
    if np.isnan(risk).any():
        raise InputError("Some risks are missing. Give one for each patient.")
    return float(resampled_concordance(Pairs.wolbers(outcome), risk, weight[None])[0])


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


def pairs_by_patient(
    pairs: Pairs, risks: np.ndarray, weight: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """How many concordant pairs each patient is in, under each row of `risks`; and how many comparable pairs."""
    risks = np.vstack([risks, np.zeros(risks.shape[1])])  # with all risks tied, each comparable pair counts one half
    order, weights = np.argsort(risks), np.ones(risks.shape) * (1 if weight is None else weight)
    as_earlier = _count_lower(pairs, order, risks, weights, ROUNDING, False)
    top = np.uint32((1 << pairs.depth) - 1)
    mirrored = Pairs(top - pairs.outlived, np.ones(risks.shape[1]), pairs.depth, top - pairs.entered)
    as_later = _count_lower(mirrored, order[:, ::-1].copy(), -risks, weights * pairs.event, ROUNDING, True)
    counts = (as_earlier + as_later) * weights
    return counts[:-1], 2 * counts[-1]


@kernel
def _count_lower(
    pairs: Pairs, orders: np.ndarray, risks: np.ndarray, weights: np.ndarray, tolerance: float, mirrored: bool
) -> np.ndarray:
    """For each event, the weight of those who outlived it at a lower risk, plus half of those at the same risk.

    `orders` sorts each row of `risks` upwards. Patients of no weight are skipped, and a late entrant's weight is taken
    back at their entry. If `mirrored`, time runs backwards: everyone counts the events between their exit and entry.
    """
    lower, late = np.zeros(weights.shape), len(pairs.entered) > 0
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
            size += (weight[np.uint32(row)] != 0) | mirrored
        start = 0
        while start < size:
            end = start + 1
            while end < size and risk[rows[end]] <= risk[rows[start]] + tolerance:
                end += 1
            if end == start + 1 and not late:
                row = rows[start]
                found[row] = pairs.event[row] * _add(tree, pairs.depth, pairs.outlived[row], weight[row])
            else:
                alone = end == start + 1
                for sweep in range(
                    alone, 3 - alone
                ):  # count before the tied patients enter, enter them, and count again
                    entering = sweep % 2
                    share = 1.0 if alone else (1 - entering) / 2
                    for place in range(start, end):
                        row = rows[place]
                        above = _add(tree, pairs.depth, pairs.outlived[row], entering * weight[row])
                        if late:
                            taken_back = 0.0 if mirrored else entering * weight[row]
                            above -= mirrored * _add(tree, pairs.depth, pairs.entered[row], -taken_back)
                        found[row] += share * pairs.event[row] * above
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
        for row in range(len(pairs.entered)):
            patients[pairs.entered[row]] -= weights[sample, row]
        earlier = total = 0.0
        for slot in range(len(patients)):
            total += earlier * patients[slot]
            earlier += events[slot]
        comparable[sample] = total
    return comparable
