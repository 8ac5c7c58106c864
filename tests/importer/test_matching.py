import numpy as np
import pandas as pd
import pytest

from survcore import InputError, load
from survcore.importer import Question, load_new_patients
from survcore.importer.second_file.predictors import cuts_between
from tests.importer.tables import csv, dates, told
from tests.importer.test_preparing import followed, waiting_list

FRAME = followed().assign(size=lambda frame: np.resize(np.arange(5, 66), len(frame)))
COHORT = load(FRAME, or_event="relapse", end="3 years", cuts={"size": 20}, log="albumin")


def answered(source, cohort, *picks, **choices):
    """Each pick is the beginning of an answer to the next question."""
    for pick in picks:
        with pytest.raises(Question) as asked:
            load_new_patients(source, cohort, **choices)
        ways = [way for words, way in asked.value.answers.items() if words.startswith(pick)]
        assert ways, asked.value
        choices |= ways[0]
    return load_new_patients(source, cohort, **choices)


def assert_as_cohort(new, cohort):
    pd.testing.assert_frame_equal(new.X, cohort.X)
    np.testing.assert_allclose(new.y.tolist(), cohort.y.tolist())


def test_a_second_file_is_prepared_as_the_cohort_was():
    shared = COHORT.reading.shareable(
        {name: tuple(getattr(kind, "categories", ())) for name, kind in COHORT.X.dtypes.items()}
    )
    for training in COHORT, shared:
        assert_as_cohort(load_new_patients(csv(FRAME, sep=";", decimal=","), training), COHORT)
    grouped = FRAME.assign(size=COHORT.X["size"].astype(str).str.lower())
    assert_as_cohort(load_new_patients(grouped, COHORT), COHORT)


def test_other_names_codes_units_and_outcome_are_asked_about_in_turn():
    other = pd.DataFrame({
        "Age at surgery": FRAME["age"], "Alb (g/L)": FRAME["albumin"] * 10, "Treatment": FRAME["arm"].str[0],
        "Tumour size (cm)": FRAME["size"] / 10, "rfs_time": FRAME["relapse_days"] / 30.4375,
        "rfs_status": np.where(FRAME["relapse"] | FRAME["death"], "Event", "Censored"),
    })  # fmt: skip
    picks = "Accept: age is Age at surgery;", "Divide it by 10", "D is Drug", "Multiply it by 10"
    unscored = answered(other, COHORT, *picks)
    assert unscored.y is None
    assert "say which columns hold its outcome" in told(unscored)
    assert_as_cohort(answered(other, COHORT, picks[0], "Months", *picks[1:], outcome="rfs_status"), COHORT)
    assert_as_cohort(answered(other, COHORT, *picks, event="rfs_status", time="rfs_time", unit="months"), COHORT)


def test_a_composite_of_the_second_files_own_dates():
    other = FRAME[["age", "albumin", "arm", "size"]].assign(
        surgery_date=dates(0 * FRAME["os_days"]), last_contact=dates(FRAME["os_days"]),
        death_date=np.where(FRAME["death"], dates(FRAME["os_days"]), ""),
        recurrence_date=np.where(FRAME["relapse"], dates(FRAME["relapse_days"]), ""),
    )  # fmt: skip
    assert_as_cohort(load_new_patients(csv(other), COHORT, outcome=["death_date", "recurrence_date"]), COHORT)
    assert "seems to be death, but" in told(load_new_patients(csv(other), COHORT, outcome="death_date"))


def test_competing_events_and_late_entry_in_another_unit():
    status, entry = np.where(FRAME["relapse"], 1, 2 * FRAME["death"]), FRAME["relapse_days"] // 3
    own = pd.DataFrame({"age": FRAME["age"], "entry": entry, "days": FRAME["relapse_days"], "status": status})
    cohort = load(own, entry="entry", event_values=1, competing_values=2, landmark=100, end=700)
    other = pd.DataFrame(
        {"age": own["age"], "from": entry / 7, "to": own["days"] / 7, "why": np.array([*"ARD"])[status]}
    )
    part = {
        "event": "why",
        "time": "to",
        "entry": "from",
        "unit": "weeks",
        "event_values": "R",
        "competing_values": "D",
    }
    new = load_new_patients(other, cohort, outcome=part)
    assert cohort.n_competing
    np.testing.assert_allclose(new.y[new.has_outcome].tolist(), cohort.y.tolist(), atol=1e-6)


