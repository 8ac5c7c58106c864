"""The five methods that draw no bootstrap samples: residuals, influence measures and one-step deletion."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.cohort.wording import p_clause
from survcore.outliers.comparing import rank_from_top
from survcore.outliers.published.refits import SampleFitter, fit_for_outliers
from survcore.regression.cox_model import CoxModel
from survcore.runtime import InputError, Progress, computation, in_steps
from survcore.stats.concordance import Pairs, concordance_slopes
from survcore.stats.cox import CoxFit, Likelihood, ProportionalHazardsTest
from survcore.stats.outcome import OutcomeLike

EXACT_DISPLACEMENT = 1000  # patients; in a larger cohort only the most influential are refitted
REFITTED = 100
EXHAUSTIVE = 1000
SHORTLIST = 150
DELETIONS = 10
EXHAUSTIVE_DELETION = 250
PH_LEVEL = 0.05
APPROXIMATIONS = (  # above how many patients each is made
    (
        EXHAUSTIVE_DELETION,
        f"At each step, one-step deletion tried a shortlist of the {SHORTLIST} most influential patients.",
    ),
    (
        EXACT_DISPLACEMENT,
        f"Likelihood displacement is exact for the {REFITTED} most influential patients, and a second-order "
        "approximation for the others.",
    ),
)


class Influence(NamedTuple):
    step: np.ndarray  # patients by coefficients: the first-order change in the fit without that patient
    dfbeta: np.ndarray  # the length of that change, in standard errors
    gain: np.ndarray  # twice the log-likelihood that it wins

    @classmethod
    def of(cls, fit: CoxFit) -> "Influence":
        residuals = fit.likelihood.score_residuals(fit.x)
        step = residuals @ -fit.covariance
        squares = np.einsum("ij,ij,j->i", step, step, 1 / np.diag(fit.covariance))
        return cls(step, np.sqrt(squares), -np.einsum("ij,ij->i", step, residuals))


def deviance(likelihood: Likelihood) -> np.ndarray:
    martingale = likelihood.martingale
    squares = -2 * (martingale + np.log(np.where(likelihood.sets.event, likelihood.expected, 1)))
    return np.sign(martingale) * np.sqrt(squares.clip(0))


def likelihood_displacement(fit: CoxFit, influence: Influence, n_jobs: int | None) -> np.ndarray:
    """Twice the maximised log partial likelihood without each patient, minus twice that with everyone."""
    n = len(fit.x)
    rise, curvature = _rise_at_fixed_risks(fit.likelihood)
    found = 2 * rise + influence.gain
    rows = np.arange(n) if n <= EXACT_DISPLACEMENT else np.argsort(-influence.gain - curvature)[:REFITTED]
    fits = SampleFitter(fit).leave_each_out(np.ones(n, bool), rows, fit.beta + influence.step[rows], n_jobs)
    found[rows] = 2 * (fits.objective - fit.objective)
    return found


def _rise_at_fixed_risks(likelihood: Likelihood) -> tuple[np.ndarray, np.ndarray]:
    """What deleting each patient adds to the log partial likelihood, to second order; and that second-order term."""
    sets, ratio = likelihood.sets, likelihood.ratio
    outlived, time = sets.exposure._replace(seen=sets.seen - sets.event), sets.turns.time
    first, second = (ratio**k * outlived.accumulate(sets.by_time(likelihood.at_risk**-k)) / k for k in (1, 2))
    among_ties = (likelihood.expected - first)[sets.event]
    own = np.log(likelihood.at_risk[sets.ties.cumsum() - sets.ties])[time] - likelihood.risk[sets.event]
    rise = first + second
    rise[sets.event] += own + among_ties - sets.tied_mean(among_ties)
    return rise, second


@computation
def one_step_deletion(
    X: pd.DataFrame | ArrayLike, y: OutcomeLike, k: int, n_jobs: int | None = -1, progress: Progress | None = None
) -> list[int]:
    """The positions of `k` patients, in order of removal; fewer if no comparable pair would be left.

    Up to 1,000 patients, each step tries everyone. In a larger cohort it tries a shortlist: the 150 whose pairs weigh
    most on C, or who most move the coefficients.

    References
    ----------
    Pinto, Carvalho and Vinga (2015). Outlier detection in Cox proportional hazards models based on the concordance
    c-index. Machine Learning, Optimization, and Big Data.

    Examples
    --------
    >>> cohort = survcore.load_sample("lung")
    >>> cohort.ids[survcore.one_step_deletion(cohort.X, cohort.y, 3)]
    """
    model = fit_for_outliers(X, y)
    if not isinstance(k, int | np.integer) or not 0 <= k <= len(y):
        raise InputError(f"k must be a whole number from 0 to {len(y):,}, the number of patients.")
    influence = Influence.of(model.fit_)
    return delete_in_turn(model, influence, k, len(y) > EXHAUSTIVE, n_jobs)


def delete_in_turn(model: CoxModel, influence: Influence, k: int, shortlisted: bool, n_jobs: int | None) -> list[int]:
    fit, fitter, removed = model.fit_, SampleFitter(model.fit_), []
    present, beta = np.ones(len(fit.x), bool), fit.beta
    for _ in in_steps(range(k)):
        rows = np.flatnonzero(present)
        pairs = Pairs.of(fit.sets.outcome[rows])
        if shortlisted:
            by_pairs = rank_from_top(-concordance_slopes(pairs, (fit.x @ beta)[None, rows])[0])
            rows = rows[np.argsort(np.minimum(by_pairs, 2 * rank_from_top(influence.dfbeta[rows])))[:SHORTLIST]]
        rows = rows[np.argsort(model.order_[rows])]  # so that a tie goes to the first in the file
        fits = fitter.leave_each_out(present, rows, beta + influence.step[rows], n_jobs)
        if np.isnan(fits.concordance).all():
            break
        best = np.nanargmax(fits.concordance)
        present[rows[best]], beta = False, fits.beta[best]
        removed.append(int(model.order_[rows[best]]))
    return removed


class OtherMethods(NamedTuple):
    """Rows are in input order."""

    table: pd.DataFrame  # every score but DBHT's and BHT's
    ph_warning: str | None
    approximations: tuple[str, ...]


def other_methods(X: pd.DataFrame | ArrayLike, y: OutcomeLike, n_jobs: int | None) -> OtherMethods:
    model = fit_for_outliers(X, y)
    fit, n = model.fit_, len(model.order_)
    influence = Influence.of(fit)
    displacement = likelihood_displacement(fit, influence, n_jobs)
    removed = delete_in_turn(model, influence, DELETIONS, n > EXHAUSTIVE_DELETION, n_jobs)
    table = pd.DataFrame({
        "martingale": fit.likelihood.martingale,
        "deviance": deviance(fit.likelihood),
        "likelihood_displacement": displacement,
        "dfbeta": influence.dfbeta,
    }, model.order_).sort_index().reset_index(drop=True)  # fmt: skip
    table["osd_rank"] = pd.Series(np.arange(1.0, len(removed) + 1), np.array(removed, int))
    notes = tuple(note for patients, note in APPROXIMATIONS if n > patients)
    ph_p = ProportionalHazardsTest.of(fit).p_value()
    warning = (
        f"The Cox model behind the published methods fails the proportional-hazards check ({p_clause(ph_p)}), "
        "so in their rankings the model, not the patients, may be at fault."
    )
    return OtherMethods(table, warning if ph_p < PH_LEVEL else None, notes)
