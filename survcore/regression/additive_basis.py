"""The columns of the additive Cox model: a straight line for each feature, and bends for each graded number."""

from functools import cache
from typing import NamedTuple

import numpy as np

from survcore.regression.components import leading_axes
from survcore.regression.features import FARTHEST, Features, without_gaps
from survcore.runtime import Progress, span
from survcore.stats.cox import Likelihood

MAX_LINES = 400  # with more features, most share principal components
MAX_BENDS, FEWEST_BENDS, MOST_BENDS = 160, 3, 7  # columns in all, and for one number
MAX_STANDING_OUT = 40
GRID = 2049  # points at which the bends are tabulated
MAX_PRODUCTS = 12
LINE, BEND, COMPONENT, PRODUCT = range(4)


class Basis(NamedTuple):
    """Columns come in this order: lines, components, bends, products."""

    lines: np.ndarray  # the features with a line of their own
    axes: np.ndarray  # features by principal components
    bent: np.ndarray  # the features with bends
    bend_means: np.ndarray  # those features by bends; a gap takes these
    pairs: np.ndarray = np.zeros((0, 2), int)  # features whose product is a column; only the forest has any

    @classmethod
    def learn(
        cls, features: Features, values: np.ndarray, residual: np.ndarray, progress: Progress | None = None
    ) -> "Basis":
        """`residual` is observed less expected events with no predictors. It matters only if there are very many."""
        lines, axes = np.arange(len(values)), np.zeros((len(values), 0), np.float32)
        if len(lines) > MAX_LINES:
            filled = without_gaps(values)
            lines = standing_out(filled, residual)
            axes = leading_axes(filled.T, span(progress, 0, 1)).astype(np.float32)
        bent = lines[features.graded[lines]]
        if len(bent) * FEWEST_BENDS > MAX_BENDS:
            filled = without_gaps(values[bent])
            bent = bent[np.union1d(standing_out(filled, residual), standing_out(filled**2, residual))]
        count = int(np.clip(MAX_BENDS // max(len(bent), 1), FEWEST_BENDS, MOST_BENDS))
        places = [_places(values[feature]) for feature in bent]
        shares = np.reshape([np.bincount(each, minlength=GRID + 1)[:GRID] for each in places], (len(bent), GRID))
        means = shares @ bend_shapes()[:count].T / shares.sum(axis=1, keepdims=True)
        return cls(lines, axes, bent, means.astype(np.float32))

    @property
    def kinds(self) -> np.ndarray:
        counts = len(self.lines), self.axes.shape[1], self.bend_means.size, len(self.pairs)
        return np.repeat([LINE, COMPONENT, BEND, PRODUCT], counts)

    @property
    def bends(self) -> np.ndarray:
        """The places of the bends among the columns, as bent features by bends."""
        return np.flatnonzero(self.kinds == BEND).reshape(self.bend_means.shape)

    def with_products(self, features: Features, columns: np.ndarray, likelihood: Likelihood) -> "Basis":
        """Add the products of two predictors that the additive fit misses by more than chance would, among so many."""
        lines, owners = columns[: len(self.lines)], features.owners[self.lines]
        residual = likelihood.martingale.astype(np.float32)
        # Observed and expected events both enter the variance, so that one early event in a rare cell is no finding.
        spread = np.maximum(likelihood.expected, (likelihood.expected + likelihood.sets.event) / 2).astype(np.float32)
        squares = lines**2
        z_squared = ((lines * residual) @ lines.T) ** 2 / ((squares * spread) @ squares.T + 1)
        pairs = np.argwhere(owners[:, None] < owners)
        found = z_squared[pairs[:, 0], pairs[:, 1]]
        best = np.argsort(-found, kind="stable")[:MAX_PRODUCTS]
        return self._replace(pairs=self.lines[pairs[best[found[best] > 2 * np.log(len(pairs) + 1) + 3]]])

    def groups(self, features: Features) -> np.ndarray:
        """Columns that share a penalty have one number: a category's levels, a number's bends, all components."""
        beyond = len(features.encoder.predictors)
        bends = np.repeat(beyond + 1 + self.bent, self.bend_means.shape[1])
        labels = np.r_[features.owners[self.lines], np.full(self.axes.shape[1], beyond), bends]
        labels = np.r_[labels, labels.max(initial=0) + 1 + np.arange(len(self.pairs))]
        return np.unique(labels, return_inverse=True)[1]

    def columns(self, values: np.ndarray) -> np.ndarray:
        """Columns by patients, from features by patients."""
        start, count = len(self.lines) + self.axes.shape[1], self.bend_means.shape[1]
        columns = np.empty((start + self.bend_means.size + len(self.pairs), values.shape[1]), np.float32)
        columns[: len(self.lines)] = without_gaps(values[self.lines])
        if self.axes.size:
            columns[len(self.lines) : start] = self.axes.T @ without_gaps(values)
        for place, feature in enumerate(self.bent):
            bends = columns[start + place * count :][:count]
            self._shapes(place).take(_places(values[feature]), axis=1, out=bends, mode="clip")
        if len(self.pairs):
            columns[-len(self.pairs) :] = without_gaps(values[self.pairs].prod(axis=1))
        return columns

    def effects(self, beta: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Features by patients: each one's part in the log hazard ratio, products aside."""
        start = len(self.lines) + self.axes.shape[1]
        slopes = self.axes @ beta[len(self.lines) : start]
        slopes[self.lines] += beta[: len(self.lines)]
        effects = without_gaps(values) * slopes[:, None]
        for place, weights in enumerate(beta[start:][: self.bend_means.size].reshape(self.bend_means.shape)):
            effects[self.bent[place]] += (weights @ self._shapes(place))[_places(values[self.bent[place]])]
        return effects

    def _shapes(self, place: int) -> np.ndarray:
        """One feature's centred bends on the grid, and then zeros for a gap."""
        means = self.bend_means[place]
        shapes = np.zeros((len(means), GRID + 1), np.float32)
        np.subtract(bend_shapes()[: len(means)], means[:, None], out=shapes[:, :GRID])
        return shapes


@cache
def bend_shapes() -> np.ndarray:
    """The smoothest curves of a cubic smoothing spline on a normal variable (Demmler and Reinsch 1975).

    The first is a U. Each is scaled so that one ridge penalty on them all is a penalty on curvature.
    """
    coarse = np.linspace(-FARTHEST, FARTHEST, 129)
    root_density = np.exp(-(coarse**2) / 8)
    root_density /= np.linalg.norm(root_density)
    curvature = np.diff(np.eye(len(coarse)), 2, axis=0) / root_density
    roughness, vectors = (part[..., 2 : 2 + MOST_BENDS] for part in np.linalg.eigh(curvature.T @ curvature))
    shapes = (vectors / root_density[:, None] * np.sqrt(roughness[0] / roughness)).T
    grid = np.linspace(-FARTHEST, FARTHEST, GRID)
    return np.array([np.interp(grid, coarse, shape * np.sign(shape[-1])) for shape in shapes], np.float32)


def _places(values: np.ndarray) -> np.ndarray:
    """The nearest points of the grid; one past its end for a gap."""
    return np.fmin(values * ((GRID - 1) / (2 * FARTHEST)) + GRID / 2, GRID).astype(np.intp)


def standing_out(values: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """The rows whose score test would be a surprise even among so many."""
    z_squared = (values @ residual.astype(np.float32)) ** 2 / (values.var(axis=1) * (residual @ residual) + 1e-12)
    best = np.argsort(-z_squared, kind="stable")[:MAX_STANDING_OUT]
    return np.sort(best[z_squared[best] > 2 * np.log(len(values)) + 3])
