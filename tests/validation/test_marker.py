"""The R beside each number starts from:

i = 1:240; a = ((i * 37) %% 101) / 101; m = ((i * 59) %% 103) / 103; g = i %% 3; w = 1 + i %% 4; id = i %/% 2
fail = -log(((i * 53) %% 241 + 0.5) / 241.5) / (0.1 * exp(1.5 * a + 0.8 * m)); loss = 0.5 + 12 * ((i * 71) %% 239) / 239
y = Surv(pmin(fail, loss), fail < loss)
"""

import numpy as np
import pandas as pd
import pytest
from lifelines.statistics import logrank_test

import survcore
from survcore import InputError, Settings, added_value, best_cut
from survcore.report.blocks import Chart, Method, Request, Text
from survcore.report.sections import marker
from survcore.validation.marker import WITH, WITHOUT
from tests.cohorts import analysis_from, as_table, clinical
from tests.validation import naive

ROW = np.arange(1, 241)
X = pd.DataFrame({"a": ROW * 37 % 101 / 101, "m": ROW * 59 % 103 / 103, "g": (ROW % 3).astype(str)})
FAIL = -np.log((ROW * 53 % 241 + 0.5) / 241.5) / (0.1 * np.exp(1.5 * X["a"] + 0.8 * X["m"]))
LOSS = 0.5 + 12 * (ROW * 71 % 239) / 239
Y = pd.DataFrame({"time": np.minimum(FAIL, LOSS), "event": FAIL < LOSS})


def followed(rng, log_hazard):
    failure = rng.exponential(5 / np.exp(log_hazard))
    lost = rng.uniform(2, 10, len(failure))
    return survcore.outcome(np.minimum(failure, lost), failure < lost)


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("m", {"terms": ["a"]}, 0.0155534874),  # anova(coxph(y ~ a), coxph(y ~ a + m))
        ("g", {}, 0.7085974564),  # anova(coxph(y ~ a + m), coxph(y ~ a + m + factor(g)))
        ("m", {"strata": ["g"]}, 0.0219562512),  # the first, with strata(g) in both
        ("m", {"terms": ["a"], "cuts": {"m": [0.5]}}, 0.0155534874),  # a marker is never cut
    ],
)
def test_the_test_equals_r(name, options, expected):
    assert added_value(X, Y, name, 5, model=survcore.CoxModel(**options)).p == pytest.approx(expected, 1e-5)


def test_with_weights_and_clusters_the_test_is_rs_robust_one():
    # coxph(y ~ a + m, weights = w, cluster = id)
    found = added_value(X[["a", "m"]], Y, "m", 5, weights=1 + ROW % 4, cluster=ROW // 2)
    assert found.p == pytest.approx(0.0093230395, 1e-5)


def test_gains_are_the_differences_between_two_cross_validated_models():
    found = added_value(X, Y, "m", 5, threshold=0.7)
    full, reduced = (
        survcore.evaluate(X, Y, models={"Cox": survcore.CoxModel(terms=terms)}).at(5) for terms in ([], ["a", "g"])
    )
    for measure in "auc", "ipa":
        gain = full.estimate(measure).value - reduced.estimate(measure).value
        assert found.estimate(measure).value == pytest.approx(gain)
    assert found.estimate("net_benefit").value == pytest.approx((full.net_benefit(0.7) - reduced.net_benefit(0.7))[0])


def test_a_marker_may_be_the_only_predictor():
    found = added_value(X[["a"]], Y, "a", 5)
    assert found.models[WITHOUT].estimate("auc").value == pytest.approx(0.5)
    assert found.estimate("auc").lower > 0


def test_a_u_shaped_marker_is_not_called_useless():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(500, 2)), columns=["age", "sodium"])
    found = added_value(table, followed(rng, 0.4 * table["age"] + 0.5 * table["sodium"] ** 2 - 0.5), "sodium", 3)
    assert found.p < 1e-6
    assert found.estimate("auc").lower > 0
    risk = found.risk_curve[0]["observed"]
    assert min(risk.iloc[0], risk.iloc[-1]) > risk.min() + 0.2


def test_a_marker_gets_no_credit_for_filling_the_gaps_of_a_predictor():
    rng = np.random.default_rng(0)
    stage = rng.normal(size=1500)
    table = pd.DataFrame({"stage": np.where(rng.random(1500) < 0.4, np.nan, stage), "m": stage + rng.normal(size=1500)})
    y = followed(rng, stage)
    assert added_value(table.fillna(0), y, "m", 3).p < 0.001
    assert added_value(table, y, "m", 3).p > 0.05


