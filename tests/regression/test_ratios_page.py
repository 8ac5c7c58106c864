"""The Hazard ratios page and its results in a report."""

from dataclasses import replace

import numpy as np
import pytest

from survcore import Analysis, Settings
from survcore.analysis.steps import modelling
from survcore.report.blocks import Request, Table
from survcore.report.sections import over_time, ratios
from tests.describe.samples import breast, cohort_of, liver
from tests.describe.test_chapters import blocks_of, shown, with_rare_levels
from tests.regression.test_one_model import genes
from tests.ui.driver import open_page, open_tab, sentences, settle, tables


def control(app, kind, label):
    return next(widget for widget in app.get(kind) if widget.label.startswith(label))


def test_numbers_get_a_readable_unit_unless_one_is_chosen():
    cohort = breast()
    X = cohort.X.assign(fraction=cohort.X["size"] / 200, flag=(cohort.X["nodes"] > 20) * 1.0).drop(columns="size")
    table = modelling.hazard_ratios(Analysis(b"", replace(cohort, X=X), Settings(per={"er": 5}))).get().table
    units = table.set_index("predictor")["per"].dropna().to_dict()
    assert units == pytest.approx({"age": 10, "nodes": 1, "pgr": 100, "er": 5, "fraction": 0.1, "flag": 1})


def test_the_controls_put_an_interaction_and_a_cut_into_the_table_and_the_equation():
    settings = Settings(terms=("hormone", "meno", "nodes"), group="nodes", cut_points=(3,))
    app = open_page("hazard_ratios", Analysis(b"", breast(), settings))
    assert "A straight line clearly fails for nodes" in sentences(app)
    settle(control(app, "multiselect", "Use ranges of").select("nodes").run())
    settle(control(app, "multiselect", "Interactions").set_value([("hormone", "meno")]).run())
    assert "hormone and meno do not clearly depend on each other" in sentences(app)
    assert {"Yes vs No, if meno = Pre", "Over 3 vs Up to 3"} <= set(tables(app)[0]["Comparison"])
    assert "× (hormone is Yes) × (meno is Pre)" in tables(open_tab(app, "ratios", "Equation"))[0]["Term"].tolist()


def test_time_ratios_are_given_only_on_request():
    settings = {"terms": ["hormone", "grade"]}
    assert blocks_of([over_time.time_ratios], breast(), **settings) == []
    app = open_tab(
        open_page("hazard_ratios", Analysis(b"", breast(), Settings(time_ratios=True, **settings))),
        "ratios",
        "Over time",
    )
    assert "most clearly for grade" in sentences(app)
    assert "Time ratios from a log-normal" in sentences(app)


def test_after_selection_nothing_is_called_related():
    X, y = genes(p=60)
    text = shown(
        blocks_of([ratios.hazard_ratios, ratios.univariable_ratios, ratios.equation], cohort_of(y, **X), select=True)
    )
    assert "of 60 predictors. They were chosen on these outcomes" in text
    assert "clearly related" not in text
    assert "of 60 predictors are related" in text
    assert "shrinks their coefficients" in text


@pytest.mark.parametrize(("paper", "kind"), [("trial", "unadjusted"), ("marker", "adjusted")])
def test_the_main_variables_effect_leads_a_paper(paper, kind):
    analysis = Analysis(b"", breast(), Settings(paper=paper, group="hormone"))
    lead, table, *_ = ratios.effect(Request(analysis, False))
    assert lead.text.startswith(f"The {kind} hazard ratio")
    assert table.shown["Events/patients"].tolist() == ["94/246 vs 205/440"]
    assert table.shown["Unadjusted ratio (95% limits)"].tolist() == ["0.69 (0.54 to 0.89)"]
    assert ("Adjusted ratio (95% limits)" in table.shown) == (kind == "adjusted")


def test_competing_events_have_an_equation_for_each_cause():
    names = [block.name for block in blocks_of([ratios.equation], liver()) if isinstance(block, Table)]
    assert names[::2] == ["Coefficients of the event", "Coefficients of the competing event"]


def test_a_weighted_cohort_has_ratios_and_an_equation():
    cohort = replace(breast(), weights=1.0 + np.arange(686) % 3)
    text = shown(blocks_of([ratios.hazard_ratios, over_time.proportional_hazards, ratios.equation], cohort))
    assert "with sampling weights" in text
    assert "no sound form" not in text


@pytest.mark.parametrize("pair", [("stage", "arm"), ("marker", "stage")])
def test_an_interaction_names_no_rare_level_in_the_default_report(pair):
    entries = [ratios.hazard_ratios, over_time.proportional_hazards, ratios.equation]
    text = shown(blocks_of(entries, with_rare_levels(), interactions=[pair]))
    assert "Zebra" not in text
    assert "Aardvark" not in text
    assert "Zebra" in shown(blocks_of(entries, with_rare_levels(), True, interactions=[pair]))
