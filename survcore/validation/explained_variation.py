"""Schemper and Henderson's explained variation.

At an event time τ, let S be a patient's predicted survival and A the chance that they are still event-free, given what
was seen of them. Their direct error is (1 − S)·A + S·(1 − A), and the indirect error puts S in place of A. The mean
over patients and event times is Dx. The cohort's own curve in place of S gives D, and V = (D − Dx) / D.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.runtime import InputError
from survcore.runtime.display import Plotted
from survcore.stats.arrays import CACHED, chunks
from survcore.stats.influence import Statistic
from survcore.stats.ipcw import CensoringWeights
from survcore.stats.kaplan_meier import kaplan_meier, outcome_band
from survcore.stats.outcome import Outcome, OutcomeLike
from survcore.stats.risk_sets import RiskTable

EXACT_CELLS = 2_000_000  # patients by event times; past this, errors are read at fewer times
COARSE_STEPS = 100


class Errors(NamedTuple):
    """One estimator's mean absolute errors."""

    null_error: float  # D, without the predictors
    model_error: float  # Dx, with them
    explained: float  # V; NaN if there is no variation to explain


@dataclass(frozen=True, eq=False, repr=False)
class ExplainedVariation(Plotted):
    """The result of `explained_variation`.

    Attributes
    ----------
    direct, indirect : each estimator's `null_error` D, `model_error` Dx and `explained` V.
    over_time : the mean absolute errors at the event times, for the model and for no predictors.
    by_patient : each patient's mean error: with no predictors and with them, by estimator.
    """

    direct: Errors
    indirect: Errors
    by_patient: np.ndarray
    over_time: dict[str, pd.DataFrame]

    drawn_by = "accuracy:over_time_figure"
    plotted = "direct_error"

    @property
    def heading(self) -> str:
        return f"The predictors explain {self.direct.explained:.1%} of the variation, by the direct estimator."

    @property
    def table(self) -> pd.DataFrame:
        """A row for each estimator, with D, Dx and V."""
        return pd.DataFrame([self.direct, self.indirect], ["direct", "indirect"]).reset_index(names="estimator")

    def statistics(self, refitted: bool) -> list[Statistic]:
        """Each V, with influence. A patient moves a curve fitted to them as well as their own error, so counts twice.

        That is always so of the cohort's curve in D. It is so of the model's if it was `refitted`, in cross-validation.
        """
        null_twice, model_twice = (Statistic.mean(2 * direct - indirect) for direct, indirect in self.by_patient)
        found = []
        for null, model in zip(*self.by_patient, strict=True):
            influence = (model_twice if refitted else Statistic.mean(model)).influence
            found.append((Statistic(model.mean(), influence) / Statistic(null.mean(), null_twice.influence)).complement)
        return found


def explained_variation(y: OutcomeLike, times: ArrayLike, survival: ArrayLike) -> ExplainedVariation:
    """Direct and indirect explained variation, averaged over all event times.

    With competing events or late entry, errors are weighted for censoring instead, as far as those weights hold.
    Above two million patients by event times they are read at 100 times, which keeps V within about 0.001.

    Parameters
    ----------
    y : the outcomes. See `survcore.outcome`.
    times : increasing times at which the curves step. A curve is 1 before the first.
    survival : patients by times. With competing events, one minus the absolute risk.

    References
    ----------
    Schemper and Henderson (2000), Biometrics 56, 249-255. Schemper (2003), Statistics in Medicine 22, 2299-2308.

    Examples
    --------
    >>> y = survcore.outcome([2, 1], [1, 1])
    >>> survcore.explained_variation(y, [1, 2], [[1, 0], [0, 0]]).direct.explained
    1.0
    """
    outcome = Outcome.of(y)
    times = np.asarray(times, float)
    survival = np.asarray(survival, float)
    if times.ndim != 1 or survival.shape != (len(y), len(times)) or not len(times):
        raise InputError(f"The curves must be {len(y):,} patients by {times.size:,} times, not {survival.shape}.")
    if not (np.diff(times) > 0).all() or np.isnan(times).any():
        raise InputError("The curves' times must increase. Sort them, and the curves' columns with them.")
    if not (survival.min() >= -1e-9 and survival.max() <= 1 + 1e-9):
        raise InputError("The curves must hold probabilities from 0 to 1, with no gaps.")
    weighting = Weighting(outcome)
    if outcome.entry is not None:
        at_start = _read(times, survival, np.array([[weighting.censoring.start]]))
        survival = np.divide(survival, at_start, out=np.zeros(survival.shape), where=at_start > 0).clip(max=1)
    return weighting.variation(times, survival)


