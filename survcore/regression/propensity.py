"""The propensity score p, which is a patient's chance of being treated, and matching on it.

Overlap weights, 1 − p for the treated and p for the others, balance exactly whatever is in an unpenalised logistic
model for p (Li, Morgan and Zaslavsky 2018). So the model holds, all but unpenalised, each predictor and a prognostic
score (Hansen 2008). Splines, steps and products of the predictors have ridge penalties, and so are balanced nearly.
"""

from bisect import bisect
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from survcore.regression.features import Features, without_gaps
from survcore.runtime import Progress

# Ridge penalties, for columns of about unit variance.
EXACT, CURVED, STEPPED = 0.1, 2.0, 20.0
QUARTILES = (-0.67, 0.0, 0.67)  # of an evened feature, which is close to standard normal
MAX_PRODUCTS = 20
PRODUCT_EVIDENCE = 8.0  # chi-squared. It is lenient, since a needless product costs little and a missed one biases
CALIPER = 0.2  # standard deviations of the log odds (Austin 2011)
MAX_STEPS = 30


class Treated(NamedTuple):
    """Who was treated, and each patient's weight."""

    treated: np.ndarray
    weight: np.ndarray

    def log_odds(self, blocks: list[tuple[np.ndarray, float]], progress: Progress) -> np.ndarray:
        """Ridge logistic regression by Newton's method. Each block is columns by patients, with its penalty."""
        weight = (self.weight / self.weight.mean()).astype(np.float32)
        x = np.vstack([np.ones_like(weight), *(columns for columns, _ in blocks)], dtype=np.float32)
        penalty = np.repeat([EXACT, *(penalty for _, penalty in blocks)], [1, *(len(columns) for columns, _ in blocks)])
        beta = np.zeros(len(x))
        log_odds = np.zeros_like(weight)
        for _ in range(MAX_STEPS):
            progress(0)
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
        self, lines: np.ndarray, features: Features, values: np.ndarray, progress: Progress
    ) -> np.ndarray:
        """The model with `lines`, a spline and steps for each number among the `features`, and the clearest products.

        A product is of two predictors, each taken as it is or as a step. It is chosen by its score test.
        """
        values = without_gaps(values)
        numbers = values[features.graded]
        steps = 2 * np.vstack([numbers > cut for cut in QUARTILES], dtype=np.float32)
        blocks = [(np.vstack([lines, values]), EXACT)]
        p = expit(self.log_odds(blocks, progress)).astype(np.float32)

        factors = np.vstack([values, steps])
        factors -= factors.mean(axis=1, keepdims=True)
        owners = np.r_[features.owners, np.tile(features.owners[features.graded], len(QUARTILES))]
        score = (factors * (self.treated - p)) @ factors.T
        squares = factors**2 * np.sqrt(p * (1 - p))
        evidence = np.where(owners[:, None] < owners, score**2 / (squares @ squares.T + 1), 0)
        least = max(PRODUCT_EVIDENCE, np.sort(evidence, axis=None)[-MAX_PRODUCTS - 1 :][0])
        first, second = np.nonzero(evidence > least)
        curves = np.vstack([abs(numbers), numbers**2 / 2, factors[first] * factors[second]])
        return self.log_odds([*blocks, (curves, CURVED), (factors[len(values) :], STEPPED)], progress)

    def overlap_weights(self, log_odds: np.ndarray) -> np.ndarray:
        return self.weight * expit(np.where(self.treated, -log_odds, log_odds))

    def matched_pairs(self, log_odds: np.ndarray) -> np.ndarray:
        """A number for each pair, and −1 for those left over: nearest neighbours within a caliper, as in R's MatchIt.

        The patients of the smaller arm choose in turn, from the most typical of that arm. Nobody is chosen twice.
        """
        choosing = self.treated if self.treated.mean() <= 0.5 else ~self.treated
        distance = (log_odds if choosing is self.treated else -log_odds) / (log_odds.std() or 1)
        order = np.argsort(distance, kind="stable")
        free = order[~choosing[order]].tolist()
        pairs = np.full(len(distance), -1)
        for row in order[choosing[order]][::-1]:
            place = bisect(free, distance[row], key=distance.item)
            neighbours = range(max(place - 1, 0), min(place + 1, len(free)))
            gap, nearest = min((abs(distance[free[each]] - distance[row]), each) for each in neighbours)
            if gap <= CALIPER:
                pairs[row] = pairs[free.pop(nearest)] = row
        return pairs
