from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import survcore
from survcore.analysis import Analysis, Settings, steps
from survcore.analysis.analysis import Upload
from survcore.analysis.steps import scoring
from survcore.cohort.time_scale import TimeScale
from survcore.report.blocks import Method, Request, Table, Text
from survcore.report.sections import accuracy, card, validation
from survcore.report.sections.validation import Subject
from survcore.runtime.paths import APP_FOLDER
from survcore.stats.influence import Estimate
from survcore.stats.outcome import Outcome
from survcore.validation.cross_validation import ADDITIVE_COX, COX, FOREST, Prediction, external_validation
from survcore.validation.scores import Evaluation
from tests.cohorts import analysis_from, as_table, clinical, tied_outcome
from tests.validation import naive

SCORES = (
    accuracy.overview, accuracy.variation, accuracy.discrimination, validation.of_column, validation.of_models,
    validation.thresholds, validation.by_subgroup,
)  # fmt: skip


def chapter(analysis, external=False):
    blocks = []
    for entries in SCORES:
        try:
            blocks += entries[external](Request(analysis, False))
        except survcore.InputError as problem:
            blocks.append(Text(str(problem), "warning"))
    return blocks


def said(blocks, kind="finding"):
    return [block.text for block in blocks if isinstance(block, Text) and block.kind == kind]


def with_own_risks(n=200, seed=0):
    X, y = clinical(n, seed)
    return as_table(X, y).assign(tool=1 - np.exp(-0.6 * np.exp(1.2 * X["marker"]))), y


def observed_risks(analysis, time):
    return [1 - arm.band.curve.at(time) for arm in steps.risk_groups(analysis).get().arms]


def test_one_binary_predictor_is_scored_the_right_way_round():
    analysis = Analysis.from_file(
        APP_FOLDER / "sample_data/gbsg2.csv", Settings(n_trees=40), predictors=["Hormone therapy"]
    )
    low, high = observed_risks(analysis, 1826)
    assert [len(arm.rows) for arm in steps.risk_groups(analysis).get().arms] == [246, 440]
    assert low < high
    # concordance(coxph(Surv(rfstime, status) ~ hormon, gbsg))
    assert steps.accuracy(analysis).get().estimate("harrell_c").value == pytest.approx(0.543, abs=0.001)
    for found in steps.validation(analysis).get().models.values():
        assert found.estimate("auc").value > 0.53
        assert found.estimate("ici").value < 0.03
        np.testing.assert_allclose(found.groups["predicted"], found.groups["observed"], atol=0.04)


