import re

import pytest

from survcore.analysis import Analysis, Review, Settings, steps
from survcore.importer.samples import SAMPLES
from tests.cohorts import analysis_from, as_table, clinical
from tests.ui.driver import open_page, sentences, settle, tables


@pytest.fixture
def analysis():
    return Analysis.from_file(SAMPLES["melanoma"].path, Settings(n_bootstrap=50))


def typed(app, label, text):
    next(box for box in app.text_input if box.label == label).set_value(text)
    return settle(app)


def test_the_page_says_that_nobody_stands_out_and_still_ranks_everyone(analysis):
    app = open_page("outliers", analysis)
    assert "Nobody stands out" in sentences(app)
    next(box for box in app.number_input if box.label.startswith("Page")).set_value(11)
    last = analysis.cohort.ids[steps.outliers(analysis).get().order[200:]]
    assert re.findall(r"Patient (\d+)", " ".join(button.label for button in settle(app).button)) == last.tolist()
    assert "p <" not in sentences(app)


def test_a_note_stays_with_its_patient(analysis):
    app = typed(open_page("outliers", analysis), "Find a patient by ID", "17")
    assert "Patient 17:" in sentences(app)
    typed(app, "Note", "Ask the site")
    typed(app, "Find a patient by ID", "18")
    assert next(box.value for box in app.text_input if box.label == "Note") == ""
    assert analysis.reviews == {"17": Review("note", "Ask the site")}
    assert "No patient has that ID" in sentences(typed(app, "Find a patient by ID", "nobody"))


def test_a_patient_who_is_in_the_file_is_not_said_to_be_unknown():
    table = as_table(*clinical(80)).assign(arm=["A", "B"] * 40)
    table.loc[6, "days"] = -4
    app = open_page("outliers", analysis_from(table, where={"arm": ["A"]}))
    assert "row 3 is outside the rows where arm is A" in sentences(typed(app, "Find a patient by ID", "P1"))
    told = sentences(typed(app, "Find a patient by ID", "P6"))
    assert re.search(r"Patient P6 is in the file but not in this cohort: row 8 .*negative", told)
    assert "No patient has" not in told


def test_only_a_decision_clears_look_again(analysis):
    analysis.review("17", "check")
    column = analysis.cohort.X.columns[0]
    analysis.reviews["17"].values[column] = "something else"
    app = typed(open_page("outliers", analysis), "Find a patient by ID", "17")
    assert "Look again: this record" in sentences(typed(app, "Note", "Ask the site"))
    next(button for button in app.button if button.label == "The decision still stands").click()
    assert "Look again" not in sentences(settle(app))
    assert analysis.reviews == {"17": Review("check", "Ask the site")}
    next(button for button in app.button if button.label == "Undo").click()
    settle(app)
    assert analysis.reviews == {"17": Review("note", "Ask the site")}


def test_exclusions_are_compared_and_leave_the_ranking_alone(analysis):
    ranking = steps.outliers(analysis)
    analysis.reviews.update({"5": Review("exclude"), "6": Review("exclude"), "7": Review("keep")})
    text = sentences(open_page("outliers", analysis))
    assert "C is 0.757 with all 205 patients" in text
    assert "after excluding 2." in text
    assert steps.outliers(analysis) is ranking


def test_planted_outliers_are_revealed_only_on_request():
    sample = SAMPLES["simulated"]
    analysis = Analysis.from_file(sample.path, Settings(n_bootstrap=50))
    analysis.planted = sample.planted
    app = open_page("outliers", analysis)
    assert "planted" not in sentences(app)
    app.toggle[0].set_value(True)
    assert "6 of the 6 planted outliers are among the first 6" in sentences(settle(app))
    assert sorted(tables(app)[-1]["Patient"]) == sorted(sample.planted)
