"""Censoring weights within strata of predicted risk, for cohorts whose entry or censoring depends on that risk."""

import numpy as np

from survcore.stats.censoring_weights import LEAST_AT_RISK, CensoringWeights
from survcore.stats.fine_gray import EVIDENCE, observation_dependence
from survcore.stats.risk_sets import Exposure
from survcore.validation.ranking import percentiles, quantile_groups

PATIENTS_PER_STRATUM, MOST_STRATA = 40, 20
UNSEEN = 0.03  # the share of the cohort's events that may fall while a stratum has nobody at risk


def weights_by_risk(pooled: CensoringWeights, risk: np.ndarray, until: float) -> CensoringWeights:
    """The pooled weights, unless entry or censoring seems to depend on `risk`. The new ones hold up to `until`."""
    everyone = [np.arange(len(risk))]
    level = EVIDENCE if pooled.outcome.entry is None else 0.1  # uneven entry biases the mix long before it is clear
    if observation_dependence(pooled.outcome.until(until), percentiles(risk)[:, None], everyone) > level:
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


def _observed_throughout(pooled: CensoringWeights, members: np.ndarray, until: float) -> bool:
    """Whether these patients have a sound curve of their own, from the cohort's start to `until`."""
    outcome, free = pooled.outcome[members], pooled.strata[0].free
    own_times = np.r_[np.unique(outcome.time[outcome.ended & (outcome.time < until)]), until]
    if Exposure.of(outcome, own_times).at_risk().min() < LEAST_AT_RISK:
        return False
    falls = -np.diff(free.survival, prepend=1) * (free.times <= until)
    return bool(falls[Exposure.of(outcome, free.times).at_risk() == 0].sum() <= UNSEEN * falls.sum())
