"""Score tests of whether each number's effect is a straight line."""

from contextlib import suppress

import numpy as np
import pandas as pd

from survcore.regression.splines import Spline
from survcore.runtime import InputError, Progress
from survcore.stats.chunks import chunks
from survcore.stats.cox import CoxFit
from survcore.stats.proportional_hazards import score_test

NOTABLE_BEND = 0.05  # the root mean square distance of the log ratio from its line; a huge cohort detects less


def linearity_tests(fit: CoxFit, numbers: dict[str, int], progress: Progress) -> pd.Series:
    """The p for adding spline terms to each of these columns of the fit; 1 where the bend is too slight to matter."""
    likelihood, tests, names = fit.likelihood, {}, list(numbers)
    means = likelihood.means(fit.x)
    for part in chunks(len(names), 2 * len(fit.x), progress):
        splines = {}
        for name in names[part]:
            values = fit.x[:, numbers[name]]
            with suppress(InputError):  # too few of its values differ
                splines[name] = Spline.of(pd.Series(values)).basis(values)[:, :-1]  # the line stands for the last
        if not splines:
            continue
        terms = np.asfortranarray(np.hstack(list(splines.values())))
        owners = np.repeat(list(splines), [each.shape[1] for each in splines.values()])
        term_means = likelihood.means(terms)
        cross = (terms.T * likelihood.expected) @ fit.x - term_means.T @ means
        variance = likelihood.information(terms, term_means) - cross @ fit.covariance @ cross.T
        score = likelihood.martingale @ terms
        for name in splines:
            own = owners == name
            test = score_test(score[own], variance[np.ix_(own, own)])
            tests[name] = test.p if test.chi_squared > NOTABLE_BEND**2 * len(means) else 1.0
    return pd.Series(tests, dtype=float)
