import numpy as np
import pandas as pd
import pytest

from survcore import InputError
from survcore.cohort import Encoder
from survcore.cohort.time_scale import TimeScale, usual_horizons, usual_unit
from survcore.regression.design import CoxDesign

TRAINING = pd.DataFrame({"age": [40, 50, np.nan, 90], "arm": ["b", "a", "b", "b"]})


def test_gaps_are_filled_from_the_training_rows_alone():
    new = pd.DataFrame({"arm": ["a", None, "c"], "age": [np.nan, 1000, 2000], "extra": 1})
    design, _ = CoxDesign.learn(TRAINING, np.arange(4))
    filled = design.matrix(new) * design.scale + design.centre
    np.testing.assert_allclose(filled, [[50, 0], [1000, 0.75], [2000, 0.75]])


def test_numbered_levels_survive_a_gap():
    encoder = Encoder.fit(pd.DataFrame({"grade": pd.Categorical([1, 2])}))
    np.testing.assert_array_equal(encoder.codes(pd.DataFrame({"grade": [2, np.nan]})), [[1], [np.nan]])


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (TRAINING[["age"]], "missing: arm"),
        (TRAINING.assign(age="old"), "'age' was a number"),
        (np.ones((1, 3)), "the 2"),
    ],
)
def test_other_columns_are_refused(new, message):
    with pytest.raises(InputError, match=message):
        Encoder.fit(TRAINING).codes(new)


def test_times_as_people_read_them():
    months = TimeScale.between("days", "months")
    assert [months.format(time) for time in (365.25, 30.4375, np.inf)] == ["12 months", "1 month", "not reached"]
    assert months.format_both(3 * 365.25) == "36 months (1,096 days)"
    assert [usual_unit("days", longest) for longest in (90, 400, 2000)] == ["days", "months", "years"]
    assert (usual_unit("months", 120), usual_unit(None, 2000)) == ("months", None)
    assert usual_horizons("months", 40) == [12, 36]
    assert usual_horizons(None, 35) == [10, 20, 30]


def test_every_kind_of_numeric_column_is_a_number():
    columns = {
        "nullable": pd.array([1, None, 4], "Int64"),
        "objects": np.array([1, np.nan, 4], object),
        "flag": [True, False, True],
        "empty": np.nan,
    }
    frame = pd.DataFrame(columns)
    encoder = Encoder.fit(frame)
    assert [predictor[3:] for predictor in encoder.predictors] == [(2.5, 1, 4), (2.5, 1, 4), (1, 0, 1), (0, 0, 0)]
    np.testing.assert_array_equal(encoder.codes(frame)[1], [np.nan, np.nan, 0, np.nan])


def test_empty_text_in_a_number_is_flagged_as_a_gap():
    encoder = Encoder.fit(pd.DataFrame({"age": [50, 70], "dose": [1, 2]}))
    assert encoder.flags(pd.DataFrame({"age": ["", "60", "80"], "dose": 1})) == [
        "No value of age, so a typical one was filled in",
        "",
        "age is outside the training range, 50 to 70",
    ]
