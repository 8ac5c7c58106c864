"""Censoring weights within strata of predicted risk, for cohorts whose entry or censoring depends on that risk."""

import numpy as np

from survcore.stats.censoring_weights import LEAST_AT_RISK, CensoringWeights
from survcore.stats.cox import Likelihood
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import Exposure, RiskSets, time_order
from survcore.validation.ranking import percentiles, quantile_groups

CLEAR_Z = 2.576  # p = 0.01
PATIENTS_PER_STRATUM, MOST_STRATA = 40, 20
UNSEEN = 0.03  # the share of the cohort's events that may fall while a stratum has nobody at risk


def weights_by_risk(pooled: CensoringWeights, risk: np.ndarray, until: float) -> CensoringWeights:
    """The pooled weights, unless entry or censoring clearly depends on `risk`. The new ones hold up to `until`."""
    if not observation_depends(pooled.outcome.until(until), risk):
        return pooled
    count = int(np.clip(len(risk) // PATIENTS_PER_STRATUM, 2, MOST_STRATA))
    groups = quantile_groups(risk, count)

    # From the lowest risk up, neighbours are joined until they are observed throughout.
    ends = [0]
    for end in range(1, count + 1):
        if _observed_throughout(pooled, (groups >= ends[-1]) & (groups < end), until):
            ends.append(end)
    while len(ends) > 2 and not _observed_throughout(pooled, groups >= ends[-2], until):
        del ends[-2]
    return CensoringWeights(pooled.outcome, np.searchsorted(ends[1:-1], groups, "right"))


def observation_depends(outcome: Outcome, risk: np.ndarray) -> bool:
    """Whether the rate of censoring, or of entry, clearly rises or falls with the rank of `risk`."""
    # Whoever has an event could not also be censored at that time; and at the very end everyone is.
    end, followed = outcome.time.max(), outcome.time > (-1 if outcome.entry is None else outcome.entry)
    time = np.where(outcome.ended, np.nextafter(outcome.time, -np.inf), outcome.time)
    processes = [Outcome(time, ~outcome.ended & (time < end), None, outcome.entry)]
    if outcome.entry is not None:
        # With time run backwards, entry is an event that a patient is at risk of from their exit on.
        late = outcome.entry > outcome.entry.min()
        processes.append(Outcome(2 * end - outcome.entry, late, None, 2 * end - outcome.time))
    rank = percentiles(risk)[followed] - 0.5
    return any(abs(_score_z(process[followed], rank)) > CLEAR_Z for process in processes)


def _score_z(outcome: Outcome, values: np.ndarray) -> float:
    """The score statistic of a Cox model of `values`."""
    if not outcome.event.any():
        return 0.0
    order = time_order(outcome)
    null, x = Likelihood(RiskSets.of(outcome[order]), np.zeros(len(order))), values[order, None]
    variance = null.information(x, null.means(x)).item()
    return (null.martingale @ x).item() / np.sqrt(variance) if variance > 1e-8 else 0.0


def _observed_throughout(pooled: CensoringWeights, members: np.ndarray, until: float) -> bool:
    """Whether these patients have a sound curve of their own, from the cohort's start to `until`."""
    outcome, free = pooled.outcome[members], pooled.strata[0].free
    own_times = np.r_[np.unique(outcome.time[outcome.ended & (outcome.time < until)]), until]
    if Exposure.of(outcome, own_times).at_risk().min() < LEAST_AT_RISK:
        return False
    falls = -np.diff(free.survival, prepend=1) * (free.times <= until)
    return bool(falls[Exposure.of(outcome, free.times).at_risk() == 0].sum() <= UNSEEN * falls.sum())
