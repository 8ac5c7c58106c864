import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from survcore import Analysis, Settings, load
from survcore.importer import SAMPLES
from survcore.importer.outcome.notes import unconfirmed
from survcore.runtime.paths import APP_FOLDER
from survcore.ui.data import draft
from tests.importer.tables import csv, dates, trial
from tests.ui.driver import open_page, sentences, settle, tables

TRIAL = trial()


def labelled(widgets, label):
    return next(widget for widget in widgets if label in widget.label)


def choose(app, label, value):
    labelled([*app.selectbox, *app.multiselect, *app.radio, *app.number_input], label).set_value(value)
    return settle(app)


def press(app, label):
    labelled(app.button, label).click()
    return settle(app)


def confirm(app):
    return press(app, "Confirm and continue")


def upload(data, app=None, name="trial.csv", confirmed=True):
    app = app or open_page("data")
    app.file_uploader[0].set_value((name, data, "text/csv"))
    waiting = any("Confirm and" in button.label for button in settle(app).button)
    return confirm(app) if waiting and confirmed else app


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
    app = upload(csv(TRIAL.assign(status=TRIAL["age"] % 3)), confirmed=False)
    assert "analysis" not in app.session_state
    confirm(choose(app, "Which values", "2 is the event, with 1 competing"))
    assert (cohort(app).n_events, set(cohort(app).competing)) == ((TRIAL["age"] % 3 == 2).sum(), {"", "1"})
    assert cohort(choose(app, "“1”", "Event")).n_events == (TRIAL["age"] % 3 > 0).sum()


def test_a_question_is_answered_by_a_button():
    app = upload(csv(pd.concat([TRIAL, TRIAL]).drop(columns="id")))
    assert "duplicate" in sentences(app)
    assert len(cohort(confirm(press(app, "Drop the copies")))) == 200


def test_columns_with_unknown_names_can_be_chosen():
    app = upload(csv(TRIAL.rename(columns={"time": "a", "status": "b"})), confirmed=False)
    assert labelled(app.radio, "It is not clear which column").value == "a, b"
    confirm(choose(choose(app, "Follow-up time", "albumin"), "Event column", "b"))
    assert cohort(app).y.tolist() == list(zip(TRIAL["status"] == 1, TRIAL["albumin"], strict=True))


def test_another_event_brings_its_own_time():
    app = upload(csv(TRIAL.assign(pfs_event=TRIAL["age"] % 2, pfs_months=TRIAL["age"])))
    assert cohort(choose(app, "Event column", "pfs_event")).choices["time"] == "pfs_months"
    assert cohort(choose(app, "Endpoint", "time, status")).n_events == TRIAL["status"].sum()


def test_subgroups_types_and_references_do_not_parse_the_file_again(lung, monkeypatch):
    app = open_page("data", lung)
    monkeypatch.setattr(draft, "read_sheet", None)
    choose(choose(app, "Columns to select by", ["Sex", "Age (years)"]), "Change a type", "ECOG score")
    assert app.session_state["analysis"] is lung
    assert len(cohort(choose(app, "is one of", ["Female"]))) == 90
    assert cohort(choose(app, "at least", 60)).X["Age (years)"].min() == 60
    choose(choose(app, "Read as", "category"), "Reference level", "1")
    assert cohort(app).X["ECOG score"].cat.categories[0] == "1"
    assert len(cohort(choose(app, "Columns to select by", []))) == 228


def test_nothing_is_in_use_until_one_click_confirms_it():
    app = upload(csv(TRIAL.assign(status=TRIAL["status"] + 1)), confirmed=False)
    assert "analysis" not in app.session_state
    assert list(tables(app)[0].iloc[0])[1:3] == ["2", "130"]
    confirmed = cohort(confirm(app))
    assert (confirmed.n_events, confirmed.to_confirm, unconfirmed(confirmed)) == (130, [], [])


def test_the_event_and_the_censored_can_be_swapped():
    app = press(upload(csv(TRIAL), confirmed=False), "Swap")
    assert cohort(confirm(app)).n_events == 70


