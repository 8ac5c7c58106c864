import numpy as np
import pandas as pd
import pytest
from sksurv.linear_model import CoxPHSurvivalAnalysis

from survcore import Cancelled, InputError
from survcore.regression.cox_model import CoxModel
from survcore.stats.concordance import concordance
from survcore.stats.outcome import Outcome, outcome
from tests.outliers.naive import make_cohort


def test_an_ordinary_cohort_gets_scikit_survivals_curves():
    X, y = make_cohort(150)
    model, times = CoxModel().fit(X, y), np.quantile(y["time"], [0.1, 0.5, 0.9])
    expected = [curve(times) for curve in CoxPHSurvivalAnalysis().fit(X, y).predict_survival_function(X[:5])]
    np.testing.assert_allclose(model.predict_survival(X[:5], times), expected, atol=1e-6)
    assert model.notes == []


def test_constant_and_collinear_columns_are_dropped_and_told():
    X, y = make_cohort(150)
    wide = X.assign(double=2 * X["x0"] + 1, same=0.1, site="A", empty=np.nan)
    model = CoxModel().fit(wide, y)
    np.testing.assert_allclose(model.log_hazard_ratio(wide), CoxModel().fit(X, y).log_hazard_ratio(X), atol=1e-9)
    assert "does not vary: same, site and empty." in model.notes[0]
    assert "other predictors: double." in model.notes[1]


def test_a_level_without_events_stays_finite_and_is_told():
    X, y = make_cohort(200)
    X["site"] = np.where(np.isin(np.arange(200), np.flatnonzero(~y["event"])[:6]), "B", "A")
    model = CoxModel().fit(X, y)
    assert "a level of site" in model.notes[0]
    assert -4 < np.diff(model.log_hazard_ratio(X.iloc[[0, 0]].assign(site=["A", "B"])))[0] < 0


def test_an_unseen_level_is_scored_as_a_gap():
    X, y = make_cohort(200)
    X["grade"] = np.where(X.pop("x0") > 0, "high", "low")
    high, low, unseen, gap = (
        CoxModel().fit(X, y).log_hazard_ratio(X.iloc[[0] * 4].assign(grade=["high", "low", "new", None]))
    )
    assert low < unseen == gap < high


def test_a_category_of_500_levels_is_pooled():
    X, y = make_cohort(2000)
    X["site"] = [f"site {number % 500}" for number in range(2000)]
    model = CoxModel().fit(X, y)
    assert len(model.fit_.beta) == 3 + 49
    assert "500 levels" in model.notes[0]


def test_more_genes_than_patients_are_reduced_and_still_predict():
    X, y = make_cohort(500)
    rng = np.random.default_rng(1)
    genes = X.to_numpy() @ rng.normal(size=(3, 600)) + 3 * rng.normal(size=(500, 600))
    model = CoxModel().fit(genes[:100], y[:100])
    assert "principal components" in model.notes[0]
    assert "ridge" in model.notes[1]
    assert concordance(Outcome.of(y[100:]), model.log_hazard_ratio(genes[100:])) > 0.75


def test_noise_is_shrunk_to_almost_nothing():
    X, y = make_cohort(100, 40, strength=0)
    assert CoxModel().fit(X, y).log_hazard_ratio(X).std() < 0.3


def test_without_predictors_the_curve_is_nelson_aalens():
    nothing = pd.DataFrame(index=range(3))
    curves = CoxModel().fit(nothing, outcome([1, 2, 3], [1, 1, 0])).predict_survival(nothing, [0.5, 1, 9])
    np.testing.assert_allclose(curves, [np.exp([0, -1 / 3, -1 / 3 - 1 / 2])] * 3)


def test_no_events_are_refused():
    with pytest.raises(InputError, match="No patient had the event"):
        CoxModel().fit(np.eye(3), outcome([1, 2, 3], [0, 0, 0]))


def test_a_fit_can_be_cancelled():
    def cancel(share):
        if share > 0.5:
            raise Cancelled

    with pytest.raises(Cancelled):
        CoxModel().fit(*make_cohort(100), cancel)
