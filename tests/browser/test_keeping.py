"""Work outlives the tab, and stays with its visitor and its patient."""

import pandas as pd
import pytest
from playwright.sync_api import expect

import survcore
from survcore.analysis import Review
from tests.browser.driver import PATIENCE, serve
from tests.cohorts import as_table, clinical

# Lets a test cut the connection, and keep it cut.
SEVERABLE = """
const Real = WebSocket;
window.WebSocket = class extends Real {
  constructor(...parts) {
    super(...parts);
    window.socket = this;
    if (window.offline) this.close();
  }
};
"""


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    with serve(tmp_path_factory.mktemp("server"), environment={"STREAMLIT_SERVER_DISCONNECTED_SESSION_TTL": "3"}) as up:
        yield up
        assert "failed" not in up.log.read_text()


@pytest.fixture
def table():
    return as_table(*clinical(120))


def written(table, path):
    table.to_csv(path, index=False)
    return path


def select(visitor, patient):
    box = visitor.main.get_by_label("Find a patient by ID")
    box.fill(patient)
    box.press("Enter")
    visitor.sees(f"Exclude {patient}")
    visitor.settle()


def review(visitor, patient, decision, note):
    select(visitor, patient)
    visitor.note(note)
    visitor.decide(decision, patient)


@pytest.fixture
def reviewer(visit, table, tmp_path):
    visitor = visit(height=2400, script=SEVERABLE)
    visitor.upload(written(table, tmp_path / "trial.csv"))
    visitor.go("Outliers")
    review(visitor, "P17", "Exclude", "Wrong date")
    return visitor


def saved(visitor):
    return survcore.open_analysis(visitor.download("Save analysis", visitor.sidebar).path().read_bytes())


def test_work_comes_back_after_a_reload_a_long_disconnection_and_a_closed_tab(reviewer, visit):
    asked = []
    reviewer.page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.accept()))
    reviewer.sees("Unsaved changes", reviewer.sidebar)
    expect(reviewer.sidebar).not_to_contain_text("Preparing", timeout=PATIENCE)  # its timer would hide a fault below
    reviewer.reload()
    assert asked == ["beforeunload"]
    reviewer.sees("Wrong date")

    reviewer.page.evaluate("window.offline = true; window.socket.close()")
    stranger = visit()
    reviewer.page.wait_for_timeout(3000)  # longer than the server waits for this connection
    reviewer.page.evaluate("window.offline = false; window.unanswered = true")
    reviewer.settle()
    reviewer.sees("Exclude P17")
    review(reviewer, "P3", "Check", "Ask the site")
    reviewer.sees("119 patients", reviewer.sidebar)

    (cookie,) = (each for each in reviewer.context.cookies() if each["name"].startswith("survcore"))
    assert cookie["httpOnly"]
    assert cookie["value"] not in reviewer.page.url + reviewer.page.content()
    stranger.reload()
    stranger.sees("Welcome")
    assert "trial.csv" not in stranger.sidebar.inner_text()

    address = reviewer.page.url
    reviewer.page.close()
    again = reviewer.another_tab(address)
    again.page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.accept()))
    again.settle()
    select(again, "P3")
    again.main.get_by_role("textbox", name="Note").fill("Typed, and not entered")
    assert saved(again).reviews == {
        "P17": Review("exclude", "Wrong date"),
        "P3": Review("check", "Typed, and not entered"),
    }
    again.sees("All changes saved", again.sidebar)
    again.reload()
    assert len(asked) == 1


def test_two_tabs_share_an_analysis_or_keep_to_their_own(reviewer):
    second = reviewer.another_tab()
    second.settle()
    select(second, "P17")
    second.note("Seen in the chart")
    reviewer.decide("Keep", "P17")
    reviewer.sees("Seen in the chart")

    second.go("Data")
    second.main.get_by_text("Open another file").click()
    second.press("Lung cancer")
    second.sees("228 patients")
    review(reviewer, "P3", "Check", "Ask the site")
    reviewer.sees("120 patients", reviewer.sidebar)
    second.sidebar.get_by_role("button", name="Back to").click()
    second.sees("120 patients")
    assert saved(second).reviews == {"P17": Review("keep", "Seen in the chart"), "P3": Review("check", "Ask the site")}

    second.sees("All changes saved", second.sidebar)
    second.sidebar.get_by_role("button", name="Close this analysis").click()
    second.sees("Welcome")
    reviewer.go("Groups")
    reviewer.sees("closed in another tab")
    assert "trial.csv" not in reviewer.sidebar.inner_text()


def test_undo_keeps_the_note_and_a_new_exclusion_is_applied(reviewer):
    reviewer.sidebar.get_by_text("Leave out the 1 excluded").click()
    reviewer.sees("120 patients", reviewer.sidebar)
    reviewer.settle()
    reviewer.press("Undo")
    reviewer.sees("Undecided")
    review(reviewer, "P3", "Exclude", "Not eligible")
    reviewer.sees("119 patients", reviewer.sidebar)
    assert saved(reviewer).reviews == {"P17": Review("note", "Wrong date"), "P3": Review("exclude", "Not eligible")}


def test_a_review_over_two_days_with_a_corrected_and_shuffled_file(reviewer, visit, table, tmp_path):
    review(reviewer, "P3", "Check", "Is the marker right?")
    review(reviewer, "P8", "Check", "Never consented?")
    reviewer.download("Save analysis", reviewer.sidebar).save_as(tmp_path / "monday.survcore")
    reviewer.close()

    table.loc[3, "marker"] = 0.125
    table = pd.concat([table.drop(8), table.tail(1).assign(id="P500", days=77)]).sample(frac=1, random_state=0)
    visitor = visit(height=2400)
    visitor.upload(tmp_path / "monday.survcore")
    visitor.upload(written(table, tmp_path / "corrected.csv"))
    for text in "1 patient added, 1 removed, and 1 cell changed", "0.125", "Hazard ratio of marker", "Kept but not":
        visitor.sees(text)
    visitor.go("Outliers")
    select(visitor, "P3")
    visitor.sees("Look again: this record has changed")
    visitor.press("The decision still stands")
    assert "Look again" not in visitor.main.inner_text()
    analysis = saved(visitor)
    assert analysis.reviews == {"P17": Review("exclude", "Wrong date"), "P3": Review("check", "Is the marker right?")}

    visitor.go("Data")
    visitor.press("Go back to the old file")
    visitor.sees("trial.csv", visitor.sidebar)
    assert saved(visitor).reviews["P8"] == Review("check", "Never consented?")


def test_a_copied_patient_shows_their_corrected_record(visit, table, tmp_path):
    visitor = visit(height=2400)
    table.loc[17, "marker"] = 1.25
    visitor.upload(written(table, tmp_path / "trial.csv"))
    visitor.go("Predict")
    box = visitor.main.get_by_role("combobox", name="Or copy a patient")
    box.fill("P17")
    box.press("Enter")
    marker = visitor.main.get_by_role("spinbutton", name="marker")
    expect(marker).to_have_value("1.25")
    visitor.go("Data")
    table.loc[17, "marker"] = -0.5
    visitor.upload(written(table.iloc[::-1], tmp_path / "corrected.csv"))
    visitor.go("Predict")
    expect(marker).to_have_value("-0.5")
    visitor.sees("The model was trained on this patient")
