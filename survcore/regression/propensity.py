"""The propensity score p, which is a patient's chance of being treated, and matching on it.

Overlap weights, 1 − p for the treated and p for the others, balance exactly whatever is in an unpenalised logistic
model for p (Li, Morgan and Zaslavsky 2018). So the model holds, all but unpenalised, each predictor and a prognostic
score (Hansen 2008). Splines, steps and products of the predictors have ridge penalties, and so are balanced nearly.
"""

from bisect import bisect
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from survcore.regression.features import Features, without_gaps
from survcore.runtime import checkpoint

# Ridge penalties, for columns of about unit variance.
EXACT, CURVED = 0.1, 2.0
QUARTILES = (-0.67, 0.0, 0.67)  # of an evened feature, which is close to standard normal
MAX_PRODUCTS = 20
PRODUCT_EVIDENCE = 8.0  # chi-squared. It is lenient, since a needless product costs little and a missed one biases
CALIPER = 0.2  # standard deviations of the log odds (Austin 2011)
MAX_STEPS = 30


class Treated(NamedTuple):
    """Who was treated, and each patient's weight."""

    treated: np.ndarray
    weight: np.ndarray

    def log_odds(self, exact: np.ndarray, curves: Sequence[np.ndarray] = ()) -> np.ndarray:
        """Logistic regression by Newton's method, on columns by patients. The `curves` have a ridge penalty."""
        weight = (self.weight / self.weight.mean()).astype(np.float32)
        x = np.vstack([np.ones_like(weight), exact, *curves], dtype=np.float32)
        penalty = np.where(np.arange(len(x)) <= len(exact), EXACT, CURVED)
        beta = np.zeros(len(x))
        log_odds = np.zeros_like(weight)
        for _ in range(MAX_STEPS):
            checkpoint()
            p = expit(log_odds)
            gradient = x @ (weight * (self.treated - p)) - penalty * beta
            scaled = x * np.sqrt(weight * p * (1 - p))
            step = np.linalg.solve(scaled @ scaled.T + np.diag(penalty), gradient)
            beta += step
            log_odds = beta.astype(np.float32) @ x
            if step @ gradient < 0.01:
                break
        return log_odds.astype(float).clip(-30, 30)

    def flexible_log_odds(
        self, lines: np.ndarray, prognosis: np.ndarray, features: Features, values: np.ndarray
    ) -> np.ndarray:
        """The model with `lines` and the `features`, a spline and a step for each number, and the clearest products."""
        values = without_gaps(values)
        numbers = values[features.graded]
        exact = np.vstack([lines, values])
        p = expit(self.log_odds(exact)).astype(np.float32)
        residual = self.treated - p

        # A number's step is where the running sums of what lines miss, of treatment and of prognosis, are both large.
        missed = prognosis - np.linalg.lstsq(values.T, prognosis)[0] @ values
        order = np.argsort(numbers)
        strength = residual[order].cumsum(axis=1) * (missed - missed.mean())[order].cumsum(axis=1)
        cuts = np.take_along_axis(np.sort(numbers), abs(strength).argmax(axis=1, keepdims=True), axis=1)
        steps = 2 * (numbers > cuts)

        # A product is of two predictors, each as it is or as a step at a quartile. It is chosen by its score test.
        factors = np.vstack([values, *(2 * (numbers > cut) for cut in QUARTILES)], dtype=np.float32)
        factors -= factors.mean(axis=1, keepdims=True)
        owners = np.r_[features.owners, np.tile(features.owners[features.graded], len(QUARTILES))]
        squares = factors**2 * np.sqrt(p * (1 - p))
        evidence = ((factors * residual) @ factors.T) ** 2 / (squares @ squares.T + 1) * (owners[:, None] < owners)
        least = max(PRODUCT_EVIDENCE, np.sort(evidence, axis=None)[-MAX_PRODUCTS - 1 :][0])
        first, second = np.nonzero(evidence > least)

        return self.log_odds(exact, [abs(numbers), numbers**2 / 2, steps, factors[first] * factors[second]])

    def overlap_weights(self, log_odds: np.ndarray) -> np.ndarray:
        return self.weight * expit(np.where(self.treated, -log_odds, log_odds))

    def matched(self, log_odds: np.ndarray) -> np.ndarray:
        """Who is in a pair of nearest neighbours within a caliper, as R's MatchIt makes them.

        The patients of the smaller arm choose in turn, from the most typical of that arm. Nobody is chosen twice.
        """
        choosing = self.treated if self.treated.mean() <= 0.5 else ~self.treated
        distance = (log_odds if choosing is self.treated else -log_odds) / (log_odds.std() or 1)
        order = np.argsort(distance, kind="stable")
        free = order[~choosing[order]].tolist()
        matched = np.zeros(len(distance), bool)
        for row in order[choosing[order]][::-1]:
            place = bisect(free, distance[row], key=distance.item)
            neighbours = range(max(place - 1, 0), min(place + 1, len(free)))
            gap, nearest = min((abs(distance[free[each]] - distance[row]), each) for each in neighbours)
            if gap <= CALIPER:
                matched[row] = matched[free.pop(nearest)] = True
        return matched
