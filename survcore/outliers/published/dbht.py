"""The dual bootstrap hypothesis test (DBHT) of Pinto, Carvalho and Vinga.

Samples of the pool that lack a patient are that patient's antidote samples. All samples, each taken as often as it
holds the patient, are the poison samples.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtr

from survcore.outliers.comparing import rank_from_top
from survcore.outliers.published.control_variates import control
from survcore.outliers.published.refits import SampleFitter, ScoredFits, draw_counts, fit_for_outliers
from survcore.runtime import InputError, Progress, computation, run_tasks
from survcore.runtime.display import Plotted
from survcore.stats.arrays import chunks
from survcore.stats.concordance import Pairs, whole_concordance
from survcore.stats.kaplan_meier import Z_95
from survcore.stats.outcome import OutcomeLike

MIN_BOOTSTRAP = 10
LARGE = 20_000  # patients
CLEAR = 3.0  # standard errors


@dataclass(frozen=True, eq=False, repr=False)
class Dbht(Plotted):
    """The result of `dbht`. `plot(row=...)` draws one patient's antidote and poison samples.

    Attributes
    ----------
    table : a row for each patient, in input order.
        dbht_shift is the antidote mean minus the poison mean, and dbht_shift_error its Monte Carlo standard error.
        dbht_statistic is Welch's t for that shift, and dbht_p its one-sided p. Both move away from chance as samples
        are added, so they are a ranking, not a false-alarm rate.
        dbht_rank is 1 for the most outlying. Monte Carlo error cannot tell apart the ranks from dbht_rank_low to
        dbht_rank_high. bht_p is the share of antidote samples that do not raise C.
    concordance : C of the model of the whole cohort.
    notes : sentences on how the model and the samples were handled.
    """

    table: pd.DataFrame
    concordance: float
    n_bootstrap: int
    notes: tuple[str, ...]
    _counts: np.ndarray
    _changes: np.ndarray
    _column: np.ndarray
    drawn_by = "outliers:histogram_figure"

    @property
    def heading(self) -> str:
        return f"DBHT's most outlying of {len(self.table):,} patients, by row. It ranks them, and flags nobody."

    @property
    def printed(self) -> pd.DataFrame:
        return self.table.iloc[self.order[:10]]

    @property
    def order(self) -> np.ndarray:
        """Row positions, from the most outlying down."""
        return np.argsort(self.table["dbht_rank"].to_numpy())

    @property
    def typical_row(self) -> int:
        """The patient of middle rank."""
        return int(self.order[(len(self.table) - 1) // 2])

    def antidote(self, row: int) -> np.ndarray:
        """The change in C in each sample without the patient at this position."""
        return self._changes[(self._counts[:, self._column[row]] == 0) & ~np.isnan(self._changes)]

    def poison(self, row: int) -> np.ndarray:
        """The change in C in each sample with the patient, repeated as often as it holds them."""
        return np.repeat(self._changes, self._counts[:, self._column[row]] * ~np.isnan(self._changes))


class _Side(NamedTuple):
    """For each patient, the means over their antidote samples or over their poison samples."""

    size: np.ndarray
    change: np.ndarray
    square: np.ndarray
    residual: np.ndarray
    no_gain: np.ndarray

    @property
    def variance(self) -> np.ndarray:
        return (self.square - self.change**2).clip(1e-24) * self.size / (self.size - 1).clip(1)


@computation
def dbht(
    X: pd.DataFrame | ArrayLike,
    y: OutcomeLike,
    n_bootstrap: int | None = None,
    n_jobs: int | None = -1,
    random_state: int | None = 0,
    progress: Progress | None = None,
) -> Dbht:
    """Rank patients by how much better a Cox model orders the cohort without them than with them.

    Parameters
    ----------
    X, y : the predictors and the outcome, a row for each patient.
    n_bootstrap : B, the number of antidote samples and of poison samples for each patient. By default it is 1,000
        up to 20,000 patients, and falls to 200 at 100,000.
    n_jobs : the number of threads. The result does not depend on it.

    References
    ----------
    Pinto, Carvalho and Vinga (2015). Outlier detection in Cox proportional hazards models based on the concordance
    c-index. Machine Learning, Optimization, and Big Data.

    Examples
    --------
    >>> cohort = survcore.load_sample("gbsg2")
    >>> survcore.dbht(cohort.X, cohort.y).plot()
    """
    model = fit_for_outliers(X, y)
    if n_bootstrap is None:
        n_bootstrap = _usual_samples(*model.fit_.x.shape)
    if not isinstance(n_bootstrap, int | np.integer) or n_bootstrap < MIN_BOOTSTRAP:
        raise InputError(f"n_bootstrap must be a whole number of {MIN_BOOTSTRAP} or more. The default is 1,000.")
    fit, column = model.fit_, np.argsort(model.order_)
    pairs = Pairs.of(fit.sets.outcome)
    whole = whole_concordance(pairs, fit.likelihood.risk)
    counts = draw_counts(fit, n_bootstrap, random_state, n_jobs)
    pool = SampleFitter(fit).resample(counts, n_jobs)
    changes = pool.concordance - whole
    known, residuals = control(fit, pairs, counts, pool.beta, changes, n_jobs)
    antidote, poison = _sides(counts, changes, residuals, n_jobs)
    table = _welch_table(antidote, poison, known, float(np.nanvar(residuals)), n_bootstrap)
    notes = (*model.notes, *_pool_notes(pool))
    return Dbht(table.iloc[column].reset_index(drop=True), whole, n_bootstrap, notes, counts, changes, column)


def _usual_samples(n_patients: int, n_coefficients: int) -> int:
    """A large cohort needs few samples: only enough to fit a control variate for each coefficient."""
    return min(1000, max(1000 * LARGE // n_patients, 200, 10 * n_coefficients))


def _sides(counts: np.ndarray, changes: np.ndarray, residuals: np.ndarray, n_jobs: int | None) -> list[_Side]:
    values = np.column_stack([np.ones(len(changes)), changes, changes**2, residuals, changes <= 0])
    values[np.isnan(changes)] = 0
    parts = [counts[:, rows] for rows in chunks(counts.shape[1], len(counts))]
    sums = np.concatenate(list(run_tasks(partial(_sum_sides, values), parts, n_jobs)), axis=2)
    return [_Side(side[0], *side[1:] / side[0].clip(1)) for side in sums]


def _sum_sides(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.array([values.T @ (counts == 0), values.T @ counts])


def _welch_table(antidote: _Side, poison: _Side, known: np.ndarray, noise: float, n_bootstrap: int) -> pd.DataFrame:
    """Welch's t = (mean of antidote − mean of poison) / √((s²_antidote + s²_poison) / B), for each patient."""
    # The two sides share no sample. Poison weights have a mean square of 2.
    relative_noise = 1 / antidote.size.clip(1) + 2 / poison.size.clip(1)
    shift_error = np.sqrt(noise * relative_noise)
    residual_shift = antidote.residual - poison.residual
    variance = antidote.variance + poison.variance
    freedom = (n_bootstrap - 1) * variance**2 / (antidote.variance**2 + poison.variance**2)
    if len(known) > LARGE:
        # One patient among so many adds nothing that samples can see to the known shift, or to the variance. So each
        # patient's own estimate counts only by what is clearly more than Monte Carlo error.
        residual_shift -= residual_shift.clip(-CLEAR * shift_error, CLEAR * shift_error)
        chance = CLEAR * variance.mean() * np.sqrt(relative_noise / 2)
        variance -= (variance - variance.mean()).clip(-chance, chance)
    shift = np.where((antidote.size > 1) & (poison.size > 1), known + residual_shift, 0.0)
    scale = np.sqrt(variance / n_bootstrap)
    statistic = shift / scale
    # The variances in the statistic are estimates too.
    margin = Z_95 * np.sqrt(2 * (shift_error**2 + shift**2 * relative_noise / 8)) / scale
    ascending = np.sort(-statistic)
    return pd.DataFrame({
        "dbht_shift": shift,
        "dbht_statistic": statistic,
        "dbht_p": stdtr(freedom, -statistic),
        "dbht_rank": rank_from_top(statistic),
        "dbht_shift_error": shift_error,
        "dbht_rank_low": np.searchsorted(ascending, -statistic - margin) + 1,
        "dbht_rank_high": np.searchsorted(ascending, -statistic + margin, "right"),
        "bht_p": np.where(antidote.size > 0, antidote.no_gain, 1.0),
    })  # fmt: skip


def _pool_notes(pool: ScoredFits) -> list[str]:
    notes, size = [], len(pool.concordance)
    if empty := int(np.isnan(pool.concordance).sum()):
        notes.append(f"{empty:,} of {size:,} bootstrap samples had no comparable pair, and were left out.")
    if unsettled := int((~pool.converged).sum()):
        notes.append(
            f"In {unsettled:,} of {size:,} bootstrap samples a coefficient grew without limit. "
            "They count with the ordering of patients that the fit had reached."
        )
    return notes
