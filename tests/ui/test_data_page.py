import io
import subprocess
import sys

import pandas as pd
import pytest

from survcore.analysis import Analysis
from survcore.importer import SAMPLES
from survcore.runtime.paths import APP_FOLDER
from survcore.ui.data import draft as data_draft
from tests.importer.tables import csv, dates, trial
from tests.ui.driver import open_page, sentences, settle

TRIAL = trial()


def labelled(widgets, label):
    return next(widget for widget in widgets if label in widget.label)


def choose(app, label, value):
    labelled([*app.selectbox, *app.multiselect, *app.radio, *app.number_input], label).set_value(value)
    return settle(app)


def press(app, label):
    labelled(app.button, label).click()
    return settle(app)


def upload(data, app=None, name="trial.csv"):
    app = app or open_page("data")
    app.file_uploader[0].set_value((name, data, "text/csv"))
    return settle(app)


def cohort(app):
    return app.session_state["analysis"].cohort


@pytest.fixture
def lung():
    return Analysis.from_file(SAMPLES["lung"].path)


@pytest.mark.parametrize("key", SAMPLES)
def test_a_sample_opens_in_one_click(key):
    app = press(open_page("data"), SAMPLES[key].title)
    assert f"{cohort(app).summary}." in sentences(app)
    assert app.session_state["analysis"].planted == SAMPLES[key].planted


def test_the_page_follows_the_analysis_in_use_without_replacing_it(lung):
    app = open_page("data", lung)
    assert "228 patients: 165 died, 63 censored." in sentences(app)
    assert app.session_state["analysis"] is lung


def test_a_bad_file_leaves_the_cohort_as_it_was(lung):
    app = upload(b"%PDF-1.7", open_page("data", lung))
    assert "trial.csv: The file is a document" in sentences(app)
    assert "228 patients: 165 died, 63 censored." in sentences(press(app, "Go back"))
    assert app.session_state["analysis"] is lung


def test_three_statuses_are_asked_about_and_can_be_moved():
    app = upload(csv(TRIAL.assign(status=TRIAL["age"] % 3)))
    for value, role in (("“2”", "Event"), ("“0”", "Censored"), ("“1”", "Competing")):
        assert "analysis" not in app.session_state
        choose(app, value, role)
    assert (cohort(app).n_events, set(cohort(app).competing)) == ((TRIAL["age"] % 3 == 2).sum(), {"", "1"})
    assert cohort(choose(app, "“1”", "Event")).n_events == (TRIAL["age"] % 3 > 0).sum()


def test_a_question_is_answered_by_a_button():
    app = upload(csv(pd.concat([TRIAL, TRIAL]).drop(columns="id")))
    assert "duplicate" in sentences(app)
    assert len(cohort(press(app, "Drop the copies"))) == 200


def test_columns_with_unknown_names_can_be_chosen():
    app = upload(csv(TRIAL.rename(columns={"time": "a", "status": "b"})))
    choose(choose(choose(app, "Follow-up time", "a"), "Event column", "b"), "“1”", "Event")
    assert cohort(app).n_events == TRIAL["status"].sum()


def test_another_event_brings_its_own_time():
    app = upload(csv(TRIAL.assign(pfs_event=TRIAL["age"] % 2, pfs_months=TRIAL["age"])))
    assert cohort(choose(app, "Event column", "pfs_event")).choices["time"] == "pfs_months"
    assert cohort(choose(app, "Endpoint", "time, status")).n_events == TRIAL["status"].sum()


def test_subgroups_types_and_references_do_not_parse_the_file_again(lung, monkeypatch):
    app = open_page("data", lung)
    monkeypatch.setattr(data_draft, "read_sheet", None)
    choose(choose(app, "Columns to select by", ["Sex", "Age (years)"]), "Change a type", "ECOG score")
    assert app.session_state["analysis"] is lung
    assert len(cohort(choose(app, "is one of", ["Female"]))) == 90
    assert cohort(choose(app, "at least", 60)).X["Age (years)"].min() == 60
    choose(choose(app, "Read as", "category"), "Reference level", "1")
    assert cohort(app).X["ECOG score"].cat.categories[0] == "1"
    assert len(cohort(choose(app, "Columns to select by", []))) == 228


