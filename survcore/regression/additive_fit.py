"""A penalised Cox fit that learns its own penalties, by Laplace's approximation to the marginal likelihood.

Each group of coefficients has a normal prior. Its variance is a typical one for its kind, times a factor of its own
with heavy tails. So idle groups are shrunk hard and strong ones hardly at all (Wood and Fasiolo 2017).
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from survcore.runtime import Progress, span
from survcore.stats.cox import Likelihood
from survcore.stats.risk_sets import RiskSets
from survcore.stats.stretches import Stretches

# By kind of column: lines, bends, components, products.
USUAL_VARIANCE = np.array([0.15, 0.05, 0.02, 0.15]) ** 2
USUAL_WEIGHT = np.array([0.5, 0.5, 0.2, 2.0])  # the coefficients' worth of evidence that those stand for
TAILS = np.array([8.0, 2.0, 100.0, 2.0])  # degrees of freedom of a group's own factor
MOST_VARIANCE = 4.0
MAX_ROUNDS, UPDATES, SETTLED = 15, 3, 0.2
MAX_LOG_RATIO = 30.0
N_STRETCHES = 8
BLOCK = 8192  # patients whose products are summed in single precision


class AdditiveFit(NamedTuple):
    """Patients are in time order."""

    beta: np.ndarray
    penalty: np.ndarray
    covariance: np.ndarray  # it allows for the penalties having been learned
    centre: np.ndarray  # the columns' means at the events, where the risk is best known
    degrees: np.ndarray  # each coefficient's effective degrees of freedom
    likelihood: Likelihood

    def influence(self, columns: np.ndarray, progress: Progress | None = None) -> np.ndarray:
        """Coefficients by patients: how far each training patient moved them, by one Newton step without them."""
        stretches, risk = Stretches.of(self.likelihood.sets, N_STRETCHES), self.likelihood.risk
        expected = stretches.expected(stretches.breslow(risk), risk).astype(np.float32)
        residual, means = stretches.observed.astype(np.float32) - expected, _means(columns, expected)
        influence, covariance, totals = np.empty_like(columns), self.covariance.astype(np.float32), expected.sum(axis=1)
        for start in range(0, len(risk), BLOCK):
            span(progress, 0, 1)(start / len(risk))
            rows = slice(start, start + BLOCK)
            scores = columns[:, rows] * residual[rows].sum(axis=1) - means @ residual[rows].T
            apart = columns[:, rows] - means @ expected[rows].T / totals[rows].clip(1e-30)
            leverage = totals[rows] * np.einsum("ij,ij->j", covariance @ apart, apart)
            influence[:, rows] = covariance @ scores / (1 - leverage.clip(0, 0.9))
        return influence


def fit_additive(
    columns: np.ndarray, kinds: np.ndarray, groups: np.ndarray, sets: RiskSets, progress: Progress | None = None
) -> AdditiveFit:
    """`columns` is columns by patients, in single precision. Newton's steps alternate with updates of the penalties."""
    prior, stretches = _Prior(kinds, groups), Stretches.of(sets, N_STRETCHES)
    beta, likelihood = np.zeros(len(columns)), Likelihood(sets, np.zeros(columns.shape[1]))
    if not len(columns):
        return AdditiveFit(beta, beta, np.zeros((0, 0)), beta, beta, likelihood)
    moved = np.inf
    for count in range(MAX_ROUNDS):
        if moved > 0.01:  # otherwise the last information is near enough
            expected = stretches.expected(stretches.breslow(likelihood.risk), likelihood.risk)
            report = span(progress, 1 - 0.6**count, 1 - 0.6 ** (count + 1))
            information, moved = _information(columns, expected.astype(np.float32), report), 0.0
        pull = information @ beta + columns @ likelihood.martingale.astype(np.float32)
        for _ in range(UPDATES):
            penalty = prior.penalty
            covariance = _inverse(information, penalty)
            degrees, target = (1 - penalty * covariance.diagonal()).clip(0), covariance @ pull
            prior.update(target, degrees)
        step, risk, objective = target - beta, likelihood.risk, likelihood.value - penalty @ beta**2 / 2
        shift = step.astype(np.float32) @ columns
        for size in 0.5 ** np.arange(20):
            likelihood = Likelihood(sets, (risk + size * shift).clip(-MAX_LOG_RATIO, MAX_LOG_RATIO))
            if likelihood.value - penalty @ (beta + size * step) ** 2 / 2 >= objective - 1e-6:
                break
        beta, moved = beta + size * step, moved + size**2 * shift.var()
        if step @ information @ step < SETTLED:
            break
    centre = columns @ (likelihood.expected / likelihood.expected.sum()).astype(np.float32)
    return AdditiveFit(beta, penalty, prior.widened(covariance, penalty * beta, degrees), centre, degrees, likelihood)


