"""Messages that reach the server while it is still handling the one before."""

import sys

import pytest
from playwright.sync_api import expect

from tests.browser.driver import serve
from tests.browser.test_keeping import saved
from tests.importer.tables import csv, trial

# Each message repeats every widget's state, so an echo is what a second, unrelated click would send.
ECHO = """
const send = WebSocket.prototype.send;
WebSocket.prototype.send = function (message) {
  send.call(this, message);
  for (const wait of window.echoes ?? []) setTimeout(() => send.call(this, message), wait);
};
"""

# A poor connection: messages are held until the visitor pauses, and then arrive together.
BURSTS = """{
const Real = WebSocket, held = [];
let timer;
window.WebSocket = class extends Real {
  send(message) {
    if (window.whoAsksForRun(message) !== "visitor") return super.send(message);
    window.inTransit = held.push(message);
    clearTimeout(timer);
    timer = setTimeout(() => { held.splice(0).forEach(each => super.send(each)); window.inTransit = 0; }, 1500);
  }
};
}"""
# The real server, on which every page stalls where Streamlit cannot interrupt it. Messages then pile up and are merged.
STALLING = """
import time
from survcore.cli import main
from survcore.ui import state
attach = state.attach
state.attach = lambda: time.sleep(0.7) or attach()
main()
"""


@pytest.fixture(scope="module")
def slow_server(has_chromium, tmp_path_factory):
    with serve(tmp_path_factory.mktemp("slow"), (sys.executable, "-c", STALLING, "--no-browser", "--port")) as server:
        yield server


@pytest.fixture
def on_groups(visit, slow_server, tmp_path):
    visitor = visit(url=slow_server.url, script=BURSTS, height=2600)
    (path := tmp_path / "trial.csv").write_bytes(csv(trial()))
    visitor.upload(path)
    visitor.go("Groups")
    visitor.main.get_by_text("Settings", exact=True).click()
    visitor.main.get_by_role("textbox", name="Title of the vertical axis").wait_for()
    visitor.settle()
    return visitor


def test_values_typed_just_before_a_tap_on_another_page_are_applied(on_groups):
    typed = {"Title of the vertical axis": "Alive", "Name of arm": "Treatment", "Name of Drug": "Tamoxifen"}
    for label, text in typed.items():
        on_groups.main.get_by_role("textbox", name=label).fill(text)
    # As a finger does: the field sends its value on the way down, and the link acts on the way up.
    on_groups.sidebar.get_by_role("link", name="Hazard ratios").click(delay=300)
    expect(on_groups.main.locator("h1")).to_have_text("Hazard ratios")
    on_groups.settle()
    on_groups.sees("Tamoxifen")
    analysis = saved(on_groups)
    assert (analysis.settings.curve_label, "Tamoxifen" in set(analysis.cohort.X["Treatment"])) == ("Alive", True)

    on_groups.go("Predict")
    on_groups.main.get_by_role("spinbutton", name="age").fill("61")
    on_groups.main.get_by_role("spinbutton", name="Risk by").fill("2")
    on_groups.go("Data")
    on_groups.go("Predict")
    expect(on_groups.main.get_by_role("spinbutton", name="age")).to_have_value("61")
    expect(on_groups.main.get_by_role("spinbutton", name="Risk by")).to_have_value("2")


def test_what_is_typed_as_the_grouping_changes_stays_with_its_column(on_groups):
    def group_by(column):
        box = on_groups.main.get_by_role("combobox", name="Group by")
        box.fill(column)
        box.press("Enter")

    group_by("age")
    on_groups.settle()
    on_groups.main.get_by_role("textbox", name="Cut at").fill("55")
    group_by("albumin")
    on_groups.main.get_by_text("Shade the 95% limits").click()  # sends the cut point once more
    on_groups.settle()
    analysis = saved(on_groups)
    assert (analysis.settings.group, analysis.settings.cut_points) == ("albumin", ())
    analysis.change(group="age")
    assert analysis.settings.cut_points == (55,)


def hurried(visit):
    visitor = visit(script=ECHO, height=2600)
    visitor.page.evaluate("window.echoes = [0, 1, 2, 5, 20, 60]")
    return visitor


def test_an_upload_is_taken_once_and_never_lost(visit, tmp_path):
    visitor = hurried(visit)
    for size in range(60, 54, -1):
        (path := tmp_path / "trial.csv").write_bytes(csv(trial().head(size)))
        visitor.upload(path)
        visitor.sees(f"{size} patients:")


def test_a_note_is_never_lost(visit, tmp_path):
    visitor = hurried(visit)
    (path := tmp_path / "trial.csv").write_bytes(csv(trial()))
    visitor.upload(path)
    visitor.go("Outliers")
    for number in range(6):
        visitor.main.get_by_role("textbox", name="Note").fill(f"Checked against chart {number}")
        visitor.main.get_by_role("textbox", name="Note").press("Enter")
        visitor.sees(f"Checked against chart {number}")
        visitor.settle()


def test_a_download_waits_for_a_slow_browser_while_others_use_the_server(visit, tmp_path):
    visitor, other = (
        visit(script="HTMLAnchorElement.prototype.click = function () { window.wanted = this.href }"),
        visit(),
    )
    (path := tmp_path / "trial.csv").write_bytes(csv(trial()))
    visitor.upload(path)
    visitor.go("Survival and censoring")
    visitor.main.get_by_role("button", name="Excel").first.click()
    address = visitor.page.wait_for_function("window.wanted").json_value()
    for page in "Groups", "Forest":
        other.go(page, settle=False)
    assert visitor.context.request.get(address).ok
