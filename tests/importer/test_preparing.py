import json
import shlex

import numpy as np
import pandas as pd
import pytest

from survcore import Analysis, InputError, hazard_ratios, load
from survcore.analysis import correction, storage
from survcore.cli import main
from survcore.cli.flags import as_flags
from survcore.importer import Question, Reading
from survcore.importer.prepare.changes import prepared
from survcore.report.sections import methods
from survcore.stats.kaplan_meier import kaplan_meier
from tests.importer.tables import assert_same, csv, dates, text, told, trial

# Recurrence first; death with the last scan; death long after it; scans that stopped early; nothing.
FIVE = text(
    "id,relapse_days,relapse,os_days,death,age",
    "a,100,1,400,1,50", "b,200,0,200,1,61", "c,150,0,700,1,72", "d,300,0,900,0,43", "e,800,0,800,0,54",
)  # fmt: skip
TRIAL = trial(300)


def outcomes(cohort):
    return dict(zip(cohort.ids, cohort.y.tolist(), strict=True))


def followed(n=300, seed=1):
    random = np.random.default_rng(seed)
    relapse, death, closing = (random.exponential(mean, n).round() + 2 for mean in (900, 1500, 2000))
    end = np.minimum(death, closing)
    return trial(n, seed)[["id", "age", "albumin", "arm"]].assign(
        relapse_days=np.minimum(relapse, end), relapse=1 * (relapse <= end), os_days=end, death=1 * (death <= closing)
    )


@pytest.mark.parametrize(("first", "second"), [("death", "relapse"), ("relapse", "death")])
def test_a_composite_on_paper(first, second):
    cohort = load(FIVE, event=first, or_event=second)
    assert cohort.y.tolist() == [(True, 100), (True, 200), (True, 700), (False, 300), (False, 800)]
    assert (cohort.endpoint, list(cohort.X), cohort.n_competing) == ("recurrence or death", ["age"], 0)
    assert "1 patient had one part of the endpoint after their last assessment for another" in told(cohort)
    assert outcomes(load(FIVE, event=first, or_event=second, late_events="censor"))["c"] == (False, 150)


def test_a_composite_is_the_same_from_times_dates_other_units_and_stacked_rows():
    frame = followed()
    expected = list(zip((frame["relapse"] | frame["death"]) == 1, frame["relapse_days"], strict=True))
    dated = frame[["id", "age"]].assign(
        surgery_date=dates(0 * frame["os_days"]), last_contact=dates(frame["os_days"]),
        death_date=np.where(frame["death"], dates(frame["os_days"]), ""),
        stroke_date=np.where(frame["relapse"], dates(frame["relapse_days"]), ""),
    )  # fmt: skip
    weekly = frame.assign(relapse_weeks=frame["relapse_days"] / 7).drop(columns="relapse_days")
    stacked = pd.concat(
        frame[["id", "age"]].assign(kind=kind, time=frame[time], status=frame[status])
        for kind, (time, status) in enumerate([("relapse_days", "relapse"), ("os_days", "death")], 1)
    ).sample(frac=1, random_state=0)
    for cohort in (
        load(frame, or_event="relapse"),
        load(csv(dated), or_event="stroke_date"),
        load(weekly, or_event="relapse"),
        load(stacked, where={"kind": 2}, or_event={"event": "status", "where": {"kind": 1}}),
    ):
        found = outcomes(cohort)
        np.testing.assert_allclose([found[patient] for patient in frame["id"]], expected)


def test_a_competing_event_competes_only_if_it_comes_first():
    lines = ["a,10,1,50,2", "b,30,0,30,2", "c,40,0,40,1", "d,60,0,60,0", "e,70,1,70,2"]
    cohort = load(
        text("id,relapse_days,relapse,time,status", *lines), time="time", unit="days", event="status", event_values=1,
        competing_values=2, or_event="relapse",
    )  # fmt: skip
    assert cohort.y["time"].tolist() == [10, 30, 40, 60, 70]
    assert (cohort.y["event"] + 2 * cohort.y["competing"]).tolist() == [1, 2, 1, 0, 1]


def test_a_part_in_another_unit_is_asked_about():
    frame = followed().rename(columns={"relapse_days": "relapse_time"})
    monthly = frame.assign(relapse_time=frame["relapse_time"] / 30.4375)
    with pytest.raises(Question, match="What unit") as asked:
        load(monthly, or_event="relapse")
    found, expected = load(monthly, **asked.value.answers["Months"]), load(frame, or_event="relapse")
    np.testing.assert_allclose(found.y["time"], expected.y["time"])


