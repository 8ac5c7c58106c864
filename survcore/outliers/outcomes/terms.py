"""The flexible model that outcomes are judged under: an additive Cox model, and any plain interactions."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.regression.additive import AdditiveCoxModel
from survcore.regression.additive_basis import BEND, LINE
from survcore.runtime import Progress, span
from survcore.stats.outcome import Outcome

MOST_INTERACTING = 24
MOST_INTERACTIONS = 6
INTERACTION_Z = 4.0
BEND_EVIDENCE = 4.0  # chi-square: a fainter bend is more likely the pull of the outliers themselves


class Terms(NamedTuple):
    """Patients are in time order. The log hazard ratio is `x` times coefficients yet to be fitted, plus the bends."""

    order: np.ndarray
    outcome: Outcome  # from entry
    x: np.ndarray
    penalty: np.ndarray
    beta: np.ndarray  # a first guess
    expected: np.ndarray  # each patient's cumulative hazard under that guess
    bends: np.ndarray
    held_out_bends: np.ndarray

    @classmethod
    def learn(cls, X: pd.DataFrame, outcome: Outcome, progress: Progress) -> "Terms":
        """With late entry, time runs from entry, and when a patient entered is one more predictor."""
        if outcome.entry is not None:
            X = X.assign(**{max(X.columns, key=len, default="") + " entry": outcome.entry})
        outcome = from_entry(outcome)
        model = AdditiveCoxModel().fit(X, outcome.counting(outcome.event), span(progress, 0, 0.7))
        fit, kinds, columns = model.fit_, model.basis_.kinds, model.matrix(X).T.take(model.order_, axis=1)
        straight, groups = kinds != BEND, model.basis_.groups(model.features_)
        bent = ~straight & (np.bincount(groups, fit.beta**2 / fit.covariance.diagonal())[groups] > BEND_EVIDENCE)
        influence = fit.influence(columns, span(progress, 0.7, 0.9)) if bent.any() else columns
        bends = fit.beta[bent] @ columns[bent]
        own_part = np.einsum("ij,ij->j", columns[bent] - fit.centre[bent, None], influence[bent])
        strongest = np.argsort(-np.abs(fit.beta[kinds == LINE]))[:MOST_INTERACTING]
        products = _interactions(columns[strongest], fit.likelihood.martingale, fit.likelihood.expected)
        none = np.zeros(len(products))
        x, penalty = np.vstack([columns[straight], products]).T.astype(float), np.r_[fit.penalty[straight], none]
        beta, expected = np.r_[fit.beta[straight], none], fit.likelihood.expected
        return cls(model.order_, outcome[model.order_], x, penalty, beta, expected, bends, bends - own_part)


def from_entry(outcome: Outcome) -> Outcome:
    """The same outcomes, with each patient's clock started when they entered."""
    return outcome if outcome.entry is None else Outcome(outcome.time - outcome.entry, outcome.event, outcome.competing)


def _interactions(lines: np.ndarray, residual: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The products of two lines that a score test finds beyond doubt. A few outliers cannot pass its robust form."""
    centred = lines - (lines @ expected / expected.sum())[:, None]
    squares, spread = centred**2, np.maximum(residual**2, expected / 2)
    z = np.triu((centred * residual) @ centred.T / np.sqrt((squares * spread) @ squares.T + 1e-9), 1)
    first, second = np.unravel_index(np.argsort(-np.abs(z), axis=None)[:MOST_INTERACTIONS], z.shape)
    clear = np.abs(z[first, second]) > INTERACTION_Z
    products = centred[first[clear]] * centred[second[clear]]
    return products - products.mean(axis=1, keepdims=True)
