"""Calibrated p-values: how often a sound patient would look this extreme.

Each patient takes five tests, which share the error rate by Bonferroni's rule. Two ask whether the event came too
early or too late in the order of events, which holds for any baseline hazard. The others ask whether a time or a value
lies far beyond the tail that the rest of the cohort traces.
"""

import numpy as np
from scipy.special import roots_hermitenorm

from survcore.outliers.combined import Mixture
from survcore.outliers.odd_values import log_sizes
from survcore.runtime import Progress, span
from survcore.stats.cox import MAX_RISK, CoxFit, blocks, fit_cox

FALSE_DISCOVERY_RATE = 0.1
SHARES = {"early": 0.35, "late": 0.35, "far too early": 0.15, "far too long": 0.05, "value": 0.1}
SUSPECT = 1.0  # log odds above which a patient is left out of the reference model
MAX_SUSPECTS = 0.15
MIN_TAIL_PATIENTS = 30
MIN_GAP = np.log(2.5)  # a value stands apart only beyond this ratio to its neighbour


def reference_fit(fit: CoxFit, mixture: Mixture, progress: Progress) -> CoxFit:
    """The Cox model of the patients who are not suspect."""
    kept = mixture.log_odds <= max(SUSPECT, np.quantile(mixture.log_odds, 1 - MAX_SUSPECTS))
    if 2 * fit.sets.event[kept].sum() < fit.sets.event.sum():
        kept[:] = True
    # The suspects may hold all the events of a level, hence the slight penalty.
    return fit_cox(fit.x[kept], fit.sets.subset(kept), fit.penalty + 0.1, fit.beta, progress)


def p_values(fit: CoxFit, reference: CoxFit, mixture: Mixture, numbers: np.ndarray, progress: Progress) -> np.ndarray:
    """Tests by patients, in the order of SHARES, each already divided by its share."""
    time, event = fit.sets[:2]
    value = np.ones(len(time))
    for column, values in enumerate(numbers.T):
        progress(0.5 * column / numbers.shape[1])
        size = log_sizes(values)
        value = np.minimum(value, 2 * numbers.shape[1] * np.minimum(_gap_p(size), _gap_p(-size)))
    tests = [
        *_order_p(fit, reference, span(progress, 0.5, 1)),
        _tail_p(np.where(event & (time > 0), -mixture.log_hazard, np.nan)),
        _gap_p(log_sizes(time)),
        value,
    ]
    return np.array(tests) / np.array(list(SHARES.values()))[:, None]


def _order_p(fit: CoxFit, reference: CoxFit, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
    """The chances of failing so early and of lasting so long, for a newcomer among the reference patients.

    A patient of hazard ratio r outlasts an event with chance R / (R + r), where R sums the ratios of those at risk.
    Both chances are averaged over the uncertainty of r.
    """
    (time, event), sets, likelihood = fit.sets[:2], reference.sets, reference.likelihood
    error = np.empty(len(time))
    for rows in blocks(*fit.x.shape, span(progress, 0, 0.5)):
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
        grid = np.sinh(np.linspace(*np.arcsinh([risk.min() - 1, risk.max() + 1]), 48))
        sums = np.log1p(np.exp(grid)[:, None] / at_risk).cumsum(axis=1)
        self._table = np.log(np.hstack([np.full((len(grid), 1), 1e-300), sums]))
        self._above = np.searchsorted(grid, risk)
        self._share = (grid[self._above] - risk) / np.diff(grid)[self._above - 1]

    def after(self, events: np.ndarray) -> np.ndarray:
        above, below = self._table[self._above, events], self._table[self._above - 1, events]
        return np.exp(above + self._share * (below - above))


def _tail(values: np.ndarray) -> tuple[np.ndarray, int, float]:
    """The top values, descending; and the number and sum of the scaled spacings of those just below them.

    In an exponential tail these spacings are independent exponentials (Rényi). A lighter tail only widens them.
    """
    ordered = np.sort(values[~np.isnan(values)])[::-1]
    top, end = max(3, len(ordered) // 20), max(12, len(ordered) // 4)
    spacings = -np.diff(ordered[top : end + 1]) * np.arange(top + 1, end + 1)
    return ordered[: top + 1], len(spacings), max(spacings.sum(), 0.05 * len(spacings))


def _tail_p(values: np.ndarray) -> np.ndarray:
    """The chance of a value this high, if the tail is exponential. NaN gets 1."""
    if (~np.isnan(values)).sum() < MIN_TAIL_PATIENTS:
        return np.ones(len(values))
    top, count, total = _tail(values)
    excess = np.nan_to_num(values - top[-1]).clip(0)
    # A log cumulative hazard has a tail of scale 1, whatever rounding does to the spacings.
    return np.where(excess > 0, len(top) / len(values) * (1 + excess / max(total, count)) ** -count, 1.0)


def _gap_p(sizes: np.ndarray) -> np.ndarray:
    """As `_tail_p`, but only a clear gap below a log size counts: real measurements have long, unbroken tails."""
    p = np.ones(len(sizes))
    if (~np.isnan(sizes)).sum() >= MIN_TAIL_PATIENTS:
        top, count, total = _tail(sizes)
        gaps = -np.diff(top) - MIN_GAP
        for place in np.flatnonzero(gaps > 0):
            beyond = sizes >= top[place]
            chance = (place + 1) / len(sizes) * (1 + gaps[place] / total) ** -count
            p[beyond] = np.minimum(p[beyond], chance)
    return p
