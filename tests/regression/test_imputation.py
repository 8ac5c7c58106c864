import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from survcore import hazard_ratios, outcome
from survcore.importer.samples import SAMPLES
from survcore.regression.estimates import Estimates
from tests.cohorts import clinical


def confounded(kind, n=6000):
    """The treatment does nothing, sicker patients get it, and severity is lost more often in survivors."""
    rng = np.random.default_rng(0)
    severity = rng.normal(size=n)
    X = pd.DataFrame({"treated": rng.random(n) < 1 / (1 + np.exp(-1.2 * severity)), "severity": severity})
    if kind == "category":
        codes = np.digitize(severity, [-0.7, 0, 0.8])
        X["severity"], severity = np.array(list("cadb"))[codes], codes - 1.5
    if kind == "several":
        X["marker"] = severity + rng.normal(size=n)
    failure, dropout = rng.exponential(np.exp(-0.8 * severity)), rng.uniform(0.3, 4, n)
    other = rng.exponential(2 * np.exp(0.5 * severity)) if kind == "competing" else np.full(n, np.inf)
    entry = rng.exponential(0.3, n) if kind == "entry" else np.zeros(n)
    time = np.minimum.reduce([failure, other, entry + dropout])
    y = outcome(time, time == failure, time == other if kind == "competing" else None, entry if entry.any() else None)
    for name in X.columns[1:]:
        X[name] = X[name].mask(rng.random(n) < np.where(y["event"], 0.25, 0.5))
    return X[time > entry], y[time > entry]


@pytest.mark.parametrize("kind", ["number", "category", "several", "competing", "entry"])
def test_a_useless_treatment_stays_useless_when_its_confounder_has_gaps(kind):
    X, y = confounded(kind)
    found = hazard_ratios(X, y)
    assert found.n_patients == len(y)
    assert found.table["lower"][0] < 1 < found.table["upper"][0]
    assert "multiple imputation" in found.notes[0]
    assert found.unadjusted()["lower"][0] > 1.4


def test_the_lung_sample_agrees_with_mice():
    # d has the predictors, time, event and H = nelsonaalen(d, time, event); time predicts nothing.
    # pool(with(mice(d, m = 100), coxph(Surv(time, event) ~ . - H)))
    beta = [1.21935e-02, 0.591866, 0.606527, 1.45105e-02, -1.25227e-02, 4.16288e-05, -1.07844e-02]
    error = np.array([9.57296e-03, 0.172769, 0.186501, 9.51407e-03, 7.05728e-03, 2.31419e-04, 6.82926e-03])
    table = pd.read_csv(SAMPLES["lung"].path)
    found = hazard_ratios(table.iloc[:, 3:], outcome(table.iloc[:, 1], table.iloc[:, 2] == "Dead")).coefficients
    assert np.abs((found["coefficient"] - beta) / error).max() < 0.3
    assert_allclose(found["se"], error, 0.1)


def test_rubins_rules_on_paper():
    # Five fits with a mean variance of 0.04, whose estimates vary by 0.01: the total is 0.04 + 1.2 * 0.01.
    pooled = Estimates(
        np.array([0.5]), np.array([[0.04]]), np.array([[0.012]]), 5, np.array([""], object), np.array([1e12])
    )
    column, weight = np.array([0]), np.array([1.0])
    assert_allclose(pooled.log_ratio(column, weight), [0.5, 0.052**0.5, 4 * (1 + 0.04 / 0.012) ** 2])
    assert pooled.wald(column) == pytest.approx(pooled.ratio(column, weight).p)


def test_imputed_values_are_observed_ones_and_follow_the_seed():
    X, y = clinical(150)
    found = hazard_ratios(X, y)
    for name, (columns, missing) in found.sample.gaps.items():
        known = {tuple(row) for row in found.sample.x[~missing][:, columns]}
        assert all({tuple(row) for row in x[:, columns]} == known for x in found.sample.tables()), name
    assert found.table.equals(hazard_ratios(X, y).table)
    assert not found.table.equals(hazard_ratios(X, y, seed=1).table)


def test_complete_cases_are_the_rows_without_a_gap():
    X, y = clinical(150)
    whole = X.notna().all(axis=1).to_numpy()
    found = hazard_ratios(X, y, complete_cases=True)
    assert found.table.equals(hazard_ratios(X[whole], y[whole]).table)
    assert f"{(~whole).sum()} of 150 patients" in found.notes[0]


@pytest.mark.parametrize("n_known", [0, 1, 2, 6])
def test_a_nearly_empty_column_leaves_the_others_estimable(n_known):
    X, y = clinical(150)
    X["sparse"] = np.where(np.arange(150) < n_known, np.arange(150), np.nan)
    X["words"] = pd.Series(np.resize(["a", "b"], 150)).where(np.arange(150) >= 150 - n_known)
    assert "marker" in hazard_ratios(X, y).related


def test_several_strong_effects_are_not_shrunk_nor_made_to_change_over_time():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(15_000, 3))
    failure, dropout = rng.exponential(np.exp(-0.7 * x.sum(axis=1))), rng.uniform(0.3, 4, len(x))
    y = outcome(np.minimum(failure, dropout), failure <= dropout)
    found = hazard_ratios(np.where(rng.random(x.shape) < 0.25, np.nan, x), y)
    assert found.coefficients["coefficient"].mean() == pytest.approx(0.7, 0.04)
    assert not found.changing
