"""Schemper and Henderson's explained variation."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.runtime import InputError
from survcore.runtime.display import Plotted
from survcore.stats.arrays import chunks
from survcore.stats.influence import Statistic
from survcore.stats.ipcw import CensoringWeights
from survcore.stats.kaplan_meier import Curve, RiskTable, kaplan_meier, outcome_band
from survcore.stats.outcome import Outcome, OutcomeLike

EXACT_CELLS = 2_000_000  # patients by event times; past this, `Weighting.grid` is coarser
COARSE_STEPS = 100
TIME_POINTS = 25


class Errors(NamedTuple):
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


@dataclass(frozen=True, eq=False, repr=False)
class ExplainedVariation(Plotted):
    """The result of `explained_variation`.

    Attributes
    ----------
    direct, indirect : each estimator's `null_error` D, `model_error` Dx and `explained` V.
    over_time : the mean absolute errors at evenly spaced times, for the model and for no predictors.
    """

    direct: Errors
    indirect: Errors
    over_time: dict[str, pd.DataFrame] = field(default_factory=dict)

    drawn_by = "accuracy:over_time_figure"
    plotted = "direct_error"

    @property
    def heading(self) -> str:
        return f"The predictors explain {self.direct.explained:.1%} of the variation, by the direct estimator."

    @property
    def estimators(self) -> dict[str, Errors]:
        return {"direct": self.direct, "indirect": self.indirect}

    @property
    def table(self) -> pd.DataFrame:
        """A row for each estimator, with D, Dx and V."""
        rows = [(name, each.null_error, each.model_error, each.explained) for name, each in self.estimators.items()]
        return pd.DataFrame(rows, columns=["estimator", "null_error", "model_error", "explained"])

    def statistics(self, refitted: bool) -> list[Statistic]:
        """Each V, with influence. A patient moves a curve fitted to them as well as their own error, so counts twice.

        That is always so of the cohort's curve in D. It is so of the model's if it was `refitted`, in cross-validation.
        """
        direct, indirect = both = self.estimators.values()
        null = Statistic.mean(2 * direct.null_by_patient - indirect.null_by_patient).influence
        twice = 2 * direct.model_by_patient - indirect.model_by_patient
        influences = [Statistic.mean(twice if refitted else each.model_by_patient).influence for each in both]
        return [
            (Statistic(each.model_error, influence) / Statistic(each.null_error, null)).complement
            for each, influence in zip(both, influences, strict=True)
        ]


def explained_variation(y: OutcomeLike, times: ArrayLike, survival: ArrayLike) -> ExplainedVariation:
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

    Examples
    --------
    >>> y = survcore.outcome([2, 1], [1, 1])
    >>> survcore.explained_variation(y, [1, 2], [[1, 0], [0, 0]]).direct.explained
    1.0
    """
    outcome = Outcome.of(y)
    times, survival = np.asarray(times, float), np.asarray(survival, float)
    if times.ndim != 1 or survival.shape != (len(y), len(times)) or not len(times):
        raise InputError(f"The curves must be {len(y):,} patients by {times.size:,} times, not {survival.shape}.")
    if not (np.diff(times) > 0).all() or np.isnan(times).any():
        raise InputError("The curves' times must increase. Sort them, and the curves' columns with them.")
    if not (survival.min() >= -1e-9 and survival.max() <= 1 + 1e-9):
        raise InputError("The curves must hold probabilities from 0 to 1, with no gaps.")
    weights = CensoringWeights(outcome)
    if outcome.entry is not None and weights.start >= times[0]:
        at_start = survival[:, [np.searchsorted(times, weights.start, "right") - 1]]
        survival = np.divide(survival, at_start, out=np.zeros(survival.shape), where=at_start > 0).clip(max=1)
    weighting = Weighting(outcome) if outcome.competing is None and outcome.entry is None else weighting_of(weights)
    shown = np.linspace(weights.start, weighting.times[-1], TIME_POINTS + 1)[1:]
    null = weighting.cohort.at(shown)
    error = 2 * null * (1 - null)  # the same by both estimators
    over_time = {
        "Model": weighting.errors_over_time(shown, _read(times, survival, shown), times, survival),
        "No predictors": pd.DataFrame({"time": shown, "direct_error": error, "indirect_error": error}),
    }
    return replace(weighting.variation(times, survival), over_time=over_time)


