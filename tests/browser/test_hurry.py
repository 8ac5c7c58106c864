"""Messages that reach the server while it is still handling the one before."""

from tests.importer.tables import csv, trial

# Each message repeats every widget's state, so an echo is what a second, unrelated click would send.
ECHO = """
const send = WebSocket.prototype.send;
WebSocket.prototype.send = function (message) {
  send.call(this, message);
  for (const wait of window.echoes ?? []) setTimeout(() => send.call(this, message), wait);
};
"""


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
