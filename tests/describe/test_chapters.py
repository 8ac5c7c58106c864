import numpy as np
import pandas as pd
import pytest

from survcore import Analysis, InputError, Settings, outcome
from survcore.report.blocks import Chart, Method, Request, Table, Text
from survcore.report.contents import FULL_REPORT
from tests.cohorts import clinical
from tests.describe.samples import breast, cohort_of, liver

censoring, groups, ratios = (FULL_REPORT[name] for name in ("Survival and censoring", "Groups", "Hazard ratios"))


def blocks_of(entries, cohort, with_patients=False, **settings):
    analysis = cohort if isinstance(cohort, Analysis) else Analysis(b"", cohort, Settings(**settings))
    blocks = []
    for entry in entries:
        try:
            blocks += entry(Request(analysis, with_patients))
        except InputError as error:
            blocks.append(Text(str(error), "info"))
    return [block for block in blocks if not isinstance(block, Method)]


def shown(blocks):
    """All that a reader could find, also in a figure's data."""
    parts = {
        Text: lambda b: b.text,
        Table: lambda b: b.shown.to_csv() + b.note,
        Chart: lambda b: b.figure.to_json() + b.note,
    }
    return "\n".join(parts[type(block)](block) for block in blocks if type(block) in parts)


def with_rare_levels():
    X, y = clinical(160)
    X["stage"] = X["stage"].mask(X.index == 3, "Zebra")
    X["arm"] = np.where(np.arange(160) < 2, "Aardvark", np.resize(["new", "old"], 160))
    X["code"] = np.where(np.arange(160) == 5, 777.0, np.arange(160) % 2)
    y["event"][:2] = False
    return cohort_of(y, **X.astype({"stage": "category", "arm": "category"}))


@pytest.mark.parametrize("settings", [{"group": "arm"}, {"group": "stage", "strata": ["arm"]}, {"group": "code"}])
def test_the_default_report_names_no_level_of_under_five_patients(settings):
    cohort = with_rare_levels()
    for with_patients in False, True:
        text = "".join(
            shown(blocks_of(each, cohort, with_patients, **settings)) for each in (censoring, groups, ratios)
        )
        assert [word in text for word in ("Zebra", "Aardvark")] == [with_patients] * 2
        assert any(word in text for word in ("(n = 1)", "(n = 2)")) == with_patients
        assert (",777," in text or "777 (n" in text) == with_patients


def test_those_left_out_cannot_be_found_by_subtraction():
    table = next(b for b in blocks_of(groups, with_rare_levels(), group="arm") if getattr(b, "name", "") == "Baseline")
    assert list(table.shown.columns[2:5]) == ["All groups (n = 158)", "new (n = 79)", "old (n = 79)"]


def test_a_comparison_opens_with_its_own_ratio():
    finding = blocks_of(groups, breast(), group="nodes", cut_points=[3])[0].text
    assert "hazard ratio 2.57 (2.04 to 3.25) for Over 3 against Up to 3, log-rank p < 0.001" in finding


def test_competing_events_give_absolute_risks_and_both_kinds_of_ratio():
    first = blocks_of(censoring, liver(), survival_times=[3000])
    assert "the risk of the event is 42% (36 to 47), and of a competing event 7.0% (4.5 to 10.2)" in first[0].text
    assert "Half had" not in shown(first)
    by_sex = blocks_of(groups, liver(), group="sex")
    assert "Gray's test p = 0.111" in by_sex[0].text
    assert "Survival" not in shown(by_sex)
    curve = next(trace for trace in by_sex[1].figure.data if trace.hovertemplate)
    assert curve.y[0] == 0 < curve.y[-1]
    assert "Adjusted cause-specific ratio (95% limits),p,Overall p,Adjusted Fine-Gray" in shown(
        blocks_of(ratios, liver())
    )


def test_the_headline_survives_an_arm_without_events():
    X, y = clinical(200)
    arm = np.resize(["new", "old"], 200)
    y["event"] &= arm == "old"
    cohort = cohort_of(y, arm=pd.Categorical(arm), noise=X["noise"])
    assert blocks_of(ratios, cohort)[0].text == "arm is clearly related to the hazard, adjusted for the rest."
    assert "no events in new, log-rank p < 0.001" in blocks_of(groups, cohort)[0].text


@pytest.mark.parametrize(("last", "words"), [(1, "from 5 time units to 8 time units"), (0, "until follow-up ends")])
def test_a_median_on_a_flat_stretch_has_a_note(last, words):
    y = outcome([1, 2, 3, 4, 5, 6, 7, 8, 9, 10], [1, 1, 1, 1, 1, 0, 0, last, 0, 0])
    assert words in shown(blocks_of(censoring, cohort_of(y, age=np.arange(10.0))))


def test_settings_that_are_not_used_say_why():
    text = shown(blocks_of(groups, breast(), group="hormone", compare_at=9000, survival_times=[365, 8000]))
    assert "9,000 time units was not used" in text
    assert "does not cover it: 8,000" in text


def test_every_header_is_words():
    settings = {"splines": ["age"], "strata": ["meno"], "per": {"pgr": 100}}
    blocks = [block for each in (censoring, groups, ratios) for block in blocks_of(each, breast(), **settings)]
    headers = {name for block in blocks if isinstance(block, Table) for name in (*block.shown, *block.full)}
    assert {"Proportional hazards p", "Interaction p", "Standard error"} <= headers
    assert not [name for name in headers if "_" in name]


def test_a_two_valued_number_is_compared_by_its_values():
    X, y = clinical(100)
    assert "smoker,1 vs 0," in shown(blocks_of(ratios, cohort_of(y, smoker=np.arange(100.0) % 2, marker=X["marker"])))


def test_counts_in_tables_have_commas_and_stay_numbers_in_the_workbook():
    X, y = clinical(2400)
    cohort = cohort_of(y, arm=pd.Categorical(np.resize(["new", "old"], 2400)), marker=X["marker"])
    for section, words in (censoring, '"2,400"'), (groups, '"1,200"'):
        tables = [block for block in blocks_of(section, cohort) if isinstance(block, Table)]
        assert words in shown(tables)
        assert all(table.full["Patients"].dtype.kind == "i" for table in tables if "Patients" in table.full)


def test_a_predictor_that_parts_the_groups_wholly_is_not_passed_over_in_silence():
    X, y = clinical()
    arm = pd.Categorical(np.resize(["new", "old"], len(y)))
    cohort = cohort_of(y, arm=arm, ward=arm.rename_categories(["A", "B"]), marker=X["marker"], noise=X["noise"])
    told = shown(blocks_of(groups, cohort))
    assert "Of the predictors with a figure below" in told
    assert "groups do not overlap" in told