def _read(steps: np.ndarray, curves: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Patients by `times`: the heights of curves that start at 1 and step at `steps`."""
    places = np.searchsorted(steps, times, "right") - 1
    return np.where(places < 0, 1, curves[:, places])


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

    def __init__(self, y: OutcomeLike, limit: float | None = None) -> None:
        """With no `limit`, the weights are the authors'."""
        outcome = Outcome.of(y)
        self.time = outcome.time
        self.event = outcome.event
        self.weight = outcome.weight / outcome.weight.mean()
        if not self.event.any():
            raise InputError("No patient had the event, so there is no variation to explain.")
        self.cohort: Curve = outcome_band(outcome).curve
        if limit is None:
            weights = RiskTable.of(outcome).events / kaplan_meier(outcome.counting(~self.event)).at(self.cohort.times)
        else:
            weights = -np.diff(np.r_[1, self.cohort.survival])[self.cohort.times <= limit]
        if not len(weights):
            raise InputError("Too few patients were followed past the first event to measure explained variation.")
        self.times, self._cumulative = self.cohort.times[: len(weights)], np.r_[0, np.cumsum(weights) / weights.sum()]

    def grid(self) -> tuple[np.ndarray, np.ndarray]:
        """Where curves should step, and the times at which to read them for each step.

        Both are the event times, unless the cohort is large. Then each step holds an equal weight and is read at its
        middle, so that its errors cancel.
        """
        times = self.times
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
        errors = self.weight * np.array([null_direct, direct, null_indirect, indirect])
        return ExplainedVariation(Errors(*errors[:2]), Errors(*errors[2:]))

    def errors_over_time(
        self, times: np.ndarray, survival: np.ndarray, steps: np.ndarray, stepped: np.ndarray
    ) -> pd.DataFrame:
        """The mean direct and indirect errors at `times`. `stepped` holds the same curves at each of their `steps`."""
        direct, indirect = _absolute_errors(*self._alive(times, survival, steps, stepped), survival).mean(axis=1)
        return pd.DataFrame({"time": times, "direct_error": direct, "indirect_error": indirect})

    def _alive(
        self, times: np.ndarray, survival: np.ndarray, steps: np.ndarray, stepped: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Patients by times: the chance of being event-free, given what was seen of each; and their weights."""
        step = np.searchsorted(steps, self.time, "right") - 1
        at_exit = np.where(step < 0, 1, stepped[np.arange(len(step)), step])[:, None]
        cohort_at_exit = self.cohort.at(self.time)[:, None]
        with np.errstate(all="ignore"):
            alive = np.where(at_exit > 0, survival / at_exit, self.cohort.at(times) / cohort_at_exit).clip(0, 1)
        alive = np.where(self.time[:, None] > times, 1, np.where(self.event[:, None], 0, alive))
        return alive, self.weight[:, None]

    @cached_property
    def _null(self) -> np.ndarray:
        return self._errors(slice(None), self.cohort.times, self.cohort.survival[None], np.zeros(len(self.time)))

    def _weight_before(self, times: np.ndarray) -> np.ndarray:
        return self._cumulative[np.searchsorted(self.times, times)]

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
        shares = np.diff(np.r_[self._weight_before(steps), 1])
        found = np.empty((4, len(survival)))
        for rows in chunks(len(survival), 2 * len(steps)):
            known = self.weights.at(read_at, rows)
            for place, each in enumerate([self.cohort.at(read_at), _read(times, survival[rows], read_at)]):
                found[place::2, rows] = _absolute_errors(*known, each) @ shares
        return ExplainedVariation(Errors(*found[:2]), Errors(*found[2:]))

    def _alive(self, times: np.ndarray, *_: np.ndarray) -> tuple[np.ndarray, np.ndarray]:  # type: ignore[override]
        return self.weights.at(times)


def _absolute_errors(alive: np.ndarray, weights: np.ndarray, survival: np.ndarray) -> np.ndarray:
    """The direct error (1 − S)·A + S·(1 − A), and the indirect one, in which A is S."""
    return np.array([weights * (alive + survival - 2 * alive * survival), weights * 2 * survival * (1 - survival)])
