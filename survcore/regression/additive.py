"""A Cox model in which each number may have a curved effect, by penalised splines.

The fit learns its own penalties, by Laplace's approximation to the marginal likelihood.

Each group of coefficients has a normal prior. Its variance is a typical one for its kind, times a factor of its own
with heavy tails. So idle groups are shrunk hard and strong ones hardly at all (Wood and Fasiolo 2017).
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.linalg import lapack

from survcore.regression.cause_specific import CauseSpecificModel
from survcore.regression.design import leading_axes
from survcore.regression.features import FARTHEST, Features, without_gaps
from survcore.runtime import InputError
from survcore.stats.arrays import chunks, gram
from survcore.stats.cox import Baseline, Likelihood
from survcore.stats.outcome import Outcome
from survcore.stats.risk_sets import RiskSets

# By kind of column: lines, spline terms, components, products.
USUAL_VARIANCE = np.array([0.15, 0.05, 0.02, 0.15]) ** 2
USUAL_WEIGHT = np.array([0.5, 0.5, 0.2, 2.0])  # the coefficients' worth of evidence that those stand for
TAILS = np.array([8.0, 2.0, 100.0, 2.0])  # degrees of freedom of a group's own factor
MOST_VARIANCE = 4.0
MAX_ROUNDS, UPDATES, SETTLED = 15, 3, 0.2
MAX_LOG_RATIO = 30.0
N_INTERVALS = 8
BLOCK = 8192  # patients whose influence is found at once
MAX_LINES = 400  # with more features, most share principal components
MAX_SPLINE_TERMS = 160  # in all
FEWEST_TERMS_EACH, MOST_TERMS_EACH = 3, 7  # spline terms of one number
MAX_STANDING_OUT = 40
GRID = 2049  # points at which the spline terms are tabulated
MAX_PRODUCTS = 12
LINE, SPLINE, COMPONENT, PRODUCT = range(4)


class TimeIntervals(NamedTuple):
    """Follow-up cut into a few intervals with equal numbers of events, and what each patient adds to each."""

    sets: RiskSets
    ends: np.ndarray  # each interval's last event time
    member: np.ndarray  # distinct event times by intervals: 1 where the time lies in the interval
    observed: np.ndarray  # patients by intervals: events

    @classmethod
    def of(cls, sets: RiskSets, most: int) -> "TimeIntervals":
        times, events = sets.exposure.times, sets.ties.cumsum()
        ends = np.unique(times[np.searchsorted(events, events[-1] * np.arange(1, most + 1) / most)])
        member = np.eye(len(ends))[np.searchsorted(ends, times)]
        return cls(sets, ends, member, member[sets.seen - 1] * sets.event[:, None])

    def at_baseline(self, risk: np.ndarray) -> np.ndarray:
        """Patients by intervals: Breslow's baseline for these log hazard ratios, summed while each is at risk."""
        at_risk = self.sets.sums(np.exp(risk)[:, None])[0]
        return self.sets.accumulate(self.member * (self.sets.ties[:, None] / at_risk.clip(1e-300)))

    def expected(self, risk: np.ndarray) -> np.ndarray:
        """Patients by intervals: expected events, in single precision. Each interval expects as many as it has."""
        return (self.at_baseline(risk) * np.exp(risk)[:, None]).astype(np.float32)


