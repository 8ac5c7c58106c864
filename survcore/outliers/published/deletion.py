"""One-step deletion: again and again, remove the patient whose removal, after refitting, raises C most."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.outliers.comparing import rank_from_top
from survcore.outliers.published.model import fit_for_outliers
from survcore.outliers.published.refits import SampleFitter
from survcore.outliers.published.residuals import Influence
from survcore.regression.cox_model import CoxModel
from survcore.runtime import InputError, Progress, one_blas_thread, span
from survcore.stats.concordance import Pairs, concordance_slopes

EXHAUSTIVE = 1000
SHORTLIST = 150


@one_blas_thread
def one_step_deletion(
    X: pd.DataFrame | ArrayLike, y: np.ndarray, k: int, n_jobs: int | None = -1, progress: Progress | None = None
) -> list[int]:
    """The positions of `k` patients, in order of removal; fewer if no comparable pair would be left.

    Up to 1,000 patients, each step tries everyone. In a larger cohort it tries a shortlist: the 150 whose pairs weigh
    most on C, or who most move the coefficients.
    """
    model = fit_for_outliers(X, y, span(progress, 0, 0.05))
    if not isinstance(k, int | np.integer) or not 0 <= k <= len(y):
        raise InputError(f"k must be a whole number from 0 to {len(y):,}, the number of patients.")
    influence = Influence.of(model.fit_, span(progress, 0.05, 0.1))
    return delete_in_turn(model, influence, k, len(y) > EXHAUSTIVE, n_jobs, span(progress, 0.1, 1))


def delete_in_turn(
    model: CoxModel, influence: Influence, k: int, shortlisted: bool, n_jobs: int | None, progress: Progress
) -> list[int]:
    fit, fitter, removed = model.fit_, SampleFitter(model.fit_), []
    present, beta = np.ones(len(fit.x), bool), fit.beta
    for count in range(k):
        rows = np.flatnonzero(present)
        pairs = Pairs.of(fit.sets.outcome[rows])
        if shortlisted:
            by_pairs = rank_from_top(-concordance_slopes(pairs, (fit.x @ beta)[None, rows])[0])
            rows = rows[np.argsort(np.minimum(by_pairs, 2 * rank_from_top(influence.dfbeta[rows])))[:SHORTLIST]]
        rows = rows[np.argsort(model.order_[rows])]  # so that a tie goes to the first in the file
        report = span(progress, count / k, (count + 1) / k)
        fits = fitter.leave_each_out(present, rows, beta + influence.step[rows], n_jobs, report)
        if np.isnan(fits.concordance).all():
            break
        best = np.nanargmax(fits.concordance)
        present[rows[best]], beta = False, fits.beta[best]
        removed.append(int(model.order_[rows[best]]))
    return removed
