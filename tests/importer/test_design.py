"""Sampling weights, clusters, things that happen during follow-up, and start and stop rows."""

import numpy as np
import pandas as pd
import pytest

from survcore import Analysis, InputError, load
from survcore.analysis import storage
from survcore.analysis.fingerprint import fingerprints
from survcore.cli import main
from survcore.cli.flags import as_flags
from survcore.importer import Question
from tests.importer.tables import assert_outcome, csv, dates, text, told, trial

TRIAL = trial()
WAIT = (TRIAL["age"] * 7).where((TRIAL["age"] * 7 < TRIAL["time"]) & (TRIAL.index % 2 == 0))
STUDY = TRIAL.assign(
    w=1 + TRIAL.index % 4 / 2, centre=np.resize(list("ABCDE"), 200), part=np.resize(["Train", "Train", "Test"], 200),
    wait=WAIT, grafted=np.where(WAIT.notna(), "Yes", "No"),
)  # fmt: skip
DESIGN = {"weights": "w", "cluster": "centre", "split": "part", "during": ["wait"]}
INTERVALS = [
    "a,0,5,0,0,50", "a,5,9,1,1,50", "b,0,7,1,0,61", "c,8,12,1,1,72", "c,0,3,1,0,72", "c,3,8,0,0,72", "d,0,4,0,0,43",
    "d,4,20,0,1,43",
]  # fmt: skip


def intervals(*more, header="id,start,stop,event,graft,age"):
    return text(header, *INTERVALS, *more)


def test_the_design_follows_a_subgroup_and_is_no_predictor():
    cohort = load(csv(STUDY), **DESIGN, where={"arm": "Drug"})
    for found, rows in (cohort, slice(None)), (cohort.subset(np.arange(9)), slice(9)):
        expected = STUDY.query("arm == 'Drug'")[rows]
        np.testing.assert_array_equal(found.outcome.weights, expected["w"])
        np.testing.assert_array_equal(found.during["wait"], expected["wait"])
        assert (list(found.cluster), list(found.split)) == (list(expected["centre"]), list(expected["part"]))
    assert (list(cohort.X), cohort.doubtful) == (["age", "albumin"], {})
    assert "after time zero" in cohort.left_out["grafted"]


def test_the_design_is_saved_and_has_flags(tmp_path):
    (path := tmp_path / "study.csv").write_bytes(csv(STUDY))
    analysis = Analysis.from_file(path, **DESIGN)
    digests = fingerprints(analysis.cohort)
    assert len(digests) == len(fingerprints(load(csv(TRIAL)))) + 4 == 7
    assert fingerprints(storage.open_analysis(storage.save_analysis(analysis)).cohort) == digests
    assert fingerprints(load(csv(STUDY, sep=";"), reading=analysis.cohort.reading)) == digests
    assert main(["inspect", str(path), *as_flags(analysis.cohort.choices)]) == 0


def test_a_date_during_follow_up_is_put_on_the_cohorts_clock():
    frame = pd.DataFrame({
        "diagnosis date": dates([0] * 6), "last contact": dates([50, 90, 90, 90, 90, 15]), "dead": [1, 1, 0, 1, 0, 1],
        "graft date": [*dates([5, 30, 70, -3]), "", ""],
    })  # fmt: skip
    cohort = load(csv(frame), during="graft date")
    np.testing.assert_array_equal(cohort.during["graft date"], [5, 30, 70, 0, np.nan, np.nan])
    assert "before time zero: ID 4" in told(cohort)
    windowed = load(csv(frame), during="graft date", landmark=20, end=60)
    np.testing.assert_array_equal(windowed.during["graft date"], [0, 10, np.nan, 0, np.nan])
    with pytest.raises(InputError, match="does not say when it happened for ID 5"):
        load(csv(frame.replace({"graft date": {"": "yes"}})[:5]), during="graft date")


def test_a_date_beside_a_length_of_follow_up_asks_for_time_zero():
    frame = STUDY.assign(surgery=dates(np.zeros(200)), wait=np.where(WAIT.notna(), dates(WAIT.fillna(0)), ""))
    data = csv(frame.assign(donor_age=(TRIAL["age"] - 20).where(WAIT.notna())))
    with pytest.raises(Question, match="On which date") as asked:
        load(data, **DESIGN, unit="days")
    cohort = load(data, **DESIGN | asked.value.answers["From surgery"], unit="days")
    np.testing.assert_array_equal(cohort.during["wait"], WAIT)
    assert {"grafted", "donor_age"} <= set(cohort.left_out)


def test_two_eyes_are_kept_when_the_patient_is_the_cluster():
    eyes = pd.concat([TRIAL, TRIAL.assign(time=TRIAL["time"] + 9)], ignore_index=True)
    with pytest.raises(Question, match="as the cluster"):
        load(csv(eyes))
    cohort = load(csv(eyes), cluster="id")
    assert_outcome(cohort, eyes)
    assert (list(cohort.ids[::200]), list(cohort.cluster)) == (["P000 (1)", "P000 (2)"], list(eyes["id"]))
    assert cohort.summary.startswith("400 rows of 200 patients")


@pytest.mark.parametrize(
    ("changes", "cause"), [({"w": [0, *STUDY["w"][1:]]}, "above zero for ID P000"), ({"centre": "A"}, "one cluster")]
)
def test_an_unusable_design_is_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        load(csv(STUDY.assign(**changes)), **DESIGN)


@pytest.mark.parametrize("choices", [{}, {"cluster": "id"}, {"time": "stop", "entry": "start"}])
def test_start_and_stop_rows_on_paper(choices):
    cohort = load(intervals(), **choices)
    assert (list(cohort.ids), cohort.y.tolist()) == (list("abcd"), [(True, 9), (True, 7), (True, 3), (False, 20)])
    assert cohort.X.to_dict("list") == {"graft": [0, 0, 0, 0], "age": [50, 61, 72, 43]}
    patient, X, y = cohort.intervals
    assert (list(patient), list(X["graft"])) == ([0, 0, 1, 2, 2, 2, 3, 3], [0, 1, 0, 0, 0, 1, 0, 1])
    assert (list(y["entry"]), list(y["time"])) == ([0, 5, 0, 0, 3, 8, 0, 4], [5, 9, 7, 3, 8, 12, 4, 20])
    assert fingerprints(load(intervals(), **cohort.choices)) == fingerprints(cohort)


def test_intervals_follow_a_subgroup_a_landmark_and_an_end():
    assert list(load(intervals(), between={"age": [60, None]}).intervals.patient) == [0, 1, 1, 1]
    cohort = load(intervals(), landmark=4, end=10)
    assert list(cohort.ids) == list("abd")
    assert cohort.intervals.y.tolist() == [(False, 1, 0), (True, 5, 1), (True, 3, 0), (False, 6, 0)]


def test_intervals_under_other_names_are_asked_about():
    data = intervals(header="id,von,bis,event,graft,age")
    with pytest.raises(Question, match="from 'von' to 'bis'") as asked:
        load(data)
    yes = next(iter(asked.value.answers.values()))
    assert load(data, **yes).intervals.y.tolist() == load(intervals()).intervals.y.tolist()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (intervals("d,15,25,0,1,43"), "overlapping intervals: ID d"),
        (intervals("d,25,21,0,1,43"), "no later than it starts: ID d"),
        (text("id,start,stop,event", "a,0,2,1", "a,2,5,1", "b,0,3,0", "b,3,9,0"), "only in the one that it ends"),
        (text("start,stop,event", *["0,2,0", "2,5,1"] * 3), "need the patient's ID"),
    ],
)
def test_faulty_intervals_get_their_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        load(data)
