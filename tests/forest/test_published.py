import numpy as np
import pytest
from lifelines import KaplanMeierFitter

from survcore import DipolarForest
from survcore.forest.published import pooling
from survcore.forest.published.pooling import pool_variance
from survcore.stats.kaplan_meier import kaplan_meier
from survcore.stats.outcome import Outcome, outcome
from tests.cohorts import clinical, tied_outcome
from tests.forest import naive
from tests.forest.worlds import world

TIMES = np.array([0, 3, 10.5, 40, 90, 1e4])


def test_curves_equal_lifelines_on_the_pooled_rows():
    X, y = clinical(70)
    y["time"] = y["time"] // 5 * 5
    forest, new = DipolarForest.published(15).fit(X, y), clinical(3, seed=1)[0]
    model, out_of_bag, fresh = forest.model_, forest.oob_survival(TIMES), forest.predict_survival(new, TIMES)
    cases = [(out_of_bag[row], model.training.values[row], model.training.units[row]) for row in range(4)]
    cases += [(fresh[row], values, None) for row, values in enumerate(forest.patients(new).values)]
    for curve, values, unit in cases:
        rows = np.concatenate([mates for _, mates in naive.leaf_mates(model.trees, model.training, values, unit)])
        fitted = KaplanMeierFitter().fit(y["time"][rows], y["event"][rows])
        np.testing.assert_allclose(curve, fitted.predict(TIMES), atol=1e-9)
    assert forest.predict(new)[-1] == pytest.approx(1 - fitted.predict(forest.unique_times_).mean())


@pytest.mark.parametrize("late", [False, True])
def test_risks_are_aalen_and_johansens_of_the_pool(late):
    X, y, _ = world(110, competing=True, late=late)
    forest, times = DipolarForest.published(12, min_events=15).fit(X, y), np.array([0.1, 0.3, 0.6])
    model = forest.model_
    for row in range(3):
        pools = naive.leaf_mates(model.trees, model.training, model.training.values[row])
        weight = sum(np.bincount(mates, minlength=len(y)) / len(mates) for _, mates in pools)
        for competing, ending in (False, model.outcome), (True, model.outcome.swapped()):
            found = forest.predict_incidence(X[row : row + 1], times, competing)[0]
            np.testing.assert_allclose(found, naive.absolute_risk(ending, weight, times), atol=1e-9)


def test_trees_stop_at_five_events():
    trees = DipolarForest.published(10).fit(*clinical()).model_.trees
    assert trees.events[trees.child > 0].min() == 5
    assert (trees.in_bag.sum(axis=1) == 200).all()


def test_a_patient_in_every_tree_gets_the_cohorts_curve():
    X, y = clinical()
    forest = DipolarForest.published(1).fit(X, y)
    drawn = forest.model_.trees.in_bag[0, forest.model_.training.units] > 0
    assert np.allclose(forest.oob_survival(TIMES)[drawn], kaplan_meier(Outcome.of(y)).at(TIMES), rtol=0, atol=1e-15)


def test_a_capped_grid_stays_close_to_the_exact_curve(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 2))
    y, times = tied_outcome(rng, 4000, x[:, 0], 3e6), np.linspace(0, 2e6, 30)
    capped = DipolarForest.published(10, min_events=200).fit(x, y)
    monkeypatch.setattr(pooling, "MAX_STEPS", 10_000)
    exact = DipolarForest.published(10, min_events=200).fit(x, y)
    assert len(capped.unique_times_) == 2048 < len(exact.unique_times_)
    assert np.abs(capped.oob_survival(times) - exact.oob_survival(times)).mean() < 5e-4


def test_a_pools_variance_is_near_the_sum_of_each_patients_squared_effect():
    ending, times = Outcome.of(world(300, competing=True)[1]), np.array([0.2, 0.6])
    pool = np.random.default_rng(0).dirichlet(np.full(300, 4))
    steps, risk = 1e-6 * np.eye(300), naive.absolute_risk(ending.until(0.6), pool, times)
    effects = np.array([naive.absolute_risk(ending.until(0.6), pool * (1 + step), times) - risk for step in steps])
    np.testing.assert_allclose(pool_variance(ending, pool, times), np.sum((effects / 1e-6) ** 2, axis=0), rtol=0.1)


def test_a_pool_that_is_still_filling_is_not_emptied_by_one_event():
    # Low values enter at 2, but for one who dies at 1. The cohort's curve is sound from the start.
    x = np.r_[np.zeros(30), np.ones(30)]
    time, entry = np.r_[1, np.linspace(20, 30, 29), np.linspace(2.5, 5, 30)], np.r_[0, np.full(29, 2), np.zeros(30)]
    forest = DipolarForest.published(20).fit(x[:, None], outcome(time, np.ones(60), entry=entry))
    assert forest.predict_survival([[0.0]], [10])[0, 0] >= 0.8 - 1e-9
