"""Score tests of whether each number's effect is a straight line."""

import pandas as pd

from survcore.regression.splines import Spline
from survcore.runtime import InputError, Progress
from survcore.stats.cox import CoxFit
from survcore.stats.rank_tests import score_test

NOTABLE_BEND = 0.05  # the root mean square distance of the log ratio from its line; a huge cohort detects less


def linearity_tests(fit: CoxFit, numbers: dict[str, int], progress: Progress) -> pd.Series:
    """The p for adding spline terms to each of these columns of the fit; 1 where the bend is too slight to matter."""
    likelihood, tests = fit.likelihood, {}
    means = likelihood.means(fit.x)
    for name, column in numbers.items():
        progress(0)
        values = fit.x[:, column]
        try:
            terms = Spline.of(pd.Series(values)).basis(values)[:, :-1]  # the line stands for the last
        except InputError:  # too few of its values differ
            continue
        term_means = likelihood.means(terms)
        cross = (terms.T * likelihood.expected) @ fit.x - term_means.T @ means
        variance = likelihood.information(terms, term_means) - cross @ fit.covariance @ cross.T
        test = score_test(likelihood.martingale @ terms, variance)
        tests[name] = test.p if test.chi_squared > NOTABLE_BEND**2 * len(means) else 1.0
    return pd.Series(tests, dtype=float)
