import re

import numpy as np
import pytest
from playwright.sync_api import expect

import survcore
from survcore.importer.samples import SAMPLES
from survcore.regression.exclusions import ExclusionComparison
from survcore.regression.ratios import hazard_ratios


@pytest.fixture(scope="module")
def expected():
    cohort = survcore.load_sample("simulated")
    return cohort, survcore.find_outliers(cohort.X, cohort.y)


@pytest.fixture
def visitor(visit):
    visitor = visit(height=2400)
    visitor.upload(SAMPLES["simulated"].path)
    visitor.sees("300 patients")
    visitor.go("Outliers")
    return visitor


def listed(visitor):
    return visitor.main.locator(".st-key-outlier-list button:visible")


def find(visitor, patient):
    box = visitor.main.get_by_label("Find a patient by ID")
    box.fill(patient)
    box.press("Enter")


def all_agree_on(visitor, patient):
    """The record, the ID box, the list and the chart."""
    visitor.sees(f"Patient {patient}:")
    visitor.settle()
    expect(visitor.main.get_by_label("Find a patient by ID")).to_have_value(patient)
    marked = listed(visitor).and_(visitor.page.get_by_test_id("stBaseButton-primary"))
    expect(marked).to_have_text(re.compile(rf"Patient {patient}\b"))
    visitor.page.wait_for_function(
        """patient => [...document.querySelectorAll('.js-plotly-plot')].flatMap(chart => chart.data ?? [])
            .some(trace => trace.name == 'Selected' && trace.customdata[0][1] == patient)""",
        arg=patient,
    )


def click_centre(visitor, element):
    # Plotly and the table take clicks on a layer above what they draw.
    box = element.bounding_box()
    visitor.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    visitor.page.wait_for_timeout(200)
    visitor.page.mouse.down()
    visitor.page.mouse.up()


def test_select_a_patient_exclude_them_and_see_the_comparison(visitor, expected):
    cohort, found = expected
    visitor.sees(found.finding)
    visitor.sees(f"Patient {cohort.ids[found.order[0]]}:")

    listed(visitor).nth(2).click()
    row = found.order[2]
    visitor.sees(f"Patient {cohort.ids[row]}:")
    visitor.settle()

    visitor.main.get_by_label("Note").fill("The date of death is a typing error")
    visitor.decide("Exclude")
    rest = cohort.subset(np.arange(len(cohort)) != row)
    comparison = ExclusionComparison(hazard_ratios(cohort.X, cohort.y), hazard_ratios(rest.X, rest.y))
    visitor.sees(comparison.finding)
    visitor.sees("C rises by construction")
    visitor.sees(comparison.table["after"].iloc[0])
    visitor.sees("The date of death is a typing error")


def test_every_way_of_choosing_a_patient_agrees_with_every_other(visitor, expected):
    cohort, found = expected
    ranked, flagged = cohort.ids[found.order], np.flatnonzero(found.table["flagged"])
    place = int(flagged[0] == found.order[0])

    def click_point():
        trace = visitor.main.locator("[class*=st-key-outlier-overview] .scatterlayer .trace").nth(2)
        click_centre(visitor, trace.locator(".point").nth(place))
        all_agree_on(visitor, cohort.ids[flagged[place]])

    def click_table():
        visitor.main.get_by_test_id("stDataFrame").first.click(position={"x": 35, "y": 35 * 8.5}, delay=100)
        all_agree_on(visitor, ranked[7])

    def click_list():
        listed(visitor).nth(10).click()
        all_agree_on(visitor, ranked[10])

    all_agree_on(visitor, ranked[0])
    visitor.main.get_by_text("Other rankings").click()
    # The second click is on what was clicked last, and the two IDs are on the page in view and on another.
    for click in click_list, click_point, click_table:
        for patient in ranked[15], ranked[150]:
            click()
            find(visitor, patient)
            all_agree_on(visitor, patient)
        find(visitor, ranked[0])
        all_agree_on(visitor, ranked[0])


def test_a_decision_goes_to_the_patient_who_was_found(visitor, expected):
    cohort, found = expected
    first, wanted = cohort.ids[found.order[[0, 12]]]
    find(visitor, wanted)
    all_agree_on(visitor, wanted)
    find(visitor, "nobody")
    visitor.sees(f"Patient {wanted} is still selected")
    all_agree_on(visitor, wanted)
    visitor.main.get_by_text(re.compile("^Exclude")).first.click()
    expect(listed(visitor).filter(has_text="Marked: exclude")).to_have_text(re.compile(rf"Patient {wanted}\b"))
    expect(listed(visitor).first).to_have_text(re.compile(rf"Patient {first} · Flagged\s*$"))
