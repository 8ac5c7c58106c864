"""A name stays with its column or level, and a title with its endpoint or unit."""

import numpy as np
import pytest

from survcore import InputError, load, open_analysis, save_analysis
from survcore.analysis import steps
from survcore.calculator.consultation import consult
from survcore.calculator.model_file import open_model
from survcore.report.sheet import patient_sheet
from tests.cohorts import analysis_from, as_table, clinical


@pytest.fixture
def table():
    table, rng = as_table(*clinical(150)), np.random.default_rng(1)
    return table.assign(
        chemo=rng.integers(2, size=150), diabetes=rng.integers(2, size=150), relapsed=rng.integers(2, size=150),
        relapse_days=np.ceil(table["days"] * rng.random(150)),
    )  # fmt: skip


@pytest.fixture
def analysis(table):
    return analysis_from(table, time="days", event="died", predictors=["marker", "stage", "chemo", "diabetes"])


def reread(analysis, **choices):
    return analysis.reread(load(analysis.data, name="trial.csv", **analysis.cohort.reading.asked | choices))


def test_names_reach_every_result_and_change_no_number(analysis, table):
    analysis.change(predict_with="cox", group="stage", treated="III", per={"marker": 2}, terms=list(analysis.cohort.X))
    before = steps.hazard_ratios(analysis).get().table
    risks = steps.calculator(analysis).get().predict_incidence(table, [30])
    analysis.rename("marker", "Marker (U/l)")
    analysis.rename("stage", "Tumour stage")
    for level, name in ("I", "Localised"), ("III", "Advanced"), ("Advanced", "Distant"):
        analysis.rename_level("Tumour stage", level, name)
    analysis.rename_level("chemo", "1", "Chemotherapy")

    settings = analysis.settings
    assert (settings.group, settings.treated, settings.per) == ("Tumour stage", "Distant", {"Marker (U/l)": 2})
    after = steps.hazard_ratios(analysis).get().table
    assert after.select_dtypes(float)["p"].to_numpy() == pytest.approx(before["p"].to_numpy(), abs=0.02)
    model = open_model(steps.model_file(analysis).get())
    assert model.predict_incidence(table, [30]) == pytest.approx(risks, abs=0.01)
    values = {"Marker (U/l)": 0.5, "Tumour stage": "Distant", "chemo": "Chemotherapy", "diabetes": 0.0}
    sheet = patient_sheet(model, consult(model, values, 30), analysis.time_scale)
    for text in after.to_string(), steps.baseline(analysis).get().table.to_string(), sheet:
        assert all(name in text for name in ("Marker (U/l)", "Distant", "Chemotherapy"))
    assert open_analysis(save_analysis(analysis)).cohort.X.equals(analysis.cohort.X)


def test_an_empty_name_brings_the_files_back(analysis):
    before = analysis.cohort.X
    for name in "Mine", "":
        analysis.rename("stage", name)
        analysis.rename_level("stage", "I", name)
    assert analysis.cohort.X.equals(before)


def test_no_name_stands_for_two_things(analysis):
    with pytest.raises(InputError, match="Another column"):
        analysis.rename("chemo", "diabetes")
    with pytest.raises(InputError, match="Another level"):
        analysis.rename_level("stage", "I", "ii")
    with pytest.raises(InputError, match="no level"):
        analysis.rename_level("marker", "1", "High")


def test_cut_points_and_labels_stay_with_their_column(analysis):
    analysis.change(group="chemo", group_labels={"1": "Chemotherapy"})
    analysis.change(group="marker", cut_points=[0.5])
    analysis.change(group="diabetes")
    assert (analysis.settings.label_of("1"), analysis.settings.cut_points) == ("1", ())
    analysis = open_analysis(save_analysis(analysis))
    analysis.change(group="marker")
    assert analysis.settings.cut_points == (0.5,)
    analysis.change(group="chemo")
    assert analysis.settings.label_of("1") == "Chemotherapy"
    assert reread(analysis, predictors=["diabetes"]).settings.label_of("1") == "1"


def test_a_program_may_give_cut_points_before_their_column(analysis):
    analysis.change(cut_points=[0.5])
    analysis.change(group="marker")
    assert analysis.settings.cut_points == (0.5,)


def test_titles_stay_with_their_endpoint_and_unit(analysis):
    analysis.change(curve_label="Overall survival", time_label="Weeks since surgery", shown_unit="weeks", horizon=30)
    assert reread(analysis, where={"stage": ["I"]}).settings == analysis.settings
    other = reread(analysis, time="relapse_days", event="relapsed", event_values=[1], competing_event=[])
    assert (other.settings.curve_label, other.settings.time_label, other.settings.horizon) == (None, None, None)
    assert reread(other, time="days", event="died", event_values=[1]).settings == analysis.settings
    analysis.change(shown_unit="months")
    assert (analysis.settings.curve_label, analysis.settings.time_label) == ("Overall survival", None)
    analysis.change(shown_unit="weeks")
    assert analysis.settings.time_label == "Weeks since surgery"
