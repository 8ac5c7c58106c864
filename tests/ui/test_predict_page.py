import re
from dataclasses import replace

import numpy as np
import pytest

from survcore.analysis import Upload, steps
from tests.calculator.cohorts import as_file, choices_for, made_up
from tests.cohorts import QUICK, analysis_from, as_table, clinical
from tests.ui.driver import open_page, sentences, settle, tables


def analysis_of(**kind):
    X, y = made_up(p=2, **kind)
    return analysis_from(as_file(X, y), replace(QUICK, shown_unit="years"), **choices_for(y))


def by_label(widgets, words):
    return next(widget for widget in widgets if words in widget.label)


def in_tab(app, label="Many patients"):
    return settle(app, {f"tabs-predict-{app.session_state['analysis_number']}": label})


def typical_patient(analysis):
    app = open_page("predict", analysis)
    by_label(app.button, "Typical values").click()
    by_label(settle(app).number_input, "Risk by").set_value(1.5)
    return settle(app)


def risk_in(app):
    return int(re.search(r"risk of relapse by .*? is (\d+)%", sentences(app))[1])


def test_without_a_model_the_page_offers_to_open_one():
    assert "Open a saved model" in sentences(open_page("predict"))


@pytest.mark.slow
@pytest.mark.parametrize("model", ["forest", "cox", "additive"])
def test_a_typed_patient_gets_a_risk_reasons_and_a_what_if(model):
    analysis = analysis_of(competing=0.5)
    analysis.change(predict_with=model)
    assert "Enter a patient's values" in sentences(open_page("predict", analysis))
    app = typical_patient(analysis)
    usual = risk_in(app)
    by_label(app.number_input, "x0").set_value(1.5)
    assert risk_in(settle(app)) > usual + 10
    for words in "x0 = 1.5 raises it most", "would first have had the competing event", "do not say what treatment":
        assert words in sentences(app)
    by_label(app.selectbox, "What if").set_value("x0")
    by_label(settle(app).number_input, "were instead").set_value(9.0)
    assert re.search(r"If x0 were 9, the risk would be .* x0 is outside", sentences(settle(app)))

    analysis.change(seed=1)  # trained again, the model still has the same patient before it
    assert by_label(settle(app).number_input, "x0").value == 1.5
    assert "If x0 were 9" in sentences(app)
    assert "In cross-validation: 200 patients" in sentences(app)


@pytest.mark.slow
def test_times_that_the_model_cannot_speak_of_get_no_number():
    app = typical_patient(analysis_of())
    by_label(app.number_input, "Event-free at").set_value(1.0)
    assert "Given that they are free of the event at 1 year," in sentences(settle(app))
    by_label(app.number_input, "Risk by").set_value(30.0)
    assert "No risk can be given by 30 years" in sentences(settle(app))
    by_label(app.number_input, "Risk by").set_value(0.5)
    assert "must be earlier" in sentences(settle(app))


@pytest.mark.slow
def test_the_published_recipe_predicts_and_says_why_it_cannot_be_saved():
    analysis = analysis_of()
    analysis.change(recipe="published", n_trees=20)
    app = typical_patient(analysis)
    assert 0 < risk_in(app) < 100
    assert "cannot be saved. The published recipe" in sentences(in_tab(app, "Model card and saving"))


@pytest.mark.slow
def test_a_wide_model_asks_for_the_predictors_that_count_most():
    X, y = made_up(p=60)
    app = open_page("predict", analysis_from(as_file(X, y), **choices_for(y)))
    assert "x0" in by_label(app.multiselect, "Predictors to type in").value[:2]
    by_label(app.number_input, "x0").set_value(1.0)
    assert "a typical one was filled in. The limits are wider" in sentences(settle(app))


def with_second_file(analysis, table):
    analysis.new_patients = Upload("second.csv", table.to_csv(index=False).encode())
    return in_tab(open_page("predict", analysis))