def test_half_a_composite_is_not_an_outcome():
    assert load_new_patients(FRAME.drop(columns=["relapse", "relapse_days"]), COHORT).y is None


def test_numbers_are_sorted_into_the_cohorts_ranges():
    cohort = load(
        FRAME.assign(size=pd.cut(FRAME["size"], [0, 20, 50, 99], labels=["<=20", "20-50", ">50"]).astype(str))
    )
    assert_as_cohort(answered(FRAME, cohort, "Group it"), cohort)
    assert_as_cohort(answered(FRAME.assign(size=FRAME["size"] / 10), cohort, "Group it", "Multiply it by 10"), cohort)


@pytest.mark.parametrize(
    ("levels", "cuts"),
    [
        (["<65", "65-80", ">80"], ["<65", "80"]),
        (["4+", "0", "1-3"], ["0", "<4"]),
        (["<50", "50-60", "60-70", "70+"], ["<50", "<60", "<70"]),
        (["Up to 2 cm", "Over 2 to 5 cm", "Over 5 cm"], ["2", "5"]),
        (["1", "2", "3"], None),
        (["<20", ">50"], None),
        (["Small", ">50"], None),
    ],
)
def test_cuts_from_the_names_of_levels(levels, cuts):
    assert (cuts_between(levels) or [None])[0] == cuts


def test_the_landmark_applies_in_the_second_files_unit():
    frame = waiting_list(300, 1)
    cohort = load(frame, landmark="6 months", by_landmark="days_to_transplant")
    weekly = pd.DataFrame(
        {"weeks": frame["os_days"] / 7, "died": frame["death"], "days_to_transplant": frame["days_to_transplant"]}
    )
    for new in load_new_patients(frame, cohort), load_new_patients(weekly, cohort, event="died", time="weeks"):
        np.testing.assert_allclose(new.y[new.has_outcome].tolist(), cohort.y.tolist())
        pd.testing.assert_frame_equal(new.X[new.has_outcome].reset_index(drop=True), cohort.X)


def test_the_subgroup_is_found_in_matched_columns():
    cohort = load(FRAME, where={"arm": "Drug"}, between={"size": (20, None)})
    other = FRAME.assign(arm=FRAME["arm"].map({"Drug": 1, "Placebo": 0}), size=FRAME["size"] / 10).rename(
        columns={"arm": "rx"}
    )
    new = load_new_patients(other, cohort, match={"arm": "rx"}, recode={"arm": {1: "Drug"}}, scale={"size": 10})
    assert_as_cohort(new, cohort)


def test_a_value_with_no_logarithm_is_a_gap():
    new = load_new_patients(FRAME.assign(albumin=[0, *FRAME["albumin"][1:]]), COHORT)
    assert new.X["log(albumin)"].isna().sum() == 1


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"scale": {"age": -1}}, "positive"),
        ({"match": {"age": "aeg"}}, "no column called"),
        ({"match": "age"}, "dictionary"),
    ],
)
def test_bad_answers_are_refused(choices, cause):
    with pytest.raises(InputError, match=cause):
        load_new_patients(FRAME, COHORT, **choices)


def test_times_that_are_matched_to_a_yes_or_no_are_asked_about():
    frame = waiting_list(300, 1)
    cohort = load(frame, landmark="6 months", by_landmark="days_to_transplant")
    with pytest.raises(Question, match="coded differently"):
        load_new_patients(frame, cohort, match={"Transplant by the landmark": "days_to_transplant"})
