"""Multiple imputation by chained equations, in which each gap borrows the value of a patient with a like prediction.

The predictions use the other predictors and the outcome, as White and Royston (2009) advise. Borrowed values keep a
column's skew and its levels. Each round regresses on a fresh bootstrap sample, and so carries the uncertainty.
"""

from typing import NamedTuple

import numpy as np

from survcore.runtime import in_steps
from survcore.stats.cox import Likelihood, fit_cox
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import RiskSets, risk_sets, time_order

MOST_IMPUTATIONS, FEWEST_IMPUTATIONS = 30, 5
WORK = 6e6  # cells of the model's matrix, over all imputations
MAX_HELPERS = 40  # columns that predict one predictor, besides the outcome
MAX_STRATA = 10
MAX_MODIFIERS = 6
EVENTS_TO_LEARN, RIDGE = 10_000, 10.0  # the hazard ratios that guide the imputation need only be roughly right
DONORS, MAX_CELLS = 5, 2000  # about how many donors share a cell of like predictions


class Gap(NamedTuple):
    """One predictor's columns, and who has no value."""

    columns: np.ndarray
    missing: np.ndarray


class _OutcomeClues:
    """What one kind of event says of a predictor: the event flag, and the hazard that the patient lived through.

    At first that is Nelson and Aalen's hazard. It suits only weak effects, and shrinks strong ones by a tenth, so it
    is then multiplied by the patient's hazard ratio for all the other predictors.
    """

    def __init__(self, outcome: Outcome, strata: np.ndarray | None, n_terms: int) -> None:
        self._outcome, self._strata, self._order = outcome, strata, time_order(outcome, strata)
        self._beta = np.zeros(n_terms, np.float32)
        self._set_hazard(np.zeros(len(outcome)))

    def learn(self, x: np.ndarray) -> None:
        rows = self._order[:: 1 + int(self._outcome.event.sum()) // EVENTS_TO_LEARN]
        if self._outcome.event[rows].any():
            self._beta = fit_cox(np.asfortranarray(x[rows], float), self._sets(rows), RIDGE).beta.astype(np.float32)
            self._set_hazard(x @ self._beta)

    def columns(self, z: np.ndarray, own: np.ndarray) -> np.ndarray:
        """Rows of the flag and of curves in the hazard, leaving out the effect of the columns `own`."""
        beta = np.zeros(z.shape[1], np.float32)
        beta[: len(self._beta)], beta[own] = self._beta, 0
        hazard, event = np.log1p(self._hazard * np.exp((z @ beta).clip(-20, 20))), self._outcome.event
        root = np.sqrt(hazard)
        return np.array([event, hazard, root, event * root], np.float32)

    def _set_hazard(self, risk: np.ndarray) -> None:
        likelihood = Likelihood(self._sets(self._order), risk[self._order].astype(float).clip(-20, 20))
        self._hazard = np.empty(len(risk), np.float32)
        self._hazard[self._order] = likelihood.expected.clip(0) / likelihood.ratio

    def _sets(self, rows: np.ndarray) -> RiskSets:
        return risk_sets(self._outcome[rows], None if self._strata is None else self._strata[rows])


def impute(
    x: np.ndarray,
    gaps: list[Gap],
    modifiers: list[int],
    outcome: Outcome,
    strata: np.ndarray | None,
    seed: int,
) -> list[list[np.ndarray]]:
    """For each imputation and each of `gaps`, the row that each patient without a value borrows from.

    `modifiers` are the columns in interactions. What the outcome says of a predictor may differ with each of them, or
    imputing would wear the interaction away (Tilling and others 2016).
    """
    rng = np.random.default_rng(seed)
    n_terms = x.shape[1]
    modifiers = modifiers[:MAX_MODIFIERS]
    causes = [_OutcomeClues(each, strata, n_terms) for each in (outcome, outcome.swapped()) if each.event.any()]
    n_clues = 4 * len(causes) * (1 + len(modifiers))
    z = np.c_[x, np.zeros((len(x), n_clues)), _fixed_columns(outcome, strata)].astype(np.float32, "C")
    chains = [
        (gap.columns, np.flatnonzero(gap.missing), np.flatnonzero(~gap.missing), _helpers(z, gap, n_terms))
        for gap in gaps
    ]
    count, spacing, first = _plan(x.size, gaps)
    rounds, imputations = first + 1 + spacing * (count - 1), []
    for done in in_steps(range(rounds), 0.3):
        donors = []
        for columns, missing, observed, helpers in in_steps(chains):
            clues = np.vstack([cause.columns(z, columns) for cause in causes])
            modified = [clues * z[:, column] * (column not in columns) for column in modifiers]
            z[:, n_terms : n_terms + n_clues] = np.vstack([clues, *modified]).T
            donors.append(_match(z, columns, helpers, missing, _bootstrap(observed, outcome.cluster, rng), rng))
            z[missing[:, None], columns] = z[donors[-1][:, None], columns]
        if done in (0, first - 1):
            for cause in causes:
                cause.learn(z[:, :n_terms])
        if done >= first and (done - first) % spacing == 0:
            imputations.append(donors)
    return imputations


def _plan(cells: int, gaps: list[Gap]) -> tuple[int, int, int]:
    """How many imputations to keep, every how many rounds, and from which round on."""
    count = int(np.clip(WORK // max(cells, 3000 * len(gaps)), FEWEST_IMPUTATIONS, MOST_IMPUTATIONS))
    if len(gaps) == 1:  # no round depends on the last
        return count, 1, 1
    worst = max(gap.missing.mean() for gap in gaps)
    return count, 1 + int(worst > (0.1 if count > FEWEST_IMPUTATIONS else 0.25)) + int(worst > 0.4), 3


def _fixed_columns(outcome: Outcome, strata: np.ndarray | None) -> np.ndarray:
    """The entry time, the sampling weight (Seaman and others 2012) and the largest strata, and last a constant."""
    known = [each for each in (outcome.entry, outcome.weights) if each is not None]
    columns = [(each - each.mean()) / (each.std() or 1) for each in known]
    if strata is not None:
        columns += [strata == code for code in np.argsort(-np.bincount(strata))[:-1][:MAX_STRATA]]
    return np.array([*columns, np.ones(len(outcome))]).T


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


def _bootstrap(rows: np.ndarray, cluster: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """A bootstrap sample of these rows, or of their clusters."""
    units = np.arange(len(rows)) if cluster is None else np.unique(cluster[rows], return_inverse=True)[1]
    count = units.max() + 1
    return rows.repeat(np.bincount(rng.integers(count, size=count), minlength=count)[units])


def _match(
    z: np.ndarray,
    columns: np.ndarray,
    helpers: np.ndarray,
    missing: np.ndarray,
    pool: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """A donor for each of `missing`, from the rows of `pool`."""
    used, width = np.r_[helpers, columns], len(helpers)
    if 2 * len(used) < z.shape[1]:
        z, used = z.take(used, axis=1), np.arange(len(used))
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
