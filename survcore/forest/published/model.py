"""A published forest on arrays: growing it, and reading curves from it."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from survcore.forest.published.growth import GrowthRules, Training, grow
from survcore.forest.published.pooling import Pools, Steps, pool_limits
from survcore.forest.support import LEAVES_FOLLOWED
from survcore.forest.trees import Patients, Plan, Trees, task_count
from survcore.runtime import InputError, in_steps, require_memory, run_tasks
from survcore.stats.absolute_risk import Prognosis
from survcore.stats.cox import Likelihood
from survcore.stats.ipcw import LEAST_AT_RISK
from survcore.stats.kaplan_meier import outcome_band
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import risk_sets, time_order

TREES, MIN_EVENTS, MAX_FEATURES = 100, 5, 300
WORK_PER_TASK = 6_000_000  # patients × features read, which makes a task of a few hundredths of a second


@dataclass(frozen=True)
class Aggregated(Prognosis):
    """The curve of the training patients who are pooled from each patient's leaves.

    A patient whom every tree drew has no leaf out of bag, and takes the curve of the whole cohort.
    """

    pools: Pools
    outcome: Outcome
    leaves: np.ndarray  # trees by patients, with −1 for a tree to skip

    def incidence(self, times: np.ndarray, competing: bool = False) -> np.ndarray:
        survival = self.pools.curves(self.leaves, times, competing).survival
        if (unseen := self.leaves.max(axis=0) < 0).any():
            survival[unseen] = outcome_band(self.outcome.swapped() if competing else self.outcome, 0).curve.at(times)
        return 1 - survival

    def summaries(self) -> np.ndarray:
        _, score, median = self.pools.curves(self.leaves, np.empty(0), False)
        if (unseen := self.leaves.max(axis=0) < 0).any():
            cohort = outcome_band(self.outcome, 0).curve
            score[unseen] = 1 - cohort.at(self.pools.times).mean()
            median[unseen] = cohort.median
        return np.c_[score, median]


class PublishedModel(NamedTuple):
    """Patients are in their input order, and the trees' rows are positions in `order`."""

    trees: Trees
    pools: Pools
    order: np.ndarray
    training: Patients
    outcome: Outcome
    min_events: int

    @classmethod
    def fit(cls, values: np.ndarray, outcome: Outcome, plan: Plan) -> "PublishedModel":
        """`values` is features by patients."""
        order, training = Training.of(values, outcome)
        rules = GrowthRules(min(len(values), plan.max_features or len(values)), plan.min_events or MIN_EVENTS)
        _check_size(training, rules, len(plan.seeds))
        work = len(outcome) * (len(values) + 200 * rules.width)
        batches = np.array_split(plan.seeds, min(len(plan.seeds), task_count(len(plan.seeds) * work, WORK_PER_TASK)))
        abandoned = np.zeros(1, bool)
        try:
            groves = list(run_tasks(partial(grow, training, rules, abandoned=abandoned), batches, plan.n_jobs))
        finally:
            abandoned[0] = True  # one tree can take many seconds, which Cancel must not wait for
        trees, patients = Trees.join(groves), Patients(np.ascontiguousarray(values.T), np.argsort(order))
        pools = Pools.of(trees, Steps.of(outcome[order]), _equal_trees(outcome))
        return cls(trees, pools, order, patients, outcome, rules.min_events)

    @property
    def times(self) -> np.ndarray:
        return self.pools.times

    def prognosis(self, patients: Patients) -> Aggregated:
        return Aggregated(self.pools, self.outcome, self.trees.leaves(patients))

    def limits(
        self, patients: Patients, times: np.ndarray, competing: bool = False, given: float | None = None
    ) -> np.ndarray:
        """The risk and its lower and upper limits, by patients, by times. A pool's limits have no conditional form."""
        found = self.prognosis(patients)
        limits = np.full((3, len(patients.values), len(times)), np.nan)
        limits[0] = found.risk(times, competing, given)
        for row, leaves in enumerate(() if given else found.leaves.T):
            pool = self.trees.pooled_rows(leaves, self.order, _equal_trees(self.outcome))
            outcome = self.outcome.swapped() if competing else self.outcome
            limits[:0:-1, row] = np.subtract(1, pool_limits(outcome, pool, times, 1 - limits[0, row]))
        return limits

    def ends(self, patients: Patients) -> np.ndarray:
        """The last time at which a quarter of each patient's leaves, and five of the cohort, still have follow-up."""
        times = self.outcome.time[self.order]
        by_leaf = np.r_[self.trees.over_leaves(np.maximum, times[self.trees.rows]), np.inf]
        leaves = self.trees.leaves(patients)
        place = ((1 - LEAVES_FOLLOWED) * (leaves >= 0).sum(axis=0)).astype(int)
        ends = np.sort(by_leaf[leaves], axis=0)[place, np.arange(len(place))]  # trees that do not count sort last
        return ends.clip(max=np.sort(times)[-LEAST_AT_RISK:][0])

    def events_by(self, patients: Patients, times: np.ndarray) -> np.ndarray:
        """How many training patients had had the event by each time. One row serves all patients."""
        return np.searchsorted(np.sort(self.outcome.time[self.outcome.event]), [times], "right")

    def beside(self, references: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each training patient's out-of-bag score, and patients by `references`: theirs from the very same trees.

        The score is the pool's observed over expected events, which unlike a curve can be summed tree by tree.
        """
        by_time = time_order(self.outcome)
        sets = risk_sets(self.outcome[by_time], subdistribution=self.outcome.competing is not None)
        expected = Likelihood(sets, np.zeros(len(by_time))).expected[np.argsort(by_time)]
        leaves, left_out = self.trees.leaves(Patients(self.training.values)), self.trees.in_bag == 0
        left_out, sums = left_out.T[np.argsort(self.order)], []
        for by_patient in in_steps((self.outcome.event, expected)):
            totals = self.trees.over_leaves(np.add, by_patient[self.order][self.trees.rows] * self.trees.copies * 1.0)
            sums.append((np.einsum("it,ti->i", left_out, totals[leaves]), left_out @ totals[leaves[:, references]]))
        own, others = ((observed + 1e-9) / (expected + 1e-9) for observed, expected in zip(*sums, strict=True))
        return own, others

    def use(self) -> np.ndarray:
        return self.trees.use(self.training.values.shape[1])


def _equal_trees(outcome: Outcome) -> bool:
    """The paper counts each bootstrap copy once, and has no competing events.

    With them, leaves that hold few events grow so large that they would halve the risk. So each tree counts equally.
    """
    return bool((outcome.ended & ~outcome.event).any())


def _check_size(training: Training, rules: GrowthRules, n_trees: int) -> None:
    n_features, n = training.values.shape
    if rules.width > MAX_FEATURES:
        raise InputError(
            f"The published recipe puts every predictor in every split, and takes at most {MAX_FEATURES} "
            f"columns once categories are spelt out. There are {n_features:,}. Use the default forest."
        )
    nodes = min(2 * n, 5 * training.event.sum() / rules.min_events + 1)
    require_memory(
        2 * n_trees * (8 * n + nodes * (56 + 8 * rules.width)) + training.values.nbytes + 32 * n * rules.width,
        "This forest",
        "Use fewer trees or predictors, or the default recipe.",
    )
