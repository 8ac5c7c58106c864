"""The residuals and influence measures that Pinto, Carvalho and Vinga compare with DBHT."""

from typing import NamedTuple

import numpy as np

from survcore.outliers.published.refits import SampleFitter
from survcore.runtime import Progress
from survcore.stats.cox import CoxFit, Likelihood

EXACT_DISPLACEMENT = 1000  # patients; in a larger cohort only the most influential are refitted
REFITTED = 100


class Influence(NamedTuple):
    step: np.ndarray  # patients by coefficients: the first-order change in the fit without that patient
    dfbeta: np.ndarray  # the length of that change, in standard errors
    gain: np.ndarray  # twice the log-likelihood that it wins

    @classmethod
    def of(cls, fit: CoxFit, progress: Progress | None = None) -> "Influence":
        residuals = fit.likelihood.score_residuals(fit.x, progress)
        step = residuals @ -fit.covariance
        squares = np.einsum("ij,ij,j->i", step, step, 1 / np.diag(fit.covariance))
        return cls(step, np.sqrt(squares), -np.einsum("ij,ij->i", step, residuals))


def deviance(likelihood: Likelihood) -> np.ndarray:
    martingale = likelihood.martingale
    squares = -2 * (martingale + np.log(np.where(likelihood.sets.event, likelihood.expected, 1)))
    return np.sign(martingale) * np.sqrt(squares.clip(0))


def likelihood_displacement(fit: CoxFit, influence: Influence, n_jobs: int | None, progress: Progress) -> np.ndarray:
    """Twice the maximised log partial likelihood without each patient, minus twice that with everyone."""
    n = len(fit.x)
    rise, curvature = _rise_at_fixed_risks(fit.likelihood)
    found = 2 * rise + influence.gain
    rows = np.arange(n) if n <= EXACT_DISPLACEMENT else np.argsort(-influence.gain - curvature)[:REFITTED]
    fits = SampleFitter(fit).leave_each_out(np.ones(n, bool), rows, fit.beta + influence.step[rows], n_jobs, progress)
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
    rise[sets.event] += own + among_ties - (sets.by_time(among_ties) / sets.ties)[time]
    return rise, second
