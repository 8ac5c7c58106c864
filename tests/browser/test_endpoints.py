"""A second endpoint is added, switched to, kept through a restart and a correction, and repeated from its choices."""

import numpy as np
from playwright.sync_api import expect

import survcore
from survcore.analysis.fingerprint import fingerprints_of
from tests.browser.driver import Visitor, serve
from tests.browser.test_keeping import saved, written
from tests.cohorts import as_table, clinical

OS, RFS = "Overall survival", "Relapse-free survival"


def trial():
    table = as_table(*clinical(120)).rename(columns={"days": "os_days", "died": "os_event"})
    relapsed = np.arange(120) % 3 == 0
    rfs_days = np.where(relapsed, table["os_days"] // 2 + 1, table["os_days"])
    return table.assign(rfs_days=rfs_days, rfs_event=table["os_event"] | relapsed)


def choose(visitor, within, label, option):
    box = within.get_by_role("combobox", name=label).first
    box.scroll_into_view_if_needed()  # scrolling would close the list
    visitor.settle()
    box.click()
    box.fill(option)
    visitor.page.get_by_role("option", name=option).first.click()
    visitor.settle()


def test_two_endpoints_from_upload_to_choices_file(browser, tmp_path):
    table = trial()
    events = {
        name: f"120 patients, {table[column].sum()} events" for name, column in ((OS, "os_event"), (RFS, "rfs_event"))
    }
    with serve(tmp_path) as server:
        visitor = Visitor(browser, server.url, height=720)
        visitor.upload(path := written(table, tmp_path / "trial.csv"))
        visitor.sees(events[OS], visitor.sidebar)
        visitor.main.get_by_text("Several endpoints").click()
        visitor.main.get_by_label("Name of a further endpoint").fill("RFS")
        visitor.press("Add endpoint")
        visitor.sees("Two endpoints are still the same")
        choose(visitor, visitor.main, "Endpoint", "rfs_days")
        visitor.sees(events[RFS], visitor.sidebar)
        expect(visitor.main).not_to_contain_text("still the same")
        name = visitor.main.get_by_label("Name of the endpoint RFS")
        name.fill(RFS)
        name.press("Enter")
        visitor.sees(f"Remove {RFS}")

        visitor.go("Survival and censoring")
        choose(visitor, visitor.sidebar, "Endpoint in use", OS)
        visitor.sees(events[OS], visitor.sidebar)

    with serve(tmp_path) as server:
        visitor.page.goto(server.url)
        visitor.upload(path)
        visitor.sees("have come back")
        choose(visitor, visitor.sidebar, "Endpoint in use", RFS)
        visitor.main.get_by_text("Open another file").click()
        visitor.settle()
        visitor.upload(mended := written(table[:0:-1], tmp_path / "mended.csv"))
        visitor.sees("0 patients added, 1 removed")
        analysis = saved(visitor)
        assert (analysis.endpoints, analysis.endpoint) == ([OS, RFS], RFS)
        assert [(len(each), sorted(each.X)) for each in analysis.cohorts.values()] == [
            (119, ["marker", "noise", "stage"])
        ] * 2

        visitor.go("Report", settle=False)
        visitor.main.get_by_text("The same without a browser").click()
        again = survcore.open_choices(mended, visitor.download("Download choices file").path())
        assert fingerprints_of(again) == fingerprints_of(analysis)

        visitor.go("Data")
        visitor.press(f"Remove {RFS}")
        assert saved(visitor).endpoints == [OS]
        visitor.close()
    assert "failed" not in server.log.read_text()
