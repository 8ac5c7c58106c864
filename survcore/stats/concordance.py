"""Harrell's C in n log n, with the ties of R's survival::concordance.

A pair is comparable if one patient had the event while the other was at risk, even if censored at that very
time. Two events at one time are not comparable. A comparable pair with equal risks counts one half.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from survcore.runtime.compile import inlined, kernel_array, lean_kernel
from survcore.stats.arrays import CACHED, chunks
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import Exposure
from survcore.stats.tally import ByRisk, Tally, add, clear, settle


class Pairs(NamedTuple):
    """Who can be compared: i with j if i had the event and `entered[j] <= outlived[i] < outlived[j]`."""

    outlived: np.ndarray  # how many distinct event times each patient is known to have survived
    event: np.ndarray  # 1 or 0; or a weight for the pairs that each event leads
    n_times: int  # the most that `outlived` can be
    entered: np.ndarray  # how many of those times had passed at entry; empty if everyone is there from the start

    @classmethod
    def of(cls, outcome: Outcome) -> "Pairs":
        """The pairs of a cause-specific hazard: a competing event ends follow-up, as censoring does."""
        times, entered, seen = Exposure.of(outcome, np.unique(outcome.time[outcome.event]))
        return cls(
            kernel_array(seen - outcome.event, np.uint32),
            kernel_array(outcome.event),
            len(times),
            kernel_array([] if entered is None else entered, np.uint32),
        )

    @classmethod
    def wolbers(cls, outcome: Outcome) -> "Pairs":
        """The pairs of an absolute risk: whoever had a competing event outlives every event (Wolbers 2009)."""
        pairs = cls.of(outcome)
        if outcome.competing is not None:
            pairs.outlived[outcome.competing] = pairs.n_times
        return pairs


def concordance(outcome: Outcome, risk: ArrayLike) -> float:
    """The share of comparable pairs in which the higher risk failed first; NaN if there are none.

    With competing events it is Wolbers' C, for a risk that is absolute.
    """
    return whole_concordance(Pairs.wolbers(outcome), np.asarray(risk, float))


def whole_concordance(pairs: Pairs, risk: np.ndarray) -> float:
    """C of a fitted model's risks, with every patient counted once."""
    return float(concordances(pairs, risk[None], np.ones((1, len(risk))))[0])


def concordances(pairs: Pairs, risks: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """C for each row of a fitted model's `risks` and of `counts`, which are samples by patients. Counts are up to 255.

    It is fastest if the patients are roughly in order of risk.
    """
    counts = kernel_array(counts, np.uint8)
    pairs = pairs._replace(event=pairs.event.astype(np.uint8))
    found = np.empty(len(risks))
    for part in chunks(len(risks), risks.shape[1], cells=CACHED):
        by_risk = ByRisk.of(risks[part], counts[part])
        totals = np.empty((2, len(counts[part])))
        _count(pairs, by_risk, counts[part], False, Tally.empty(pairs.n_times), totals, np.empty((*totals.shape, 0)))
        with np.errstate(invalid="ignore"):
            found[part] = totals[0] / totals[1]
    return found


def pairs_by_patient(
    pairs: Pairs, risks: np.ndarray, weight: np.ndarray | float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """How many concordant pairs each patient is in, under each row of `risks`; and how many comparable pairs."""
    by_risk, weights = ByRisk.of(risks, np.ones(risks.shape, np.uint8)), np.full(risks.shape, weight, float)
    top, tally, totals = np.uint32(pairs.n_times), Tally.empty(pairs.n_times), np.empty((2, len(risks)))
    mirrored = Pairs(top - pairs.outlived, np.ones(risks.shape[1]), pairs.n_times, top - pairs.entered)
    counts = np.zeros((2, *risks.shape))
    _count(pairs, by_risk, weights, False, tally, totals, counts)
    falling = by_risk._replace(keys=by_risk.keys[:, ::-1].copy())
    _count(mirrored, falling, weights * pairs.event, True, tally, totals, counts)
    return counts[0] * weights, counts[1, 0] * weights[0]


def concordance_slopes(pairs: Pairs, risks: np.ndarray) -> np.ndarray:
    """The derivative of C in each patient's weight, with the risks held at each row of `risks`."""
    slopes = np.empty(risks.shape)
    for rows in chunks(len(risks), 4 * risks.shape[1]):
        concordant, comparable = pairs_by_patient(pairs, risks[rows])
        ends = max(comparable.sum(), 1)
        slopes[rows] = (concordant - np.outer(concordant.sum(axis=1) / ends, comparable)) / (ends / 2)
    return slopes


@lean_kernel
def _count(
    pairs: Pairs,
    by_risk: ByRisk,
    weights: np.ndarray,
    mirrored: bool,
    tally: Tally,
    totals: np.ndarray,
    by_patient: np.ndarray,
) -> None:
    """Fill `totals` with each sample's concordant and comparable pairs, and add to `by_patient` unless it is empty.

    Patients join the tally from the lowest risk up, and a late entrant's weight is taken back at their entry. If
    `mirrored`, time runs backwards: everyone counts the events between their exit and entry.
    """
    late, each = len(pairs.entered) > 0, by_patient.shape[2] > 0
    for sample in range(len(weights)):
        keys, tied, weight = by_risk.keys[sample], by_risk.tied[sample], weights[sample]
        clear(tally)
        concordant, comparable, start = 0.0, 0.0, 0
        while start < len(keys):
            end = start + 1
            while end < len(keys) and abs(keys[np.uint64(end)] - keys[np.uint64(end - 1)]) <= tied:
                end += 1
            if end == start + 1:
                row = np.uint64(keys[np.uint64(start)] & by_risk.row_bits)
                outliving = _join(pairs, row, weight[row], mirrored, tally)
                concordant += outliving * weight[row]
                if each:
                    by_patient[0, sample, row] += outliving
            else:
                for sweep in range(3):  # tied patients count before they all join, and again after
                    joining = sweep % 2
                    for place in range(start, end):
                        row = np.uint64(keys[place] & by_risk.row_bits)
                        outliving = (1 - joining) / 2 * _join(pairs, row, joining * weight[row], mirrored, tally)
                        concordant += outliving * weight[row]
                        if each:
                            by_patient[0, sample, row] += outliving
            start = end
        settle(tally)
        for patient in range(len(weight)):
            outliving = tally.by_slot[pairs.outlived[patient]]
            if late and mirrored:
                outliving -= tally.by_slot[pairs.entered[patient]]
            comparable += pairs.event[patient] * outliving * weight[patient]
            if each:
                by_patient[1, sample, patient] += pairs.event[patient] * outliving
        totals[0, sample], totals[1, sample] = concordant, comparable


@inlined
def _join(pairs: Pairs, row: np.uint64, weight: float, mirrored: bool, tally: Tally) -> float:
    """Add a patient to the tally. If they had the event, return the weight in it that outlived them."""
    outliving = add(tally, pairs.outlived[row], 1.0 * weight)
    if len(pairs.entered):
        outliving -= mirrored * add(tally, pairs.entered[row], 0.0 if mirrored else -1.0 * weight)
    return pairs.event[row] * outliving