def test_a_patient_who_lacks_a_part_is_left_out_and_named():
    frame = followed()
    cohort = load(frame.assign(relapse=frame["relapse"].mask(frame.index == 3)), or_event="relapse")
    assert cohort.excluded["id"].tolist() == ["P003"]
    assert [cell.column for note in cohort.notes for cell in note.cells] == ["relapse"]


def test_a_recurrence_before_late_entry_is_left_out():
    frame = followed().assign(entry_days=lambda frame: (frame["os_days"] // 10).clip(upper=100))
    cohort, early = load(frame, entry="entry_days", or_event="relapse"), frame["relapse_days"] <= frame["entry_days"]
    assert cohort.excluded["id"].tolist() == frame["id"][early].tolist() != []
    assert cohort.outcome.entry.tolist() == frame["entry_days"][~early].tolist()


def test_an_end_and_a_landmark_with_competing_events_and_late_entry():
    lines = ["a,0,10,1", "b,0,11,1", "c,5,30,1", "d,20,31,2", "e,30,40,1", "f,0,4,2", "g,15,25,2", "h,0,9,0"]
    choices = {"entry": "entry", "event_values": 1, "competing_values": 2, "unit": "months"}
    cohort = load(text("id,entry,time,status", *lines), **choices, landmark=10, end="2.5 years")
    assert cohort.ids.tolist() == list("bcdg")
    found = cohort.outcome
    assert (found.entry.tolist(), found.time.tolist()) == ([0, 0, 10, 5], [1, 20, 20, 15])
    assert (found.event + 2 * found.competing).tolist() == [1, 1, 0, 2]
    assert cohort.excluded["reason"].str.startswith("is outside").all()
    assert "landmark" in cohort.subgroup


def waiting_list(n, seed):
    """A transplant does nothing, but only those who live long enough get one."""
    random = np.random.default_rng(seed)
    death, wait = random.exponential(500, n).round() + 1, random.exponential(250, n).round() + 1
    time = np.minimum(death, random.integers(400, 1500, n))
    return pd.DataFrame({
        "os_days": time, "death": 1 * (death == time), "transplanted": 1 * (wait < time),
        "days_to_transplant": np.where(wait < time, wait, np.nan),
    })  # fmt: skip


def test_a_landmark_makes_no_immortal_time():
    frame = waiting_list(4000, 0)
    cohort = load(frame, landmark="6 months", by_landmark="days_to_transplant")
    assert (list(cohort.X), list(cohort.doubtful)) == (["Transplant by the landmark"], [])
    assert "after the landmark" in cohort.left_out["transplanted"]
    assert "transplanted" in load(frame, landmark="6 months").doubtful
    alive = frame[frame["os_days"] > 182.625]
    assert (cohort.X.iloc[:, 0] == "Yes").tolist() == (alive["days_to_transplant"] <= 182.625).tolist()
    honest = hazard_ratios(cohort.X, cohort.y).table.iloc[0]
    assert honest["lower"] < 1 < honest["upper"]
    assert hazard_ratios(alive[["transplanted"]], cohort.y).table["upper"].iloc[0] < 0.7


def test_groups_labels_and_logarithms():
    frame = TRIAL.assign(
        age=[999, *TRIAL["age"][1:]], nodes=TRIAL["age"] % 9, site=np.resize(["Colon", "Rectum", "Caecum"], 300)
    )
    cohort = load(
        csv(frame), cuts={"age": [70, "<50"]}, log=["nodes", "albumin"], references={"age": "Old"},
        relabel={"site": {"caecum": "colon"}, "age": {"Over 70": "Old"}},
    )  # fmt: skip
    age = frame["age"][1:]
    assert cohort.X["age"][1:].tolist() == np.select([age < 50, age <= 70], ["Under 50", "50 to 70"], "Old").tolist()
    assert pd.isna(cohort.X["age"][0])
    assert list(cohort.X["age"].cat.categories) == ["Old", "Under 50", "50 to 70"]
    assert cohort.X["site"].value_counts().to_dict() == {"Colon": 200, "Rectum": 100}
    np.testing.assert_allclose(cohort.X["log(nodes + 1)"], np.log1p(frame["nodes"]))
    np.testing.assert_allclose(cohort.X["log(albumin)"], np.log(frame["albumin"]))
    assert not {"nodes", "albumin"} & set(cohort.left_out)
    once = prepared(frame[1:], cohort.reading.predictors)
    for X in once, prepared(once, cohort.reading.predictors):
        pd.testing.assert_frame_equal(X[cohort.X.columns].drop(columns="arm"), cohort.X[1:].drop(columns="arm"))


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"cuts": {"age": 200}}, "every patient in one group"),
        ({"cuts": {"arm": 1}}, "holds no numbers"),
        ({"cuts": {"age": "__import__('os')"}}, "numbers to cut"),
        ({"cuts": {"age": 60}, "log": "age"}, "cannot both"),
        ({"relabel": {"arm": {"Drugs": "A"}}}, "no level 'Drugs'"),
        ({"relabel": {"arm": {"Drug": "Placebo", "Placebo": "Drug"}}}, "both an old name and a new"),
        ({"log": "agee"}, "no column called"),
        ({"end": "5 years"}, "what unit"),
        ({"end": "soon"}, "such as '5 years'"),
        ({"end": 10, "landmark": 20}, "end after the landmark"),
        ({"landmark": 1e6}, "Nobody is at risk"),
        ({"by_landmark": "age"}, "no landmark"),
    ],
)
def test_bad_preparations_are_refused(choices, cause):
    with pytest.raises(InputError, match=cause):
        load(TRIAL, **choices)


