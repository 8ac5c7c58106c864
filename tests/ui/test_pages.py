import asyncio
import logging
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from survcore import Analysis, load_sample
from survcore.importer import SAMPLES
from survcore.ui.server import gate
from survcore.ui.text import literal
from tests.cohorts import HOSTILE, QUICK, analysis_from, as_table, clinical
from tests.ui.driver import open_page, open_tab, sentences, settle, tables

PAGES = ["censoring", "groups", "hazard_ratios", "forest", "accuracy", "report"]


def by_label(widgets, label):
    return next(widget for widget in widgets if label in widget.label)


@pytest.fixture
def analysis():
    return analysis_from(as_table(*clinical()))


@pytest.mark.parametrize("page", PAGES)
def test_without_data_a_page_says_so(page):
    assert "No data is open yet" in sentences(open_page(page))


@pytest.mark.parametrize("page", PAGES)
@pytest.mark.slow
def test_every_view_draws_and_is_labelled_after_exclusions(page):
    pbc = Analysis(SAMPLES["pbc"].path.read_bytes(), load_sample("pbc"), QUICK)
    pbc.review("5", "exclude")
    app = open_page(page, pbc)
    for label in [tab.label for tab in app.tabs] or [""]:
        text = sentences(open_tab(app, page.removeprefix("hazard_"), label))
        assert "After exclusions: 1 of 418" in text
        assert "failed" not in text


@pytest.mark.parametrize(("page", "reason"), [("forest", "No patient had the event"), ("groups", "cannot be compared")])
def test_a_page_that_cannot_run_says_why(page, reason):
    censored = analysis_from(as_table(*clinical()).assign(died=0), time="days", event="died", event_values=[])
    assert reason in sentences(open_page(page, censored))


def test_too_few_events_are_told():
    assert "too few events to trust" in sentences(open_page("forest", analysis_from(as_table(*clinical(40)))))


def test_what_if_for_a_typed_patient_flags_a_value_out_of_range(analysis):
    app = open_page("predict", analysis)
    by_label(app.button, "Typical values").click()
    by_label(settle(app).selectbox, "What if").set_value("marker")
    by_label(settle(app).number_input, "were instead").set_value(50.0)
    assert "If marker were 50, the risk cannot be given. marker is outside" in sentences(settle(app))
    by_label(app.number_input, "were instead").set_value(3.0)
    text = sentences(settle(app))
    assert "marker is outside the training range" in text
    usual, changed = (
        float(re.search(rf"{words} (?:over )?([\d.]+)%", text)[1]) for words in (r"risk of .*? is", "risk would be")
    )
    assert changed > usual


def test_times_are_typed_in_the_shown_unit(analysis):
    app = open_page("accuracy", analysis)
    settle(by_label(app.selectbox, "Show time in").set_value("weeks").run())
    settle(by_label(app.number_input, "Horizon").set_value(4.0).run())
    assert analysis.settings.horizon == pytest.approx(28)
    assert "Scores are up to 4 weeks" in sentences(app)


@pytest.mark.parametrize("page", ["censoring", "groups", "forest"])
def test_a_time_past_follow_up_is_named_as_ignored(page, analysis):
    analysis.change(survival_times=(30.0, 9000.0), shown_unit="days")
    assert "the curve does not cover it: 9,000 days" in sentences(open_page(page, analysis))


def test_a_number_is_cut_where_the_user_says(analysis):
    app = open_page("groups", analysis)
    by_label(app.selectbox, "Group by").set_value("marker").run()
    by_label(app.text_input, "Cut at").set_value("-1, 0.5").run()
    assert list(tables(app)[0].columns[1:]) == ["Up to -1", "Over -1 to 0.5", "Over 0.5"]
    by_label(app.text_input, "Cut at").set_value("high").run()
    assert (analysis.settings.cut_points, len(app.toast)) == ((-1, 0.5), 1)


@pytest.mark.slow
def test_simulations_run_and_open_in_the_other_pages(analysis):
    app = open_page("simulations", analysis)
    assert "The published forest explains" in sentences(app)
    assert "The default forest explains" in sentences(open_tab(app, "simulations", "Censoring your cohort"))
    assert "The best published result is 47%" in sentences(open_tab(app, "simulations", "Finding outliers"))
    by_label(app.button, "Open this cohort").click()
    open_tab(app, "simulations", "Finding outliers")
    assert (app.title[0].value, len(app.session_state["analysis"].planted)) == ("Outliers and DBHT", 10)


def test_only_text_that_markdown_would_change_is_fenced():
    for plain in "Age (years)", "2", "0.5 mg/l", "ECOG_2", "P-007", "Größe", "56%", "Age is 21; most are older.":
        assert literal(plain) == plain
    for text in *HOSTILE, "www.away.invalid", "a@b", "1) a", "1. a", "- a", "a -- b", "a _b_", "a >= 1", ":x:", "$a$":
        assert literal(text).startswith("`")


def test_the_first_screen_says_when_data_can_leave(monkeypatch):
    assert gate.exposures("127.0.0.1", ["localhost"]) == []
    assert gate.exposures("0.0.0.0", ["localhost"]) == gate.exposures("127.0.0.1", ["team.example"]) != []
    monkeypatch.setenv(gate.SCHEDULER_VARIABLE, "tcp://127.0.0.1:8786")
    text = sentences(open_page("data"))
    assert "sent to the Dask cluster at tcp://127.0.0.1:8786" in text
    assert "stays on this computer" not in text


def test_a_pages_exception_is_logged_without_its_text(caplog):
    with ThreadPoolExecutor(1) as thread:  # a browser test may have left a loop running in this one
        thread.submit(asyncio.run, gate.guard_server()).result()
    logger = logging.getLogger("streamlit.error_util")
    logger.addHandler(caplog.handler)
    logger.error("Uncaught app execution", exc_info=KeyError("patient 007"))
    logger.removeHandler(caplog.handler)
    assert "KeyError" in caplog.text
    assert "007" not in caplog.text
