import json

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from survcore import InputError, load
from survcore.importer import SAMPLES, Question, Reading, reading_of_format_1, suggest
from tests.importer.tables import assert_outcome, assert_same, csv, text, told, trial

TRIAL = trial()
TIME, DEAD, AGE = TRIAL["time"].to_numpy(), TRIAL["status"].to_numpy(), TRIAL["age"].to_numpy()
STAGED = TRIAL.assign(stage=np.array(["I", "II", "III"])[AGE % 3])


def stored(reading):
    return Reading.from_dict(json.loads(json.dumps(reading.to_dict())))


@pytest.mark.parametrize("key", SAMPLES)
def test_a_stored_reading_is_applied_without_a_guess(key, monkeypatch):
    cohort = load(SAMPLES[key].path, **SAMPLES[key].choices)
    for guess in ("find_id", "find_endpoints", "screen", "settle_outcome", "find_shape"):
        monkeypatch.setattr(suggest, guess, None)
    again = load(SAMPLES[key].path, reading=stored(cohort.reading))
    assert_same(again, cohort)
    assert (again.reading, again.notes) == (cohort.reading, cohort.notes)


@pytest.mark.parametrize("damage", [{"outcome": 3}, {"newer": 1}, {"predictors": {"age": {"kind": 5}}}])
def test_a_damaged_reading_is_refused(damage):
    with pytest.raises(InputError, match="damaged"):
        Reading.from_dict(load(TRIAL).reading.to_dict() | damage)


def test_a_subgroup_changes_nothing_else_in_the_reading():
    data = csv(STAGED.assign(late=TIME // 2 + 1, code=[999, *AGE[1:]]))
    whole, part = (load(data, entry="", **choices).reading for choices in ({}, {"where": {"stage": "III"}}))
    for name in ("layout", "patients", "outcome", "predictors", "left_out", "doubtful"):
        assert getattr(part, name) == getattr(whole, name)


def test_a_subgroup_does_not_dismiss_a_question():
    with pytest.raises(Question, match="Which values of 'status'"):
        load(TRIAL.assign(status=2 - DEAD), between={"age": [40, 43]})


def test_a_reference_outside_the_subgroup_is_told_and_kept_for_later():
    cohort = load(STAGED, references={"stage": "II"}, where={"stage": ["I", "III"]})
    assert set(cohort.X["stage"].cat.categories) == {"I", "III"}
    assert "usual reference level" in told(cohort)
    assert cohort.reading.predictors["stage"].levels[0] == "II"


def test_the_default_reference_is_neither_tiny_nor_free_of_events():
    grade = np.where(AGE % 2, "2b", "3c").astype(object)
    grade[:3] = "0a"
    grade[np.flatnonzero(DEAD == 0)[5:14]] = "1a"
    assert list(load(TRIAL.assign(grade=grade)).X["grade"].cat.categories) == ["2b", "0a", "1a", "3c"]


def test_a_corrected_file_keeps_the_reading_in_another_layout():
    first = load(csv(STAGED, sep=";", decimal=","), separator=";", references={"stage": "III"}, exclude=["arm"])
    changed = STAGED.sample(frac=1, random_state=0).iloc[:, ::-1].assign(extra=AGE)
    changed.loc[3, "stage"] = "IV"
    cohort = load(csv(changed), reading=stored(first.reading))
    assert_outcome(cohort, changed)
    assert set(cohort.X) == set(first.X)
    assert list(cohort.X["stage"].cat.categories) == ["III", "I", "II", "IV"]
    assert cohort.doubtful == {"extra": "it is new in this file"}


@pytest.mark.parametrize("answer", range(3))
def test_a_new_status_in_a_corrected_file_is_asked_about(answer):
    reading, changed = load(csv(TRIAL)).reading, csv(TRIAL.assign(status=[2, *DEAD[1:]]))
    with pytest.raises(Question, match="'2'") as asked:
        load(changed, reading=reading)
    cohort = load(changed, reading=reading, **list(asked.value.answers.values())[answer])
    assert (cohort.y["event"][0], cohort.n_competing) == (answer == 0, answer == 1)


def test_a_corrected_file_that_lost_a_predictor_is_refused():
    with pytest.raises(InputError, match="no column called 'albumin'"):
        load(csv(TRIAL.drop(columns="albumin")), reading=load(csv(TRIAL)).reading)


def as_saved(data, predictors, **choices):
    return load(data, reading=stored(reading_of_format_1(data, "old", {"id": "id"} | choices, predictors)))


def test_format_1_keeps_its_values_and_references():
    frame = TRIAL.assign(
        age=["80+", *AGE[1:]], change=["(6)", *AGE[1:] - 60], hours=[-1] * 9 + [*TRIAL["albumin"][9:]],
        smoker=["NASK", "A", *TRIAL["arm"][2:].str[0]], entry=TIME // 3,
    )  # fmt: skip
    names = ["age", "change", "hours", "smoker", "entry"]
    old, new = as_saved(csv(frame), names, time="time", event="status", event_values=["1"]), load(csv(frame))
    np.testing.assert_array_equal(old.X[names[:3]].iloc[0], [np.nan, np.nan, -1])
    np.testing.assert_array_equal(new.X[names[:3]].iloc[0], [80, -6, np.nan])
    assert (list(old.X["smoker"].cat.categories), new.X["smoker"].cat.categories[0]) == (["A", "D", "NASK", "P"], "D")
    assert (list(old.X), old.y.dtype.names, new.y.dtype.names[2]) == (names, ("event", "time"), "entry")


def test_format_1_keeps_its_outcomes_from_dates():
    data = text(
        "id,admitted,died,seen", "a,2017-03-17 08:00,2017-03-17,", "b,2017-03-17 12:00,unknown,2017-03-20",
        "c,2017-03-17 00:00,,2109-03-17", "d,2017-03-17 00:00,2017-03-19,", "e,2017-03-17 00:00,,2017-03-18",
    )  # fmt: skip
    old = as_saved(data, [], time=["died", "seen"], start="admitted", event="died", unit="days")
    assert (list(old.ids), old.y.tolist()) == (list("bcde"), [(False, 2.5), (False, 33602), (True, 2), (False, 1)])


def test_format_1_keeps_its_stata_dates(tmp_path):
    frame = pd.DataFrame({"id": [1, 2], "dx_date": [20000.0, 20100], "last": ["2015-01-01"] * 2, "dead": [1, 0]})
    pyreadstat.write_dta(frame, path := tmp_path / "old.dta", variable_format={"dx_date": "%tdDD/NN/CCYY"})
    choices = {"time": "last", "start": "dx_date", "event": "dead", "event_values": ["1"], "unit": "days"}
    assert as_saved(path.read_bytes(), [], **choices).y["time"][0] == 22005
    assert load(path, **choices).y["time"][0] == 89