EVERYTHING = {
    "or_event": "relapse", "end": "3 years", "landmark": "3 months", "by_landmark": "days_to_response",
    "cuts": {"age": ["<50", 70]}, "relabel": {"arm": {"Drug": "Active", "Herbs": "Active"}}, "log": "albumin",
}  # fmt: skip


@pytest.fixture
def analysis(tmp_path):
    frame = followed()
    frame["days_to_response"] = (frame["age"] * 2).where(frame["age"] * 2 < frame["os_days"])
    frame.loc[frame["relapse_days"].idxmax(), "arm"] = "Herbs"
    frame.to_csv(tmp_path / "study.csv", index=False)
    return Analysis.from_file(tmp_path / "study.csv", **EVERYTHING)


def test_it_survives_saving_and_the_printed_command(analysis, tmp_path, capsys):
    cohort = analysis.cohort
    assert_same(storage.open_analysis(storage.save_analysis(analysis)).cohort, cohort)
    assert Reading.from_dict(json.loads(json.dumps(cohort.reading.to_dict()))) == cohort.reading
    assert main(["inspect", str(tmp_path / "study.csv"), "--json", *as_flags(cohort.choices)]) == 0
    printed = json.loads(capsys.readouterr().out)["choices"]
    assert printed == cohort.choices
    assert_same(load(analysis.data, **printed), cohort)
    assert "--cuts age '<50' 70" in shlex.join(as_flags(printed))


def test_it_survives_a_corrected_file(analysis, tmp_path):
    frame = pd.read_csv(tmp_path / "study.csv").replace("Herbs", "Drug")
    frame[::-1].to_csv(tmp_path / "again.csv", index=False, sep=";", decimal=",")
    again = correction.correct_analysis(analysis, tmp_path / "again.csv").cohort
    assert_same(again.subset(np.arange(len(again))[::-1]), analysis.cohort)
    assert_same(load(tmp_path / "again.csv", **again.choices), again)

    frame.loc[:9, "relapse"] = 2
    with pytest.raises(Question, match="About 'relapse'") as asked:
        load(csv(frame), reading=again.reading)
    censored = load(csv(frame), reading=again.reading, **asked.value.answers["As censored"])
    assert censored.n_events < again.n_events


def test_the_methods_tell_all_but_rare_levels(analysis):
    cohort = analysis.cohort
    shared, full = (" ".join(each.text for each in methods.methods(cohort, named)) for named in (False, True))
    for words in ("first of death", "landmark at 3 months", "censored at 3 years", "Under 50", "natural logarithm"):
        assert words in shared
    kept = cohort.reading.shareable(dict.fromkeys(cohort.X, ())).to_dict()
    assert "Herbs" in full
    assert "Herbs" not in f"{shared} {[note.shareable for note in cohort.notes]} {kept} {cohort.shareable_choices}"


@pytest.mark.parametrize("never", [np.nan, 0, 30, "end"])
def test_no_needs_no_time_of_its_own(never):
    frame = waiting_list(600, 1)
    expected = load(frame, landmark="6 months", by_landmark="days_to_transplant").X.iloc[:, 0]
    days = frame.pop("days_to_transplant").fillna(frame["os_days"] if never == "end" else never)
    frame = frame.assign(response=frame.pop("transplanted").map({1: "yes", 0: "no"}), response_days=days)
    cohort = load(csv(frame), event="death", entry="", landmark="6 months", by_landmark="response")
    assert cohort.X.to_numpy().ravel().tolist() == expected.tolist()


