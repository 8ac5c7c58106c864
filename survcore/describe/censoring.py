"""How long patients were followed, and whether censoring depends on the predictors."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from survcore.cohort import Cohort
from survcore.cohort.time_scale import DAYS_IN, round_times, usual_horizons
from survcore.describe.groups import Arm
from survcore.regression.design import CoxDesign
from survcore.regression.estimates import Estimates
from survcore.runtime import InputError, Progress, one_blas_thread, span
from survcore.stats.arrays import chunks
from survcore.stats.cox import Likelihood
from survcore.stats.ipcw import CensoringWeights
from survcore.stats.kaplan_meier import kaplan_meier
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import RiskSets, curve_start, time_order

LEAST_CENSORED, MAX_NAMED = 20, 12
LEAST_EXPECTED = 5  # censorings in a level, or the score is far from normal
NOTABLE = 0.05  # a log hazard ratio for a standard deviation; a large cohort detects less, which does no harm


class CensoringSummary(NamedTuple):
    everyone: Arm
    median_follow_up: float  # by reverse Kaplan-Meier, from each patient's entry
    gaps: pd.Series  # by predictor that has any, from the most


class Dependence(NamedTuple):
    """Score tests of Cox models in which censoring is the event."""

    predictors: list[str]  # those related to it after Bonferroni's correction, from the clearest


def follow_up(cohort: Cohort, start: float | None = None, uncut: Outcome | None = None) -> CensoringSummary:
    """`uncut` is these patients' outcome before an end of follow-up, which does not shorten how long they were seen."""
    gaps, outcome = cohort.X.isna().sum(), uncut or cohort.outcome
    followed = outcome.time if outcome.entry is None else (outcome.time - outcome.entry).round(10)
    return CensoringSummary(
        Arm.of("All patients", cohort, np.arange(len(cohort)), start),
        kaplan_meier(Outcome(followed, ~outcome.ended)).median,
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
def censoring_dependence(cohort: Cohort, progress: Progress | None = None) -> Dependence:
    outcome = cohort.outcome
    if cohort.n_censored < LEAST_CENSORED or not cohort.X.shape[1]:
        raise InputError(f"This check needs a predictor and at least {LEAST_CENSORED} censored patients.")
    # Whoever has an event could not also be censored at that time; and at the very end everyone is.
    time = np.where(outcome.ended, np.nextafter(outcome.time, -np.inf), outcome.time)
    leaving = Outcome(time, ~outcome.ended & (time < outcome.time.max()), None, outcome.entry)
    if not leaving.event.any():
        return Dependence([])
    order = time_order(leaving)
    design, x = CoxDesign.learn(cohort.X, order, span(progress, 0, 0.5))
    null, scores = Likelihood(RiskSets.of(leaving[order]), np.zeros(len(x))), []
    for part in chunks(x.shape[1], len(x), span(progress, 0.5, 1)):
        scores.append(_scores(null, x[:, part]))
    z, effect = np.concatenate(scores, axis=1)
    clear = (chdtrc(1, z**2) < 0.05 / max(1, int(np.count_nonzero(z)))) & (np.abs(effect) > NOTABLE)
    names, owners = design.encoder.names, np.array([term.predictor for term in design.terms])
    columns = np.flatnonzero(clear)[np.argsort(-np.abs(z[clear]))][:MAX_NAMED]
    if len(columns) > 1:  # some may only go along with the true cause
        together = Estimates.fit([x[:, columns]], null.sets, span(progress, 1, 1))
        still = ~(np.array([together.wald(place) for place in np.arange(len(columns))[:, None]]) > 0.01)
        columns = columns[still] if still.any() else columns
    named = owners[columns]
    return Dependence([names[owner] for owner in dict.fromkeys(named)])


def _scores(null: Likelihood, x: np.ndarray) -> np.ndarray:
    """Each column's standardised score, and its effect for a standard deviation. Both are 0 if it cannot be tested."""
    low, high = np.quantile(x[:: 1 + len(x) // 2000], [0.01, 0.99], axis=0)
    x = np.where(low < high, x.clip(low, high), x)  # so that no single value decides
    variance = null.expected @ x**2 - np.square(null.means(x)).sum(axis=0)
    unusual = np.minimum(null.expected @ (x > x.min(axis=0)), null.expected @ (x < x.max(axis=0)))
    variance = np.where((unusual >= LEAST_EXPECTED) & (variance > 1e-8), variance, np.inf)
    score = null.martingale @ x
    return np.array([score / np.sqrt(variance), score / variance * x.std(axis=0)])
