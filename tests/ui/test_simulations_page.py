from functools import partial

import pytest

from survcore import Analysis
from survcore.simulate import kretowska, pinto
from tests.ui.driver import open_page, open_tab, sentences, settle


@pytest.fixture(autouse=True)
def small_experiments(monkeypatch):
    monkeypatch.setattr(kretowska, "CENSORING", (0.0, 0.1, 0.2, 0.3))
    monkeypatch.setattr(pinto, "run_scenario", partial(pinto.run_scenario, runs=2))


def test_the_finding_follows_the_model_and_the_estimator():
    app = open_page("simulations")
    app.selectbox(key="model").set_value("a")
    app.radio(key="by-model").set_value("indirect")
    sweep = kretowska.sweep_model("a", True).query("estimator == 'indirect' and source == 'Published forest'")
    assert f"explains {sweep['explained'].iloc[0]:.0%} of the variation at 0% censoring" in sentences(settle(app))


def test_a_simulated_cohort_opens_in_the_other_pages():
    app = open_page("simulations")
    next(button for button in app.button if "Open this cohort" in button.label).click()
    assert len(settle(app).session_state["analysis"].cohort) == 400


def test_a_scenario_is_set_beside_its_published_result():
    app = open_tab(open_page("simulations", Analysis.from_sample("lung")), "simulations", "Finding outliers")
    found = pinto.run_scenario(1)["tpr"]["dbht"]
    assert f"and DBHT {found:.0%}. The best published result is 47%" in sentences(app)