def test_doubtful_columns_wait_for_one_answer():
    app = upload(csv(TRIAL.assign(response=TRIAL["age"] % 3, complications=TRIAL["age"] % 2)))
    assert list(cohort(app).doubtful) == ["response", "complications"]
    labelled(app.checkbox, "response").check()
    press(app, "Use the ticked ones")
    assert (list(cohort(app).X), cohort(app).doubtful) == (["age", "albumin", "arm", "response"], {})


def test_an_unknown_unit_is_asked_for():
    app = press(upload(csv(TRIAL)), "Weeks")
    assert cohort(app).unit == "weeks"
    assert not [button for button in app.button if button.label == "Weeks"]


def test_an_answer_can_be_changed():
    app = press(upload(csv(pd.concat([TRIAL, TRIAL]).drop(columns="id"))), "Drop the copies")
    assert len(cohort(press(press(app, "Change"), "Keep them"))) == 400


def test_choices_wait_while_another_sheet_or_event_is_looked_at():
    data, frame = io.BytesIO(), TRIAL.assign(pfs_event=TRIAL["age"] % 2, pfs_months=TRIAL["age"])
    with pd.ExcelWriter(data, engine="xlsxwriter") as writer:
        frame.to_excel(writer, sheet_name="Patients", index=False)
        pd.DataFrame({"Variable": ["age"], "Meaning": ["Years"]}).to_excel(writer, sheet_name="About", index=False)
    app = choose(choose(upload(data.getvalue()), "Change a type", "arm"), "Reference level", "Drug")
    labelled(app.text_input, "Name of the event").set_value("graft loss")
    chosen = cohort(press(settle(app), "Weeks")).choices
    choose(choose(app, "Sheet", "About"), "Sheet", "Patients")
    assert cohort(app).choices == chosen
    assert cohort(choose(app, "Endpoint", "pfs_months, pfs_event")).unit == "months"
    assert cohort(choose(app, "Endpoint", "time, status")).choices == chosen


def test_dates_are_chosen_by_hand_one_step_at_a_time():
    time, dead = TRIAL["time"], TRIAL["status"] == 1
    frame = TRIAL[["age"]].assign(a=dates(0 * time), b=pd.Series(dates(time)).where(dead), c=dates(time))
    app = choose(upload(csv(frame)), "gives follow-up as", "Dates")
    for label, column, wanted in (("Start date", "a", "start date"), ("Date of the event", "b", "date of the event")):
        assert f"Now choose the {wanted}" in sentences(app)
        choose(app, label, column)
    assert cohort(choose(app, "Last contact", ["c"])).y.tolist() == list(zip(dead, time, strict=True))


def test_late_entry_can_be_chosen_and_withdrawn():
    app = upload(csv(TRIAL.assign(wait=TRIAL["time"] // 2)))
    assert list(cohort(choose(app, "Late entry", "wait")).y["entry"]) == list(TRIAL["time"] // 2)
    assert cohort(choose(app, "Late entry", "")).y.dtype.names == ("event", "time")


def test_a_damaged_saved_analysis_gets_a_message(lung):
    app = upload(b"not an archive", open_page("data", lung), "old.survcore")
    assert "old.survcore: " in sentences(app)
    assert app.session_state["analysis"] is lung


@pytest.mark.slow
def test_the_first_page_does_not_wait_for_the_slow_libraries():
    imports = (APP_FOLDER / "pages" / "data.py").read_text().partition("st.title")[0]
    code = f"import sys, app, survcore.cli\n{imports}\nprint({{'numba', 'sklearn', 'scipy'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=APP_FOLDER, text=True).strip() == "set()"
