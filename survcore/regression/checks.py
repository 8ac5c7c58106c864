"""Tests of a fitted model: which predictors matter, and whether effects are straight and hazards proportional."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from survcore.regression.design import Spline
from survcore.regression.estimates import COLLINEAR, INFINITE, Estimates, Sample, drop_statistic
from survcore.regression.imputation import FEWEST_IMPUTATIONS
from survcore.runtime import InputError, checkpoint, in_steps
from survcore.stats.cox import CoxFit, ProportionalHazardsTest
from survcore.stats.logrank import score_test

NOTABLE_BEND = 0.05  # the root mean square distance of the log ratio from its line; a huge cohort detects less
CHECKED_IMPUTATIONS = 15
MAX_REFITS = 20
NOTABLE_CHANGE = 0.1  # in a scaled coefficient; a huge cohort detects less, such as what imputation leaves
WELL_KNOWN = 0.1  # below this standard error of a scaled coefficient, Wald's test can be trusted


def linearity_tests(fit: CoxFit, numbers: dict[str, int]) -> pd.Series:
    """The p for adding spline terms to each of these columns of the fit; 1 where the bend is too slight to matter."""
    likelihood, tests = fit.likelihood, {}
    means = likelihood.means(fit.x)
    for name, column in numbers.items():
        checkpoint()
        values = fit.x[:, column]
        try:
            terms = Spline.of(values).basis(values)[:, :-1]  # the line stands for the last
        except InputError:  # too few of its values differ
            continue
        term_means = likelihood.means(terms)
        cross = (terms.T * likelihood.expected) @ fit.x - term_means.T @ means
        variance = likelihood.information(terms, term_means) - cross @ fit.covariance @ cross.T
        test = score_test(likelihood.martingale @ terms, variance)
        tests[name] = test.p if test.chi_squared > NOTABLE_BEND**2 * len(means) else 1.0
    return pd.Series(tests, dtype=float)


class Checks:
    """Gathered from the fits to the first few imputations."""

    def __init__(self, sample: Sample) -> None:
        self._design = design = sample.design
        self._columns = {name: design.involving(name) for name in design.encoder.names}
        self._wanted = CHECKED_IMPUTATIONS if sample.x.size < 2e5 else FEWEST_IMPUTATIONS
        self._ph_tests: list[ProportionalHazardsTest] = []

    def __call__(self, fit: CoxFit, kept: np.ndarray) -> None:
        if not self._ph_tests:
            self._first, self._kept = fit, kept
        if len(self._ph_tests) < self._wanted:
            self._ph_tests.append(ProportionalHazardsTest.of(fit))

    def proportionality(self, found: Estimates) -> tuple[dict[str, float], float, list[str]]:
        """Each predictor's p, the global p, and those that clearly fail; if only all together do, the likeliest."""
        test, sound = ProportionalHazardsTest.pooled(self._ph_tests), found.reasons[self._kept] == ""
        masks = {name: self._mask(columns) & sound for name, columns in self._columns.items()}
        cautious = pd.Series({name: test.cautious_p_value(mask) for name, mask in masks.items()}).dropna()
        changing = beyond_chance(cautious)
        if not changing and len(cautious) and test.cautious_p_value(sound) < 0.05:
            changing = [cautious.idxmin()]
        # About how far each coefficient moves from the first event to the last.
        errors = np.sqrt(np.diag(found.within)[self._kept])
        moves = np.sqrt(12) * errors * np.abs(test.score) / np.sqrt(np.diag(test.variance).clip(1e-12))
        changing = [name for name in changing if moves[masks[name]].max() > NOTABLE_CHANGE]
        each = {name: test.p_value(mask) for name, mask in masks.items()}
        return each, test.p_value(sound), changing

    def predictor_tests(self, found: Estimates) -> pd.Series:
        """Each predictor's p, for all its columns together; and then each interaction's.

        Wald's test fails when a group has no events, and is too eager when a group is small. There the likelihood
        ratio replaces it, or must agree.
        """
        tested = self._design.columns | self._columns
        fitted = {name: columns[found.reasons[columns] != COLLINEAR] for name, columns in tested.items()}
        tests = pd.Series({name: found.wald(columns) for name, columns in fitted.items()}, dtype=float)
        separated = [name for name, columns in fitted.items() if (found.reasons[columns] == INFINITE).any()]
        errors = np.sqrt(np.diag(found.within))
        doubtful = [name for name in tests[tests < 0.05].sort_values().index if errors[fitted[name]].max() > WELL_KNOWN]
        refitted = [*separated, *doubtful][:MAX_REFITS] if self._first.converged else []
        for name in in_steps(refitted):
            tests[name] = np.fmax(tests[name], self._likelihood_ratio(fitted[name]))
        return tests

    def linearity(self, found: Estimates, numbers: Sequence[str]) -> pd.Series:
        """For each of these numbers that has a ratio, the p of a curve against its straight line."""
        fitted = [name for name in numbers if not found.reason(self._columns[name])]
        places = {name: int(self._mask(self._design.columns[name]).argmax()) for name in fitted}
        return linearity_tests(self._first, places) if places else pd.Series(dtype=float)

    def overall_test(self, found: Estimates) -> float:
        """The p of all predictors together."""
        columns = np.flatnonzero(self._kept)
        return float(np.fmax(self._likelihood_ratio(columns), found.wald(columns)))

    def _likelihood_ratio(self, columns: np.ndarray) -> float:
        """Its p, or NaN with weights or clusters, under which the test does not hold."""
        fit = self._first
        if fit.sets.outcome.is_sampled or not len(columns):
            return np.nan
        # With few events for each coefficient, the statistic runs high by about one over this.
        allowance = 1 - (len(fit.beta) - 1) / fit.sets.event.sum()
        return chdtrc(len(columns), drop_statistic(fit, self._mask(columns)) * allowance)

    def _mask(self, columns: np.ndarray) -> np.ndarray:
        return np.isin(np.flatnonzero(self._kept), columns)


def q_values(p: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's. scipy.stats has them, but takes longer to import than a cohort takes to rank."""
    falling = np.argsort(-p)
    return np.minimum.accumulate(p[falling] * len(p) / np.arange(len(p), 0, -1))[np.argsort(falling)]


def beyond_chance(p: pd.Series, level: float = 0.05) -> list[str]:
    """The names whose p is under `level` after Holm's correction for their number, from the clearest."""
    ordered = p.dropna().sort_values(kind="stable")
    passed = ordered.to_numpy() * np.arange(len(ordered), 0, -1) < level
    return ordered.index[np.logical_and.accumulate(passed)].tolist()
