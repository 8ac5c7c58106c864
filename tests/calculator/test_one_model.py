"""The saved Cox model is the model of Hazard ratios, with its terms, strata, splines, cuts and interactions."""

import numpy as np
import pandas as pd
import pytest

import survcore
from survcore.calculator.consultation import consult
from survcore.stats.outcome import Outcome
from tests.calculator.cohorts import MODELS, as_file, choices_for, rich
from tests.calculator.test_saving import contents, found_among
from tests.cohorts import read_patients

TIMES = [300, 900]


@pytest.mark.parametrize("kind", [{}, {"competing": 0.6, "gaps": 0.1}, {"late": True}], ids=str)
@pytest.mark.parametrize("shape", MODELS)
def test_the_saved_model_gives_the_fitted_models_ratios_and_risks(shape, kind):
    X, y = rich(3600 if shape == "strata" else 600, **kind)
    fitted = survcore.CoxModel(**MODELS[shape]).fit(X, y)
    saved = survcore.save_model(fitted)
    model, new = survcore.open_model(saved), rich(seed=1)[0]
    assert set(model.encoder.names) == set(fitted.names_)
    ratios = model.formula.event.log_ratios(model.patients(new).values)[:, 0] - fitted.log_hazard_ratio(new)
    assert np.ptp(ratios) < 0.01
    apart = model.predict_incidence(new, TIMES, given=100) - fitted.predict_incidence(new, TIMES, given=100)
    assert np.abs(apart).mean() < 0.012  # only the baseline differs, since it is smoothed over five events
    assert not len(found_among(np.r_[y["time"], X["x0"], X["x1"]], contents(saved)[1]))
    parts = model.explain(new[:2], 900)
    assert parts.baseline + parts.table.sum(axis=1).to_numpy() == pytest.approx(
        model.predict_incidence(new[:2], 900)[:, 0]
    )


def test_a_stratum_is_followed_and_counted_on_its_own():
    X, y = rich()
    X["site"] = np.where(y["time"] < 400, np.resize(["early", "late"], len(y)), "late")
    X.loc[:2, "site"] = "Zebra"
    X.loc[X.index[~y["event"]][-20:], "site"] = "eventless"
    saved = survcore.save_model(survcore.CoxModel(strata=["site"], terms=["x0"]).fit(X, y))
    sites = pd.DataFrame({"x0": 0.0, "site": ["late", "early", "eventless", "Zebra"]})
    found = survcore.open_model(saved).outlook(sites, TIMES)
    assert np.isnan(found.risk).tolist() == [[False, False], [False, True], [True, True], [True, True]]
    assert "Zebra" not in contents(saved)[0]


def test_cut_numbers_and_numeric_strata_are_read_from_a_file_and_chosen_as_levels():
    X, y = rich()
    cohort = survcore.load(as_file(X, y), **choices_for(y))
    fitted = survcore.CoxModel(["grade"], terms=["x0"], cuts={"lab": [20]}).fit(cohort.X, cohort.y)
    model = survcore.open_model(survcore.save_model(fitted, cohort))
    new = read_patients(model, as_file(*rich(seed=1))).X
    assert np.abs(model.predict_survival(new, 500) - fitted.predict_survival(new, 500)).mean() < 0.01
    typed = consult(model, {"x0": 0.0, "lab": "Up to 20", "grade": "2"}, 500).risk[0]
    assert typed == pytest.approx(model.outlook(pd.DataFrame({"x0": [0], "lab": 20, "grade": 2}), 500).risk.item())


def test_a_weighted_model_predicts_for_the_population_and_gives_no_limits():
    X, y = rich()
    weights = np.where(y["event"], 1, 4)
    weighted = survcore.CoxModel(terms=["x0"]).fit(X, Outcome.of(y).sampled(weights))
    repeated = survcore.CoxModel(terms=["x0"]).fit(X.loc[X.index.repeat(weights)], y.repeat(weights))
    found = survcore.open_model(survcore.save_model(weighted)).outlook(X[:50], TIMES)
    assert np.nanmax(np.abs(found.risk - repeated.predict_incidence(X[:50], TIMES))) < 0.01
    assert np.isnan(found.lower).all()