def test_after_a_no_the_next_strongest_predictor_moves_up():
    genes = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 9))).add_prefix("g")
    app = upload(csv(TRIAL.join(genes)), confirmed=False)
    assert (len(app.checkbox), app.checkbox[0].label) == (8, "age")
    app.checkbox[0].uncheck()
    assert [box.value for box in settle(app).checkbox] == [False] + [True] * 8
    assert "age" not in cohort(confirm(app)).X


def test_doubtful_columns_are_shown_with_their_evidence_and_wait_for_a_tick():
    app = upload(csv(TRIAL.assign(response=TRIAL["age"] % 3, complications=TRIAL["age"] % 2)), confirmed=False)
    labelled(app.checkbox, "response: its name suggests").check()
    confirm(settle(app))
    assert (list(cohort(app).X), cohort(app).doubtful) == (["age", "albumin", "arm", "response"], {})


def test_a_sampling_weight_is_suggested_and_can_be_declined():
    frame = TRIAL.assign(sampling_weight=5 - 4 * TRIAL["status"])
    assert list(cohort(upload(csv(frame))).weights) == list(frame["sampling_weight"])
    app = upload(csv(frame), confirmed=False)
    assert cohort(confirm(choose(app, "a sampling weight", "No"))).weights is None


def test_other_causes_can_be_censored_in_a_column_of_two_values():
    cause = np.where(TRIAL["status"], np.where(TRIAL["age"] % 2, "Cancer", "Other causes"), "")
    app = upload(csv(TRIAL.drop(columns="status").assign(**{"Cause of death": cause})), confirmed=False)
    app = confirm(choose(app, "Which values", "Cancer is the event"))
    assert cohort(app).n_competing == (cause == "Other causes").sum()
    assert cohort(choose(app, "“Other causes”", "Censored")).n_competing == 0


def test_the_unit_follows_another_endpoint_and_a_typed_name_does_not():
    relapsed = TRIAL["age"] % 3 == 0
    frame = TRIAL.rename(columns={"status": "death"}).assign(relapse=relapsed, rtime=TRIAL["time"] // (1 + relapsed))
    app = press(upload(csv(frame)), "Weeks")
    labelled(app.text_input, "Name of the event").set_value("overall survival")
    press(choose(settle(app), "Endpoint", "rtime, relapse"), "they compete")
    assert (cohort(app).unit, cohort(app).endpoint, cohort(app).competing_name) == ("weeks", "recurrence", "death")
    assert cohort(choose(app, "Competing event in another", "")).n_competing == 0
    assert cohort(choose(app, "Endpoint", "time, death")).endpoint == "overall survival"
    assert cohort(choose(app, "“0”", "Event")).endpoint != "overall survival"


@pytest.mark.parametrize("answer", ["Yes", "No: leave it out"])
def test_a_predictor_that_makes_the_groups_is_asked_about_once(answer):
    analysis = Analysis(csv(TRIAL), load(csv(TRIAL), known=["age", "albumin"]), Settings(group="arm"))
    app = open_page("groups", analysis)
    assert any("Was arm known at time zero" in each.value for each in app.markdown)
    press(app, answer)
    assert not any("known at time zero" in each.value for each in app.markdown)
    assert ("arm" in cohort(app).X, cohort(app).to_confirm) == (answer == "Yes", [])
    assert cohort(app).choices == cohort(app).shareable_choices


def test_an_unknown_unit_is_asked_for():
    app = press(upload(csv(TRIAL)), "Weeks")
    assert cohort(app).unit == "weeks"
    assert not [button for button in app.button if button.label == "Weeks"]


def test_an_answer_can_be_changed():
    app = confirm(press(upload(csv(pd.concat([TRIAL, TRIAL]).drop(columns="id"))), "Drop the copies"))
    assert len(cohort(choose(app, "Duplicate rows", "keep"))) == 400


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
    app = upload(csv(frame.assign(days=time // 2, dead=1 - dead)), confirmed=False)
    assert "On which date does follow-up begin?" in sentences(choose(app, "Follow-up time", "b"))
    choose(choose(app, "Start date", "a"), "Last contact", ["c"])
    assert cohort(confirm(choose(app, "Event column", ""))).y.tolist() == list(zip(dead, time, strict=True))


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
