"""Schemper and Henderson's explained variation."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from survcore.runtime import InputError
from survcore.stats.chunks import chunks
from survcore.stats.kaplan_meier import RiskTable, kaplan_meier
from survcore.stats.outcome import Outcome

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


def explained_variation(y: np.ndarray, times: ArrayLike, survival: ArrayLike) -> ExplainedVariation:
    """Direct and indirect explained variation, averaged over all event times.

    Parameters
    ----------
    y : structured array of event flags and times.
    times : increasing times at which the curves step. A curve is 1 before the first.
    survival : patients by times.

    References
    ----------
    Schemper and Henderson (2000), Biometrics 56, 249-255. Schemper (2003), Statistics in Medicine 22, 2299-2308.
    """
    weighting = Weighting(y)
    times, survival = np.asarray(times, float), np.asarray(survival, float)
    if times.ndim != 1 or survival.shape != (len(y), len(times)) or not len(times):
        raise InputError(f"The curves must be {len(y):,} patients by {times.size:,} times, not {survival.shape}.")
    if not (np.diff(times) > 0).all() or np.isnan(times).any():
        raise InputError("The curves' times must increase. Sort them, and the curves' columns with them.")
    if not (survival.min() >= -1e-9 and survival.max() <= 1 + 1e-9):
        raise InputError("The curves must hold probabilities from 0 to 1, with no gaps.")
    return weighting.variation(times, survival)


class Weighting:
    """What all models share on one cohort: its curve, and the weight of each event time."""

    def __init__(self, y: np.ndarray) -> None:
        outcome = Outcome.of(y)
        self.time, self.event = outcome.time, outcome.event
        if not self.event.any():
            raise InputError("No patient had the event, so there is no variation to explain.")
        table = RiskTable.of(Outcome(self.time, self.event))
        self.cohort = table.curve
        weights = table.events / kaplan_meier(Outcome(self.time, ~self.event)).at(table.times)
        self._cumulative = np.r_[0, np.cumsum(weights) / weights.sum()]

    def grid(self) -> tuple[np.ndarray, np.ndarray]:
        """Where curves should step, and the times at which to read them for each step.

        Both are the event times, unless the cohort is large. Then each step holds an equal weight and is read at its
        middle, so that its errors cancel.
        """
        times = self.cohort.times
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

    def errors_over_time(self, times: np.ndarray, survival: np.ndarray, at_exit: np.ndarray) -> np.ndarray:
        """The mean direct and indirect errors at `times`. `at_exit` is each curve at its patient's own time."""
        at_exit, cohort_at_exit = at_exit[:, None], self.cohort.at(self.time)[:, None]
        with np.errstate(all="ignore"):
            alive = np.where(at_exit > 0, survival / at_exit, self.cohort.at(times) / cohort_at_exit).clip(0, 1)
        alive = np.where(self.time[:, None] > times, 1, np.where(self.event[:, None], 0, alive))
        direct = (1 - survival) * alive + survival * (1 - alive)
        return np.array([direct.mean(axis=0), np.mean(2 * survival * (1 - survival), axis=0)])

    @cached_property
    def _null(self) -> np.ndarray:
        return self._errors(slice(None), self.cohort.times, self.cohort.survival[None], np.zeros(len(self.time)))

    def _weight_before(self, times: np.ndarray) -> np.ndarray:
        return self._cumulative[np.searchsorted(self.cohort.times, times)]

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
