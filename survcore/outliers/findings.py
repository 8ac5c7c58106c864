"""Every method's verdict on every patient."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.cohort import as_frame
from survcore.cohort.wording import p_clause
from survcore.outliers import classical, flags
from survcore.outliers.combined import CAUSES, Mixture, fit_mixture
from survcore.outliers.deletion import SHORTLIST, delete_in_turn
from survcore.outliers.dual_bootstrap import Dbht, dbht_of_model, fit_for_outliers, rank_from_top
from survcore.outliers.odd_values import column_quantiles, odd_values
from survcore.regression.cox_model import CoxModel
from survcore.runtime import Progress, one_blas_thread, span
from survcore.stats.cox import MAX_RISK, Baseline
from survcore.stats.kaplan_meier import Curve
from survcore.stats.proportional_hazards import ProportionalHazardsTest

METHODS = {
    "combined": "Combined score",
    "dbht": "DBHT",
    "bht": "BHT",
    "osd": "One-step deletion",
    "martingale": "Martingale residual",
    "deviance": "Deviance residual",
    "likelihood_displacement": "Likelihood displacement",
    "dfbeta": "DFBETA",
}
DELETIONS = 10
EXHAUSTIVE_DELETION = 250
PH_LEVEL = 0.05


@dataclass(frozen=True, eq=False)
class Outliers:
    """The result of `find_outliers`.

    Attributes
    ----------
    table : a row for each patient, in input order, with the columns of `Dbht.table` and
        martingale, deviance : signed residuals, positive for an event that came early.
        likelihood_displacement, dfbeta : sizes of influence.
        osd_rank : the step at which one-step deletion removed the patient; NaN after the first ten.
        combined : the log odds of being an outlier, for ranking. cause : the likeliest of `CAUSES`, if they are one.
        p_value, q_value, flagged : the calibrated test, and its verdict at a false discovery rate of 10%.
        risk : the log hazard ratio against a typical patient, in the model fitted without suspects.
    dbht : the test's own result, with the samples for the histograms.
    ph_p : the global test of proportional hazards; NaN if it cannot be made.
    ph_p_without_suspects : the same test, without the patients who are probably outliers.
    approximations : sentences on the shortcuts taken in a large cohort. `notes` adds those of the model.
    """

    table: pd.DataFrame = field(repr=False)
    dbht: Dbht
    ph_p: float
    ph_p_without_suspects: float
    approximations: tuple[str, ...]
    baseline: Baseline = field(repr=False)
    usual: pd.DataFrame = field(repr=False)  # percentiles 0.5, 5, 95 and 99.5 of each numeric predictor
    odd_column: np.ndarray = field(repr=False)  # each patient's most doubtful value, as a column of `usual`

    @property
    def notes(self) -> tuple[str, ...]:
        return self.dbht.notes + self.approximations

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A column for each of `METHODS`; higher is more outlying."""
        table = self.table
        derived = {"dbht": -table["dbht_rank"], "bht": -table["bht_p"], "osd": -table["osd_rank"]}
        sizes = {name: table[name].abs() for name in ("martingale", "deviance")}
        return table.assign(**derived, **sizes)[list(METHODS)]

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """A column for each of `METHODS`; 1 is the most outlying, and tied patients share their best rank."""
        return self.scores.rank(method="min", ascending=False)

    @cached_property
    def order(self) -> np.ndarray:
        """Row positions, from the highest combined score down."""
        return np.argsort(rank_from_top(self.table["combined"].to_numpy()))

    @cached_property
    def typical_row(self) -> int:
        """A patient who fits: the middle one by DBHT, among the less outlying half."""
        calm = self.order[len(self.order) // 2 :]
        return int(calm[np.argsort(self.table["dbht_rank"].to_numpy()[calm])[len(calm) // 2]])

    def curve(self, row: int) -> Curve:
        """The survival curve of patients like this one."""
        times = self.baseline.times
        return Curve(times, self.baseline.survival(self.table["risk"].iloc[row], times)[0])

    @property
    def finding(self) -> str:
        count, patients = int(self.table["flagged"].sum()), len(self.table)
        if not count:
            return f"Nobody stands out: chance can explain even the most unusual of these {patients:,} patients."
        return (
            f"{count:,} of {patients:,} patients {'stands' if count == 1 else 'stand'} out by more than chance "
            f"explains, at a false discovery rate of {flags.FALSE_DISCOVERY_RATE:.0%}."
        )

    @property
    def ph_warning(self) -> str | None:
        if not self.ph_p < PH_LEVEL:
            return None
        warning = (
            f"The proportional-hazards check fails ({p_clause(self.ph_p)}), so the model, not the patients, may be at "
            "fault."
        )
        if self.ph_p_without_suspects >= PH_LEVEL:
            return f"{warning} It passes without the most unusual patients."
        return f"{warning} Some effects seem to change over time."


@one_blas_thread
def find_outliers(
    X: pd.DataFrame | ArrayLike,
    y: np.ndarray,
    n_bootstrap: int = 1000,
    n_jobs: int | None = -1,
    random_state: int | None = 0,
    progress: Progress | None = None,
) -> Outliers:
    """Score every patient by the seven published methods and the combined score, and flag those who stand out.

    Only DBHT and BHT depend on `n_bootstrap` and `random_state`. Nothing depends on `n_jobs`.
    """
    from scipy.stats import false_discovery_control

    frame = as_frame(X)
    model = fit_for_outliers(frame, y, span(progress, 0, 0.03))
    fit, back = model.fit_, np.argsort(model.order_)
    test = dbht_of_model(model, n_bootstrap, n_jobs, random_state, span(progress, 0.03, 0.55))
    published = _published_scores(model, n_jobs, span(progress, 0.55, 0.85))

    names, numbers = model.design_.numbers(frame, model.order_)
    mixture, odd_column = _mixture(model, numbers, span(progress, 0.85, 0.95))
    reference = flags.reference_fit(fit, mixture, span(progress, 0.95, 0.96))
    p_value = flags.p_values(fit, reference, mixture, numbers, span(progress, 0.96, 0.98)).min(axis=0).clip(max=1)
    q_value = false_discovery_control(p_value)
    ours = pd.DataFrame({
        "combined": mixture.log_odds,
        "cause": pd.Categorical.from_codes(mixture.cause, CAUSES),
        "p_value": p_value,
        "q_value": q_value,
        "flagged": q_value <= flags.FALSE_DISCOVERY_RATE,
        "risk": (fit.x @ reference.beta).clip(-MAX_RISK, MAX_RISK),
    })  # fmt: skip
    return Outliers(
        test.table.join(published.join(ours).iloc[back].reset_index(drop=True)),
        test,
        ProportionalHazardsTest.of(fit, span(progress, 0.98, 0.99)).p_value(),
        ProportionalHazardsTest.of(reference, span(progress, 0.99, 1)).p_value(),
        tuple(_approximations(len(back))),
        reference.likelihood.baseline,
        pd.DataFrame(column_quantiles(numbers, [0.005, 0.05, 0.95, 0.995]), columns=names),
        odd_column[back],
    )


def _published_scores(model: CoxModel, n_jobs: int | None, progress: Progress) -> pd.DataFrame:
    fit, n = model.fit_, len(model.order_)
    influence = classical.Influence.of(fit, span(progress, 0, 0.05))
    displacement = classical.likelihood_displacement(fit, influence, n_jobs, span(progress, 0.05, 0.2))
    removed = delete_in_turn(model, influence, DELETIONS, n > EXHAUSTIVE_DELETION, n_jobs, span(progress, 0.2, 1))
    osd_rank = np.full(n, np.nan)
    osd_rank[removed] = np.arange(1, len(removed) + 1)
    return pd.DataFrame({
        "martingale": fit.likelihood.martingale,
        "deviance": classical.deviance(fit.likelihood),
        "likelihood_displacement": displacement,
        "dfbeta": influence.dfbeta,
        "osd_rank": osd_rank[model.order_],
    })  # fmt: skip


def _mixture(model: CoxModel, numbers: np.ndarray, progress: Progress) -> tuple[Mixture, np.ndarray]:
    odd, design = odd_values(numbers, span(progress, 0, 0.3)), model.design_

    def corrected(beta: np.ndarray) -> np.ndarray:
        per_unit = (model.term_coefficients(beta) / design.scale)[design.numeric]
        return per_unit[odd.column] * odd.correction if len(per_unit) else odd.correction

    return fit_mixture(model.fit_, odd, corrected, span(progress, 0.3, 1)), odd.column


def _approximations(n: int) -> list[str]:
    notes = []
    if n > EXHAUSTIVE_DELETION:
        notes.append(f"At each step, one-step deletion tried a shortlist of the {SHORTLIST} most influential patients.")
    if n > classical.EXACT_DISPLACEMENT:
        notes.append(
            f"Likelihood displacement is exact for the {classical.REFITTED} most influential patients, and a "
            "second-order approximation for the others."
        )
    return notes
