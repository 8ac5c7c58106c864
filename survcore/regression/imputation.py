"""Multiple imputation by chained equations, in which each gap borrows the value of a patient with a like prediction.

The predictions use the other predictors and the outcome, as White and Royston (2009) advise. Borrowed values keep a
column's skew and its levels. Each round regresses on a fresh bootstrap sample, and so carries the uncertainty.
"""

from typing import NamedTuple

import numpy as np

from survcore.runtime import Progress, span
from survcore.stats.cox import Likelihood
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import risk_sets, time_order

MOST_IMPUTATIONS, FEWEST_IMPUTATIONS = 30, 5
WORK = 6e6  # cells of the model's matrix, over all imputations
MAX_HELPERS = 40  # columns that predict one predictor, besides the outcome
MAX_STRATA = 10
DONORS, MAX_CELLS = 5, 2000  # about how many donors share a cell of like predictions


class Gap(NamedTuple):
    """One predictor's columns, and who has no value."""

    columns: np.ndarray
    missing: np.ndarray


def impute(
    x: np.ndarray, gaps: list[Gap], outcome: Outcome, strata: np.ndarray | None, seed: int, progress: Progress | None
) -> list[list[np.ndarray]]:
    """For each imputation and each of `gaps`, the row that each patient without a value borrows from."""
    rng, report = np.random.default_rng(seed), span(progress, 0, 1)
    known = _outcome_columns(outcome, strata)
    z = np.ascontiguousarray(np.c_[x, known], np.float32)
    chains = [
        (gap.columns, np.flatnonzero(gap.missing), np.flatnonzero(~gap.missing), _helpers(z, gap, x.shape[1]))
        for gap in gaps
    ]
    count = int(np.clip(WORK // max(x.size, 3000 * len(gaps)), FEWEST_IMPUTATIONS, MOST_IMPUTATIONS))
    # One predictor's gaps depend on no earlier round. Several forget the last one more slowly the more is missing.
    worst = max(gap.missing.mean() for gap in gaps)
    spacing = 1 if len(gaps) == 1 else 2 + int(worst > 0.4)
    rounds, imputations = spacing * count + 3 * (len(gaps) > 1), []
    for done in range(rounds):
        donors = []
        for place, (columns, missing, observed, helpers) in enumerate(chains):
            report((done + place / len(chains)) / rounds)
            donors.append(_match(z, columns, helpers, missing, observed, rng))
            z[missing[:, None], columns] = z[donors[-1][:, None], columns]
        if (rounds - 1 - done) % spacing == 0:
            imputations.append(donors)
    return imputations[-count:]


def _outcome_columns(outcome: Outcome, strata: np.ndarray | None) -> np.ndarray:
    """Each kind of event's flag and Nelson-Aalen hazard, the entry time and the largest strata; then a constant."""
    columns = [] if outcome.entry is None else [outcome.entry]
    for each in [outcome] if outcome.competing is None else [outcome, outcome.swapped()]:
        if each.event.any():
            order, hazard = time_order(each, strata), np.empty(len(each))
            sets = risk_sets(each[order], None if strata is None else strata[order])
            hazard[order] = Likelihood(sets, np.zeros(len(each))).expected.clip(0)
            # The flag and the hazard alone suit only weak effects. The root lets the relation bend.
            columns += [each.event, hazard, np.sqrt(hazard), each.event * np.sqrt(hazard)]
    if strata is not None:
        columns += [strata == code for code in np.argsort(-np.bincount(strata))[:-1][:MAX_STRATA]]
    values = np.array(columns, float).T
    return np.c_[(values - values.mean(axis=0)) / values.std(axis=0).clip(1e-9), np.ones(len(values))]


def _helpers(z: np.ndarray, gap: Gap, n_terms: int) -> np.ndarray:
    """The columns to predict from. Of more than the known values can bear, those most related to this predictor."""
    others = np.setdiff1d(np.arange(n_terms), gap.columns)
    most = min(MAX_HELPERS, int((~gap.missing).sum()) // 4)
    if len(others) > most:
        sample = z[np.flatnonzero(~gap.missing)[:: 1 + len(z) // 5000]]
        sample = (sample - sample.mean(axis=0)) / sample.std(axis=0).clip(1e-6)
        related = np.abs(sample[:, gap.columns].T @ sample).max(axis=0)[others]
        others = np.sort(others[np.argsort(-related, kind="stable")[:most]])
    return np.r_[others, n_terms : z.shape[1]]


def _match(
    z: np.ndarray,
    columns: np.ndarray,
    helpers: np.ndarray,
    missing: np.ndarray,
    observed: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """A donor for each of `missing`, from a bootstrap sample of `observed`."""
    pool = observed.repeat(np.bincount(rng.integers(len(observed), size=len(observed)), minlength=len(observed)))
    used, width = np.r_[helpers, columns], len(helpers)
    if 2 * len(used) < z.shape[1]:
        z, used = z[:, used], np.arange(len(used))
    sample = z.take(pool, axis=0)
    products = (sample.T @ sample).astype(float)[np.ix_(used, used)] / len(pool)
    own, cross = products[:width, :width], products[:width, width:]
    slopes = np.linalg.solve(own + np.diag(1e-4 * np.diag(own) + 1e-6), cross)
    slopes[-1] -= cross[-1]  # the constant, so that predictions are centred
    # Several levels are matched on the two directions in which their predictions vary most.
    variances, axes = (part[..., ::-1][..., :2] for part in np.linalg.eigh(slopes.T @ own @ slopes))
    weights = np.zeros((z.shape[1], len(variances)), np.float32)
    weights[used[:width]] = slopes @ axes / np.sqrt(variances.clip(1e-12))
    cells = _cells(z @ weights, min(MAX_CELLS, len(pool) // DONORS + 1))

    # Within a cell any donor is as good as another; an empty cell turns to its neighbour.
    of_pool, wanted = cells[pool], cells[missing]
    sizes = np.bincount(of_pool, minlength=wanted.max() + 1)
    places = (sizes.cumsum() - sizes)[wanted] + np.floor(
        rng.random(len(wanted)) * np.where(sizes, sizes, 2)[wanted] - (sizes == 0)[wanted]
    ).astype(int)
    return pool[np.argsort(of_pool, kind="stable")[places.clip(0, len(pool) - 1)]].astype(np.int32)


def _cells(scores: np.ndarray, n_cells: int) -> np.ndarray:
    """About equally filled cells of one or two standardised scores. Numbers that follow each other are neighbours."""
    shares = 0.5 + 0.49999 * np.tanh(0.8 * scores)
    if scores.shape[1] == 1:
        return (shares[:, 0] * n_cells).astype(np.int16)
    across = int(n_cells**0.4)
    band, place = (shares * [n_cells // across, across]).astype(np.int16).T
    return band * across + np.where(band % 2, across - 1 - place, place)
