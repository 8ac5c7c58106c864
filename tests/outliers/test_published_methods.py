import numpy as np
import pandas as pd
import pytest

import survcore
from survcore.importer.samples import SAMPLES
from survcore.outliers.published import other_methods
from survcore.regression import cox_model
from survcore.stats.outcome import outcome
from tests.outliers import naive


def test_residuals_equal_r_on_tied_times():
    # d <- read.csv("sample_data/whas500.csv"); fit <- coxph(Surv(d[[2]], d[[3]] == "Dead") ~ ., d[-(1:3)])
    # cbind(resid(fit), resid(fit, "deviance"), sqrt(rowSums(resid(fit, "dfbetas")^2)))[c(1, 4, 6, 70), ]
    expected = [
        [-1.45406591, -1.7053245, 0.31286692],
        [0.80061169, 1.2742758, 0.18884050],
        [0.99295349, 2.8150557, 0.47742721],
        [0.99410348, 2.8772520, 0.37289463],
    ]
    data = pd.read_csv(SAMPLES["whas500"].path)
    table = survcore.find_outliers(data.iloc[:, 3:], outcome(data.iloc[:, 1], data["Status"] == "Dead"), 10).table
    np.testing.assert_allclose(table.loc[[0, 3, 5, 69], ["martingale", "deviance", "dfbeta"]], expected, atol=1e-6)


@pytest.mark.parametrize(("ties", "late"), [(False, False), (True, False), (True, True)])
def test_likelihood_displacement_is_that_of_literal_refits(ties, late):
    X, y = naive.make_cohort(50, 2, ties=ties, late=late)
    x = X.to_numpy()
    expected = [2 * (naive.cox(np.delete(x, row, 0), np.delete(y, row))[1] - naive.cox(x, y)[1]) for row in range(50)]
    np.testing.assert_allclose(survcore.find_outliers(X, y, 10).table["likelihood_displacement"], expected, atol=1e-6)


@pytest.mark.parametrize(("ties", "late"), [(False, False), (True, False), (True, True)])
def test_approximate_displacement_is_close_to_exact(ties, late, monkeypatch):
    X, y = naive.make_cohort(1200, ties=ties, late=late)
    approximate = survcore.find_outliers(X, y, 10)
    assert "approximation" in approximate.notes[-1]
    monkeypatch.setattr(other_methods, "EXACT_DISPLACEMENT", 1200)
    exact = survcore.find_outliers(X, y, 10)
    np.testing.assert_allclose(*(found.table["likelihood_displacement"] for found in (approximate, exact)), atol=0.05)


@pytest.mark.parametrize("seed", range(5))
def test_one_step_deletion_is_the_literal_search(seed):
    X, y = naive.make_cohort(36, 2, seed, ties=seed % 3 == 0, late=seed > 2)
    expected = naive.one_step_deletion(X.to_numpy(), y, 3)
    assert survcore.one_step_deletion(X, y, 3) == expected
    assert survcore.find_outliers(X, y, 10).table["osd_rank"][expected].tolist() == [1, 2, 3]


@pytest.mark.parametrize("sample", ["gbsg2", "whas500", "pbc"])
def test_the_shortlist_finds_what_the_full_search_finds(sample):
    cohort = survcore.load_sample(sample)
    assert len(cohort) <= other_methods.EXHAUSTIVE
    found = survcore.find_outliers(cohort.X, cohort.y, 10)
    assert "shortlist" in found.notes[-1]
    assert found.table["osd_rank"].dropna().sort_values().index.tolist() == survcore.one_step_deletion(
        cohort.X, cohort.y, 10
    )


def test_deletion_stops_before_the_last_comparable_pair():
    X, y = naive.make_cohort(8, 1)
    assert len(survcore.one_step_deletion(X, y, 8)) == 6
    with pytest.raises(survcore.InputError, match="from 0 to 8"):
        survcore.one_step_deletion(X, y, 9)


def test_residuals_and_c_equal_r_with_late_entry(monkeypatch):
    monkeypatch.setattr(cox_model, "EVENTS_PER_COEFFICIENT", 1)  # no penalty, as in R
    # fit <- coxph(Surv(entry, time, event) ~ x); concordance(fit)
    # cbind(resid(fit), resid(fit, "deviance"), abs(resid(fit, "dfbetas")))[c(1, 4, 6, 11), ]
    expected = [
        [0.4436782, 0.5342850, 0.1179659],
        [-0.4472967, -0.9458294, 0.1514869],
        [-0.5498234, -0.4726148, 0.2127976],
        [-0.3134087, -0.2855972, 0.1316000],
    ]
    entry, time = [0, 0, 1, 2, 0, 3, 4, 2, 5, 0, 6, 1], [2, 3, 3, 5, 5, 6, 7, 8, 8, 9, 10, 4]
    event, x = [1, 1, 1, 0, 1, 1, 0, 1, 1, 0, 1, 1], [3, 1, 2, 0, -1, 2, 1, 0, 1, -2, -1, 0]
    found = survcore.find_outliers(pd.DataFrame({"x": x}), outcome(time, event, entry=entry), 10)
    np.testing.assert_allclose(
        found.table.loc[[0, 3, 5, 10], ["martingale", "deviance", "dfbeta"]], expected, atol=1e-6
    )
    assert found.dbht.concordance == pytest.approx(0.8181818)
