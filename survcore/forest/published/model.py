"""A published forest on arrays: growing it, and reading curves from it."""

from functools import partial
from typing import NamedTuple

import numpy as np

from survcore.forest.published.growth import GrowthRules, Training, grow
from survcore.forest.published.pooling import Pools, Steps, pool_limits
from survcore.forest.trees import Curves, Patients, Plan, Trees, task_count
from survcore.runtime import InputError, Progress, require_memory, run_tasks
from survcore.stats.cox import Likelihood
from survcore.stats.kaplan_meier import outcome_band
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import risk_sets, time_order

TREES, MIN_EVENTS, MAX_FEATURES = 100, 5, 300
WORK_PER_TASK = 6_000_000  # patients × features read, which makes a task of a few hundredths of a second


class PublishedModel(NamedTuple):
    """Patients are in their input order, and the trees' rows are positions in `order`."""

    trees: Trees
    pools: Pools
    order: np.ndarray
    training: Patients
    outcome: Outcome
    min_events: int

    @classmethod
    def fit(cls, values: np.ndarray, outcome: Outcome, plan: Plan, progress: Progress) -> "PublishedModel":
        """`values` is features by patients."""
        order, training = Training.of(values, outcome)
        rules = GrowthRules(min(len(values), plan.max_features or len(values)), plan.min_events or MIN_EVENTS)
        _check_size(training, rules, len(plan.seeds))
        work = len(outcome) * (len(values) + 200 * rules.width)
        batches = np.array_split(plan.seeds, min(len(plan.seeds), task_count(len(plan.seeds) * work, WORK_PER_TASK)))
        abandoned = np.zeros(1, bool)
        try:
            groves = list(
                run_tasks(partial(grow, training, rules, abandoned=abandoned), batches, plan.n_jobs, progress)
            )
        finally:
            abandoned[0] = True  # one tree can take many seconds, which Cancel must not wait for
        trees, patients = Trees.join(groves), Patients(np.ascontiguousarray(values.T), np.argsort(order))
        pools = Pools.of(trees, Steps.of(outcome[order]), _equal_trees(outcome))
        return cls(trees, pools, order, patients, outcome, rules.min_events)

    @property
    def times(self) -> np.ndarray:
        return self.pools.times

    def curves(self, times: np.ndarray, competing: bool, summarised: bool, patients: Patients) -> Curves:
        leaves = self.trees.leaves(patients)
        curves = self.pools.curves(leaves, times, competing)
        if (unseen := leaves.max(axis=0) < 0).any():  # every tree drew them, so none may predict them
            cohort = outcome_band(self.outcome.swapped() if competing else self.outcome, 0).curve
            curves.survival[unseen], curves.median[unseen] = cohort.at(times), cohort.median
            curves.risk[unseen] = 1 - cohort.at(self.times).mean()
        return curves

    def shares(self, patient: Patients) -> np.ndarray:
        """Each training patient's share of one patient's pool."""
        return self.trees.pooled_rows(self.trees.leaves(patient)[:, 0], self.order, _equal_trees(self.outcome))

    def limits(self, times: np.ndarray, competing: bool, patients: Patients) -> np.ndarray:
        """Lower and upper, by patients, by times."""
        limits = np.empty((2, len(patients.values), len(times)))
        for row, survival in enumerate(self.curves(times, competing, False, patients).survival):
            pool = self.shares(patients.part(slice(row, row + 1)))
            limits[:, row] = pool_limits(self.outcome.swapped() if competing else self.outcome, pool, times, survival)
        return limits

    def beside(self, references: np.ndarray, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
        """Each training patient's out-of-bag score, and patients by `references`: theirs from the very same trees.

        The score is the pool's observed over expected events, which unlike a curve can be summed tree by tree.
        """
        by_time = time_order(self.outcome)
        sets = risk_sets(self.outcome[by_time], subdistribution=self.outcome.competing is not None)
        expected = Likelihood(sets, np.zeros(len(by_time))).expected[np.argsort(by_time)]
        leaves, left_out = self.trees.leaves(Patients(self.training.values)), self.trees.in_bag == 0
        left_out, sums = left_out.T[np.argsort(self.order)], []
        for done, by_patient in enumerate((self.outcome.event, expected)):
            progress(done / 2)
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
