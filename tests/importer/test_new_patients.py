import numpy as np
import pandas as pd
import pytest

from survcore import InputError, load
from survcore.cohort import Encoder
from survcore.importer import load_new_patients
from tests.importer.tables import csv, dates, text, told, trial

TRIAL = trial()
COHORT = load(TRIAL.assign(status=TRIAL["status"] + 1), event_values=2)


def test_the_training_file_reads_as_it_did_in_training():
    frame = TRIAL.assign(code=TRIAL["age"] % 3, age=[999, *TRIAL["age"][1:]])
    cohort = load(csv(frame), types={"code": "category"})
    new = load_new_patients(csv(frame, sep=";", decimal=","), cohort)
    pd.testing.assert_frame_equal(new.X, cohort.X)
    np.testing.assert_array_equal(new.y, cohort.y)
    assert np.isnan(load_new_patients(frame[:1], cohort).X["age"][0])


def test_one_row_in_other_spellings():
    new = load_new_patients(text("ARM,Age,albumin", "drug ,61,<2.5"), COHORT)
    assert new.X.to_dict("records") == [{"age": 61, "albumin": 2.5, "arm": "Drug"}]
    assert (list(new.ids), new.y, list(new.has_outcome)) == (["1"], None, [False])


def test_one_row_of_words():
    cohort = load(TRIAL.assign(sex=np.where(TRIAL["age"] % 2, "F", "M")), predictors=["arm", "sex"])
    assert load_new_patients(text("arm,sex", "Drug,F"), cohort).X.to_numpy().tolist() == [["Drug", "F"]]


def test_an_unseen_level_is_kept_and_flagged():
    new = load_new_patients(text("age,albumin,arm", "60,4,Surgery", "60,4,Drug"), COHORT)
    assert list(new.X["arm"]) == ["Surgery", "Drug"]
    assert ["absent in training" in flag for flag in Encoder.fit(COHORT.X).flags(new.X)] == [True, False]


@pytest.mark.parametrize(
    ("data", "cause"), [(b"age,arm\n60,Drug", "lack 'albumin'"), (b"age,albumin,arm\n60,low,Drug", "text")]
)
def test_unusable_predictors(data, cause):
    with pytest.raises(InputError, match=cause):
        load_new_patients(data, COHORT)


def test_rows_without_an_outcome_are_still_predicted():
    lines = ["a,5,1", "b,,", "c,7,1", "c,7,1", "d,3,1", "d,4,2"]
    new = load_new_patients(text("id,time,status,age,albumin,arm", *(f"{line},60,4,Drug" for line in lines)), COHORT)
    assert (len(new.X), list(new.has_outcome)) == (6, [True, False, True, False, False, False])
    assert new.y[new.has_outcome].tolist() == [(False, 5), (False, 7)]  # 1 was censored in training


def test_another_coding_is_not_guessed_at():
    new = load_new_patients(TRIAL, COHORT)
    assert new.y is None
    assert "unlike the first file" in told(new)


def test_one_rows_dates_follow_the_training_order():
    time = TRIAL["time"]
    frame = TRIAL[["status", "age"]].assign(start_date=dates(0 * time, "%d/%m/%Y"), end_date=dates(time, "%d/%m/%Y"))
    new = load_new_patients(text("status,age,start_date,end_date", "1,60,01/02/2020,01/03/2020"), load(frame))
    assert new.y.tolist() == [(True, 29)]
