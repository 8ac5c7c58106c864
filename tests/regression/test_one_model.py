"""The model that predicts is the model of the ratios and of the equation. tests/describe/samples.py defines `g`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sksurv.linear_model import CoxnetSurvivalAnalysis

from survcore import CoxModel, InputError, hazard_ratios, outcome
from survcore.regression.hazard_ratios import univariable_ratios
from survcore.regression.time_ratios import time_ratios
from tests.cohorts import clinical
from tests.describe.samples import breast, liver

LIMITS = ["hazard_ratio", "lower", "upper"]
SHAPE = {
    "terms": ["hormone", "size"], "strata": ["meno"], "splines": ["age"], "cuts": {"nodes": [3, 9]},
    "interactions": [("hormone", "grade"), ("age", "hormone")],
}  # fmt: skip


def genes(n=150, p=400, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("gene ")
    return X, outcome(rng.exponential(np.exp(-X.iloc[:, :3].sum(axis=1))), rng.random(n) < 0.8)


def test_an_interaction_gives_ratios_within_levels_and_a_test():
    # f <- coxph(Surv(time, event) ~ hormone * meno + age, g), with the contrasts (1, 0, 0, 0) and (1, 0, 0, 1)
    # summary(survfit(f, data.frame(age = 60, hormone = "Yes", meno = "Pre")), times = 1826)
    cohort, shape = breast(), {"terms": ["age"], "interactions": [("hormone", "meno")]}
    found = hazard_ratios(cohort.X, cohort.y, **shape)
    own = found.table[found.table["predictor"] == "hormone"]
    assert own["within"].tolist() == ["meno = Post", "meno = Pre"]
    expected = [[0.6931340465, 0.5134738127, 0.9356559078], [0.6520799698, 0.4097299197, 1.0377770005]]
    assert_allclose(own[LIMITS], expected, 1e-6)
    assert found.interactions.to_dict() == {"hormone × meno": pytest.approx(0.82843071)}
    patient = pd.DataFrame({"age": [60], "hormone": "Yes", "meno": "Pre"})
    assert CoxModel(**shape).fit(cohort.X, cohort.y).predict_survival(patient, [1826]) == pytest.approx(0.6735334268)


@pytest.mark.parametrize("as_numbers", [False, True])
def test_a_comparison_with_an_empty_cell_has_no_ratio(as_numbers):
    cohort = breast()
    kept = ((cohort.X["hormone"] == "Yes") | (cohort.X["meno"] == "Pre")).to_numpy()
    X = cohort.X[["hormone", "meno"]][kept]
    X = X.apply(lambda column: column.cat.codes * 1.0) if as_numbers else X
    table = hazard_ratios(X, cohort.y[kept], interactions=[("hormone", "meno")]).table
    assert table["reason"][0] == "it does not vary"
    assert np.isnan(table["hazard_ratio"][0])


def test_a_cut_number_has_a_ratio_for_each_range():
    # coxph(Surv(time, event) ~ cut(nodes, c(0, 3, 9, 99)) + hormone, g)
    found = hazard_ratios(breast().X[["nodes", "hormone"]], breast().y, cuts={"nodes": [9, 3]})
    assert found.names.tolist()[:2] == ["nodes: Over 3 to 9 vs Up to 3", "nodes: Over 9 vs Up to 3"]
    assert_allclose(found.table.loc[1, LIMITS].astype(float), [3.990143891, 2.9684090294, 5.3635628084], 1e-6)


def test_each_stratum_predicts_from_its_own_baseline_and_a_new_one_from_all():
    # f <- coxph(Surv(time, event) ~ age + hormone + strata(meno), g)
    # summary(survfit(f, data.frame(age = 60, hormone = "Yes", meno = c("Pre", "Post"))), times = 1826)
    model = CoxModel(["meno"], terms=["age", "hormone"]).fit(breast().X, breast().y)
    patients = pd.DataFrame({"age": 60, "hormone": "Yes", "meno": ["Pre", "Post", "new", None]})
    before, after, new, missing = model.predict_survival(patients, [1826])[:, 0]
    assert_allclose([before, after], [0.6878247295, 0.5334064297], 1e-6)
    assert after < new == missing < before


def test_the_model_has_the_ratios_equation_and_cross_validates():
    cohort = breast()
    model, found = CoxModel(**SHAPE).fit(cohort.X, cohort.y), hazard_ratios(cohort.X, cohort.y, **SHAPE)
    pd.testing.assert_frame_equal(model.coefficients, found.coefficients, atol=1e-6)
    assert_allclose(model.baseline_survival([1826]), found.baseline_survival([1826]), 1e-6)
    assert cross_val_score(clone(model), cohort.X, cohort.y, cv=3).mean() > 0.62
    assert "686 patients" in repr(found)
    assert "<table" in found._repr_html_()
    assert len(found.plot().data[0].x) == len(found.table)


def test_the_printed_equation_predicts_also_for_gaps():
    X, y = clinical(400)
    model = CoxModel(ordinary=True, interactions=[("marker", "stage")]).fit(X, y)
    terms = model.coefficients.set_index(["predictor", "level"])
    patients = pd.DataFrame({"marker": [1.0, np.nan, 1.0], "noise": np.nan, "stage": ["III", "II", None]})
    marker = 1 - terms.loc[("marker", ""), "centre"]
    stages, products = terms.loc["stage"], terms.loc["marker × stage", "coefficient"].to_numpy()
    by_stage = stages["coefficient"].to_numpy() + marker * products
    own = marker * terms.loc[("marker", ""), "coefficient"]
    sums = [own + by_stage[1], stages["coefficient"].iloc[0], own + stages["share"] @ by_stage]
    by_hand = model.baseline_survival([30]).iloc[0, 0] ** np.exp(sums)
    assert_allclose(model.predict_survival(patients, [30])[:, 0], by_hand)


def test_each_competing_cause_has_its_own_cause_specific_equation():
    cohort = liver()
    model = CoxModel(["sex"], terms=["age", "bili"]).fit(cohort.X, cohort.y)
    for fitted, y in (model, cohort.outcome), (model.competing_, cohort.outcome.swapped()):
        found = hazard_ratios(cohort.X[["age", "bili", "sex"]], y, ["sex"])
        assert_allclose(fitted.coefficients["coefficient"], np.log(found.table["hazard_ratio"]), 1e-5)
        assert_allclose(fitted.baseline_survival([1826]), found.baseline_survival([1826]), 1e-5)


def test_the_lasso_finds_the_true_genes_and_keeps_coxnets_coefficients():
    X, y = genes()
    model = CoxModel(select=True).fit(X, y)
    assert model.names_[:3] == ["gene 0", "gene 1", "gene 2"]
    assert len(model.names_) < 40
    peer = CoxnetSurvivalAnalysis(l1_ratio=1, alphas=[model.alpha_], tol=1e-10).fit(X / X.std(ddof=0), y)
    assert_allclose(model.coef_, peer.coef_[X.columns.isin(model.names_), 0], atol=0.005)
    new, outcomes = genes(seed=1)
    assert model.score(new[model.names_], outcomes) > 0.75


def test_selected_noise_does_not_cross_validate():
    X, y = genes(100, 200)
    assert cross_val_score(CoxModel(select=True), X.iloc[:, 3:], y, cv=3).mean() < 0.58


def test_each_predictor_alone_has_its_false_discovery_rate():
    X, y = genes(p=30)
    found = univariable_ratios(X, y)
    table = found.table
    assert table["hazard_ratio"][4] == pytest.approx(hazard_ratios(X[["gene 4"]], y).table["hazard_ratio"][0])
    by_hand = np.minimum.accumulate((table["p"] * 30 / np.arange(1, 31))[::-1])[::-1]
    assert_allclose(table["fdr"], by_hand, 1e-4)
    assert "3 of 30 predictors" in repr(found)


def test_time_ratios_equal_survreg():
    # for (d in c("weibull", "lognormal", "loglogistic")) f <- survreg(Surv(time, event) ~ hormone + nodes, g, dist = d)
    found = time_ratios(breast().X[["hormone", "nodes"]], breast().y)
    assert found.family == "log-normal"
    assert_allclose(found.aic, [5216.245297, 5175.651783, 5189.854171], atol=0.01)
    expected = [[1.3968449899, 1.1535101928, 1.6915116469], [0.9394365108, 0.9249249171, 0.9541757838]]
    assert_allclose(found.table[["time_ratio", "lower", "upper"]], expected, 1e-3)
    misses = found.calibration.sub(found.calibration.index, axis=0).abs().mean()
    assert misses["log-normal"] < min(misses["Weibull"], 0.03)
    assert len(found.plot().data) == 3
    with pytest.raises(InputError, match="competing events"):
        time_ratios(liver().X, liver().y)


def test_time_ratios_allow_for_late_entry_and_doubt_curves_that_cross():
    rng = np.random.default_rng(0)
    arm, noise, entry = rng.random(900) < 0.5, rng.normal(size=900), rng.exponential(0.7, 900)
    time = np.exp(0.5 * arm + noise)
    seen = time > entry
    found = time_ratios(np.c_[arm][seen], outcome(time[seen], seen[seen], entry=entry[seen]))
    assert found.table["lower"][0] < np.exp(0.5) < found.table["upper"][0]
    assert found.constant_p > 0.05
    assert time_ratios(np.c_[arm], outcome(np.exp(noise * (1 + arm)), np.ones(900))).constant_p < 0.001
