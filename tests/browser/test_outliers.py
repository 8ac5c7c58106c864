import numpy as np
import pytest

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

    third_row = {"x": 400, "y": 35 * 3.5}
    visitor.main.get_by_test_id("stDataFrame").first.click(position=third_row)
    row = found.order[2]
    visitor.sees(f"Patient {cohort.ids[row]}:")
    visitor.settle()

    visitor.main.get_by_label("Note").fill("The date of death is a typing error")
    visitor.main.get_by_text("Exclude", exact=True).click()
    rest = cohort.subset(np.arange(len(cohort)) != row)
    comparison = ExclusionComparison(hazard_ratios(cohort.X, cohort.y), hazard_ratios(rest.X, rest.y))
    visitor.sees(comparison.finding)
    visitor.sees("C rises by construction")
    visitor.sees(comparison.table["after"].iloc[0])
    visitor.sees("The date of death is a typing error")


def test_a_click_on_the_overview_selects_that_patient(visitor, expected):
    cohort, found = expected
    flagged = np.flatnonzero(found.table["flagged"])
    for place in 0, 1:
        assert flagged[place] != found.order[0]
        click_centre(visitor, visitor.main.locator(".scatterlayer .trace").nth(2).locator(".point").nth(place))
        visitor.sees(f"Patient {cohort.ids[flagged[place]]}:")
        visitor.settle()
