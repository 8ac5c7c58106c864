"""Remove from each sample's C the part whose effect on every patient's shift is known exactly.

Let f hold a number for each patient, summing to zero, and let z be the sum of count × f in a sample. The counts are
multinomial, so the antidote mean minus the poison mean of patient i is

    for z        −f[i] (2n − 1) / (n − 1)
    for z · z'   −f[i] f'[i] + (f · f') (2n − 1) / (n (n − 1))

C is regressed on such terms, and only the residuals are averaged over samples. Any f's would leave the shift that is
estimated unchanged; those of C's Taylor series leave the least noise.
"""

from functools import reduce

import numpy as np

from survcore.runtime import run_tasks
from survcore.stats.arrays import chunks, covariance_root
from survcore.stats.concordance import Pairs, concordance_slopes
from survcore.stats.cox import CoxFit

SMOOTHING_FITS = 32
SAMPLES_PER_TERM = 15  # with fewer, the regression would fit noise
MAX_SECOND_ORDER = 40  # coefficients


def control(
    fit: CoxFit,
    pairs: Pairs,
    counts: np.ndarray,
    betas: np.ndarray,
    changes: np.ndarray,
    n_jobs: int | None,
) -> tuple[np.ndarray, np.ndarray]:
    """The known part of each patient's shift, and each sample's residual."""
    n, valid = len(fit.x), ~np.isnan(changes)
    if valid.mean() < 0.999:  # the known shifts hold only if samples are not selected
        return np.zeros(n), changes
    features, left, right = _features(fit, pairs, betas, len(changes) // SAMPLES_PER_TERM)
    features -= features.mean(axis=0)
    features /= np.linalg.norm(features, axis=0).clip(1e-12)
    factors = [(counts[:, rows], features[rows]) for rows in chunks(n, len(changes))]
    sums = reduce(np.add, run_tasks(_product, factors, n_jobs))
    terms = np.hstack([sums, sums[:, left] * sums[:, right]])
    centred = terms[valid] - terms[valid].mean(axis=0)
    multipliers = np.linalg.lstsq(centred.T @ centred, changes[valid] @ centred, rcond=1e-10)[0]

    form = np.zeros((features.shape[1],) * 2)
    linear, form[left, right] = np.split(multipliers, [features.shape[1]])
    products, factor = np.einsum("ij,ij->i", features @ form, features), (2 * n - 1) / (n - 1)
    return factor * (products.mean() - features @ linear) - products, changes - terms @ multipliers


def _product(factors: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    return factors[0].astype(float) @ factors[1]


def _features(
    fit: CoxFit, pairs: Pairs, betas: np.ndarray, most_terms: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The f's as columns, and which of them to multiply: as much of the series as the samples can support.

    A patient moves C through their own pairs, and through the coefficients. The second-order terms are the curvature
    of C in the coefficients, and the change in the patients' pairs as the coefficients move.
    """
    p, none = len(fit.beta), np.zeros(0, int)
    direct = concordance_slopes(pairs, betas[:SMOOTHING_FITS] @ fit.x.T).mean(axis=0)
    if p > most_terms:
        return direct[:, None], none, none
    axes = covariance_root(fit.covariance)
    pulls = fit.likelihood.score_residuals(fit.x) @ axes
    if p > MAX_SECOND_ORDER or 4 * p > most_terms:
        return np.column_stack([pulls, direct]), none, none
    moves = 2 * (fit.x @ axes).T  # two standard errors along each axis
    ahead = concordance_slopes(pairs, fit.likelihood.risk + moves)
    behind = concordance_slopes(pairs, fit.likelihood.risk - moves)
    each = np.arange(p)
    left, right = np.triu_indices(p) if p * (p + 7) // 2 <= most_terms else (each, each)
    return np.column_stack([pulls, (ahead - behind).T, direct]), np.r_[left, each], np.r_[right, p + each]
