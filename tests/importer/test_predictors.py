import numpy as np
import pandas as pd
import pytest

from survcore import InputError, load
from tests.importer.tables import csv, dates, text, told, trial

TRIAL = trial()
TIME, DEAD, AGE = TRIAL["time"].to_numpy(), TRIAL["status"].to_numpy(), TRIAL["age"].to_numpy()
NOISE = np.random.default_rng(1).normal(size=200).round(3)


def with_column(name, values, **choices):
    return load(csv(TRIAL.assign(**{name: values})), **choices)


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("x", "", "empty"),
        ("x", 3, "one value"),
        ("x", [f"specimen {n}" for n in range(200)], "identifier"),
        ("x", [f"seen by doctor {n % 150}" for n in range(200)], "free text"),
        ("scan", dates(AGE), "dates"),
        ("Best response", AGE % 4, "time zero"),
        ("TRTDUR", AGE * 2, "time zero"),
        ("Relapse", AGE % 2, "another endpoint"),
        ("pfs_months", TIME / 60 + NOISE**2, "follow-up time"),
        ("x", np.where(DEAD, np.where(AGE % 2, "a", "b"), "c"), "give the event away"),
        ("x", DEAD + NOISE / 10, "give the event away"),
        ("x", np.log(TIME), "give the follow-up time away"),
        ("x", np.where(AGE % 2, TIME, NOISE), "give the follow-up time away"),
        ("x", np.where(DEAD & (AGE % 2), NOISE, np.nan), "filled in almost only for patients with"),
        ("x", np.where((TIME > 300) & (AGE % 5 > 0), NOISE, np.nan), "measured later"),
    ],
)
def test_left_out_with_a_reason_and_a_way_back(name, values, reason):
    cohort = with_column(name, values)
    assert list(cohort.X) == ["age", "albumin", "arm"]
    assert reason in cohort.left_out[name]
    assert reason in told(cohort)
    assert name in with_column(name, values, include=[name]).X


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("risk", -np.log(TIME) + 0.4 * NOISE),
        ("stage", np.where(AGE > 75, "IV", np.where(AGE % 2, "I", "II"))),
        ("x", np.where(AGE % 2, NOISE, np.nan)),
        *((name, AGE % 2) for name in ("Heart failure", "ER status", "Prior relapse", "Liver metastasis", "T")),
        *((name, AGE + NOISE) for name in ("protime", "progrec", "Lipid", "Months from diagnosis", "Pack years")),
    ],
)
def test_honest_predictors_stay(name, values):
    assert name in with_column(name, values).X


def test_noise_is_not_taken_for_a_leak_however_many_columns_there_are():
    genes = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 1000))).add_prefix("gene")
    assert load(pd.concat([trial(20)[["time", "status"]], genes], axis=1)).X.shape == (20, 1000)


def test_row_numbers_of_a_sorted_file_are_an_identifier():
    cohort = load(TRIAL.sort_values("time").assign(k=np.arange(200) + 1))
    assert cohort.left_out["k"] == "it is an identifier"


def test_a_gap_keeps_its_patient_and_is_told():
    cohort = with_column("x", ["n/a", *NOISE[1:]])
    np.testing.assert_array_equal(cohort.X["x"], [np.nan, *NOISE[1:]])
    assert "'x' (1)" in told(cohort)


def test_missing_codes_can_be_added_and_withdrawn():
    values = [999, -99, *AGE[2:]]
    assert with_column("x", values).X["x"].isna().sum() == 2
    assert with_column("x", values, not_missing=[999]).X["x"][0] == 999
    assert with_column("x", AGE, missing=[61]).X["x"].isna().sum() == (AGE == 61).sum()
    assert with_column("x", [99, *AGE[1:]]).X["x"][0] == 99


def test_none_is_a_category_and_spellings_merge():
    cohort = with_column("x", np.resize(["Chemo", "None", "Chemo", " chemo", "CHEMO ", "Unknown"], 200))
    assert list(cohort.X["x"].cat.categories) == ["None", "Chemo"]
    assert "were merged in 'x'" in told(cohort)


@pytest.mark.parametrize("levels", [["AA", "Aa", "aa"], ["+", "++", "-"], ["<65", "65-80", ">80"], ["0", "1", ">1"]])
def test_short_labels_stay_distinct_and_in_order(levels):
    assert list(with_column("x", np.resize(levels[::-1], 200)).X["x"].cat.categories) == levels


def test_detection_limits_and_units_stay_numbers():
    assert list(with_column("x", ["<0.1", "> 500", "haemolysed", *NOISE[3:]]).X["x"].fillna(-7)[:3]) == [0.1, 500, -7]
    assert list(with_column("x", [f"{age} mg" for age in AGE]).X["x"]) == list(AGE)


def test_large_numbers_keep_the_files_units():
    assert list(with_column("platelets", AGE + 850_000).X["platelets"]) == list(AGE + 850_000)


def test_codes_can_be_categories_with_a_chosen_reference():
    assert with_column("x", AGE % 3).X["x"].dtype == float
    cohort = with_column("x", AGE % 3, types={"x": "category"}, references={"x": 2})
    assert list(cohort.X["x"].cat.categories) == ["2", "0", "1"]
    assert list(cohort.X["x"].astype(int)) == list(AGE % 3)


def test_names_are_kept_as_typed_and_repeats_are_told():
    cohort = load(text("time,status, hsa-miR-93-5p ,>=60,cost $,x,x", "5,1,.5,0,7,1,4", "8,0,.7,1,9,2,3"))
    assert list(cohort.X) == ["hsa-miR-93-5p", ">=60", "cost $", "x", "x (2)"]
    assert "share a name" in told(cohort)


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"predictors": ["agee"]}, "closest: 'age'"),
        ({"include": "time"}, "part of the outcome"),
        ({"types": {"arm": "number"}}, "no numbers"),
        ({"references": {"arm": "Surgery"}}, "Choose a reference"),
        ({"event_values": [2]}, "never has the value"),
        ({"event": "albumin"}, "Choose a status"),
        ({"time": "status", "event": "status"}, "both"),
        ({"unit": "moons"}, "'days'"),
        ({"outcome": "status"}, "no choice called"),
    ],
)
def test_bad_choices_name_their_remedy(choices, cause):
    with pytest.raises(InputError, match=cause):
        load(TRIAL, **choices)
