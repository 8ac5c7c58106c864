"""Schemper and Henderson's explained variation."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from survcore.runtime import InputError
from survcore.stats.arrays import chunks
from survcore.stats.ipcw import CensoringWeights
from survcore.stats.kaplan_meier import Curve, RiskTable, kaplan_meier, outcome_band
from survcore.stats.outcome import Outcome
from survcore.validation.estimates import Statistic

EXACT_CELLS = 2_000_000  # patients by event times; past this, `Weighting.grid` is coarser
COARSE_STEPS = 100


@dataclass(frozen=True, eq=False)
class Errors:
    """One estimator's mean absolute errors, without and with the predictors."""

    null_by_patient: np.ndarray
    model_by_patient: np.ndarray

    @property
    def null_error(self) -> float:
        """D."""
        return float(self.null_by_patient.mean())

    @property
    def model_error(self) -> float:
        """Dx."""
        return float(self.model_by_patient.mean())

    @property
    def explained(self) -> float:
        """V = (D − Dx) / D; NaN if there is no variation to explain."""
        return 1 - self.model_error / self.null_error if self.null_error else np.nan

    def __repr__(self) -> str:
        return f"Errors(null_error={self.null_error:.5f}, model_error={self.model_error:.5f})"


class ExplainedVariation(NamedTuple):
    direct: Errors
    indirect: Errors

    def statistics(self, refitted: bool) -> list[Statistic]:
        """Each V, with influence. A patient moves a curve fitted to them as well as their own error, so counts twice.

        That is always so of the cohort's curve in D. It is so of the model's if it was `refitted`, in cross-validation.
        """
        direct, indirect = self
        null = Statistic.mean(2 * direct.null_by_patient - indirect.null_by_patient).influence
        twice = 2 * direct.model_by_patient - indirect.model_by_patient
        influences = [Statistic.mean(twice if refitted else each.model_by_patient).influence for each in self]
        return [
            (Statistic(each.model_error, influence) / Statistic(each.null_error, null)).complement
            for each, influence in zip(self, influences, strict=True)
        ]


def explained_variation(y: np.ndarray, times: ArrayLike, survival: ArrayLike) -> ExplainedVariation:
    """Direct and indirect explained variation, averaged over all event times.

    With competing events or late entry, errors are weighted for censoring instead, as far as those weights hold.

    Parameters
    ----------
    y : the outcomes. See `survcore.outcome`.
    times : increasing times at which the curves step. A curve is 1 before the first.
    survival : patients by times. With competing events, one minus the absolute risk.

    References
    ----------
    Schemper and Henderson (2000), Biometrics 56, 249-255. Schemper (2003), Statistics in Medicine 22, 2299-2308.
    """
    outcome = Outcome.of(y)
    times, survival = np.asarray(times, float), np.asarray(survival, float)
    if times.ndim != 1 or survival.shape != (len(y), len(times)) or not len(times):
        raise InputError(f"The curves must be {len(y):,} patients by {times.size:,} times, not {survival.shape}.")
    if not (np.diff(times) > 0).all() or np.isnan(times).any():
        raise InputError("The curves' times must increase. Sort them, and the curves' columns with them.")
    if not (survival.min() >= -1e-9 and survival.max() <= 1 + 1e-9):
        raise InputError("The curves must hold probabilities from 0 to 1, with no gaps.")
    if outcome.competing is None and outcome.entry is None:
        return Weighting(outcome).variation(times, survival)
    weights = CensoringWeights(outcome)
    if weights.start >= times[0]:
        at_start = survival[:, [np.searchsorted(times, weights.start, "right") - 1]]
        survival = np.divide(survival, at_start, out=np.zeros(survival.shape), where=at_start > 0).clip(max=1)
    return weighting_of(weights).variation(times, survival)


def weighting_of(weights: CensoringWeights) -> "Weighting":
    """For scoring: each event time weighs as much as the cohort's curve falls there, up to the weights' limit.

    The authors take G at the event time itself, so that deaths on a trial's last day would outweigh all the others.
    """
    outcome = weights.outcome
    if outcome.competing is None and outcome.entry is None:
        return Weighting(outcome, weights.limit)
    return ObservedWeighting(weights)


