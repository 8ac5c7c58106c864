import numpy as np
import pandas as pd
import pytest

from survcore import InputError, load, load_sample
from tests.importer.tables import assert_outcome, csv, dates, read, text, told, trial

TRIAL = trial()
TIME, DEAD, AGE = TRIAL["time"].to_numpy(), TRIAL["status"].to_numpy(), TRIAL["age"].to_numpy()
RELAPSED = (AGE % 3 == 0).astype(int)
RELAPSE_TIME = np.where(RELAPSED, TIME // 2, TIME)


def said(event, censored):
    return np.where(DEAD, np.array(event, object), censored)


LAYOUTS = {
    "true and false": {"T": TIME, "E": DEAD == 1},
    "yes and no": {"Follow-up (days)": TIME, "Died": said("yes", "no")},
    "words": {"futime": TIME, "x": said("Deceased", "Living"), "ER status": AGE % 2},
    "negated words": {"time": TIME, "status": said("Not censored", "Censored")},
    "survivors": {"time": TIME, "outcome": said("Non-survivor", "Survivor")},
    "alive flag": {"fu_days": TIME, "alive": 1 - DEAD},
    "censored flag": {"duration": TIME, "censored": 1 - DEAD},
    "legend": {"OS (months)": TIME, "Status (0=dead, 1=alive)": 1 - DEAD},
    "CNSR": {"AVAL": TIME, "CNSR": said(0, 1 + AGE % 2)},
    "legend with dashes": {"OSmonth": TIME, "1-dead 0-alive": DEAD},
    "settled by a date": {"time": TIME, "status": 2 - DEAD, "date of death": said(dates(TIME), "")},
    "settled by words": {"OS months": TIME, "overall_survival": 1 - DEAD, "death cause": said("Died", "Living")},
    "cBioPortal": {
        "DFS_STATUS": np.where(RELAPSED, "1:Recurred", "0:DiseaseFree"), "DFS_MONTHS": RELAPSE_TIME,
        "OS_STATUS": said("1:DECEASED", "0:LIVING"), "OS_MONTHS": TIME,
    },
    "TCGA": {"PFI": RELAPSED, "PFI.time": RELAPSE_TIME, "OS": DEAD, "OS.time": TIME},
    "GDC": {
        "vital_status": said("Dead", "Alive"), "days_to_death": said(TIME, "'--"),
        "days_to_last_follow_up": said(TIME // 2, TIME),
    },
    "initials": {"rtime": RELAPSE_TIME, "recur": RELAPSED, "dtime": TIME, "death": DEAD},
    "a shared stem": {"TIMECVD": TIME, "CVD": DEAD, "DIABETES": AGE % 2},
    "one time in two units": {"os_days": TIME, "os_months": (TIME / 30.4).round(1), "os_event": DEAD},
    "Spanish": {"Tiempo de seguimiento (días)": TIME, "Estado": said("Fallecido", "Vivo")},
    "two dates": {"Date of surgery": dates(0 * TIME), "Last visit": dates(TIME), "Status": DEAD},
    "dates and no status": {
        "DOB": dates(-365 * AGE), "Diagnosis date": dates(0 * TIME), "Date of death": said(dates(TIME), ""),
        "Last seen": said("", dates(TIME)),
    },
    "some dates of death missing": {
        "dx date": dates(0 * TIME), "last contact": dates(TIME), "vital status": said("Dead", "Alive"),
        "death date": np.where(DEAD & (AGE % 2), dates(TIME), ""),
    },
    "zeros for the living": {
        "vital_status": said("Dead", "Alive"), "days_to_death": said(TIME, 0), "days_to_last_followup": said(0, TIME),
    },
    "a placeholder date": {
        "dx date": dates(0 * TIME), "death date": said(dates(TIME), "1900-01-01"), "dead": DEAD,
        "last seen": dates(TIME),
    },
    "words in place of a date": {
        "dx date": dates(0 * TIME), "death date": said(dates(TIME), "Alive"), "last seen": said("", dates(TIME)),
    },
    "serial dates": {"Surgery date": 40000 + AGE, "Last contact": 40000 + AGE + TIME, "Died": DEAD},
}  # fmt: skip


@pytest.mark.parametrize("layout", LAYOUTS)
def test_conventions(layout):
    cohort = read(**LAYOUTS[layout], id=TRIAL["id"], age=AGE)
    assert_outcome(cohort, TRIAL)
    again = read(cohort.choices, **LAYOUTS[layout], id=TRIAL["id"], age=AGE)
    assert (again.endpoint, again.reading.outcome, again.choices) == (
        cohort.endpoint,
        cohort.reading.outcome,
        cohort.choices,
    )
    assert set(cohort.X) - {"sex", "ER status", "DIABETES"} == {"age"}


@pytest.mark.parametrize(
    ("columns", "candidates"),
    [
        ({"time": TIME, "status": AGE % 3}, r"of:\n  event_values=\['1', '2'\].*\['1'\], competing_values=\['2'\]"),
        ({"time": TIME, "status": DEAD + 1}, "Which values of 'status'"),
        ({"time": TIME, "death": DEAD + 1}, "Which values of 'death'"),
        ({"time": TIME, "status": 2 - DEAD, "age": AGE}, "Which values of 'status'"),
        ({"time": TIME, "censored": DEAD, "age": AGE}, "Which values of 'censored'"),
        ({"time": TIME, "cens": 1 - DEAD}, "Which values of 'cens'"),
        ({"time": TIME, "CENSDEAD": 1 - DEAD}, "Which values of 'CENSDEAD'"),
        ({"time": TIME[:8], "CENSDEAD": DEAD[:8]}, "Which values of 'CENSDEAD'"),
        ({"time": TIME, "status": said("E", "D")}, "Which values"),
        ({"time": TIME, "status": said(np.where(AGE % 2, "Dead: cancer", "Dead: other"), "Alive")}, "Dead: other"),
        ({"time": TIME, "status": DEAD, "event": RELAPSED}, "event='status'.*event='event'"),
        ({"time": TIME, "futime": RELAPSE_TIME, "status": DEAD}, "time='time'.*time='futime'"),
        ({"time": TIME, "arrest": DEAD, "sex": AGE % 2}, r"event='arrest'\n[^\n]*$"),
        ({"age": AGE, "year": 1900 + AGE, "survival status": DEAD + 1}, "follow-up time"),
        ({"time": said(TIME, ""), "status": DEAD}, "without the event"),
        ({"time": TIME, "died": said("yes", "")}, "blank_status='censored'"),
        ({"time": [">60", *TIME[1:]], "status": DEAD}, "plain number"),
        ({"time": [f"{t} {'days' if t % 2 else 'weeks'}" for t in TIME], "status": DEAD}, "one unit"),
        ({"time": said([f"{t}+" for t in TIME], TIME), "death": AGE % 2}, "More than one"),
        ({"dx date": dates(0 * TIME), "radiotherapy end date": dates(AGE), "dead": DEAD}, "follow-up time"),
        ({"dx date": dates(0 * TIME), "surgery date": dates(AGE), "last seen": dates(TIME), "dead": DEAD}, "start="),
    ],
)
def test_ambiguous_files_are_asked_about(columns, candidates):
    with pytest.raises(InputError, match=f"(?s){candidates}"):
        read(**columns)


def test_the_reading_is_a_sentence():
    assert load_sample("lung").summary == "228 patients: 165 died, 63 censored"
    assert read(time=[3, 5, 7, 9], status=[0, 1, 1, 0]).summary == "4 patients: 2 had the event, 2 censored"


def test_a_third_status_competes_and_can_be_moved():
    columns = {"days": [3, 5, 7, 9], "status": ["C", "CL", "D", "D"]}
    cohort = read(**columns)
    assert (list(cohort.y["event"]), list(cohort.competing)) == ([0, 0, 1, 1], ["", "CL", "", ""])
    assert "Competing with the event: 'CL'" in told(cohort)
    moved = read({"event_values": ["d", "CL"]}, **columns)
    assert (moved.n_events, moved.competing, moved.endpoint) == (3, None, "death or another event")
    assert read({"competing_values": []}, **columns).competing is None
    assert list(read({"event_values": 2}, days=[3, 5, 7], status=[0, 1, 2]).competing) == ["", "1", ""]


def test_a_blank_status_can_mean_censored():
    assert_outcome(read({"blank_status": "censored"}, time=TIME, died=said("yes", "")), TRIAL)


def test_naming_an_event_finds_its_own_time():
    cohort = read({"event": "dfs_status", "competing_event": ""}, **LAYOUTS["cBioPortal"], age=AGE)
    assert (list(cohort.y["time"]), list(cohort.X)) == (list(RELAPSE_TIME), ["age"])
    with pytest.raises(InputError, match="follow-up time"):  # the time to death is not the time to relapse
        read({"event": "relapse"}, time=TIME, death=DEAD, relapse=RELAPSED)


def test_one_of_stacked_endpoints_is_chosen():
    stacked = {
        "USUBJID": [*TRIAL["id"]] * 2, "PARAMCD": ["PFS"] * 200 + ["OS"] * 200, "AVALU": "DAYS",
        "AVAL": [*RELAPSE_TIME, *TIME], "CNSR": [*(1 - RELAPSED), *(1 - DEAD)],
    }  # fmt: skip
    cohort = read(**stacked)
    assert_outcome(cohort, TRIAL)
    assert (cohort.unit, cohort.endpoint) == ("days", "death")
    other = read({"where": {"PARAMCD": "PFS"}}, **stacked)
    assert (other.n_events, other.endpoint) == (RELAPSED.sum(), "progression or death")


def test_a_negative_time_is_excluded_and_time_zero_is_kept():
    cohort = read(id=list("abcde"), time=[-1, 0, 0, 4, 6], status=[1, 1, 0, 1, 0])
    assert list(cohort.ids) == list("bcde")
    assert cohort.excluded.to_dict("records") == [{"row": 2, "id": "a", "reason": "has a negative time"}]
    assert "negative time: ID a" in told(cohort)


def test_alive_with_a_date_of_death_is_told():
    cohort = load(
        text("id,time,status,death date", "a,5,Dead,2020-01-05", "b,6,Alive,", "c,7,Alive,2021-03-01", "d,8,Alive,")
    )
    assert "and 'death date' disagree: ID c." in told(cohort)


def test_everyone_censored_still_loads():
    assert "Nobody had the event" in told(read(time=[3, 5, 8], status=[0, 0, 0]))


@pytest.mark.parametrize(
    "pattern", ["%d/%m/%Y", "%m/%d/%y", "%d-%m-%y", "%d.%m.%Y", "%Y%m%d", "%d%b%Y", "%B %d, %Y", "%Y-%m-%d 14:30:00"]
)
def test_date_spellings(pattern):
    cohort = read(start_date=dates(0 * TIME, pattern), end_date=dates(TIME, pattern), event=DEAD)
    assert_outcome(cohort, TRIAL)
    assert cohort.unit == "days"


def test_dates_that_fit_both_orders_are_asked_about_unless_another_column_settles_it():
    columns = {"start date": ["03-04-17", "01-02-17"], "end date": ["05-06-17", "02-03-18"], "dead": [1, 0]}
    with pytest.raises(InputError, match=r"(?s)date_order='dmy'.*\n.*date_order='mdy'"):
        read(**columns)
    assert [read({"date_order": order}, **columns).y["time"][0] for order in ("dmy", "mdy")] == [63, 63]
    assert [read({"date_order": order}, **columns).y["time"][1] for order in ("dmy", "mdy")] == [394, 397]
    assert "day first" in told(read(**columns, born=["25-12-50", "01-01-60"]))


def test_mixed_date_orders_are_refused():
    with pytest.raises(InputError, match=r"'25/01/2017'.*'01/26/2017'"):
        read(start_date=["25/01/2017", "01/26/2017"], end_date=["01/01/2018", "02/02/2018"], dead=[1, 0])


def test_year_first_dates_are_never_taken_for_day_first():
    with pytest.raises(InputError, match="year first"):
        read(start_date=dates(0 * TIME, "%y-%m-%d"), end_date=dates(TIME, "%y-%m-%d"), event=DEAD)


def test_the_unit_comes_from_names_or_cells():
    assert load(csv(TRIAL)).unit is None
    assert read(time=[f"{time} months" for time in TIME], status=DEAD).unit == "months"
    assert_outcome(load(TRIAL.assign(time=pd.to_timedelta(TIME, "D"))), TRIAL)
