import re

import numpy as np
import pytest
from playwright.sync_api import expect

import survcore
from survcore.importer.samples import SAMPLES
from tests.browser.driver import PATIENCE, SLOW_LINK
from tests.cohorts import as_table
from tests.outliers.records import clinic


@pytest.fixture(scope="module")
def expected():
    cohort = survcore.load_sample("simulated")
    return cohort, survcore.find_outliers(cohort.X, cohort.y)


@pytest.fixture
def visitor(visit):
    visitor = visit(height=2600)
    visitor.upload(SAMPLES["simulated"].path)
    visitor.sees("300 patients")
    visitor.go("Outliers")
    visitor.tab("The whole cohort")
    return visitor


def listed(visitor):
    return visitor.main.locator(".st-key-outlier-list button:visible")


def find(visitor, patient):
    box = visitor.main.get_by_label("Find a patient by ID")
    box.fill(patient)
    box.press("Enter")


def button(visitor, label):
    return visitor.main.get_by_role("button", name=label, exact=True)


def all_agree_on(visitor, patient):
    """The record, the ID box, the list, the decision buttons and the chart."""
    visitor.sees(f"Patient {patient}:")
    visitor.settle()
    expect(visitor.main.get_by_label("Find a patient by ID")).to_have_value(patient)
    marked = listed(visitor).and_(visitor.page.get_by_test_id("stBaseButton-primary"))
    expect(marked).to_have_text(re.compile(rf"Patient {patient}\b"))
    expect(button(visitor, f"Exclude {patient}")).to_be_visible()
    visitor.page.wait_for_function(
        """patient => [...document.querySelectorAll('.js-plotly-plot')].flatMap(chart => chart.data ?? [])
            .some(trace => trace.name == 'Selected' && trace.customdata[0][1] == patient)""",
        arg=patient,
    )


def click_at(visitor, element, x=None, y=None):
    # Plotly and the table take clicks on a layer above what they draw, once the pointer has rested there.
    box = element.bounding_box()
    visitor.page.mouse.move(box["x"] + (x or box["width"] / 2), box["y"] + (y or box["height"] / 2), steps=3)
    visitor.page.wait_for_timeout(200)
    visitor.page.mouse.down()
    visitor.page.mouse.up()


def test_every_way_of_choosing_a_patient_agrees_with_every_other(visitor, expected):
    cohort, found = expected
    ranked, flagged = cohort.ids[found.order], np.flatnonzero(found.table["flagged"])
    methods = visitor.main.get_by_test_id("stDataFrame").first

    def click_point():
        points = visitor.main.locator("[class*=st-key-outlier-overview] .scatterlayer .trace").nth(2).locator(".point")
        rows = points.first.evaluate("point => point.closest('.js-plotly-plot').data[2].customdata.map(d => d[0])")
        assert sorted(rows) == flagged.tolist()
        click_at(visitor, points.nth(rows.index(found.order[1])))
        all_agree_on(visitor, ranked[1])

    def click_table():
        click_at(visitor, methods, 35, 35 * 8.5)
        all_agree_on(visitor, ranked[7])

    def click_list():
        listed(visitor).nth(10).click()
        all_agree_on(visitor, ranked[10])

    all_agree_on(visitor, ranked[0])
    visitor.main.get_by_text("Other rankings").click()
    methods.wait_for()
    # Each second click is on what was clicked before. One ID is on the page in view, and one on another.
    for click in click_list, click_point, click_table:
        for patient in ranked[15], ranked[150]:
            click()
            find(visitor, patient)
            all_agree_on(visitor, patient)
        find(visitor, ranked[0])
        all_agree_on(visitor, ranked[0])

    # As text, the second rank would be 10.
    click_at(visitor, methods, 295, 18)
    by_dbht = cohort.ids[np.argsort(found.table["dbht_rank"])]
    expect(methods.locator("[data-testid=glide-cell-1-8]")).to_have_text(by_dbht[8], timeout=PATIENCE)
    click_at(visitor, methods, 35, 35 * 9.5)
    all_agree_on(visitor, by_dbht[8])


def test_a_decision_goes_to_the_patient_who_was_found(visitor, expected):
    cohort, found = expected
    wanted = cohort.ids[found.order[12]]
    find(visitor, wanted)
    all_agree_on(visitor, wanted)
    find(visitor, "nobody")
    visitor.sees(f"No patient has that ID (nobody). Patient {wanted} is still shown")
    expect(button(visitor, f"Exclude {wanted}")).to_be_disabled()
    find(visitor, wanted)
    all_agree_on(visitor, wanted)
    visitor.note("The date of death is a typing error")
    visitor.decide("Exclude")
    visitor.sees("C rises by construction")
    expect(listed(visitor).filter(has_text="Marked")).to_have_text(re.compile(rf"Patient {wanted} · Marked: exclude"))
    visitor.reload()
    visitor.tab("The whole cohort")
    all_agree_on(visitor, wanted)


