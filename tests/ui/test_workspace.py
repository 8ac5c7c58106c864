import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event, Semaphore

import pytest
from starlette.formparsers import MultiPartParser

from survcore import open_analysis
from survcore.analysis import Analysis, steps
from survcore.analysis.fingerprint import fingerprints
from survcore.runtime import Result, checkpoint
from survcore.ui import jobs
from survcore.ui.server import gate, workspace
from survcore.ui.server.workspace import Store, Work
from tests.analysis.test_endpoints import RFS, two_outcomes, with_two
from tests.analysis.test_storage import AS_READ, OLD_FILES
from tests.cohorts import analysis_from, as_table, clinical
from tests.importer.tables import csv
from tests.ui.driver import open_page, sentences, settle

HOUR = 3600


@pytest.fixture
def analysis():
    return analysis_from(as_table(*clinical(60)))


def press(app, label):
    next(button for button in app.button if label in button.label).click()
    return settle(app)


def upload(app, table):
    app.file_uploader[0].set_value(("other.csv", csv(table), "text/csv"))
    asks = any(button.label == "Confirm and continue" for button in settle(app).button)
    return press(app, "Confirm and continue") if asks else app


def test_work_is_kept_for_a_working_day_and_its_end_is_told(analysis):
    store = Store()
    work = store.workspaces["mine"].add(Work(analysis), [])
    result = steps.follow_up(analysis)
    store.sweep(["mine"], [work], time.time() + 100 * HOUR)
    store.sweep([], [], time.time() + 60)
    assert steps.follow_up(analysis) is result
    store.sweep([], [], time.time() + 11.9 * HOUR)
    assert (workspace.latest(store.workspaces["mine"].works), workspace.latest(store.workspaces["yours"].works)) == (
        work,
        None,
    )
    assert steps.follow_up(analysis) is not result
    store.sweep([], [], time.time() + 12.1 * HOUR)
    assert workspace.latest(store.workspaces["mine"].works) is None
    assert "expired, 12 hours" in store.workspaces["mine"].notice
    assert store.workspaces["yours"].notice == ""


def test_over_the_bound_unsaved_work_goes_last(analysis, monkeypatch):
    monkeypatch.setattr(workspace, "MAX_IDLE_BYTES", 2 * workspace.SMALLEST_BYTES)
    store = Store()
    works = {name: store.workspaces[name].add(Work(analysis.reread(analysis.cohort)), []) for name in "abcd"}
    works["a"].analysis.review("P1", "keep")
    store.sweep(["b"], [works["b"]], time.time())
    assert [name for name in works if store.workspaces[name].works] == ["a", "b", "d"]
    assert "needed the memory" in store.workspaces["c"].notice


def test_samples_leave_a_way_back_to_the_users_own_work(analysis):
    app = open_page("data", analysis)
    for sample in "Lung cancer", "Melanoma", "Heart attack":
        press(app, sample)
    assert press(app, "trial.csv").session_state["analysis"] is analysis


def test_a_file_with_no_events_does_not_replace_the_cohort(analysis):
    app = upload(open_page("data", analysis), as_table(*clinical(40, seed=1)).assign(died=0))
    assert "nobody had the event" in sentences(app).lower()
    assert app.session_state["analysis"] is analysis
    assert "60 patients: " in sentences(press(app, "Go back"))


def test_a_corrected_file_with_a_renamed_column_keeps_the_decisions(analysis):
    analysis.review("P1", "exclude")
    app = upload(open_page("data", analysis), as_table(*clinical(60)).rename(columns={"noise": "bmi"}))
    assert "New columns: bmi." in sentences(app)
    assert app.session_state["analysis"].excluded_ids == {"P1"}


def test_a_corrected_file_with_a_new_status_asks_and_keeps_the_choices():
    table = as_table(*clinical(60)).assign(died=lambda table: table["died"].map({0: "alive", 1: "dead"}))
    analysis = analysis_from(table, where={"stage": ["I", "II"]}, exclude=["noise"])
    analysis.review(patient := analysis.cohort.ids[0], "exclude")
    table.loc[table["id"] == analysis.cohort.ids[1], "died"] = "moved on"
    app = upload(open_page("data", analysis), table)
    assert app.session_state["analysis"] is analysis
    after = press(app, "ensored").session_state["analysis"]
    assert (after.cohort.name, after.cohort.subgroup) == ("other.csv", analysis.cohort.subgroup)
    assert (list(after.cohort.X), after.excluded_ids) == (["marker", "stage"], {patient})
    assert "Your choices, settings and decisions were kept" in sentences(app)


