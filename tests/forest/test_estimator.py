import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sksurv import metrics

from survcore import Cancelled, DipolarForest, InputError
from survcore.stats.concordance import concordance
from survcore.stats.kaplan_meier import Curve
from survcore.stats.outcome import Outcome, outcome
from tests.cohorts import clinical, tied_outcome
from tests.forest.worlds import patient_curve, world

RECIPES = pytest.mark.parametrize("recipe", ["default", "published"])
TIMES = np.array([0, 3, 10.5, 40, 90, 1e4])


@RECIPES
@pytest.mark.parametrize("competing", [False, True])
def test_the_median_is_where_the_curve_first_reaches_one_half(recipe, competing):
    X, y, _ = world(300, competing=competing)
    forest = DipolarForest(20, recipe=recipe).fit(X, y)
    times, medians = forest.unique_times_, forest.predict_median(X[:60])
    expected = np.array([Curve(times, curve).median for curve in forest.predict_survival(X[:60], times)])
    assert 0 < np.isinf(expected).sum() < 60 or not competing
    np.testing.assert_array_equal(medians, expected)


@RECIPES
def test_conditional_survival_is_for_those_free_of_both_events(recipe):
    X, y, _ = world(300, competing=True)
    forest = DipolarForest(20, recipe=recipe).fit(X, y)
    risk, other = forest.oob_incidence([0.1, 1]), forest.oob_incidence([0.1], competing=True)
    expected = 1 - (risk[:, 1] - risk[:, 0]) / (1 - risk[:, 0] - other[:, 0])
    np.testing.assert_allclose(forest.oob_survival([0.05, 1], given=0.1), np.c_[np.ones(300), expected], atol=1e-9)


@RECIPES
def test_absolute_risks_match_the_truth_on_average_with_competing_events_and_late_entry(recipe):
    (X, y, _), (new, _, truth), times = world(1500, True, True), world(400, True, seed=1), np.array([0.4, 1.2])
    forest = DipolarForest(40, recipe=recipe).fit(X, y)
    risks = np.array([forest.predict_incidence(new, times, cause) for cause in (False, True)])
    assert np.abs((risks - truth(times)).mean(axis=1)).max() < (0.03 if recipe == "default" else 0.06)
    assert risks.sum(axis=0).max() <= 1 + 1e-9


@RECIPES
def test_one_event_among_the_first_entrants_does_not_halve_every_curve(recipe):
    X, y, _ = world(200)
    entry, time, event = np.r_[0, 0, np.ones(198)], np.r_[0.5, 3, 1 + y["time"][2:]], np.r_[True, y["event"][1:]]
    forest = DipolarForest(20, recipe=recipe).fit(X, outcome(time, event, entry=entry))
    assert forest.start_ == 1
    assert (forest.predict_survival(X, [1]) == 1).all()


@RECIPES
def test_leaving_out_does_not_reverse_the_order_within_an_arm(recipe):
    rng = np.random.default_rng(0)
    arm = rng.random(300) < 0.5
    y = tied_outcome(rng, 300, 0.6 * arm, 1000)
    forest = DipolarForest(60, recipe=recipe).fit(pd.DataFrame({"arm": np.where(arm, "B", "A")}), y)
    assert concordance(Outcome.of(y), forest.oob_risk()) == concordance(Outcome.of(y), arm)


def test_a_few_predictors_are_found_among_hundreds():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 400))
    y = tied_outcome(rng, 300, 1.5 * x[:, 123], 1000)
    assert concordance(Outcome.of(y), DipolarForest(100).fit(x, y).oob_risk()) > 0.74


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
    time, event = rng.integers(0, 1 + seed % 5, n), np.r_[True, rng.random(n - 1) < rng.random()]
    y = outcome(time, event, ~event & (rng.random(n) < 0.3) if seed % 3 == 0 else None)
    X["dose"] = np.arange(n)
    forest = DipolarForest(1 + seed, recipe=recipe).fit(X, y)
    for curves in forest.oob_survival(range(6)), forest.predict_survival(X, range(6)):
        assert ((curves >= 0) & (curves <= 1)).all()
        assert (np.diff(curves) <= 1e-12).all()
    assert np.isfinite(forest.oob_risk()).all()
    assert np.isfinite(patient_curve(forest, X[:1], 0).band.at(0)).all()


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
        assert np.isfinite(search.best_score_)
        assert np.ptp(search.cv_results_["mean_test_score"]) > 0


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
