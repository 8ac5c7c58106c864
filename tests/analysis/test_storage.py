import json
import zipfile
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest

from survcore import InputError, Settings, open_analysis, save_analysis
from survcore.analysis import Review, steps, storage
from tests.cohorts import analysis_from, as_table, clinical

VERSION_1 = (Path(__file__).parent / "version-1.survcore").read_bytes()


def with_manifest(change):
    changed = BytesIO()
    with zipfile.ZipFile(BytesIO(VERSION_1)) as old, zipfile.ZipFile(changed, "w") as new:
        for name in old.namelist():
            data = old.read(name)
            new.writestr(name, json.dumps(change(json.loads(data))) if name == storage.MANIFEST else data)
    return changed.getvalue()


def test_saving_and_opening_gives_the_same_numbers_and_notes():
    analysis = analysis_from(as_table(*clinical()), where={"stage": ["I", "III"]}, references={"stage": "III"})
    analysis.change(seed=4, survival_times=(10, 20.5))
    analysis.review(analysis.cohort.ids[3], "exclude", "=1+1 <b>naïve</b>\nsecond line")
    opened = open_analysis(save_analysis(analysis))
    assert (opened.data, opened.settings, opened.reviews) == (analysis.data, analysis.settings, analysis.reviews)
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


def test_saved_predictors_outlast_a_change_of_defaults():
    opened = open_analysis(with_manifest(lambda manifest: manifest | {"predictors": ["noise"]}))
    assert list(opened.cohort.X) == ["noise"]


def test_another_reading_of_the_outcomes_is_told():
    opened = open_analysis(with_manifest(lambda manifest: manifest | {"outcomes": ""}))
    assert "not read as they were" in opened.cohort.notes[0].text


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (b"", "damaged"),
        (VERSION_1[:-300], "damaged"),
        (with_manifest(lambda manifest: []), "damaged"),
        (with_manifest(lambda manifest: manifest | {"reviews": {"P1": {"decision": "delete"}}}), "damaged"),
        (with_manifest(lambda manifest: manifest | {"settings": {"n_trees": 10**9}}), "n_trees"),
        (with_manifest(lambda manifest: {"format": 2}), "newer Survcore"),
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
