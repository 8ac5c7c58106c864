import numpy as np
import pandas as pd
import pytest

from survcore import InputError, load
from tests.importer.tables import assert_outcome, csv, read, text, told, trial

TRIAL = trial()


def test_ids_stay_as_typed_and_a_blank_one_is_a_patient():
    assert list(load(text("ID,time,status", "007,5,1", "7,6,0", ",8,1")).ids) == ["007", "7", "(row 4)"]


def test_the_patient_outranks_the_sample_and_the_site():
    cohort = read(site_id=[1, 1, 2], sample_id=list("xyz"), patient_id=list("aab"), time=[5, 5, 9], status=[1, 1, 0])
    assert list(cohort.ids) == ["a", "b"]


def test_repeated_rows_collapse_and_what_varies_is_left_out():
    visits = pd.concat([TRIAL.assign(age=np.nan), TRIAL.assign(albumin=TRIAL["albumin"] + 1)])
    cohort = load(csv(visits))
    assert_outcome(cohort, TRIAL)
    assert list(cohort.X["age"]) == list(TRIAL["age"])
    assert cohort.left_out["albumin"] == "it varies within a patient"
    assert "400 rows describe 200 patients" in told(cohort)


def test_conflicting_rows_stop_until_the_user_decides():
    data = csv(pd.concat([TRIAL, TRIAL[:1].assign(time=1)]))
    with pytest.raises(InputError, match=r"conflicting.*P000"):
        load(data)
    assert_outcome(load(data, conflicts="drop"), TRIAL[1:])
    assert len(load(data, id="")) == 201


def test_an_event_type_is_offered_as_the_way_out():
    with pytest.raises(InputError, match=r"where=\{'etype': \['2'\]\}"):
        load(pd.concat([TRIAL.assign(etype=1, time=TRIAL["time"] // 2), TRIAL.assign(etype=2)]))


def test_start_and_stop_rows_get_a_message():
    with pytest.raises(InputError, match="start/stop"):
        read(id=[1, 1, 2], start=[0, 5, 0], stop=[5, 9, 7], event=[0, 1, 1])


@pytest.mark.parametrize("row_numbers", [False, True])
def test_copies_stop_until_the_user_decides(row_numbers):
    doubled = pd.concat([TRIAL, TRIAL[:20]], ignore_index=True).drop(columns="id")
    data = doubled.to_csv(index=row_numbers).encode()
    with pytest.raises(InputError, match="20 rows of 220 duplicate"):
        load(data)
    assert_outcome(load(data, duplicates="drop"), TRIAL)
    assert_outcome(load(data, duplicates="keep"), doubled)


@pytest.mark.parametrize("seed", range(5))
def test_chance_duplicates_are_kept(seed):
    coarse = trial(1000, seed).assign(time=lambda frame: frame["time"] // 90)[["time", "status", "arm", "age"]]
    assert coarse.duplicated().any()
    assert len(load(coarse)) == 1000


def test_a_subgroup():
    cohort = load(TRIAL, where={"arm": "drug"}, between={"age": [60, None]})
    assert_outcome(cohort, TRIAL.query("arm == 'Drug' and age >= 60"))
    assert set(cohort.excluded["reason"]) == {
        "is outside the rows where arm is Drug",
        "is outside the rows where age is at least 60",
    }
    with pytest.raises(InputError, match="'Drug' and 'Placebo'"):
        load(TRIAL, where={"arm": "Surgery"})
