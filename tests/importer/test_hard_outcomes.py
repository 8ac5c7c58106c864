import numpy as np
import pandas as pd
import pytest

from survcore import InputError, load
from survcore.importer import Question
from tests.importer.tables import assert_outcome, csv, dates, read, text, told, trial

TRIAL = trial()
TIME, DEAD, AGE = TRIAL["time"].to_numpy(), TRIAL["status"].to_numpy(), TRIAL["age"].to_numpy()
OTHER = (DEAD == 1) & (AGE % 3 == 0)
BEGAN, DIED, SEEN = dates(0 * TIME), np.where(DEAD, dates(TIME), ""), dates(np.where(DEAD, TIME // 2, TIME))


def answers(choices=None, /, **columns):
    with pytest.raises(Question) as asked:
        read(choices, **columns)
    return list(asked.value.answers.values())


READ_UNASKED = {
    "a plus for the censored": {"Survival (days)": [f"{t}{'' if d else '+'}" for t, d in zip(TIME, DEAD, strict=True)]},
    "a stage called t": {"t": AGE % 9 + 1, "dx date": BEGAN, "last contact": dates(TIME), "status": DEAD},
    "a limit for the censored": {"days": np.where(DEAD, TIME.astype(str), [f">{t}" for t in TIME])},
    "ADaM with its dates": {"AVAL": TIME, "CNSR": 1 - DEAD, "Time to event origin date": BEGAN, "ADT": dates(TIME)},
    "a row number called obs": {"obs": np.arange(200) + 1, "time": TIME, "death": DEAD},
    "zeros for no date": {"op date": BEGAN, "death date": np.where(DEAD, DIED, "00/00/0000"), "last review": SEEN},
    "a far date for none": {"op date": BEGAN, "death date": np.where(DEAD, DIED, "1900-01-01"), "last review": SEEN},
    "German": {"Diagnosedatum": BEGAN, "Sterbedatum": DIED, "Letzter Kontakt": SEEN},
    "Portuguese": {"Data da cirurgia": BEGAN, "Data do óbito": DIED, "Última consulta": SEEN},
    "Chinese": {"生存时间": TIME, "生存状态": np.where(DEAD, "死亡", "存活")},
    "Russian": {"Время наблюдения": TIME, "Статус": np.where(DEAD, "умер", "жив")},
    "Spanish months": {
        "Fecha diagnóstico": pd.Series(dates(0 * TIME, "%d-%b-%Y")).replace({"Jan": "ene", "Dec": "dic"}, regex=True),
        "Último contacto": dates(TIME), "Muerte": DEAD,
    },
}  # fmt: skip


@pytest.mark.parametrize("layout", READ_UNASKED)
def test_read_without_a_question(layout):
    assert_outcome(read(**READ_UNASKED[layout], age=AGE), TRIAL)


@pytest.mark.parametrize(
    "columns",
    [
        {"alku": BEGAN, "loppu": dates(TIME), "status": DEAD},
        {"alku": BEGAN, "kuollut": DIED, "kontrolli": SEEN},
        {"alku": BEGAN, "loppu": dates(TIME), "kuollut": DEAD, "sukupuoli": np.where(AGE % 2, "M", "F")},
    ],
)
def test_dates_in_an_unknown_language_need_one_answer(columns):
    assert_outcome(read(answers(**columns)[0], **columns), TRIAL)


@pytest.mark.parametrize("time", [{"time": TIME}, {"dx date": BEGAN, "last seen": dates(TIME)}])
@pytest.mark.parametrize("name", ["status", "event", "death"])
def test_a_status_whose_events_come_last_is_asked_about(name, time):
    assert answers(**time, **{name: 1 - DEAD}) == [{"event_values": ["0"]}, {"event_values": ["1"]}]


def test_sex_and_the_living_are_never_offered_as_the_event():
    offered = answers(time=TIME, q=DEAD, Geschlecht=AGE % 2)
    assert [answer["event"] for answer in offered] == ["q"]


def test_each_cause_of_death_is_offered_and_names_the_endpoint():
    status = np.where(OTHER, "Died of other causes", np.where(DEAD, "Died of disease", "Alive"))
    columns = {"dx date": BEGAN, "death date": DIED, "last seen": SEEN, "status": status}
    cohorts = [read(answer, **columns) for answer in answers(**columns)]
    assert [(cohort.endpoint, cohort.n_competing) for cohort in cohorts] == [
        ("death", 0), ("death from disease", OTHER.sum()), ("death from other causes", DEAD.sum() - OTHER.sum()),
    ]  # fmt: skip
    censored = read({"event_values": "Died of disease", "competing_values": []}, **columns)
    assert (list(censored.y["time"]), censored.y.dtype.names) == (list(TIME), ("event", "time"))


def test_a_cause_as_the_event_keeps_the_living():
    cause = np.where(OTHER, "Stroke", np.where(DEAD, "Cancer", ""))
    columns = {"dx date": BEGAN, "death date": DIED, "last seen": SEEN, "Cause of death": cause}
    chosen = {"event": "Cause of death", "event_values": "Cancer"}
    cohort = read(chosen | answers(chosen, **columns)[0], **columns)
    assert (list(cohort.y["time"]), list(cohort.y["competing"])) == (list(TIME), list(OTHER))
    assert (cohort.endpoint, cohort.competing_name) == ("death from cancer", "death from another cause")


def test_death_competes_with_a_relapse():
    relapsed = AGE % 3 == 0
    columns = {"rtime": np.where(relapsed, TIME // 2, TIME), "relapse": relapsed, "dtime": TIME, "death": DEAD}
    compete, censor = answers({"event": "relapse"}, **columns)
    cohort = read({"event": "relapse"} | compete, **columns)
    assert read({"event": "relapse"} | censor, **columns).n_competing == 0
    assert (list(cohort.y["competing"]), cohort.competing_name) == (list(~relapsed & (DEAD == 1)), "death")
    assert read(cohort.choices, **columns).n_competing == cohort.n_competing
    assert read({"event": "relapse", "competing_values": []}, **columns).n_competing == 0


def test_a_composite_is_not_called_death():
    stacked = {
        "USUBJID": [*TRIAL["id"]] * 2, "PARAMCD": ["MACE"] * 200 + ["ACM"] * 200, "AVAL": [*TIME // 2, *TIME],
        "PARAM": ["Death/MI/stroke"] * 200 + ["All-cause mortality"] * 200, "CNSR": [*1 - DEAD] * 2,
    }  # fmt: skip
    assert_outcome(read(**stacked), TRIAL)
    assert read(time=TIME, **{"Death or dialysis": DEAD}).endpoint == "death or dialysis"


@pytest.mark.parametrize("word", ["unknown", "?", "#REF!", "2015", "see notes", "not documented"])
def test_an_unreadable_date_of_death_is_never_taken_for_alive(word):
    first = np.argmax(DEAD)
    columns = {"dx date": BEGAN, "death date": np.where(np.arange(200) == first, word, DIED), "last seen": SEEN}
    cohorts = [read(answer, **columns) for answer in answers(**columns)]
    assert [(len(cohort), DEAD.sum() - cohort.n_events) for cohort in cohorts] == [(200, 0), (200, 1), (199, 1)]


def test_a_length_that_the_dates_contradict_is_asked_about():
    columns = {"months": AGE, "dx date": BEGAN, "last seen": dates(TIME), "dead": DEAD}
    assert [answer["time"] for answer in answers(**columns)] == ["months", "last seen"]


def test_a_closing_date_is_asked_about():
    columns = {"dx date": BEGAN, "death date": DIED, "last seen": SEEN, "Closing date": "2024-01-01"}
    assert_outcome(read(answers(**columns)[0], **columns), TRIAL)


def test_a_trial_that_ends_on_one_day_keeps_its_own_time():
    cohort = read(visit_time=0, time=AGE, time_to_death=np.where(DEAD, TIME % 27 + 1, 28), death=DEAD)
    assert cohort.y["time"].max() == 28


def test_impossible_dates_are_told_with_their_cells():
    seen, (alive, dead) = SEEN.copy(), (np.argmin(DEAD), np.argmax(DEAD))
    seen[alive], seen[dead] = "2190-01-01", "2025-01-01"
    cohort = read(**{"id": TRIAL["id"], "dx date": BEGAN, "death date": DIED, "last seen": seen})
    cells = [cell[:4] for note in cohort.notes for cell in note.cells]
    assert cells == [(row + 2, TRIAL["id"][row], "last seen", seen[row]) for row in (alive, dead)]
    assert (len(cohort), cohort.n_events) == (199, DEAD.sum())


def test_dates_that_were_shifted_into_the_future_are_read():
    began, ended = (pd.Series(dates(days)).str.replace("^20", "21", regex=True) for days in (0 * TIME, TIME))
    assert len(read(**{"admission date": began, "last contact": ended, "dead": DEAD})) == 200


def test_a_death_on_the_day_of_a_timed_admission_is_at_time_zero():
    data = text("admission date,death date,last seen", "2020-01-05 14:30,2020-01-05,", "2020-01-05 23:00,,2020-01-07")
    assert load(data).y.tolist() == [(True, 0), (False, 2)]


def test_two_statuses_that_disagree_are_told():
    vital = np.where(DEAD & (AGE > 41), "Dead", "Alive")
    assert "disagree" in told(read(os_months=TIME, os_status=DEAD, vital_status=vital))


@pytest.mark.parametrize("name", ["entry", "_t0", "Days to enrolment", "Eintritt"])
def test_late_entry_is_found(name):
    entry = (TIME * (AGE % 7) / 8).round()
    cohort = read(**{"days": TIME, "status": DEAD, name: entry, "age": AGE})
    assert (list(cohort.y["entry"]), list(cohort.X)) == (list(entry), ["age"])
    assert read({"entry": ""}, **{"days": TIME, "status": DEAD, name: entry}).y.dtype.names == ("event", "time")


def test_an_age_at_entry_is_a_predictor():
    assert list(read(**{"days": TIME, "status": DEAD, "Age at entry": AGE}).X) == ["Age at entry"]


def test_age_can_be_the_time_scale():
    columns = {"Age at entry": AGE, "Age at exit": AGE + TIME / 365.25, "dead": DEAD}
    exit_age = answers(**columns)[0]
    by_age, since_entry = (read(exit_age | answer, **columns) for answer in answers(exit_age, **columns)[:2])
    assert list(by_age.y["entry"]) == list(AGE)
    np.testing.assert_allclose(since_entry.y["time"], TIME / 365.25, atol=1e-7)


def test_days_of_a_calendar_are_not_taken_for_durations():
    columns = {"a": 9000 + AGE * 9, "time": 9000 + AGE * 9 + TIME, "status": DEAD}
    assert_outcome(read(answers(**columns)[1], **columns), TRIAL)


def test_entry_from_a_date_and_an_exit_before_it():
    columns = {
        "dx date": BEGAN,
        "enrolled": dates([TIME[0] + 1, *TIME[1:] // 2]),
        "last seen": dates(TIME),
        "dead": DEAD,
    }
    from_diagnosis = answers(**columns)[0]
    cohort = read(from_diagnosis | answers(from_diagnosis, **columns)[0], **columns)
    assert list(cohort.y["entry"]) == list(TIME[1:] // 2)
    assert "ends no later than it enters: ID 1." in told(cohort)


def test_start_and_stop_with_one_row_a_patient_is_asked_about():
    columns = {"id": TRIAL["id"], "start": AGE, "stop": AGE + TIME, "event": DEAD}
    late, lengths, _ = (read(answer, **columns) for answer in answers(**columns))
    assert list(late.y["entry"]) == list(AGE)
    assert_outcome(lengths, TRIAL)


@pytest.mark.parametrize(("name", "ids"), [("Cartella", TRIAL["id"]), ("kod", 70000 + 37 * np.arange(200))])
def test_repeated_patients_are_found_under_any_name(name, ids):
    frame = TRIAL.drop(columns="id").assign(sex=AGE % 2)
    frame.insert(0, name, ids)
    with pytest.raises(InputError, match=f"'{name}' repeats"):
        load(csv(pd.concat([frame, frame[:4].assign(time=5000)])))


def test_of_several_visits_the_one_at_time_zero_gives_the_predictors():
    visits = pd.concat([TRIAL.assign(visit_day=90, albumin=1.0)[::2], TRIAL.assign(visit_day=0)])
    assert sorted(load(visits).X["albumin"]) == sorted(TRIAL["albumin"])


@pytest.mark.parametrize("name", ["freq", "lkm"])
def test_a_table_of_counts(name):
    table = TRIAL.assign(time=TIME // 250 + 1).groupby(["time", "status", "arm"]).size().reset_index(name=name)
    cohort = read(answers(**table)[0], **table)
    assert (len(cohort), cohort.n_events, list(cohort.X)) == (200, DEAD.sum(), ["arm"])


def test_a_column_for_each_group():
    cohort = read(Days=TIME, **{arm: np.where(TRIAL["arm"] == arm, DEAD, np.nan) for arm in ("Placebo", "Drug")})
    assert_outcome(cohort, TRIAL)
    assert list(cohort.X["Group"]) == list(TRIAL["arm"])


@pytest.mark.parametrize(
    ("values", "first"),
    [
        (["90+", *AGE[1:]], 90), (["(6)", *AGE[1:]], -6), (["6-", "7-", *AGE[2:]], -6), ([-1, *AGE[1:]], np.nan),
        ([-1, *AGE[1:] % 4 - 1], -1), ([-1, *AGE[1:] % 2 * 2 - 1], -1), ([-1, *AGE[1:] - 50], -1),
    ],
)  # fmt: skip
def test_ways_of_writing_a_number(values, first):
    np.testing.assert_equal(read(time=TIME, status=DEAD, x=values).X["x"][0], first)


def test_a_time_that_few_patients_have_is_not_taken_over_a_fuller_one():
    columns = {"os_days": np.where(AGE % 3 == 0, TIME // 2, np.nan), "os_biopsy_days": TIME, "os_status": DEAD}
    assert {answer["time"] for answer in answers(**columns)} == {"os_days", "os_biopsy_days"}


def test_a_few_gaps_in_the_best_named_time_raise_no_question():
    cohort = read(os_days=np.where(np.arange(len(TIME)) % 10, TIME, np.nan), os_biopsy_days=TIME + AGE, os_status=DEAD)
    assert cohort.choices["time"] == "os_days"


def test_names_that_are_run_together():
    died, seen = np.where(DEAD, TIME, np.nan), np.where(DEAD, np.nan, TIME)
    cohort = read(daystodeath=died, daystolastfollowup=seen, vitalstatus=np.where(DEAD, "dead", "alive"))
    assert_outcome(cohort, TRIAL)
    assert cohort.unit == "days"


def test_a_barcode_of_several_parts_is_the_id():
    codes = [f"AB-CD-{number:04}" for number in range(len(TIME))]
    assert list(read(lesion=codes, time=TIME, status=DEAD).ids) == codes
