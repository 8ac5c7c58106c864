"""Each predictor's part in a patient's risk."""

from collections.abc import Callable
from functools import partial
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.explanation.shapley import shapley_values
from survcore.runtime import InputError, Progress, run_tasks
from survcore.stats.chunks import chunks

MOST_PLAYERS = 48


class Explanation(NamedTuple):
    """`baseline` plus a row of `table` is that patient's risk. It describes the model, not what treatment would do."""

    baseline: float  # the mean risk of the reference patients
    table: pd.DataFrame  # patients by predictors
    time: float


class Explainer(NamedTuple):
    """A model as its explanation sees it. Values are patients by features."""

    names: list[str]  # of the predictors
    owners: np.ndarray  # each feature's predictor
    reference: np.ndarray
    use: np.ndarray  # by feature: roughly how much it counts
    effects: Callable[[np.ndarray], np.ndarray] | None  # roughly each value's effect on its own, on any scale

    def explain(
        self,
        risk_of: Callable[[np.ndarray], np.ndarray],
        values: np.ndarray,
        time: float,
        index: pd.Index | None = None,
        seed: int = 0,
        n_jobs: int | None = -1,
        progress: Progress | None = None,
    ) -> Explanation:
        """`risk_of` gives each row's risk at `time`. A patient's parts do not depend on who else is explained."""
        if not (isinstance(time, Real) and 0 < float(time) < np.inf):
            raise InputError("The time must be one positive number, in the unit of the outcomes.")
        if not (isinstance(seed, Integral) and int(seed) >= 0):
            raise InputError("The seed must be a whole number from 0.")
        parts = list(run_tasks(partial(self._parts, risk_of, seed), list(values), n_jobs, progress))
        table = pd.DataFrame(np.reshape(parts, (len(values), len(self.names))), index, self.names)
        return Explanation(float(risk_of(self.reference).mean()), table, float(time))

    def _parts(self, risk_of: Callable[[np.ndarray], np.ndarray], seed: int, patient: np.ndarray) -> np.ndarray:
        """Among very many predictors, those that matter least to this patient move together, and share their part."""
        own, rest = np.unique(self.owners), np.empty(0, int)
        if len(own) > MOST_PLAYERS:
            alone, use = self._alone(patient), self._by_predictor(self.use)
            own, rest = np.split(own[np.argsort(-(_shares(alone) + _shares(use))[own], kind="stable")], [MOST_PLAYERS])
        players = np.full(len(self.names), len(own))
        players[own] = np.arange(len(own))
        worth = partial(self._worths, risk_of, patient, players[self.owners])
        parts, n_players = np.zeros(len(self.names)), len(own) + bool(len(rest))
        if n_players:
            found = shapley_values(worth, n_players, len(self.reference), seed)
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


def _shares(amounts: np.ndarray) -> np.ndarray:
    sizes = np.abs(amounts) + 1e-200
    return sizes / sizes.sum()