@pytest.mark.parametrize("recipe", ["default", "published"])
@pytest.mark.parametrize("seed", range(2))
def test_risk_groups_of_coarse_predictors_are_in_order(recipe, seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(2, size=(600, 3))
    X = pd.DataFrame(codes, columns=["a", "b", "c"]).replace({0: "no", 1: "yes"})
    table = as_table(X, tied_outcome(rng, 600, codes @ [0.7, 0.5, 0], 300))
    analysis = analysis_from(table, Settings(n_trees=40, recipe=recipe))
    assert np.diff(observed_risks(analysis, 50)).min() > 0
    assert steps.ranking(analysis).get().lower > 0.5


def test_every_headline_says_whose_patients_and_which_recipe():
    analysis = analysis_from(as_table(*clinical()), Settings(n_trees=20, recipe="published"))
    analysis.new_patients = Upload("later.csv", as_table(*clinical(150, 5)).to_csv(index=False).encode())
    for external, whose in (False, "this cohort's 200 patients"), (True, "150 new patients in later.csv"):
        findings = said(chapter(analysis, external))
        assert len(findings) == 4
        assert all(f"{whose}, the published forest" in finding for finding in findings)


def test_averages_over_time_are_called_integrated():
    blocks = chapter(analysis_from(as_table(*clinical())))
    tables = {block.name: block for block in blocks if isinstance(block, Table)}
    for names in tables["Accuracy"].shown["Measure"], tables["Accuracy"].exact["measure"]:
        assert {name for name in names if "IPA" in name or "Brier" in name} == {
            "Integrated IPA",
            "Integrated Brier score",
        }
    assert {"IPA", "Brier score"} < set(tables["Validation"].shown.iloc[:, 0])
    methods = [block for block in blocks if isinstance(block, Method)]
    assert [
        ("integrated over time" in each.text, "Kattan" in str(each.references))
        for each in methods
        if "IPA" in each.text
    ] == [
        (True, False),
        (False, True),
    ]


@pytest.mark.parametrize(
    ("powers", "words"),
    [
        ((1, 0.2, 0.3), "clearly more than Cox with curves"),
        ((1, 0.2, 0.999), "not clearly different from Cox with curves"),
        ((0.3, 0.1, 1), "clearly less than Cox with curves"),
        ((0, 0, 1), "does not clearly beat having no predictors"),
    ],
)
def test_the_forest_is_judged_against_the_better_cox_model(powers, words):
    _, y, rows, rate = naive.hidden_cohort(np.random.default_rng(0), 2000, 0, False)

    def model(power):
        rates = 0.6 * (rate[rows] / 0.6) ** power
        return Prediction(rates, lambda times: np.exp(-np.outer(rates, times)))

    found = Evaluation(
        external_validation(y, y), dict(zip((FOREST, COX, ADDITIVE_COX), map(model, powers), strict=True))
    )
    assert words in accuracy.verdict(found, Subject(analysis_from(as_table(*clinical()))))


def test_competing_events_are_scored_as_absolute_risks():
    analysis = Analysis.from_file(APP_FOLDER / "sample_data/pbc.csv", Settings(n_trees=40, compare_random_forest=True))
    blocks, outcome = chapter(analysis), analysis.cohort.outcome
    assert "Wolbers' C" in set(next(block for block in blocks if isinstance(block, Table)).shown["Measure"])
    assert any("forest is not scored. It takes at most" in text for text in said(blocks, "aside"))
    found = steps.validation(analysis).get().main
    assert found.estimate("observed").value == pytest.approx(naive.risk(outcome, found.time))


@pytest.mark.parametrize("choices", [{}, {"exclude": ["tool"]}, {"predictors": ["tool"]}])
def test_the_users_own_risks_are_validated_and_leave_the_models_as_they_were(choices):
    table, y = with_own_risks()
    known, settings = table["tool"].notna().to_numpy(), Settings(n_trees=20, risk_column="tool", calibration_time=40)
    analysis = analysis_from(table.assign(tool=100 * table["tool"]), settings, **choices)
    assert ("tool" in analysis.analysed.X) == ("exclude" not in choices)
    found, expected = scoring.own_risks(analysis).get(), survcore.validate(y[known], table["tool"][known], 40)
    pd.testing.assert_frame_equal(found.main.table, expected.table)
    assert [text[-12:] for text in found.notes] == ["percentages.", f": {(~known).sum()} patients."[-12:]]
    assert f"On {known.sum()} of this cohort&#x27;s 200 patients, the column tool" in survcore.make_report(analysis)


def own_risks(table, **choices):
    analysis = analysis_from(table, Settings(risk_column="tool", calibration_time=40), **choices)
    return scoring.own_risks(analysis).get(), analysis


def test_one_slip_does_not_turn_a_column_of_risks_into_percentages():
    table, y = with_own_risks()
    table["tool"] = table["tool"].fillna(0.5)
    table.loc[0, "tool"] = 45
    found, analysis = own_risks(table)
    pd.testing.assert_frame_equal(found.main.table, survcore.validate(y[1:], table["tool"][1:], 40).table)
    assert "above 1 among risks from 0 to 1: 1 patient" in " ".join(said(chapter(analysis), "info"))
    table.loc[:99, "tool"] = 50
    with pytest.raises(survcore.InputError, match="mix percentages"):
        own_risks(table)


def test_percentages_that_are_mostly_under_one_are_percentages():
    rng = np.random.default_rng(0)
    risk = 0.004 * np.exp(0.5 * rng.normal(size=5000))
    y = survcore.outcome(np.where(dies := rng.random(5000) < risk, rng.integers(1, 40, 5000), 50), dies)
    found, _ = own_risks(as_table(pd.DataFrame({"tool": 100 * risk}), y), entry="")
    assert found.main.estimate("predicted").value == pytest.approx(risk.mean())


def test_doubts_about_the_second_file_go_with_its_scores():
    analysis = analysis_from(as_table(*clinical()), Settings(n_trees=20, predict_with="cox"))
    analysis.new_patients = Upload("later.csv", as_table(*clinical(150, 5)).to_csv(index=False).encode())
    analysis.change(new_file_choices={"unknown": ["noise"]})
    assert "'noise'" in said(Subject(analysis, True).caveats(), "warning")[0]
    saved = survcore.open_model(steps.model_file(analysis).get()).card
    assert "'noise'" in dict(card.facts(saved, saved.time_scale))["Doubts about the new patients' file"]


def test_own_risks_may_be_in_the_second_file_alone():
    analysis = analysis_from(as_table(*clinical()), Settings(n_trees=20, risk_column="tool", calibration_time=40))
    assert "no column 'tool'" in said(chapter(analysis), "warning")[0]
    table, y = with_own_risks(300, 5)
    table["tool"] = 1 - table["tool"].fillna(0.5)
    analysis.new_patients = Upload("later.csv", table.to_csv(index=False).encode())
    assert not said(chapter(analysis), "warning")
    blocks = chapter(analysis, True)
    assert said(blocks)[3].startswith("On 300 new patients in later.csv, the column tool")
    assert said(blocks)[3].endswith("which is worse than chance.")
    assert "If it holds survival" in said(blocks, "warning")[0]
    assert scoring.own_risks(analysis, True).get().main.estimate("auc") == pytest.approx(
        survcore.validate(y, table["tool"], 40).estimate("auc")
    )


def test_own_risks_are_never_scored_at_a_time_that_they_are_not_for():
    table, y = with_own_risks()
    for time, words in (None, "Give the time"), (2 * Outcome.of(y).time.max(), "followed that long"):
        blocks = chapter(analysis_from(table, Settings(n_trees=20, risk_column="tool", calibration_time=time)))
        assert words in said(blocks, "warning")[0]
        assert not any("the column" in finding for finding in said(blocks))


def test_a_trial_is_validated_on_its_last_day():
    X, y = clinical()
    analysis = analysis_from(as_table(X, Outcome.of(y).until(28).array), Settings(n_trees=20))
    assert steps.accuracy(analysis).get().horizon == steps.validation(analysis).get().main.time == 28


def test_risks_are_called_too_high_only_if_they_are():
    rng = np.random.default_rng(0)
    rate = np.exp(0.7 * rng.normal(size=6000))
    failure, lost, risk = (
        rng.exponential(1 / rate),
        rng.exponential(np.where(rate > 1, 0.7, 3)),
        1 - np.exp(-0.7 * rate),
    )
    y = survcore.outcome(np.minimum(failure, lost), failure < lost)
    right, high = (survcore.validate(y, each, 0.7) for each in (risk, risk**0.7))
    assert right.estimate("oe").lower < 1 < right.estimate("oe").upper  # though those at high risk are lost sooner
    assert ["too high" in validation.verdict(each, "", "", TimeScale()) for each in (right, high)] == [False, True]
    assert (
        "depends on rate" in list(Subject(analysis_from(as_table(pd.DataFrame({"rate": rate}), y))).caveats())[-1].text
    )


def test_a_shift_in_overall_risk_is_not_called_explained_variation():
    rng = np.random.default_rng(0)

    def noise(risk):
        y = Outcome.of(tied_outcome(rng, 600, risk, 300)).until(30).array
        return as_table(pd.DataFrame({"noise": rng.normal(size=600)}), y)

    analysis = analysis_from(noise(-1.0), Settings(n_trees=20))
    analysis.new_patients = Upload("later.csv", noise(0.3).to_csv(index=False).encode())
    found = steps.accuracy(analysis, external=True).get()
    assert found.estimate("direct").lower > 0
    blocks = list(accuracy.variation[True](Request(analysis, False)))
    assert "does not clearly beat" in said(blocks)[0]
    assert "differ in overall risk" in said(blocks, "aside")[0]


def test_the_warning_of_censoring_is_about_the_patients_who_are_scored():
    def table(seed, lost_early):
        rng = np.random.default_rng(seed)
        marker = rng.normal(size=400)
        failure, lost = rng.exponential(np.exp(-marker)), rng.exponential(np.exp(-marker * lost_early))
        y = survcore.outcome(np.minimum(failure, lost), failure < lost)
        return as_table(pd.DataFrame({"marker": marker}), y)

    for in_new in False, True:
        analysis = analysis_from(table(0, not in_new))
        analysis.new_patients = Upload("later.csv", table(1, in_new).to_csv(index=False).encode())
        for external in False, True:
            warned = any("depends on marker" in note.text for note in Subject(analysis, external).caveats())
            assert warned == (external == in_new)


@pytest.mark.parametrize(
    ("forest", "lead", "words"),
    [
        ((0.019, -0.002, 0.04), (0, -0.01, 0.01), "is 1.9% (-0.2 to 4.0). That is not clearly different from Cox"),
        (
            (0.0194, 0.01, 0.03),
            (0.0003, 0.0001, 0.0005),
            "1.94% of the prediction error (integrated IPA). That is clearly",
        ),
    ],
)
def test_scores_that_round_alike_do_not_read_as_a_contradiction(forest, lead, words):
    found = SimpleNamespace(
        n_patients=200,
        main=FOREST,
        models=(FOREST, COX, ADDITIVE_COX),
        estimate=lambda _, model=FOREST: Estimate(*(forest if model == FOREST else (0.0191, 0.003, 0.035))),
        lead=lambda _, over: Estimate(*lead),
    )
    assert words in accuracy.verdict(found, Subject(analysis_from(as_table(*clinical()))))


def test_the_card_scores_the_forest_that_is_saved():
    analysis, (X, y) = analysis_from(as_table(*clinical()), Settings(n_trees=20)), clinical(150, 5)
    X = X.fillna({"marker": 0})
    analysis.new_patients = Upload("later.csv", as_table(X, y).to_csv(index=False).encode())
    saved = survcore.open_model(steps.model_file(analysis).get())
    score = next(each for each in saved.card.scores if (each.source, each.measure) == ("new patients", "ipa"))
    direct = survcore.validate(y, saved.predict_incidence(X, [score.time]), score.time)
    assert score.value == pytest.approx(direct.estimate("ipa").value, abs=0.001)
