"""Several endpoints share their patients and predictors, and each keeps its own settings and results."""

import numpy as np
import pandas as pd
import pytest

from survcore import Analysis, InputError, correct_analysis, load, open_analysis, save_analysis, write_choices
from survcore.analysis import steps
from survcore.analysis.fingerprint import fingerprints_of
from survcore.analysis.settings import PaperItem
from survcore.report import reproduce
from tests.cohorts import analysis_from, as_table, clinical

OS, RFS = "Overall survival", "Relapse-free survival"


def two_outcomes(n=120, seed=0):
    """Nothing in the names or values of `t2` and `flag` tells that they are an outcome."""
    rng = np.random.default_rng(seed)
    return as_table(*clinical(n, seed)).assign(t2=rng.integers(1, 900, n), flag=rng.integers(0, 2, n))


def with_two(table, **choices):
    analysis = analysis_from(table, time="days", event="died", **choices)
    analysis.add_endpoint(RFS, time="t2", event="flag", event_values=[1], competing_event=[])
    return analysis


@pytest.fixture
def table():
    return two_outcomes()


@pytest.fixture
def analysis(table):
    return with_two(table)


def reread(analysis, **choices):
    cohort = analysis.cohort
    return analysis.reread(load(analysis.data, name=cohort.name, reading=cohort.reading, **choices))


@pytest.mark.parametrize("choices", [{}, {"id": ""}, {"predictors": ["marker", "noise", "stage", "t2"]}])
def test_an_endpoint_has_its_own_outcome_and_its_columns_are_no_predictors(table, choices):
    analysis = with_two(table.drop(columns="id") if "id" in choices else table, **choices)
    assert (analysis.endpoints, analysis.endpoint) == ([OS, RFS], OS)
    first, second = analysis.cohorts.values()
    np.testing.assert_array_equal(second.y["time"], table["t2"])
    np.testing.assert_array_equal(second.y["event"], table["flag"] == 1)
    assert (sorted(first.X), second.unit) == (["marker", "noise", "stage"], "days")
    pd.testing.assert_frame_equal(first.X, second.X)
    np.testing.assert_array_equal(first.ids, second.ids)


def test_names_exclusions_predictors_and_the_subgroup_are_shared(analysis, table):
    analysis.use_endpoint(RFS)
    analysis.rename("marker", "CRP")
    analysis.rename_level("stage", "III", "Late")
    analysis.review(patient := table["id"][table["stage"] == "I"].iloc[0], "exclude")
    analysis = reread(analysis, where={"stage": ["I", "III"]}, exclude=["noise"], include=["days"])
    for name in OS, RFS:
        cohort = analysis.variant(name).analysed
        assert (sorted(cohort.X), set(cohort.X["stage"])) == (["CRP", "stage"], {"I", "Late"})
        assert set(cohort.ids) == set(table["id"][table["stage"].isin(["I", "III"])]) - {patient}
    whole = analysis.reread(load(analysis.data, name="trial.csv", **analysis.cohort.choices | {"where": None}))
    assert [len(cohort) for cohort in whole.cohorts.values()] == [120, 120]


def test_settings_and_results_stay_with_their_endpoint(analysis):
    analysis.change(horizon=300, curve_label="Alive", group="stage")
    first = steps.hazard_ratios(analysis)
    analysis.use_endpoint(RFS)
    assert (analysis.settings.horizon, analysis.settings.curve_label, analysis.settings.group) == (None, None, "stage")
    second = steps.hazard_ratios(analysis)
    analysis.use_endpoint(OS)
    assert (analysis.settings.horizon, analysis.settings.curve_label) == (300, "Alive")
    assert (steps.hazard_ratios(analysis), steps.hazard_ratios(analysis.variant(RFS))) == (first, second)
    assert first is not second


def test_a_variant_changes_and_supersedes_nothing(analysis):
    ratios, forest, decisions = steps.hazard_ratios(analysis), steps.forest(analysis), analysis.decisions()
    variant = analysis.variant(terms=["marker"])
    assert (steps.hazard_ratios(variant) is ratios, steps.forest(variant) is forest) == (False, True)
    assert steps.hazard_ratios(analysis.variant(RFS, terms=["noise"])) is not ratios
    assert (steps.hazard_ratios(analysis), ratios.superseded, analysis.decisions()) == (ratios, False, decisions)
    with pytest.raises(InputError, match="no endpoint called 'DFS'"):
        analysis.variant("DFS")


def test_the_papers_items_follow_new_names(analysis):
    analysis.change(contents=[PaperItem("curves", RFS, {"group": "stage", "treated": "III"})])
    analysis.rename_endpoint(RFS, "RFS")
    analysis.rename_level("stage", "III", "Late")
    analysis.rename("stage", "Stage")
    assert analysis.settings.contents == (PaperItem("curves", "RFS", {"group": "Stage", "treated": "Late"}),)
    assert reread(analysis, exclude=["stage"]).settings.contents == analysis.settings.contents


