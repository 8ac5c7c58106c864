"""Shapley values: each predictor's part in the risk that a model gives a patient."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import comb

from survcore.cohort import as_frame
from survcore.cohort.levels import SMALLEST_SHARED
from survcore.regression.prediction import Predictors, SurvivalModel
from survcore.runtime import InputError, Progress, computation, run_tasks
from survcore.runtime.display import Plotted
from survcore.stats.absolute_risk import Prognosis
from survcore.stats.arrays import chunks
from survcore.stats.risk_sets import running_totals

MOST_ENUMERATED = 6  # players; beyond this, orders are drawn
STEPS = 20  # orders are drawn until a reference patient has taken about this many steps each way

Worth = Callable[[np.ndarray], np.ndarray]
"""From reference patients by coalitions by players, true where a player has the patient's value, to each one's risk."""
MOST_PLAYERS = 48
N_REFERENCES = 32
GRAIN = 16  # parts of a standard deviation to which means are rounded


def by_enumeration(worth: Worth, n_players: int, n_references: int) -> np.ndarray:
    coalitions = np.array(list(product([False, True], repeat=n_players)))
    worths = worth(np.broadcast_to(coalitions, (n_references, *coalitions.shape))).mean(axis=0)
    others = coalitions.sum(axis=1, keepdims=True) - coalitions
    return worths @ (np.where(coalitions, 1, -1) / (n_players * comb(n_players - 1, others)))


def by_orders(worth: Worth, n_players: int, n_references: int, n_pairs: int, seed: int) -> np.ndarray:
    """Each reference patient has orders of its own. Each is also walked backwards, so that pairs of players that
    interact are credited exactly."""
    turns = np.random.default_rng(seed).random((n_references, n_pairs, n_players)).argsort()
    turns = np.concatenate([turns, n_players - 1 - turns], axis=1)
    coalitions = turns[:, :, None] < np.arange(n_players + 1)[:, None]
    worths = worth(coalitions.reshape(n_references, -1, n_players)).reshape(coalitions.shape[:3])
    return np.take_along_axis(np.diff(worths), turns, axis=2).mean(axis=(0, 1))


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Plotted):
    """`baseline` plus a row of `table` is that patient's risk. It describes the model, not what treatment would do.

    `plot(row)` draws the parts of the patient at that position.
    """

    baseline: float  # the mean risk of the reference patients
    table: pd.DataFrame  # patients by predictors
    time: float

    drawn_by = "effects:explanation_figure"

    @property
    def heading(self) -> str:
        return f"What each predictor adds to the average risk of {self.baseline:.1%} by time {self.time:g}."


class Explainer(NamedTuple):
    """A model as its explanation sees it. Values are patients by features."""

    names: list[str]  # of the predictors
    owners: np.ndarray  # each feature's predictor
    reference: np.ndarray
    use: np.ndarray  # by feature: roughly how much it counts
    effects: Callable[[np.ndarray], np.ndarray] | None  # roughly each value's effect on its own, on any scale
    prognosis: Callable[[np.ndarray], Prognosis]
    n_jobs: int | None = -1

    def explain(
        self,
        values: np.ndarray,
        index: pd.Index,
        time: float,
        given: float | None,
        seed: int,
    ) -> Explanation:
        """A patient's parts do not depend on who else is explained."""
        if not (isinstance(time, Real) and 0 < float(time) < np.inf):
            raise InputError("The time must be one positive number, in the unit of the outcomes.")
        if not (isinstance(seed, Integral) and int(seed) >= 0):
            raise InputError("The seed must be a whole number from 0.")

        def risk_of(rows: np.ndarray) -> np.ndarray:
            # Whoever cannot be free of the event at `given` is as good as certain to have it.
            return np.nan_to_num(self.prognosis(rows).risk(np.array([time], float), given=given)[:, 0], nan=1)

        parts = list(run_tasks(partial(self._parts, risk_of, seed), list(values), self.n_jobs))
        table = pd.DataFrame(np.reshape(parts, (len(values), len(self.names))), index, self.names)
        return Explanation(float(risk_of(self.reference).mean()), table, float(time))

    def _parts(self, risk_of: Callable[[np.ndarray], np.ndarray], seed: int, patient: np.ndarray) -> np.ndarray:
        """Among very many predictors, those that matter least to this patient move together, and share their part.

        The parts add up to the patient's risk less the reference patients' mean, whether enumerated or drawn.
        """
        own, rest = np.unique(self.owners), np.empty(0, int)
        if len(own) > MOST_PLAYERS:
            alone, use = self._alone(patient), self._by_predictor(self.use)
            own, rest = np.split(own[np.argsort(-(_shares(alone) + _shares(use))[own], kind="stable")], [MOST_PLAYERS])
        players = np.full(len(self.names), len(own))
        players[own] = np.arange(len(own))
        worth = partial(self._worths, risk_of, patient, players[self.owners])
        parts, n_players = np.zeros(len(self.names)), len(own) + bool(len(rest))
        if n_players <= MOST_ENUMERATED:
            found = by_enumeration(worth, n_players, len(self.reference))
        else:
            found = by_orders(worth, n_players, len(self.reference), max(1, STEPS // n_players), seed)
        parts[own] = found[: len(own)]
        if len(rest):
            scale = max(0, found[:-1] @ alone[own] / max(alone[own] @ alone[own], 1e-300))
            rough = scale * alone[rest]
            parts[rest] = rough + (found[-1] - rough.sum()) * _shares(rough if rough.any() else use[rest])
        return parts

    def _worths(
        self,
        risk_of: Callable[[np.ndarray], np.ndarray],
        patient: np.ndarray,
        players: np.ndarray,
        coalitions: np.ndarray,
    ) -> np.ndarray:
        worths = np.empty(coalitions.shape[:2])
        for rows in chunks(len(worths), worths[0].size * len(players)):
            mixed = np.where(coalitions[rows].take(players, axis=2), patient, self.reference[rows, None])
            worths[rows] = risk_of(mixed.reshape(-1, len(players))).reshape(mixed.shape[:2])
        return worths

    def _alone(self, patient: np.ndarray) -> np.ndarray:
        if self.effects is None:
            return np.zeros(len(self.names))
        return self._by_predictor(self.effects(patient[None])[0] - self.effects(self.reference).mean(axis=0))

    def _by_predictor(self, by_feature: np.ndarray) -> np.ndarray:
        return np.bincount(self.owners, by_feature, len(self.names))


class Explainable(SurvivalModel):
    """A model that can explain its risks. It supplies `explainer()`, and `patients(X)`, whose values that takes."""

    explainer: Any
    patients: Any

    @computation
    def explain(
        self, X: Predictors, time: float, seed: int = 0, progress: Progress | None = None, *, given: float | None = None
    ) -> Explanation:
        """Each predictor's part in each patient's risk at `time`, as Shapley values (Štrumbelj and Kononenko 2014)."""
        return self.explainer().explain(self.patients(X).values, as_frame(X).index, time, given, seed)


def _shares(amounts: np.ndarray) -> np.ndarray:
    sizes = np.abs(amounts) + 1e-200
    return sizes / sizes.sum()


def reference_patients(values: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Reference patients by features, from training patients by features. `owners` gives each feature's predictor.

    Each predictor has the cohort's spread, as the means of groups of five or more patients in order. Predictors are
    then shuffled apart, so no row is anybody's.
    """
    reference = np.empty((N_REFERENCES, len(owners)), np.float32)
    n_features = np.bincount(owners)
    alone = np.flatnonzero(n_features[owners] == 1)
    for part in chunks(len(alone), len(values)):
        reference[:, alone[part]] = _group_means(np.sort(values[:, alone[part]], axis=0))
    for owner in np.flatnonzero(n_features > 1):
        levels = values[:, owners == owner]
        reference[:, owners == owner] = _group_means(levels[np.lexsort(levels.T)])
    shuffles = np.random.default_rng(0).random((len(n_features), N_REFERENCES)).argsort()
    return np.take_along_axis(reference, shuffles[owners].T, axis=0)


def _group_means(ordered: np.ndarray) -> np.ndarray:
    """Gaps come last in each column, and are left out. With too few patients for a group each, rows share groups."""
    known = (~np.isnan(ordered)).sum(axis=0)
    n_groups = (known // SMALLEST_SHARED).clip(1, N_REFERENCES)
    group = ((np.arange(N_REFERENCES)[:, None] + 0.5) * n_groups / N_REFERENCES).astype(int)
    first, stop = group * known // n_groups, (group + 1) * known // n_groups
    columns = np.arange(ordered.shape[1])
    sums = running_totals(ordered.astype(float))
    means = (sums[stop, columns] - sums[first, columns]) / (stop - first)
    shared = np.abs(means - ordered[first, columns]) < 1e-6
    return np.where(shared, ordered[first, columns], np.round(means * GRAIN) / GRAIN)
