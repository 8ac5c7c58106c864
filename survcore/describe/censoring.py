"""How long patients were followed, and whether censoring depends on the predictors."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.cohort import Cohort
from survcore.cohort.time_scale import DAYS_IN, round_times, usual_horizons
from survcore.describe.groups import EVERYONE, Arm, make_arms
from survcore.regression.design import CoxDesign
from survcore.regression.estimates import Estimates
from survcore.runtime import InputError, one_blas_thread
from survcore.stats.fine_gray import observation_dependence
from survcore.stats.ipcw import CensoringWeights
from survcore.stats.kaplan_meier import kaplan_meier
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import RiskSets, censoring_as_event, curve_start, time_order

LEAST_CENSORED, MAX_NAMED = 20, 12
NOTABLE = 0.05  # a log hazard ratio for a standard deviation; a large cohort detects less, which does no harm


class CensoringSummary(NamedTuple):
    """The whole cohort's curve, its follow-up and its gaps."""

    everyone: Arm
    followed: Outcome  # the time from each patient's entry, with censoring as the event
    gaps: pd.Series  # by predictor that has any, from the most

    def median_follow_up(self, rows: np.ndarray | slice = slice(None)) -> float:
        """The median of these patients' reverse Kaplan-Meier curve (Schemper and Smith 1996)."""
        return kaplan_meier(self.followed[rows]).median


class Dependence(NamedTuple):
    """The predictors that censoring depends on, from the clearest."""

    predictors: list[str]


def follow_up(cohort: Cohort, start: float | None = None, uncut: Outcome | None = None) -> CensoringSummary:
    """`uncut` is these patients' outcome before an end of follow-up, which does not shorten how long they were seen."""
    gaps = cohort.X.isna().sum()
    outcome = uncut or cohort.outcome
    followed = outcome.time if outcome.entry is None else (outcome.time - outcome.entry).round(10)
    return CensoringSummary(
        make_arms(cohort.outcome, {EVERYONE: np.arange(len(cohort))}, start)[0],
        Outcome(followed, ~outcome.ended, weights=outcome.weights),
        gaps[gaps > 0].sort_values(ascending=False, kind="stable"),
    )


def tabulated_times(cohort: Cohort, chosen: tuple[float, ...] = (), start: float = 0.0) -> np.ndarray:
    """The chosen times that the curve covers, after `start`; by default 1, 3 and 5 years or the like."""
    outcome = cohort.outcome
    start, last = start or curve_start(outcome), outcome.time.max()
    times = sorted({each for each in chosen if start < each <= last})
    if not times:
        limit = np.fmax(CensoringWeights(outcome).limit, np.median(outcome.time))
        times = [time for time in usual_horizons(cohort.unit, limit) if time > start]
        if start > 0 and len(times) < 2 and limit > start:  # as when time is age
            step = round_times(limit - start, 4)[0]
            times = list(step * np.arange(start // step + 1, limit // step + 1))
    return np.array([with_anniversary(cohort, time) for time in times] or [last], float)


def with_anniversary(cohort: Cohort, time: float) -> float:
    """Between dates, five years are 1,826 or 1,827 days. The longer counts, so as to hold every anniversary."""
    if not (cohort.reading and cohort.reading.outcome.dated and cohort.unit):
        return time
    days = round(time * DAYS_IN[cohort.unit], 6)
    if days % DAYS_IN["years"]:
        return time
    return float(np.clip(cohort.outcome.time.max(), time, np.ceil(days) / DAYS_IN[cohort.unit]))


@one_blas_thread
def censoring_dependence(cohort: Cohort) -> Dependence:
    """Columns that pass a score test with Bonferroni's correction join, in turn, a Cox model of censoring.

    One is named if it holds there beside the clearer ones, since it may only go along with them, or with late entry.
    """
    if cohort.n_censored < LEAST_CENSORED or not cohort.X.shape[1]:
        raise InputError(f"This check needs a predictor and at least {LEAST_CENSORED} censored patients.")
    leaving = censoring_as_event(cohort.outcome)
    order = time_order(leaving)
    design, x = CoxDesign.learn(cohort.X, order)
    sets = RiskSets.of(leaving[order])
    p = pd.Series(observation_dependence(cohort.outcome[order], x, [np.arange(len(x))]))
    named: list[int] = []
    for column in p[p < 0.05 / len(p)].nsmallest(MAX_NAMED).index:
        found = Estimates.fit([x[:, [column, *named]]], sets)
        if abs(found.beta[0]) > NOTABLE and not found.wald(np.array([0])) > 0.01:
            named.append(column)
    return Dependence(list(dict.fromkeys(design.encoder.names[design.owners[each]] for each in named)))
