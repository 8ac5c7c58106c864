"""Calibrated p-values: how often a sound patient would look this extreme.

Each patient takes five tests, which share the error rate by Bonferroni's rule. Two ask whether the event came too
early or too late in the order of events, which holds for any baseline hazard. The others ask whether a time or a value
lies far beyond the tail that the rest of the cohort traces.
"""

import numpy as np
from scipy.special import roots_hermitenorm

from survcore.outliers.combined import Mixture
from survcore.outliers.odd_values import log_sizes, straddles_zero
from survcore.runtime import Progress, span
from survcore.stats.chunks import chunks
from survcore.stats.cox import MAX_RISK, CoxFit, fit_cox

FALSE_DISCOVERY_RATE = 0.1
SHARES = {"early": 0.35, "late": 0.3, "far too early": 0.15, "far too long": 0.1, "value": 0.1}
SUSPECT = 1.0  # log odds above which a patient is left out of the reference model
MAX_SUSPECTS = 0.15
MIN_TAIL_PATIENTS = 30


def reference_fit(fit: CoxFit, mixture: Mixture, progress: Progress) -> CoxFit:
    """The Cox model of the patients who are not suspect."""
    kept = mixture.log_odds <= max(SUSPECT, np.quantile(mixture.log_odds, 1 - MAX_SUSPECTS))
    if 2 * fit.sets.event[kept].sum() < fit.sets.event.sum():
        kept[:] = True
    # The suspects may hold all the events of a level, hence the slight penalty.
    return fit_cox(fit.x[kept], fit.sets.subset(kept), fit.penalty + 0.1, fit.beta, progress)


def p_values(fit: CoxFit, reference: CoxFit, mixture: Mixture, numbers: np.ndarray, progress: Progress) -> np.ndarray:
    """Tests by patients, in the order of SHARES, each already divided by its share."""
    time, event = (fit.sets.time, fit.sets.event)
    value = np.ones(len(time))
    for column, values in enumerate(numbers.T):
        progress(0.5 * column / numbers.shape[1])
        size = log_sizes(values)
        too_small = 1.0 if straddles_zero(values) else _size_p(-size)
        value = np.minimum(value, 2 * numbers.shape[1] * np.minimum(_size_p(size), too_small))
    tests = [
        *_order_p(fit, reference, span(progress, 0.5, 1)),
        # The lower tail of a log cumulative hazard has a scale of 1, whatever rounding does to its spacings.
        _tail_p(np.where(event & (time > 0), -mixture.log_hazard, np.nan), least_scale=1, allowance=0),
        _too_long_p(time, mixture.log_hazard),
        value,
    ]
    return np.array(tests) / np.array(list(SHARES.values()))[:, None]


def _order_p(fit: CoxFit, reference: CoxFit, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
    """The chances of failing so early and of lasting so long, for a newcomer among the reference patients.

    A patient of hazard ratio r outlasts an event with chance R / (R + r), where R sums the ratios of those at risk.
    Both chances are averaged over the uncertainty of r.
    """
    (time, event), sets, likelihood = (fit.sets.time, fit.sets.event), reference.sets, reference.likelihood
    error = np.empty(len(time))
    for rows in chunks(len(time), len(fit.beta), span(progress, 0, 0.5)):
        error[rows] = np.sqrt(((fit.x[rows] @ reference.covariance) * fit.x[rows]).sum(axis=1).clip(0))
    nodes, weights = roots_hermitenorm(7)
    risk = (fit.x @ reference.beta + np.outer(nodes, error)).clip(-MAX_RISK, MAX_RISK)
    event_times = sets.time[sets.event]
    through = np.searchsorted(event_times, time, "right")
    outlasted = np.where(event, np.searchsorted(event_times, time), through)
    hazard = _HazardTable(likelihood.at_risk, risk)
    progress(0.8)
    at_risk = np.r_[likelihood.ratio[::-1].cumsum()[::-1], 0][np.searchsorted(sets.time, time)]
    own_turn = np.log1p(np.exp(risk) / at_risk.clip(1e-150))
    early = weights @ -np.expm1(-hazard.after(through) - own_turn) / weights.sum()
    return np.where(event, early, 1.0), weights @ np.exp(-hazard.after(outlasted)) / weights.sum()


class _HazardTable:
    """Sums of log(1 + r / R) over the first events. A sum for each patient would be quadratic, so r is on a grid."""

    def __init__(self, at_risk: np.ndarray, risk: np.ndarray) -> None:
        grid = np.sinh(np.linspace(np.arcsinh(risk.min() - 1), np.arcsinh(risk.max() + 1), 48))
        self._table = np.full((len(grid), 1 + len(at_risk)), np.log(1e-300))
        for sums, ratio in zip(self._table, np.exp(grid), strict=True):
            sums[1:] = np.log(np.log1p(ratio / at_risk).cumsum())
        self._above = np.searchsorted(grid, risk)
        self._share = (grid[self._above] - risk) / np.diff(grid)[self._above - 1]

    def after(self, events: np.ndarray) -> np.ndarray:
        above, below = self._table[self._above, events], self._table[self._above - 1, events]
        return np.exp(above + self._share * (below - above))


def _tail_p(values: np.ndarray, least_scale: float, allowance: float) -> np.ndarray:
    """The chance of lying this far above the top 5%, less an `allowance`, if the tail is exponential. NaN gets 1.

    The tail's scale comes from the spacings of the next 20%, which are then independent exponentials (Rényi), so the
    chance allows for its uncertainty. A lighter tail only makes the test cautious.
    """
    ordered = np.sort(values[~np.isnan(values)])[::-1]
    if len(ordered) < MIN_TAIL_PATIENTS:
        return np.ones(len(values))
    top, end = max(3, len(ordered) // 20), max(12, len(ordered) // 4)
    spacings = -np.diff(ordered[top : end + 1]) * np.arange(top + 1, end + 1)
    total = max(spacings.sum(), least_scale * len(spacings))
    excess = np.nan_to_num(values - ordered[top] - allowance).clip(0)
    return np.where(excess > 0, (top + 1) / len(values) * (1 + excess / total) ** -len(spacings), 1.0)


def _too_long_p(time: np.ndarray, log_hazard: np.ndarray) -> np.ndarray:
    """A time beyond the others' follow-up, judged as it stands and by the hazard that it would have survived.

    That hazard is extrapolated, so its root is tested: a sound patient's has a far lighter tail than the test assumes.
    """
    by_size = _size_p(log_sizes(time))
    by_hazard = _tail_p(np.exp(log_hazard.clip(max=MAX_RISK) / 2), least_scale=0.35, allowance=0)
    return 2 * np.minimum(by_size, np.where(by_size < 1, by_hazard, 1))


def _size_p(log_size: np.ndarray) -> np.ndarray:
    """Measurements often have a heavier tail than their bulk suggests, so a doubling is allowed for."""
    return _tail_p(log_size, least_scale=0.05, allowance=np.log(2))
