"""Weighted groups, later exposures, repeated events and the notebook's calls.

In R, g is as in samples.py, with i <- seq_len(nrow(g)) - 1, g$w <- 1 + i %% 5 and g$c <- i %% 97.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest

from survcore import Analysis, InputError, kaplan_meier, outcome, restricted_mean, table_one
from survcore.cohort.cohort import Intervals
from survcore.describe.groups import compare_by, make_arms, mean_events, pairwise_tests
from survcore.describe.subgroups import subgroup_effects
from survcore.report.blocks import Table
from tests.describe.samples import breast, liver
from tests.describe.test_chapters import blocks_of, groups, shown

ROWS = np.arange(686)
WEIGHTS, CLUSTER = 1.0 + ROWS % 5, ROWS % 97


def table_of(blocks, name):
    return next(block for block in blocks if isinstance(block, Table) and block.name == name)


def test_notebook_results_print_and_plot():
    cohort = breast()
    curves = kaplan_meier(pd.DataFrame(cohort.y), cohort.X["hormone"])
    assert curves.test == compare_by(cohort, "hormone").test
    assert curves.table.query("group == 'No' and time <= 1826")["survival"].iloc[-1] == pytest.approx(0.4368057718)
    risks = kaplan_meier(liver().y, liver().X["sex"])
    assert "Gray's p = 0.111" in repr(risks)
    assert risks.table.query("group == 'Male'")["risk"].is_monotonic_increasing
    assert all(isinstance(each.plot(), go.Figure) for each in (curves, risks, kaplan_meier(cohort.y)))
    for found in curves, table_one(cohort.X), restricted_mean(cohort.y, 1826, cohort.X["hormone"]):
        assert len(repr(found).splitlines()) < 30
        assert "<table" in found._repr_html_()
    with pytest.raises(InputError, match="Cut a measurement"):
        kaplan_meier(cohort.y, cohort.X["pgr"])


def test_weighted_restricted_means_and_their_clustered_difference_equal_r():
    # f <- survfit(Surv(time, event) ~ hormone, g, weights = w, robust = TRUE)
    # r <- residuals(f, times = 1826, type = "rmst", weighted = TRUE), summed in squares by hormone, or signed and by c
    cohort = breast()
    found = restricted_mean(cohort.y, 1826, cohort.X["hormone"], weights=WEIGHTS)
    np.testing.assert_allclose(found.table[["mean", "se"]], [[1247.124421, 34.50316], [1451.179699, 38.8922502]])
    found = restricted_mean(cohort.y, 1826, cohort.X["hormone"], weights=WEIGHTS, cluster=CLUSTER)
    assert found.differences["se"].item() == pytest.approx(56.92874628)
    alone = restricted_mean(cohort.y, 1826, cohort.X["hormone"], cluster=cohort.X["hormone"])
    assert alone.differences[["lower", "p"]].isna().all(axis=None)


def test_the_weighted_baseline_table_equals_r():
    # svyquantile and svymean of svydesign(~1, weights = ~w, data = g), and cov.wt, by hormone
    X = breast().X
    found = table_one(X[["age", "meno"]], X["hormone"], WEIGHTS)
    assert found.table["Yes (n = 246)"].tolist() == ["57 (50 to 63)", "75%", "25%"]
    assert found.differences["age"] == pytest.approx(0.5199766968)


def test_the_robust_test_of_interaction_equals_r():
    # summary(coxph(Surv(time, event) ~ hormone * meno, g, weights = w, robust = TRUE))
    cohort = replace(breast(), weights=WEIGHTS)
    found = subgroup_effects(cohort.X, cohort.outcome, compare_by(cohort, "hormone").members, ["meno"])
    assert found.interactions["meno"] == pytest.approx(0.85039134, 1e-4)


def test_subgroups_are_cut_where_asked_and_are_of_the_two_groups_named():
    settings = {"group": "grade", "treated": "II", "against": "III", "subgroups": ["age", "grade"]}
    blocks = blocks_of(groups, breast(), subgroup_cuts={"age": 65}, **settings)
    table = table_of(blocks, "Subgroups").full
    assert table["Subgroup"].tolist() == ["Both groups", "Up to 65", "Over 65"]
    assert table["Patients"][0] == 444 + 161
    assert "All of II and III" in shown(blocks)


def test_pairwise_tests_equal_r():
    # p.adjust(combn(c("I", "II", "III"), 2, \(k) survdiff(Surv(time, event) ~ grade, g[g$grade %in% k, ])$pvalue))
    cohort = breast()
    table = pairwise_tests(cohort.outcome, compare_by(cohort, "grade").arms)
    np.testing.assert_allclose(table["Holm's p"], [4.353744461e-04, 2.559061703e-05, 3.537432568e-02])


def test_simon_and_makuchs_curves_equal_r():
    # t <- tmerge(g, g, id = i, e = event(time, event), after = tdc(ifelse(i %% 3 == 0, 30 + 2 * i, NA)))
    during = pd.DataFrame({"relapse": np.where(ROWS % 3 == 0, 30 + 2 * ROWS, np.nan)})
    cohort = replace(breast(), during=during)
    found = compare_by(cohort, "relapse")
    # coxph(Surv(tstart, tstop, e) ~ after, t, cluster = i), and its $rscore
    assert found.test.chi_squared == pytest.approx(0.1241594508)
    np.testing.assert_allclose(found.ratio[["hazard_ratio", "lower", "upper"]], [[1.05671, 0.779522, 1.432463]], 1e-5)
    # survfit(Surv(tstart, tstop, e) ~ after, t, start.time = 200.5)
    later = compare_by(cohort, "relapse", start=200.5)
    np.testing.assert_allclose([arm.band.curve.at(1826) for arm in later.arms], [0.5080738265, 0.4694772122])
    text = shown(blocks_of(groups, cohort, group="relapse"))
    assert "Simon-Makuch" in text
    assert "estricted mean" not in text


def test_the_mean_number_of_events_equals_r():
    # survfit(Surv(a, b, e) ~ 1, r, id = i, robust = TRUE)$cumhaz and $std.chaz, with r as these rows
    cohort = breast()
    time = cohort.y["time"]
    rows = outcome(np.r_[time // 2, time], np.r_[ROWS % 2 == 0, cohort.y["event"]], entry=np.r_[0 * time, time // 2])
    cohort = replace(cohort, intervals=Intervals(np.r_[ROWS, ROWS], pd.concat([cohort.X] * 2), rows))
    mean, lower, upper = mean_events(cohort, make_arms(cohort.outcome, {"": ROWS})[0]).estimates(1826)
    assert mean == pytest.approx(1.40556097651)
    assert np.log(upper / lower) / 2 / 1.959964 * mean == pytest.approx(0.05751069186, 1e-6)
    assert table_of(blocks_of(groups, cohort, group="hormone"), "Mean number of events").shown.size


def test_follow_up_is_given_by_arm():
    # survfit(Surv(time, !event) ~ hormone, g)
    table = table_of(blocks_of(groups, breast(), group="hormone"), "Survival by group").shown.set_index("")
    assert table.loc["Median follow-up (time units)"].tolist() == ["1,582", "1,729"]


def test_the_baseline_table_takes_columns_that_are_not_predictors():
    analysis = Analysis.from_sample("gbsg2", exclude=["Age (years)"])
    analysis.change(group="Hormone therapy", baseline_columns=["Tumour grade", "Age (years)"])
    table = table_of(blocks_of(groups, analysis), "Baseline").shown
    assert set(table["Predictor"]) == {"Tumour grade", "Age (years)", ""}
    assert "53 (46 to 61)" in table.to_csv()
