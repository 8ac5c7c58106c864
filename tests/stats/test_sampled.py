"""Curves and tests with weights and clusters. In R, g and p are as in tests/describe/samples.py, and then

g$w <- 1 + (seq_len(nrow(g)) - 1) %% 5; g$c <- (seq_len(nrow(g)) - 1) %% 97, and the same for p.
"""

import numpy as np
import pytest

from survcore.describe.groups import compare, members_of
from survcore.stats.kaplan_meier import cumulative_incidence, kaplan_meier, outcome_band
from survcore.stats.outcome import Outcome
from tests.describe.samples import breast, liver


def sampled(cohort, weights=True, cluster=True):
    rows = np.arange(len(cohort))
    return cohort.outcome.sampled(1 + rows % 5 if weights else None, rows % 97 if cluster else None)


def test_limits_equal_r():
    # survfit(Surv(time, event) ~ 1, g, weights = w, robust = TRUE, conf.type = "log-log")
    band = outcome_band(sampled(breast(), cluster=False))
    np.testing.assert_allclose(band.at(1826), [0.4943417818, 0.4434250597, 0.5431559744])
    # survfit(Surv(entry, time, event) ~ 1, g, weights = w, cluster = c, conf.type = "log-log")
    band = outcome_band(sampled(breast(late=True)))
    np.testing.assert_allclose(band.at(1826), [0.3929310044, 0.3506186053, 0.4349291183])
    # survfit(Surv(time, factor(cause)) ~ 1, p, weights = w, cluster = c, conf.type = "log-log")
    np.testing.assert_allclose(1 - outcome_band(sampled(liver())).at(3000), [0.4086895554, 0.4716353689, 0.3446057558])


@pytest.mark.parametrize("options", [{}, {"area_until": 9.0}, {"repeated": True}])
def test_the_sweep_gives_the_derivatives_in_each_clusters_weight(options):
    rng, n = np.random.default_rng(0), 150
    entry, kind = rng.integers(3, size=n) * 1.0, rng.integers(3, size=n)
    outcome = Outcome(
        entry + rng.integers(1, 7, n), kind == 1, kind == 2, entry, rng.uniform(1, 4, n), np.arange(n) % 60
    )
    found = cumulative_incidence(outcome, **options)
    nudged = [outcome.sampled(outcome.weights * (1 + 1e-7 * (outcome.cluster == each))) for each in range(60)]
    slopes = np.array([found.curve.survival - cumulative_incidence(each, **options).curve.survival for each in nudged])
    np.testing.assert_allclose(found.error, np.linalg.norm(slopes * 1e7, axis=0), 1e-4)
    np.testing.assert_allclose(found.influence, slopes[:, -1] * 1e7, atol=1e-5)


def test_whole_weights_give_the_curve_of_repeated_rows_and_their_scale_is_nothing():
    outcome = sampled(liver(late=True), cluster=False)
    repeated = liver(late=True).outcome[np.arange(len(outcome)).repeat(outcome.weights.astype(int))]
    np.testing.assert_allclose(kaplan_meier(outcome), kaplan_meier(repeated), atol=1e-12)
    times, smaller = np.arange(0, 4800, 50), outcome.sampled(outcome.weights / 1000)
    np.testing.assert_allclose(outcome_band(outcome).at(times), outcome_band(smaller).at(times), atol=1e-9)


def test_robust_tests_equal_r():
    # coxph(Surv(entry, time, event) ~ grade, g, weights = w, cluster = c)$rscore
    cohort = breast(late=True)
    test = compare("grade", sampled(cohort), members_of(cohort.X["grade"].array)).test
    assert test[:2] == (pytest.approx(19.42891358), 2)
    # coxph(Surv(a, b, cause == 1) ~ sex, d, weights = w, cluster = c, ties = "breslow")$rscore, where d is p and, for
    # each transplant and later time of death u, a row at u with w = G(u-) / G(time-) from that sex's censoring curve
    cohort = liver()
    test = compare("sex", sampled(cohort, weights=False), members_of(cohort.X["sex"].array)).test
    assert test.chi_squared == pytest.approx(2.250283218)


def test_limits_hold_with_six_centres():
    rng, centre, held = np.random.default_rng(0), np.arange(240) % 6, []
    for _ in range(150):
        time = rng.exponential(1 / rng.gamma(4, 0.25, 6)[centre])
        _, lower, upper = outcome_band(Outcome(time, time > 0, cluster=centre)).at(0.7)
        held.append(lower < (1 + 0.7 / 4) ** -4 < upper)
    assert np.mean(held) > 0.92