@pytest.mark.parametrize("name", AS_READ)
def test_the_data_page_shows_an_old_file_as_it_was_read(name):
    opened = open_analysis((OLD_FILES / f"{name}.survcore").read_bytes())
    assert fingerprints(open_page("data", opened).session_state["draft"].cohort) == fingerprints(opened.cohort)


def test_an_old_file_offers_todays_reading():
    opened = open_analysis((OLD_FILES / "later-columns.survcore").read_bytes())
    app = open_page("data", opened)
    assert "Today's rules would also use" in sentences(app)
    today = press(app, "today's rules").session_state["analysis"]
    assert ("BCR-ABL" in today.cohort.X, today.reviews) == (True, opened.reviews)


def test_decisions_pass_to_other_patients_with_the_same_ids_only_on_request(analysis):
    analysis.review("P1", "exclude")
    app = upload(open_page("data", analysis), as_table(*clinical(60, seed=1)))
    assert app.session_state["analysis"].reviews == {}
    assert press(app, "carry my work over").session_state["analysis"].changed_since_review("P1")


def test_the_sidebar_agrees_with_the_page():
    analysis = Analysis.from_sample("lung", where={"Sex": ["Female"]})
    analysis.review(analysis.cohort.ids[analysis.cohort.y["event"]][0], "exclude")
    analysis.review("1", "exclude")  # a man
    text = sentences(open_page("groups", analysis))
    assert "Subgroup: Sex is Female\n89 patients, 52 events, after excluding 1 of 90" in text
    assert "1 of 90 patients was excluded in outlier review, leaving 89" in text


def test_the_server_does_not_start_if_uploads_would_reach_the_disk(monkeypatch):
    monkeypatch.setattr(MultiPartParser, "spool_max_size", 1000)
    monkeypatch.setattr(gate, "MultiPartParser", type("Renamed", (), {}))
    monkeypatch.setattr(logging, "setLogRecordFactory", lambda _: None)
    with ThreadPoolExecutor() as thread, pytest.raises(RuntimeError, match="written to disk"):
        thread.submit(asyncio.run, gate.guard_server()).result()


@pytest.mark.parametrize(("short_seconds", "n_long"), [(0.3, 9), (HOUR, 5)])
def test_a_short_job_waits_neither_for_long_ones_nor_for_them_to_prove_long(monkeypatch, short_seconds, n_long):
    monkeypatch.setattr(jobs, "_SLOTS", Semaphore(3))
    monkeypatch.setattr(jobs, "TRIAL_SECONDS", short_seconds)
    stop, starts = Event(), []

    def long_one():
        starts.append(None)
        while not stop.wait(0.002):
            checkpoint()

    long_ones = [jobs.Job(Result(long_one)) for _ in range(n_long)]
    try:
        while len(starts) < n_long:
            stop.wait(0.01)
        short = jobs.Job(Result(lambda: None))
        short.thread.join(60)
        assert short.result.ready
        assert not any(job.result.ready for job in long_ones)
    finally:
        stop.set()
    for job in long_ones:
        job.thread.join(60)
    assert all(job.result.ready for job in long_ones)
    assert (len(starts) > n_long) == (short_seconds < HOUR)


def test_a_file_that_another_endpoint_cannot_follow_is_refused_and_a_correction_can_be_undone():
    table = two_outcomes(60)
    analysis = with_two(table)
    app = upload(open_page("data", analysis), table.drop(columns="flag"))
    assert f"The endpoint '{RFS}' cannot be read" in sentences(app)
    assert press(app, "Go back").session_state["analysis"] is analysis
    assert len(upload(app, table[1:]).session_state["analysis"].cohorts[RFS]) == 59
    app.sidebar.selectbox[0].set_value(RFS)
    restored = press(settle(app), "Go back to the old file").session_state["analysis"]
    assert (restored.endpoint, [len(cohort) for cohort in restored.cohorts.values()]) == (RFS, [60, 60])
