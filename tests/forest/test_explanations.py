import numpy as np

from survcore import DipolarForest
from survcore.forest.importance import permutation_importance
from survcore.forest.patient import patient_curve, pool_variance
from survcore.simulate.kretowska import simulate
from survcore.stats.kaplan_meier import kaplan_meier
from survcore.stats.outcome import Outcome
from tests.cohorts import clinical


def test_a_patients_curve_is_the_forests_and_leaves_them_out():
    X, y = clinical()
    forest = DipolarForest(60).fit(X, y)
    own, as_new = patient_curve(forest, X.iloc[[7]], 7), patient_curve(forest, X.iloc[[7]])
    times = forest.unique_times_
    np.testing.assert_allclose(own.band.curve.survival, forest.oob_survival(times)[7])
    np.testing.assert_allclose(as_new.band.curve.survival, forest.predict_survival(X.iloc[[7]], times)[0])
    assert own.shares[7] == 0 < as_new.shares[7]
    pooled = own.shares > 0
    weighted = kaplan_meier(Outcome.of(y[pooled]), own.shares[pooled])
    np.testing.assert_allclose(weighted.at(times), own.band.curve.survival, atol=1e-12)
    assert own.band.end == y["time"][pooled].max()


def test_variance_sums_the_squared_effects_of_dropping_a_little_of_each_patient():
    model = DipolarForest(5).fit(*clinical(40)).model_
    pool, times = np.random.default_rng(0).dirichlet(np.ones(40)), model.steps.times[:-3]

    def log_curve(weights):
        return np.log(kaplan_meier(Outcome(model.time, model.event), weights).at(times))

    effects = np.array([(log_curve(pool * (1 + 1e-6 * nudge)) - log_curve(pool)) / 1e-6 for nudge in np.eye(40)])
    np.testing.assert_allclose(pool_variance(model.steps, pool)[1][:-3], np.sum(effects**2, axis=0), rtol=1e-4)


def test_the_band_usually_covers_the_true_curve():
    covered, times = [], np.array([0.3, 0.7])
    for seed in range(6):
        cohort, new = simulate("a", 0.3, seed=seed), simulate("a", seed=seed + 100, n=10)
        forest = DipolarForest(200).fit(cohort.X, cohort.y)
        for row, truth in enumerate(new.true_survival(times)):
            _, lower, upper = patient_curve(forest, new.X.iloc[[row]]).band.at(times)
            assert (upper - lower < 0.7).all()
            covered.append((lower <= truth) & (truth <= upper))
    assert np.mean(covered) > 0.85


def test_importance_is_by_column_and_finds_what_matters():
    table = permutation_importance(DipolarForest(100).fit(*clinical(800))).set_index("predictor")
    assert list(table.index) == ["marker", "stage", "noise"]
    assert table["lower"]["stage"] > 0
    assert table["lower"]["noise"] < 0.002