class Weighting:
    """What all models share on one cohort: its curve, and the weight of each event time."""

    def __init__(self, y: np.ndarray | Outcome, limit: float | None = None) -> None:
        """With no `limit`, the weights are the authors'."""
        outcome = Outcome.of(y)
        self.time, self.event = outcome.time, outcome.event
        if not self.event.any():
            raise InputError("No patient had the event, so there is no variation to explain.")
        self.cohort: Curve = outcome_band(outcome).curve
        if limit is None:
            weights = RiskTable.of(outcome).events / kaplan_meier(outcome.counting(~self.event)).at(self.cohort.times)
        else:
            weights = -np.diff(np.r_[1, self.cohort.survival])[self.cohort.times <= limit]
        if not len(weights):
            raise InputError("Too few patients were followed past the first event to measure explained variation.")
        self._times, self._cumulative = self.cohort.times[: len(weights)], np.r_[0, np.cumsum(weights) / weights.sum()]

    def grid(self) -> tuple[np.ndarray, np.ndarray]:
        """Where curves should step, and the times at which to read them for each step.

        Both are the event times, unless the cohort is large. Then each step holds an equal weight and is read at its
        middle, so that its errors cancel.
        """
        times = self._times
        if len(self.time) * len(times) <= EXACT_CELLS or len(times) <= 2 * COARSE_STEPS:
            return times, times
        starts = np.unique(np.searchsorted(self._cumulative, np.arange(COARSE_STEPS) / COARSE_STEPS))
        starts = starts[starts < len(times)]
        ends = np.r_[starts[1:], len(times)]
        middles = np.searchsorted(self._cumulative, (self._cumulative[starts] + self._cumulative[ends]) / 2) - 1
        return times[starts], times[middles.clip(starts, ends - 1)]

    def variation(self, times: np.ndarray, survival: np.ndarray) -> ExplainedVariation:
        null_direct, null_indirect, null_after_censoring = self._null
        parts = chunks(len(survival), 4 * len(times))
        direct, indirect, _ = np.hstack(
            [self._errors(part, times, survival[part], null_after_censoring[part]) for part in parts]
        )
        return ExplainedVariation(Errors(null_direct, direct), Errors(null_indirect, indirect))

    def errors_over_time(
        self, times: np.ndarray, survival: np.ndarray, steps: np.ndarray, stepped: np.ndarray
    ) -> np.ndarray:
        """The mean direct and indirect errors at `times`. `stepped` holds the same curves at each of their `steps`."""
        step = np.searchsorted(steps, self.time, "right") - 1
        at_exit = np.where(step < 0, 1, stepped[np.arange(len(step)), step])[:, None]
        cohort_at_exit = self.cohort.at(self.time)[:, None]
        with np.errstate(all="ignore"):
            alive = np.where(at_exit > 0, survival / at_exit, self.cohort.at(times) / cohort_at_exit).clip(0, 1)
        alive = np.where(self.time[:, None] > times, 1, np.where(self.event[:, None], 0, alive))
        direct = (1 - survival) * alive + survival * (1 - alive)
        return np.array([direct.mean(axis=0), np.mean(2 * survival * (1 - survival), axis=0)])

    @cached_property
    def _null(self) -> np.ndarray:
        return self._errors(slice(None), self.cohort.times, self.cohort.survival[None], np.zeros(len(self.time)))

    def _weight_before(self, times: np.ndarray) -> np.ndarray:
        return self._cumulative[np.searchsorted(self._times, times)]

    def _errors(self, block: slice, times: np.ndarray, survival: np.ndarray, fallback: np.ndarray) -> np.ndarray:
        """Each patient's direct error, indirect error, and weighted chance of being alive after their time.

        `survival` has a row for each patient of the block, or one for all. Every sum over event times is a sum of S
        or S² before or after the patient's own time, so each step is weighed once, however many times it spans.
        `fallback` is the last of the three for a curve that is already 0 at the patient's time.
        """
        time, event = self.time[block], self.event[block]
        rows = np.arange(len(time)) if len(survival) == len(time) else 0
        edges = np.r_[0, self._weight_before(times), 1]
        step, before = np.searchsorted(times, time, "right"), self._weight_before(time)
        curves = np.c_[np.ones(len(survival)), survival]
        at_exit = curves[rows, step]
        sums = []
        for power in curves, curves**2:
            # Summed from the end, so that a tiny tail keeps its digits when divided by a tiny S.
            tails = np.c_[np.cumsum((power * np.diff(edges))[:, ::-1], axis=1)[:, ::-1], np.zeros(len(curves))]
            sums += [tails[rows, 0], tails[rows, step + 1] + power[rows, step] * (edges[step + 1] - before)]
        whole, after, whole_squared, after_squared = sums
        with np.errstate(all="ignore"):
            alive_after = np.where(at_exit > 0, after / at_exit, fallback)
            censored = np.where(at_exit > 0, alive_after - 2 * after_squared / at_exit, fallback)
        direct = before - (whole - after) + after + np.where(event, 0, censored)
        return np.array(np.broadcast_arrays(direct, 2 * (whole - whole_squared), alive_after))


class ObservedWeighting(Weighting):
    """For competing events and late entry, where one curve cannot tell what became of a censored patient.

    Only known statuses count, weighted by the inverse chance of being observed (Schmid et al. 2011).
    """

    def __init__(self, weights: CensoringWeights) -> None:
        super().__init__(weights.outcome, weights.limit)
        self.weights = weights

    def variation(self, times: np.ndarray, survival: np.ndarray) -> ExplainedVariation:
        steps, read_at = self.grid()
        shares, columns = np.diff(np.r_[self._weight_before(steps), 1]), np.searchsorted(times, read_at, "right")
        found = np.empty((4, len(survival)))
        for rows in chunks(len(survival), 2 * len(steps)):
            known, curves = self.weights.at(read_at, rows), np.c_[np.ones(len(self.time[rows])), survival[rows]]
            for place, each in enumerate([self.cohort.at(read_at), curves[:, columns]]):
                found[place::2, rows] = _observed_errors(*known, each) @ shares
        return ExplainedVariation(Errors(*found[:2]), Errors(*found[2:]))

    def errors_over_time(
        self, times: np.ndarray, survival: np.ndarray, steps: np.ndarray, stepped: np.ndarray
    ) -> np.ndarray:
        return _observed_errors(*self.weights.at(times), survival).mean(axis=1)


def _observed_errors(alive: np.ndarray, weights: np.ndarray, survival: np.ndarray) -> np.ndarray:
    return np.array([weights * np.abs(alive - survival), weights * 2 * survival * (1 - survival)])