def test_a_yes_or_no_without_a_time_is_refused():
    frame = waiting_list(300, 1).drop(columns="days_to_transplant")
    with pytest.raises(InputError, match="does not say when it happened"):
        load(frame, landmark="6 months", by_landmark="transplanted")


def registry(visits, n=1000):
    """Visits stop at these times, but deaths are known for 6 to 10 years. The true rate of either event is 0.09."""
    random = np.random.default_rng(0)
    relapse, contact = random.exponential(20, n), random.uniform(6, 10, n)
    death = np.minimum(random.exponential(25, n), relapse + random.exponential(3, n))
    seen = np.minimum.reduce([random.uniform(*visits, n), death, contact])
    return csv(pd.DataFrame({
        "relapse": 1 * (relapse <= seen), "relapse_years": np.minimum(relapse, seen),
        "death": 1 * (death <= contact), "death_years": np.minimum(death, contact),
    }))  # fmt: skip


@pytest.mark.parametrize("visits", [(3, 5), (5, 5), (1, 9)])
def test_late_deaths_are_asked_about_where_the_rule_matters(visits):
    data, choices = registry(visits), {"event": "relapse", "or_event": "death"}
    with pytest.raises(Question, match=r"(?s)Censor them.*with the event.*Count them.*with the event") as asked:
        load(data, **choices)
    cohort = load(data, **choices, **next(iter(asked.value.answers.values())))
    assert kaplan_meier(cohort.outcome).at(4.5) == pytest.approx(np.exp(-0.09 * 4.5), abs=0.04)
    early = load(data, **choices, end="1 year")
    with pytest.raises(Question):
        load(data, reading=early.reading, end="9 years")


def test_late_deaths_are_not_asked_about_otherwise_nor_in_a_saved_analysis():
    choices = {"event": "relapse", "or_event": "death"}
    assert "after their last assessment" in told(load(registry((7, 30)), **choices))
    stored = (counted := load(registry((3, 5)), **choices, late_events="count")).reading.to_dict()
    del stored["asked"]["late_events"], stored["choices"]["late_events"]
    assert_same(load(registry((3, 5)), reading=Reading.from_dict(stored), log=[]), counted)


def test_an_anniversary_is_within_the_end_and_the_landmark():
    lines = ["a,2012-01-10,2017-01-10", "b,2012-01-10,2017-01-11", "c,2013-03-01,2018-03-02", "d,2013-03-01,2021-01-01"]
    data = text("id,diagnosis_date,death_date,status", *(f"{line},Dead" for line in lines))
    choices = {"start": "diagnosis_date", "time": "death_date", "event": "status"}
    assert load(data, **choices).y["time"][:3].tolist() == [1827, 1828, 1827]
    ended = load(data, **choices, end="5 years")
    assert ended.y.tolist() == [(True, 1826.25), *[(False, 1826.25)] * 3]
    assert load(data, **choices, landmark="60 months").ids.tolist() == list("bcd")


def test_renaming_a_level_keeps_the_reference():
    assert list(load(TRIAL, relabel={"arm": {"Placebo": "Sugar"}}).X["arm"].cat.categories) == ["Sugar", "Drug"]
    for reference in ("Drug", "Z"):
        cohort = load(TRIAL, relabel={"arm": {"Drug": "Z"}}, references={"arm": reference})
        assert list(cohort.X["arm"].cat.categories) == ["Z", "Placebo"]


def test_a_yes_or_no_finds_its_date():
    frame = waiting_list(300, 1)
    dated = pd.DataFrame({
        "diagnosis_date": dates(0 * frame["os_days"]), "last_contact": dates(frame["os_days"]),
        "status": frame["death"].map({1: "Dead", 0: "Alive"}), "graft": frame["transplanted"].map({1: "Yes", 0: "No"}),
        "operated_on": np.where(frame["transplanted"], dates(frame["days_to_transplant"].fillna(0)), ""),
    })  # fmt: skip
    expected = load(frame, landmark=200, by_landmark="days_to_transplant").X.iloc[:, 0]
    assert load(csv(dated), landmark=200, by_landmark="graft").X["graft by the landmark"].tolist() == expected.tolist()


def test_the_endpoint_added_to_itself_changes_no_outcome():
    assert load(FIVE, event="death", or_event="death").y.tolist() == load(FIVE, event="death").y.tolist()