def test_a_wrong_value_leads_on_a_small_screen_until_its_range_allows_it(visit, tmp_path):
    X, y = clinic()
    X.loc[7, "Age"] = -56
    as_table(X, y).to_csv(path := tmp_path / "clinic.csv", index=False)
    visitor = visit(height=720)
    visitor.upload(path)
    visitor.sees("1 value looks wrong, in Age.")
    visitor.sees("Perhaps 56 (wrong sign).")
    visitor.go("Outliers")
    visitor.sees("Patient P7: Age is -56;")
    histograms = visitor.main.locator("[class*=st-key-outlier-histograms] .js-plotly-plot")
    for part in listed(visitor).nth(3), histograms, visitor.main.get_by_text("The further blue"):
        expect(part).to_be_in_viewport(ratio=0.99, timeout=PATIENCE)
    cut_off = "all => all.filter(e => e.scrollWidth > e.clientWidth + 1 || e.scrollHeight > e.clientHeight + 1).length"
    assert listed(visitor).evaluate_all(cut_off) == 0

    visitor.main.get_by_text("Settings", exact=True).click()
    lowest = visitor.main.get_by_label("Lowest allowed")
    lowest.fill("-60")
    lowest.press("Enter")
    visitor.sees("Nobody stands out")
    visitor.sees("Age: at least -60.")


def test_dbht_alone_ranks_the_list_and_keeps_the_histograms_in_view(visit, expected):
    cohort, found = expected
    visitor = visit(height=720)
    visitor.upload(SAMPLES["simulated"].path)
    visitor.go("Outliers")
    visitor.main.get_by_text("DBHT alone", exact=True).click()
    visitor.sees("DBHT statistic")
    visitor.settle()
    told = [
        re.findall(r"statistic (\S+)\. .*Patient (\d+)", text, re.S)[0] for text in listed(visitor).all_inner_texts()
    ]
    top = found.table.sort_values("dbht_rank").head(20)
    assert told == [(f"{value:.1f}", cohort.ids[row]) for row, value in top["dbht_statistic"].items()]
    visitor.sees(f"Patient {told[0][1]}:")
    expect(visitor.main.locator("[class*=st-key-outlier-histograms] .js-plotly-plot")).to_be_in_viewport(ratio=0.99)


# Holds messages back while `window.held` is a list, and then sends only the last, as a busy server would merge them.
MERGING = """{
const send = WebSocket.prototype.send;
WebSocket.prototype.send = function (message) {
  window.held ? window.held.push(() => send.call(this, message)) : send.call(this, message);
};
}"""


def opened(visit, script):
    visitor = visit(height=2600, script=script)
    visitor.upload(SAMPLES["simulated"].path)
    visitor.go("Outliers")
    return visitor, visitor.main.get_by_label("Find a patient by ID"), visitor.main.get_by_role("textbox", name="Note")


def recorded(visitor):
    """By patient, the decision and the note."""
    visitor.settle()
    rows = visitor.main.locator("table", has_text="Patient ID").locator("tr:has(td)").all()
    return {cells[0]: tuple(cells[1:3]) for cells in (row.locator("td").all_inner_texts() for row in rows)}


def test_hurried_actions_on_a_slow_server_go_to_the_patient_in_the_box(visit):
    visitor, box, note = opened(visit, SLOW_LINK)
    first = box.input_value()
    box.fill("17")
    visitor.main.get_by_role("button", name="Exclude").click()
    assert recorded(visitor) == {"17": ("Exclude", "")}

    note.fill("Wrong date")
    visitor.main.get_by_role("button", name="Check 17").dblclick()
    assert recorded(visitor) == {"17": ("Check", "Wrong date")}

    # The page turns to the new patient while the note is still being typed.
    box.fill("18")
    note.fill("Ask")
    visitor.sees("Patient 18:")
    note.press_sequentially(" the site")
    note.press("Enter")
    assert recorded(visitor) == {"17": ("Check", "Wrong date"), "18": ("Undecided", "Ask the site")}

    box.fill("nobody")
    visitor.main.get_by_role("button", name="Exclude").click()
    visitor.sees("No patient has that ID (nobody)")
    listed(visitor).filter(has_text="Patient").first.click()
    assert {decision for decision, _ in recorded(visitor).values()} == {"Check", "Undecided"}

    find(visitor, first)
    visitor.sees(f"Patient {first}:")
    visitor.settle()
    note.fill("Seen")
    listed(visitor).nth(3).click()
    visitor.main.get_by_role("button", name="Exclude").click()
    assert recorded(visitor) == {
        "17": ("Check", "Wrong date"), "18": ("Undecided", "Ask the site"), first: ("Undecided", "Seen"),
    }  # fmt: skip


def test_a_note_that_arrives_together_with_an_id_is_asked_about(visit):
    visitor, box, note = opened(visit, MERGING)
    visitor.page.evaluate("window.held = []")
    box.fill("17")
    note.fill("Ask the site")
    note.press("Enter")
    visitor.page.wait_for_function("window.held.length >= 2")
    visitor.page.evaluate("() => { const last = window.held.pop(); window.held = null; last() }")
    visitor.sees("Whose note is it?")
    assert recorded(visitor) == {}
    visitor.press("Patient 17's")
    assert recorded(visitor) == {"17": ("Undecided", "Ask the site")}
