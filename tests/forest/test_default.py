import numpy as np
import pytest

from survcore import DipolarForest
from survcore.forest.default.growth import CountedSample, Draws, Rules, grow
from survcore.stats.concordance import concordance
from survcore.stats.kaplan_meier import kaplan_meier
from survcore.stats.outcome import Outcome, outcome
from tests.cohorts import clinical
from tests.forest import naive
from tests.forest.worlds import world

TIMES = np.array([0.2, 0.6, 1.2])


def error(log_hazard, n=1000):
    (X, y, _), (new, _, truth) = (world(size, seed=size, log_hazard=log_hazard) for size in (n, 300))
    return np.sqrt(np.mean((DipolarForest(100).fit(X, y).predict_incidence(new, TIMES) - truth(TIMES)[0]) ** 2))


@pytest.mark.parametrize(
    ("log_hazard", "most"),
    [
        (lambda X: 1.5 * X["a"] - X["b"], 0.04),
        (lambda X: 0.7 * X["a"] ** 2 - 0.7, 0.05),
        (lambda X: X["a"] * X["b"], 0.05),
        (lambda X: 0 * X["a"], 0.035),
    ],
    ids=["strong", "U", "interaction", "nothing"],
)
def test_curves_are_near_the_truth(log_hazard, most):
    assert error(log_hazard) < most


def test_crossing_curves_cross():
    rng = np.random.default_rng(0)
    x = np.c_[rng.integers(0, 2, 1000), rng.normal(size=1000)]
    y = outcome(rng.exponential(size=1000) ** np.where(x[:, 0], 0.4, 1.4), np.ones(1000))
    curves = DipolarForest(100).fit(x, y).predict_survival([[0, 0], [1, 0]], [0.4, 1.5])
    np.testing.assert_allclose(curves, np.exp(-(np.array([0.4, 1.5]) ** [[1 / 1.4], [2.5]])), atol=0.07)


def test_a_split_is_a_ridge_step_on_the_ends_of_listed_dipoles():
    rng = np.random.default_rng(0)
    x, expected = rng.normal(size=(3, 40)).astype(np.float32), rng.random((40, 2))
    observed = np.eye(3)[rng.integers(0, 3, 40)][:, :2]
    training = CountedSample.of(x, np.zeros(40), observed, expected)
    draws = Draws(np.zeros(1, np.uint32), np.ones((1, 1), np.uint8), np.ones((1, 40), np.float32))
    trees, _ = grow(training._replace(prices=training.prices[:1]), Rules(3, 1, 5, 3, 7.0, 1), draws)

    ends = [
        (row, side, expected[other, k] / expected[:, k].sum())
        for failed, k in np.argwhere(observed)
        for other in range(40)
        for row, side in ((failed, -1), (other, 1))
    ]
    rows, sides, prices = map(np.array, zip(*ends, strict=True))
    centred = x[:, rows] - np.average(x[:, rows], axis=1, weights=prices)[:, None]
    slopes = (centred @ (prices * sides) / (centred**2 @ prices + 7))[trees.features[0]]
    np.testing.assert_allclose(trees.weights[0], slopes / abs(slopes[0]), atol=1 / 64)


def test_leaves_hold_five_patients_whose_events_make_the_pool():
    X, y = clinical(120)
    model = DipolarForest(12).fit(X, y).model_
    for grove in model.event.parts.plain, model.event.parts.residual:
        assert (grove.trees.end - grove.trees.start).min() >= 5
        for tree, mates in naive.leaf_mates(grove.trees, model.training, model.training.values[3]):
            rates = grove.rates[naive.leaf(grove.trees, tree, model.training.values[3])]
            assert rates[0].sum() == pytest.approx(y["event"][mates].mean())


def test_every_patient_is_left_out_of_half_the_trees():
    assert (DipolarForest(40).fit(*clinical()).model_.trees.in_bag.mean(axis=0) == 0.5).all()


@pytest.mark.slow
def test_shuffled_outcomes_give_no_skill_out_of_bag():
    found = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        x, time = rng.normal(size=(150, 12)), rng.exponential(size=150)
        ending = Outcome(time, np.ones(150, bool))
        forest, alive = DipolarForest(40).fit(x, ending), time[:, None] > TIMES
        model, null = (np.mean((alive - s) ** 2) for s in (forest.oob_survival(TIMES), kaplan_meier(ending).at(TIMES)))
        found.append([concordance(ending, forest.oob_risk()), 1 - model / null])
    c, ipa = np.mean(found, axis=0)
    assert abs(c - 0.5) < 0.015
    assert ipa < 0.003


def test_one_late_event_does_not_drop_a_curve():
    X, y, _ = world(300)
    y["event"] &= y["time"] < 0.3
    y["time"] = y["time"].clip(max=1)
    low = X["a"].idxmin()
    y["time"][low], y["event"][low] = 5, True
    forest = DipolarForest(100).fit(X, y)
    assert forest.model_.ends(forest.patients(X.iloc[[low]]))[0] == 1
    assert forest.predict_survival(X.iloc[[low]], [1])[0, 0] > 0.8


def test_a_competing_event_of_under_five_patients_depends_on_no_predictor():
    X, y = clinical()
    competing = np.isin(np.arange(200), np.flatnonzero(~y["event"])[:3])
    model = DipolarForest(20).fit(X, outcome(y["time"], y["event"], competing)).model_
    assert not model.competing.hazards(model.training).log_ratios.any()
