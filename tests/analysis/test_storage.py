import json
import zipfile
from dataclasses import asdict, replace
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest

from survcore import InputError, Settings, load, open_analysis, save_analysis
from survcore.analysis import Review, steps, storage
from survcore.analysis.fingerprint import fingerprints
from tests.cohorts import analysis_from, as_table, clinical

VERSION_1 = (Path(__file__).parent / "version-1.survcore").read_bytes()


OLD_FILES = Path(__file__).parent / "format_1"  # made-up cohorts, saved by version 0.1.0
AS_READ = json.loads((OLD_FILES / "as-read.json").read_text())  # what that version opened them as


def with_manifest(change, saved=VERSION_1, upload=lambda data: data):
    changed = BytesIO()
    with zipfile.ZipFile(BytesIO(saved)) as old, zipfile.ZipFile(changed, "w") as new:
        for name in old.namelist():
            data = upload(old.read(name)) if name == storage.UPLOAD else old.read(name)
            new.writestr(name, json.dumps(change(json.loads(data))) if name == storage.MANIFEST else data)
    return changed.getvalue()


def test_saving_and_opening_gives_the_same_numbers_and_notes():
    analysis = analysis_from(as_table(*clinical()), where={"stage": ["I", "III"]}, references={"stage": "III"})
    analysis.change(seed=4, survival_times=(10, 20.5))
    analysis.review(analysis.cohort.ids[3], "exclude", "=1+1 <b>naïve</b>\nsecond line")
    opened = open_analysis(save_analysis(analysis))
    assert (opened.data, opened.settings, opened.reviews) == (analysis.data, analysis.settings, analysis.reviews)
    assert [asdict(review) for review in opened.reviews.values()] == list(map(asdict, analysis.reviews.values()))
    assert (opened.cohort.reading, opened.cohort.notes) == (analysis.cohort.reading, analysis.cohort.notes)
    assert opened.cohort.X.equals(analysis.cohort.X)
    assert steps.accuracy(opened).get().table.equals(steps.accuracy(analysis).get().table)


def test_a_version_1_file_opens_whole():
    opened = open_analysis(VERSION_1)
    assert (opened.cohort.summary, list(opened.cohort.X)) == ("60 patients: 42 died, 18 censored", ["marker", "stage"])
    assert opened.settings == Settings(seed=7, n_trees=40, group="marker", cut_points=(0.5,), shown_unit="weeks")
    assert opened.reviews == {"P3": Review("exclude", "Wrong date"), "P5": Review("keep", "")}
    assert (opened.new_patients.name, len(steps.new_patients(opened).get().X), opened.planted) == (
        "new.csv",
        5,
        ("P3",),
    )
    assert not [note for note in opened.cohort.notes if "saved" in note.text]


def test_a_version_2_file_opens_whole_with_its_settings_as_values():
    opened = open_analysis((Path(__file__).parent / "version-2.survcore").read_bytes())  # saved by version 0.3.0
    assert (len(opened.cohort), opened.cohort.X["stage"].cat.categories[0]) == (60, "III")
    assert (opened.endpoints, opened.reviews) == (["Overall survival"], {"P3": Review("exclude", "Wrong date")})
    assert opened.settings.label_of("I") == "n=1"
    assert replace(opened.settings, group_labels={}) == Settings(
        group="stage", treated="II", per={"marker": 2.5}, allowed_ranges={"noise": (-2, None), "marker": (-3, 3)},
        horizon=40, seed=5, new_file_choices={"match": {"marker": "m"}},
    )  # fmt: skip
    assert len(steps.new_patients(opened).get().X) == 20
    assert not [note for note in opened.cohort.notes if "saved" in note.text]
    opened.change(group="marker")
    assert (opened.settings.cut_points, opened.settings.group_labels) == ((0.5,), {"Up to 0.5": "Low"})


def test_a_version_3_file_opens_whole():
    opened = open_analysis((Path(__file__).parent / "version-3.survcore").read_bytes())
    first, second = opened.endpoints
    assert (first, second, opened.endpoint) == ("Overall survival", "Relapse-free survival", second)
    assert [(len(cohort), list(cohort.X)) for cohort in opened.cohorts.values()] == [
        (60, ["marker", "noise", "stage"])
    ] * 2
    contents = [("curves", second, {"group": "stage"}, True)]
    assert opened.settings == Settings(
        paper="trial", group="stage", per={"marker": 2.5}, horizon=300, contents=contents
    )
    assert (opened.variant(first).settings.horizon, opened.reviews) == (40, {"P3": Review("exclude", "Wrong date")})
    assert not [note for note in opened.cohort.notes if "saved" in note.text]  # so every fingerprint is as it was


