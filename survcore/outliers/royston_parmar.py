"""A proportional-hazards model with a smooth baseline, which gives every time a density.

As in Royston and Parmar's models, the log cumulative hazard is a spline in log time, here of straight pieces.
A penalty on its changes of slope draws it towards a Weibull model where events are few.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.regression.additive import LINE, SPLINE, AdditiveCoxModel, strongest
from survcore.stats.arrays import gram
from survcore.stats.outcome import Outcome

MAX_PIECES = 6
EVENTS_PER_PIECE = 20
SLOPE_CHANGE = 0.2  # the prior deviation of a change of slope, relative to the slope
MAX_LOG_HAZARD = 30.0
BEYOND_ANY_TIME = 1000.0  # as a logarithm
MAX_LEVERAGE = 0.75
MOST_INTERACTING = 24
MOST_INTERACTIONS = 6
INTERACTION_Z = 4.0
SPLINE_EVIDENCE = 4.0  # chi-square: a fainter spline is more likely the pull of the outliers themselves


class Observed(NamedTuple):
    log_time: np.ndarray
    happened: np.ndarray
    x: np.ndarray
    weight: np.ndarray
    offset: np.ndarray | float = 0.0  # a part of the log hazard ratio that is already known


@dataclass(frozen=True)
class SmoothHazard:
    knots: np.ndarray  # log times; the first and last are infinite
    origin: float
    level: float  # the log cumulative hazard at the origin
    slopes: np.ndarray
    beta: np.ndarray

    @classmethod
    def guess(cls, log_time: np.ndarray, happened: np.ndarray, beta: np.ndarray) -> "SmoothHazard":
        """A Weibull model with about the right middle and spread."""
        own = log_time[happened] if happened.any() else log_time
        pieces = int(np.clip(happened.sum() // EVENTS_PER_PIECE, 2, MAX_PIECES))
        knots = np.unique(np.quantile(own, np.linspace(0.1, 0.9, pieces - 1) if pieces > 2 else 0.5))
        low, middle, high = np.quantile(log_time, [0.2, 0.5, 0.8])
        slopes = np.full(len(knots) + 1, 1 / np.clip((high - low) / 2, 0.5, 4))
        return cls(np.r_[-np.inf, knots, np.inf], middle, np.log((happened.mean() + 0.001) / 2), slopes, beta)

    def baseline(self, log_time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At a risk of zero, the logarithms of the cumulative hazard and of the hazard per unit of log time."""
        corners = self.knots.clip(-BEYOND_ANY_TIME, BEYOND_ANY_TIME)
        cumulative = np.interp(log_time, corners, self.level + self.basis(corners) @ self.slopes)
        return cumulative, cumulative + np.log(self.slopes)[self.piece(log_time)]

    def improve(self, data: Observed, penalty: np.ndarray) -> "SmoothHazard":
        """One Newton step on the weighted likelihood, with the ridge `penalty` on the coefficients of `data.x`."""
        theta, objective, _, gradient, information = self._likelihood(data, penalty)
        step = np.linalg.lstsq(information, gradient, rcond=1e-14)[0]
        value = objective(theta)
        for length in 0.5 ** np.arange(20):
            trial = theta + length * step
            (level,), slopes, beta = np.split(trial, [1, 1 + len(self.slopes)])
            if (slopes > 0).all() and objective(trial) >= value:
                return replace(self, level=level, slopes=slopes, beta=beta)
        return self

    def leave_out(self, data: Observed, penalty: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far each patient moved their own log hazard ratio, by one Newton step without them; and its variance."""
        *_, expected, _, information = self._likelihood(data, penalty)
        size = 1 + len(self.slopes)
        covariance = np.linalg.pinv(information, hermitian=True)[size:, size:]
        centred = data.x - expected @ data.x / expected.sum()
        variance = np.einsum("ij,ij->i", centred @ covariance, centred).clip(0)
        variance /= 1 - np.minimum(variance * expected, MAX_LEVERAGE)
        return variance * (data.weight * data.happened - expected), variance

    def piece(self, log_time: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.knots[1:-1], log_time)

    def basis(self, log_time: np.ndarray) -> np.ndarray:
        """How much of each piece lies between the origin and each time."""
        low, high = self.knots[:-1], self.knots[1:]
        return np.clip(log_time[:, None], low, high) - np.clip(self.origin, low, high)

    def _likelihood(self, data: Observed, penalty: np.ndarray) -> tuple:
        """The penalised log likelihood around this model, whose level, slopes and coefficients are θ.

        It gives θ; the function of θ; each patient's weighted cumulative hazard; the gradient; and the information.
        """
        size = len(self.slopes)
        slopes = slice(1, 1 + size)
        theta = np.r_[self.level, self.slopes, self.beta]
        design = np.column_stack([np.ones(len(data.x)), self.basis(data.log_time), data.x])
        events = data.weight * data.happened
        # Half an event in each piece, against a small pull downwards, keeps its slope positive and finite.
        in_piece = np.bincount(self.piece(data.log_time), events, size) + 0.5
        linear = events @ design
        linear[slopes] -= 0.5
        ridge = np.diag(np.r_[0.01, np.zeros(size), penalty])
        changes = np.diff(np.eye(size), axis=0) / (SLOPE_CHANGE * (self.slopes[1:] + self.slopes[:-1]) / 2)[:, None]
        ridge[slopes, slopes] = changes.T @ changes

        def hazards(at: np.ndarray) -> np.ndarray:
            return data.weight * capped_exp(design @ at + data.offset)

        def objective(at: np.ndarray) -> float:
            return linear @ at + in_piece @ np.log(at[slopes]) - hazards(at).sum() - at @ ridge @ at / 2

        expected = hazards(theta)
        gradient = linear - expected @ design - ridge @ theta
        gradient[slopes] += in_piece / self.slopes
        information = gram(design, expected) + ridge
        information[slopes, slopes] += np.diag(in_piece / self.slopes**2)
        return theta, objective, expected, gradient, information


class Terms(NamedTuple):
    """Patients are in time order. The log hazard ratio is `x` times coefficients yet to be fitted, plus `splines`."""

    order: np.ndarray
    outcome: Outcome  # from entry
    x: np.ndarray
    penalty: np.ndarray
    beta: np.ndarray  # a first guess
    expected: np.ndarray  # each patient's cumulative hazard under that guess
    splines: np.ndarray
    held_out_splines: np.ndarray

    @classmethod
    def learn(cls, X: pd.DataFrame, outcome: Outcome) -> "Terms":
        """With late entry, time runs from entry, and when a patient entered is one more predictor."""
        if outcome.entry is not None:
            X = X.assign(**{max(X.columns, key=len, default="") + " entry": outcome.entry})
        outcome = from_entry(outcome)
        model = AdditiveCoxModel().fit(X, outcome.counting(outcome.event))
        fit, kinds, columns = model.fit_, model.basis_.kinds, model.matrix(X).T.take(model.order_, axis=1)
        straight, groups = kinds != SPLINE, model.basis_.groups(model.features_)
        curved = ~straight & (np.bincount(groups, fit.beta**2 / fit.covariance.diagonal())[groups] > SPLINE_EVIDENCE)
        influence = fit.influence(columns) if curved.any() else columns
        splines = fit.beta[curved] @ columns[curved]
        own_part = np.einsum("ij,ij->j", columns[curved] - fit.centre[curved, None], influence[curved])
        largest = np.argsort(-np.abs(fit.beta[kinds == LINE]))[:MOST_INTERACTING]
        products = _interactions(columns[largest], fit.likelihood.martingale, fit.likelihood.expected)
        none = np.zeros(len(products))
        x, penalty = np.vstack([columns[straight], products]).T.astype(float), np.r_[fit.penalty[straight], none]
        beta, expected = np.r_[fit.beta[straight], none], fit.likelihood.expected
        return cls(model.order_, outcome[model.order_], x, penalty, beta, expected, splines, splines - own_part)


def capped_exp(values: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(values, MAX_LOG_HAZARD))


def from_entry(outcome: Outcome) -> Outcome:
    """The same outcomes, with each patient's clock started when they entered."""
    return outcome if outcome.entry is None else Outcome(outcome.time - outcome.entry, outcome.event, outcome.competing)


def _interactions(lines: np.ndarray, residual: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The products of two lines that a score test finds beyond doubt. A few outliers cannot pass its robust form."""
    centred = lines - (lines @ expected / expected.sum())[:, None]
    squares, spread = centred**2, np.maximum(residual**2, expected / 2)
    z = np.triu((centred * residual) @ centred.T / np.sqrt((squares * spread) @ squares.T + 1e-9), 1)
    first, second = np.unravel_index(strongest(np.abs(z).ravel(), MOST_INTERACTIONS, INTERACTION_Z), z.shape)
    products = centred[first] * centred[second]
    return products - products.mean(axis=1, keepdims=True)