class Weighting:
    """What all models share on one cohort: its curve, the times at which errors are read, and the weight of each.

    The authors weigh an event time by d / G, with G the censoring curve at the time itself, so deaths on a trial's last
    day outweigh all the others. With `for_scoring`, a time weighs as much as the cohort's curve falls there, up to the
    limit of the censoring weights. That is always so with competing events or late entry. One curve cannot then tell
    what became of a censored patient, so only known statuses count, under those weights (Schmid et al. 2011).

    Attributes
    ----------
    steps, read_at : where curves should step, and the time at which to read them for each step. Both are the event
        times, unless the cohort is large. Then each step holds an equal weight and is read at its middle.
    """

    def __init__(self, outcome: Outcome, for_scoring: bool = False) -> None:
        self.censoring = CensoringWeights(outcome)
        outcome = self.censoring.outcome
        self.cohort = outcome_band(outcome).curve
        self._by_known_status = outcome.competing is not None or outcome.entry is not None
        times = self.cohort.times
        if for_scoring or self._by_known_status:
            weights = -np.diff(self.cohort.survival, prepend=1)[times <= self.censoring.limit]
        else:
            weights = RiskTable.of(outcome).events / kaplan_meier(outcome.counting(~outcome.event)).at(times)
        if not len(weights):
            raise InputError("No patient had the event, or too few were followed past the first, to explain variation.")
        before = np.r_[0, np.cumsum(weights)] / weights.sum()
        edges = np.arange(len(before))
        if len(outcome) * len(weights) > EXACT_CELLS and len(weights) > 2 * COARSE_STEPS:
            edges = np.union1d(before.searchsorted(np.arange(COARSE_STEPS) / COARSE_STEPS), len(weights))
        self._shares = np.diff(before[edges])
        middles = before.searchsorted(before[edges[:-1]] + self._shares / 2) - 1
        self.steps = times[edges[:-1]]
        self.read_at = times[middles.clip(edges[:-1], edges[1:] - 1)]
        self._null = self._errors(times, np.broadcast_to(self.cohort.survival, (len(outcome), len(times))))

    def variation(self, times: np.ndarray, survival: np.ndarray) -> ExplainedVariation:
        """The explained variation of curves, patients by `times`, that step at those times."""
        null, null_over_time = self._null
        model, over_time = self._errors(times, survival)
        by_patient = np.array([null, model])
        D, Dx = by_patient.mean(axis=2)
        direct, indirect = map(Errors, D, Dx, 1 - Dx / np.where(D, D, np.nan))
        return ExplainedVariation(direct, indirect, by_patient, {"Model": over_time, "No predictors": null_over_time})

    def _errors(self, times: np.ndarray, survival: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
        """The direct and indirect errors: each patient's mean over time, and each time's mean over patients."""
        by_patient = np.empty((2, len(survival)))
        by_time: Any = 0
        for rows in chunks(len(survival), len(self.read_at), cells=4 * CACHED):
            predicted = _read(times, survival[rows], self.read_at[None])
            if self._by_known_status:
                alive, weights = self.censoring.at(self.read_at, rows)
            else:
                outcome = self.censoring.outcome[rows]
                exits = outcome.time[:, None]
                at_exit = _read(times, survival[rows], exits)
                with np.errstate(all="ignore"):  # a curve that is 0 at censoring gives way to the cohort's
                    later = np.where(
                        at_exit > 0, predicted / at_exit, self.cohort.at(self.read_at) / self.cohort.at(exits)
                    )
                alive = np.where(exits > self.read_at, 1, np.where(outcome.event[:, None], 0, later))
                weights = outcome.weight[:, None]
            errors = weights * np.array([alive + predicted * (1 - 2 * alive), 2 * predicted * (1 - predicted)])
            by_patient[:, rows] = errors @ self._shares
            by_time += errors.sum(axis=1) / len(survival)
        return by_patient, pd.DataFrame(
            np.c_[self.read_at, by_time.T], columns=["time", "direct_error", "indirect_error"]
        )


def _read(steps: np.ndarray, curves: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The heights of curves that start at 1 and step at `steps`. `times` is one row, or has one for each curve."""
    places = np.searchsorted(steps, times, "right") - 1
    return np.where(places < 0, 1, np.take_along_axis(curves, places, axis=1))
