"""Adjusted comparisons. In R, g is as in samples.py, with g$z <- g$hormone == "Yes" and i <- seq_len(nrow(g)) - 1."""

from dataclasses import replace

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.utils import restricted_mean_survival_time

from survcore import Analysis, InputError, Settings, compare_treatments, outcome
from survcore.describe.groups import compare
from survcore.regression.propensity import Treated
from survcore.report.blocks import Chart, Table, Text
from survcore.report.contents import FULL_REPORT
from tests.describe.samples import breast, cohort_of, liver
from tests.describe.test_chapters import blocks_of, groups, shown

treatments = FULL_REPORT["Treatments"]


def confounded(n=1500, seed=0, ratio=1.0):
    """The treatment goes to those with an extreme marker and to the old, who both fare worse."""
    rng = np.random.default_rng(seed)
    marker, age, noise = rng.normal(size=(3, n))
    treated = rng.logistic(size=n) < 0.6 * marker**2 + 0.8 * age - 1
    failure = rng.exponential(6 / np.exp(0.4 * marker**2 + 0.7 * age) / np.where(treated, ratio, 1))
    lost = rng.uniform(2, 10, n)
    X = pd.DataFrame({"marker": marker, "age": age, "noise": noise, "drug": np.where(treated, "Yes", "No")})
    return X.astype({"drug": "category"}), outcome(np.minimum(failure, lost), failure <= lost)


def test_the_logistic_model_its_overlap_weights_and_matching_equal_r():
    cohort = breast()
    patients = Treated((cohort.X["hormone"] == "Yes").to_numpy(), np.ones(len(cohort)))
    lines = cohort.X[["age", "nodes"]]
    # m <- glm(z ~ age + nodes, binomial, g); predict(m)[1:3]. Ours has a faint ridge.
    log_odds = patients.log_odds(((lines - lines.mean()) / lines.std()).to_numpy().T)
    np.testing.assert_allclose(log_odds[:3], [0.3593365, -0.4521046, -0.3294938], atol=2e-3)
    # coxph(Surv(time, event) ~ z, g, weights = ifelse(z, 1 - fitted(m), fitted(m)), robust = TRUE)
    members = {"No": np.flatnonzero(~patients.treated), "Yes": np.flatnonzero(patients.treated)}
    found = compare("z", cohort.outcome.sampled(patients.overlap_weights(log_odds)), members)
    np.testing.assert_allclose(found.ratio[["hazard_ratio", "lower", "upper"]], [[0.67877, 0.52693, 0.87436]], 5e-4)
    # w <- matchit(z ~ 1, g, distance = predict(m) + sin(i) / 100, caliper = 0.2)$weights; c(sum(w), sum(i[w > 0]))
    matched = patients.matched(log_odds + np.sin(np.arange(len(cohort))) / 100)
    assert (matched.sum(), np.flatnonzero(matched).sum()) == (486, 163928)
    assert patients.treated[matched].mean() == 0.5


def test_the_estimates_are_those_of_lifelines_with_the_same_weights():
    X, y = confounded(600, ratio=0.6)
    found = compare_treatments(X, y, "drug", 3)
    table = pd.DataFrame(y).assign(drug=X["drug"] == "Yes", w=found.weights).query("w > 0")
    cox = CoxPHFitter().fit(table, "time", "event", weights_col="w", robust=True).summary.iloc[0]
    np.testing.assert_allclose(
        found.estimate("hazard_ratio"), cox[["exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%"]], 1e-3
    )
    with pytest.warns(Warning, match="weights are not integers"):
        no, yes = (KaplanMeierFitter().fit(a["time"], a["event"], weights=a["w"]) for _, a in table.groupby("drug"))
    assert found.estimate("risk_difference").value == pytest.approx(no.predict(3) - yes.predict(3))
    means = [restricted_mean_survival_time(each, 3) for each in (no, yes)]
    assert found.estimate("rmst_difference").value == pytest.approx(means[1] - means[0], 1e-3)
    assert found.balance["after"].max() < 0.01 < 0.5 < found.balance["before"].max()
    assert "Yes against No after overlap weighting" in repr(found)
    assert "<table" in found._repr_html_()
    assert isinstance(found.plot(), go.Figure)


@pytest.mark.parametrize("method", ["overlap", "matching", "inverse"])
@pytest.mark.parametrize("gaps", [False, True])
def test_a_useless_treatment_does_nothing_once_adjusted(method, gaps):
    X, y = confounded(3000)
    X["age"] = X["age"].mask(gaps & (X["noise"] > 0.4))
    found = compare_treatments(X, y, "drug", 3, method)
    assert found.crude.ratio["lower"].item() > 1.5
    assert found.estimate("hazard_ratio").value == pytest.approx(1, abs=0.15)
    assert found.table["p"].min() > 0.05 / 18  # Bonferroni, over these cases and measures


def test_the_e_value_is_vanderweele_and_dings():
    X, y = confounded(800, ratio=0.4)
    found = compare_treatments(X, y, "drug")
    ratio, _, upper = found.estimate("hazard_ratio")
    for hazard, strength in zip((ratio, upper), found.e_values, strict=True):
        # A confounder of this strength has the bounding factor that equals the risk ratio.
        risk_ratio = (1 - 0.5 ** np.sqrt(1 / hazard)) / (1 - 0.5 ** np.sqrt(hazard))
        assert strength**2 / (2 * strength - 1) == pytest.approx(risk_ratio)
    assert compare_treatments(*confounded(800), "drug").e_values[1] == 1


