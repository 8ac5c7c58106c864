"""Every prediction model, fitted and saved, on awkward cohorts whose true risks are known."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

from survcore import AdditiveCoxModel, CoxModel, DipolarForest, open_model, outcome, save_model
from survcore.calculator.consultation import consult
from survcore.cohort import Cohort
from survcore.report.sections import patient

MODELS = pytest.mark.parametrize(
    "make", [lambda: DipolarForest(60), AdditiveCoxModel, CoxModel], ids=["forest", "additive", "straight"]
)


def fitted_and_saved(make, X, y):
    model = make().fit(X, y)
    return model, open_model(save_model(model, Cohort(X, y, np.arange(len(y)))))


def whole_years(n, competing=0.0, late=False):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n, 2)), columns=["a", "b"])
    own, other = 0.5 * np.exp(0.9 * X["a"].to_numpy()), competing * np.exp(0.5 * X["b"].to_numpy())
    years, is_own = np.ceil(rng.exponential(1 / (own + other))), rng.random(n) < own / (own + other)
    entry = late * rng.choice([0, 0, 1, 2], n)
    end, seen = entry + rng.integers(3, 9, n), years > entry
    ended = years <= end
    y = outcome(np.minimum(years, end), ended & is_own, ended & ~is_own if competing else None, entry if late else None)
    truth = (own / (own + other))[:, None] * -np.expm1(-np.outer(own + other, [1, 3]))
    return X[seen], y[seen], truth[seen]


@MODELS
@pytest.mark.parametrize(("competing", "late"), [(0, False), (0.3, True)])
def test_whole_years_give_true_risks(make, competing, late):
    X, y, truth = whole_years(4000, competing, late)
    for model in fitted_and_saved(make, X, y):
        errors = model.predict_incidence(X, [1, 3]) - truth
        assert np.abs(errors.mean(axis=0)).max() < 0.015
        assert np.sqrt(np.mean(errors**2)) < 0.025


def test_coarse_times_get_the_grouped_likelihoods_coefficient():
    X, y, _ = whole_years(2000)
    y = outcome(y["time"].clip(max=3), y["event"] & (y["time"] <= 3))
    at_risk, fails = y["time"][:, None] >= [1, 2, 3], (y["time"][:, None] == [1, 2, 3]) & y["event"][:, None]

    def deviance(parameters):
        hazard = np.exp(parameters[1:] + parameters[0] * X[["a"]].to_numpy())
        return -np.where(fails, np.log(-np.expm1(-hazard)), -hazard)[at_risk].sum()

    slope = minimize(deviance, np.zeros(4)).x[0]
    assert np.diff(CoxModel().fit(X[["a"]], y).log_hazard_ratio([[0], [1]]))[0] == pytest.approx(slope, abs=0.01)
    assert np.diff(CoxModel(ordinary=True).fit(X[["a"]], y).log_hazard_ratio([[0], [1]]))[0] < slope - 0.05


def unmeasured(ratio, n=3000):
    """Neither albumin nor grade does anything, but those without one do worse."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"albumin": rng.normal(40, 5, n).round(), "grade": rng.choice(["low", "high"], n)})
    X = X.mask(rng.random(X.shape) < 0.25).assign(age=rng.normal(60, 10, n))
    failure = rng.exponential(20 / np.exp(0.03 * (X["age"] - 60)) / ratio ** X.isna().sum(axis=1))
    end = rng.uniform(4, 10, n)
    return X, outcome(np.minimum(failure, end), failure < end)


@MODELS
def test_measured_patients_do_not_inherit_the_risk_of_those_with_gaps(make):
    new = pd.DataFrame({"albumin": [40, 44, np.nan, 40], "grade": ["low", "high", "low", None], "age": 60.0})
    for model in fitted_and_saved(make, *unmeasured(4)):
        risk = model.predict_incidence(new, 5)[:, 0]
        assert risk == pytest.approx(-np.expm1(-0.25 * np.array([1, 1, 4, 4])), abs=0.05)


def test_a_gap_is_explained_apart_from_its_predictors_value():
    forest, saved = fitted_and_saved(lambda: DipolarForest(60), *unmeasured(4))
    values = {"albumin": None, "grade": "low", "age": 60.0}
    for model in forest, saved:
        parts = model.explain(pd.DataFrame([values]), 5).table.iloc[0]
        assert parts["albumin (recorded)"] > 0.2 > 0.03 > abs(parts["albumin"])
    found = consult(saved, values, 5)
    assert "albumin (recorded) = no raises it most" in patient.reasons(found).sentence
    assert "no value of albumin fared differently" in found.flag


def test_gaps_that_say_nothing_get_no_term():
    assert CoxModel().fit(*unmeasured(1)).design_.gaps == []


@MODELS
@pytest.mark.parametrize("values", [["I", "II", "III", "IV"], [1, 2, 3, 4], ["no", "no", "no", "yes"], [0, 0, 0, 1]])
def test_a_value_that_four_patients_had_gets_no_risk(make, values):
    X, y, _ = whole_years(300)
    X["stage"] = np.array(values)[np.r_[[3] * 4, np.arange(296) % 3]]
    model, saved = fitted_and_saved(make, X, y)
    for each in (saved, open_model(save_model(model))) if isinstance(model, DipolarForest) else (saved,):
        told = each.outlook(X, [2])
        assert told.withheld.tolist() == [True] * 4 + [False] * 296
        assert "under five training patients had this value of stage" in told.flags[0]
