import re

import numpy as np
import pandas as pd
import pytest

from survcore.analysis import steps
from survcore.report.blocks import Chart, Request, Text
from survcore.report.sections import forest
from tests.cohorts import analysis_from, as_table, clinical
from tests.forest.worlds import patient_curve, world
from tests.ui.driver import open_page, open_tab, sentences, tables


def chapter(analysis):
    request = Request(analysis, False)
    entries = forest.risk_groups, forest.aggregated, forest.importance, forest.effects
    return [block for entry in entries for block in entry(request)]


def test_noise_gets_no_risk_groups_in_the_headline():
    X, y = clinical()
    blocks = chapter(analysis_from(as_table(X[["noise"]], y)))
    findings = [block.text for block in blocks if isinstance(block, Text) and block.kind == "finding"]
    assert "the default forest cannot clearly tell" in findings[0]
    assert findings[1:] == ["No one predictor clearly matters."]


def test_the_chapter_holds_no_id_rare_level_or_extreme_value():
    X, y = clinical(600)
    X.loc[:3, "stage"], X.loc[5, "marker"] = "Secret", 98.765
    blocks = chapter(analysis_from(as_table(X, y)))
    whole = " ".join(block.figure.to_json() if isinstance(block, Chart) else str(block) for block in blocks)
    assert "III" in whole
    assert not any(text in whole for text in ("Secret", "98.765", "P599"))


def test_two_arms_are_ranked_as_arms_in_the_workbooks_table():
    X, y = clinical(300)
    analysis = analysis_from(as_table((X[["marker"]] > 0).replace({True: "B", False: "A"}), y))
    table = forest.predictions_table(analysis)
    assert table["Risk score"].nunique() == 2


@pytest.mark.parametrize("recipe", ["default", "published"])
def test_the_page_and_the_chapter_name_the_aggregated_curve(recipe):
    analysis = analysis_from(as_table(*clinical()))
    analysis.change(recipe=recipe)
    app = open_page("forest", analysis)
    assert re.search(r"Training 40 trees took [\d.]+ seconds", sentences(app))
    for view in "Compare", "One patient", "How it works":
        drawn = open_tab(app, "forest", view).get("plotly_chart")[0].proto.spec
        assert "Aggregated Kaplan-Meier curve" in drawn
        assert ("Refined curve" in drawn) == (recipe == "default" and view != "How it works")
    (chart,) = (block for block in chapter(analysis) if isinstance(block, Chart) and block.name == "aggregated-curves")
    _, low, middle, high = (np.interp(20, trace.x, trace.y) for trace in chart.figure.data)
    assert low > middle > high


@pytest.mark.slow
def test_every_tab_gives_absolute_risks_with_competing_events_and_late_entry():
    X, y, _ = world(500, competing=True, late=True)
    status = np.where(y["event"], "relapse", np.where(y["competing"], "died", "censored"))
    table = X.assign(entry=y["entry"], years=y["time"], status=status)
    choices = {"event_values": ["relapse"], "competing_values": ["died"]}
    app = open_page("forest", analysis_from(table, time="years", event="status", entry="entry", **choices))
    assert "in the default forest's low-risk patients" in sentences(app)
    curves, neighbours = tables(open_tab(app, "forest", "One patient"))
    assert "Competing risk by" in curves.to_string()
    assert "aggregated Aalen-Johansen curve" in sentences(app)
    assert "Entry (years)" in neighbours
    assert "average risk of" in sentences(open_tab(app, "forest", "Effects"))
    assert "relies most on a" in sentences(open_tab(app, "forest", "Importance"))
    for label in "Risk groups", "How it works":
        assert open_tab(app, "forest", label).get("plotly_chart")


@pytest.mark.parametrize("recipe", ["default", "published"])
def test_a_download_gives_no_value_where_the_screen_gives_none(recipe):
    X, y = clinical(200)
    analysis = analysis_from(as_table(X, y))
    analysis.change(recipe=recipe, survival_times=(10, np.sort(y["time"])[-8]))
    trained, times = steps.forest(analysis).get(), steps.tabulated_times(analysis)
    table = forest.predictions_table(analysis)
    survival = table.filter(like="Survival at").to_numpy()
    assert np.isnan(survival[:, 1]).any() or recipe == "default"  # there, events end follow-up
    for row in range(0, 200, 10):
        band = patient_curve(trained, analysis.cohort.X.iloc[[row]], row).band
        np.testing.assert_allclose(survival[row], np.where(times <= band.end, band.at(times)[0], np.nan), atol=1e-6)
        assert np.isinf(table.iloc[row, -1]) == np.isinf(band.curve.median)


def test_weights_are_refused_and_clusters_and_later_rows_are_told():
    table = as_table(*clinical()).assign(w=lambda rows: 1 + rows.index % 3, site=lambda rows: rows.index % 20)
    assert "cannot use sampling weights" in sentences(open_page("forest", analysis_from(table, weights="w")))
    app = open_page("forest", analysis_from(table.drop(columns="w"), cluster="site"))
    assert "have no limits here" in sentences(app)
    assert "(" not in tables(app)[0].filter(like="Patient").iloc[0].to_string()

    first = table.assign(start=0.0, stop=table["days"] / 2, died=0)
    rows = pd.concat([first, table.assign(start=first["stop"], stop=table["days"])]).drop(columns=["days", "w"])
    analysis = analysis_from(rows, time="stop", entry="start")
    assert analysis.cohort.intervals is not None
    assert "first event from each patient's first row" in sentences(open_page("forest", analysis))