class _Prior:
    def __init__(self, kinds: np.ndarray, groups: np.ndarray) -> None:
        self.groups, self.kinds = groups, np.zeros(groups.max(initial=-1) + 1, int)
        self.kinds[groups] = kinds
        self.typical, self.factors, self.tails = USUAL_VARIANCE, np.ones(len(self.kinds)), TAILS[self.kinds]

    @property
    def penalty(self) -> np.ndarray:
        return 1 / np.minimum(self.typical[self.kinds] * self.factors, MOST_VARIANCE)[self.groups]

    def update(self, beta: np.ndarray, degrees: np.ndarray) -> None:
        squares, degrees = np.bincount(self.groups, beta**2), np.bincount(self.groups, degrees)
        self.factors = (self.tails + squares / self.typical[self.kinds]) / (self.tails + degrees)
        seen = np.bincount(self.kinds, squares / self.factors, len(TAILS)) + USUAL_WEIGHT * USUAL_VARIANCE
        self.typical = seen / (np.bincount(self.kinds, degrees, len(TAILS)) + USUAL_WEIGHT)

    def widened(self, covariance: np.ndarray, resistance: np.ndarray, degrees: np.ndarray) -> np.ndarray:
        """Add how the coefficients follow each learned variance (Wood, Pya and Säfken 2016)."""
        by_group = resistance[:, None] * (self.groups[:, None] == np.arange(len(self.kinds)))
        by_kind = by_group @ (self.kinds[:, None] == np.arange(len(TAILS)))
        directions, worth = np.c_[by_group, by_kind], np.bincount(self.groups, degrees * (2 - degrees))
        stiffness = np.r_[self.tails + worth, USUAL_WEIGHT + np.bincount(self.kinds, worth, len(TAILS))] / 2
        follows = covariance @ directions
        curvature = np.maximum(stiffness - np.einsum("ij,ij->j", directions, follows), 0.3 * stiffness)
        return covariance + (follows / curvature) @ follows.T


def _means(columns: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return columns @ expected / expected.sum(axis=0).clip(1e-30)


def _information(columns: np.ndarray, expected: np.ndarray, progress: Progress) -> np.ndarray:
    """As if the risk set's mean were constant in each stretch, which costs far less and changes little."""
    information, roots = np.zeros((len(columns), len(columns))), np.sqrt(expected.sum(axis=1).clip(0))
    for start in range(0, len(roots), BLOCK):
        progress(start / len(roots))
        weighted = columns[:, start : start + BLOCK] * roots[start : start + BLOCK]
        information += weighted @ weighted.T
    information.flat[:: len(columns) + 1] *= 1 + 2e-5  # more than single precision can have lost
    means = _means(columns, expected).astype(float)
    return information - (means * expected.sum(axis=0)) @ means.T


def _inverse(information: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    factor, failed = lapack.dpotrf(information + np.diag(penalty), lower=True)
    if failed:
        return np.linalg.pinv(information + np.diag(penalty), hermitian=True)
    root = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    return root.T @ root