def test_a_patient_with_gaps_is_flagged_and_one_with_no_value_gets_no_prediction():
    X = made_up(n=6, p=2, seed=1)[0]
    X.loc[0, "lab"], X.loc[1] = np.nan, np.nan
    app = with_second_file(analysis_of(), X.assign(id=list("ABCDEF")))
    shown = tables(app)[0].set_index("Patient ID")
    assert "No value of lab" in shown.loc["A", "Flags"]
    assert "%" in shown.loc["A", "Risk by 1 year"]
    assert set(shown.loc["B"][:-1]) == {"–"}
    assert "No prediction for 1 patient" in sentences(app)


@pytest.mark.parametrize(
    ("change", "question", "answer"),
    [
        (lambda table: table.assign(lab=np.nan), "'lab' is blank", "unknown for everyone"),
        (lambda table: table.replace({"I": "A", "II": "B", "III": "C"}), "coded differently", "A is I, B is II"),
    ],
)
def test_a_predictor_that_is_blank_or_recoded_throughout_stops_and_asks(change, question, answer):
    analysis = analysis_of()
    app = with_second_file(analysis, change(as_file(*made_up(n=40, p=2, seed=1), "N")))
    assert question in sentences(app)
    assert "Predictions for" not in sentences(app)
    with pytest.raises(ValueError, match=question):
        steps.accuracy(analysis, True).get()
    by_label(app.button, answer).click()
    assert "Predictions for 40 patients" in sentences(in_tab(app))
    assert analysis.settings.new_file_choices


def test_patients_of_the_cohort_are_named_and_can_be_scored_on_request():
    analysis = analysis_of()
    table = as_file(*made_up(n=60, p=2, seed=1), "N")
    table.iloc[:3] = as_file(*made_up(p=2))[:3]
    app = with_second_file(analysis, table)
    assert "cohort too: P0000, P0001 and P0002. They are not scored" in sentences(app)
    assert "the 57 patients with outcomes" in by_label(app.get("page_link"), "See how accurate").label
    by_label(app.toggle, "score them too").set_value(True)
    assert "the 60 patients" in by_label(in_tab(app).get("page_link"), "See how accurate").label


def wide_analysis():
    X, y = made_up(p=45)
    return analysis_from(as_file(X, y), replace(QUICK, predict_with="cox", shown_unit="years"), **choices_for(y))


def test_a_typed_patient_keeps_nothing_of_the_last_one_copied():
    app = open_page("predict", analysis := wide_analysis())
    by_label(app.selectbox, "Or copy").set_value(analysis.cohort.ids[3])
    by_label(settle(app).number_input, "Event-free at").set_value(0.2)
    assert "values not shown here" in sentences(settle(app))
    shown = by_label(app.multiselect, "Predictors to type in").value
    by_label(app.number_input, "x0").set_value(0.5)
    assert "values not shown here" not in sentences(settle(app))
    assert set(app.session_state["views"]["typed for analysis"].values) == set(shown)
    assert by_label(app.selectbox, "Or copy").value is None
    by_label(app.button, "Clear").click()
    assert by_label(settle(app).number_input, "Event-free at").value is None


def test_typed_values_follow_new_names_and_an_excluded_copy_is_cleared():
    analysis = analysis_from(as_table(*clinical(80)), replace(QUICK, predict_with="cox"))
    app = open_page("predict", analysis)
    by_label(app.selectbox, "stage").set_value("II")
    by_label(settle(app).number_input, "marker").set_value(0.25)
    settle(app)
    for name in "Regional", "Spread":
        analysis.rename_level("stage", "II", name)
        analysis.rename("marker", f"{name} marker")
        assert by_label(settle(app).selectbox, "stage").value == name
        assert by_label(app.number_input, f"{name} marker").value == 0.25
    by_label(app.selectbox, "Or copy").set_value("P3")
    settle(app)
    analysis.review("P3", "exclude")
    assert "Enter a patient's values" in sentences(settle(app))
