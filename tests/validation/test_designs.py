"""Sampling weights, clusters, test sets and centres; and what validation gives besides its scores."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_curve

import survcore
from survcore import CoxModel, InputError, Settings, evaluate, validate
from survcore.analysis import Upload, steps
from survcore.report.blocks import Request, Table, Text
from survcore.report.sections import accuracy, new_patients, validation
from survcore.stats.ipcw import CensoringWeights, Status, harrell_c
from survcore.stats.outcome import Outcome
from survcore.validation.at_time import riley_sizes
from survcore.validation.cross_validation import COX, FOREST, Prediction, cross_validation, external_validation
from survcore.validation.scores import Evaluation
from tests.cohorts import analysis_from, as_table, clinical, tied_outcome
from tests.validation import naive
from tests.validation.test_marker import ROW, X, Y

RISK = 0.2 + 0.6 * X["a"].to_numpy()


def shown(entry, analysis):
    return list(entry(Request(analysis, False)))


def texts(blocks, kind):
    return " ".join(block.text for block in blocks if isinstance(block, Text) and block.kind == kind)


def test_weights_and_clusters_equal_r():
    """On the data of test_marker.py, with risk = 0.2 + 0.6 * a."""
    weights = 1 + ROW % 4
    found = validate(Y, RISK, 5, weights=weights, cluster=ROW // 2)
    # summary(survfit(y ~ 1, weights = w, cluster = id, robust = TRUE), 5)
    assert found.estimate("observed").value == pytest.approx(0.7788877678)
    assert found._limits.error(found.status.risk) == pytest.approx(0.0315394793)
    # coxph(Surv(pmin(time, 5), event & time <= 5) ~ log(-log(1 - risk)), weights = w)
    assert found.estimate("slope").value == pytest.approx(0.858680276)
    # concordance(y ~ a, weights = w, reverse = TRUE), and the error with cluster = id alone
    assert harrell_c(Outcome.of(Y).sampled(weights), RISK).value == pytest.approx(0.6281979395)
    influence = harrell_c(Outcome.of(Y), RISK).influence
    assert np.linalg.norm(np.bincount(ROW // 2, influence)) == pytest.approx(0.0207751646)


@pytest.mark.parametrize(("competing", "late"), [(0, False), (0.5, False), (0, True), (0.5, True)])
def test_weights_act_as_repeated_rows(competing, late, monkeypatch):
    monkeypatch.setattr("survcore.stats.ipcw.observation_dependence", lambda *_: 1.0)  # repeats would mislead it
    rng = np.random.default_rng(1)
    _, y, rows, rate = naive.hidden_cohort(rng, 400, competing, late)
    counts = rng.integers(1, 4, len(y))
    copies = np.arange(len(y)).repeat(counts)
    strata = 1 * (rate[rows] > 0.6)

    def scores(outcome, which):
        own = rate[rows][which]
        model = Prediction(own, lambda times: 1 - naive.true_risk(own[:, None], times, competing))
        weights = CensoringWeights(outcome, strata[which])
        status = Status(weights, 0.8)
        found = [status.risk, status.auc(own), status.net_benefit(own > 1, 0.3), weights.uno_c(0.8, own)]
        cut = outcome.until(1)
        return found, Evaluation(external_validation(cut, cut), {"": model}, 0.8).table["value"]

    (weighted, table), (repeated, expected) = scores(y.sampled(counts / 7), slice(None)), scores(y[copies], copies)
    np.testing.assert_allclose(table, expected, atol=1e-9)
    for one, other in zip(weighted, repeated, strict=True):
        assert one.value == pytest.approx(other.value)
        np.testing.assert_allclose(one.influence, np.bincount(copies, other.influence), atol=1e-10)


def test_copies_in_one_cluster_add_nothing_to_what_is_known():
    twice = np.arange(240).repeat(2)
    alone, copied = validate(Y, RISK, 5), validate(Y.iloc[twice], RISK[twice], 5, cluster=twice)
    for measure in "observed", "oe", "auc", "brier", "ipa":
        assert copied.estimate(measure) == pytest.approx(alone.estimate(measure), abs=0.003)
    assert np.ptp(copied.estimate("slope")) >= np.ptp(alone.estimate("slope"))


@pytest.mark.parametrize("n_clusters", [3, 12, 120])
def test_a_cluster_stays_in_one_fold(n_clusters):
    scored = cross_validation(Outcome.of(Y).sampled(cluster=ROW % n_clusters), 0)
    assert pd.Series(scored.folds).groupby(ROW % n_clusters).nunique().max() == 1
    assert scored.n_folds == min(5, n_clusters)


def test_copies_of_a_patient_do_not_vouch_for_each_other():
    rng = np.random.default_rng(0)
    copies = np.arange(60).repeat(4)
    noise, y = rng.normal(size=(60, 20))[copies], tied_outcome(rng, 60, distinct=1000)[copies]
    models = {COX: CoxModel()}
    assert evaluate(noise, y, models=models).estimate("harrell_c").lower > 0.55
    assert evaluate(noise, y, models=models, cluster=copies).estimate("harrell_c").lower < 0.5


@pytest.mark.parametrize(
    ("labels", "test_set", "scored"),
    [
        (["train", "train", "test"], None, [2]),
        (["Validation", "Validation", "other"], None, [0, 1]),
        ([0, 0, 1.0], None, [2]),
        ([0, 0, 1.0], "0", [0, 1]),
        (["train", "validation", "test"], None, [1, 2]),
        (["A", "B", "C"], "B", [1]),
    ],
)
def test_a_test_set_is_scored_by_the_model_of_the_others(labels, test_set, scored):
    found = evaluate(X, Y, models={COX: CoxModel()}, split=np.resize(labels, 240), test_set=test_set).at(5)
    test = np.isin(np.arange(240) % 3, scored)
    risk = CoxModel().fit(X[~test], Y[~test]).predict_incidence(X[test], [5])
    pd.testing.assert_frame_equal(found.table, validate(Y[test], risk, 5).table)


@pytest.mark.parametrize(("split", "test_set"), [(["a"] * 240, None), (["a", "b"], None), (["a", "b"] * 120, "c")])
def test_a_split_that_splits_nothing_is_refused(split, test_set):
    with pytest.raises(InputError, match=r"at least two|No patient is in"):
        evaluate(X, Y, split=split, test_set=test_set)


def test_centres_keep_their_case_mix_and_are_not_sorted_backwards():
    rng = np.random.default_rng(0)
    centre = np.arange(1200) % 4
    sick = rng.random(1200) < np.array([0.1, 0.4, 0.6, 0.9])[centre]
    y = tied_outcome(rng, 1200, 0.8 * sick + np.array([0.6, -0.6, 0.6, -0.6])[centre], 1000)
    found = evaluate(pd.DataFrame({"sick": sick * 1.0}), y, models={COX: CoxModel()}, split=centre)
    assert found.scored.n_folds == 4
    assert found.estimate("harrell_c").value == pytest.approx(harrell_c(Outcome.of(y), sick * 1.0).value)
    assert found.at(200).estimate("auc").value == pytest.approx(
        validate(y, 0.3 + 0.1 * sick, 200).estimate("auc").value
    )


def test_without_censoring_the_roc_curve_and_thresholds_are_the_usual_ones():
    y = Y.assign(event=True)
    found, cases = validate(y, RISK.round(1), 3), y["time"] <= 3
    np.testing.assert_allclose(found.roc.T, roc_curve(cases, RISK.round(1), drop_intermediate=False)[:2])
    (row,) = found.decision_curve([0.55]).itertuples()
    above = RISK.round(1) > 0.55
    assert (row.treated, row.sensitivity, row.specificity) == pytest.approx(
        (above.mean(), above[cases].mean(), 1 - above[~cases].mean())
    )


def test_the_area_under_the_roc_curve_is_the_auc():
    found = validate(Y, RISK, 5)
    assert np.trapezoid(found.roc["sensitivity"], found.roc["false_positives"]) == pytest.approx(
        found.estimate("auc")[0]
    )
    assert (found.spread["patients"] % 5 == 0).all()
    assert found.spread["patients"].sum() == pytest.approx(240, abs=20)


def test_a_subgroup_is_validated_as_if_alone_and_a_tiny_one_not_at_all():
    groups = np.where(ROW <= 4, "tiny", X["g"])
    found = validate(Y, RISK, 5).by(groups)
    assert list(found) == ["0", "1", "2"]
    pd.testing.assert_frame_equal(found["1"].table, validate(Y[groups == "1"], RISK[groups == "1"], 5).table)


def test_rileys_sizes_are_those_of_the_published_example():
    # pmsampsize(type = "s", csrsquared = 0.051, parameters = 30, rate = 0.065, timepoint = 2, meanfup = 2.07)
    assert np.ceil(riley_sizes(30, 0.051, 0.065 * 2.07))[0] == 5143
    # 2 * diff(coxph(y ~ log(-log(1 - risk)))$loglik) is 31.45961146, and there are 180 events
    expected = np.ceil(riley_sizes(10, 1 - np.exp(-31.45961146 / 240), 180 / 240))
    np.testing.assert_array_equal(validate(Y, RISK, 5).sample_size(10)[:2], expected)
    assert np.isinf(validate(Y, 1 - RISK, 5).sample_size(10)["shrinkage"])


def test_the_events_are_judged_against_every_candidate_parameter():
    table, y = clinical(600)
    said = texts(shown(accuracy.sample_size, analysis_from(as_table(table, y))), "finding")
    assert "4 candidate parameters" in said
    assert "That is enough" in said
    few = analysis_from(as_table(table, y), Settings(terms=["marker"]))
    assert "1 candidate parameter " in texts(shown(accuracy.sample_size, few), "finding")
    wide = table.join(pd.DataFrame(np.random.default_rng(0).normal(size=(600, 60))).add_prefix("gene"))
    assert "That is too few" in texts(shown(accuracy.sample_size, analysis_from(as_table(wide, y))), "finding")


def test_the_model_of_the_paper_heads_each_finding_and_has_its_own_terms():
    table, y = clinical()
    analysis = analysis_from(as_table(table, y), Settings(n_trees=20, predict_with="cox", terms=["stage"]))
    for entry in accuracy.overview, accuracy.variation, accuracy.discrimination, validation.of_models:
        assert "200 patients, the Cox model " in texts(shown(entry[False], analysis), "finding")
    expected = evaluate(table[["stage"]], y, models={COX: CoxModel()}).estimate("harrell_c")
    assert steps.accuracy(analysis).get().estimate("harrell_c") == pytest.approx(expected)
    assert next(iter(steps.validation(analysis).get().models)) == COX


@pytest.mark.parametrize("by_terms", [True, False])
def test_predictors_picked_by_hand_from_many_are_warned_of(by_terms):
    table, y = clinical()
    wide = as_table(table.join(pd.DataFrame(np.random.default_rng(0).normal(size=(200, 20))).add_prefix("gene")), y)
    picked = ["gene1", "gene2"]
    analysis = analysis_from(wide, Settings(terms=picked)) if by_terms else analysis_from(wide, predictors=picked)
    assert "2 predictors picked by hand from 23" in texts(validation.Subject(analysis).caveats(), "warning")
    assert not texts(validation.Subject(analysis_from(wide)).caveats(), "warning")


def test_a_weighted_cohort_is_scored_for_cox_and_the_forest_says_why_not():
    table, y = clinical()
    weights = np.resize([1.0, 2.5], 200)
    analysis = analysis_from(as_table(table, y).assign(w=weights), weights="w")
    found = steps.accuracy(analysis).get()
    assert found.main == COX
    assert FOREST not in found.models
    pd.testing.assert_frame_equal(found.table, evaluate(table, y, weights=weights).table)
    assert "Dipolar forest is not scored" in texts(shown(accuracy.overview[False], analysis), "aside")
    assert "the Cox model gives a mean risk" in texts(shown(validation.of_models[False], analysis), "finding")


def test_centres_left_out_are_no_predictor_and_each_has_its_scores():
    table = as_table(*clinical(300)).assign(centre=np.resize(["Leeds", "Oslo", "Graz"], 300))
    analysis = analysis_from(table, Settings(n_trees=20, calibration_time=40), split="centre")
    assert "centre" not in analysis.cohort.X
    assert texts(shown(validation.of_models[False], analysis), "finding").startswith("In cross-validation by centre")
    (scores,) = (block.shown for block in shown(validation.by_subgroup[False], analysis) if isinstance(block, Table))
    assert list(scores["Group"]) == ["Graz", "Leeds", "Oslo"]


@pytest.mark.parametrize("model", ["cox", "forest"])
def test_a_recalibrated_model_predicts_the_new_patients_mean_risk_and_is_saved(model):
    analysis = analysis_from(as_table(*clinical()), Settings(n_trees=20, predict_with=model, calibration_time=30))
    new, y = clinical(300, 5)
    new = new.fillna({"marker": 0})
    y["time"] *= 2
    analysis.new_patients = Upload("later.csv", as_table(new, y).to_csv(index=False).encode())

    def ratio(calculator):
        return validate(y, calculator.predict_incidence(new, [30]), 30).estimate("oe").value

    assert ratio(steps.calculator(analysis).get()) < 0.8
    assert "once its hazard is multiplied by 0." in texts(shown(new_patients.recalibration, analysis), "finding")
    analysis.change(recalibrate=True)
    saved = survcore.open_model(steps.model_file(analysis).get())
    assert ratio(saved) == pytest.approx(1, abs=0.002)
    assert "recalibrated" in saved.card.notes[-1]
    assert {score.measure for score in saved.card.scores} == {"auc", "slope"}
