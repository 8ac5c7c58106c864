import pickle

import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sksurv import metrics

from survcore import Cancelled, DipolarForest, InputError
from survcore.forest import pooling, stopping
from survcore.stats.concordance import concordance
from survcore.stats.kaplan_meier import Curve, kaplan_meier
from survcore.stats.outcome import Outcome, outcome
from tests.cohorts import clinical, tied_outcome
from tests.forest import naive

RECIPES = pytest.mark.parametrize("recipe", ["default", "published"])
TIMES = np.array([0, 3, 10.5, 40, 90, 1e4])


@RECIPES
def test_curves_equal_lifelines_on_the_pooled_rows(recipe):
    X, y = clinical(70)
    y["time"] = y["time"] // 5 * 5
    forest, new = DipolarForest(15, recipe=recipe).fit(X, y), clinical(3, seed=1)[0]
    model, out_of_bag, fresh = forest.model_, forest.curves(None, TIMES), forest.curves(new, TIMES)
    cases = [(out_of_bag, row, model.values[place], place) for row, place in enumerate(forest.positions_[:4])]
    cases += [(fresh, row, values, None) for row, values in enumerate(forest.patients(new).values)]
    for curves, row, values, skipped in cases:
        rows, weights = naive.pool(forest, values, skipped)
        fitted = KaplanMeierFitter().fit(model.time[rows], model.event[rows], weights=(weights * 1e11).round())
        steps = fitted.predict(forest.unique_times_).to_numpy()
        np.testing.assert_allclose(curves.survival[row], fitted.predict(TIMES), atol=1e-9)
        assert curves.risk[row] == pytest.approx(1 - steps.mean())
        assert curves.median[row] == Curve(forest.unique_times_, steps).median


def test_published_trees_stop_at_five_events():
    trees = DipolarForest.published(10).fit(*clinical()).model_.trees
    assert trees.events[trees.child > 0].min() == 5
    assert (trees.in_bag.sum(axis=1) == 200).all()


def test_tallies_equal_the_pools_of_each_stopping_size():
    model = DipolarForest(30).fit(*clinical()).model_
    brier, sizes = stopping.QuickBrier.of(model.time, model.event), np.array([10, 40, 80])
    tallies, errors = stopping.tally(model.trees, model.values, brier, sizes), []
    for size, tally in zip(sizes, tallies, strict=True):
        for row in 0, 77, 199:
            pool = model.pool(model.out_of_bag(np.array([row])), size)
            expected = np.bincount(brier.steps.slots, pool, stopping.SLOTS)
            np.testing.assert_allclose(tally[row] / tally[row].sum(), expected, atol=1e-6)
        stopped = model._replace(min_events=int(size)).on_steps(brier.steps)
        curves = stopped.block_curves(brier.steps.times, model.out_of_bag(brier.rows))
        errors.append(brier.errors(curves.survival).mean())
    assert stopping.best_size(tallies, brier, sizes) == sizes[np.argmin(errors)]


def test_noise_stops_early_and_a_clean_signal_late():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 2))
    assert DipolarForest(100).fit(x, tied_outcome(rng, 500)).min_events_ >= 80
    assert DipolarForest(100).fit(x, outcome(np.exp(x[:, 0]), np.ones(500))).min_events_ <= 20


def test_a_few_predictors_are_found_among_hundreds():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 400))
    y = tied_outcome(rng, 300, 1.5 * x[:, 123], 1000)
    assert concordance(y["time"], y["event"], DipolarForest(100).fit(x, y).oob_risk()) > 0.74


@RECIPES
def test_the_seed_alone_decides_the_result(recipe):
    X, y = clinical(700)
    one, two, other = (
        DipolarForest(160, recipe=recipe, n_jobs=jobs, random_state=seed).fit(X, y).oob_survival(TIMES)
        for jobs, seed in ((1, 0), (3, 0), (3, 1))
    )
    np.testing.assert_array_equal(one, two)
    assert not np.array_equal(one, other)


def test_units_reference_levels_and_column_order_change_nothing():
    X, y = clinical()
    expected = DipolarForest(30).fit(X, y).predict(X)
    other = X.assign(
        marker=X["marker"] * 1024 + 850_000, stage=pd.Categorical(X["stage"], ["III", "I", "II", "unused"])
    )
    forest = DipolarForest(30).fit(other, outcome(y["time"] * 8, y["event"]))
    np.testing.assert_allclose(forest.predict(other.iloc[:, ::-1]), expected, atol=1e-3)