def test_endpoints_are_saved_and_follow_a_corrected_file(analysis, table, tmp_path):
    analysis.use_endpoint(RFS)
    analysis.change(horizon=200)
    analysis.review("P3", "exclude")
    opened = open_analysis(save_analysis(analysis))
    assert (opened.decisions(), fingerprints_of(opened)) == (analysis.decisions(), fingerprints_of(analysis))
    table.assign(days=table["days"] + 1).iloc[:0:-1].to_csv(tmp_path / "mended.csv", index=False)
    after = correct_analysis(opened, tmp_path / "mended.csv")
    assert (after.endpoints, after.endpoint, after.settings.horizon) == ([OS, RFS], RFS, 200)
    np.testing.assert_array_equal(after.cohorts[OS].y["time"], table["days"][:0:-1] + 1)
    assert after.variant(OS).excluded_ids == {"P3"}
    assert reproduce.choices_of(after) == write_choices(after)
    table.drop(columns="died").to_csv(tmp_path / "less.csv", index=False)
    with pytest.raises(InputError, match=f"endpoint '{OS}' cannot be read"):
        correct_analysis(opened, tmp_path / "less.csv")


@pytest.mark.parametrize(("removed", "columns"), [(RFS, {"t2", "flag"}), (OS, {"days", "died"})])
def test_a_removed_endpoints_columns_wait_for_the_users_word(analysis, removed, columns):
    analysis.remove_endpoint(removed)
    assert analysis.endpoints == [name for name in (OS, RFS) if name != removed]
    assert (sorted(analysis.cohort.X), set(analysis.cohort.doubtful)) == (["marker", "noise", "stage"], columns)
    with pytest.raises(InputError, match="needs an endpoint"):
        analysis.remove_endpoint(analysis.endpoint)


@pytest.mark.parametrize(
    ("name", "keywords", "message"),
    [
        (RFS, {}, "a name that no other has"),
        ("Third", {"time": "absent", "event": "flag"}, "absent"),
        ("Third", {"exclude": ["noise"]}, "share exclude"),
        ("Third", {"time": "t2", "event": "died", "where": {"stage": ["I"]}}, "share the subgroup"),
    ],
)
def test_a_bad_endpoint_is_refused_and_changes_nothing(analysis, name, keywords, message):
    with pytest.raises(InputError, match=message):
        analysis.add_endpoint(name, **keywords)
    assert analysis.endpoints == [OS, RFS]


def test_endpoints_may_be_rows_of_a_long_file(table):
    base = table[["id", "marker", "stage"]]
    long = pd.concat([
        base.assign(etype="death", time=table["days"], status=table["died"]),
        base.assign(etype="relapse", time=table["t2"], status=table["flag"]),
    ])  # fmt: skip
    analysis = analysis_from(long, time="time", event="status", where={"etype": ["death"]})
    analysis.add_endpoint(RFS, time="time", event="status", where={"etype": ["relapse"]})
    analysis.review("P5", "exclude")
    analysis = reread(analysis, exclude=["stage"])
    analysis.use_endpoint(RFS)
    np.testing.assert_array_equal(analysis.cohort.y["time"], table["t2"])
    assert (len(analysis.analysed), analysis.changed_since_review("P5")) == (119, {})
    assert reproduce.choices_of(analysis)


def test_a_second_files_outcome_is_answered_for_each_endpoint(analysis, tmp_path):
    two_outcomes(60, 1).rename(columns={"marker": "m", "died": "gone"}).to_csv(tmp_path / "new.csv", index=False)
    answers = {"match": {"marker": "m"}, "outcome": [{"event": "gone", "time": "days", "event_values": [1]}]}
    analysis.add_new_patients(tmp_path / "new.csv", **answers)
    assert steps.new_patients(analysis).ready  # so the file is read only once
    analysis.use_endpoint(RFS)
    np.testing.assert_array_equal(steps.new_patients(analysis).get().y["time"], two_outcomes(60, 1)["t2"])
    assert analysis.variant(OS).settings.new_file_choices == answers


def test_a_dataframe_is_analysed_as_load_reads_it_and_can_be_saved(table):
    table = table.assign(stage=pd.Categorical(table["stage"], ["III", "II", "I"]), mixed=[1, "two"] * 60)
    analysis = Analysis(table, time="days", event="died")
    pd.testing.assert_frame_equal(analysis.cohort.X, load(table, time="days", event="died").X)
    analysis.add_endpoint(RFS, time="t2", event="flag", event_values=[1], competing_event=[])
    analysis.add_new_patients(table[:20])
    assert fingerprints_of(open_analysis(save_analysis(analysis))) == fingerprints_of(analysis)


def test_an_endpoint_takes_the_clock_of_the_one_in_use(table):
    began = pd.Timestamp("2015-01-01") + pd.to_timedelta(np.arange(len(table)), "D")
    dates = {name: began + pd.to_timedelta(table[days], "D") for name, days in (("seen", "days"), ("scanned", "t2"))}
    analysis = analysis_from(table.assign(began=began, **dates), start="began", time="seen", event="died", end=500)
    analysis.add_endpoint(RFS, time="scanned", event="flag", event_values=[1], competing_event=[])
    analysis.add_endpoint("Early deaths", end=30)
    np.testing.assert_array_equal(analysis.cohorts[RFS].y["time"], table["t2"].clip(upper=500))
    assert analysis.cohorts["Early deaths"].n_events == table["died"][table["days"] <= 30].sum()


def test_a_guess_about_an_endpoint_stays_nobodys_word(table):
    analysis = analysis_from(table.assign(relapsed=table["died"] | table["flag"]), time="days", event="died")
    analysis.add_endpoint(RFS, time="t2", event="relapsed")
    for cohort in reread(analysis, exclude=["noise"]).cohorts.values():
        assert ("event_values" in cohort.choices, "event_values" in cohort.reading.asked) == (True, False)
