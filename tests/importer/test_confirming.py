"""However a file is coded and named, it gives the same cohort or a question that leads to it."""

import numpy as np
import pandas as pd
import pytest

import survcore
from survcore import Analysis, load
from survcore.importer import SAMPLES, Question
from survcore.importer.outcome.notes import unconfirmed
from survcore.report.blocks import Request
from survcore.report.sections.reading import chapter
from tests.importer.tables import csv, dates, told, trial

TRIAL = trial()
TIME, DEAD, AGE = TRIAL["time"].to_numpy(), TRIAL["status"].to_numpy() == 1, TRIAL["age"].to_numpy()
CODINGS = [
    (1, 0), (0, 1), (1, 2), (2, 1), (9, 3), ("Dead", "Alive"), ("Y", "N"), ("N", "Y"), ("D", "A"), ("A", "B"),
    (True, False), (False, True), ("kuollut", "elossa"), ("1:DECEASED", "0:LIVING"), ("Event", "Censored"),
]  # fmt: skip
STATUS_NAMES = ["status", "death", "event", "cens", "censored", "alive", "OS", "outcome", "died", "tila", "x7"]
TIME_NAMES = ["time", "days", "futime", "OS_days", "Follow-up", "aika", "stay", "q2"]


def readings(data, questions=3, **choices):
    """Each cohort that the offered answers lead to. Every answer must load, or ask something further."""
    try:
        yield load(data, **choices)
    except Question as question:
        if not question.answers:
            raise
        for answer in question.answers.values() if questions else ():
            yield from readings(data, questions - 1, **choices | answer)


def asked(frame, **choices):
    with pytest.raises(Question) as caught:
        load(csv(frame), **choices)
    return caught.value


@pytest.mark.parametrize("seed", range(40))
def test_recoding_and_renaming_give_the_same_cohort_or_a_question(seed):
    random, frame = np.random.default_rng(seed), trial(seed=seed)
    yes, no = CODINGS[seed % len(CODINGS)]
    names = {"status": random.choice(STATUS_NAMES), "time": random.choice(TIME_NAMES), "age": "v1", "arm": "v2"}
    changed = frame.assign(
        status=np.where(frame["status"], yes, no), arm=frame["arm"].map({"Drug": "u", "Placebo": "w"})
    )
    changed = changed.rename(columns=names)[random.permutation([*changed.rename(columns=names)])]
    expected = list(zip(frame["status"] == 1, frame["time"], strict=True))
    same = next(cohort for cohort in readings(csv(changed)) if cohort.y.tolist() == expected)
    assert list(same.X["v1"]) == list(frame["age"])
    assert list(same.X["v2"] == "u") == list(frame["arm"] == "Drug")


@pytest.mark.parametrize("seed", range(5))
def test_codes_1_and_2_are_asked_about_even_where_the_times_say_nothing(seed):
    random = np.random.default_rng(seed)
    death, dropout = random.exponential(600, (2, 200))
    frame = pd.DataFrame({"days": np.ceil(np.minimum(death, dropout)), "status": np.where(death < dropout, 1, 2)})
    question = asked(frame.assign(id=np.arange(200)))
    assert f"{(death < dropout).sum()} with the event" in question.gives["1 is the event"]
    assert {"event_values": ["1"], "competing_values": ["2"]} in question.answers.values()


def test_an_unnamed_entry_is_asked_about_with_both_medians():
    frame = trial(600).assign(wait=np.random.default_rng(1).integers(1, 900, 600)).query("wait < time")
    question = asked(frame)
    late, plain = (load(csv(frame), entry=name) for name in ("wait", ""))
    assert list(late.y["entry"]) == list(frame["wait"])
    assert "entry" not in plain.y.dtype.names
    assert len({gives.partition("half had it by")[2] for gives in question.gives.values()}) == 3
    assert all(gives in str(question) for gives in question.gives.values())


def test_early_entries_are_asked_about_only_under_the_name_of_a_time():
    frame = TRIAL.assign(time=TIME + 50)
    assert asked(frame.assign(days_to_entry=AGE / 2)).topic == "entry"
    assert "BMI at entry" in load(frame.assign(**{"BMI at entry": AGE / 2})).X


