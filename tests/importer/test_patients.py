import json
from datetime import date

import numpy as np
import pandas as pd
import pytest

from survcore import InputError, load
from survcore.importer import Question, Reading, load_new_patients
from tests.importer.tables import assert_outcome, assert_same, csv, dates, read, text, told, trial

TRIAL = trial()


def test_ids_stay_as_typed_and_a_blank_one_is_a_patient():
    assert list(load(text("ID,time,status", "007,5,1", "7,6,0", ",8,1")).ids) == ["007", "7", "(row 4)"]


def test_the_patient_outranks_the_sample_and_the_site():
    cohort = read(site_id=[1, 1, 2], sample_id=list("xyz"), patient_id=list("aab"), time=[5, 5, 9], status=[1, 1, 0])
    assert list(cohort.ids) == ["a", "b"]


def test_repeated_rows_collapse_and_what_varies_is_left_out():
    visits = pd.concat([TRIAL, TRIAL.assign(age=np.nan, albumin=TRIAL["albumin"] + 1)])
    cohort = load(csv(visits))
    assert_outcome(cohort, TRIAL)
    assert list(cohort.X["age"]) == list(TRIAL["age"])
    assert "it varies within a patient" in cohort.left_out["albumin"]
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


def same_or_asked(frame, expected):
    """Whether the table gives the expected patients, outcomes and predictors, or else a question."""
    try:
        cohort = load(csv(frame))
    except Question as question:
        cohort, answers = None, list(question.answers.values())
    if cohort is None:
        assert {"id": ""} not in answers
        return "asked"
    order = pd.Index(cohort.ids).get_indexer(expected.ids)
    assert len(cohort) == len(expected)
    np.testing.assert_array_equal(cohort.y[order], expected.y)
    pd.testing.assert_frame_equal(cohort.X.iloc[order].reset_index(drop=True), expected.X)
    return "same"


def under_any_id(seed):
    """A table, with its ID under some name, in some form and place."""
    random, frame = np.random.default_rng(seed), trial(150, seed)
    forms = [frame.pop("id"), random.permutation(150) + 5000, [f"{n:x}q" for n in random.choice(2**30, 150, False)]]
    name = ["id", "pac", "Akte", "K"][seed % 4]
    frame.insert(random.integers(6), name, forms[seed % 3])
    return frame, load(csv(frame), id=name), random


@pytest.mark.parametrize("seed", range(12))
def test_further_visits_change_nothing(seed):
    frame, expected, random = under_any_id(seed)
    later = [
        frame.assign(visit=k, albumin=random.normal(3, 0.4, 150).round(2), psa=random.normal(8, 2, 150).round(1))
        .sample(frac=0.7, random_state=seed + k)
        for k in (2, 3)
    ]  # fmt: skip
    visits = pd.concat([frame.assign(visit=1), *later]).sample(frac=1, random_state=seed)
    assert same_or_asked(visits, expected) == "same"


@pytest.mark.parametrize("seed", range(12))
def test_a_duplicate_changes_nothing_or_is_asked_about(seed):
    frame, expected, random = under_any_id(seed)
    again = frame.sample(random.integers(1, 8), random_state=seed)
    for copy in (again, again.assign(albumin=9.9), again.assign(time=again["time"] + 30)):
        same_or_asked(pd.concat([frame, copy]), expected)


def test_one_patients_conflict_is_named_and_costs_nobody_else():
    data = csv(pd.concat([TRIAL, TRIAL[:1].assign(albumin=9.9, arm="Other")]))
    assert_same(load(data), load(csv(TRIAL)))
    assert "disagree on 'albumin' and 'arm', and the first is used: ID P000" in told(load(data))
    assert load(data, where={"arm": "Drug"}).subgroup == "arm is Drug"


def test_a_later_visit_fills_no_gap_and_picks_no_subgroup():
    first = TRIAL.assign(visit=1, albumin=TRIAL["albumin"].mask(TRIAL.index < 50))
    data = csv(pd.concat([first[:-1], TRIAL.assign(visit=3, age=TRIAL["age"] + 2, psa=TRIAL["albumin"] * 2)]))
    cohort = load(data)
    assert cohort.X["albumin"].isna().sum() == 50
    assert len(load(data, between={"age": [60, None]})) == (TRIAL["age"] + 2 * (TRIAL.index == 199) >= 60).sum()
    assert "psa" not in cohort.X


def test_an_earlier_reading_still_fills_gaps_from_later_rows():
    data = csv(pd.concat([TRIAL.assign(albumin=TRIAL["albumin"].mask(TRIAL.index < 50)), TRIAL]))
    stored = load(data).reading.to_dict()
    del stored["patients"]["visit"]
    assert load(data, reading=Reading.from_dict(stored)).X["albumin"].tolist() == TRIAL["albumin"].tolist()


@pytest.mark.parametrize("levels", [("FF", "Ff", "ff"), ("T/T", "T/t", "t/t"), ("AaBb", "AABb", "aabb")])
def test_genotypes_stay_apart(levels):
    frame = TRIAL.assign(gene=np.resize(levels, 200), stage=np.resize(["I", "II", "ii", "III"], 200))
    cohort = load(csv(frame), relabel={"gene": {levels[1]: "Mixed"}})
    assert cohort.X["gene"][:3].tolist() == [levels[0], "Mixed", levels[2]]
    assert cohort.X["stage"].nunique() == 3
    assert len(load(csv(frame), where={"gene": levels[2]})) == 66
    assert load_new_patients(csv(frame[2:3]), load(csv(frame))).X["gene"].tolist() == [levels[2]]


@pytest.mark.parametrize("pattern", ["%Y-%m-%d", "%d/%m/%Y 23:30"])
def test_a_subgroup_may_be_a_range_of_dates(pattern):
    data = csv(TRIAL.assign(diagnosed=dates(np.zeros(200), pattern)))  # every 11 days from 1 January 2010
    cohort = load(data, between={"diagnosed": ["2010-01-12", date(2010, 4, 11)]})
    assert cohort.ids.tolist() == TRIAL["id"][1:10].tolist()
    assert cohort.subgroup == "diagnosed is on or after 2010-01-12 and on or before 2010-04-11"
    assert_same(load(data, reading=Reading.from_dict(json.loads(json.dumps(cohort.reading.to_dict())))), cohort)
    assert len(load(data, between={"diagnosed": [None, "2010-01-12"]})) == 2
    with pytest.raises(InputError, match="does not hold dates"):
        load(data, between={"age": ["2010-01-12", None]})


@pytest.mark.parametrize("labels", [("V1", "V2", "V10"), ("Baseline", "Month 3", "Month 12"), range(1, 41)])
def test_visits_are_put_in_order_under_an_id_that_only_the_outcome_shows(labels):
    frame = TRIAL[["time", "status"]].assign(q=np.arange(200) * 7)
    visits = [frame.assign(visit=label, hb=TRIAL["albumin"] + k) for k, label in enumerate(labels)]
    assert load(csv(pd.concat(visits[::-1]))).X["hb"].tolist() == TRIAL["albumin"].tolist()
