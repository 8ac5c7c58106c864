"""The five methods that draw no bootstrap samples, in one table."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.cohort.wording import p_clause
from survcore.outliers.published import residuals
from survcore.outliers.published.deletion import SHORTLIST, delete_in_turn
from survcore.outliers.published.model import fit_for_outliers
from survcore.regression.cox_model import CoxModel
from survcore.runtime import Progress, span
from survcore.stats.proportional_hazards import ProportionalHazardsTest

DELETIONS = 10
EXHAUSTIVE_DELETION = 250
PH_LEVEL = 0.05


@dataclass(frozen=True, eq=False)
class OtherMethods:
    """Rows are in input order."""

    table: pd.DataFrame = field(repr=False)  # every score but DBHT's and BHT's
    ph_p: float
    approximations: tuple[str, ...]

    @property
    def ph_warning(self) -> str | None:
        if not self.ph_p < PH_LEVEL:
            return None
        return (
            f"The Cox model behind the published methods fails the proportional-hazards check ({p_clause(self.ph_p)}), "
            "so in their rankings the model, not the patients, may be at fault."
        )


def other_methods(X: pd.DataFrame | ArrayLike, y: np.ndarray, n_jobs: int | None, progress: Progress) -> OtherMethods:
    model = fit_for_outliers(X, y, span(progress, 0, 0.05))
    return other_methods_of_model(model, n_jobs, span(progress, 0.05, 1))


def other_methods_of_model(model: CoxModel, n_jobs: int | None, progress: Progress) -> OtherMethods:
    fit, n = model.fit_, len(model.order_)
    influence = residuals.Influence.of(fit, span(progress, 0, 0.05))
    displacement = residuals.likelihood_displacement(fit, influence, n_jobs, span(progress, 0.05, 0.2))
    removed = delete_in_turn(model, influence, DELETIONS, n > EXHAUSTIVE_DELETION, n_jobs, span(progress, 0.2, 0.95))
    table = pd.DataFrame({
        "martingale": fit.likelihood.martingale,
        "deviance": residuals.deviance(fit.likelihood),
        "likelihood_displacement": displacement,
        "dfbeta": influence.dfbeta,
    }, model.order_).sort_index().reset_index(drop=True)  # fmt: skip
    table["osd_rank"] = pd.Series(np.arange(1.0, len(removed) + 1), np.array(removed, int))
    return OtherMethods(table, ProportionalHazardsTest.of(fit, span(progress, 0.95, 1)).p_value(), _approximations(n))


def _approximations(n: int) -> tuple[str, ...]:
    notes = []
    if n > EXHAUSTIVE_DELETION:
        notes.append(f"At each step, one-step deletion tried a shortlist of the {SHORTLIST} most influential patients.")
    if n > residuals.EXACT_DISPLACEMENT:
        notes.append(
            f"Likelihood displacement is exact for the {residuals.REFITTED} most influential patients, and a "
            "second-order approximation for the others."
        )
    return tuple(notes)