def test_patients_without_the_marker_are_left_out_of_both_models():
    table = X.assign(m=X["m"].mask(ROW % 5 == 0))
    found = added_value(table, Y, "m", 5)
    assert found.models[WITH].n_patients == found.models[WITHOUT].n_patients == 192
    pd.testing.assert_frame_equal(found.table, added_value(X[ROW % 5 > 0], Y[ROW % 5 > 0], "m", 5).table)


def test_the_curve_of_risk_is_absolute_under_competing_events_and_late_entry():
    _, y, rows, rate = naive.hidden_cohort(np.random.default_rng(0), 6000)
    found = added_value(pd.DataFrame({"rate": rate[rows]}), y, "rate", 0.8)
    for table in found.risk_curve:
        middle = table[table["predicted"] < np.quantile(rate, 0.9)]
        np.testing.assert_allclose(middle["observed"], naive.true_risk(middle["predicted"], 0.8), atol=0.06)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (X.drop(columns="m"), {}, "must be a predictor"),
        (X.assign(m=1.0), {}, "that varies"),
        (X.assign(m=2 * X["a"]), {}, "follows from the other"),
        (X, {"threshold": 20}, "Write 20% as 0.2"),
    ],
)
def test_bad_input_is_named(table, options, message):
    with pytest.raises(InputError, match=message):
        added_value(table, Y, "m", 5, **options)


def test_the_best_cut_is_that_of_maxstat():
    # maxstat.test(y ~ m, smethod = "LogRank", pmethod = "condMC", B = 20000) has M = 2.494 at 0.534, and p = 0.14
    found = best_cut(X["m"], Y)
    assert ((X["m"] > found.cut) == (X["m"] > 0.5339806)).all()
    assert found.search["statistic"].max() == pytest.approx(2.494, abs=0.06)
    assert found.p == pytest.approx(0.14, abs=0.03)
    above = X["m"] > found.cut
    naive_p = logrank_test(Y["time"][above], Y["time"][~above], Y["event"][above], Y["event"][~above]).p_value
    assert naive_p < 0.02
    (row,) = found.table.itertuples()
    assert row.lower < 1 < row.hazard_ratio < row.uncorrected < row.upper


def test_a_real_step_is_found_and_hardly_shrunk():
    rng = np.random.default_rng(0)
    values = rng.normal(size=1500)
    found = best_cut(values, followed(rng, np.log(3) * (values > 0.5)))
    assert (found.cut, found.p) == pytest.approx((0.5, 0.0005), abs=0.05)
    assert found.table["hazard_ratio"][0] == pytest.approx(3, 0.12)


def test_a_search_of_noise_is_rarely_significant_and_its_ratio_shrinks_to_one():
    rng = np.random.default_rng(0)
    runs = [best_cut(rng.normal(size=80), followed(rng, np.zeros(80))) for _ in range(60)]
    assert sum(run.p < 0.05 for run in runs) <= 7
    sizes = np.abs(np.log(pd.concat([run.table for run in runs]))).mean()
    assert sizes["hazard_ratio"] < sizes["uncorrected"] / 3


@pytest.mark.parametrize("values", [X["g"], 1.0 * (ROW > 3), np.full(240, np.nan)])
def test_what_cannot_be_cut_is_refused(values):
    with pytest.raises(InputError, match=r"needs a finite number|No cut leaves"):
        best_cut(values, Y)


@pytest.mark.parametrize(
    "found", [lambda: added_value(X, Y, "m", 5), lambda: added_value(X, Y, "g", 5), lambda: best_cut(X["m"], Y)]
)
def test_results_show_themselves(found):
    found = found()
    assert repr(found).startswith(found.heading)
    assert "<table" in found._repr_html_()
    assert all(len(trace.x) for trace in found.plot().data)


def blocks(entry, **settings):
    return list(entry(Request(analysis_from(as_table(*clinical()), Settings(**settings)), False)))


def test_the_curve_comes_first_and_a_cut_only_on_request():
    assert not blocks(marker.added_value, group="marker")
    assert not blocks(marker.cut_point, marker="marker")
    found = blocks(marker.added_value, marker="marker", terms=["stage"])
    assert found[0].text.startswith(
        "marker added information to a Cox model of stage (likelihood-ratio test, p < 0.001)"
    )
    assert next(block.name for block in found if isinstance(block, Chart)) == "marker-risk"
    assert "multiple imputations" in next(block.text for block in found if isinstance(block, Method))


def test_noise_is_given_no_worth_and_no_cut():
    assert "did not clearly add" in blocks(marker.added_value, marker="noise")[0].text
    found = blocks(marker.cut_point, marker="noise", find_cut=True)
    assert found[0].text.startswith("No cut-point of noise clearly divided")
    assert [block.kind for block in found if isinstance(block, Text)] == ["finding"]
