import re

import numpy as np
import pytest
from playwright.sync_api import expect

import survcore
from survcore.importer.samples import SAMPLES
from tests.browser.driver import PATIENCE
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


def all_agree_on(visitor, patient):
    """The record, the ID box, the list, the decision buttons and the chart."""
    visitor.sees(f"Patient {patient}:")
    visitor.settle()
    expect(visitor.main.get_by_label("Find a patient by ID")).to_have_value(patient)
    marked = listed(visitor).and_(visitor.page.get_by_test_id("stBaseButton-primary"))
    expect(marked).to_have_text(re.compile(rf"Patient {patient}\b"))
    expect(visitor.main.get_by_role("radio", name=f"Exclude {patient}", exact=True)).to_be_visible()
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
    visitor.sees(f"Patient {wanted} is still selected")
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
