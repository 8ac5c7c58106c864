import pytest

from survcore import Analysis
from tests.describe.samples import liver
from tests.ui.driver import open_page, open_tab, sentences


@pytest.mark.slow
def test_every_view_opens_with_its_finding_under_competing_events_and_late_entry():
    analysis = Analysis(b"", liver(late=True))
    first = sentences(open_page("censoring", analysis))
    assert "the risk of the event is" in first
    assert "at risk only from their entry" in first
    assert "dipole" not in first

    groups = open_page("groups", analysis)
    assert "Gray's test" in sentences(groups)
    assert "The risk of a competing event" in sentences(open_tab(groups, "groups", "Competing event"))
    assert "standardised difference" in sentences(open_tab(groups, "groups", "Baseline table"))

    ratios = open_page("hazard_ratios", analysis)
    assert "clearly related to the cause-specific hazard" in sentences(ratios)
    views = {"Over time": "change over time", "Subgroups": "hazard ratio of sex", "Equation": "for each cause"}
    for tab, words in views.items():
        assert words in sentences(open_tab(ratios, "ratios", tab))