def test_an_unseen_level_is_missing_not_the_reference():
    X, y = clinical()
    forest = DipolarForest(30).fit(X, y)
    new = pd.DataFrame({"marker": [0.0, 0, 0, 99], "noise": 1.0, "stage": ["IV", None, "I", "I"]})
    unseen, missing, reference, _ = forest.predict(new)
    assert unseen == missing != reference
    flags = forest.features_.encoder.flags(new)
    assert ("not seen" in flags[0], flags[1:3], "outside the training range" in flags[3]) == (True, ["", ""], True)


@RECIPES
@pytest.mark.parametrize("seed", range(20))
def test_awkward_small_cohorts_give_proper_curves(recipe, seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(2, 40)
    x = rng.integers(0, 3, n).astype(float)
    x[:2] = 0, 1
    X = pd.DataFrame(
        {"x": x, "twice": 2 * x, "constant": 1.0, "empty": np.nan, "text": rng.choice(["a", "b", None], n)}
    )
    y = outcome(rng.integers(0, 1 + seed % 5, n), np.r_[True, rng.random(n - 1) < rng.random()])
    forest = DipolarForest(1 + seed, recipe=recipe).fit(X, y)
    for curves in forest.oob_survival(range(6)), forest.predict_survival(X, range(6)):
        assert ((curves >= 0) & (curves <= 1)).all()
        assert (np.diff(curves) <= 0).all()


def test_a_patient_in_every_tree_gets_the_cohorts_curve():
    X, y = clinical()
    forest = DipolarForest(1).fit(X, y)
    drawn = forest.model_.trees.in_bag[0, forest.positions_] > 0
    assert (forest.oob_survival(TIMES)[drawn] == kaplan_meier(Outcome.of(y)).at(TIMES)).all()


def test_a_capped_grid_stays_close_to_the_exact_curve(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 2))
    y, times = tied_outcome(rng, 4000, x[:, 0], 3e6), np.linspace(0, 2e6, 30)
    capped = DipolarForest(20).fit(x, y)
    monkeypatch.setattr(pooling, "MAX_STEPS", 10_000)
    exact = DipolarForest(20).fit(x, y)
    assert len(capped.unique_times_) == 2048 < len(exact.unique_times_)
    assert np.abs(capped.oob_survival(times) - exact.oob_survival(times)).mean() < 5e-4


def test_scikit_learn_and_scikit_survival_accept_it():
    X, y = clinical()
    forest = DipolarForest.published(10, random_state=3)
    assert clone(forest).get_params() == forest.get_params()
    with pytest.raises(NotFittedError):
        forest.predict(X)
    forest.fit(X, y)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(forest)).predict(X), forest.predict(X))
    assert forest.score(X, y) == pytest.approx(
        metrics.concordance_index_censored(y["event"], y["time"], forest.predict(X))[0]
    )
    functions = forest.predict_survival_function(X[:3])
    np.testing.assert_array_equal(
        [function(TIMES[:-1]) for function in functions], forest.predict_survival(X[:3], TIMES[:-1])
    )

    y["event"] &= y["time"] < 100
    y["time"] = y["time"].clip(max=100)
    pipeline, times = make_pipeline(SimpleImputer(), DipolarForest(20)), [10, 20, 40]
    for scorer in (
        metrics.as_concordance_index_ipcw_scorer(pipeline, tau=50),
        metrics.as_cumulative_dynamic_auc_scorer(pipeline, times),
        metrics.as_integrated_brier_score_scorer(pipeline, times),
    ):
        grid = {"estimator__dipolarforest__min_events": [20, 1000]}
        search = GridSearchCV(scorer, grid, cv=2, error_score="raise").fit(X[["marker", "noise"]], y)
        assert search.best_index_ == 0


def test_progress_rises_to_one_and_can_cancel():
    X, y, shares = *clinical(), []
    DipolarForest().fit(X, y, shares.append)
    assert shares == sorted(shares)
    assert shares[-1] == 1

    def cancel(share):
        if share > 0.1:
            raise Cancelled

    with pytest.raises(Cancelled):
        DipolarForest().fit(X, y, cancel)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X, outcome(y["time"], np.zeros(len(y)))), "No patient had the event"),
        (lambda X, y: (X[:5], y), "5 rows of predictors"),
        (lambda X, y: (X, y["time"]), "structured array"),
        (lambda X, y: (X, outcome(-y["time"], y["event"])), "negative"),
        (lambda X, y: (X.assign(marker=np.inf), y), "'marker' has an infinite"),
        (lambda X, y: (X[[]], y), "No predictor varies"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    with pytest.raises(InputError, match=message):
        DipolarForest().fit(*change(*clinical()))