def test_those_who_could_not_be_treated_are_left_out_and_the_headline_says_so_first():
    X, y = confounded()
    X["nodes"] = np.where(X["drug"] == "Yes", 1, 0) + np.arange(len(X)) % 3.0
    X["nodes"] = X["nodes"].clip(upper=2)
    found = compare_treatments(X, y, "drug", 3)
    assert found.apart["nodes at most 0"] == np.sum(X["nodes"] == 0)
    assert not found.weights[X["nodes"] == 0].any()
    assert np.sum(found.weights == 0) == sum(found.apart.values())
    headline = blocks_of(treatments, cohort_of(y, **X), group="drug")[0].text
    assert headline.startswith(f"Of 1,500 patients, {np.sum(found.weights == 0)} could not be compared")


def test_poor_overlap_and_failed_balance_head_the_result():
    X, y = confounded(500)
    X["drug"] = X["age"] + X["marker"] + X["noise"] / 50 + np.sin(np.arange(500)) / 2 > 0
    assert compare_treatments(X, y, "drug").heading.count("Overlap is poor") == 1
    assert compare_treatments(X, y, "drug", method="inverse").heading.startswith("Balance failed")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"treated": "Maybe"}, "The arms are No and Yes"),
        ({"method": "stratified"}, "The method must be"),
        ({"method": "matching", "weights": np.ones(300)}, "without sampling weights"),
        ({"time": 99}, "at most"),
        ({"treatment": "dose"}, "needs the column"),
        ({"treatment": "same"}, "not two groups"),
        ({"treatment": "tablets"}, "only repeats the treatment"),
    ],
)
def test_what_cannot_be_compared_says_why(change, words):
    X, y = confounded(300)
    X = X.assign(same=1.0, **({"tablets": X["drug"].cat.codes * 2.0} if change.get("treatment") == "tablets" else {}))
    with pytest.raises(InputError, match=words):
        compare_treatments(X, y, **{"treatment": "drug"} | change)


def test_any_two_arms_of_several_with_competing_events_and_late_entry():
    cohort = liver(late=True)
    arms = list(cohort.X["oedema"].cat.categories)
    text = shown(blocks_of(treatments, cohort, group="oedema", treated=arms[0], against=arms[2]))
    assert f"cause-specific hazard ratio of oedema ({arms[0]} against {arms[2]})" in text
    assert "Difference in risk by" in text


def later(n=3000):
    """A useless operation, for which patients must survive a wait. Also whether they ever had it."""
    rng = np.random.default_rng(0)
    age = rng.normal(size=n)
    failure, lost = rng.exponential(3 / np.exp(0.5 * age)), rng.uniform(4, 8, n)
    y = outcome(np.minimum(failure, lost), failure <= lost)
    when = pd.Series(rng.uniform(0, 2, n)).where(rng.logistic(size=n) > age)
    when = when.where(when < y["time"])
    cohort = cohort_of(y, age=age, operated=pd.Categorical(np.where(when.notna(), "Yes", "No")))
    return replace(cohort, during=pd.DataFrame({"operation": when}))


def test_a_later_treatment_gains_nothing_from_the_wait():
    cohort = later()
    assert compare_treatments(cohort.X, cohort.y, "operated").estimate("hazard_ratio").upper < 0.7
    found = compare_treatments(cohort.X.join(cohort.during), cohort.y, "operation", dated=True)
    assert found.estimate("hazard_ratio").lower < 1 < found.estimate("hazard_ratio").upper
    assert list(found.confounders) == ["age"]
    finding = blocks_of(treatments, cohort, group="operation")[0].text
    assert "(Begun against Not begun), if event-free at" in finding
    lower, upper = map(float, finding.rpartition("(")[2].strip(").").split(" to "))
    assert "from the day they began" in finding
    assert lower < 1 < upper
    undated = blocks_of(treatments, cohort, group="operated", decided="unknown")
    assert all(isinstance(block, Text) and "immortal time" in block.text for block in undated)


def test_the_arms_are_balanced_within_each_subgroup():
    X, y = confounded()
    found = compare_treatments(X, y, "drug")
    rows = np.flatnonzero((X["noise"] > 0) & (found.weights > 0))
    signed = found.rebalanced(rows) * np.where(X["drug"][rows] == "Yes", 1, -1)
    assert abs(signed @ X["age"][rows]) < 0.002 * abs(signed).sum()


def test_only_randomised_groups_have_an_effect():
    X, y = confounded(600)
    cohort = cohort_of(y, **X)
    text = shown(blocks_of(groups, cohort, group="drug"))
    assert "also differed at the start in age" in text
    assert "The effect of" not in text
    assert "Favours" not in text
    for settings in {"randomised": True}, {"paper": "trial"}:
        text = shown(blocks_of(groups, cohort, group="drug", **settings))
        assert "The effect of drug (Yes against No)" in text
        assert "Favours Yes" in text
        assert "also differed" not in text
    analysis = Analysis(b"", cohort, Settings(group="drug", randomised=True, decided="start"))
    analysis.change(group="age")
    assert (analysis.settings.randomised, analysis.settings.decided) == (False, None)


def test_the_default_report_of_treatments_names_no_rare_level():
    X, y = confounded(400)
    X["site"] = pd.Categorical(np.where(np.arange(400) < 3, "Zebra", np.resize(["A", "B"], 400)))
    shared, whole = (blocks_of(treatments, cohort_of(y, **X), each, group="drug") for each in (False, True))
    assert "Zebra" in shown(whole)
    assert "Zebra" not in shown(shared) + "".join(block.full.to_csv() for block in shared if isinstance(block, Table))
    assert sum(isinstance(block, Chart) for block in shared) == 4