class AdditiveFit(NamedTuple):
    """Patients are in time order."""

    beta: np.ndarray
    penalty: np.ndarray
    covariance: np.ndarray  # it allows for the penalties having been learned
    centre: np.ndarray  # the columns' means at the events, where the risk is best known
    likelihood: Likelihood

    def influence(self, columns: np.ndarray) -> np.ndarray:
        """Coefficients by patients: how far each training patient moved them, by one Newton step without them."""
        intervals, risk = TimeIntervals.of(self.likelihood.sets, N_INTERVALS), self.likelihood.risk
        expected = intervals.expected(risk)
        residual, means = intervals.observed.astype(np.float32) - expected, _means(columns, expected)
        influence, covariance, totals = np.empty_like(columns), self.covariance.astype(np.float32), expected.sum(axis=1)
        for rows in chunks(len(risk), 1, BLOCK):
            scores = columns[:, rows] * residual[rows].sum(axis=1) - means @ residual[rows].T
            apart = columns[:, rows] - means @ expected[rows].T / totals[rows].clip(1e-30)
            leverage = totals[rows] * np.einsum("ij,ij->j", covariance @ apart, apart)
            influence[:, rows] = covariance @ scores / (1 - leverage.clip(0, 0.9))
        return influence


def fit_additive(columns: np.ndarray, kinds: np.ndarray, groups: np.ndarray, sets: RiskSets) -> AdditiveFit:
    """`columns` is columns by patients, in single precision. Newton's steps alternate with updates of the penalties."""
    prior, intervals = _Prior(kinds, groups), TimeIntervals.of(sets, N_INTERVALS)
    beta, likelihood = np.zeros(len(columns)), Likelihood(sets)
    if not len(columns):
        return AdditiveFit(beta, beta, np.zeros((0, 0)), beta, likelihood)
    moved = np.inf
    for _ in range(MAX_ROUNDS):
        if moved > 0.01:  # otherwise the last information is near enough
            expected = intervals.expected(likelihood.risk)
            information, moved = _information(columns, expected), 0.0
        pull = information @ beta + columns @ likelihood.martingale.astype(np.float32)
        for _ in range(UPDATES):
            penalty = prior.penalty
            root = _root_of_covariance(information, penalty)
            degrees = (1 - penalty * np.einsum("ij,ij->j", root, root)).clip(0)
            target = root @ pull @ root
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
    covariance = prior.widened(root.T @ root, penalty * beta, degrees)
    return AdditiveFit(beta, penalty, covariance, centre, likelihood)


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