@pytest.mark.parametrize("names", [("stroke", "stroke_time"), ("pstat", "ptime"), ("q", "q_months"), ("a", "b")])
@pytest.mark.parametrize("death", [{"died": DEAD}, {"status": np.where(DEAD, "Dead", "Alive"), "os_days": TIME}])
def test_deaths_beside_any_other_endpoint_are_asked_about(names, death):
    had = AGE % 3 == 0
    frame = pd.DataFrame({"id": TRIAL["id"], names[0]: 1 * had, names[1]: np.where(had, TIME // 2, TIME)} | death)
    chosen = {"event": names[0], "time": names[1], "event_values": [1]}
    compete, censor = (load(csv(frame), **chosen | way) for way in asked(frame, **chosen).answers.values())
    assert (list(compete.y["competing"]), compete.competing_name) == (list(DEAD & ~had), "death")
    assert (censor.n_competing, "yet censored" in told(censor)) == (0, True)
    assert load(csv(frame), **compete.choices).y.tolist() == compete.y.tolist()


def test_deaths_with_a_blank_cause_are_asked_about():
    cause = np.where(DEAD & (AGE % 5 > 0), np.where(AGE % 2, "Cancer", "Stroke"), "")
    frame = pd.DataFrame({
        "dx date": dates(0 * TIME), "death date": np.where(DEAD, dates(TIME), ""),
        "last seen": dates(np.where(DEAD, TIME // 2, TIME)), "Cause of death": cause,
    })  # fmt: skip
    chosen = {"event": "Cause of death", "event_values": "Cancer", "blank_status": "censored"}
    question = asked(frame, **chosen)
    assert f"{(DEAD & (cause == '')).sum()} patients died without" in question.text
    cohort = load(csv(frame), **chosen | question.answers["Yes: they compete"])
    assert (list(cohort.y["competing"]), list(cohort.y["time"])) == (list(DEAD & (cause != "Cancer")), list(TIME))


def test_any_columns_event_can_compete_and_the_first_counts():
    frame = pd.DataFrame({"days": [40, 50, 60, 70], "death": [1, 1, 0, 0], "graft (weeks)": [2.5, None, 3, None]})
    cohort = load(frame, time="days", event="death", competing_event="graft (weeks)")
    assert cohort.y.tolist() == [(False, 17.5, True), (True, 50, False), (False, 21, True), (False, 70, False)]
    assert "graft (weeks)" not in cohort.X


def test_a_relapse_after_death_is_told():
    frame = TRIAL.rename(columns={"status": "death", "time": "dtime"}).assign(relapse=1 * (AGE % 3 == 0), rtime=TIME)
    late = np.flatnonzero(DEAD & (AGE % 3 == 0))[0]
    frame.loc[late, "rtime"] += 30
    for competing in "death", "":
        cohort = load(frame, event="relapse", event_values=1, competing_event=competing)
        assert f"later than the death: ID {TRIAL['id'][late]}." in told(cohort)


@pytest.mark.parametrize(
    ("name", "values"), [("ipw", 1 + AGE / 50), ("w", 1 + AGE % 3 / 2), ("k", np.where(DEAD, 1, 6.5))]
)
def test_a_weight_is_asked_about_and_then_kept(name, values):
    frame = TRIAL.assign(**{name: values})
    assert asked(frame).topic == "weights"
    cohort = load(csv(frame), weights=name)
    np.testing.assert_allclose(cohort.weights, values)


def test_a_body_weight_is_a_predictor():
    assert "weight" in load(TRIAL.assign(weight=AGE + 0.5)).X


@pytest.mark.parametrize("seed", range(3))
def test_the_predictors_that_carry_the_model_come_first(seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(500, 40))).add_prefix("g").assign(site=random.choice([*"abc"], 500))
    X["gaps"] = np.where(random.random(500) < 0.3, np.nan, 1 + random.random(500))
    risk = 1.2 * X["g7"] + 0.7 * X["g30"] ** 2 + 1.0 * (X["site"] == "b") + 1.0 * X["gaps"].isna()
    death, dropout = random.exponential(np.exp(-risk)), random.exponential(2, 500)
    frame = X.assign(time=np.minimum(death, dropout), death=death < dropout)
    cohort = load(frame, event_values=True)
    assert (len(cohort.to_confirm), set(cohort.to_confirm[:4])) == (8, {"g7", "g30", "site", "gaps"})
    assert load(frame, event_values=True, known="g7").to_confirm == [name for name in cohort.to_confirm if name != "g7"]


def test_the_report_opens_with_what_nobody_confirmed():
    data = csv(TRIAL)
    first = next(chapter(Request(Analysis(data, load(data)), False)))
    assert first.text.startswith("Nobody has confirmed that '1' in 'status' is the event; or that follow-up is")
    assert "'age'" in first.text
    assert unconfirmed(load(data, time="time", event_values=1, known=["age", "albumin", "arm"])) == []


def test_a_corrected_file_confirms_no_guess():
    first = load(csv(TRIAL), known="age")
    assert unconfirmed(load(csv(TRIAL[:-1]), reading=first.reading)) == unconfirmed(first)


def test_a_dataframes_types_and_numbers_stay():
    frame = TRIAL.assign(centre=AGE % 4, grade=(AGE % 3).astype(str), score=[-1] * 9 + [*AGE[9:]])
    X = load(frame).X
    assert (X["centre"].dtype, X["grade"].dtype, X["score"].min()) == (float, "category", -1)


def test_a_reversed_status_with_few_events_shows_in_the_longest_times():
    random = np.random.default_rng(0)
    death, dropout = random.exponential(9000, 3000).round(), random.exponential(900, 3000).round().clip(max=2500)
    frame = pd.DataFrame({"id": np.arange(3000), "days": np.minimum(death, dropout), "event": 1 * (death < dropout)})
    assert load(frame).n_events == frame["event"].sum()
    assert asked(frame.assign(event=1 - frame["event"])).topic == "event_values"


def test_visits_without_an_id_are_asked_about_unless_the_file_is_only_sorted():
    visits = TRIAL.loc[TRIAL.index.repeat(3)].drop(columns="id").assign(albumin=np.linspace(3, 5, 600))
    assert "as a patient's visits would" in asked(visits).text
    assert len(load(visits, duplicates="keep")) == 600
    assert len(load(TRIAL.drop(columns="id").assign(time=TIME // 300).sort_values("time"))) == 200


def test_a_duration_is_offered_before_an_age():
    frame = TRIAL[["status"]].assign(Age=AGE + TIME / 1000, Age_Cat=AGE // 20, Stay=TIME)
    with pytest.raises(Question) as asked:
        load(frame)
    assert next(iter(asked.value.answers.values()))["time"] == "Stay"


def test_the_myeloma_samples_status_is_not_doubted_for_its_late_entry():
    table = pd.read_csv(SAMPLES["myeloma"].path)
    y = survcore.load_sample("myeloma").y
    frame = pd.DataFrame({"futime": y["time"], "death": y["event"] * 1, "entry": y["entry"], "year": table.iloc[:, -1]})
    assert load(csv(frame), time="futime", event="death", entry="entry").n_events == 2769
