"""The forest, both Cox models and a saved model predict through one interface."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sksurv.metrics import concordance_index_censored

import survcore
from survcore.stats.absolute_risk import CauseHazards, Hazards
from survcore.stats.cox import Baseline
from survcore.stats.kaplan_meier import Curve
from survcore.stats.outcome import Outcome
from tests.cohorts import clinical

MODELS = [
    survcore.DipolarForest(10),
    survcore.DipolarForest.published(10),
    survcore.CoxModel(),
    survcore.AdditiveCoxModel(),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_every_model_clones_and_cross_validates_on_dataframes(model):
    X, y = clinical()
    with pytest.raises(NotFittedError):
        clone(model).predict(X)
    assert cross_val_score(model, X, pd.DataFrame(y), cv=2, error_score="raise").mean() > 0.6


@pytest.mark.parametrize("model", [*MODELS, "saved"], ids=repr)
def test_every_prediction_follows_from_the_curves(model):
    X, y = clinical()
    saved = model == "saved"
    model = clone(MODELS[0] if saved else model).fit(X, y)
    model = survcore.open_model(survcore.save_model(model)) if saved else model
    early, late = model.predict_survival(X[:20], [5, 30]).T
    assert model.predict_survival(X[:20], 30, 5)[:, 0] == pytest.approx(late / early)
    assert not model.predict_incidence(X[:20], 30, competing=True).any()
    curves = model.predict_survival_function(X[:20], return_array=True)
    assert model.predict_median(X[:20]).tolist() == [Curve(model.unique_times_, curve).median for curve in curves]
    assert model.predict(X[:20]) == pytest.approx(1 - curves.mean(axis=1), abs=0.02)
    assert model.score(X, y) == pytest.approx(concordance_index_censored(y["event"], y["time"], model.predict(X))[0])
    assert model.predict_survival(X[:0], [5, 30]).shape == (0, 2)


def test_each_stratum_has_its_own_baseline():
    times = np.array([1.0, 2.0])
    strata = [Baseline(times[:1], np.array([0.1])), Baseline(times[1:], np.array([0.5]))]
    hazards = Hazards.stratified(Baseline(times, np.array([0.05, 0.3])), strata, np.eye(2), np.log([1, 2]))
    assert CauseHazards(hazards).risk(times) == pytest.approx(-np.expm1(-np.array([[0.1, 0.1], [0, 1]])))


@pytest.mark.parametrize("model", [survcore.DipolarForest(), survcore.AdditiveCoxModel()], ids=repr)
def test_a_model_that_cannot_use_sampling_weights_refuses_them(model):
    X, y = clinical()
    with pytest.raises(survcore.InputError, match=r"sampling weights.*Cox model"):
        model.fit(X, Outcome.of(y).sampled(np.arange(len(y)) + 1))