def _information(columns: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """As if the risk set's mean were constant in each interval, which costs far less and changes little."""
    information = gram(columns.T, expected.sum(axis=1))
    information.flat[:: len(columns) + 1] *= 1 + 2e-5  # more than single precision can have lost
    means = _means(columns, expected).astype(float)
    return information - (means * expected.sum(axis=0)) @ means.T


def _root_of_covariance(information: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    """R such that RᵀR is the inverse of the penalised information."""
    factor, failed = lapack.dpotrf(information + np.diag(penalty), lower=True)
    if failed:
        values, vectors = np.linalg.eigh(information + np.diag(penalty))
        return (vectors / np.sqrt(values.clip(penalty.min()))).T
    return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]


class Basis(NamedTuple):
    """Columns come in this order: lines, components, spline terms, products."""

    lines: np.ndarray  # the features with a line of their own
    axes: np.ndarray  # features by principal components
    curved: np.ndarray  # the features with spline terms
    spline_means: np.ndarray  # those features by spline terms; a gap takes these
    pairs: np.ndarray = np.zeros((0, 2), int)  # features whose product is a column; only the forest has any

    @classmethod
    def learn(cls, features: Features, values: np.ndarray, residual: np.ndarray) -> "Basis":
        """`residual` is observed less expected events with no predictors. It matters only if there are very many."""
        lines, axes = np.arange(len(values)), np.zeros((len(values), 0), np.float32)
        if len(lines) > MAX_LINES:
            filled = without_gaps(values)
            lines = standing_out(filled, residual)
            axes = leading_axes(filled.T).astype(np.float32)
        curved = lines[features.graded[lines]]
        if len(curved) * FEWEST_TERMS_EACH > MAX_SPLINE_TERMS:
            filled = without_gaps(values[curved])
            curved = curved[np.union1d(standing_out(filled, residual), standing_out(filled**2, residual))]
        count = int(np.clip(MAX_SPLINE_TERMS // max(len(curved), 1), FEWEST_TERMS_EACH, MOST_TERMS_EACH))
        places = [_places(values[feature]) for feature in curved]
        shares = np.reshape([np.bincount(each, minlength=GRID + 1)[:GRID] for each in places], (len(curved), GRID))
        means = shares @ spline_shapes()[:count].T / shares.sum(axis=1, keepdims=True)
        return cls(lines, axes, curved, means.astype(np.float32))

    @property
    def kinds(self) -> np.ndarray:
        counts = len(self.lines), self.axes.shape[1], self.spline_means.size, len(self.pairs)
        return np.repeat([LINE, COMPONENT, SPLINE, PRODUCT], counts)

    @property
    def spline_terms(self) -> np.ndarray:
        """The places of the spline terms among the columns, as curved features by spline terms."""
        return np.flatnonzero(self.kinds == SPLINE).reshape(self.spline_means.shape)

    def with_products(self, features: Features, columns: np.ndarray, likelihood: Likelihood) -> "Basis":
        """Add the products of two predictors that the additive fit misses by more than chance would, among so many."""
        lines, owners = columns[: len(self.lines)], features.owners[self.lines]
        residual = likelihood.martingale.astype(np.float32)
        # Observed and expected events both enter the variance, so that one early event in a rare cell is no finding.
        spread = np.maximum(likelihood.expected, (likelihood.expected + likelihood.sets.event) / 2).astype(np.float32)
        squares = lines**2
        z_squared = ((lines * residual) @ lines.T) ** 2 / ((squares * spread) @ squares.T + 1)
        pairs = np.argwhere(owners[:, None] < owners)
        best = strongest(z_squared[*pairs.T], MAX_PRODUCTS, 2 * np.log(len(pairs) + 1) + 3)
        return self._replace(pairs=self.lines[pairs[best]])

    def groups(self, features: Features) -> np.ndarray:
        """Each column's group, which shares a penalty: a category's levels, a number's spline terms, all components."""
        of_splines = self.curved.repeat(self.spline_means.shape[1])
        within_kind = np.r_[
            features.owners[self.lines], np.zeros(self.axes.shape[1]), of_splines, range(len(self.pairs))
        ]
        return np.unique(len(TAILS) * within_kind + self.kinds, return_inverse=True)[1]

    def columns(self, values: np.ndarray) -> np.ndarray:
        """Columns by patients, from features by patients."""
        filled = without_gaps(values)
        splines = (
            self._shapes(place).take(_places(values[feature]), axis=1) for place, feature in enumerate(self.curved)
        )
        return np.vstack([filled[self.lines], self.axes.T @ filled, *splines, filled[self.pairs].prod(axis=1)])

    def effects(self, beta: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Features by patients: each one's part in the log hazard ratio, products aside."""
        slopes = self.axes @ beta[self.kinds == COMPONENT]
        slopes[self.lines] += beta[: len(self.lines)]
        effects = without_gaps(values) * slopes[:, None]
        for place, (feature, weights) in enumerate(zip(self.curved, beta[self.spline_terms], strict=True)):
            effects[feature] += (weights @ self._shapes(place))[_places(values[feature])]
        return effects

    def _shapes(self, place: int) -> np.ndarray:
        """One feature's centred spline terms on the grid, and then zeros for a gap."""
        means = self.spline_means[place]
        return np.hstack([spline_shapes()[: len(means)] - means[:, None], 0 * means[:, None]])


@cache
def spline_shapes() -> np.ndarray:
    """The smoothest curves of a cubic smoothing spline on a normal variable (Demmler and Reinsch 1975).

    The first is a U. Each is scaled so that one ridge penalty on them all is a penalty on curvature.
    """
    coarse = np.linspace(-FARTHEST, FARTHEST, 129)
    root_density = np.exp(-(coarse**2) / 8)
    root_density /= np.linalg.norm(root_density)
    curvature = np.diff(np.eye(len(coarse)), 2, axis=0) / root_density
    roughness, vectors = (part[..., 2 : 2 + MOST_TERMS_EACH] for part in np.linalg.eigh(curvature.T @ curvature))
    shapes = (vectors / root_density[:, None] * np.sqrt(roughness[0] / roughness)).T
    grid = np.linspace(-FARTHEST, FARTHEST, GRID)
    return np.array([np.interp(grid, coarse, shape * np.sign(shape[-1])) for shape in shapes], np.float32)


def _places(values: np.ndarray) -> np.ndarray:
    """The nearest points of the grid; one past its end for a gap."""
    return np.fmin(values * ((GRID - 1) / (2 * FARTHEST)) + GRID / 2, GRID).astype(np.intp)


def standing_out(values: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """The rows whose score test would be a surprise even among so many."""
    z_squared = (values @ residual.astype(np.float32)) ** 2 / (values.var(axis=1) * (residual @ residual) + 1e-12)
    return np.sort(strongest(z_squared, MAX_STANDING_OUT, 2 * np.log(len(values)) + 3))


def strongest(evidence: np.ndarray, most: int, least: float) -> np.ndarray:
    """The places of up to `most` tests whose evidence is above `least`, from the strongest down."""
    best = np.argsort(-evidence, kind="stable")[:most]
    return best[evidence[best] > least]


class Fitted(NamedTuple):
    basis: Basis
    columns: np.ndarray  # columns by patients
    fit: AdditiveFit


def fit_to_features(features: Features, values: np.ndarray, sets: RiskSets, products: bool = False) -> Fitted:
    """`values` is features by patients, in the order of `sets`. With `products`, clear interactions join the model."""

    def fit(basis: Basis) -> Fitted:
        columns = basis.columns(values)
        return Fitted(basis, columns, fit_additive(columns, basis.kinds, basis.groups(features), sets))

    residual = Likelihood(sets).martingale
    fitted = fit(Basis.learn(features, values, residual))
    if not products:
        return fitted
    wider = fitted.basis.with_products(features, fitted.columns, fitted.fit.likelihood)
    return fit(wider) if len(wider.pairs) else fitted


class AdditiveCoxModel(CauseSpecificModel):
    """Proportional hazards with a penalised spline for each number.

    Every line and every spline is shrunk by as much as the marginal likelihood asks, so a straight effect stays
    straight. Skewed numbers are evened out first. An effect is level beyond the mean of the five most extreme training
    values, and a gap takes the average effect. Hundreds of predictors are fitted through their principal components.

    Attributes
    ----------
    fit_ : the coefficients of the columns of `matrix`, their penalties and covariance, and the likelihood.
    """

    def log_hazard_ratio(self, X: pd.DataFrame | ArrayLike) -> np.ndarray:
        """Log hazard ratios of the event against the average training patient: higher is worse."""
        return self.basis_.effects(self.fit_.beta, self.features_.of(X)).sum(axis=0)

    def matrix(self, X: pd.DataFrame | ArrayLike) -> np.ndarray:
        """Patients by the model's columns."""
        return self.basis_.columns(self.features_.of(X)).T

    def _fit_event(self, frame: pd.DataFrame, outcome: Outcome | None, sets: RiskSets) -> Baseline:
        if sets.outcome.weights is not None:
            raise InputError("The Cox model with curves cannot use sampling weights. Use the plain Cox model.")
        self.features_, values = Features.learn(frame, outcome=outcome)
        values = values.take(self.order_, axis=1)
        self.basis_, _, self.fit_ = fit_to_features(self.features_, values, sets)
        self.notes = []
        if count := self.basis_.axes.shape[1]:
            self.notes.append(
                f"The Cox model with curves has {len(values):,} terms, so it uses their {count} leading principal "
                "components, and curves only for predictors that stand out."
            )
        return self.fit_.likelihood.baselines(self.start_)[0]