@pytest.mark.parametrize("name", AS_READ)
def test_a_format_1_file_opens_as_it_did_and_stays_so_when_saved_again(name):
    first, expected = open_analysis((OLD_FILES / f"{name}.survcore").read_bytes()), AS_READ[name]
    for opened in first, open_analysis(save_analysis(first)):
        cohort = opened.cohort
        assert (cohort.ids.tolist(), cohort.unit) == (expected["ids"], expected["unit"])
        assert (cohort.y["time"].tolist(), cohort.y["event"].tolist()) == (expected["time"], expected["event"])
        assert (None if cohort.competing is None else cohort.competing.tolist()) == expected["competing"]
        assert "entry" not in cohort.y.dtype.names
        assert list(cohort.X.astype(object).where(cohort.X.notna(), None).to_dict("list").items()) == list(
            expected["X"].items()
        )
        assert {name: list(cohort.X[name].cat.categories) for name in expected["levels"]} == expected["levels"]
        assert opened.settings == Settings(seed=3, n_trees=30, horizon=400.0)
        assert opened.reviews == {cohort.ids[6]: Review("exclude", "Wrong date"), cohort.ids[10]: Review("check")}
        assert not [note for note in cohort.notes if "Not as when" in note.text]
        assert bool(opened.newer_reading) == ("Today's rules" in cohort.notes[0].text) == bool(first.newer_reading)


def test_todays_reading_is_told_and_can_be_taken_with_the_decisions():
    opened = open_analysis((OLD_FILES / "later-columns.survcore").read_bytes())
    assert "Today's rules would also use" in opened.cohort.notes[0].text
    today = opened.reread(load(opened.data, name=opened.cohort.name, **opened.newer_reading))
    assert "BCR-ABL" in today.cohort.X
    assert (today.reviews, open_analysis(save_analysis(today)).newer_reading) == (opened.reviews, None)


def test_opening_guesses_nothing(monkeypatch):
    saved = save_analysis(analysis_from(as_table(*clinical())))
    monkeypatch.setattr("survcore.importer.loading.interpret", None)
    assert len(open_analysis(saved).cohort) == 200


def test_fingerprints_are_made_as_those_in_saved_files_were():
    found = fingerprints(open_analysis(VERSION_1).cohort)
    assert [digest[:8] for digest in found.values()] == ["06940d29", "52d3832f", "8cb1f6c4"]


def test_a_changed_predictor_in_the_upload_is_told_and_marks_the_decision():
    analysis = analysis_from(as_table(*clinical()).assign(age=range(1000, 1200)), include=["age"])
    analysis.review("P3", "keep")
    opened = open_analysis(
        with_manifest(dict, save_analysis(analysis), lambda data: data.replace(b",1003\n", b",77\n"))
    )
    assert "saved: the data file and predictors." in opened.cohort.notes[0].text
    assert opened.changed_since_review("P3") == {"age": ("1003", "77")}


def test_without_ids_a_row_deleted_from_the_upload_moves_no_decision():
    table = as_table(*clinical()).drop(columns="id")
    analysis = analysis_from(table)
    analysis.review("11", "exclude")
    opened = open_analysis(with_manifest(dict, save_analysis(analysis), lambda _: table[1:].to_csv(index=False)))
    assert opened.excluded_ids == {"10"}


def test_saved_predictors_outlast_a_change_of_defaults():
    opened = open_analysis(with_manifest(lambda manifest: manifest | {"predictors": ["noise"]}))
    assert list(opened.cohort.X) == ["noise"]


def test_another_reading_of_the_outcomes_is_told():
    opened = open_analysis(with_manifest(lambda manifest: manifest | {"outcomes": ""}))
    assert "Not as when this analysis was saved: the patients or outcomes" in opened.cohort.notes[0].text


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (b"", "damaged"),
        (VERSION_1[:-300], "damaged"),
        (with_manifest(lambda manifest: []), "damaged"),
        (with_manifest(lambda manifest: manifest | {"reviews": {"P1": {"decision": "delete"}}}), "damaged"),
        (with_manifest(lambda manifest: manifest | {"settings": {"n_trees": 10**9}}), "n_trees"),
        (with_manifest(lambda manifest: {"format": 4}), "newer Survcore"),
    ],
    ids=["empty", "cut", "list", "decision", "setting", "newer"],
)
def test_a_bad_file_gets_a_message(saved, message):
    with pytest.raises(InputError, match=message):
        open_analysis(saved)


def test_an_oversized_member_is_refused_before_it_is_unpacked(monkeypatch):
    monkeypatch.setattr(storage, "MAX_MEMBER_BYTES", 1500)
    with pytest.raises(InputError, match="too large"):
        open_analysis(VERSION_1)


def test_a_changed_byte_gives_a_message_or_the_same_analysis():
    rng, original = np.random.default_rng(0), open_analysis(VERSION_1)
    for place in rng.integers(len(VERSION_1), size=150):
        damaged = bytearray(VERSION_1)
        damaged[place] ^= int(rng.integers(1, 256))
        try:
            opened = open_analysis(bytes(damaged))
        except InputError:
            continue
        assert (opened.data, opened.reviews, opened.settings) == (original.data, original.reviews, original.settings)
