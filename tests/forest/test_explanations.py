import numpy as np
import pandas as pd
import pytest

from survcore import DipolarForest
from survcore.forest.aggregation import aggregated_curves
from survcore.forest.importance import permutation_importance
from survcore.forest.partial_dependence import partial_dependence
from tests.cohorts import clinical, tied_outcome
from tests.forest.worlds import patient_curve, world

RECIPES = pytest.mark.parametrize("recipe", ["default", "published"])


@RECIPES
def test_a_patients_curve_is_the_forests_and_leaves_them_out(recipe):
    X, y, _ = world(200, competing=True)
    forest = DipolarForest(40, recipe=recipe).fit(X, y)
    own, as_new = patient_curve(forest, X.iloc[[7]], 7), patient_curve(forest, X.iloc[[7]])
    np.testing.assert_allclose(own.band.curve.survival, forest.oob_survival(own.band.curve.times)[7], atol=1e-6)
    times, survival = as_new.competing.curve
    np.testing.assert_allclose(1 - survival, forest.predict_incidence(X.iloc[[7]], times, True)[0], atol=1e-6)
    assert own.shares[7] == 0 < as_new.shares[7]
    assert own.shares.sum() == pytest.approx(1)
    for band in own.band, own.competing:
        assert (band.lower.survival <= band.curve.survival + 1e-9).all()
        assert (band.curve.survival <= band.upper.survival + 1e-9).all()


@RECIPES
@pytest.mark.parametrize("competing", [False, True])
def test_each_result_of_the_page_shows_itself_in_a_notebook(recipe, competing):
    X, y, _ = world(200, competing=competing)
    forest = DipolarForest(20, recipe=recipe).fit(X, pd.DataFrame(y))
    curves = aggregated_curves(forest, X[:2])
    for found in (
        curves,
        aggregated_curves(forest, X[:1], [0]),
        forest.explain(X[:2], 0.5),
        permutation_importance(forest),
        partial_dependence(forest, "a", 0.5),
    ):
        assert repr(found).startswith(found.heading)
        assert len(repr(found).splitlines()) < 30
        assert "<table" in found._repr_html_()
        assert found.plot().data
    first = curves.table.query("patient == 'Patient 0'")
    np.testing.assert_allclose(first["aggregated"], forest.predict_aggregated(X[:1], first["time"])[0])
    np.testing.assert_allclose(first["predicted"], forest.predict_survival(X[:1], first["time"])[0], atol=1e-6)


@pytest.mark.parametrize("competing", [False, True])
def test_the_band_covers_the_true_curve_and_is_not_much_wider(competing):
    covered, widths, times = [], [], np.array([0.3, 0.8])
    for seed in range(8):
        (X, y, _), (new, _, truth) = (world(n, competing, seed=seed + n) for n in (400, 60))
        forest = DipolarForest(100).fit(X, y)
        _, upper, lower = 1 - forest.model_.limits(forest.patients(new), times)
        covered.append((lower <= 1 - truth(times)[0]) & (1 - truth(times)[0] <= upper))
        widths.append(upper - lower)
    assert np.mean(covered) > 0.92
    assert np.mean(widths) < 0.25


def test_importance_is_by_column_and_finds_what_matters():
    table = permutation_importance(DipolarForest(100).fit(*clinical(800))).table.set_index("predictor")
    assert list(table.index) == ["marker", "stage", "noise"]
    assert table["lower"]["stage"] > 0 > table["lower"]["noise"]


def test_importance_is_for_the_absolute_risk_under_competing_events_and_late_entry():
    X, y, _ = world(2500, competing=True, late=True)
    table = permutation_importance(DipolarForest(40).fit(X, y)).table
    assert list(table["predictor"][table["lower"] > 0]) == ["a", "b"]  # c only decides who enters late


@pytest.mark.slow
@pytest.mark.parametrize("n_predictors", [10, 30])
def test_importance_seldom_names_noise(n_predictors):
    named = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        forest = DipolarForest(20, n_jobs=1).fit(rng.normal(size=(150, n_predictors)), tied_outcome(rng, 150, 0, 200))
        named += (permutation_importance(forest).table["lower"] > 0).any()
    assert named <= 2


def test_an_effect_shows_a_u_and_nothing_for_noise():
    X, y, _ = world(1000, log_hazard=lambda X: 0.6 * X["a"] ** 2 - 1)
    forest = DipolarForest(60).fit(X, y)
    curved, idle = (partial_dependence(forest, name, 0.5) for name in "ad")
    np.testing.assert_allclose(curved.risk, -np.expm1(-0.5 * np.exp(0.6 * curved.values**2 - 1)), atol=0.1)
    assert np.ptp(idle.risk) < 0.05
    assert 950 <= curved.counts.sum() <= 1000


def test_an_effect_holds_no_rare_level_or_extreme_value():
    X, y = clinical()
    X.loc[:2, "stage"], X.loc[0, "marker"] = "rare", 987.0
    X["dose"] = pd.Series(np.arange(200) % 3)
    forest = DipolarForest(20).fit(X, y)
    stage, marker, dose = (partial_dependence(forest, name, 30) for name in ("stage", "marker", "dose"))
    assert (stage.labels, dose.labels) == (("I", "II", "III"), ("0", "1", "2"))
    assert stage.risk.argmax() == 2
    assert marker.values.max() < 3
    assert marker.counts.min() >= 5
